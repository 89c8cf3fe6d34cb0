"""Whether a piece of code is meant for another Python or another host.

`guards_of` finds the tests and handlers that say so. Which of them excuse a fault is for the caller to say:
a test of the platform excuses `os.startfile`, but not the import of a package that a host lacks everywhere.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from kilnfmt.core.graph import walk
from kilnfmt.languages.python.code import PythonCode, imports_among

MOST_PARTS = 1_000
"""Of an expression, with the values that its names stand for."""

_ASKS_ABOUT_PYTHON = re.compile(
    r"sys\.(hex)?version|platform\.python_version|six\.PY|importlib\.util\.find_spec"
)
_MENTIONS_HOST = re.compile(
    r"os\.name|platform|version_info|\bPY\d|(?i:windows|py(?:thon)?_?[23])|hasattr"
    r"|(?:Import|NotFound|Name|Attribute)Error"
)

Kind = Literal["python", "import", "name", "other"]
"""What a guard is about.

python  a test of Python's version, or of whether a module is there
import  a fallback for a failed import
name    a fallback for a name that is not defined
other   a test or a handler that only seems, by its words, to be about the platform or a missing feature
"""


class Guard(NamedTuple):
    kind: Kind
    node: ast.AST
    """The `if`, the conditional expression, the `and` or `or`, or the `except` clause."""


# Thousands of nodes may stand behind one long test.
_KINDS: WeakKeyDictionary[ast.AST, list[Kind]] = WeakKeyDictionary()


def is_guarded(code: PythonCode, node: ast.AST) -> bool:
    """Whether a guard speaks of another Python or host. A bare `except` after an import does not."""
    return any(guard.kind != "import" for guard in guards_of(code, node))


def guards_of(code: PythonCode, node: ast.AST) -> Iterator[Guard]:
    """The guards that `node` stands behind, nearest first. Both branches of a test count."""
    for above, child in code.ancestors(node):
        match above:
            case ast.If(test) | ast.IfExp(test) | ast.BoolOp(_, [test, *_]) if child is not test:
                if above not in _KINDS:
                    _KINDS[above] = _kinds_of_test(code, test)
            case ast.ExceptHandler() if child is not above.type:
                if above not in _KINDS:
                    _KINDS[above] = _kinds_of_handler(code, above)
            case _:
                continue
        for kind in _KINDS[above]:
            yield Guard(kind, above)


def tried_before(code: PythonCode, handler: ast.AST) -> list[ast.stmt]:
    """The body of the `try` to which an `except` clause belongs."""
    attempt = code.parent(handler)
    return attempt.body if isinstance(attempt, ast.Try | ast.TryStar) else []


def parts_of(code: PythonCode, node: ast.AST) -> Iterator[ast.AST]:
    """Its nodes, and those of the values that its names stand for."""

    def inside(part: ast.AST) -> Iterable[ast.AST]:
        value = code.assigned_value(part)
        return [value] if value else ast.iter_child_nodes(part)

    return walk([node], inside)


def _kinds_of_test(code: PythonCode, test: ast.expr) -> list[Kind]:
    # A guard that lies beyond the limit excuses nothing, so there is no need to give up.
    for part in islice(parts_of(code, test), MOST_PARTS):
        if _ASKS_ABOUT_PYTHON.match(code.dotted(part) or ""):
            return ["python"]
    return ["other"] if _MENTIONS_HOST.search(ast.unparse(test)) else []


def _kinds_of_handler(code: PythonCode, handler: ast.ExceptHandler) -> list[Kind]:
    kinds: list[Kind] = []
    caught = code.dotted(handler.type) if handler.type else None
    tried = tried_before(code, handler)
    tries_only_imports = all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in tried)
    catches_import_error = caught in ("ImportError", "ModuleNotFoundError")
    if tries_only_imports or (catches_import_error and any(imports_among(tried))):
        kinds.append("import")
    if caught == "NameError":
        kinds.append("name")
    elif handler.type and _MENTIONS_HOST.search(ast.unparse(handler.type)):
        kinds.append("other")
    return kinds
