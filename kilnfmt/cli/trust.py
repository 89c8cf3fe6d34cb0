import re
from collections.abc import Sequence

import click

from kilnfmt.cli.asking import confirm, require_terminal
from kilnfmt.cli.selecting import entries_named
from kilnfmt.core.wording import counted
from kilnfmt.errors import KilnfmtError
from kilnfmt.report.diff import change_text
from kilnfmt.report.status import Listing
from kilnfmt.report.terminal import Paint, print_error, visible
from kilnfmt.trust.policy import grant
from kilnfmt.trust.status import Entry, Status

# Whoever wrote the code could find two versions that share a much shorter prefix.
_SHORTEST_DIGEST = 32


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
def command(tools: tuple[str, ...], all_: bool, yes: bool, digests: tuple[str, ...]) -> int:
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
    listing = entries_named(tools, archived_too=bool(digests))
    if digests:
        listing, stale = _with_digests(listing, digests)
        if stale:
            message = f"nothing {'of that name ' if tools else ''}here has the digest {stale[0]}"
            hint = "nothing was approved; read what is here now with `kilnfmt diff`"
            print_error(KilnfmtError(f"{message}: it has changed since, or is from elsewhere", hint))
            return 1
    pending = [(s, [e for e in entries if e.state != "trusted"]) for s, entries in listing]
    total = sum(entry.needs_approval for _, entries in pending for entry in entries)
    if total and not yes:
        require_terminal("approve these changes")
    approved = sum(
        _offer(status, entries, ask_each=not (yes or all_), yes=yes) for status, entries in pending
    )
    left = f" Not approved: {total - approved:,}." if approved < total else ""
    print(f"Approved {counted(approved, 'item')}.{left}" if total else "Nothing needs approval.")
    return int(approved < total)


def _with_digests(listing: Listing, digests: Sequence[str]) -> tuple[Listing, list[str]]:
    """The entries that have these digests, and the digests that none has."""
    wanted = tuple(digest.lower().removeprefix("sha256:") for digest in digests)
    if not all(re.fullmatch(f"[0-9a-f]{{{_SHORTEST_DIGEST},64}}", digest) for digest in wanted):
        raise click.UsageError(f"--digest needs a digest: at least {_SHORTEST_DIGEST} of its 64 hex digits.")
    found = [
        (status, [e for e in entries if e.digest.startswith(wanted) and e.state != "removed"])
        for status, entries in listing
    ]
    present = [entry.digest for _, entries in found for entry in entries]
    return found, [digest for digest in wanted if not any(other.startswith(digest) for other in present)]


def _offer(status: Status, entries: Sequence[Entry], *, ask_each: bool, yes: bool) -> int:
    """Show one project's changes, record the answers, and return how many were approved."""
    paint, accepted, answered = Paint(), [], 0
    for entry in entries:
        print(change_text(status, entry, paint), end="\n\n")
        if not entry.needs_approval:
            continue
        if entry.artifact.problems:
            print(visible(f"{entry.artifact.name} cannot be approved until it can be read."), end="\n\n")
        elif not ask_each:
            accepted.append(entry.artifact)
        elif confirm(f"Approve {visible(entry.artifact.name)}?"):
            # Recorded at once, so that Ctrl-C at a later question loses nothing.
            grant(status.store, [entry.artifact])
            answered += 1
    if accepted and not yes and not confirm(f"Approve {counted(len(accepted), 'item')} shown above?"):
        return 0
    grant(status.store, accepted, seen_removed=[e.artifact for e in entries if e.state == "removed"])
    return answered + len(accepted)
