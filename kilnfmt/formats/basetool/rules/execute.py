"""Rules for what a BaseTool's `execute` takes and gives."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.basetool.check.code import is_params, tool_class
from kilnfmt.formats.basetool.rules.examples import RESULT, example
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import always_runs, statement_of, ways_to
from kilnfmt.languages.python.fall_through import can_fall_through
from kilnfmt.languages.python.values.keys import KeyUse, without_echoes

_KINDS = ("basetool",)
# With any of these, a schema may declare keys that are not among its properties.
_DECLARE_MORE = frozenset({"$ref", "if", "patternProperties", "dependentSchemas"})
_NOT_TEXT = re.compile(r"(?:dict|list|tuple|set|int|float|bool|bytes|None|Counter|Decimal|date|datetime)\b")


@rule("error", _KINDS, before=example('params["text"]', 'params["txt"]'), after=example())
def basetool_undeclared_param(context: RuleContext) -> Iterator[Finding]:
    """The code reads a key of `params` that the schema does not declare.

    The model is never told about it, so `params["key"]` fails. Where the code copes with its absence, as
    with `params.get`, this is only a warning.
    """
    undeclared = [use for use in _params_uses(context) if use.key not in use.listed]
    for use in without_echoes(undeclared):
        hint = did_you_mean(use.key, use.listed) or 'add it to "properties" in input_schema'
        finding = context.at(use.node, f"`{use.key}` is not a property in input_schema", hint)
        if use.raises and not _is_guarded(context, use):
            yield finding._replace(label="the call fails here")
        elif not any(shape.invites_extras for shape in use.objects):
            yield finding.as_warning()


@rule("error", _KINDS, before=example('"required": ["text"]', '"required": []'), after=example())
def basetool_optional_param(context: RuleContext) -> Iterator[Finding]:
    """The code counts on an optional key of `params`, with no test for it and no default.

    The call fails whenever the model leaves the key out. A `default` in the schema only informs the model.
    In a helper or a loop, behind a test of something else, this is only a warning.
    """
    for use in _params_uses(context):
        if not use.is_optional or use.may_be_implied:
            continue
        if (use.raises or _needs_a_value(context.code, use.node)) and not _is_guarded(context, use):
            message = f"`{use.key}` is optional in input_schema, but the code requires it"
            hint = 'use params.get() with a default, or add it to "required"'
            finding = context.at(use.node, message, hint, "the call fails whenever the model leaves this out")
            yield finding.as_warning(
                not (context.key_uses.is_direct(use) or always_runs(context.code, use.node))
            )


def _params_uses(context: RuleContext) -> list[KeyUse]:
    """The uses of the keys of `params` itself. Those of an object inside it are left to the shared rules."""
    uses = (use for use in context.key_uses.all if is_params(context, use.value))
    return [use for use in uses if all(_DECLARE_MORE.isdisjoint(shape.keywords) for shape in use.objects)]


def _needs_a_value(code: PythonCode, lookup: ast.expr) -> bool:
    """Whether this is a `get` with no default, whose None is used for what None cannot do."""
    above = code.parent(lookup)
    is_opened = isinstance(above, ast.Attribute | ast.Subscript) and above.value is lookup
    is_operand = isinstance(above, ast.BinOp) and not isinstance(above.op, ast.Mod)
    return isinstance(lookup, ast.Call) and len(lookup.args) == 1 and (is_opened or is_operand)


def _is_guarded(context: RuleContext, use: KeyUse) -> bool:
    """Whether the code may have tested for the key first, or catches its absence."""
    code, keys = context.code, context.key_uses
    if keys.is_caught(use) or any(_may_come_first(code, test, use.node) for test in keys.tests(use)):
        return True
    return any(_is_under_a_choice(context, place) for place in ways_to(code, use.node))


def _may_come_first(code: PythonCode, test: ast.expr, lookup: ast.expr) -> bool:
    if code.function_around(test) is not code.function_around(lookup):
        return True
    # `params["a"] if "a" in params else 0` has its test last, so all of the statement counts.
    statement = statement_of(code, lookup)
    last_line = lookup.lineno if hasattr(statement, "body") else statement.end_lineno or 0
    return test.lineno <= last_line


def _is_under_a_choice(context: RuleContext, node: ast.AST) -> bool:
    """Whether it is in a branch such as `if params["action"] == "add":`, where a key is often needed."""
    for above, child in context.code.ancestors(node):
        match above:
            case ast.If(ast.Compare(ops=[ast.Eq() | ast.In(), *_]) as test) | ast.Match(test):
                if child is not test and _reads_an_argument(context, test):
                    return True
    return False


def _reads_an_argument(context: RuleContext, test: ast.expr) -> bool:
    for name in ast.walk(test):
        if isinstance(name, ast.Name):
            values = map(context.values.of, [name, *ast.walk(context.code.resolved(name))])
            if any(value and value.origin == "schema" for value in values):
                return True
    return False


@rule(
    "error",
    _KINDS,
    before=example(RESULT, 'len(params["text"])'),
    after=example(RESULT, 'str(len(params["text"]))'),
    typed=True,
)
def basetool_result_not_text(context: RuleContext) -> Iterator[Finding]:
    """`execute` returns something other than a `str`, or can end without returning.

    The host passes the result to the model as it is, and converts nothing.
    """
    found = tool_class(context)
    execute = found and found.execute
    if not execute or execute.decorator_list or not context.shadows:
        return
    hint = "return text, as with str() or json.dumps()"
    code = context.code
    if yields := code.yields(execute):
        yield context.at(yields[0], "`execute` must return a str, but it is a generator", hint)
        return
    for statement in code.returns(execute):
        revealed = context.shadows[0].revealed.get(statement.value, "Any") if statement.value else "None"
        if kind := _not_text(revealed):
            finding = context.at(statement, f"`execute` must return a str, but this can be {kind}", hint)
            yield finding.as_warning(_may_be_text_here(context, statement))
    if can_fall_through(execute.body):
        finding = context.at(
            execute, "`execute` can reach its end, and then returns None", "add a last `return`"
        )
        # Branches for each value of an enum leave no way to the end.
        may_be_complete = code.returns(execute) and "'enum'" in repr(context.artifact.schema)
        yield finding.as_warning(may_be_complete)


def _may_be_text_here(context: RuleContext, statement: ast.Return) -> bool:
    """Whether it returns an argument that may be text, behind a test that may have settled that."""
    value = context.values.of(statement.value) if statement.value else None
    is_argument = value is not None and value.origin == "schema" and "string" in value.types
    return is_argument and not always_runs(context.code, statement)


def _not_text(revealed: str) -> str | None:
    """A member of one of mypy's types that is surely no `str`."""
    flat = re.sub(r"Literal\[(?:True|False)\]", "bool", re.sub(r"Literal\[-?\d+\]", "int", revealed))
    while (shorter := re.sub(r"\[[^][]*\]|\([^()]*\)", "", flat)) != flat:
        flat = shorter
    members = [member.rpartition(".")[2].strip("? ") for member in flat.split("|")]
    refused = [member for member in members if _NOT_TEXT.fullmatch(member)]
    return refused[0] if refused and "Any" not in members else None
