"""`status`, `list` and `diff`."""

import click

import kilnfmt
from kilnfmt.cli.options import (
    ABOUT_TOOL,
    format_option,
    path_argument,
    signatures_option,
    tools_argument,
    warn,
)
from kilnfmt.cli.replay import Replay
from kilnfmt.report.machine.documents import items_json, status_json
from kilnfmt.report.status import NO_ITEMS
from kilnfmt.report.terminal import Paint
from kilnfmt.report.text.trust import list_text, status_text


@click.command("status")
@path_argument
@click.option(
    "--signers",
    metavar="FILE",
    type=click.Path(readable=False),
    help="For CI: count only signatures by the keys in this OpenSSH allowed_signers file.",
)
@signatures_option("Goes with --signers. By default, 1.")
@format_option("text", "json")
@click.pass_obj
def status(
    replay: Replay, path: str | None, signers: str | None, signatures: int | None, format_: str
) -> int:
    """Show what is not approved in this checkout.

    The riskiest comes first. Exits 1 if anything that can run is new, changed or revoked, or could not be
    checked. The last line names what was not read, and looks as if it can run.

    \b
    Examples:
      kilnfmt status
      kilnfmt status --format json ../support
      kilnfmt status --signers ../allowed_signers
    """
    if signatures and signers is None:
        raise click.UsageError("--signatures goes with --signers.")
    items = kilnfmt.trust_status(path, signers=signers, signatures=signatures or 1, _inputs=replay.inputs)
    warn(items.troubles)
    text = status_json(items) if format_ == "json" else status_text(items, Paint())
    return replay.answer(text, int(not items.is_fine))


@click.command("list")
@path_argument
@format_option("text", "json")
def list_(path: str | None, format_: str) -> None:
    """List everything that can run, and whether it is approved.

    \b
    Examples:
      kilnfmt list
      kilnfmt list --format json
    """
    items = kilnfmt.list_tools(path)
    warn(items.troubles)
    print(items_json(items) if format_ == "json" else list_text(items, Paint()))


@click.command("diff", epilog=ABOUT_TOOL)
@tools_argument
@click.option("--exit-code", is_flag=True, help="Exit 1 if anything shown is not approved, as git diff can.")
def diff(tools: tuple[str, ...], exit_code: bool) -> int:
    """Show how items differ from their approved versions.

    With no TOOL, every change is shown, the riskiest first.

    \b
    Examples:
      kilnfmt diff
      kilnfmt diff search_help
    """
    from kilnfmt.cli.approving import page
    from kilnfmt.report.text.diff import changes_text

    changes = kilnfmt.diff_tools(None, *tools)
    warn(changes.troubles)
    if changes.found_nothing:
        print(NO_ITEMS)
    else:
        page(changes_text(changes, Paint()) or "Nothing differs from what you approved.")
    return int(exit_code and any(change.needs_approval for change in changes))
