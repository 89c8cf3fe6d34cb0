"""What the `sandbox` profile of n8n forbids. None of these rules applies to stock n8n."""

from collections.abc import Callable, Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.n8n.check import needs
from kilnfmt.formats.n8n.check.code import KINDS, at, in_sandbox, script_of, tool_of
from kilnfmt.formats.n8n.rules import examples
from kilnfmt.languages.javascript.nodes import Node
from kilnfmt.languages.javascript.script import Script

_ALLOWED = examples.code("return query.trim();", sandbox=True)


@rule(
    "error", KINDS, before=examples.code("return _query.strip()", sandbox=True, python=True), after=_ALLOWED
)
def n8n_sandbox_python(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool is written in Python, under the `sandbox` profile.

    The sandbox runs only JavaScript.
    """
    if in_sandbox(context) and (tool := tool_of(context)) and tool.is_python:
        yield context.at_json(
            tool.at("language"), "the sandbox profile has no Python", "rewrite it in JavaScript"
        )


@rule("error", KINDS, before=examples.code("return await query.trim();", sandbox=True), after=_ALLOWED)
def n8n_sandbox_async(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool uses `await`, a promise or a timer, under the `sandbox` profile.

    The sandbox runs the code from top to bottom, and waits for nothing.
    """
    return _forbidden(context, needs.waiting, "make the code synchronous")


@rule(
    "error",
    KINDS,
    before=examples.code("console.log(query);\nreturn query.trim();", sandbox=True),
    after=_ALLOWED,
)
def n8n_sandbox_console(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool uses `console`, under the `sandbox` profile.

    The sandbox has no console, so the call throws.
    """
    return _forbidden(context, needs.logging, "remove it, or put the text in the result")


@rule(
    "error",
    KINDS,
    before=examples.code("fetch(query);\nreturn query.trim();", sandbox=True),
    after=_ALLOWED,
)
def n8n_sandbox_network(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool uses the network or n8n's helpers, under the `sandbox` profile.

    The sandbox has neither.
    """
    return _forbidden(context, needs.network, "make the request in a node of its own")


@rule(
    "error",
    KINDS,
    before=examples.code("return require('lodash').trim(query);", sandbox=True),
    after=_ALLOWED,
)
def n8n_sandbox_require(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool loads a module, under the `sandbox` profile.

    The sandbox has no `require` and no `import()`.
    """
    return _forbidden(context, needs.loading, "write what you need from the module into the code")


def _forbidden(
    context: RuleContext, find: Callable[[Script], Iterator[tuple[Node, str]]], hint: str
) -> Iterator[Finding]:
    if in_sandbox(context) and (script := script_of(context)):
        for node, what in find(script):
            yield at(context, node, f"the sandbox profile has no {what}", hint)
