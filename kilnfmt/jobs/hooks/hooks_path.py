"""Which folder git runs hooks from, and how kilnfmt holds on to its own.

An included file outranks the [core] section above it, which husky rewrites at each `npm install`. So that
is where kilnfmt sets core.hooksPath. Its hooks then run their namesakes in the folder that the user names.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees import repository
from kilnfmt.trees.checkouts import git_folder

OWN_FOLDER = "kilnfmt/hooks"
DEFAULT_FOLDER = "kilnfmt/../hooks"
"""Git's default, spelt so that a hook can tell this setting from one of the user's."""
_INCLUDE = "kilnfmt/config"
_ABSOLUTE = "kilnfmt/linked-config"


def users_folder(root: str) -> Path | None:
    """core.hooksPath as it would be without kilnfmt."""
    for setting in reversed(repository.settings(root, "core.hooksPath")):
        if not _is_ours(setting.value):
            return Path(root, setting.value)
    return None


def folder_in_use(root: str, common: Path) -> Path:
    values = repository.settings(root, "core.hooksPath")
    return Path(root, values[-1].value) if values else common / "hooks"


def pin(root: str, common: Path, folder: str) -> None:
    """Have git use OWN_FOLDER or DEFAULT_FOLDER, whatever else is set."""
    _write_includes(root, common, folder)
    if _is_winning(root):
        return
    repository.ask(root, "config", "--local", "--unset-all", "include.path", f"^{_INCLUDE}$")
    repository.run(root, "config", "--local", "--add", "include.path", _INCLUDE)
    if not _is_winning(root):
        winner = repository.settings(root, "core.hooksPath")[-1]
        unpin(root, common)
        raise KilnfmtError(
            f"core.hooksPath is set to {winner.value} in a {winner.scope} setting that outranks kilnfmt",
            f"move it to the first [core] section of {common / 'config'}, then install again",
        )


def _write_includes(root: str, common: Path, folder: str) -> None:
    """A relative path survives a move of the checkout.

    But it serves neither linked worktrees nor a push into it, so those get the absolute one.
    """
    absolute = f"{common.as_posix()}/{folder}"
    near = _relative_common(root, common)
    text = _setting(f"{Path(near).as_posix()}/{folder}" if near else absolute)
    for pattern in ("**/worktrees/*", re.sub(r"[*?\[\\]", r"\\\g<0>", common.as_posix())):
        text += f'[includeIf "gitdir:{_escaped(pattern)}"]\n\tpath = {os.path.basename(_ABSOLUTE)}\n'
    _write_if_changed(common / _ABSOLUTE, _setting(absolute))
    _write_if_changed(common / _INCLUDE, text)


def _relative_common(root: str, common: Path) -> str | None:
    """The repository's `.git` folder as seen from its main checkout, if that can be told."""
    near = os.path.relpath(common, os.path.realpath(root)) if git_folder(root) == str(common) else None
    if common.name == ".git" and not (near or "").endswith(".git"):
        return ".git"
    return near


def _write_if_changed(path: Path, text: str) -> None:
    if not path.is_file() or path.read_bytes() != os.fsencode(text):
        write_atomic(path, os.fsencode(text))


def is_pinned(common: Path) -> bool:
    return (common / _INCLUDE).exists()


def unpin(root: str, common: Path) -> None:
    if is_pinned(common):
        repository.ask(root, "config", "--local", "--unset-all", "include.path", f"^{_INCLUDE}$")
    for name in (_INCLUDE, _ABSOLUTE):
        with suppress(FileNotFoundError):
            (common / name).unlink()


def _is_winning(root: str) -> bool:
    values = repository.settings(root, "core.hooksPath")
    return bool(values) and _is_ours(values[-1].value)


def _is_ours(value: str) -> bool:
    return value.endswith((f"/{OWN_FOLDER}", f"/{DEFAULT_FOLDER}"))


def _setting(path: str) -> str:
    return f'[core]\n\thooksPath = "{_escaped(path)}"\n'


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
