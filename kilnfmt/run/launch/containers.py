"""The sandbox on macOS and Windows: a container that is used once."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence

from kilnfmt.errors import KilnfmtError
from kilnfmt.run.launch.command import PYTHON_ARGUMENTS, Launch, Sandbox
from kilnfmt.trees.programs import find_program

_IMAGE = "python:3.13-slim"
_LENT = "/opt/lent"
_ANSWER_SECONDS = 10
# Docker's client and Podman hand the user's proxy settings, login and all, to a container that sets none.
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY")


def in_container(engines: Sequence[str], lent: Mapping[str, str], sandbox: Sandbox) -> Launch:
    engine = _find_engine(engines)
    name, limits = f"kilnfmt-{os.urandom(8).hex()}", sandbox.limits
    mounts = {path: f"{_LENT}/{os.path.basename(path)}" for path in lent.values()}
    mounts |= {path: os.path.splitdrive(path)[1].replace(os.sep, "/") for path in sandbox.shared}
    command = [
        *(engine, "run", "--rm", "--interactive", f"--name={name}", "--log-driver=none", "--read-only"),
        *("--user=65534:65534", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
        *([] if sandbox.network else ["--network=none"]),
        *(f"--memory={limits['memory']}", f"--memory-swap={limits['memory']}"),
        *(f"--pids-limit={limits['processes']}", f"--tmpfs=/tmp:size={limits['scratch']},mode=1777"),
        *(f"--env={spelling}=" for proxy in _PROXIES for spelling in (proxy, proxy.lower())),
        *(f"--volume={source}:{target}:ro" for source, target in mounts.items()),
        *("--workdir=/tmp", "--entrypoint=python3", _image()),
        *PYTHON_ARGUMENTS,
    ]
    hint = (
        f"start {os.path.basename(engine)}'s engine; KILNFMT_SANDBOX_IMAGE names an image with Python 3.11+"
    )
    # The engine holds every limit. This one is repeated so that Python can raise MemoryError first.
    inside = {"memory": limits["memory"]}
    return Launch(command, hint, dict.fromkeys(lent, _LENT), inside, stop=[engine, "rm", "--force", name])


def has_image(engines: Sequence[str]) -> bool:
    """Whether the engine is running, and already holds the sandbox's image."""
    command = [_find_engine(engines), "image", "inspect", _image()]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0


def _find_engine(engines: Sequence[str]) -> str:
    for name in engines:
        if engine := find_program(name):
            return engine
    message = f"no sandbox can start: {' or '.join(engines)} must be on PATH"
    raise KilnfmtError(message, "install Docker or Podman, and start it")


def _image() -> str:
    return os.environ.get("KILNFMT_SANDBOX_IMAGE") or _IMAGE
