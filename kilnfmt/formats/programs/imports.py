"""Which files of the checkout an import means."""

from collections.abc import Iterator
from typing import NamedTuple

from kilnfmt.formats.programs.files import CheckoutFiles
from kilnfmt.trees.base import basename, join, parent

_SCRIPT_ENDINGS = ("", ".js", ".mjs", ".cjs", ".ts", ".json", "/index.js", "/index.ts")
_COMPILED_ENDINGS = (".so", ".pyd", ".pyc")


class Script(NamedTuple):
    """A command that a manifest defines."""

    name: str
    text: str
    language: str


class Start(NamedTuple):
    """A file that is run, and what its imports are resolved by."""

    path: str
    search: tuple[str, ...] = ()
    """The folders in which Python looks for modules before it turns to what is installed."""
    along: tuple[str, ...] = ()
    """The files that run before it: the `__init__.py` of its packages."""
    is_python: bool = False
    script: Script | None = None
    """The part of the file that is run, if it is a manifest."""


def module_files(folder: str, name: str, files: CheckoutFiles, *, compiled: bool = False) -> list[str]:
    """What importing the dotted `name` from `folder` runs, in order, as far as the name leads."""
    found: list[str] = []
    for step in name.split("."):
        path = join(folder, step)
        for stem in (path, f"{path}/__init__"):
            if files.is_file(f"{stem}.py"):
                found.append(f"{stem}.py")
            if compiled and files.is_folder(parent(stem)):
                found += _compiled_files(stem, files)
        if not files.is_folder(path):
            break
        folder = path
    return found


def script_file(path: str, interpreter: str, files: CheckoutFiles) -> str | None:
    """The file that an interpreter runs when it is given `path`."""
    endings = ("", "/__main__.py") if interpreter.startswith("py") else _SCRIPT_ENDINGS
    return next(filter(files.is_file, ((path + ending).lstrip("/") for ending in endings)), None)


def _compiled_files(stem: str, files: CheckoutFiles) -> Iterator[str]:
    """The extension modules and the bytecode that Python would load in place of `stem`.py."""
    folder, name = parent(stem), basename(stem)
    for entry in files.with_stem(folder, name):
        if entry.endswith(_COMPILED_ENDINGS):
            yield join(folder, entry)
    cache = join(folder, "__pycache__")
    for entry in files.with_stem(cache, name) if files.is_folder(cache) else ():
        # What Python writes by itself has no flags, and is tied to the mtime of its source.
        if entry.endswith(".pyc") and any(files.peek(join(cache, entry))[4:8]):
            yield join(cache, entry)
