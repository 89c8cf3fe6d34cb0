"""What a host adds to the capabilities of an artifact's own code.

Each module here is named after a format, holds one `HOST`, and is found by itself. Grants come from an
artifact's kind and behaviour alone, since no more is kept of an approved version.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, NamedTuple

from kilnfmt.core.model import Artifact, Pointer


class Grant(NamedTuple):
    """A capability that comes from metadata."""

    kind: str
    pointer: Pointer
    """Where it stands in the artifact's file."""
    detail: str
    via: tuple[str, ...] = ()
    """The host's own tool that has it, if the artifact only calls that."""
    beside: str = ""
    """If it stands in a file of settings beside the artifact's own, that file's suffix."""


class Host(NamedTuple):
    kinds: tuple[str, ...] = ()
    modules: Mapping[str, tuple[str, ...]] = {}
    """For a kind of artifact, the Python modules that the host provides and that can do nothing more."""
    grants: Callable[[str, Mapping[str, Any]], Iterable[Grant]] | None = None
    calls: Callable[[Mapping[str, Any], Artifact], tuple[str, ...]] | None = None
    """Given an approved version's behaviour and today's artifact: what that version could call."""
    loaded_together: tuple[str, ...] = ()
    """Kinds whose `calls` only say what runs in the same process. They take no capability from those."""
    in_file: Callable[[Artifact, Pointer], Pointer] | None = None
    """Where a part of the behaviour stands in the artifact's file, if the two differ in shape."""


@cache
def host_of(kind: str) -> Host:
    return next((host for host in _hosts().values() if kind in host.kinds), Host())


def host_named(format: str) -> Host:
    return _hosts().get(format, Host())


@cache
def _hosts() -> dict[str, Host]:
    return {module.name: import_module(f"{__name__}.{module.name}").HOST for module in iter_modules(__path__)}
