"""Times with a zone against times without one."""

import ast
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.graph import grouped
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import is_handled
from kilnfmt.languages.python.linking import Program
from kilnfmt.languages.python.references import function_called
from kilnfmt.languages.python.values.times import AWARE, NAIVE, UNKNOWN, Given, Times

_Pair = tuple[ast.expr, ast.expr]
_HINT = "give both a zone, as with datetime.now(timezone.utc) or .replace(tzinfo=timezone.utc)"


@rule("error")
def naive_time(context: RuleContext) -> Iterator[Finding]:
    """A `datetime` without a time zone is compared with one that has a zone, or subtracted from it.

    Python raises `TypeError`. `now()`, `utcnow()` and `fromtimestamp(t)` have no zone. Times are followed
    through variables, attributes and helpers. If one is only likely to be of its kind, as is
    `fromisoformat(text.replace("Z", "+00:00"))`, this is a warning.
    """
    code, times = context.code, Times(context.program)
    if "datetime" not in code.source.text and context.module is None:
        return
    for left, right in _pairs(code):
        if not code.is_dormant(left.lineno) and _clash(times, code, (left, right)):
            naive, aware = (left, right) if times.of(code, left) >= NAIVE else (right, left)
            message = f"`{ast.unparse(naive):.60}` has no time zone, and `{ast.unparse(aware):.60}` has one"
            is_likely = times.of(code, left) | times.of(code, right) >= UNKNOWN
            finding = context.at(naive, message, _HINT, "raises TypeError")
            yield finding.as_warning(is_likely or is_handled(code, left, "TypeError"))
    for call in code.nodes(ast.Call) if "datetime" in code.source.text else ():
        if not code.is_dormant(call.lineno) and _clashes_in_callee(context, times, call):
            message = "through this call, a time without a zone meets one that has a zone"
            yield context.at(call, message, _HINT, "raises TypeError").as_warning()


def _clash(times: Times, code: PythonCode, pair: _Pair, given: Given = frozenset()) -> bool:
    first = times.of(code, pair[0], given) - UNKNOWN
    return first in (NAIVE, AWARE) and times.of(code, pair[1], given) - UNKNOWN == (NAIVE | AWARE) - first


def _clashes_in_callee(context: RuleContext, times: Times, call: ast.Call) -> bool:
    """Whether the times that it hands to one of the program's functions bring about a clash there."""
    called = function_called(context.program, context.code, call.func)
    if called is None:
        return False
    for pair in context.program.derived(_pairs_by_function, called.code).get(called.node, ()):
        if _clash(times, called.code, pair, times.given_by(context.code, call, called)):
            return not _clash(times, called.code, pair)
    return False


def _pairs_by_function(_: Program, code: PythonCode) -> dict[ast.AST | None, list[_Pair]]:
    return grouped((code.function_around(pair[0]), pair) for pair in _pairs(code))


def _pairs(code: PythonCode) -> Iterator[_Pair]:
    """The operands of each subtraction and each test of order, unless a test of a zone leads there."""
    pairs = [(node.left, node.right) for node in code.nodes(ast.BinOp) if isinstance(node.op, ast.Sub)]
    for test in code.nodes(ast.Compare):
        steps = zip([test.left, *test.comparators], test.ops, test.comparators, strict=False)
        pairs += [(a, b) for a, op, b in steps if isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE)]
    for left, right in pairs:
        is_about_numbers = isinstance(left, ast.Constant) or isinstance(right, ast.Constant)
        if not is_about_numbers and not _is_under_a_test_of_zones(code, left):
            yield left, right


def _is_under_a_test_of_zones(code: PythonCode, node: ast.expr) -> bool:
    tests = (above.test for above, _ in code.ancestors(node) if isinstance(above, ast.If | ast.IfExp))
    return bool(code.attributes("tzinfo")) and any(".tzinfo" in ast.unparse(test) for test in tests)
