"""Paths as a person would type them, and where the user's approvals and caches live.

platformdirs knows those folders too, but importing it would take a third of a git hook's time.
"""

from __future__ import annotations

import os
import sys
from hashlib import sha256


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


def state_folder() -> str:
    return _folder("KILNFMT_STATE_DIR", "XDG_STATE_HOME", ".local/state", "Application Support", "State")


def note_path(root: str, kind: str) -> str:
    """A file for what the hooks remember about a checkout. It can be deleted at any time."""
    return os.path.join(state_folder(), "hooks", f"{sha256(os.fsencode(root)).hexdigest()[:32]}.{kind}")


def cache_folder() -> str:
    return _folder("KILNFMT_CACHE_DIR", "XDG_CACHE_HOME", ".cache", "Caches", "Cache")


def _folder(override: str, xdg: str, linux: str, macos: str, windows: str) -> str:
    if chosen := os.environ.get(override):
        return os.path.abspath(os.path.expanduser(chosen))
    home = os.path.expanduser("~")
    if sys.platform == "win32":
        return os.path.join(os.environ.get("LOCALAPPDATA") or home, "kilnfmt", windows)
    if sys.platform == "darwin":
        return os.path.join(home, "Library", macos, "kilnfmt")
    # The XDG specification says to ignore a relative path, which here could point into a checkout.
    base = os.environ.get(xdg, "")
    return os.path.join(base if os.path.isabs(base) else os.path.join(home, linux), "kilnfmt")
