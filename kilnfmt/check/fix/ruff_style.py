"""The project's own settings for `ruff format`, so that `fmt` and its ruff hook do not undo each other.

Only the keys named here are handed on, and none of them names a file or a program.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from kilnfmt.check.config import absolute_path, files_upwards, parse_toml
from kilnfmt.core.decoding import as_utf8
from kilnfmt.core.fingerprint import Inputs
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import Tree, Unreadable, fold, join, parent

RUFF_FILES = (".ruff.toml", "ruff.toml", "pyproject.toml")
_KEYS = ("line-length", "indent-width", "preview")
_FORMAT_KEYS = """quote-style nested-string-quote-style indent-style line-ending skip-magic-trailing-comma
    preview docstring-code-format docstring-code-line-length""".split()  # noqa: SIM905
_MOST_EXTENDED = 10


def ruff_styles(tree: Tree, inputs: Inputs) -> Callable[[str], tuple[str, ...]]:
    """For a folder, the settings as `KEY=VALUE`, from the nearest file that ruff would use for its code."""

    @cache
    def style_in(folder: str) -> tuple[str, ...]:
        with suppress(Unreadable):
            if folder and {".git", *RUFF_FILES}.isdisjoint(map(fold, tree.entries(folder))):
                return style_in(parent(folder))
        return _nearest_style(tree, folder, inputs)

    return style_in


def _nearest_style(tree: Tree, folder: str, inputs: Inputs) -> tuple[str, ...]:
    for holder, path, data in files_upwards(tree, folder, RUFF_FILES):
        if (table := _table(absolute_path(holder, path), data)) is not None:
            style = _style(holder, path, table, inputs, _MOST_EXTENDED)
            return tuple(f"{key}={json.dumps(value, default=str)}" for key, value in style.items())
    return ()


@lru_cache(maxsize=16)
def _table(path: str, data: bytes) -> dict[str, Any] | None:
    if not path.endswith("pyproject.toml"):
        return parse_toml(path, data)
    match parse_toml(path, data) if b"ruff" in as_utf8(data) else None:
        case {"tool": {"ruff": dict() as table}}:
            return table
    return None


def _style(tree: Tree, path: str, table: dict[str, Any], inputs: Inputs, steps_left: int) -> dict[str, Any]:
    style = {key: table[key] for key in _KEYS if key in table}
    if isinstance(own := table.get("format"), dict):
        style |= {f"format.{key}": own[key] for key in _FORMAT_KEYS if key in own}
    if not isinstance(extended := table.get("extend"), str):
        return style
    # It is looked for as settings are, so that it cannot lead out of the repository.
    name = os.path.normpath(extended).replace(os.sep, "/")
    wanted = os.path.normpath(absolute_path(tree, join(parent(path), name)))
    for holder, other, data in files_upwards(tree, parent(path), [name.rpartition("../")[2].lstrip("/")]):
        if steps_left and os.path.normpath(absolute_path(holder, other)) == wanted:
            inputs.depend_on(wanted)
            return _style(holder, other, _table(wanted, data) or {}, inputs, steps_left - 1) | style
    message = f"{absolute_path(tree, path)} extends {extended}, which is not in the repository, or leads back"
    raise KilnfmtError(message, "name a file of the repository, or give its settings here")
