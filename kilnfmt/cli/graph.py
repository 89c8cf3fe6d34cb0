import click

from kilnfmt.core.lookup import find_one
from kilnfmt.formats.discovery import open_path, projects_for
from kilnfmt.report.graph import call_graph, graph_dot, graph_mermaid, graph_tree

_FORMATS = {"tree": graph_tree, "text": graph_tree, "mermaid": graph_mermaid, "dot": graph_dot}


@click.command("graph")
@click.argument("path", required=False, type=click.Path())
@click.option("--tool", metavar="TOOL", help="Draw only what this tool can reach.")
@click.option("--format", "format_", type=click.Choice(list(_FORMATS)), default="tree", help="How to draw.")
def command(path: str | None, tool: str | None, format_: str) -> None:
    """Draw which tools may call which.

    \b
    Examples:
      kilnfmt graph
      kilnfmt graph --tool order_quote --format mermaid
      kilnfmt graph --format dot | dot -Tsvg > tools.svg
    """
    projects = projects_for(None, [tool]) if tool and not path else open_path(path).projects
    starts = [find_one(projects, tool)[1]] if tool else None
    print(_FORMATS[format_](call_graph(projects, starts)))
