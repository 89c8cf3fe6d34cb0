"""Values from the model or from another tool that reach a shell, `eval` or the text of a query."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.places import at_code, lines_of
from kilnfmt.review import facts

if TYPE_CHECKING:
    from kilnfmt.core.model import Source
    from kilnfmt.review.support import Use

# Following values takes several milliseconds, and code with none of these words has none of the sinks.
# Each alternative starts with a plain character, which makes the search several times quicker.
SINK_WORDS = re.compile(
    "".join(
        rf"{word}(?<!\w{word})\b|"
        for word in ("eval", "system", "popen", "startfile", "vm", "vm2", "Function")
    )
    + r"compile(?<!\wcompile)(?<!\bre\.compile)\b|exec|evaluateExpression|s[qQ][lL]|S[qQ][lL]"
    r"|\.(?:query|prepare|raw|\w+Raw|fetch\w*|command|runsource)\s*\(|subprocess|child_process|spawn"
    r"|require\((?![\"'])|import\(|import_module|__import__|runpy|timeit|pickle|marshal|dill|unsafe_load"
    r"|shelljs|sympy|jinja2|duckdb|psycopg|asyncpg|import code\b"
)
_HINTS = {
    facts.SHELL: "pass a list of words with a fixed program and no shell, or limit the value to an enum",
    facts.EVAL: "parse the value instead, as with json.loads or ast.literal_eval",
    facts.SQL: "bind it as a parameter; check a table's or column's name against a fixed list",
}


def _flows(context: RuleContext) -> list[tuple[Source, Use, facts.Flow]]:
    artifact = context.artifact
    if context.review is None or not any(SINK_WORDS.search(source.text) for source in artifact.sources):
        return []
    from kilnfmt.review.capabilities import code_uses

    return [(source, use, use.flow) for source, use in code_uses(context.review(), artifact) if use.flow]


def _reaching(context: RuleContext, sink: str) -> Iterator[Finding]:
    reaching = (
        (source, use, flow.lines) for source, use, flow in context.derived(_flows) if flow.sink == sink
    )
    for source, use, way in reaching:
        line = lines_of(source.text)[use.line - 1]
        place = use.line, len(line) - len(line.lstrip()) + 1, len(line.strip())
        label = f"by way of lines {', '.join(map(str, way[:-1]))}" if len(way) > 2 else ""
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
