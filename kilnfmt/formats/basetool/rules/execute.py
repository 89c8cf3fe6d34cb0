"""Rules for what a BaseTool's `execute` takes and gives."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.basetool.check.code import declared, lookups, tool_class
from kilnfmt.formats.basetool.rules.examples import RESULT, example
from kilnfmt.languages.python.fall_through import can_end

_KINDS = ("basetool",)
_NOT_TEXT = re.compile(r"(?:dict|list|tuple|set|int|float|bool|bytes|None|Counter|Decimal|date|datetime)\b")


@rule("error", _KINDS, before=example('params["text"]', 'params["txt"]'), after=example())
def basetool_undeclared_param(context: RuleContext) -> Iterator[Finding]:
    """The code reads a key of `params` that the schema does not declare.

    The model is never told about it, so `params["key"]` fails. Where the code copes with its absence, as
    with `params.get`, this is only a warning.
    """
    known = declared(context.artifact.schema)
    for lookup in lookups(context):
        if known and lookup.key not in (*known[0], *known[1]):
            hint = did_you_mean(lookup.key, list(known[0])) or 'add it to "properties" in input_schema'
            finding = context.at(lookup.node, f"`{lookup.key}` is not a property in input_schema", hint)
            is_open = context.artifact.schema.get("additionalProperties", False) is not False
            if isinstance(lookup.node, ast.Subscript) and not lookup.is_guarded:
                yield finding._replace(label="the call fails here")
            elif lookup.is_as_given and not is_open:
                yield finding.as_warning()


@rule("error", _KINDS, before=example('"required": ["text"]', '"required": []'), after=example())
def basetool_optional_param(context: RuleContext) -> Iterator[Finding]:
    """The code counts on an optional key of `params`, with no test for it and no default.

    The call fails whenever the model leaves the key out. A `default` in the schema only informs the model.
    """
    properties, required = declared(context.artifact.schema) or ({}, [])
    for node, key, is_guarded, _ in lookups(context):
        if key in properties and key not in required and not is_guarded and _needs_value(context, node):
            message = f"`{key}` is optional in input_schema, but the code requires it"
            hint = 'use params.get() with a default, or add it to "required"'
            yield context.at(node, message, hint, "the call fails whenever the model leaves this out")


def _needs_value(context: RuleContext, lookup: ast.Subscript | ast.Call) -> bool:
    """Whether a missing key fails: at once, or as the None from `get` is used for what None cannot do."""
    if isinstance(lookup, ast.Subscript):
        return True
    above = context.code.parent(lookup)
    is_opened = isinstance(above, ast.Attribute | ast.Subscript) and above.value is lookup
    is_operand = isinstance(above, ast.BinOp) and not isinstance(above.op, ast.Mod)
    return len(lookup.args) == 1 and (is_opened or is_operand)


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
    for node in code.yields(execute):
        yield context.at(node, "`execute` must return a str, but it is a generator", hint)
        return
    for statement in code.returns(execute):
        revealed = context.shadows[0].revealed.get(statement.value, "Any") if statement.value else "None"
        if kind := _not_text(revealed):
            yield context.at(statement, f"`execute` must return a str, but this can be {kind}", hint)
    if can_end(execute.body):
        finding = context.at(
            execute, "`execute` can reach its end, and then returns None", "add a last `return`"
        )
        # Branches for each value of an enum leave no way to the end.
        may_be_complete = code.returns(execute) and "'enum'" in repr(context.artifact.schema)
        yield finding.as_warning(may_be_complete)


def _not_text(revealed: str) -> str | None:
    """A member of one of mypy's types that is surely no `str`."""
    flat = re.sub(r"Literal\[(?:True|False)\]", "bool", re.sub(r"Literal\[-?\d+\]", "int", revealed))
    while (shorter := re.sub(r"\[[^][]*\]|\([^()]*\)", "", flat)) != flat:
        flat = shorter
    members = [member.rpartition(".")[2].strip("? ") for member in flat.split("|")]
    return None if "Any" in members else next(filter(_NOT_TEXT.fullmatch, members), None)
