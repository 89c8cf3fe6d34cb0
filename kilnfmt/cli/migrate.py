import sys

import click

from kilnfmt.cli.asking import confirm
from kilnfmt.core.wording import counted
from kilnfmt.migrate.migration import migrate_tools
from kilnfmt.migrate.values import Migration
from kilnfmt.report.migration import migration_json, outcome_text, plan_text
from kilnfmt.report.terminal import Paint, show_progress


@click.command("migrate")
@click.argument("source", type=click.Path(readable=False))
@click.argument("dest", type=click.Path())
@click.option("--tool", "tools", metavar="TOOL", multiple=True, help="Only this tool. May be repeated.")
@click.option("--move", is_flag=True, help="Then remove from SOURCE what nothing there uses.")
@click.option("--update", is_flag=True, help="Replace DEST's version of a tool, after showing the diff.")
@click.option(
    "--rename", "renames", metavar="OLD=NEW", multiple=True, help="Give a copy another function name."
)
@click.option("--dry-run", "-n", is_flag=True, help="Print the plan and write nothing.")
@click.option("--yes", "-y", is_flag=True, help="At a terminal, do not ask before an update.")
@click.option(
    "--format", "format_", type=click.Choice(["text", "json"]), default="text", help="How to print."
)
def command(
    source: str,
    dest: str,
    tools: tuple[str, ...],
    move: bool,
    update: bool,
    renames: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    format_: str,
) -> int:
    """Copy tools, with all they need, into another project.

    SOURCE is a folder, a zip or a git URL, and DEST a Kiln project. The tools that they call, MCP server
    entries, tests and other files come along. A tool whose id is taken by a different one gets a new id.
    Exits 1 if a tool could not be copied, or had to stay in SOURCE.

    \b
    Examples:
      kilnfmt migrate ../support . --dry-run
      kilnfmt migrate tools.zip . --tool search_help
      kilnfmt migrate ../support . --tool search_help --move
    """
    if not all("=" in pair for pair in renames):
        raise click.UsageError("--rename takes OLD=NEW, such as search=search_help.")

    def show(plan: Migration) -> bool:
        show_progress("")
        if format_ == "json":
            return True
        if text := plan_text(plan, Paint()):
            print(text, end="\n\n", flush=True)
        updates = sum(step.action == "update" for step in plan.steps)
        must_ask = updates and not (yes or dry_run) and sys.stdin and sys.stdin.isatty()
        return not must_ask or confirm(f"Replace {counted(updates, 'item')} as shown?")

    show_progress("Reading the projects...")
    names = dict(pair.rsplit("=", 1) for pair in renames)
    migration = migrate_tools(
        source, dest, tools=tools, move=move, update=update, renames=names, dry_run=dry_run, confirm=show
    )
    if dry_run:
        show(migration)
    print(migration_json(migration) if format_ == "json" else outcome_text(migration))
    return int(not (migration.is_complete and (migration.is_done or dry_run)))
