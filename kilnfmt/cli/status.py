import click

from kilnfmt.cli.replay import Replay
from kilnfmt.cli.selecting import entries_at
from kilnfmt.formats.registry import markers
from kilnfmt.report.status import Listing, status_json, status_text
from kilnfmt.report.terminal import Paint
from kilnfmt.trust.store import Store, depend_on_store


@click.command("status")
@click.argument("path", required=False, type=click.Path())
@click.option(
    "--format", "format_", type=click.Choice(["text", "json"]), default="text", help="How to print."
)
@click.pass_obj
def command(replay: Replay, path: str | None, format_: str) -> int:
    """Show what is not approved in this checkout.

    Exits 1 if anything that can run is new or has changed since you approved it.

    \b
    Examples:
      kilnfmt status
      kilnfmt status --format json path/to/project
    """
    replay.inputs.depend_on(path or ".", tuple(markers()))
    listing = entries_at(path, replay.inputs.tree)
    output = status_json(listing) if format_ == "json" else status_text(listing, Paint())
    pairs = ((status, entry) for status, entries in listing for entry in entries)
    failed = any(entry.needs_approval or status.reaches_untrusted(entry.artifact) for status, entry in pairs)
    is_current = _note_approvals(replay, listing)
    replay.inputs.is_whole &= is_current
    return replay.answer(output, int(failed))


def _note_approvals(replay: Replay, listing: Listing) -> bool:
    """Tie the answer to the approvals' bytes. False if they are damaged, or have changed meanwhile."""
    for status, _ in listing:
        depend_on_store(replay.inputs, status.store.folder or "")
    return all(not s.store.trouble and Store(s.project).records == s.store.records for s, _ in listing)
