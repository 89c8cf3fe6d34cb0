"""What every way of starting a child has in common."""

from __future__ import annotations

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
