"""Which tools may be called: allowlists and run configs against the code and the project."""

import shlex
from collections import Counter
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.kiln.check.tool_calls import names_are_computed, uses
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.model.tool_ids import BUILT_INS, CODE_PREFIX
from kilnfmt.formats.kiln.rules.examples import GOOD_CALL, LOOKUP, caller, lookup, run_config, tool

_REFERRERS = (*KILN_CODE, "run_config", "finetune")
_CALLING_CODE = GOOD_CALL.shown["tool.py"]


@rule("error", KILN_CODE, before=caller("return tools.look_up(key=text)"), after=GOOD_CALL)
def call_not_allowed(context: RuleContext) -> Iterator[Finding]:
    """The code calls a name that its allowlist does not provide.

    The call raises `ToolNotAllowed`. A tool goes by its function name, not by its id: the entry
    `kiln_tool::add_numbers` is called as `tools.add`.
    """
    if any(callee.found and callee.name is None for callee in context.allowed_calls):
        return  # A callee's own file is broken, and this may be its name.
    allowed = [callee.name for callee in context.allowed_calls if callee.name and callee.found]
    for use in context.derived(uses):
        is_alias = context.code.assigned_value(use.node)
        if not use.callees and not is_alias:
            built_in = BUILT_INS.get(f"kiln_tool::{use.name}")
            meant = built_in[0] if built_in and built_in[0] in allowed else use.name
            own_name = context.artifact.function_name or context.artifact.id
            hint = did_you_mean(meant, allowed) or f"allow it with `kilnfmt allow {own_name} {use.name}`"
            finding = context.at(
                use.node, f"`{use.name}` is not in the allowlist", hint, "raises ToolNotAllowed"
            )
            is_expected = "ToolNotAllowed" in context.code.caught(use.node)
            yield finding.as_warning(is_expected)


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
    for name, count in Counter(c.name for c in context.allowed_calls if c.name and c.found).items():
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
    for callee in () if context.artifact.archived else context.allowed_calls:
        if callee.archived:
            message = f"`{callee.name or callee.entry}` is archived, but still in use"
            hint = "name its successor instead, or unarchive it"
            if callee.entry.startswith(CODE_PREFIX):
                ids = shlex.join([callee.entry.removeprefix(CODE_PREFIX), callee.successor or "NEW"])
                hint = f"`kilnfmt replace {ids}` points everything at its successor; or unarchive it"
            yield context.at_json(callee.pointer, message, hint)
