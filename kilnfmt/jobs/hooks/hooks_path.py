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
_INCLUDE, _ABSOLUTE = "kilnfmt/config", "kilnfmt/linked-config"


def users_folder(root: str) -> Path | None:
    """core.hooksPath as it would be without kilnfmt."""
    values = repository.settings(root, "core.hooksPath")
    return next((Path(root, s.value) for s in reversed(values) if not _is_ours(s.value)), None)


def folder_in_use(root: str, common: Path) -> Path:
    values = repository.settings(root, "core.hooksPath")
    return Path(root, values[-1].value) if values else common / "hooks"


def pin(root: str, common: Path, folder: str) -> None:
    """Have git use OWN_FOLDER or DEFAULT_FOLDER, whatever else is set."""
    absolute = f"{common.as_posix()}/{folder}"
    # A relative path survives a move of the checkout, but serves neither linked worktrees nor a push into it.
    near = os.path.relpath(common, os.path.realpath(root)) if git_folder(root) == str(common) else None
    near = ".git" if common.name == ".git" and not (near or "").endswith(".git") else near
    text = _setting(f"{Path(near).as_posix()}/{folder}" if near else absolute)
    for pattern in ("**/worktrees/*", re.sub(r"[*?\[\\]", r"\\\g<0>", common.as_posix())):
        text += f'[includeIf "gitdir:{_escaped(pattern)}"]\n\tpath = {os.path.basename(_ABSOLUTE)}\n'
    for name, content in ((_ABSOLUTE, _setting(absolute)), (_INCLUDE, text)):
        if not (common / name).is_file() or (common / name).read_bytes() != os.fsencode(content):
            write_atomic(common / name, os.fsencode(content))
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


def is_pinned(common: Path) -> bool:
    return (common / _INCLUDE).exists()


def unpin(root: str, common: Path) -> None:
    if is_pinned(common):
        repository.ask(root, "config", "--local", "--unset-all", "include.path", f"^{_INCLUDE}$")
    for name in (_INCLUDE, _ABSOLUTE):
        with suppress(FileNotFoundError):
            (common / name).unlink()


def _is_winning(root: str) -> bool:
    return any(_is_ours(setting.value) for setting in repository.settings(root, "core.hooksPath")[-1:])


def _is_ours(value: str) -> bool:
    return value.endswith((f"/{OWN_FOLDER}", f"/{DEFAULT_FOLDER}"))


def _setting(path: str) -> str:
    return f'[core]\n\thooksPath = "{_escaped(path)}"\n'


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
