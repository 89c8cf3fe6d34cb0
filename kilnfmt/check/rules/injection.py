"""Values from the model or from another tool that reach a shell, `eval` or the text of a query."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.places import at_code, lines_of
from kilnfmt.languages.javascript import library as javascript
from kilnfmt.languages.python.library import lookup as python
from kilnfmt.review import facts

if TYPE_CHECKING:
    from kilnfmt.core.model import Source
    from kilnfmt.review.support import CodeUse, ReviewSupport

_HINTS = {
    facts.SHELL: "pass a list of words with a fixed program and no shell, or limit the value to an enum",
    facts.EVAL: "parse the value instead, as with json.loads or ast.literal_eval",
    facts.SQL: "bind it as a parameter; check a table's or column's name against a fixed list",
}


def _flows(context: RuleContext) -> list[tuple[Source, CodeUse, facts.Flow]]:
    artifact = context.artifact
    if context.review is None or not artifact.sources:
        return []
    support = context.review()
    # Following values takes several milliseconds, and most code has no sink.
    if not any(_may_inject(source, support) for source in artifact.sources):
        return []
    from kilnfmt.review.capabilities import code_uses

    return [(source, use, use.flow) for source, use in code_uses(support, artifact) if use.flow]


def _may_inject(source: Source, support: ReviewSupport) -> bool:
    host = support.names.get(source.language)
    host_rows = host.rows if host else ()
    if source.language == "javascript":
        return javascript.may_inject(source.text, host_rows)
    return source.language == "python" and python.may_inject(source.text, host_rows)


def _reaching(context: RuleContext, sink: str) -> Iterator[Finding]:
    for source, use, flow in context.derived(_flows):
        if flow.sink != sink:
            continue
        line = lines_of(source.text)[use.line - 1]
        indent = len(line) - len(line.lstrip())
        place = use.line, indent + 1, len(line.strip())
        label = f"by way of lines {', '.join(map(str, flow.lines[:-1]))}" if len(flow.lines) > 2 else ""
        yield at_code(context.artifact, source, place, use.detail, _HINTS[sink], label)


@rule("warning")
def shell_injection(context: RuleContext) -> Iterator[Finding]:
    """An argument, or another tool's reply, reaches a shell or chooses the program that is started.

    Any text that the model has read can steer what it passes, and so run commands with the user's rights.
    An enum, a number and a value that has been through `shlex.quote` are left alone.
    """
    return _reaching(context, facts.SHELL)


@rule("warning")
def code_injection(context: RuleContext) -> Iterator[Finding]:
    """An argument, or another tool's reply, reaches `eval` or something else that runs it as code.

    Any text that the model has read can steer what it passes. Taking the built-ins away does not make
    `eval` safe.
    """
    return _reaching(context, facts.EVAL)


@rule("warning")
def sql_injection(context: RuleContext) -> Iterator[Finding]:
    """An argument, or another tool's reply, becomes part of the text of an SQL statement.

    It can then read or change all that the connection may, and a quote in an honest value breaks the
    statement. Bound parameters, enums, numbers and names that were found in a fixed list are left alone.
    """
    return _reaching(context, facts.SQL)
