"""The sandbox on macOS and Windows: a container that is used once."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from kilnfmt.errors import KilnfmtError
from kilnfmt.run.launch.command import PYTHON_ARGUMENTS, Launch, Sandbox
from kilnfmt.trees.programs import find_program

ENGINES = ("docker", "podman")
_IMAGE = "python:3.13-slim"
_LENT = "/opt/lent"


def in_container(engines: Sequence[str], lent: Mapping[str, str], sandbox: Sandbox) -> Launch:
    engine = next(filter(None, map(find_program, engines)), None)
    if engine is None:
        message = f"no sandbox can start: {' or '.join(engines)} must be on PATH"
        raise KilnfmtError(message, "install Docker or Podman, and start it")
    name, limits = f"kilnfmt-{os.urandom(8).hex()}", sandbox.limits
    mounts = {path: f"{_LENT}/{os.path.basename(path)}" for path in lent.values()}
    mounts |= {path: os.path.splitdrive(path)[1].replace(os.sep, "/") for path in sandbox.shared}
    command = [
        *(engine, "run", "--rm", "--interactive", f"--name={name}", "--log-driver=none", "--read-only"),
        *("--user=65534:65534", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
        *([] if sandbox.network else ["--network=none"]),
        *(f"--memory={limits['memory']}", f"--memory-swap={limits['memory']}"),
        *(f"--pids-limit={limits['processes']}", f"--tmpfs=/tmp:size={limits['scratch']},mode=1777"),
        *(f"--volume={source}:{target}:ro" for source, target in mounts.items()),
        *("--workdir=/tmp", "--entrypoint=python3", os.environ.get("KILNFMT_SANDBOX_IMAGE") or _IMAGE),
        *PYTHON_ARGUMENTS,
    ]
    hint = (
        f"start {os.path.basename(engine)}'s engine; KILNFMT_SANDBOX_IMAGE names an image with Python 3.11+"
    )
    # The engine holds every limit. This one is repeated so that Python can raise MemoryError first.
    inside = {"memory": limits["memory"]}
    return Launch(command, hint, dict.fromkeys(lent, _LENT), inside, stop=[engine, "rm", "--force", name])
