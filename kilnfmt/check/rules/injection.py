"""Values from the model or from another tool that reach a shell, `eval` or the text of a query."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.check.settings import OVER_LIMIT
from kilnfmt.check.sinks import may_reach_a_sink
from kilnfmt.core.finding import Finding
from kilnfmt.core.giving_up import watching
from kilnfmt.core.graph import grouped
from kilnfmt.core.places import at_code, at_file, lines_of
from kilnfmt.core.wording import counted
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
    if context.review is None:
        return []
    if context.artifact.kind not in context.dialect.scripts:
        return [(source, use, use.flow) for source, use in _uses(context, context.review()) if use.flow]
    # A whole program is easily past what is followed, and all that could be found in it is a warning.
    with watching() as reasons:
        uses = list(_uses(context, context.review()))
    for reason in sorted(reasons)[:1]:
        failure = at_file(context.artifact, context.artifact.path, None, reason)
        context.failures.append(failure._replace(rule=OVER_LIMIT).as_warning())
    return [(source, use, use.flow) for source, use in uses if use.flow]


def _uses(context: RuleContext, support: ReviewSupport) -> Iterable[tuple[Source, CodeUse]]:
    """Following values takes several milliseconds, and most code has no sink."""
    artifact = context.artifact
    if context.module and artifact.within:
        host = support.names.get("python")
        rows = host.rows if host else ()
        if not (context.settings.follows_modules and may_reach_a_sink(context.module, artifact, rows)):
            return ()
        from kilnfmt.review.capabilities import code_uses_in

        return code_uses_in(context.module.modules.project, artifact)
    if context.module or not (suspects := [each for each in artifact.sources if _may_inject(each, support)]):
        return ()
    from kilnfmt.review.capabilities import code_uses

    is_one_by_one = artifact.kind in context.dialect.scripts
    return code_uses(support, artifact._replace(sources=tuple(suspects)) if is_one_by_one else artifact)


def _may_inject(source: Source, support: ReviewSupport) -> bool:
    host = support.names.get(source.language)
    host_rows = host.rows if host else ()
    if source.language == "javascript":
        return javascript.may_inject(source.text, host_rows)
    return source.language == "python" and python.may_inject(source.text, host_rows)


def _reaching(context: RuleContext, sink: str) -> Iterator[Finding]:
    """One finding for a line, however many arguments reach it."""
    flows = (each for each in context.derived(_flows) if each[2].sink == sink)
    by_line = grouped(((each[0].path, each[1].line), each) for each in flows)
    for (source, use, flow), *others in by_line.values():
        message = use.detail
        if more := len({other.detail for _, other, _ in others} - {use.detail}):
            message += f", and {counted(more, 'other value')} too"
        line = lines_of(source.text)[use.line - 1]
        indent = len(line) - len(line.lstrip())
        place = use.line, indent + 1, len(line.strip())
        is_in_one_file = len(flow.lines) > 2 and len(set(flow.sources)) <= 1
        label = f"by way of lines {', '.join(map(str, flow.lines[:-1]))}" if is_in_one_file else ""
        yield at_code(context.artifact, source, place, message, _HINTS[sink], label)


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
