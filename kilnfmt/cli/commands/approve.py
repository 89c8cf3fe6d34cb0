"""`status`, `diff`, `trust` and `untrust`."""

from functools import partial

import click

import kilnfmt
from kilnfmt.cli.options import confirm, format_option, require_terminal, warn
from kilnfmt.cli.replay import Replay
from kilnfmt.core.wording import counted
from kilnfmt.report.machine.documents import items_json
from kilnfmt.report.terminal import Paint, print_error, visible
from kilnfmt.report.text.items import status_text


@click.command("status")
@click.argument("path", required=False, type=click.Path())
@format_option("text", "json")
@click.pass_obj
def status(replay: Replay, path: str | None, format_: str) -> int:
    """Show what is not approved in this checkout.

    Exits 1 if anything that can run is new or has changed since you approved it.

    \b
    Examples:
      kilnfmt status
      kilnfmt status --format json path/to/project
    """
    items = kilnfmt.trust_status(path, _inputs=replay.inputs)
    warn(items.troubles)
    text = items_json(items) if format_ == "json" else status_text(items, Paint())
    return replay.answer(text, int(not items.is_fine))


@click.command("diff")
@click.argument("tools", metavar="[TOOL]...", nargs=-1)
@click.option("--exit-code", is_flag=True, help="Exit 1 if anything shown is not approved, as git diff can.")
def diff(tools: tuple[str, ...], exit_code: bool) -> int:
    """Show how things differ from the versions that you approved.

    TOOL is an id, a function name or a path. With none, every change is shown.

    \b
    Examples:
      kilnfmt diff
      kilnfmt diff search_help
    """
    from kilnfmt.report.text.changes import change_text

    changes, paint = kilnfmt.diff_tools(None, *tools), Paint()
    warn(changes.troubles)
    print(
        "\n\n".join(change_text(change, paint) for change in changes)
        or "Nothing differs from what you approved."
    )
    return int(exit_code and any(change.needs_approval for change in changes))


@click.command("trust")
@click.argument("tools", metavar="[TOOL]...", nargs=-1)
@click.option("--all", "all_", is_flag=True, help="Show everything, then ask once.")
@click.option("--yes", "-y", is_flag=True, help="Approve what is shown without asking.")
@click.option(
    "--digest",
    "digests",
    metavar="D",
    multiple=True,
    help="Approve only the version with this digest, from `review` or `status`. May be repeated.",
)
def trust(tools: tuple[str, ...], all_: bool, yes: bool, digests: tuple[str, ...]) -> int:
    """Read what is new or changed, and approve it.

    Exactly what was shown is approved, for this checkout only. TOOL is an id, a function name or a
    path, and includes the tool's tests. With none, each unapproved item is offered in turn.

    \b
    Examples:
      kilnfmt trust
      kilnfmt trust search_help
      kilnfmt trust --all --yes
      kilnfmt trust --digest DIGEST --yes
    """
    if all_ and tools:
        raise click.UsageError("Give TOOL or --all, not both.")
    try:
        approved, left = kilnfmt.trust_tools(
            None,
            *tools,
            digests=digests or None,
            confirm=partial(_offer, all_, yes),
            one_by_one=not (yes or all_),
        )
    except kilnfmt.UnknownDigest as error:
        print_error(error)
        return 1
    rest = f" Not approved: {len(left):,}." if left else ""
    print(
        f"Approved {counted(len(approved), 'item')}.{rest}" if approved or left else "Nothing needs approval."
    )
    return int(bool(left))


def _offer(all_: bool, yes: bool, changes: "kilnfmt.Items[kilnfmt.Change]") -> bool:
    from kilnfmt.report.text.changes import change_text

    warn(changes.troubles)
    if not yes and any(change.needs_approval for change in changes):
        require_terminal("approve these changes")
    paint = Paint()
    for change in changes:
        print(change_text(change, paint), end="\n\n")
        if change.problems:
            print(visible(f"{change.name} cannot be approved until it can be read."), end="\n\n")
    names = [visible(change.name) for change in changes if change.needs_approval and not change.problems]
    if yes or not names:
        return True
    return confirm(f"Approve {counted(len(names), 'item')} shown above?" if all_ else f"Approve {names[0]}?")


@click.command("untrust")
@click.argument("tools", metavar="[TOOL]...", nargs=-1)
@click.option("--all", "all_", is_flag=True, help="Withdraw every approval in this project.")
def untrust(tools: tuple[str, ...], all_: bool) -> None:
    """Withdraw your approval of every version of a tool.

    \b
    Examples:
      kilnfmt untrust search_help
      kilnfmt untrust --all
    """
    if all_ == bool(tools):
        raise click.UsageError("Give either TOOL or --all.")
    withdrawn = kilnfmt.untrust_tools(None, *tools, everything=all_)
    warn(withdrawn.troubles)
    print(f"Withdrew the approval of {counted(len(withdrawn), 'item')}.")
