"""Which Python runs a project's tools. A project has no say in it: the choice is kept with the approvals."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import Literal, NamedTuple

from kilnfmt.core.paths import state_folder
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.programs import programs_on_path
from kilnfmt.trust import files

_PYTHONS_IN_ENVIRONMENT = ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else ("bin/python",)
_AGAIN = "choose one with `kilnfmt python PATH`, or forget it with `kilnfmt python --unset`"


class Interpreter(NamedTuple):
    """The Python that tools run in, unless a command is given another."""

    path: str
    origin: Literal["checkout", "activated", "kilnfmt"]
    """Whether it was chosen for the checkout, is that of the activated environment, or is kilnfmt's own."""


def find_python(given: str) -> str:
    """The interpreter that the user names: by a path, an environment's folder, or a name on PATH."""
    # The user has asked for it by name, and may well mean the environment that they keep in the checkout.
    on_path = None if os.path.dirname(given) else next(programs_on_path(given.removesuffix(".exe")), None)
    for path in (on_path, given, _python_in(given)):
        if path and os.path.isfile(path):
            return os.path.abspath(path)
    raise KilnfmtError(f"the Python {given} was not found", "give an interpreter or a virtual environment")


def interpreter_for(location: str | None) -> Interpreter:
    """`location` is a real path."""
    for folder in _upwards(location):
        if chosen := _chosen_for(folder):
            if not os.path.isfile(chosen):
                raise KilnfmtError(f"the Python that was chosen for {folder} is gone: {chosen}", _AGAIN)
            return Interpreter(chosen, "checkout")
    # conda activates its base environment in every shell, which is nobody's choice for a project.
    conda = os.environ.get("CONDA_PREFIX") if os.environ.get("CONDA_DEFAULT_ENV") != "base" else None
    for folder in filter(None, (os.environ.get("VIRTUAL_ENV"), conda)):
        if os.path.isabs(folder) and (python := _python_in(folder)):
            is_own = os.path.samefile(folder, sys.prefix)
            return Interpreter(sys.executable if is_own else python, "activated")
    return Interpreter(sys.executable, "kilnfmt")


def choice_files(location: str | None) -> list[str]:
    """The files that would name the Python for a project."""
    return [_setting_path(folder) for folder in _upwards(location)]


def remember_python(checkout: str, python: str | None) -> None:
    files.write(_setting_path(checkout), checkout, {"python": python})


def missing_module_note(output: str, python: str) -> str | None:
    """What to do, if a child's `output` shows that an import has failed."""
    if found := re.search(r"ModuleNotFoundError: No module named '([\w.]{1,100})'", output):
        return (
            f"{python} has no module `{found[1]}`. Install it there, activate an environment that has it, "
            "or choose one: with --python for one command, or `kilnfmt python PATH` for this checkout"
        )
    return None


def _upwards(location: str | None) -> list[str]:
    return [location, *map(str, Path(location).parents)] if location else []


def _python_in(folder: str) -> str | None:
    for name in _PYTHONS_IN_ENVIRONMENT:
        path = os.path.join(folder, name)
        if os.path.isfile(path):
            return path
    return None


def _chosen_for(folder: str) -> str | None:
    path = _setting_path(folder)
    try:
        python: str | None = files.read(path, lambda content: content.get("python"))
    except KilnfmtError as error:
        cause = getattr(error.__cause__, "strerror", "it is damaged, or a newer kilnfmt wrote it")
        message = f"{path}, which names the Python for {folder}, cannot be read: {cause}"
        raise KilnfmtError(message, _AGAIN) from None
    return python


def _setting_path(folder: str) -> str:
    return os.path.join(state_folder(), "pythons", f"{files.name_for(folder)}.jsonl")
