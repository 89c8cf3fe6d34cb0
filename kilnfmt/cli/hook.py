"""What the sync hooks run. It imports nothing more unless the files or the approvals have changed."""

import os
import sys

from kilnfmt.cli.encoding import restart_in_utf8, set_up_streams
from kilnfmt.errors import KilnfmtError
from kilnfmt.sync.quiet import PULL_RUNNING, is_known_quiet


def main() -> None:
    """Git starts a hook at the top of the checkout. Any exit status but 0 makes the script cry out."""
    restart_in_utf8()
    set_up_streams()
    root = os.getcwd()
    is_stash = ".stash." in os.path.basename(os.environ.get("GIT_INDEX_FILE", ""))
    try:
        if os.environ.get(PULL_RUNNING) != root and (is_stash or not is_known_quiet(root)):
            _raise_alarm(root, is_stash)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        from kilnfmt.report.terminal import print_error

        if os.environ.get("KILNFMT_DEBUG"):
            raise
        print_error(error if isinstance(error, KilnfmtError) else KilnfmtError(repr(error)))
        sys.exit(2)


def _raise_alarm(root: str, is_stash: bool) -> None:
    from kilnfmt.sync.alarm import scan, scan_checkout

    if is_stash:
        from kilnfmt.trees.stash import after_unstashing

        alarm = scan(after_unstashing(root))
    else:
        alarm = scan_checkout(root)
    if alarm.is_quiet:
        return
    from kilnfmt.report.terminal import Paint
    from kilnfmt.report.text.alarm import alarm_text
    from kilnfmt.sync.once import unsaid

    alarm, is_sequel = unsaid(root, alarm)
    if not alarm.is_quiet:
        print(alarm_text(alarm, Paint(sys.stderr), is_sequel=is_sequel), file=sys.stderr)
