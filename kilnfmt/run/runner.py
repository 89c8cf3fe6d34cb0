"""Run jobs in child processes, within their limits, and say how each ended."""

from __future__ import annotations

import binascii
import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from queue import Empty
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from kilnfmt.errors import KilnfmtError
from kilnfmt.run import limits
from kilnfmt.run.child import Child
from kilnfmt.run.inside import boot, idle
from kilnfmt.run.interpreter import find_python, interpreter_for
from kilnfmt.run.job import Job, RunResult, program_in
from kilnfmt.run.launch import Launch, Sandbox, launch, needs_download
from kilnfmt.run.on_disk import require_unchanged

if TYPE_CHECKING:
    from kilnfmt.run.forking import Forks

_Events = dict[str, dict[str, Any]]
"""A child's messages by their type, and "late" if its deadline has passed."""
_SANDBOX_SETTINGS = ("KILNFMT_SANDBOX", "KILNFMT_SANDBOX_IMAGE", "PATH")


class Runner(NamedTuple):
    """How the children of one command are started."""

    python: str | None = None
    sandbox: Sandbox | None = None
    timeout: float | None = None
    """In place of the timeout of the tool that is called, or of a folder's tests."""
    variables: Sequence[str] = ()
    """The user's variables that a sandbox is given."""
    forks: Forks | None = None
    """For a command that makes many calls."""

    def at(self, location: str | None) -> Runner:
        """With the Python for the project at this real path, unless one was given."""
        python = self.python or interpreter_for(location).path
        return self if python == sys.executable else self._replace(python=python)

    def timed(self, job: Job) -> Job:
        """`job` with the timeout that holds for it at the top level."""
        most = limits.SANDBOX_SECONDS if self.sandbox else job.timeout
        return job._replace(timeout=self.timeout or min(job.timeout, most))

    def require_sandbox(self) -> None:
        """If it has one, find out now whether that works."""
        job = Job(program_in(idle), None, "An empty program", limits.START_SECONDS)
        if self.sandbox and not (result := self.run(job)).ok:
            raise KilnfmtError(f"the sandbox does not work: {result.message}", "try `kilnfmt test --sandbox`")

    def sandboxed(self) -> Runner | None:
        """Itself if it has a sandbox, or else with the default one. None if this machine has none ready."""
        if self.sandbox:
            return self
        settings = tuple(os.environ.get(name) for name in _SANDBOX_SETTINGS)
        return self._replace(sandbox=Sandbox()) if _sandbox_works(self.python, settings) else None

    def run(self, job: Job, stop: Event | None = None, *, memory: int | None = None) -> RunResult:
        """Nothing of the job is still running on return. Setting `stop` ends it early."""
        require_unchanged(job.on_disk, self.sandbox)
        chosen = self.python or sys.executable
        pythons = [sys.executable, chosen] if job.own_python else [chosen]
        how = launch(pythons, _locate(job.imports), self.sandbox)
        setup = self._setup(job, how, memory)
        stop = stop or Event()
        subject = "the sandbox" if self.sandbox else pythons[0]
        with _private_folder(job.files is not None and not self.sandbox) as folder:
            try:
                child = Child(how, setup, folder, job.serve, self.forks)
            except OSError as error:
                raise KilnfmtError(f"{subject} could not start: {error.strerror}", how.hint) from None
            events, seconds = _run_to_end(child, job, stop)
        if "started" not in events and not stop.is_set():
            raise KilnfmtError(f"{subject} could not start: {_last_lines(child.printed)}", how.hint)
        result = _result(job, events, child.status, how.limits)
        result = result._replace(printed=child.printed, seconds=seconds, notes=job.notes)
        return job.finish(result) if job.finish else result

    def _setup(self, job: Job, how: Launch, memory: int | None) -> dict[str, Any]:
        """The first message to the child. `inside/boot.py` and `inside/worker.py` read it."""
        modules = {**program_in(boot).modules, **job.program.modules}
        files = job.files or {}
        return {
            "boot": modules[boot.__name__],
            "modules": modules,
            "lent": how.lent,
            "limits": {"memory": memory} if memory else how.limits,
            "sandboxed": self.sandbox is not None,
            # Not on the command line, which other users can read.
            "variables": {name: os.environ[name] for name in self.variables} | dict(job.variables),
            "offline": job.network is False,
            # A sandbox may show only some of these files.
            "on_disk": {} if self.sandbox else dict(job.on_disk),
            "tape": job.tape,
            "files": {path: binascii.b2a_base64(data).decode() for path, data in files.items()},
            "main": job.program.main,
            "payload": job.payload,
        }


class RunOptions(TypedDict, total=False):
    """The keyword arguments that say how tools are run."""

    sandbox: Sandbox | bool
    python: str | os.PathLike[str] | None
    """The interpreter or the environment that has the tool's packages."""
    timeout: float | None
    env: Sequence[str]
    """The names of variables to pass into the sandbox, and to hide in a snapshot."""


def runner_for(
    sandbox: Sandbox | bool = False,
    python: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    env: Sequence[str] = (),
) -> Runner:
    variables = [env] if isinstance(env, str) else list(env)
    for name in variables:
        _require_variable(name)
    confinement = Sandbox() if sandbox is True else sandbox or None
    if confinement:
        confinement = confinement._replace(shared=[os.path.abspath(path) for path in confinement.shared])
    chosen = find_python(os.fspath(python)) if python else None
    return Runner(chosen, confinement, timeout, variables)


def _require_variable(name: str) -> None:
    if name in os.environ:
        return
    if "=" in name:  # What follows it is most likely the secret itself.
        name = f"{name.partition('=')[0]}=..."
    hint = "set it in your environment, and give --env only its name"
    raise KilnfmtError(f"no variable is called {name}", hint)


@cache
def _sandbox_works(python: str | None, settings: tuple[str | None, ...]) -> bool:
    """`settings` only keys the cache. Nobody asked for this sandbox, so no image is pulled for it."""
    try:
        if needs_download():
            return False
        Runner(python, Sandbox()).require_sandbox()
    except KilnfmtError:
        return False
    return True


def _run_to_end(child: Child, job: Job, stop: Event) -> tuple[_Events, float]:
    """The child's messages, and how long its program ran. On return it has been ended."""
    events: _Events = {}
    try:
        seconds = _listen(child, events, job.timeout, stop)
    finally:
        child.close(is_over="ended" in events)
        if job.close:
            job.close()
    while not child.events.empty():
        event = child.events.get()
        events.setdefault(event["type"], event)
    if child.error:
        raise child.error
    return events, seconds


def _last_lines(printed: str) -> str:
    lines = printed.strip().splitlines() or ["it gave no reason"]
    return " ".join(lines[-3:])[:500]


def _listen(child: Child, events: _Events, timeout: float, stop: Event) -> float:
    """Collect the child's messages until it ends or must be ended. Returns how long its program ran."""
    started = time.monotonic()
    finished = None
    deadline = started + limits.START_SECONDS
    while not stop.is_set() and not events.keys() & {"ended", "closed", "excess"}:
        try:
            event = child.events.get(timeout=0.05)
        except Empty:
            if time.monotonic() > deadline:
                events["late"] = {"has_result": finished is not None}
                break
            if child.status is not None:
                break
            continue
        events[event["type"]] = event
        if event["type"] == "started":
            started = time.monotonic()
            deadline = started + min(timeout, sys.maxsize)
        elif event["type"] in ("returned", "failed"):
            finished = time.monotonic()
            deadline = finished + limits.EXIT_SECONDS
    return (finished or time.monotonic()) - started


def _result(job: Job, events: _Events, status: int | None, bounds: Mapping[str, int]) -> RunResult:
    ended = events.get("ended", {})
    if excess := events.get("excess", ended).get("excess"):
        return RunResult("crashed", message=f"{job.label} was ended: {_excess(str(excess), bounds)}")
    if "late" in events and not events["late"]["has_result"]:
        return RunResult("timed out", message=f"{job.label} timed out after {job.timeout:.10g}s")
    if failure := events.get("failed"):
        return _failed(job, failure, bounds)
    if "returned" in events:
        output = str(events["returned"].get("output"))
        if ended.get("left") and not job.may_leave_processes:
            message = f"{job.label} left child processes running ({ended['left']}), and they were ended"
            return RunResult("crashed", message=message, details=f"It had returned: {output[:1000]}")
        return RunResult("returned", output)
    return _crashed(job, ended.get("status", status))


def _failed(job: Job, failure: dict[str, Any], bounds: Mapping[str, int]) -> RunResult:
    output = failure.get("output")
    details = str(failure.get("details", ""))
    message = f"{job.label} failed: {failure.get('message')}"
    if "memory" in bounds and details.rstrip().endswith("MemoryError"):
        message += f" ({_excess('memory', bounds)})"
    return RunResult("failed", None if output is None else str(output), message, details, failure.get("data"))


def _crashed(job: Job, status: int | None) -> RunResult:
    if not status:
        return RunResult("crashed", message=f"{job.label} exited without returning results")
    cause = ""
    for number in signal.Signals:
        if status == -number:
            cause = f"It was ended by {number.name}."
    return RunResult("crashed", message=f"{job.label} crashed (exit code {status})", details=cause)


def _excess(kind: str, bounds: Mapping[str, int]) -> str:
    return {
        "printed": f"it flooded its output, past the limit of {limits.PRINTED_BYTES >> 20} MiB",
        "message": f"a result or nested call passed the limit of {limits.MESSAGE_BYTES >> 20} MiB",
        "memory": f"it passed the limit of {bounds.get('memory', 0) >> 20:,} MiB of memory",
        "processes": f"it passed the limit of {limits.SANDBOX_PROCESSES} processes and threads",
        "scratch": f"it passed the limit of {limits.SANDBOX_SCRATCH_BYTES >> 20} MiB of files",
    }.get(kind, "it passed a limit")


@contextlib.contextmanager
def _private_folder(is_wanted: bool) -> Iterator[str | None]:
    if not is_wanted:
        yield None
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="kilnfmt-", ignore_cleanup_errors=True) as folder:
        yield folder


def _locate(modules: tuple[str, ...]) -> dict[str, str]:
    """The file or package folder of each of these modules that is installed."""
    paths = {}
    for spec in map(find_spec, modules):
        if spec:
            folders = list(spec.submodule_search_locations or ())
            paths[spec.name] = folders[0] if folders else spec.origin or ""
    return paths
