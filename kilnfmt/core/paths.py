"""Paths as a person would type them."""

from __future__ import annotations

import os


class Paths:
    """Writes paths of the tree at `root` as seen from the current folder, with forward slashes."""

    def __init__(self, root: str | None) -> None:
        self._root = self._here = ""
        if root is not None:
            self._root = os.path.realpath(root)
            try:
                self._here = os.getcwd()
            except OSError:  # The current folder has been deleted.
                self._here = os.sep

    def __call__(self, path: str) -> str:
        if self._root == self._here:
            return path or "."
        full = os.path.join(self._root, path)
        try:
            return os.path.relpath(full, self._here).replace(os.sep, "/")
        except ValueError:  # On another Windows drive.
            return full.replace(os.sep, "/")
