"""`status`."""

import click

import kilnfmt
from kilnfmt.cli.options import format_option, path_argument, warn
from kilnfmt.cli.replay import Replay
from kilnfmt.report.machine.documents import status_json
from kilnfmt.report.terminal import Paint
from kilnfmt.report.text.status import status_text


@click.command("status")
@path_argument
@click.option(
    "--signers",
    metavar="FILE",
    type=click.Path(readable=False),
    help="For CI: count only signatures by the keys in this OpenSSH allowed_signers file.",
)
@format_option("text", "json")
@click.pass_obj
def status(replay: Replay, path: str | None, signers: str | None, format_: str) -> int:
    """Show what is not approved in this checkout.

    The riskiest comes first. Exits 1 if anything that can run is new, changed or revoked, or could not be
    checked. The last line names what was not read, and looks as if it can run.

    \b
    Examples:
      kilnfmt status
      kilnfmt status --format json ../support
      kilnfmt status --signers ../allowed_signers
    """
    items = kilnfmt.trust_status(path, signers=signers, _inputs=replay.inputs)
    warn(items.troubles)
    text = (
        status_json(items) if format_ == "json" else status_text(items, Paint(), is_gate=signers is not None)
    )
    return replay.answer(text, int(not items.is_fine))
