"""The values that code tells apart, against those that the schema's `enum` allows."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.schema import subschemas
from kilnfmt.core.wording import first_few
from kilnfmt.formats.kiln.check.values import known_values
from kilnfmt.formats.kiln.rules.examples import parameters, tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import always_runs, is_handled

_TOOL = ("code_tool",)
_CASE = parameters(text="string", case={"type": "string", "enum": ["upper", "lower"]})
_BRANCH = 'def run(text: str, case: str) -> str:\n    return text.upper() if case == "{}" else text.lower()\n'
_TABLE = "CASES = {{{}}}\n\n\ndef run(text: str, case: str) -> str:\n    return CASES[case](text)\n"
_UPPER = '"upper": str.upper'
_REFUSAL = re.compile(r"(?i)unknown|unsupported|invalid|unrecogni[sz]ed|not supported|error")


class _Test(NamedTuple):
    """A comparison, or a `case`, that holds an enum's value against constants."""

    node: ast.AST
    subject: ast.expr
    allowed: list[Any]
    constants: list[Any]


def _has_choices(context: RuleContext) -> bool:
    return any("enum" in part or "const" in part for _, part in subschemas(context.artifact.schema))


def _allowed(context: RuleContext, node: ast.expr) -> list[Any]:
    """Every value that an expression can have, if the schema lists them."""
    value = context.derived(known_values).of(node)
    if value is None or value.origin != "schema" or context.code.is_dormant(node.lineno):
        return []
    shapes = value.present
    return [each for shape in shapes for each in shape.values or ()] if all(s.values for s in shapes) else []


def _constants(code: PythonCode, node: ast.AST) -> list[Any]:
    """The constant, or all of the collection of them, that `node` writes out. Otherwise nothing."""
    match code.resolved(node):
        case ast.Constant(str() | int() as value) | ast.MatchValue(ast.Constant(str() | int() as value)):
            return [value]
        case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts) | ast.MatchOr(parts):
            found = [_constants(code, part) for part in parts if not isinstance(part, ast.Name)]
            return (
                [value for values in found for value in values]
                if all(found) and len(found) == len(parts)
                else []
            )
    return []


def _tests(context: RuleContext) -> dict[ast.AST, _Test]:
    code, pairs = context.code, list[tuple[ast.AST, ast.expr, ast.AST]]()
    if not _has_choices(context):
        return {}
    for node in code.nodes(ast.Compare):
        match node:
            case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
                pairs += [(node, left, right), (node, right, left)]
            case ast.Compare(left, [ast.In() | ast.NotIn()], [right]) if not isinstance(right, ast.Constant):
                pairs.append((node, left, right))
    for match in code.nodes(ast.Match):
        pairs += [(case.pattern, match.subject, case.pattern) for case in match.cases]
    tests = (
        _Test(node, subject, _allowed(context, subject), _constants(code, other))
        for node, subject, other in pairs
    )
    return {test.node: test for test in tests if test.allowed and test.constants}


@rule(
    "warning",
    _TOOL,
    before=tool(_BRANCH.format("Upper"), parameters_schema=_CASE),
    after=tool(_BRANCH.format("upper"), parameters_schema=_CASE),
)
def impossible_value(context: RuleContext) -> Iterator[Finding]:
    """An argument is compared with a value that its `enum` does not list.

    Kiln refuses any other value before the code runs, so the test always comes out the same.
    """
    for node, subject, allowed, constants in context.derived(_tests).values():
        if strays := [constant for constant in constants if constant not in allowed]:
            message = f"`{ast.unparse(subject)}` is never {_listed(strays)}"
            yield context.at(node, message, f"the schema allows {_listed(allowed)}", "this never matches")


@rule(
    "error",
    _TOOL,
    before=tool(_TABLE.format(_UPPER), parameters_schema=_CASE),
    after=tool(_TABLE.format(f'{_UPPER}, "lower": str.lower'), parameters_schema=_CASE),
)
def unhandled_value(context: RuleContext) -> Iterator[Finding]:
    """The schema's `enum` offers a value that the code has no entry or branch for.

    A table or an `Enum` that lacks it raises. A chain of tests that leaves it to fall through, or to the
    branch for bad input, is a warning.
    """
    code, hint = context.code, "handle it, or take it out of the enum"
    tests = context.derived(_tests)
    named = {constant for test in tests.values() for constant in test.constants}
    for node, subject, missing in _table_lookups(context):
        raises = getattr(getattr(node, "func", None), "attr", "") != "get"
        if named.issuperset(missing) and not always_runs(code, node):
            continue
        message = f"`{ast.unparse(subject)}` may be {_listed(missing)}, which this table lacks"
        finding = context.at(node, message, hint, "this raises" if raises else "this gives None")
        yield finding.as_warning(
            not (raises and always_runs(code, node))
            or is_handled(code, node, "KeyError", "LookupError", "ValueError")
        )
    for chain, fallback in _chains(code, tests) if tests else ():
        missing = [value for value in chain[0].allowed if value not in named]
        is_refused = any(isinstance(s, ast.Raise) or _REFUSAL.search(ast.unparse(s)) for s in fallback[:1])
        if missing and (is_refused or (not fallback and (len(chain) > 1 or len(missing) > 1))):
            message = f"`{ast.unparse(chain[0].subject)}` may be {_listed(missing)}, which no branch handles"
            yield context.at(chain[0].node, message, hint).as_warning()


def _table_lookups(context: RuleContext) -> Iterator[tuple[ast.expr, ast.expr, list[Any]]]:
    code, values = context.code, context.derived(known_values)
    tested = {getattr(node.comparators[0], "id", "") for node in code.nodes(ast.Compare)}
    for node in (*code.nodes(ast.Subscript), *code.nodes(ast.Call)) if _has_choices(context) else ():
        match node:
            case ast.Subscript(table, key, ast.Load()) | ast.Call(ast.Attribute(table, "get"), [key]):
                allowed = [] if getattr(table, "id", None) in tested else _allowed(context, key)
                for shape in value.shapes if allowed and (value := values.of(table)) else ():
                    missing = [each for each in allowed if each not in shape.properties]
                    if missing and shape.is_closed and not values.may_change(shape):
                        yield node, key, missing
            case ast.Call(ast.Name() as name, [key]) if members := _members(code, name):
                if missing := [each for each in _allowed(context, key) if each not in members]:
                    yield node, key, missing


def _members(code: PythonCode, name: ast.Name) -> list[Any]:
    """The values of an `Enum` of this file's, if it has nothing but constants."""
    match code.visible_bindings(name):
        case [ast.ClassDef(bases=[*_, base], body=body)] if code.dotted(base) in (
            "enum.Enum",
            "enum.StrEnum",
            "enum.IntEnum",
        ):
            found = [
                _constants(code, s.value) if isinstance(s, ast.Assign) else []
                for s in body
                if not isinstance(s, ast.Expr)
            ]
            return [value for values in found for value in values] if all(found) else []
    return []


def _chains(
    code: PythonCode, tests: dict[ast.AST, _Test]
) -> Iterator[tuple[list[_Test], Sequence[ast.stmt]]]:
    """Each run of branches on one value, with the statements that any other value leads to."""
    for match in code.nodes(ast.Match):
        if chain := [tests[case.pattern] for case in match.cases if case.pattern in tests]:
            rest = [case.body for case in match.cases if case.pattern not in tests]
            leave = all(isinstance(case.body[-1], ast.Return) for case in match.cases)
            yield chain, rest[0] if rest else _after(code, match) if leave else []
    seen: set[ast.AST] = set()
    for first in code.nodes(ast.If):
        chain, leave, last, onward = [], True, first, list[ast.stmt]([first])
        while (
            onward
            and isinstance(branch := onward[0], ast.If)
            and branch not in seen
            and _picks(tests, branch, chain)
        ):
            seen.add(branch)
            chain.append(tests[branch.test])
            leave &= isinstance(branch.body[-1], ast.Return)
            last = branch if code.parent(branch) is code.parent(first) else last
            onward = branch.orelse or (_after(code, last) if leave else [])
        # A lone `if` that goes on either way only adds something for one value.
        if len(chain) > 1 or (chain and (leave or onward)):
            yield chain, onward


def _picks(tests: dict[ast.AST, _Test], branch: ast.If, chain: list[_Test]) -> bool:
    test = tests.get(branch.test)
    is_positive = isinstance(branch.test, ast.Compare) and isinstance(branch.test.ops[0], ast.Eq | ast.In)
    return test is not None and is_positive and all(test.allowed == other.allowed for other in chain[:1])


def _after(code: PythonCode, statement: ast.stmt) -> list[ast.stmt]:
    """The statement that follows in the same block, if there is one."""
    block: list[ast.stmt] = getattr(code.parent(statement), "body", [])
    return block[block.index(statement) + 1 :][:1] if statement in block else []


def _listed(values: Sequence[Any]) -> str:
    return first_few([repr(value) for value in dict.fromkeys(values)])
