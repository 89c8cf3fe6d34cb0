"""Calls to other tools: which are allowed, and whether their arguments fit the callee's schema."""

import ast
import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator

from kilnfmt.check.checkers.type_errors import is_about_items
from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.schema import schema_fault
from kilnfmt.core.shapes import describe
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.kiln.check.tool_calls import Use, keyword_values, names_are_computed, uses, violations
from kilnfmt.formats.kiln.model.layout import PIN_FILE
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.model.names import RESERVED_PARAMETERS
from kilnfmt.formats.kiln.model.tool_ids import BUILT_INS, CODE_PREFIX
from kilnfmt.formats.kiln.rules.examples import GOOD_CALL, LOOKUP, caller, lookup, run_config, tool
from kilnfmt.formats.kiln.rules.project_examples import local_server
from kilnfmt.languages.python.code import PythonCode

_REFERRERS = (*KILN_CODE, "run_config", "finetune")
_CALLING_CODE = GOOD_CALL.shown["tool.py"]

# Types that say too little to rule a value out.
_VAGUE = r"\bobject\b|^Any \| None$|^(Sequence|Collection|Iterable)\["


@rule("error", KILN_CODE, before=caller("return tools.look_up(key=text)"), after=GOOD_CALL)
def call_not_allowed(context: RuleContext) -> Iterator[Finding]:
    """The code calls a name that its allowlist does not provide.

    The call raises `ToolNotAllowed`. A tool goes by its function name, not by its id: the entry
    `kiln_tool::add_numbers` is called as `tools.add`.
    """
    if any(callee.found and callee.name is None for callee in context.allowed_calls):
        return  # A callee's own file is broken, and this may be its name.
    for use in context.derived(uses):
        is_alias = context.code.assigned_value(use.node)
        if not use.callees and not is_alias:
            message = f"`{use.name}` is not in the allowlist"
            finding = context.at(use.node, message, _how_to_allow(context, use.name), "raises ToolNotAllowed")
            is_expected = "ToolNotAllowed" in context.code.caught(use.node)
            yield finding.as_warning(is_expected)


def _how_to_allow(context: RuleContext, name: str) -> str:
    allowed = _allowed_names(context)
    # The code may have used a built-in's id for its function name.
    built_in = BUILT_INS.get(f"kiln_tool::{name}")
    meant = built_in[0] if built_in and built_in[0] in allowed else name
    tool = context.artifact
    if name == tool.function_name:
        return f"call run() directly; a server's tool of this name is allowed as SERVER:{name}"
    # An archived tool's name leads to its live copy.
    command = f"kilnfmt allow {tool.id if tool.archived else tool.function_name or tool.id}"
    return (
        did_you_mean(meant, allowed)
        or f"allow it with `{command} {name}`, or SERVER:{name} if a server has it"
    )


def _allowed_names(context: RuleContext) -> list[str]:
    return [callee.name for callee in context.allowed_calls if callee.name and callee.found]


@rule(
    "error",
    KILN_CODE,
    before=tool(
        _CALLING_CODE,
        tool_allowlist=[LOOKUP, "kiln_tool::code::333"],
        also=lookup()._replace(files={**lookup().files, **lookup("333").files}),
    ),
    after=tool(_CALLING_CODE, tool_allowlist=[LOOKUP], also=lookup()),
)
def ambiguous_call(context: RuleContext) -> Iterator[Finding]:
    """Two allowlist entries have the same function name.

    Kiln refuses to choose, and the call raises `ToolCallError`. It often follows an edit in Kiln's app,
    which clones a tool under a new id. If the name is never called, this is only a warning.
    """
    called = {use.name: use for use in reversed(context.derived(uses))}
    for name, count in Counter(_allowed_names(context)).items():
        if count > 1:
            twins = [callee for callee in context.allowed_calls if callee.name == name]
            message = f"`{name}` is ambiguous: it could be {' or '.join(twin.entry for twin in twins)}"
            hint = "remove one of the entries, or rename one of the tools"
            if name in called:
                yield context.at(called[name].node, message, hint, "raises ToolCallError")
            else:
                yield context.at_json(twins[1].pointer, message, hint).as_warning()


@rule(
    "error",
    _REFERRERS,
    before=run_config(["kiln_tool::code::111", "kiln_tool::code::999"]),
    after=run_config(["kiln_tool::code::111"]),
)
def missing_tool(context: RuleContext) -> Iterator[Finding]:
    """An allowlist or a run config names a tool, server or RAG config that is not in the project.

    Kiln drops such an entry from an allowlist without a word, and fails a run whose config has one. In a
    fine-tune, which is a record of the past, it is only a warning.
    """
    is_config = context.artifact.kind in ("run_config", "finetune")
    for callee in context.allowed_calls:
        if not callee.found:
            label = "every run with this config fails" if is_config else "Kiln drops this entry in silence"
            hint = "remove the entry, restore the tool, or bring it along with `kilnfmt migrate`"
            finding = context.at_json(
                callee.pointer, f"`{callee.entry}` resolves to nothing here", hint, label
            )
            yield finding.as_warning(context.artifact.kind == "finetune")


@rule(
    "warning",
    KILN_CODE,
    before=tool(tool_allowlist=[LOOKUP], also=lookup()),
    after=tool(tool_allowlist=[], also=lookup()),
)
def unused_allowlist_entry(context: RuleContext) -> Iterator[Finding]:
    """The allowlist has an entry that the code never calls.

    Each entry widens what the tool can do, and what must be approved before it runs.
    """
    used = {use.name for use in context.derived(uses)}
    unused = [
        callee for callee in context.allowed_calls if callee.found and callee.name and callee.name not in used
    ]
    if unused and context.compiles and not names_are_computed(context.code):
        for callee in unused:
            yield context.at_json(
                callee.pointer, f"`{callee.name}` is allowed but never called", "remove the entry"
            )


@rule(
    "warning",
    (*KILN_CODE, "run_config"),
    before=tool(_CALLING_CODE, tool_allowlist=[LOOKUP], also=lookup(is_archived=True)),
    after=tool(_CALLING_CODE, tool_allowlist=[LOOKUP], also=lookup(is_archived=False)),
)
def archived_tool_in_use(context: RuleContext) -> Iterator[Finding]:
    """An archived tool or server is still named by something that is not archived.

    It still runs. Kiln's app edits a tool by cloning it, so this is often the version before the edit.
    `kilnfmt replace` moves every use to the clone.
    """
    if context.artifact.archived:
        return
    for callee in context.allowed_calls:
        if callee.archived:
            message = f"`{callee.name or callee.entry}` is archived, but still in use"
            hint = "name its successor instead, or unarchive it"
            if callee.entry.startswith(CODE_PREFIX):
                ids = shlex.join([callee.entry.removeprefix(CODE_PREFIX), callee.successor or "NEW"])
                hint = f"`kilnfmt replace {ids}` points everything at its successor; or unarchive it"
            yield context.at_json(callee.pointer, message, hint)


def _pinned(schema: object) -> Example:
    pin = json.dumps({"version": 1, "tools": [{"name": "ping", "inputSchema": schema}]})
    server = {**local_server(command="help").files, f"external_tool_servers/3 - Help/{PIN_FILE}": pin}
    calling = tool(
        _CALLING_CODE.replace("lookup(key=text)", "ping() + text"), tool_allowlist=["mcp::local::3::ping"]
    )
    return Example({**server, **calling.files}, {PIN_FILE: f"{pin}\n"})


def _calls(context: RuleContext) -> Iterator[tuple[Use, ast.Call]]:
    return ((use, use.call) for use in context.derived(uses) if use.call and len(use.callees) == 1)


@rule(
    "error",
    KILN_CODE,
    before=_pinned({"type": "object"}),
    after=_pinned({"type": "object", "properties": {}}),
)
def uncallable_tool(context: RuleContext) -> Iterator[Finding]:
    """Kiln fails every call to a server's tool from code, because of the schema in the server's pin.

    It wants an `inputSchema` that is valid under Draft 2020-12, of the type `object` and with `properties`,
    though the protocol asks for less. It also refuses each reply if the `outputSchema` is invalid, and cannot
    pass on an argument called `context` or `self`.
    """
    for use, call in _calls(context):
        if use.callees[0].is_served and (fault := _why_uncallable(context.code, use, call)):
            hint = "change that in the server, and run `kilnfmt pin` again"
            yield context.at(
                use.node, f"Kiln cannot call `{use.name}`: {fault}", hint, "raises ToolCallError"
            )


def _why_uncallable(code: PythonCode, use: Use, call: ast.Call) -> str | None:
    schema, reply = use.callees[0].schema, use.callees[0].reply_schema
    # Kiln puts a sound schema in place of an empty one.
    if schema and (fault := schema_fault(schema)):
        return f"its inputSchema is invalid: {fault.message}"
    if schema and (schema.get("type") != "object" or "properties" not in schema):
        return 'its inputSchema needs both "type": "object" and "properties"'
    # A reply is validated under the draft that its schema names.
    if isinstance(reply, dict) and "$schema" not in reply and (fault := schema_fault(reply)):
        return f"its outputSchema is invalid: {fault.message}"
    names = {*keyword_values(code, call)[0], *(use.arguments.required if use.arguments else ())}
    reserved = sorted(names.intersection(RESERVED_PARAMETERS))
    return f"the name of its argument `{reserved[0]}` is reserved by Kiln" if reserved else None


@rule("error", KILN_CODE, before=caller("return tools.lookup(text)"), after=GOOD_CALL)
def positional_argument(context: RuleContext) -> Iterator[Finding]:
    """A tool is called with a positional argument.

    Tools take keywords only, so the call raises `ToolCallError`.
    """
    for use, call in _calls(context):
        if positional := [argument for argument in call.args if not isinstance(argument, ast.Starred)]:
            names = list(use.arguments.properties) if use.arguments else []
            keywords = ", ".join(f"{name}=..." for name in names[: len(call.args)] or ["name"])
            message = f"`{use.name}` takes keyword arguments only"
            yield context.at(positional[0], message, f"write {use.name}({keywords})", "raises ToolCallError")


@rule(
    "error",
    KILN_CODE,
    before=caller("return tools.lookup(key=text, limt=3)"),
    after=caller("return tools.lookup(key=text, limit=3)"),
)
def unknown_argument(context: RuleContext) -> Iterator[Finding]:
    """A tool is called with a keyword that its schema does not list.

    Either the schema refuses it or the callee's `run` does. If neither would, this is only a warning, as it
    is for an MCP tool whose schema does not forbid other keywords. That schema comes from the server's
    pin, or from the source of its program. With neither, an MCP tool takes any.
    """
    for use, call in _calls(context):
        shape = use.arguments
        if shape is None or shape.invites_extras:
            continue
        given, _ = keyword_values(context.code, call)
        for name, (place, _) in given.items():
            if name in shape.properties or name in shape.required:
                continue
            message = f"`{use.name}` has no argument `{name}`"
            hint = did_you_mean(name, shape.properties) or f"it takes {', '.join(shape.properties) or 'none'}"
            if use.callees[0].takes_any_keyword and not shape.is_closed:
                yield context.at(place, message, hint).as_warning()
            else:
                yield context.at(place, message, hint, "the call fails")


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
        given, _ = keyword_values(code, call)
        for name, (_, value) in given.items():
            shapes = use.arguments.properties.get(name)
            if shapes is None:
                continue
            faults = list(violations(code, value, shapes)) or _type_faults(context, use, name, value)
            if faults:
                node, fault = faults[0]
                hint = f"pass what the schema of `{use.name}` allows"
                yield context.at(node, f"`{name}` of `{use.name}` {fault}", hint, "raises ToolCallError")


def _type_faults(context: RuleContext, use: Use, name: str, value: ast.expr) -> list[tuple[ast.expr, str]]:
    """What mypy said about one argument, in the schema's words."""
    assert use.arguments is not None
    if not context.shadows or isinstance(value, ast.Constant):
        return []
    wanted = describe(use.arguments.properties[name])
    for said in context.shadows[0].diagnostics:
        given = re.search(r'incompatible (?:item )?type "?(.*?)"?; expected', said.message)
        if given is None or re.search(_VAGUE, given[1]) or not _covers(context.code, value, said.place):
            continue
        if said.message.startswith(f'Argument "{name}" to "{use.name}"'):
            return [(value, f"must be {wanted}, not `{given[1]}`")]
        if is_about_items(said) and isinstance(value, ast.List | ast.ListComp):
            return [(value, f"must be {wanted}, but its items have another type")]
    return []


def _covers(code: PythonCode, value: ast.expr, place: tuple[int, int, int]) -> bool:
    line, column, _ = place
    node = code.node_at(line, column)
    if node is None:
        return False
    return node is value or any(above is value for above, _ in code.ancestors(node))
