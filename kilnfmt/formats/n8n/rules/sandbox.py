"""What the `sandbox` profile of n8n forbids. None of these rules applies to stock n8n."""

from collections.abc import Callable, Iterator

from kilnfmt.check.context import Subject
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.n8n.check import needs
from kilnfmt.formats.n8n.check.code import KINDS, at, in_sandbox, script_of, tool_of
from kilnfmt.formats.n8n.rules import examples
from kilnfmt.languages.javascript.nodes import Node
from kilnfmt.languages.javascript.script import Script

_ALLOWED = examples.code("return query.toUpperCase();", sandbox=True)


@rule("error", KINDS, before=examples.code("return query.upper()", sandbox=True, python=True), after=_ALLOWED)
def n8n_sandbox_python(subject: Subject) -> Iterator[Finding]:
    """A Code Tool is written in Python, under the `sandbox` profile.

    The sandbox runs only JavaScript.
    """
    if in_sandbox(subject) and (tool := tool_of(subject)) and tool.is_python:
        yield subject.at_json(
            tool.at("language"), "the sandbox profile has no Python", "rewrite it in JavaScript"
        )


@rule("error", KINDS, before=examples.code("return await query.toUpperCase();", sandbox=True), after=_ALLOWED)
def n8n_sandbox_async(subject: Subject) -> Iterator[Finding]:
    """A Code Tool uses `await`, a promise or a timer, under the `sandbox` profile.

    The sandbox runs the code from top to bottom, and waits for nothing.
    """
    return _forbidden(subject, needs.waiting, "make the code synchronous")


@rule(
    "error",
    KINDS,
    before=examples.code("console.log(query);\nreturn query.toUpperCase();", sandbox=True),
    after=_ALLOWED,
)
def n8n_sandbox_console(subject: Subject) -> Iterator[Finding]:
    """A Code Tool uses `console`, under the `sandbox` profile.

    The sandbox has no console, so the call throws.
    """
    return _forbidden(subject, needs.logging, "remove it, or put the text in the result")


@rule(
    "error",
    KINDS,
    before=examples.code("fetch(query);\nreturn query.toUpperCase();", sandbox=True),
    after=_ALLOWED,
)
def n8n_sandbox_network(subject: Subject) -> Iterator[Finding]:
    """A Code Tool uses the network or n8n's helpers, under the `sandbox` profile.

    The sandbox has neither.
    """
    return _forbidden(subject, needs.network, "make the request in a node of its own")


@rule(
    "error",
    KINDS,
    before=examples.code("return require('lodash').toUpper(query);", sandbox=True),
    after=_ALLOWED,
)
def n8n_sandbox_require(subject: Subject) -> Iterator[Finding]:
    """A Code Tool loads a module, under the `sandbox` profile.

    The sandbox has no `require` and no `import()`.
    """
    return _forbidden(subject, needs.loading, "write what you need from the module into the code")


def _forbidden(
    subject: Subject, find: Callable[[Script], Iterator[tuple[Node, str]]], hint: str
) -> Iterator[Finding]:
    if in_sandbox(subject) and (script := script_of(subject)):
        for node, what in find(script):
            yield at(subject, node, f"the sandbox profile has no {what}", hint)
