"""Whether running a block can get past its end, rather than return or raise."""

import ast
from collections.abc import Sequence

from kilnfmt.languages.python.scopes import Scopes, own_nodes


def can_fall_through(body: Sequence[ast.stmt]) -> bool:
    """Whether running a block can get past its last statement."""
    return all(map(_can_pass, body))


def is_unreachable(code: Scopes, node: ast.AST) -> bool:
    """Whether it is left over behind a `return` or the like. A loop is not counted on to be the end."""
    for above, child in code.ancestors(node):
        block = getattr(above, "body", None)
        if not isinstance(block, list) or child not in block or child is block[0]:
            continue
        previous = block[block.index(child) - 1]
        if not _can_pass(previous) and not _holds(ast.For, previous):
            return True
    return False


def _can_pass(statement: ast.stmt) -> bool:
    match statement:
        case ast.Return() | ast.Raise() | ast.Assert(ast.Constant(False)):
            return False
        case ast.Expr(ast.Call(function)):
            return ast.unparse(function) not in ("sys.exit", "exit")
        case ast.If(_, body, orelse):
            return can_fall_through(body) or can_fall_through(orelse)
        case ast.With(_, body) | ast.AsyncWith(_, body):
            return can_fall_through(body)
        case ast.Try(body, handlers, orelse, finalbody) | ast.TryStar(body, handlers, orelse, finalbody):
            ways = [[*body, *orelse], *(handler.body for handler in handlers)]
            return any(map(can_fall_through, ways)) and can_fall_through(finalbody)
        case ast.While() | ast.For():
            return _can_leave_loop(statement)
        case ast.Match():
            return _can_leave_match(statement)
    return True


def _can_leave_loop(loop: ast.While | ast.For) -> bool:
    if _holds(ast.Break, *loop.body):
        return True
    if isinstance(loop, ast.While):
        is_endless = isinstance(loop.test, ast.Constant)
    else:
        # A loop of retries, whose last round returns or raises, is as good as endless.
        is_endless = _holds(ast.Raise, loop)
    return not is_endless and can_fall_through(loop.orelse)


def _can_leave_match(statement: ast.Match) -> bool:
    last = statement.cases[-1]
    has_default = isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern and not last.guard
    return not has_default or any(can_fall_through(case.body) for case in statement.cases)


def _holds(kind: type[ast.stmt], *statements: ast.stmt) -> bool:
    return any(isinstance(node, kind) for node in own_nodes(*statements))
