"""Control flow: which tests and calls lead to a piece of code, and what would catch its failure."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import chain
from typing import TypeVar

from kilnfmt.core.giving_up import at_most, give_up
from kilnfmt.core.graph import walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.scopes import Comprehension
from kilnfmt.languages.python.signatures import Function, argument_for, parameters_of

_T = TypeVar("_T")

# Each use of a variable is compared with each of its bindings, which would take quadratic time.
MOST_PLACES = 400
_TOO_MANY = f"a variable is assigned, or a function is reached, from more than {MOST_PLACES} places"


def start_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def holds(outer: ast.AST, node: ast.AST) -> bool:
    """Whether `node` starts within the text of `outer`."""
    return start_of(outer) <= start_of(node) < end_of(outer)


def statement_of(code: PythonCode, node: ast.AST) -> ast.stmt:
    around = chain([node], (above for above, _ in code.ancestors(node)))
    return next(each for each in around if isinstance(each, ast.stmt))


def blocks_of(holder: ast.AST | None) -> list[list[ast.stmt]]:
    """The lists of statements that the parent of a statement holds."""
    return [block for name in ("body", "orelse", "finalbody") if (block := getattr(holder, name, None))]


def call_of(code: PythonCode, node: ast.AST) -> ast.Call | None:
    """The call, if `node` is what it calls."""
    above = code.parent(node)
    return above if isinstance(above, ast.Call) and above.func is node else None


def own_function(code: PythonCode, node: ast.AST) -> Function | None:
    """The function that a name stands for, if this file defines it once and with no decorator."""
    match code.visible_bindings(node):
        case [ast.FunctionDef(decorator_list=[]) | ast.AsyncFunctionDef(decorator_list=[]) as function]:
            return function
    return None


def are_too_many(places: Sized) -> bool:
    """Whether there are more bindings or calls than are followed. If so, this gives up."""
    if len(places) <= MOST_PLACES:
        return False
    give_up(_TOO_MANY)
    return True


def followed(places: Iterable[_T]) -> Iterator[_T]:
    """As many bindings or calls as are followed."""
    return at_most(places, MOST_PLACES, _TOO_MANY)


def mentions(code: PythonCode, function: Function) -> list[ast.expr]:
    """Where code that runs may name a function. Any attribute of a method's name counts."""
    found: Sequence[ast.expr] = code.uses(function.name)
    if isinstance(holder := code.scope(function), ast.ClassDef):
        found = code.uses(holder.name) if function.name == "__init__" else code.attributes(function.name)
    return [node for node in followed(found) if not code.is_dormant(node.lineno)]


def arguments_given(code: PythonCode, parameter: ast.arg) -> list[ast.expr]:
    """What each call gives a helper's parameter. Nothing, unless every use of the helper is a plain call."""
    function = code.parent(code.parent(parameter) or parameter)
    if not isinstance(function, Function) or code.is_entry_point(function):
        return []
    if parameter.arg not in parameters_of(function):
        return []
    given = []
    for use in mentions(code, function):
        call = call_of(code, use) if own_function(code, use) is function else None
        argument = argument_for(call, function, parameter.arg) if call else None
        if argument is None:
            return []
        given.append(argument)
    return [] if are_too_many(code.uses(function.name)) else given


def is_conditional(code: PythonCode, node: ast.AST) -> bool:
    """Whether, within its function, a test decides if `node` is evaluated, or may have left before it."""
    if (exit := code.first_exit(code.function_around(node))) and exit <= start_of(node):
        return True
    for above, child in code.ancestors(node):
        match above:
            case ast.If() | ast.IfExp() | ast.While() | ast.Assert() if child is not above.test:
                return True
            case ast.BoolOp(values=[first, *_]) if child is not first:
                return True
            case ast.match_case() | ast.ExceptHandler():
                return True
            case _ if isinstance(above, Comprehension) and _is_filtered(above.generators, node):
                return True
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                break
    return False


def _is_filtered(loops: list[ast.comprehension], node: ast.AST) -> bool:
    """Whether an `if` of a comprehension is evaluated before `node`, which is a part of it."""
    if not any(loop.ifs for loop in loops):
        return False
    evaluated_first = [loops[0].iter, *loops[0].ifs[:1]]
    return not any(holds(part, node) for part in evaluated_first)


def ways_to(code: PythonCode, node: ast.AST, through: Callable[[ast.AST], bool] = bool) -> Iterator[ast.AST]:
    """`node`, the calls of its function, the calls of theirs, and so on from each place that is `through`."""

    def callers(place: ast.AST) -> Iterator[ast.AST]:
        function = code.scope(place)
        if isinstance(function, Function) and through(place):
            yield from (use for use in mentions(code, function) if call_of(code, use))

    return followed(walk([node], callers))


def first_reached(code: PythonCode, nodes: Sequence[ast.expr]) -> ast.expr:
    """The earliest in the text, except that a comprehension's `for` and `if` come before its result."""
    first = min(nodes, key=start_of)
    for above, child in code.ancestors(first):
        if isinstance(above, Comprehension) and not isinstance(child, ast.comprehension):
            in_clauses = [node for node in nodes if end_of(child) <= start_of(node) < end_of(above)]
            first = min(in_clauses, key=start_of, default=first)
    return first


def always_runs(code: PythonCode, node: ast.AST) -> bool:
    """Whether the top level or the entry point gets to `node` with no test on the way."""
    for place in ways_to(code, node, lambda place: not is_conditional(code, place)):
        function = code.function_around(place)
        is_started_by_host = function is None or code.entry_point is None or code.is_entry_point(function)
        if is_started_by_host and not is_conditional(code, place):
            return True
    return False


def is_handled(code: PythonCode, node: ast.AST, *exceptions: str) -> bool:
    """Whether every way to `node` may catch one of these exceptions, there or in a caller."""
    handlers = {*exceptions, "Exception", "BaseException"}

    def callers(place: ast.AST) -> list[ast.expr]:
        function = code.function_around(place)
        return mentions(code, function) if function and not code.caught(place) & handlers else []

    def escapes(place: ast.AST) -> bool:
        is_entry = code.is_entry_point(code.function_around(place))
        return not code.caught(place) & handlers and (is_entry or not callers(place))

    return not any(map(escapes, followed(walk([node], callers))))
