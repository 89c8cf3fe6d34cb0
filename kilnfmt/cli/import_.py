import sys

import click

from kilnfmt.api.convert import import_tools
from kilnfmt.report.convert import imported_text
from kilnfmt.report.terminal import Paint, print_error


@click.command("import")
@click.argument("source")
@click.argument("dest", type=click.Path())
@click.option(
    "--tool", "tools", metavar="TOOL", multiple=True, help="Import only this tool. May be repeated."
)
@click.option("--force", is_flag=True, help="Replace a tool that has the same function name.")
def command(source: str, dest: str, tools: tuple[str, ...], force: bool) -> int:
    """Bring Kerf, n8n and BaseTool tools into a Kiln project.

    SOURCE is a file, a folder, a zip or a git URL. If any tool would lose something, or would not pass
    `check`, nothing is written. Nothing is run, and nothing imported is approved.

    \b
    Examples:
      kilnfmt import path/to/kerf-project .
      kilnfmt import workflow.json my-project --tool order_status
    """
    outcome = import_tools(source, dest, tools=tools, force=force)
    for refusal in outcome.refusals:
        print_error(refusal)
    if outcome.refusals:
        choice = "" if tools else " With --tool you can import some of the tools."
        print(f"Nothing was imported.{choice}", file=sys.stderr)
        return 2
    print(imported_text(outcome, Paint()))
    return 0
