"""Set a repository up: the commit check, the alarm and the merge driver. Each job yields notes."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.layout import TOOL_FILE
from kilnfmt.sync import hook_folder, pre_commit, redirect, scripts
from kilnfmt.trees import repository
from kilnfmt.trees.checkouts import common_folder

_BEGIN, _END = b"# kilnfmt: begin\n", b"# kilnfmt: end\n"
_DRIVER = "merge.kilnfmt"


class _Hooks(NamedTuple):
    """The folder from which git would run hooks without kilnfmt."""

    folder: Path
    in_checkout: str | None
    """Its path from the top, if it lies among the checkout's own files."""
    why_not_ours: str | None


def install(root: str, *, with_pre_commit: bool = False) -> Iterator[str]:
    _require_importable()
    common = Path(common_folder(root))
    hooks = _find_hooks(root, common)
    jobs = dict.fromkeys(scripts.SYNC_HOOKS, scripts.ALARM)
    if with_pre_commit:
        yield pre_commit.add_entry(root)
    else:
        jobs[scripts.COMMIT_HOOK] = scripts.CHECK
    if hooks.why_not_ours:
        yield from redirect.add_redirect(root, common, hooks.folder, jobs)
        # A folder that has become tracked may still hold an earlier install, which would run twice.
        for hook in scripts.MANAGED if hooks.in_checkout else ():
            yield from hook_folder.remove_hook(hooks.folder, hook)
        _set_block(common / "info/exclude", [])
        yield f"{hooks.folder} {hooks.why_not_ours}, so it is left alone. Its hooks still run first."
    else:
        yield from redirect.remove_redirect(root, common)
        yield from _add_in_place(common, hooks, jobs)
    repository.run(root, "config", "--local", f"{_DRIVER}.name", "merge Kiln tool metadata by key")
    repository.run(root, "config", "--local", f"{_DRIVER}.driver", scripts.merge_command())
    # Not .gitattributes: that is tracked, and a teammate's clone must go on merging as text.
    _set_block(common / "info/attributes", [f"{TOOL_FILE} merge=kilnfmt"])
    if not with_pre_commit:
        yield "Installed the commit check, the alarm and the merge driver."
        return
    yield "Installed the alarm and the merge driver."
    if not hook_folder.has_framework(hooks.folder):
        yield "Commits are not checked until you run `pre-commit install` or `prek install`."


def uninstall(root: str) -> Iterator[str]:
    common = Path(common_folder(root))
    # The second is where an install went if core.hooksPath has been set since.
    folders = dict.fromkeys([_find_hooks(root, common).folder, (common / "hooks").resolve()])
    ours = [(f, hook) for f in folders for hook in scripts.MANAGED if hook_folder.has_our_hook(f, hook)]
    has_driver = repository.ask(root, "config", "--local", "--remove-section", _DRIVER) is not None
    was_installed = has_driver or bool(ours) or redirect.has_redirect(common)
    yield from redirect.remove_redirect(root, common)
    for folder in folders:
        for hook in scripts.MANAGED:
            yield from hook_folder.remove_hook(folder, hook)
    _set_block(common / "info/attributes", [])
    _set_block(common / "info/exclude", [])
    yield from pre_commit.remove_entry(root)
    yield "Removed kilnfmt's hooks and merge driver." if was_installed else "kilnfmt is not installed here."


def _find_hooks(root: str, common: Path) -> _Hooks:
    setting, top = redirect.users_setting(root), Path(root).resolve()
    folder = Path(os.path.realpath(top / setting.value if setting else common / "hooks"))
    is_inside = folder.is_relative_to(top) and not folder.is_relative_to(common)
    inside = folder.relative_to(top).as_posix() if is_inside else None
    why = None
    if setting and setting.scope not in ("local", "worktree"):
        why = "serves other repositories too"
    elif inside and repository.is_repository_content(root, inside):
        why = "is tracked or generated"
    elif folder.exists() and not folder.is_dir():
        raise KilnfmtError(
            f"git looks for hooks in {folder}, which is no folder", "run `git config --unset core.hooksPath`"
        )
    return _Hooks(folder, inside, why)


def _add_in_place(common: Path, hooks: _Hooks, jobs: dict[str, str]) -> Iterator[str]:
    if scripts.COMMIT_HOOK not in jobs:
        yield from hook_folder.remove_hook(hooks.folder, scripts.COMMIT_HOOK)
    for hook, job in jobs.items():
        yield from hook_folder.add_hook(hooks.folder, hook, job)
    if hooks.in_checkout:
        # The hooks hold this machine's paths, and `git add -A` must not share those with the team.
        folder = re.sub(r"[\\*?\[]", r"\\\g<0>", hooks.in_checkout)
        _set_block(
            common / "info/exclude", [f"/{folder}.before-kilnfmt/", *(f"/{folder}/{hook}" for hook in jobs)]
        )
        yield f"Each worktree has its own {hooks.in_checkout}, so run `kilnfmt install` in the others too."
    elif not hooks.folder.is_relative_to(common):
        yield f"The hooks act in every repository that uses {hooks.folder}."


def _require_importable() -> None:
    """The hooks ignore PYTHONPATH, through which a checkout could have its own code imported."""
    if subprocess.run([sys.executable, "-E", "-P", "-c", "import kilnfmt"], capture_output=True).returncode:
        raise KilnfmtError(
            f"{sys.executable} finds kilnfmt only through PYTHONPATH or the current folder",
            "hooks use neither: install kilnfmt with pip, pipx or uv",
        )


def _set_block(path: Path, lines: Sequence[str]) -> None:
    """Replace kilnfmt's lines in one of git's lists, and keep the user's."""
    before = path.read_bytes() if path.exists() else b""
    after = re.sub(re.escape(_BEGIN) + b".*?" + re.escape(_END), b"", before, flags=re.DOTALL)
    if lines:
        after += b"\n" if after and not after.endswith(b"\n") else b""
        after += _BEGIN + b"".join(os.fsencode(f"{line}\n") for line in lines) + _END
    if after != before and after:
        write_atomic(path.resolve(), after)
    elif after != before:
        path.unlink()
