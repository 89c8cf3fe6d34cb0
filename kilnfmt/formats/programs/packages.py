"""Where a checkout keeps its packages: what an editable install or a package manager would find there.

What is really installed differs from one machine to the next, so all that could be is taken to be.
"""

import re
from collections import deque
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from kilnfmt import limits
from kilnfmt.core.worktrees import is_other_checkout
from kilnfmt.formats.programs.files import INSTALLED, CheckoutFiles
from kilnfmt.trees.base import FOLDER, Tree, basename, join

PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
NODE_MANIFEST = "package.json"

_SOURCE_FOLDERS = ("src", "lib", "python")
# Each build backend has its own key for it.
_SAYS_WHERE = (
    r"\b(?:package[-_]dir|where|from|sources|dev-mode-dirs|module-root|python-source)\]?\s{0,9}(?:=|\n)"
    r"\s{0,99}(\[[^\]]{0,999}|.{0,999})"
)
_PASSED_OVER = INSTALLED | {"__pycache__", "dist-packages", "build", "dist", "target"}
# Beside a project.kiln these hold its data, by the thousand.
_KILN_DATA = ("code_tools", "documents", "tasks")
# A package in one of these counts only if it has a manifest.
_SAMPLES = frozenset(
    {"test", "tests", "testdata", "fixtures", "doc", "docs", "example", "examples", "vendor"}
)
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


class _Survey(NamedTuple):
    importable: dict[str, list[str]]
    """For a top-level name, the folders from which it can be imported."""
    manifests: list[str]


# One search of a tree may find hundreds of projects in the same checkout.
_SURVEYS: WeakKeyDictionary[Tree, dict[str, _Survey]] = WeakKeyDictionary()


class Packages:
    def __init__(self, files: CheckoutFiles) -> None:
        self._files = files

    def folders_with(self, name: str) -> list[str]:
        """The folders from which a module with this top-level name could be imported."""
        beside_project = self._beside_project.get(name, [])
        elsewhere = self._survey.importable.get(name, [])
        return list(dict.fromkeys(beside_project + elsewhere))

    @property
    def manifests(self) -> list[str]:
        return self._survey.manifests

    @cached_property
    def _beside_project(self) -> dict[str, list[str]]:
        importable: dict[str, list[str]] = {}
        _add_project(self._files.root, importable, self._files)
        return importable

    @cached_property
    def _survey(self) -> _Survey:
        known = _SURVEYS.setdefault(self._files.tree, {})
        if self._files.top not in known:
            known[self._files.top] = _survey(self._files)
        return known[self._files.top]


def _survey(files: CheckoutFiles) -> _Survey:
    """Walk the checkout from its top, the shallowest folders first."""
    survey = _Survey({}, [])
    pending = deque([(files.top, 0, False)])
    while pending:
        folder, depth, is_sample = pending.popleft()
        entries = files.entries(folder)
        manifests = [name for name in (*PYTHON_MANIFESTS, NODE_MANIFEST) if name in entries]
        survey.manifests.extend(join(folder, name) for name in manifests)
        if not depth or any(name in entries for name in PYTHON_MANIFESTS):
            _add_project(folder, survey.importable, files)
            is_sample = False
        if depth >= limits.PACKAGE_DEPTH:
            continue
        may_hold_packages = not is_sample and "__init__.py" not in entries
        for name, path in _subfolders(folder, files):
            if may_hold_packages:
                _add_subfolder(folder, name, path, survey.importable, files)
            pending.append((path, depth + 1, is_sample or name in _SAMPLES))
    return survey


def _add_subfolder(
    folder: str, name: str, path: str, importable: dict[str, list[str]], files: CheckoutFiles
) -> None:
    """Even with no manifest, a package can be imported, and so can all that is in a `src`."""
    if name == "src":
        _add_names(path, importable, files)
    if "__init__.py" in files.entries(path):
        importable.setdefault(name, []).append(folder)


def _subfolders(folder: str, files: CheckoutFiles) -> list[tuple[str, str]]:
    """The name and the path of each that may hold the team's own packages."""
    found = []
    data = _KILN_DATA if "project.kiln" in files.entries(folder) else ()
    for name, kind in files.entries(folder).items():
        if kind != FOLDER or name in _PASSED_OVER or name in data or _is_hidden_or_numbered(name):
            continue
        path = join(folder, name)
        if basename(folder) == "..":
            path = files.spelt(path)  # It may lead back into the tree.
        if not _is_environment_or_other_checkout(path, files):
            found.append((name, path))
    return found


def _is_environment_or_other_checkout(folder: str, files: CheckoutFiles) -> bool:
    entries = files.entries(folder)
    if any(marker in entries for marker in _ENVIRONMENT_MARKERS):
        return True
    return ".git" in entries and is_other_checkout(files.tree, folder)


def _is_hidden_or_numbered(name: str) -> bool:
    """A host's data lies in folders such as "1234 - Name", by the thousand."""
    return name.startswith(".") or re.match(r"\d+ - ", name) is not None


def _add_project(folder: str, importable: dict[str, list[str]], files: CheckoutFiles) -> None:
    """Add what an editable install of the Python project in `folder` could make importable."""
    _add_names(folder, importable, files)
    for name in dict.fromkeys([*_SOURCE_FOLDERS, *_configured_folders(folder, files)]):
        path = files.resolve(folder, name)
        if path is not None and path != folder and files.is_folder(path):
            _add_names(path, importable, files)


def _configured_folders(folder: str, files: CheckoutFiles) -> list[str]:
    """The words in those settings of a package's manifests that say where its modules are."""
    words = []
    for name in PYTHON_MANIFESTS:
        if name in files.entries(folder):
            text = files.peek(join(folder, name)).decode(errors="replace")
            for value in re.findall(_SAYS_WHERE, text):
                words += re.findall(r"[\w./-]+", value)
    return words


def _add_names(folder: str, importable: dict[str, list[str]], files: CheckoutFiles) -> None:
    for name in files.entries(folder):
        importable.setdefault(name.partition(".")[0], []).append(folder)
