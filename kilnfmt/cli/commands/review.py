"""`review`, `show` and `graph`."""

import io
import os
from collections.abc import Iterator

import click

import kilnfmt
from kilnfmt.cli.options import (
    ABOUT_TOOL,
    any_format_option,
    format_option,
    output_option,
    path_argument,
    tool_argument,
    tool_option,
    warn,
)
from kilnfmt.cli.replay import Replay
from kilnfmt.core.progress import PROGRESS
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.report.machine.diagrams import graph_dot, graph_mermaid
from kilnfmt.report.machine.documents import item_json, review_json
from kilnfmt.report.terminal import Paint, show_progress, visible
from kilnfmt.report.text.graph import graph_tree, tool_text

_BY_SUFFIX = {".html": "html", ".htm": "html", ".md": "markdown", ".json": "json"}


@click.command("review")
@click.argument("source", required=False, type=click.Path(readable=False))
@click.option(
    "--base",
    metavar="REF",
    help="Only what has changed since this branch, tag or commit, or the merge base A...B.",
)
@any_format_option(
    "By default, text, or what the name of --output suggests.",
    type=click.Choice(["text", "json", "markdown", "html"]),
)
@output_option("A file. By default, the report is printed.", type=click.Path(dir_okay=False))
@click.pass_obj
def review(
    replay: Replay, source: str | None, base: str | None, format_: str | None, output: str | None
) -> int:
    """Show what tools from elsewhere can do, without running them.

    SOURCE is a folder, a zip, a git URL with an optional #REF, or a branch, tag or commit of the current
    repository. With --base it may be left out, for this folder. Its configuration and its suppressions are
    ignored. Exits 1 if there are errors, if anything shown is not approved, if a submodule or a folder could
    not be read, or if --base finds a newly given tool, a changed pin or a changed prompt that names a tool.
    The report ends with what was not read, and looks as if it can run.

    \b
    Examples:
      kilnfmt review ../tools.zip
      kilnfmt review https://example.com/team/tools.git --output review.html
      kilnfmt review . --base origin/main --format markdown
      kilnfmt review origin/new-tools --base main...origin/new-tools
    """
    if source is None and base is None:
        raise click.UsageError("Missing argument 'SOURCE'.")
    source = "." if source is None else source
    output = None if output == "-" else output
    format_ = format_ or _BY_SUFFIX.get(os.path.splitext(output or "")[1].lower(), "text")
    show_progress("Reading...")
    PROGRESS.set(lambda line: show_progress(line or "Reading..."))
    result = kilnfmt.review_source(
        source,
        base=base,
        progress=lambda done, total: show_progress(f"Checked {done:,} of {total:,}..."),
        _inputs=replay.inputs,
    )
    show_progress("Writing the report...")
    report = _rendered(result, format_, Paint(io.StringIO() if output else None))
    show_progress("")
    warn(result.troubles)
    if not output:
        return replay.answer(report, int(not result.is_fine))
    _refuse_to_replace(output, result)
    write_atomic(output, f"{report}\n".encode())
    from kilnfmt.report.review import headline, verdict

    print(f"Wrote the {format_} report to {visible(output)}.\n{headline(result)}\n{verdict(result)}")
    return int(not result.is_fine)


def _rendered(result: "kilnfmt.Review", format_: str, paint: Paint) -> str:
    # Each report is imported only when it is asked for, so that `show` and `graph` start quickly.
    if format_ == "html":
        from kilnfmt.report.html.page import review_html

        return review_html(result)
    if format_ == "markdown":
        from kilnfmt.report.machine.markdown import review_markdown

        return review_markdown(result)
    if format_ == "json":
        return review_json(result)
    from kilnfmt.report.text.review import review_text

    return review_text(result, paint)


def _refuse_to_replace(output: str, result: "kilnfmt.Review") -> None:
    if not os.path.lexists(output):
        return
    if os.path.islink(output) or not os.path.isfile(output):
        raise KilnfmtError(f"{output} is not a regular file", "name another, or leave out --output to print")
    if any(os.path.exists(path) and os.path.samefile(path, output) for path in _reviewed_paths(result)):
        raise KilnfmtError(f"{output} is part of what is under review", "give --output another name")


def _reviewed_paths(result: "kilnfmt.Review") -> Iterator[str]:
    yield result.source
    for project in result.projects:
        root = project.tree.root
        if not root:
            continue
        for artifact in (*project.artifacts, *project.related):
            for path in artifact.files:
                yield os.path.join(root, path)
        for prompt in project.prompts():
            yield os.path.join(root, prompt.path)


@click.command("show", epilog=ABOUT_TOOL)
@tool_argument
@format_option("text", "json")
def show(tool: str, format_: str) -> None:
    """Show a tool's signature, callers, callees and approval.

    \b
    Example:
      kilnfmt show order_quote
    """
    details = kilnfmt.show_tool(None, tool)
    warn(details.status.troubles)
    print(item_json(details) if format_ == "json" else tool_text(details, Paint()))


_GRAPHS = {"text": graph_tree, "mermaid": graph_mermaid, "dot": graph_dot}


@click.command("graph", epilog=ABOUT_TOOL)
@path_argument
@tool_option("Draw what it can reach. A task or a run config will do too.")
@format_option(*_GRAPHS)
def graph(path: str | None, tool: str | None, format_: str) -> None:
    """Draw which tasks and tools may call which tools.

    \b
    Examples:
      kilnfmt graph
      kilnfmt graph --tool order_quote --format mermaid
      kilnfmt graph --format dot | dot -Tsvg > tools.svg
    """
    print(_GRAPHS[format_](kilnfmt.call_graph(path, tool=tool)))
