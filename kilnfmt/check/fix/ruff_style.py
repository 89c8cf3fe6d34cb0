"""The project's own settings for `ruff format`, so that `fmt` and its ruff hook do not undo each other.

Only the keys named here are handed on, and none of them names a file or a program.
"""

import json
import os
from functools import lru_cache
from typing import Any

from kilnfmt.check.config import absolute_path, files_upwards, parse_toml
from kilnfmt.core.decoding import as_utf8
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import Tree, join, parent

_FILES = (".ruff.toml", "ruff.toml", "pyproject.toml")
_KEYS = ("line-length", "indent-width", "preview")
_FORMAT_KEYS = """quote-style nested-string-quote-style indent-style line-ending skip-magic-trailing-comma
    preview docstring-code-format docstring-code-line-length""".split()  # noqa: SIM905
_MOST_EXTENDED = 10


def ruff_style(tree: Tree, folder: str) -> tuple[str, ...]:
    """As `KEY=VALUE`, from the nearest file that ruff would use for the code in a folder."""
    for holder, path, data in files_upwards(tree, folder, _FILES):
        if (table := _table(absolute_path(holder, path), data)) is not None:
            style = _style(holder, path, table, _MOST_EXTENDED)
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


def _style(tree: Tree, path: str, table: dict[str, Any], steps_left: int) -> dict[str, Any]:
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
            return _style(holder, other, _table(wanted, data) or {}, steps_left - 1) | style
    message = f"{absolute_path(tree, path)} extends {extended}, which is not in the repository, or leads back"
    raise KilnfmtError(message, "name a file of the repository, or give its settings here")
