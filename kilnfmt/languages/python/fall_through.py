"""Whether running a block can get past its end, rather than return or raise."""

import ast
from collections.abc import Sequence

from kilnfmt.languages.python.scopes import Scopes, own_nodes


def can_end(body: Sequence[ast.stmt]) -> bool:
    """Whether running a block can get past its last statement."""
    return all(map(_can_pass, body))


def follows_an_ending(code: Scopes, node: ast.AST) -> bool:
    """Whether it is left over behind a `return` or the like. A loop is not counted on to be the end."""
    for above, child in code.ancestors(node):
        block = getattr(above, "body", None)
        before = block[: block.index(child)][-1:] if isinstance(block, list) and child in block else []
        if not can_end(before) and not any(isinstance(part, ast.For) for part in own_nodes(*before)):
            return True
    return False


def _can_pass(statement: ast.stmt) -> bool:
    match statement:
        case ast.Return() | ast.Raise() | ast.Assert(ast.Constant(False)):
            return False
        case ast.Expr(ast.Call(function)):
            return ast.unparse(function) not in ("sys.exit", "exit")
        case ast.If(_, body, orelse):
            return can_end(body) or can_end(orelse)
        case ast.With(_, body) | ast.AsyncWith(_, body):
            return can_end(body)
        case ast.Try(body, handlers, orelse, finalbody) | ast.TryStar(body, handlers, orelse, finalbody):
            ways = [[*body, *orelse], *(handler.body for handler in handlers)]
            return any(map(can_end, ways)) and can_end(finalbody)
        case ast.While() | ast.For():
            if any(isinstance(node, ast.Break) for node in own_nodes(*statement.body)):
                return True
            # A loop of retries, whose last round returns or raises, is as good as endless.
            is_retry = isinstance(statement, ast.For) and any(
                isinstance(n, ast.Raise) for n in own_nodes(statement)
            )
            is_endless = isinstance(statement, ast.While) and isinstance(statement.test, ast.Constant)
            return not (is_retry or is_endless) and can_end(statement.orelse)
        case ast.Match(_, cases):
            last = cases[-1]
            is_complete = isinstance(last.pattern, ast.MatchAs) and not (last.pattern.pattern or last.guard)
            return not is_complete or any(can_end(case.body) for case in cases)
    return True
