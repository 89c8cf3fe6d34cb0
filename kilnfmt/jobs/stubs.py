"""Write `typings/`, from which an editor learns the modules that only a host provides."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.graph import grouped
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import transaction
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, find_projects, no_project, place_of
from kilnfmt.trees.base import Missing, Tree
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.folder import FolderTree

FOLDER = "typings"
_MARK = b"# Written by `kilnfmt stubs`, which overwrites any edit."


class _Checker(NamedTuple):
    file: str
    content: str
    others: dict[str, bytes]
    """The other files that can hold its settings, each with what shows that it does."""
    setting: str
    advice: str


_CHECKERS = (
    # pyright looks in typings/ by itself, but warns of a module that has only a stub.
    _Checker(
        "pyrightconfig.json",
        '{\n  "reportMissingModuleSource": "none"\n}\n',
        {"pyproject.toml": b"pyright]"},
        "reportMissingModuleSource",
        'set `reportMissingModuleSource` to "none" there, or pyright warns of each import of a stub',
    ),
    _Checker(
        "mypy.ini",
        f"[mypy]\nmypy_path = $MYPY_CONFIG_FILE_DIR/{FOLDER}\n",
        {".mypy.ini": b"", "pyproject.toml": b"[tool.mypy]", "setup.cfg": b"[mypy]"},
        FOLDER,
        f"add the folder {FOLDER} to `mypy_path` there, or mypy does not see it",
    ),
    _Checker(
        "ty.toml",
        f'[environment]\nextra-paths = ["{FOLDER}"]\n',
        {"pyproject.toml": b"[tool.ty."},
        FOLDER,
        f"add the folder {FOLDER} to `environment.extra-paths` there, or ty does not see it",
    ),
    # pyrefly finds typings/ too, but not the `tool` that a test imports from beside itself.
    _Checker(
        "pyrefly.toml",
        "enable-fallback-search-path = true\n\n[errors]\nfallback-search-path-relative-import = false\n",
        {"pyproject.toml": b"[tool.pyrefly"},
        "enable-fallback-search-path",
        "set `enable-fallback-search-path` to true there, or pyrefly does not find a test's `tool`",
    ),
)


class Written(NamedTuple):
    """The files that a job has changed, and what is left for a person to see to."""

    changed: list[Path]
    notes: list[str]


def write_stubs(path: Where = None) -> Written:
    """Write `typings/` for the projects at `path`, and settings for each checker that has none."""
    root = place_of(path).root
    if not (projects := find_projects(FolderTree(root))):
        raise no_project(root)
    if not (files := _stubs(projects)):
        return Written([], ["these tools import nothing from their host, so they need no stubs"])
    notes = []
    for checker in _CHECKERS:
        settings = list(_settings_of(checker, root))
        if not settings:
            files[checker.file] = checker.content.encode()
        elif not any(checker.setting.encode() in data for _, data in settings):
            notes.append(f"{settings[0][0]} is left as it is: {checker.advice}")
    return Written(_write(root, files), notes)


def lacks_settings(root: str) -> bool:
    """Whether `write_stubs` would give some checker its first settings."""
    return not all(any(_settings_of(checker, root)) for checker in _CHECKERS)


def refresh_stubs(path: Where = None, *, only_missing: bool = False) -> list[Path] | None:
    """Bring up to date the stubs of the project at `path`, there or above it. None if it has none."""
    for root in _folders_from(place_of(path).root):
        if os.path.isdir(os.path.join(root, FOLDER)):
            tree = FolderTree(root)
            files = _stubs(find_projects(tree))
            if any((_content(tree, name) or b"").startswith(_MARK) for name in files):
                if only_missing:
                    files = {name: new for name, new in files.items() if _content(tree, name) is None}
                return _write(root, files)
    return None


def keep_stubs_current(*places: Where) -> None:
    """End a job that may have changed what a tool can call, or how. Stubs are not made where there are none.

    `places` are the path that the job was given, and the project that it changed. They differ if the path
    is a folder above several projects, whose stubs describe them all.
    """
    # The job's own work is done, so it must not fail here. `kilnfmt stubs` says what is in the way.
    roots = set()
    for place in places:
        with suppress(KilnfmtError):
            roots.add(place_of(place).root)
    for root in sorted(roots):
        with suppress(KilnfmtError):
            refresh_stubs(root)


def _stubs(projects: Sequence[Project]) -> dict[str, bytes]:
    files = {}
    for same_format in grouped((project.format.name, project) for project in projects).values():
        if typings := same_format[0].format.typings:
            for name, text in typings(same_format).items():
                files[f"{FOLDER}/{name}"] = _MARK + b"\n" + text.encode()
    return files


def _write(root: str, files: dict[str, bytes]) -> list[Path]:
    stale = []
    for name, new in files.items():
        old = _content(FolderTree(root), name)
        if old is not None and old.replace(b"\r\n", b"\n") == new:
            continue
        if old and _MARK not in old:
            raise KilnfmtError(f"{os.path.join(root, name)} was not written by kilnfmt", "move it away first")
        stale.append(name)
    if stale:
        with transaction(root) as change:
            for name in stale:
                change.write(name, files[name])
    return [Path(root, name) for name in stale]


def _settings_of(checker: _Checker, root: str) -> Iterator[tuple[str, bytes]]:
    """The files that hold its settings already, with their content. A new file would hide them from it."""
    for folder in _folders_from(root):
        for name, sign in {checker.file: b"", **checker.others}.items():
            if (data := _content(FolderTree(folder), name)) is not None and sign in data:
                yield os.path.join(folder, name), data


def _folders_from(root: str) -> list[str]:
    """Itself, and those above it in its checkout."""
    top = checkout_around(root) or root
    return [str(folder) for folder in (Path(root), *Path(root).parents) if folder.is_relative_to(top)]


def _content(tree: Tree, path: str) -> bytes | None:
    try:
        return tree.read(path)
    except Missing:
        return None
