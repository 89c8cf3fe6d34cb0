"""Where the user's approvals and caches live.

platformdirs knows these folders too, but importing it would take a third of a git hook's time.
"""

import os
import sys


def state_folder() -> str:
    return _folder("KILNFMT_STATE_DIR", "XDG_STATE_HOME", ".local/state", "Application Support", "State")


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
