import click

from kilnfmt.api.convert import export_tool
from kilnfmt.formats.registry import export_targets
from kilnfmt.report.convert import exported_text
from kilnfmt.report.terminal import Paint


@click.command("export")
@click.argument("tool")
@click.option(
    "--to",
    required=True,
    type=click.Choice(list(export_targets())),
    help="The format to write.",
)
@click.option("--output", "-o", required=True, type=click.Path(), help="The file, or the folder, to write.")
@click.option("--force", is_flag=True, help="Replace files that are there.")
def command(tool: str, to: str, output: str, force: bool) -> int:
    """Write a tool for Kerf, n8n or BaseTool.

    TOOL is an id, a function name or a path. If it would lose something, or would not pass `check`,
    nothing is written. Nothing is run.

    \b
    Examples:
      kilnfmt export word_count --to kerf --output ../kerf-project
      kilnfmt export word_count --to basetool --output word_count.py
      kilnfmt export word_count --to n8n --output word_count.json
    """
    print(exported_text(export_tool(None, tool, to=to, output=output, force=force), Paint()))
    return 0
