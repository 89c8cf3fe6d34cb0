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
    checked = (scripts.MERGE_HOOK,) if with_pre_commit else (scripts.COMMIT_HOOK, scripts.MERGE_HOOK)
    return dict.fromkeys(scripts.SYNC_HOOKS, scripts.ALARM) | dict.fromkeys(checked, scripts.CHECK)


def foreign_folder(root: str, common: Path) -> Path | None:
    """The folder from which git would run hooks without kilnfmt, if that is not the default."""
    folder = Path(os.path.realpath(hooks_path.users_folder(root) or common / "hooks"))
    if folder == common / "hooks" and folder.exists() and not folder.is_dir():
        raise KilnfmtError(f"git looks for hooks in {folder}, which is no folder", "remove it")
    return None if folder == common / "hooks" else folder


def arrange(root: str, common: Path, jobs: Mapping[str, str], *, is_in_hook: bool = False) -> Iterator[str]:
    default, own = common / "hooks", common / hooks_path.OWN_FOLDER
    if (foreign := foreign_folder(root, common)) is None:
        yield from _fill(root, default, jobs, None)
        if managers.needs_default_folder(root, hook_folder.content(default / scripts.COMMIT_HOOK)):
            hooks_path.unpin(root, common)
        else:
            hooks_path.pin(root, common, hooks_path.DEFAULT_FOLDER)
        # The git that is running goes on looking in the folder that it started with.
        yield from () if is_in_hook else clear(own)
        return
    yield from _fill(root, own, jobs, foreign)
    hooks_path.pin(root, common, hooks_path.OWN_FOLDER)
    if not is_in_hook:
        yield from () if default.is_symlink() else clear(default)
    elif not default.is_symlink() and any(hook_folder.has_our_hook(default, hook) for hook in jobs):
        for hook in scripts.USUAL_HOOKS:
            if hook_folder.is_running(default, hook) or not os.path.lexists(default / hook):
                script = scripts.hook_script(hook, _pieces(hook, jobs, foreign), "..")
                if not managers.is_framework(hook_folder.content(default / hook)):
                    yield from hook_folder.write_hook(default / hook, script)


def clear(folder: Path) -> Iterator[str]:
    """Take kilnfmt's hooks out of a folder, and put back the earlier ones."""
    for hook in scripts.ALL_HOOKS:
        yield from hook_folder.remove_hook(folder, hook)
    hook_folder.tidy(folder)


def _fill(root: str, folder: Path, jobs: Mapping[str, str], foreign: Path | None) -> Iterator[str]:
    wanted = {*jobs, *[_SENTINEL] * managers.uses_lefthook(root)}
    wanted |= {hook for hook in scripts.ALL_HOOKS if hook_folder.is_lefthooks(folder, hook)}
    if foreign:
        wanted |= {*scripts.USUAL_HOOKS, *(hook for hook in scripts.RARE_HOOKS if (foreign / hook).is_file())}
    for hook in scripts.ALL_HOOKS:
        if hook in wanted:
            for_lfs = not (foreign and (foreign / hook).exists())
            pieces, to_common = _pieces(hook, jobs, foreign), "../.." if foreign else ".."
            yield from hook_folder.add_hook(folder, hook, pieces, to_common, for_lfs=for_lfs)
        else:
            yield from hook_folder.remove_hook(folder, hook)
    hook_folder.tidy(folder)


def _pieces(hook: str, jobs: Mapping[str, str], foreign: Path | None) -> list[str]:
    return [scripts.RUN_CONFIGURED] * bool(foreign) + ([jobs[hook]] if hook in jobs else [])
