"""Hooks for a repository whose own hook folder is not ours to write.

A tracked folder would carry this machine's paths to the team, and the next pull could replace the alarm.
A folder named in the global settings serves other repositories too. So git is pointed at a folder in
`.git`, and each hook there first runs its namesake in the user's folder.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.sync import scripts
from kilnfmt.sync.hook_folder import delete_hook, write_hook
from kilnfmt.trees import repository

_FORWARDED = (
    *("applypatch-msg", "pre-applypatch", "pre-merge-commit", "prepare-commit-msg", "commit-msg"),
    *("post-commit", "pre-rebase", "post-merge", "pre-push", "pre-receive", "update", "post-receive"),
    *("post-update", "pre-auto-gc", "post-rewrite", "sendemail-validate", "p4-changelist"),
    *("p4-prepare-changelist", "p4-post-changelist", "p4-pre-submit", *scripts.MANAGED),
)
# By merely existing, the first two change what git does, and the third slows every command.
_FORWARDED_IF_PRESENT = ("push-to-checkout", "proc-receive", "reference-transaction")
_INCLUDE = "kilnfmt/config"
_FOLDER = "kilnfmt/hooks"


def users_setting(root: str) -> repository.Setting | None:
    """core.hooksPath as it would be without kilnfmt."""
    values = repository.settings(root, "core.hooksPath")
    return next((s for s in reversed(values) if not s.value.endswith(f"/{_FOLDER}")), None)


def add_redirect(root: str, common: Path, users: Path, jobs: Mapping[str, str]) -> Iterator[str]:
    folder = common / _FOLDER
    for hook in (*_FORWARDED, *(name for name in _FORWARDED_IF_PRESENT if (users / name).is_file())):
        pieces = [scripts.RUN_CONFIGURED, *([jobs[hook]] if hook in jobs else [])]
        yield from write_hook(folder / hook, scripts.hook_script(hook, pieces))
    # A relative path survives a move of the checkout, but does not serve linked worktrees.
    absolute = folder.as_posix()
    path = f".git/{_FOLDER}" if common.name == ".git" else absolute
    linked = '[includeIf "gitdir:**/worktrees/*"]\n\tpath = linked-config\n'
    write_atomic(common / "kilnfmt/linked-config", os.fsencode(_hooks_path(absolute)))
    write_atomic(common / _INCLUDE, os.fsencode(_hooks_path(path) + linked))
    # An included file outranks the [core] section above it, which husky rewrites at each `npm install`.
    repository.run(root, "config", "--local", "--replace-all", "include.path", _INCLUDE, f"^{_INCLUDE}$")
    winner = repository.settings(root, "core.hooksPath")[-1]
    if not winner.value.endswith(f"/{_FOLDER}"):
        yield from remove_redirect(root, common)
        raise KilnfmtError(
            f"core.hooksPath is set to {winner.value} in a {winner.scope} setting that outranks kilnfmt",
            f"move it to the first [core] section of {common / 'config'}, then install again",
        )


def has_redirect(common: Path) -> bool:
    return (common / _INCLUDE).exists()


def remove_redirect(root: str, common: Path) -> Iterator[str]:
    if not (common / _FOLDER).parent.is_dir():
        return
    repository.ask(root, "config", "--local", "--unset-all", "include.path", f"^{_INCLUDE}$")
    for hook in (*_FORWARDED, *_FORWARDED_IF_PRESENT):
        yield from delete_hook(common / _FOLDER / hook)
    for name in (_INCLUDE, "kilnfmt/linked-config"):
        (common / name).unlink(missing_ok=True)
    with suppress(OSError):
        (common / _FOLDER).rmdir()
        (common / _FOLDER).parent.rmdir()


def _hooks_path(path: str) -> str:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'[core]\n\thooksPath = "{escaped}"\n'
