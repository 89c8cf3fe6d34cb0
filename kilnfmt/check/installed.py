"""Find the folders in which a checkout's Python has its packages, without starting that Python."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.errors import KilnfmtError
from kilnfmt.run.interpreter import choice_files, interpreter_for
from kilnfmt.trees.base import Times

# Below the folder of an installation. The last two are Debian's.
_SITES = (
    "lib*/{python}/site-packages",
    "Lib/site-packages",
    "local/lib/{python}/dist-packages",
    "lib/python3/dist-packages",
)


class Installed(NamedTuple):
    """The packages of one Python, as they are now."""

    folders: tuple[str, ...]
    times: tuple[Times | None, ...]
    """Of each folder. Whatever installs, upgrades or removes a package adds or removes an entry there."""

    def names(self) -> set[str]:
        """The top-level modules that can be imported."""
        entries = (entry for folder in self.folders for entry in os.listdir(folder))
        return {re.split(r"\.|-stubs$", entry)[0] for entry in entries}


def installed_for(location: str | None, inputs: Inputs | None = None) -> Installed | None:
    """None unless a Python was chosen or activated: what lies beside kilnfmt says nothing of the tools."""
    inputs = inputs or Inputs()
    for file in choice_files(location):
        inputs.depend_on(file)
    try:
        python, origin = interpreter_for(location)
    except KilnfmtError:
        inputs.is_cacheable = False
        return None  # The report names the packages that went unchecked.
    if origin == "kilnfmt":
        return None
    folders = tuple(dict.fromkeys(os.path.realpath(site) for site in _sites(Path(python))))
    return Installed(folders, tuple(inputs.tree(each).times("") for each in folders)) if folders else None


def _sites(python: Path) -> list[Path]:
    """A virtual environment's own come before those of the Python that it was made from."""
    environment = python.parent.parent
    with suppress(OSError):
        settings = (environment / "pyvenv.cfg").read_text(errors="replace")
        own = _sites_below(environment, python)
        home = re.search(r"(?m)^home *= *(.+)", settings)
        if home and re.search(r"(?im)^include-system-site-packages *= *true", settings):
            return own + _sites_below(_top_of(Path(home[1].strip())), python)
        return own
    return _sites_below(_top_of(python.resolve().parent), python)


def _top_of(folder_of_python: Path) -> Path:
    """On Windows, an installation has its Python at the top."""
    return folder_of_python.parent if folder_of_python.name == "bin" else folder_of_python


def _sites_below(top: Path, python: Path) -> list[Path]:
    """One folder, such as /usr, may hold several versions."""
    name = python.resolve().name
    version = name if re.fullmatch(r"python3\.\d+t?", name) else "python3.*"
    found = (site for pattern in _SITES for site in sorted(top.glob(pattern.format(python=version))))
    return [site for site in found if os.access(site, os.R_OK)]
