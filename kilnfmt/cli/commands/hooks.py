"""`install`, `uninstall`, `pull`, `watch`, and the merge driver that git calls."""

import io
import os
import sys
import time
from threading import Thread

import click

import kilnfmt
from kilnfmt.cli.options import poll_option, pre_commit_option, warn, yes_option
from kilnfmt.core.wording import counted
from kilnfmt.errors import KilnfmtError
from kilnfmt.report.terminal import Paint, print_error, show_progress, visible
from kilnfmt.report.text.hooks import alarm_text
from kilnfmt.report.text.trust import elsewhere_note
from kilnfmt.trust.elsewhere import approved_elsewhere

_FILE = click.Path(exists=True, dir_okay=False)
_PULL_ENDINGS = {
    "up to date": "Already up to date with {}.",
    "declined": "Nothing was pulled.",
    "stopped": "Git has stopped before the end. Finish as it says above, then run `kilnfmt trust`.",
}


@click.command("install")
@pre_commit_option("Leave the commit check to it, by adding that to .pre-commit-config.yaml.")
def install(pre_commit: bool) -> None:
    """Install the git hooks and the merge driver.

    A commit that stages a broken tool is then stopped, and any git command that brings unapproved code
    prints an alarm. Hooks that were there still run. Installing approves nothing.

    \b
    Examples:
      kilnfmt install
      kilnfmt install --pre-commit
    """
    kilnfmt.install_hooks(pre_commit=pre_commit, on_note=lambda note: print(visible(note)))
    alarm = kilnfmt.scan_checkout()
    warn(alarm.troubles)
    if alarm.changes:
        count = counted(len(alarm.changes), "item")
        for note in elsewhere_note(approved_elsewhere(alarm.changes)):
            print(note)
        print(f"Not approved yet: {count}. Read and approve with `kilnfmt trust`.")


@click.command("uninstall")
def uninstall() -> None:
    """Remove the git hooks and the merge driver.

    Hooks that were there before are put back. Your approvals stay: `kilnfmt untrust --all` drops them.

    \b
    Example:
      kilnfmt uninstall
    """
    kilnfmt.uninstall_hooks(on_note=lambda note: print(visible(note)))


@click.command("pull")
@yes_option("Pull and approve what is shown.")
def pull(yes: bool) -> int:
    """Read what a pull would change, then pull and approve it.

    Fetches the branch's upstream and checks it. Before a file is touched, it asks about each change to
    anything that runs, and shows each tool that a task is newly given, each changed prompt that names a tool
    and each changed pin. It then merges or rebases onto exactly that commit, as your git settings say. Exits
    1 if you decline, if git stops on a conflict, or if anything is left unapproved.

    \b
    Examples:
      kilnfmt pull
      kilnfmt pull --yes
    """
    from kilnfmt.cli.pulling import PullQuestions

    questions = PullQuestions(yes)
    show_progress("Fetching and checking...")
    try:
        pulled = kilnfmt.pull_changes(
            confirm=questions.confirm,
            choose=questions.choose if questions.can_ask else None,
            at_terminal=True,
            edit=not yes,
        )
    except BaseException:
        if questions.is_agreed:
            _raise_alarm()
        raise
    show_progress("")
    if pulled.approved:
        print(f"Approved {counted(pulled.approved, 'item')}.")
    if pulled.state != "pulled":
        print(visible(_PULL_ENDINGS[pulled.state].format(pulled.upstream)))
    for replacement in questions.replacements if pulled.state == "pulled" else ():
        try:
            questions.offer(replacement)
        except KilnfmtError as error:  # The pull is done, and its alarm must still follow.
            warn([error])
    return int(pulled.state == "declined" or _raise_alarm() or pulled.state == "stopped")


def _raise_alarm() -> bool:
    """The hooks are silent during a pull, so this prints their alarm, even after an error."""
    alarm = kilnfmt.scan_checkout()
    if not alarm.is_quiet:
        print(alarm_text(alarm, Paint()))
    return not alarm.is_quiet


@click.command("watch")
@click.argument("path", default=".", type=click.Path())
@click.option(
    "--notify",
    "notification",
    metavar="COMMAND",
    help="A shell command to run at each alarm. The alarm is on its standard input and in $KILNFMT_ALARM.",
)
@poll_option
def watch(path: str, notification: str | None, poll: bool) -> None:
    """Raise the alarm for syncs that fire no git hook.

    Kiln's automatic sync is one, and so are shared drives. Runs until Ctrl-C.

    \b
    Examples:
      kilnfmt watch
      kilnfmt watch ../support --notify 'notify-send kilnfmt "$KILNFMT_ALARM"'
    """
    alarms = kilnfmt.watch_folder(path, poll=poll)
    if sys.stderr.isatty():
        print(visible(f"Watching {os.path.abspath(path)}. Ctrl-C stops."), file=sys.stderr)
    paint = Paint()
    plain = Paint(io.StringIO())
    for alarm in alarms:
        text = "kilnfmt: all is well again" if alarm.is_quiet else alarm_text(alarm, paint)
        print(paint(time.strftime("[%H:%M:%S]"), "dim"), text, flush=True)
        if notification and not alarm.is_quiet:
            # A dialog that waits for a click must not hold up the next alarm.
            Thread(target=_notify, args=(notification, alarm_text(alarm, plain)), daemon=True).start()


def _notify(command: str, text: str) -> None:
    from kilnfmt.jobs.hooks.watch import notify

    try:
        notify(command, text)
    except KilnfmtError as error:
        print_error(error, "warning")


@click.command("merge-driver", hidden=True)
@click.argument("base", type=_FILE)
@click.argument("ours", type=_FILE)
@click.argument("theirs", type=_FILE)
@click.option("--marker-size", type=click.IntRange(1), default=7, help="Git's %L.")
@click.option("--path", default="code_tool.kiln", help="Git's %P: the file's name, for messages.")
def merge_driver(base: str, ours: str, theirs: str, marker_size: int, path: str) -> int:
    """Merge two versions of a code_tool.kiln by key, into OURS. Git calls this.

    Exits 1 if it leaves conflict markers.

    \b
    Example:
      kilnfmt merge-driver %O %A %B --marker-size %L --path %P
    """
    try:
        return int(not kilnfmt.merge_tool_files(base, ours, theirs, marker_size=marker_size))
    except KilnfmtError as error:
        raise KilnfmtError(f"{path}: {error.message}", error.hint) from None
