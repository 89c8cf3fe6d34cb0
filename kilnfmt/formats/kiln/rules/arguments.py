"""The arguments of a call to another tool, against that tool's schema."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.checkers.type_errors import is_about_items
from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.shapes import describe
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.kiln.check.literals import keyword_values, violations
from kilnfmt.formats.kiln.check.tool_calls import Use, uses
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import GOOD_CALL, caller

# Types that say too little to rule a value out.
_VAGUE = r"\bobject\b|^Any \| None$|^(Sequence|Collection|Iterable)\["


def _calls(context: RuleContext) -> Iterator[tuple[Use, ast.Call]]:
    return ((use, use.call) for use in context.derived(uses) if use.call and len(use.callees) == 1)


@rule("error", KILN_CODE, before=caller("return tools.lookup(text)"), after=GOOD_CALL)
def positional_argument(context: RuleContext) -> Iterator[Finding]:
    """A tool is called with a positional argument.

    Tools take keywords only, so the call raises `ToolCallError`.
    """
    for use, call in _calls(context):
        for argument in [argument for argument in call.args if not isinstance(argument, ast.Starred)][:1]:
            names = list(use.arguments.properties) if use.arguments else []
            keywords = ", ".join(f"{name}=..." for name in names[: len(call.args)] or ["name"])
            hint = f"write {use.name}({keywords})"
            yield context.at(
                argument, f"`{use.name}` takes keyword arguments only", hint, "raises ToolCallError"
            )


@rule(
    "error",
    KILN_CODE,
    before=caller("return tools.lookup(key=text, limt=3)"),
    after=caller("return tools.lookup(key=text, limit=3)"),
)
def unknown_argument(context: RuleContext) -> Iterator[Finding]:
    """A tool is called with a keyword that its schema does not list.

    Either the schema refuses it or the callee's `run` does. If neither would, this is only a warning, as it
    is for an MCP tool whose schema does not forbid other keywords. Without a pin, an MCP tool takes any.
    """
    for use, call in _calls(context):
        shape = use.arguments
        if shape is None or shape.invites_extras:
            continue
        for name, (place, _) in keyword_values(context.code, call)[0].items():
            if name not in shape.properties and name not in shape.required:
                hint = (
                    did_you_mean(name, shape.properties)
                    or f"it takes {', '.join(shape.properties) or 'none'}"
                )
                finding = context.at(place, f"`{use.name}` has no argument `{name}`", hint, "the call fails")
                is_let_through = use.callees[0].takes_any_keyword and not shape.is_closed
                yield finding._replace(severity="warning", label="") if is_let_through else finding


@rule(
    "error",
    KILN_CODE,
    before=caller("return tools.lookup(limit=3)"),
    after=caller("return tools.lookup(key=text, limit=3)"),
)
def missing_argument(context: RuleContext) -> Iterator[Finding]:
    """A tool is called without an argument that its schema requires.

    The call raises `ToolCallError`.
    """
    for use, call in _calls(context):
        if use.arguments and not call.args:
            given, is_complete = keyword_values(context.code, call)
            missing = sorted(use.arguments.required - given.keys())
            if missing and is_complete:
                message = f"`{use.name}` is called without {', '.join(f'`{name}`' for name in missing)}"
                yield context.at(call, message, f"pass {missing[0]}=...", "raises ToolCallError")


@rule(
    "error",
    KILN_CODE,
    before=caller('return tools.lookup(key=text, limit="3")'),
    after=caller("return tools.lookup(key=text, limit=3)"),
    typed=True,
)
def wrong_argument(context: RuleContext) -> Iterator[Finding]:
    """A tool is called with a value that its schema refuses.

    mypy compares the types. Values that are written out are also held to enums, bounds and the required
    keys of objects. `None` is a value too: to leave an optional argument out, do not pass it.
    """
    code = context.code
    for use, call in _calls(context):
        if use.arguments is None:
            continue
        for name, (_, value) in keyword_values(code, call)[0].items():
            shapes = use.arguments.properties.get(name)
            if shapes is None:
                continue
            faults = list(violations(code, value, shapes)) or _type_faults(context, use, name, value)
            for node, fault in faults[:1]:
                message, hint = (
                    f"`{name}` of `{use.name}` {fault}",
                    f"pass what the schema of `{use.name}` allows",
                )
                yield context.at(node, message, hint, "raises ToolCallError")


def _type_faults(context: RuleContext, use: Use, name: str, value: ast.expr) -> list[tuple[ast.expr, str]]:
    """What mypy said about one argument, in the schema's words."""
    assert use.arguments is not None
    code, wanted = context.code, describe(use.arguments.properties[name])
    for said in (
        context.shadows[0].diagnostics if context.shadows and not isinstance(value, ast.Constant) else ()
    ):
        given = re.search(r'incompatible (?:item )?type "?(.*?)"?; expected', said.message)
        node = code.node_at(*said.place[:2])
        if given is None or node is None or re.search(_VAGUE, given[1]):
            continue
        if value in (node, *(above for above, _ in code.ancestors(node))):
            if said.message.startswith(f'Argument "{name}" to "{use.name}"'):
                return [(value, f"must be {wanted}, not `{given[1]}`")]
            if is_about_items(said) and isinstance(value, ast.List | ast.ListComp):
                return [(value, f"must be {wanted}, but its items have another type")]
    return []
