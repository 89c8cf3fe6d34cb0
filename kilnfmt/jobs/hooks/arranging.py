"""Arrange a repository's hooks so that kilnfmt's and everyone else's all run. Repeating it changes nothing.

kilnfmt's hooks always lie in `.git`, out of reach of a pull or a `git clean`. They are in git's default
folder unless the user has named another or linked it elsewhere. Then they get a folder of their own.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.hooks import hook_folder, hooks_path, managers, scripts

# Fires in nearly every git command, so it can mend even if lefthook has taken all the others.
_SENTINEL = "reference-transaction"


def jobs_for(*, with_pre_commit: bool) -> dict[str, str]:
    """The script that each of kilnfmt's hooks runs."""
    jobs = dict.fromkeys(scripts.SYNC_HOOKS, scripts.ALARM)
    if not with_pre_commit:
        jobs[scripts.COMMIT_HOOK] = scripts.CHECK
    jobs[scripts.MERGE_HOOK] = scripts.CHECK
    return jobs


def foreign_folder(root: str, common: Path) -> Path | None:
    """The folder from which git would run hooks without kilnfmt, if that is not the default."""
    folder = Path(os.path.realpath(hooks_path.users_folder(root) or common / "hooks"))
    if folder == common / "hooks" and folder.exists() and not folder.is_dir():
        raise KilnfmtError(f"git looks for hooks in {folder}, which is no folder", "remove it")
    return None if folder == common / "hooks" else folder


def arrange(root: str, common: Path, jobs: Mapping[str, str], *, is_in_hook: bool = False) -> Iterator[str]:
    """Yields notes for the user.

    A git that is running goes on looking in the folder that it started with, so a hook never clears one.
    """
    default = common / "hooks"
    own = common / hooks_path.OWN_FOLDER
    foreign = foreign_folder(root, common)
    if foreign is None:
        yield from _fill(root, default, jobs, None)
        if managers.needs_default_folder(root, hook_folder.content(default / scripts.COMMIT_HOOK)):
            hooks_path.unpin(root, common)
        else:
            hooks_path.pin(root, common, hooks_path.DEFAULT_FOLDER)
        if not is_in_hook:
            yield from clear(own)
        return
    yield from _fill(root, own, jobs, foreign)
    hooks_path.pin(root, common, hooks_path.OWN_FOLDER)
    if default.is_symlink():
        return
    if is_in_hook:
        yield from _forward_to(foreign, default, jobs)
    else:
        yield from clear(default)


def _forward_to(foreign: Path, default: Path, jobs: Mapping[str, str]) -> Iterator[str]:
    """Have kilnfmt's hooks in the default folder run the user's too, for the git that is still using it."""
    if not any(hook_folder.has_our_hook(default, hook) for hook in jobs):
        return
    for hook in scripts.USUAL_HOOKS:
        path = default / hook
        is_ours_or_free = hook_folder.is_running(default, hook) or not os.path.lexists(path)
        if is_ours_or_free and not managers.is_framework(hook_folder.content(path)):
            yield from hook_folder.write_hook(
                path, scripts.hook_script(hook, _pieces(hook, jobs, foreign), "..")
            )


def clear(folder: Path) -> Iterator[str]:
    """Take kilnfmt's hooks out of a folder, and put back the earlier ones."""
    for hook in scripts.ALL_HOOKS:
        yield from hook_folder.remove_hook(folder, hook)
    hook_folder.tidy(folder)


def _fill(root: str, folder: Path, jobs: Mapping[str, str], foreign: Path | None) -> Iterator[str]:
    wanted = _wanted_hooks(root, folder, jobs, foreign)
    to_common = "../.." if foreign else ".."
    for hook in scripts.ALL_HOOKS:
        if hook in wanted:
            for_lfs = not (foreign and (foreign / hook).exists())
            yield from hook_folder.add_hook(
                folder, hook, _pieces(hook, jobs, foreign), to_common, for_lfs=for_lfs
            )
        else:
            yield from hook_folder.remove_hook(folder, hook)
    hook_folder.tidy(folder)


def _wanted_hooks(root: str, folder: Path, jobs: Mapping[str, str], foreign: Path | None) -> set[str]:
    wanted = set(jobs)
    if managers.uses_lefthook(root):
        wanted.add(_SENTINEL)
    wanted.update(hook for hook in scripts.ALL_HOOKS if hook_folder.is_lefthooks(folder, hook))
    if foreign:
        wanted.update(scripts.USUAL_HOOKS)
        wanted.update(hook for hook in scripts.RARE_HOOKS if (foreign / hook).is_file())
    return wanted


def _pieces(hook: str, jobs: Mapping[str, str], foreign: Path | None) -> list[str]:
    pieces = []
    if foreign:
        pieces.append(scripts.RUN_CONFIGURED)
    if hook in jobs:
        pieces.append(jobs[hook])
    return pieces
