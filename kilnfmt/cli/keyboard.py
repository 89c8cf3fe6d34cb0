"""Read single keys from the terminal without waiting for one."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from kilnfmt.cli.options import has_terminal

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
        before, now = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
        flags = termios.ICANON | termios.ECHO
        now[_LOCAL_MODES] = now[_LOCAL_MODES] | flags if is_on else now[_LOCAL_MODES] & ~flags
        termios.tcsetattr(sys.stdin, termios.TCSANOW, now)
        try:
            yield
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
