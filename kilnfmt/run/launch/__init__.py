"""The command line that starts a child's interpreter: plainly, or inside a sandbox."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence

from kilnfmt.errors import KilnfmtError
from kilnfmt.run.launch.command import PYTHON_ARGUMENTS, Launch, Sandbox

_ENGINES = ("docker", "podman")
_TOO_OLD = "choose a Python 3.11 or later, with --python or `kilnfmt python PATH`"


def launch(pythons: Sequence[str], lent: Mapping[str, str], sandbox: Sandbox | None) -> Launch:
    """Start the first of `pythons`; a sandbox shows the others too. `lent` has each module's path."""
    if sandbox is None:
        folders = {name: os.path.dirname(path) for name, path in lent.items()}
        return Launch([pythons[0], *PYTHON_ARGUMENTS], _TOO_OLD, folders)
    engines = _container_engines()
    if engines:
        from kilnfmt.run.launch.containers import in_container

        return in_container(engines, lent, sandbox)
    from kilnfmt.run.launch.bubblewrap import in_bubblewrap

    return in_bubblewrap(pythons, lent, sandbox)


def needs_download() -> bool:
    """Whether a sandbox would first have to pull its image."""
    from kilnfmt.run.launch.containers import has_image

    engines = _container_engines()
    return bool(engines) and not has_image(engines)


def _container_engines() -> Sequence[str]:
    """Those to try, in order. There are none where the sandbox is bubblewrap."""
    chosen = os.environ.get("KILNFMT_SANDBOX")
    if not chosen:
        return () if sys.platform == "linux" else _ENGINES
    if chosen == "bubblewrap":
        return ()
    if chosen not in _ENGINES:
        raise KilnfmtError(f"KILNFMT_SANDBOX is `{chosen}`", "set it to bubblewrap, docker or podman")
    return (chosen,)
