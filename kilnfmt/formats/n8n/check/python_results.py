"""What a Python node returns, as mypy sees it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kilnfmt.core.graph import walk
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.formats.n8n.check.query_python import QueryParts
from kilnfmt.formats.n8n.schema import type_of
from kilnfmt.languages.python.code import PythonCode

if TYPE_CHECKING:
    from kilnfmt.check.shadow import ShadowFile

_END = "the end of the code"
_REFUSED = re.compile(
    r"(dict|list|tuple|set|frozenset|bytes|bool|None|datetime\.\w+|collections\.\w+)(\[.*\])?"
)


def ask_mypy(shadow: ShadowFile) -> None:
    for value in _results(shadow.code):
        shadow.reveal(value)
    # mypy objects to this line only if it can be reached.
    shadow.append('    0 + ""', _END)


def reaches_end(shadow: ShadowFile) -> bool:
    return _END in shadow.rejected or not shadow.code.module.body


def refused_results(shadow: ShadowFile, parts: QueryParts) -> Iterator[tuple[ast.expr, str]]:
    """Each result that is sure to be neither a string nor a number, with its type."""
    for value in _results(shadow.code):
        name = shadow.revealed.get(value, "").replace("builtins.", "")
        if part := parts.at(value):
            name = PYTHON_TYPES.get(type_of(part.schema) or "", "")
        if (match := _REFUSED.fullmatch(name)) and "] | " not in name:
            yield value, match[1]


def _results(code: PythonCode) -> list[ast.expr]:
    """Each returned expression, with a conditional one taken apart into its branches."""
    every = walk(code.returned(None), _branches)
    return [value for value in every if not _branches(value)]


def _branches(value: ast.expr) -> list[ast.expr]:
    return [value.body, value.orelse] if isinstance(value, ast.IfExp) else []
