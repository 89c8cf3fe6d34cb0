import json

import click

from kilnfmt.cli.selecting import read_status
from kilnfmt.core.lookup import find_one
from kilnfmt.formats.discovery import projects_for
from kilnfmt.report.terminal import Paint
from kilnfmt.report.tool import tool_json, tool_text


@click.command("show")
@click.argument("tool")
@click.option(
    "--format", "format_", type=click.Choice(["text", "json"]), default="text", help="How to print."
)
def command(tool: str, format_: str) -> None:
    """Show a tool's signature, callers, callees and trust state.

    TOOL is an id, a function name or a path.

    \b
    Examples:
      kilnfmt show order_quote
    """
    project, artifact = find_one(projects_for(None, [tool]), tool)
    status = read_status(project)
    if format_ == "json":
        print(json.dumps({"version": 1, **tool_json(status, artifact)}))
    else:
        print(tool_text(status, artifact, Paint()))
