"""The command line. Installed hooks call `main` here, so no module beside this may take that name."""

import atexit
import gc
import os
import sys

from kilnfmt.errors import KilnfmtError
from kilnfmt.report.terminal import print_error, show_progress


def main() -> None:
    restart_in_utf8()
    sys.unraisablehook = _repeat_lost_interrupt
    if {"serve", "watch", "dev", "lsp"}.isdisjoint(sys.argv):  # These stay up for days.
        collect_garbage_seldom()
    sys.exit(guarded_run(sys.argv[1:]))


def collect_garbage_seldom() -> None:
    """A run makes many lasting objects and little garbage. At the default, collection takes a fifth of it."""
    gc.set_threshold(100_000, 20, 20)
    # Python would go through them all again as it exits.
    atexit.register(gc.freeze)


def guarded_run(arguments: list[str]) -> int:
    """Run a command line. Whatever goes wrong ends in a message and an exit status, not a traceback."""
    set_up_streams()
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        _silence_stdout()
        return 141
    except KeyboardInterrupt:
        show_progress("")
        print("kilnfmt: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if os.environ.get("KILNFMT_DEBUG"):
            raise
        show_progress("")
        print_error(_explained(error))
        try:
            sys.stdout.flush()
        except OSError:
            _silence_stdout()
        return 2
    return status


def restart_in_utf8() -> None:
    """Names are UTF-8 in git and in Kiln. Python settles how it decodes them as it starts, so start again."""
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def set_up_streams() -> None:
    """All output is UTF-8, except to a terminal that speaks something else. That gets the rest as escapes."""
    was_restarted = os.name == "posix" and "utf8" in sys._xoptions
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            encoding = "locale" if was_restarted and stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    if sys.stderr and sys.stderr.isatty():
        from kilnfmt.core.progress import PROGRESS

        PROGRESS.set(show_progress)


def _run(arguments: list[str]) -> int:
    from kilnfmt.cli.lost_hooks import warn_of_lost_hooks
    from kilnfmt.cli.replay import Replay

    replay = Replay(arguments)
    if (status := replay.play()) is not None:
        warn_of_lost_hooks(arguments)
        return status
    from kilnfmt.cli.app import run

    return run(arguments, replay)


def _explained(error: Exception) -> KilnfmtError:
    if isinstance(error, KilnfmtError):
        return error
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return KilnfmtError(
            f"{where}{error.strerror or error}", "check permissions and free space, then retry"
        )
    message = f"kilnfmt itself failed ({type(error).__name__}: {error})"
    return KilnfmtError(message, "please report this; KILNFMT_DEBUG=1 shows where it happened")


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what a finalizer raises, so a Ctrl-C that lands in one would leave the command running."""
    if not issubclass(lost.exc_type, KeyboardInterrupt):
        sys.__unraisablehook__(lost)
        return
    from _thread import interrupt_main
    from threading import Timer

    # Not at once, or it would land in this function, and be dropped again.
    Timer(0.05, interrupt_main).start()


def _silence_stdout() -> None:
    # Python flushes stdout again as it exits, which would fail and print a traceback of its own.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
