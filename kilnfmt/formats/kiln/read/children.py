"""Walk Kiln's `<relationship>/<any name>/<fixed file name>` folders."""

from collections.abc import Container, Iterator
from typing import Any

from kilnfmt.core.decoding import unreadable
from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.formats.kiln.model.layout import JUDGE_RUNS, JUDGES_FOLDER
from kilnfmt.trees.base import FILE, FOLDER, Missing, Tree, Unreadable, basename, fold, join, parent


def subfolders(
    tree: Tree, folder: str, failures: list[Unreadable], skip: Container[str | None] = ()
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each folder in `folder` with its entries, hidden and linked ones too, as Kiln has it."""
    for name, kind in _entries(tree, folder, failures).items():
        child = f"{folder}/{name}"
        if kind != FILE and child not in skip:
            yield child, _entries(tree, child, failures)


def children(
    tree: Tree, root: str, steps: tuple[str, ...], file: str, failures: list[Unreadable]
) -> list[tuple[str, dict[str, str]]]:
    """The folders `root/step/*/step/*` that hold `file`. What cannot be listed goes in `failures`."""
    level: list[tuple[str, dict[str, str]]] = [(root, {})]
    for step in steps:
        level = [child for folder, _ in level for child in subfolders(tree, join(folder, step), failures)]
    # On a disk that ignores case, Kiln finds the file under any spelling.
    return [child for child in level if file in child[1] or file in map(fold, child[1])]


def unlisted(kind: str, failures: list[Unreadable]) -> list[Artifact]:
    """A folder that cannot be listed may hold anything, so it counts as an artifact."""
    return [
        Artifact(kind, None, basename(error.path), error.path, {}, {}, problems=(unreadable(error),))
        for error in failures
    ]


def dig(data: Any, pointer: Pointer) -> Any:
    """The value at `pointer` in nested objects, or None."""
    for step in pointer:
        data = data.get(step) if isinstance(data, dict) else None
    return data


def list_at(data: Any, pointer: Pointer) -> list[Any]:
    """The list at `pointer`. Anything else counts as an empty one."""
    value = dig(data, pointer)
    return value if isinstance(value, list) else []


def text_at(data: Any, key: str) -> str | None:
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, str) else None


def _entries(tree: Tree, folder: str, failures: list[Unreadable]) -> dict[str, str]:
    try:
        return tree.entries(folder)
    except Missing:
        return {}
    except Unreadable as error:
        failures.append(error)
        return {}


def files_under(tree: Tree, top: str, failures: list[Unreadable]) -> Iterator[tuple[str, str]]:
    """The path and kind of all but folders in a tool's folder, less what is hidden or Python's cache.

    A judge's results are left out too: they come by the thousand.
    """
    pending = [top]
    results = join(top, JUDGE_RUNS) if fold(basename(parent(top))) == JUDGES_FOLDER else None
    for folder in pending:
        for name, kind in _entries(tree, folder, failures).items():
            if kind != FOLDER:
                yield join(folder, name), kind
            elif name != "__pycache__" and not name.startswith(".") and join(folder, name) != results:
                pending.append(join(folder, name))
