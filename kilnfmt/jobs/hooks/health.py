"""Whether kilnfmt is installed in a repository, and whether its hooks are still there to run.

Every command asks, so the usual answer takes a few `stat` calls and no further import.
"""

import os

from kilnfmt.trees.checkouts import common_folder, pointer, superproject

STAMP = "kilnfmt/installed.json"
"""In `.git`. It holds the choices of `install`, and is newer than all that the hooks were last fitted to."""


def is_installed(top: str) -> bool:
    """Every release has written this line, and no hook manager removes it."""
    return "merge=kilnfmt" in pointer(common_folder(top), "info/attributes")


def guarded_top(top: str) -> str:
    """The outermost checkout that kilnfmt is installed in and that holds this one as a submodule."""
    while os.path.isfile(os.path.join(top, ".git")) and (outer := superproject(top)) and is_installed(outer):
        top = outer
    return top


def is_untouched(top: str) -> bool:
    """Whether nothing that bears on the hooks has changed since they were last fitted."""
    common = common_folder(top)
    home = os.path.expanduser("~")
    folders = [os.path.join(common, name) for name in ("hooks", "kilnfmt/hooks")]
    settings = [os.path.join(common, name) for name in ("config", "config.worktree", "kilnfmt")]
    settings += [os.environ.get("GIT_CONFIG_GLOBAL", ""), f"{home}/.gitconfig", f"{home}/.config/git/config"]
    try:
        stamp = os.stat(os.path.join(common, STAMP)).st_mtime_ns
        hooks = [entry.path for folder in filter(os.path.isdir, folders) for entry in os.scandir(folder)]
        # The change time also moves when a hook loses its permission to run.
        paths = filter(os.path.exists, (*folders, *settings, *hooks))
        return bool(hooks) and all(os.stat(path).st_ctime_ns <= stamp for path in paths)
    except OSError:
        return False
