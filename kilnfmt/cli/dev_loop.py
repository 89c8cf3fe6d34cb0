"""The terminal side of `dev`: print each round, and let one key show the diff and ask."""

import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import kilnfmt
from kilnfmt.cli.approving import offer_written
from kilnfmt.cli.commands.run import snapshot_question
from kilnfmt.cli.options import has_terminal
from kilnfmt.core.wording import first_few
from kilnfmt.report.terminal import Paint, print_error, visible
from kilnfmt.report.text.run import suite_text
from kilnfmt.report.text.write import outcome_text
from kilnfmt.run.runner import RunOptions

_APPROVE_KEY = "a"
_QUIT_KEY = "q"


class _Quit(Exception):
    pass


class DevLoop:
    def __init__(self) -> None:
        self._paint = Paint()
        self._unapproved: Sequence[kilnfmt.Item] = ()
        """As the last round read them."""
        self._snapshots: list[kilnfmt.ForeignSnapshot] = []
        """Those from elsewhere for which the sandbox would not do."""

    def run(self, tool: str, poll: bool, how: RunOptions) -> None:
        signal.signal(signal.SIGTERM, self._terminate)
        rounds = kilnfmt.develop_tool(None, tool, poll=poll, idle=self._take_key, **how)
        try:
            with closing(rounds), line_editing(is_on=False):
                for event in rounds:
                    self._show(event)
                    sys.stdout.flush()
        except _Quit:
            self._offer_code()
        except KeyboardInterrupt:
            print()
            self._offer_code()
            raise

    def _terminate(self, number: int, _: object) -> None:
        """The file watcher turns any signal into a Ctrl-C, but after this one nobody is there to ask."""
        self._unapproved = ()
        sys.exit(128 + number)

    def _show(self, event: kilnfmt.Outcome | kilnfmt.Suite | kilnfmt.KilnfmtError) -> None:
        if isinstance(event, kilnfmt.KilnfmtError):
            self._unapproved = ()
            print_error(event)
        elif isinstance(event, kilnfmt.Outcome):
            self._unapproved = event.unapproved
            text = outcome_text(event, f"{event.name} has changed:", event.name, mentions_approval=False)
            print(self._paint(time.strftime("[%H:%M:%S]"), "dim"), text)
        else:
            self._snapshots = [case.foreign for case in event.cases if case.foreign]
            print(self._tests_text(event))
            print(self._paint(self._keys_text(), "dim"), end="\n\n")

    def _tests_text(self, suite: kilnfmt.Suite) -> str:
        names = first_few(list(dict.fromkeys(item.name for item in self._unapproved)))
        if suite.refusal:
            return visible(f"The tests wait: there is no sandbox here, and this is not approved: {names}.")
        text = suite_text(suite, self._paint)
        if not (self._unapproved and suite.cases):
            return text
        lines = [text, visible(f"The tests ran in the sandbox. Not approved: {names}.")]
        if not suite.passed:
            lines.append("If they need the network, your files or your variables, approve it.")
        return "\n".join(lines)

    def _keys_text(self) -> str:
        if not has_keyboard():
            advice = " `kilnfmt trust` approves." if self._unapproved else ""
            return f"Watching for saves.{advice} Ctrl-C stops."
        advice = ""
        if self._unapproved:
            advice = f" [{_APPROVE_KEY}] shows the diff and asks to approve it."
        elif self._snapshots:
            advice = f" [{_APPROVE_KEY}] shows the snapshots from elsewhere, and asks."
        return f"Watching for saves.{advice} [{_QUIT_KEY}] quits."

    def _take_key(self) -> bool:
        """Gives whether the tests should run again."""
        key = pressed_key().lower() if has_keyboard() else ""
        if key == _QUIT_KEY:
            raise _Quit
        if key != _APPROVE_KEY:
            return False
        return self._offer_code() if self._unapproved else self._offer_snapshots()

    def _offer_code(self) -> bool:
        if not (self._unapproved and has_keyboard()):
            return False
        # A Ctrl-C at the question must not bring the same question back.
        unapproved = self._unapproved
        self._unapproved = ()
        with _asking():
            is_approved = offer_written(unapproved, yes=False)
        if not is_approved:
            self._unapproved = unapproved
        return is_approved

    def _offer_snapshots(self) -> bool:
        with _asking():
            answers = [snapshot.is_agreed(snapshot_question(yes=False)) for snapshot in self._snapshots]
        return any(answers)


@contextmanager
def _asking() -> Iterator[None]:
    while pressed_key():
        pass  # What was typed before the text was shown is no answer to it.
    with line_editing(is_on=True):
        yield
    print(flush=True)


if sys.platform == "win32":
    import msvcrt

    def has_keyboard() -> bool:
        return has_terminal()

    def pressed_key() -> str:
        return msvcrt.getwch() if msvcrt.kbhit() else ""

    @contextmanager
    def line_editing(*, is_on: bool) -> Iterator[None]:
        yield  # The console gives keys and lines alike.

else:
    import select
    import termios

    _LOCAL_MODES = 3

    def has_keyboard() -> bool:
        """A job in the background would be stopped as soon as it touched the terminal."""
        try:
            return has_terminal() and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
        except OSError:
            return has_terminal()  # It is not the controlling terminal, so there is no job control.

    def pressed_key() -> str:
        """The empty text if none was."""
        is_ready = select.select([sys.stdin], [], [], 0)[0]
        return os.read(sys.stdin.fileno(), 1).decode(errors="replace") if is_ready else ""

    @contextmanager
    def line_editing(*, is_on: bool) -> Iterator[None]:
        """While it is off, each key arrives at once and is not echoed. Ctrl-C works either way."""
        if not has_keyboard():
            yield
            return
        before = termios.tcgetattr(sys.stdin)
        now = termios.tcgetattr(sys.stdin)
        flags = termios.ICANON | termios.ECHO
        if is_on:
            now[_LOCAL_MODES] |= flags
        else:
            now[_LOCAL_MODES] &= ~flags
        termios.tcsetattr(sys.stdin, termios.TCSANOW, now)
        try:
            yield
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
