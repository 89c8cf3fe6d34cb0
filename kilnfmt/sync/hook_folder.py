"""Put hooks into a folder, and take them out, without losing or silencing the hooks that were there."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from kilnfmt.core.writing import write_atomic
from kilnfmt.sync import scripts


def kept_folder(folder: Path) -> Path:
    """As deep as `folder`, so that a hook's relative paths and links lead where they did."""
    return folder.with_name(f"{folder.name}.before-kilnfmt")


def add_hook(folder: Path, hook: str, job: str) -> Iterator[str]:
    """Yields notes for the user."""
    slot, kept = folder / hook, kept_folder(folder) / hook
    if scripts.is_framework(_content(slot)):
        # Were it moved, the next `pre-commit install` would leave the two calling each other.
        slot = folder / f"{hook}.legacy"
    if os.path.lexists(slot) and not scripts.is_ours(_content(slot)):
        kept.parent.mkdir(exist_ok=True)
        if os.path.lexists(kept) and _content(kept) != _content(slot):
            yield f"The {hook} hook was replaced since the last install. The older one is {_set_aside(kept)}."
        os.replace(slot, kept)
        yield f"Kept the {hook} hook that was there. It still runs first, from {kept.parent}."
    yield from write_hook(slot, scripts.hook_script(hook, [scripts.RUN_KEPT] * os.path.lexists(kept) + [job]))


def remove_hook(folder: Path, hook: str) -> Iterator[str]:
    kept = kept_folder(folder) / hook
    for slot in (folder / hook, folder / f"{hook}.legacy"):
        yield from delete_hook(slot)
        # pre-commit holds the first slot, or something else has overwritten kilnfmt's hook.
        if not scripts.is_framework(_content(slot)):
            if os.path.lexists(kept) and not os.path.lexists(slot):
                os.replace(kept, slot)
                yield f"Put back the earlier {hook} hook."
            elif os.path.lexists(kept) and slot.name == hook:
                yield f"Something else has written a {hook} hook since. The one before it stays at {kept}."
    _tidy(folder)


def has_our_hook(folder: Path, hook: str) -> bool:
    return any(scripts.is_ours(_content(folder / name)) for name in (hook, f"{hook}.legacy"))


def has_framework(folder: Path) -> bool:
    return scripts.is_framework(_content(folder / scripts.COMMIT_HOOK))


def write_hook(path: Path, script: bytes) -> Iterator[str]:
    if _content(path) != script:
        yield from _keep_edits(path)
        write_atomic(path, script, mode=0o777)
    if not os.access(path, os.X_OK):
        path.chmod(path.stat().st_mode | 0o111)


def delete_hook(path: Path) -> Iterator[str]:
    if scripts.is_ours(_content(path)):
        yield from _keep_edits(path)
        path.unlink(missing_ok=True)


def _keep_edits(path: Path) -> Iterator[str]:
    if (script := _content(path)) and scripts.is_edited(script):
        yield f"The {path.name} hook had been edited. That version no longer runs, and is {_set_aside(path)}."


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.saved-{number}") for number in count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def _tidy(folder: Path) -> None:
    """Remove the links to neighbours that the hooks have made, and the kept folder once it is empty."""
    kept = kept_folder(folder)
    for path in kept.iterdir() if kept.is_dir() else ():
        is_link = path.is_symlink() and os.readlink(path) == f"../{folder.name}/{path.name}"
        if is_link and path.name not in scripts.MANAGED:
            path.unlink()
    with suppress(OSError):
        kept.rmdir()


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
