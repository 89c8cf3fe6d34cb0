"""The git commands that have led to a hook."""

import os
from typing import NamedTuple

_MOST_ANCESTORS = 32
_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")


class Process(NamedTuple):
    pid: int
    name: str
    parent: int
    started: str
    has_ended: bool
    arguments: list[str]

    @property
    def command(self) -> str:
        """Which of git's commands it is."""
        if (program := os.path.basename("".join(self.arguments[:1]))).startswith("git-"):
            return program.removeprefix("git-")
        pairs = zip(self.arguments, self.arguments[1:], strict=False)
        return next((w for before, w in pairs if w[:1] != "-" and before not in _OPTIONS_WITH_VALUE), "")


def gits_above() -> list[Process] | None:
    """The git processes that led to this hook, the user's own command last. None if there is no telling."""
    found: list[Process] = []
    pid = os.getppid()
    for step in range(_MOST_ANCESTORS):
        if (process := describe(pid)) is None:
            return found if step else None
        if process.name == "git" or process.name.startswith("git-"):
            found.append(process)
        elif found:
            break
        pid = process.parent
    return found


def describe(pid: int) -> Process | None:
    return _from_proc(pid) if os.path.exists("/proc/self/stat") else from_ps(pid)


def _from_proc(pid: int) -> Process | None:
    try:
        with open(f"/proc/{pid}/stat", errors="replace") as stream:
            start, _, rest = stream.read().rpartition(")")
        with open(f"/proc/{pid}/cmdline", errors="replace") as stream:
            arguments = stream.read().split("\0")
        fields = rest.split()
        return Process(pid, start.partition("(")[2], int(fields[1]), fields[19], fields[0] in "ZX", arguments)
    except (OSError, ValueError, IndexError):
        return None


def from_ps(pid: int) -> Process | None:
    import subprocess

    try:
        command = ["/bin/ps", "-o", "ppid=", "-o", "stat=", "-o", "lstart=", "-o", "args=", "-p", str(pid)]
        output = subprocess.run(command, capture_output=True, env={"LC_ALL": "C"}).stdout
        parent, state, *rest = os.fsdecode(output).split()
        started, arguments = " ".join(rest[:5]), rest[5:]
        # One of git's own scripts shows as the shell that runs it.
        names = [os.path.basename(word) for word in arguments[:2]]
        name = names[-1] if names[0].endswith("sh") and names[-1].startswith("git-") else names[0]
        return Process(pid, name, int(parent), started, state.startswith("Z"), arguments)
    except (OSError, ValueError, IndexError):
        return None
