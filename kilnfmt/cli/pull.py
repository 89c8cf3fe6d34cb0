import sys

import click

from kilnfmt.cli.asking import confirm, require_terminal
from kilnfmt.core.wording import counted
from kilnfmt.report.alarm import alarm_text
from kilnfmt.report.incoming import incoming_text
from kilnfmt.report.terminal import Paint, print_error, show_progress, visible
from kilnfmt.sync.alarm import scan_checkout
from kilnfmt.sync.pull import Incoming, accept, read_incoming
from kilnfmt.trees.git import checkout_root
from kilnfmt.trees.upstream import fetch


@click.command("pull")
@click.option("--yes", "-y", is_flag=True, help="Pull and approve what is shown without asking.")
def command(yes: bool) -> int:
    """Read what a pull would change, then pull and approve it.

    Fetches the branch's upstream and shows each change to anything that runs, before a file is touched.
    It then merges or rebases onto exactly that commit, as your git settings say. Exits 1 if you decline,
    if git stops on a conflict, or if anything is left unapproved.

    \b
    Examples:
      kilnfmt pull
      kilnfmt pull --yes
    """
    root = checkout_root(".")
    show_progress("Fetching...")
    fetched = fetch(root)
    incoming = read_incoming(fetched) if fetched.is_news else None
    show_progress("")
    if incoming is None:
        print(visible(f"Already up to date with {fetched.upstream}."))
    elif not _is_wanted(incoming, yes):
        print("Nothing was pulled or approved.")
        return 1
    try:
        is_finished = incoming is None or _pull(incoming, yes)
    finally:
        # The hooks were told to keep still, so this must speak even after an error.
        alarm = scan_checkout(root)
        if not alarm.is_quiet:
            print(alarm_text(alarm, Paint()))
    return int(not (is_finished and alarm.is_quiet))


def _is_wanted(incoming: Incoming, yes: bool) -> bool:
    for trouble in incoming.troubles:
        print_error(trouble, "warning")
    print(incoming_text(incoming, Paint()))
    if yes or not (incoming.changes or incoming.removed or incoming.troubles):
        return True
    require_terminal("pull and approve these changes")
    return confirm("Pull, and approve what is shown above?")


def _pull(incoming: Incoming, yes: bool) -> bool:
    sys.stdout.flush()
    outcome = accept(incoming, edit=not yes)
    if outcome.approved:
        print(f"Approved {counted(outcome.approved, 'item')}.")
    if not outcome.is_finished:
        print("Git has stopped before the end. Finish as it says above, then run `kilnfmt trust`.")
    return outcome.is_finished
