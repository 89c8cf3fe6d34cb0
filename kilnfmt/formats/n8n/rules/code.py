"""The code of an n8n Code Tool: that it compiles, and uses only what it is given."""

from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.graph import grouped
from kilnfmt.core.places import at_code
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.n8n.check.code import (
    KINDS,
    at,
    first_of_each,
    in_sandbox,
    parsed,
    query_uses,
    script_of,
    tool_of,
)
from kilnfmt.formats.n8n.check.needs import lacking, unbound_names
from kilnfmt.formats.n8n.check.runner_javascript import absent_globals, may_be_harmless, missing_helpers
from kilnfmt.formats.n8n.check.runner_python import read_before_set
from kilnfmt.formats.n8n.facts import N8N_2
from kilnfmt.formats.n8n.rules import examples
from kilnfmt.languages.javascript.nodes import Node
from kilnfmt.languages.javascript.scopes import binding_target
from kilnfmt.languages.javascript.script import Script

_OPTIONAL_CITY = {"type": "object", "properties": examples.CITY["properties"], "required": []}
_INSTEAD = dict.fromkeys(("fetch", "XMLHttpRequest"), "use `await helpers.httpRequest({ url })`") | {
    "URLSearchParams": "build the text with `encodeURIComponent`",
    "structuredClone": "use `JSON.parse(JSON.stringify(value))`",
    "queueMicrotask": "use `Promise.resolve().then(...)`",
    "performance": "use `Date.now()`",
    "crypto": "use `require('crypto')`, if your n8n allows that module",
    "process": "use `$vars`, or `$env` if your n8n allows it",
}


@rule(
    "error",
    KINDS,
    before=examples.code("return query.trim(;"),
    after=examples.code("return query.trim();"),
)
def n8n_syntax_error(context: RuleContext) -> Iterator[Finding]:
    """The JavaScript of a Code Tool does not compile.

    n8n saves it all the same, and every call then gives the agent an error. The code is the body of an
    async function: `return` and `await` are allowed at its top level, and `import` and `export` are not.
    """
    script, tool = context.derived(parsed), tool_of(context)
    if script and script.fault and tool:
        fault = script.fault
        message = f"{fault.message}, the most that kilnfmt reads" if fault.over_limit else fault.message
        hint = "move the bulk of it to a module" if fault.over_limit else "correct the code at this place"
        finding = at_code(context.artifact, context.artifact.sources[0], fault.place, message, hint)
        # Older versions of n8n fill in `{{ }}` first, and what they then compile cannot be known.
        yield finding.as_warning(tool.is_computed(tool.code_key) and not fault.over_limit)


@rule(
    "error",
    KINDS,
    before=examples.code("const words = query.split(' ');\nreturn wrods.length;"),
    after=examples.code("const words = query.split(' ');\nreturn words.length;"),
)
def n8n_undefined_name(context: RuleContext) -> Iterator[Finding]:
    """The code of a Code Tool reads a name that has no value.

    It throws there. n8n 2 is neither Node nor a browser: it has no `fetch`, `URL`, `crypto`, `process` or
    `structuredClone`, and few of the `helpers`. A use of those that may be caught or may never run gives only
    a warning. So does a name that resembles no other, since another n8n may provide it.
    """
    if early_query := read_before_set(context.code, "_query"):
        message = "`_query` is assigned to, which hides n8n's own from all of the code"
        yield at(context, early_query, message, "give the new value another name", "this raises")
    if (script := script_of(context)) is None:
        return
    yield from _not_in_n8n(context, script)
    yield from _undeclared(context, script)
    for variable in script.scopes.declared.values():
        if variable.reads and _is_too_early(variable.reads[0], variable.declarations[0]):
            message = f"`{variable.name}` is read before its declaration has given it a value"
            yield at(context, variable.reads[0], message, "declare it earlier, or rename it", "this throws")


def _undeclared(context: RuleContext, script: Script) -> Iterator[Finding]:
    known = N8N_2.portable | N8N_2.provided
    own = [*sorted(N8N_2.portable), *(name for _, name in script.scopes.declared)][:500]
    for node, name in first_of_each((node, node.text) for node in unbound_names(script)):
        if name in known or name in N8N_2.absent:
            continue
        # n8n's own names start with `$`, and each version has others.
        nearest = did_you_mean(name, [*sorted(N8N_2.provided), "query"] if name[0] == "$" else own, 0.8)
        hint = nearest or "declare it; the tool's input is `query`"
        finding = at(context, node, f"`{name}` is not defined", hint, "this throws")
        yield finding.as_warning(not nearest or name[0] == "$")


def _not_in_n8n(context: RuleContext, script: Script) -> Iterator[Finding]:
    # The sandbox's own rules name what it is known to lack, and it may have the rest.
    told = {node for node, _ in lacking(script)} if in_sandbox(context) else set()
    places = grouped((name, node) for node, name in absent_globals(script) if node not in told)
    for name, nodes in places.items():
        failing = _first_that_fails(script, nodes)
        hint = _INSTEAD.get(name, "do without it, or move this step to a node of its own")
        finding = at(context, failing or nodes[0], f"n8n 2 does not define `{name}`", hint, "this fails")
        yield finding.as_warning(failing is None or in_sandbox(context))
    if in_sandbox(context):
        return
    for node, name in first_of_each(missing_helpers(script)):
        hint = f"its helpers are {', '.join(sorted(N8N_2.helpers))}"
        yield at(context, node, f"n8n 2 has no working `{name}`", hint, "this throws").as_warning()


def _first_that_fails(script: Script, nodes: list[Node]) -> Node | None:
    for node in nodes:
        if not may_be_harmless(script, node):
            return node
    return None


def _is_too_early(read: Node, declared: Node) -> bool:
    holder = binding_target(declared).parent
    if holder.parent.type != "lexical_declaration" or read.function is not declared.function:
        return False
    return read.start < declared.start or holder["value"].start <= read.start < holder.end


@rule(
    "error",
    KINDS,
    before=examples.code("return query.toUpperCase();", examples.CITY),
    after=examples.code("return query.city.toUpperCase();", examples.CITY),
)
def n8n_query_mismatch(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool uses `query` as something that its schema says it is not.

    With no input schema `query` is a string. With one it is an object, and n8n drops every property that
    the schema does not list. Code that tests the type of `query` is left alone, and code that has a
    fallback gets a warning.
    """
    if (uses := context.derived(query_uses)) is None:
        return
    for misuse in sorted(uses.misuses, key=lambda each: not each.is_fatal):
        finding = at(context, misuse.node, misuse.message, misuse.hint, misuse.label)
        yield finding.as_warning(not misuse.is_fatal)


@rule(
    "error",
    KINDS,
    before=examples.code("return query.city.trim();", _OPTIONAL_CITY),
    after=examples.code("return (query.city ?? '').trim();", _OPTIONAL_CITY),
)
def n8n_optional_unchecked(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool relies on a property that its schema lets the model leave out.

    The call fails whenever the model does. A schema with no `required` at all gives only a warning, and one
    that is made from an example gives nothing.
    """
    uses, tool = context.derived(query_uses), tool_of(context)
    if uses is None or tool is None or tool.from_example:
        return
    fatal_first = sorted(uses.unchecked, key=lambda use: not use.is_fatal)
    for (node, part, is_fatal), path in first_of_each((use, use.part.path) for use in fatal_first):
        message = f"`{path}` is optional in the schema, but the code never checks for it"
        hint = 'give it a fallback, or add it to "required"'
        finding = at(context, node, message, hint, "the call fails whenever the model leaves this out")
        yield finding.as_warning(not is_fatal or "required" not in part.optional_in)
