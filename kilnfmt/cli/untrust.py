import click

from kilnfmt.cli.selecting import entries_named
from kilnfmt.core.wording import counted
from kilnfmt.trust.policy import withdraw


@click.command("untrust")
@click.argument("tools", metavar="[TOOL]...", nargs=-1)
@click.option("--all", "all_", is_flag=True, help="Withdraw every approval in this project.")
def command(tools: tuple[str, ...], all_: bool) -> None:
    """Withdraw your approval of every version of a tool.

    \b
    Examples:
      kilnfmt untrust search_help
      kilnfmt untrust --all
    """
    if all_ == bool(tools):
        raise click.UsageError("Give either TOOL or --all.")
    total = sum(withdraw(status, None if all_ else entries) for status, entries in entries_named(tools))
    print(f"Withdrew the approval of {counted(total, 'item')}.")
