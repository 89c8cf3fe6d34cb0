"""Behave the same in every locale. Names are UTF-8 in git and in Kiln, and programs read UTF-8."""

import os
import sys


def restart_in_utf8() -> None:
    """Python settles how file names are decoded as it starts, so a change takes a new start."""
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def as_typed(argument: str) -> str:
    """An argument that is neither UTF-8 nor the name of a file was typed in the locale's encoding."""
    if argument.isprintable() or os.path.lexists(argument) or not (encoding := _locale_encoding()):
        return argument
    return os.fsencode(argument).decode(encoding, "surrogateescape")


def set_up_streams() -> None:
    """A pipe or a file gets UTF-8. A terminal gets what it can show, and the rest as escapes."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(
                encoding=_locale_encoding() if stream.isatty() else "utf-8", errors="backslashreplace"
            )


def _locale_encoding() -> str | None:
    """What the terminal speaks, if `restart_in_utf8` has set that aside and it is more than ASCII."""
    if "utf8" not in sys._xoptions or os.name == "nt":
        return None
    import codecs
    import locale

    encoding = codecs.lookup(locale.getencoding()).name
    return None if encoding == "ascii" else encoding
