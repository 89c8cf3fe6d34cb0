"""Put hooks into a folder, and take them out, without losing or silencing the hooks that were there."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kilnfmt.core.writing import write_atomic
from kilnfmt.jobs.hooks import managers, scripts


def kept_folder(folder: Path) -> Path:
    """As deep as `folder`, so that a hook's relative paths and links lead where they did."""
    return folder.with_name(f"{folder.name}.before-kilnfmt")


def add_hook(
    folder: Path, hook: str, pieces: Sequence[str], to_common: str, *, for_lfs: bool
) -> Iterator[str]:
    """Write a hook that first runs the one that was there, and then `pieces`. Yields notes for the user.

    `for_lfs` leaves room for a later `git lfs install`.
    """
    slot = _slot(folder, hook)
    kept = kept_folder(folder) / hook
    if os.path.lexists(slot) and not scripts.is_ours(content(slot)):
        yield from _keep_hook(folder, hook, slot)
    # lefthook leaves what it evicts there, and refuses to evict again while it lies there.
    yield from delete_hook(folder / f"{hook}.old")
    opening = b""
    first = [scripts.MEND]
    if slot.name == hook and managers.is_lfs(lfs := content(kept)) and os.access(kept, os.X_OK):
        opening = managers.opening_for_lfs(lfs)
    elif _is_kept(folder, hook):
        first.append(scripts.RUN_KEPT)
        if managers.is_lefthook(content(kept)):
            first.append(scripts.MEND)  # lefthook replaces hooks as it runs.
    elif for_lfs and slot.name == hook and hook in managers.LFS_HOOKS:
        opening = managers.opening_for_lfs(b"")
    yield from write_hook(slot, scripts.hook_script(hook, [*first, *pieces], to_common, opening))


def _keep_hook(folder: Path, hook: str, slot: Path) -> Iterator[str]:
    """Move someone else's hook from `slot` into the kept folder."""
    kept = kept_folder(folder) / hook
    found = content(slot)
    kept.parent.mkdir(exist_ok=True)
    earlier = content(kept)
    is_renewal = any(kind(found) and kind(earlier) for kind in (managers.is_lefthook, managers.is_lfs))
    if _is_kept(folder, hook) and earlier != found and not is_renewal:
        yield f"The {hook} hook was replaced since the last install. The older one is {_set_aside(kept)}."
    os.replace(slot, kept)
    yield f"Kept the {hook} hook that was there. It still runs first, from {kept.parent}."


def remove_hook(folder: Path, hook: str) -> Iterator[str]:
    kept = kept_folder(folder) / hook
    yield from delete_hook(folder / f"{hook}.old")
    for slot in (folder / hook, folder / f"{hook}.legacy"):
        yield from delete_hook(slot)
        # pre-commit holds the first slot, or something else has overwritten kilnfmt's hook.
        if not managers.is_framework(content(slot)):
            if _is_kept(folder, hook) and not os.path.lexists(slot):
                os.replace(kept, slot)
                yield f"Put back the earlier {hook} hook."
            elif _is_kept(folder, hook) and slot.name == hook:
                yield f"Something else has written a {hook} hook since. The one before it stays at {kept}."


def has_our_hook(folder: Path, hook: str) -> bool:
    return any(scripts.is_ours(content(folder / name)) for name in (hook, f"{hook}.legacy"))


def is_running(folder: Path, hook: str) -> bool:
    """Whether git would get to our hook in this folder."""
    slot = _slot(folder, hook)
    return scripts.is_ours(content(slot)) and all(os.access(path, os.X_OK) for path in (slot, folder / hook))


def is_lefthooks(folder: Path, hook: str) -> bool:
    return any(managers.is_lefthook(content(place / hook)) for place in (folder, kept_folder(folder)))


def has_framework(folder: Path) -> bool:
    return managers.is_framework(content(folder / scripts.COMMIT_HOOK))


def write_hook(path: Path, script: bytes) -> Iterator[str]:
    if content(path) != script:
        yield from _keep_edits(path)
        write_atomic(path, script, mode=0o777)
    if not os.access(path, os.X_OK):
        path.chmod(path.stat().st_mode | 0o111)


def delete_hook(path: Path) -> Iterator[str]:
    if scripts.is_ours(content(path)):
        yield from _keep_edits(path)
        path.unlink(missing_ok=True)


def _keep_edits(path: Path) -> Iterator[str]:
    if (script := content(path)) and scripts.is_edited(script):
        yield f"The {path.name} hook had been edited. That version no longer runs, and is {_set_aside(path)}."


def _set_aside(path: Path) -> Path:
    number = 1
    while os.path.lexists(aside := path.with_name(f"{path.name}.saved-{number}")):
        number += 1
    return path.rename(aside)


def tidy(folder: Path) -> None:
    """Remove what a killed write has left, the links that the hooks have made, and an empty kept folder."""
    kept = kept_folder(folder)
    for hook in scripts.ALL_HOOKS:
        for path in folder.glob(f".{hook}.*.tmp"):
            path.unlink()
    if kept.is_dir():
        for path in kept.iterdir():
            if not _is_kept(folder, path.name):
                path.unlink()
    with suppress(OSError):
        kept.rmdir()


def content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _slot(folder: Path, hook: str) -> Path:
    """Were pre-commit's hook moved, the next `pre-commit install` would leave the two calling each other."""
    return folder / (f"{hook}.legacy" if managers.is_framework(content(folder / hook)) else hook)


def _is_kept(folder: Path, name: str) -> bool:
    """Whether the kept folder holds more under this name than a link to the neighbour."""
    path = kept_folder(folder) / name
    if path.is_symlink():
        return os.readlink(path) != f"../{folder.name}/{name}"
    return os.path.lexists(path)
