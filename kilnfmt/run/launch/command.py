"""What every way of starting a child has in common."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kilnfmt.run import limits

SCRATCH = "/tmp/scratch"
# -E and -P keep the environment and the current folder from adding code. The rest arrives on stdin.
PYTHON_ARGUMENTS = (
    *("-E", "-P", "-u", "-c"),
    "import json, sys; setup = json.loads(sys.stdin.buffer.readline()); exec(setup['boot']); boot(setup)",
)


class Sandbox(NamedTuple):
    """What sandboxed code is allowed."""

    network: bool = False
    memory_mib: int = limits.SANDBOX_MEMORY_MIB
    shared: Sequence[str] = ()
    """Host paths that can be read inside."""

    @property
    def limits(self) -> dict[str, int]:
        return {
            "memory": self.memory_mib << 20,
            "processes": limits.SANDBOX_PROCESSES,
            "scratch": limits.SANDBOX_SCRATCH_BYTES,
        }


class Launch(NamedTuple):
    command: Sequence[str]
    hint: str
    """What to try if the interpreter does not come up."""
    lent: Mapping[str, str]
    """For each module that is lent, the folder in which the child finds it."""
    limits: Mapping[str, int] = {}
    environment: Mapping[str, str] | None = None
    stop: Sequence[str] = ()
    """A command that ends the child, where a signal would reach only an engine's client."""


def find_program(name: str) -> str | None:
    """Search only the absolute folders of PATH: the others lead into the project under review."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        path = os.path.join(folder, f"{name}.exe" if sys.platform == "win32" else name)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return None
