"""List all of a tree's files but for its data, its caches and its installed packages."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Sequence

from kilnfmt.core.project import Project
from kilnfmt.core.worktrees import is_other_checkout
from kilnfmt.formats.discovery import NEVER_SEARCHED
from kilnfmt.formats.kerf.layout import LOGS_FOLDER
from kilnfmt.trees.base import FILE, FOLDER, LINK, Missing, Tree, Unreadable, basename, join, parent

_PACKAGE_FOLDERS = frozenset({"node_modules", "site-packages", ".tox", ".nox"})
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# What hosts write by the thousand: at the top of a project, and anywhere below its tasks.
_DATA_FOLDERS = ("documents", LOGS_FOLDER)
_TASKS_FOLDER, _RUNS_FOLDER = "tasks", "runs"


class Listing:
    """What lies at or below `start`, the shallowest first, less the files that `projects` were read from."""

    def __init__(self, tree: Tree, projects: Sequence[Project], start: str = "") -> None:
        self.files: list[str] = []
        self.links_to_folders: list[str] = []
        """Those that lead out of the tree. No search follows them."""
        self.package_folders: list[str] = []
        self.unlisted_folders: list[str] = []
        self.may_have_submodules = False
        self._tree, self._start = tree, start
        artifacts = [artifact for project in projects for artifact in project.artifacts]
        self._read = {path for artifact in artifacts for path in (artifact.path, *artifact.files)}
        self._own_folders = {join(p.root, name) for p in projects for name in p.format.folders}
        # Most folders of a large project are tools that hold nothing else, and need not be listed again.
        self._read_whole = {
            artifact.folder
            for artifact in artifacts
            if artifact.siblings
            and self._read.issuperset(f"{artifact.folder}/{n}" for n in artifact.siblings)
        }
        self._tool_folders = {artifact.folder for artifact in artifacts}
        self._pending = deque([start])
        while self._pending:
            self._list(self._pending.popleft())

    def _list(self, folder: str) -> None:
        try:
            entries = self._tree.entries(folder)
        except Missing:
            self._add(folder, FILE)  # The start may be a file.
            return
        except Unreadable:
            if folder not in self._read:
                self.unlisted_folders.append(folder)
            return
        if folder != self._start:
            if ".git" in entries and is_other_checkout(self._tree, folder):
                return
            if any(mark in entries for mark in _ENVIRONMENT_MARKS):
                self.package_folders.append(folder)
                return
            # Git leaves an empty folder where it has not fetched a submodule.
            self.may_have_submodules |= ".git" in entries or not entries
        self.may_have_submodules |= ".gitmodules" in entries
        for name, kind in entries.items():
            if name in _PACKAGE_FOLDERS and kind in (FOLDER, LINK):
                self.package_folders.append(join(folder, name))
            elif name not in NEVER_SEARCHED:
                self._add(join(folder, name), kind)

    def _add(self, path: str, kind: str) -> None:
        if kind == FOLDER:
            if path not in self._read_whole and not self._is_data(path):
                self._pending.append(path)
        elif kind == LINK and self._leads_to_folder_outside(path):
            if not (path in self._tool_folders or self._is_data(path)):
                self.links_to_folders.append(path)
        else:
            self.may_have_submodules |= kind not in (FILE, LINK)
            if path not in self._read:
                self.files.append(path)

    def _is_data(self, folder: str) -> bool:
        if basename(folder) != _RUNS_FOLDER:
            return basename(folder) in _DATA_FOLDERS and folder in self._own_folders
        while folder := parent(folder):
            if folder in self._own_folders:
                return basename(folder) == _TASKS_FOLDER
        return False

    def _leads_to_folder_outside(self, link: str) -> bool:
        if self._tree.root is None:
            return False
        root = os.path.join(os.path.realpath(self._tree.root), "")
        target = os.path.join(os.path.realpath(os.path.join(root, link)), "")
        return os.path.isdir(target) and not target.startswith(root)
