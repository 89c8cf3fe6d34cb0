"""`list`, `show` and `graph`."""

import click

import kilnfmt
from kilnfmt.cli.options import format_option, warn
from kilnfmt.report.machine.diagrams import graph_dot, graph_mermaid
from kilnfmt.report.machine.documents import item_json, items_json
from kilnfmt.report.terminal import Paint
from kilnfmt.report.text.graph import graph_tree
from kilnfmt.report.text.items import list_text, tool_text


@click.command("list")
@click.argument("path", required=False, type=click.Path())
@format_option("text", "json")
def list_(path: str | None, format_: str) -> None:
    """List everything that can run, with its trust state.

    \b
    Examples:
      kilnfmt list
      kilnfmt list --format json
    """
    items = kilnfmt.list_tools(path)
    warn(items.troubles)
    print(items_json(items) if format_ == "json" else list_text(items, Paint()))


@click.command("show")
@click.argument("tool")
@format_option("text", "json")
def show(tool: str, format_: str) -> None:
    """Show a tool's signature, callers, callees and trust state.

    TOOL is an id, a function name or a path.

    \b
    Examples:
      kilnfmt show order_quote
    """
    details = kilnfmt.show_tool(None, tool)
    warn(details.status.troubles)
    print(item_json(details) if format_ == "json" else tool_text(details, Paint()))


_GRAPHS = {"tree": graph_tree, "text": graph_tree, "mermaid": graph_mermaid, "dot": graph_dot}


@click.command("graph")
@click.argument("path", required=False, type=click.Path())
@click.option("--tool", metavar="TOOL", help="Draw only what this tool, task or run config can reach.")
@click.option("--format", "format_", type=click.Choice(list(_GRAPHS)), default="tree", help="How to draw.")
def graph(path: str | None, tool: str | None, format_: str) -> None:
    """Draw which tasks are given which tools, and which tools may call which.

    \b
    Examples:
      kilnfmt graph
      kilnfmt graph --tool order_quote --format mermaid
      kilnfmt graph --format dot | dot -Tsvg > tools.svg
    """
    print(_GRAPHS[format_](kilnfmt.call_graph(path, tool=tool)))
