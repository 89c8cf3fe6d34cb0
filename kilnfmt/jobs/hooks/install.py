"""Set a repository up: the commit check, the alarm and the merge driver. Each job yields notes."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kilnfmt.core.locks import locked
from kilnfmt.core.worktrees import own_mark
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model.layout import TOOL_FILE
from kilnfmt.jobs.hooks import arranging, hook_folder, hooks_path, scripts
from kilnfmt.jobs.hooks.health import STAMP, is_installed
from kilnfmt.trees import repository
from kilnfmt.trees.checkouts import common_folder, pointer
from kilnfmt.trees.git import checkout_root

_BEGIN = b"# kilnfmt: begin\n"
_END = b"# kilnfmt: end\n"
_DRIVER = "merge.kilnfmt"
_STAMP_VERSION = 1


def install_hooks(
    path: str | os.PathLike[str] = ".",
    *,
    pre_commit: bool = False,
    on_note: Callable[[str], object] | None = None,
) -> list[str]:
    """Install the commit check, the alarm and the merge driver. Gives notes on what was done.

    `on_note` gets each as it happens, and so also those that come before a failure.
    """
    from kilnfmt.jobs.check.checking import warm_cache
    from kilnfmt.jobs.stubs import refresh_stubs

    root = checkout_root(os.fspath(path))
    notes = _collected(_install(root, with_pre_commit=pre_commit), on_note)
    with suppress(KilnfmtError):
        refresh_stubs(path, only_missing=True)  # A new clone lacks those that git ignores.
    warm_cache(root)
    return notes


def uninstall_hooks(
    path: str | os.PathLike[str] = ".", *, on_note: Callable[[str], object] | None = None
) -> list[str]:
    """Remove them, and put back the hooks that were there. Approvals stay."""
    return _collected(_uninstall(checkout_root(os.fspath(path))), on_note)


def _collected(notes: Iterator[str], on_note: Callable[[str], object] | None = None) -> list[str]:
    """Do a job that works as its notes are taken."""
    collected = []
    for note in notes:
        collected.append(note)
        if on_note:
            on_note(note)
    return collected


def _install(root: str, *, with_pre_commit: bool) -> Iterator[str]:
    _require_importable()
    if with_pre_commit:
        from kilnfmt.jobs.hooks import pre_commit

        yield pre_commit.add_entry(root)
    yield from _install_in(root, with_pre_commit)
    for submodule in repository.submodules(root):
        yield from _install_in(submodule, _uses_pre_commit(submodule))
        yield f"Installed in the submodule {os.path.relpath(submodule, root)} too."
    if not with_pre_commit:
        yield "Installed the commit check, the alarm and the merge driver."
        return
    yield "Installed the alarm and the merge driver."
    if not hook_folder.has_framework(Path(common_folder(root), "hooks")):
        yield "Commits are not checked until you run `pre-commit install` or `prek install`."


def _uninstall(root: str) -> Iterator[str]:
    from kilnfmt.jobs.hooks import pre_commit

    was_installed = False
    for top in (*repository.submodules(root), root):
        common = Path(common_folder(top))
        folders = {common / hooks_path.OWN_FOLDER, (common / "hooks").resolve()}
        users_folder = hooks_path.users_folder(top)
        if users_folder and users_folder.is_dir():
            folders.add(users_folder.resolve())
        had_driver = repository.ask(top, "config", "--local", "--remove-section", _DRIVER) is not None
        if had_driver or any(hook_folder.has_our_hook(f, hook) for f in folders for hook in scripts.MANAGED):
            was_installed = True
        (common / STAMP).unlink(missing_ok=True)
        hooks_path.unpin(top, common)
        for folder in sorted(folders):
            yield from arranging.clear(folder)
        yield from _remove_own_folder(common)
        _set_block(common / "info/attributes", [])
        _set_block(common / "info/exclude", [])
        with suppress(OSError):
            os.unlink(own_mark(str(common)))
    yield from pre_commit.remove_entry(root)
    yield "Removed kilnfmt's hooks and merge driver." if was_installed else "kilnfmt is not installed here."


def mend(root: str) -> tuple[bool, bool]:
    """Called by a hook. Gives whether any hook was rewritten, and whether the alarm had been off."""
    common = Path(common_folder(root))
    folders = (common / "hooks", common / hooks_path.OWN_FOLDER)
    with locked(common):
        before = [hook_folder.content(folder / hook) for folder in folders for hook in scripts.ALL_HOOKS]
        was_off = not set(silent_hooks(root)[0]).isdisjoint(scripts.SYNC_HOOKS)
        with_pre_commit = _uses_pre_commit(root)
        jobs = arranging.jobs_for(with_pre_commit=with_pre_commit)
        _collected(arranging.arrange(root, common, jobs, is_in_hook=True))
        _stamp(common, with_pre_commit)
        after = [hook_folder.content(folder / hook) for folder in folders for hook in scripts.ALL_HOOKS]
    for submodule in repository.submodules(root):
        if not is_installed(submodule):
            _collected(_install_in(submodule, with_pre_commit=False))
    return before != after, was_off


def silent_hooks(root: str) -> tuple[list[str], str]:
    """The hooks that were installed and that git no longer runs, and the command that brings them back."""
    common = Path(common_folder(root))
    with_pre_commit = _uses_pre_commit(root)
    folder = hooks_path.folder_in_use(root, common)
    expected = arranging.jobs_for(with_pre_commit=with_pre_commit)
    if not (common / STAMP).exists():
        del expected[scripts.MERGE_HOOK]  # The first release had none.
    silent = [hook for hook in expected if not hook_folder.is_running(folder, hook)]
    return silent, "kilnfmt install --pre-commit" if with_pre_commit else "kilnfmt install"


def _install_in(root: str, with_pre_commit: bool) -> Iterator[str]:
    common = Path(common_folder(root))
    with locked(common):
        yield from arranging.arrange(root, common, arranging.jobs_for(with_pre_commit=with_pre_commit))
        if foreign := arranging.foreign_folder(root, common):
            if foreign.is_relative_to(Path(root).resolve()):
                yield from arranging.clear(foreign)  # The first release wrote there, and would run twice.
            yield f"{foreign} is left alone. Its hooks still run first."
        _set_block(common / "info/exclude", [])
        repository.run(root, "config", "--local", f"{_DRIVER}.name", "merge Kiln tool metadata by key")
        repository.run(root, "config", "--local", f"{_DRIVER}.driver", scripts.merge_command())
        # Not .gitattributes: that is tracked, and a teammate's clone must go on merging as text.
        _set_block(common / "info/attributes", [f"{TOOL_FILE} merge=kilnfmt"])
        with suppress(KilnfmtError):
            write_atomic(own_mark(str(common)), b"", sync=False)
        _stamp(common, with_pre_commit)


def _remove_own_folder(common: Path) -> Iterator[str]:
    """Remove kilnfmt's own folder, unless another program has put hooks there."""
    own = common / hooks_path.OWN_FOLDER
    if own.is_dir() and (left := sorted(os.listdir(own))):
        yield f"Another program's hooks stay in {own}, where git no longer looks: {', '.join(left)}."
    for folder in (own, own.parent):
        with suppress(OSError):
            folder.rmdir()


def _stamp(common: Path, with_pre_commit: bool) -> None:
    choices = {"version": _STAMP_VERSION, "pre_commit": with_pre_commit}
    write_atomic(common / STAMP, json.dumps(choices).encode() + b"\n", sync=False)
    os.utime(common / STAMP)  # Later than the rename, which has changed its folder.


def _uses_pre_commit(root: str) -> bool:
    """Whether the commit check was left to pre-commit."""
    try:
        return bool(json.loads(pointer(common_folder(root), STAMP))["pre_commit"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return bool(repository.settings(root, "kilnfmt.program"))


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
        if after and not after.endswith(b"\n"):
            after += b"\n"
        after += _BEGIN + b"".join(os.fsencode(f"{line}\n") for line in lines) + _END
    if after == before:
        return
    if after:
        write_atomic(path.resolve(), after)
    else:
        path.unlink()
