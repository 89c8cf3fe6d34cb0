import sys
import time
from threading import Thread

import click

from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import no_project, place_of
from kilnfmt.report.alarm import alarm_text
from kilnfmt.report.terminal import Paint, print_error, visible
from kilnfmt.sync.alarm import all_projects
from kilnfmt.sync.watch import alarms, notify
from kilnfmt.trees.folder import FolderTree


@click.command("watch")
@click.argument("path", default=".", type=click.Path())
@click.option(
    "--notify",
    "notification",
    metavar="COMMAND",
    help="A shell command to run at each alarm. The alarm is on its standard input and in $KILNFMT_ALARM.",
)
@click.option("--poll", is_flag=True, help="Read the files every second, for disks that send no file events.")
def command(path: str, notification: str | None, poll: bool) -> None:
    """Raise the alarm for syncs that fire no git hook.

    Kiln's automatic sync is one, and so are shared drives. Runs until Ctrl-C.

    \b
    Examples:
      kilnfmt watch
      kilnfmt watch path/to/project --notify 'notify-send kilnfmt "$KILNFMT_ALARM"'
    """
    root = place_of(path).root
    if not all_projects(FolderTree(root)).projects:
        raise no_project(root)
    if sys.stderr.isatty():
        print(visible(f"Watching {root}. Ctrl-C stops."), file=sys.stderr)
    paint, plain = Paint(), Paint()
    plain.enabled = False
    for alarm in alarms(root, poll=poll):
        text = "kilnfmt: all is well again" if alarm.is_quiet else alarm_text(alarm, paint)
        print(paint(time.strftime("[%H:%M:%S]"), "dim"), text, flush=True)
        if notification and not alarm.is_quiet:
            # A dialog that waits for a click must not hold up the next alarm.
            Thread(target=_notify, args=(notification, alarm_text(alarm, plain)), daemon=True).start()


def _notify(command: str, text: str) -> None:
    try:
        notify(command, text)
    except KilnfmtError as error:
        print_error(error, "warning")
