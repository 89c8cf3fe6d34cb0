"""Safe text and colour for a terminal."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TextIO

    from kilnfmt.errors import KilnfmtError

STATE_COLOURS = {"trusted": "green", "new": "yellow", "changed": "red", "removed": "dim"}
_DIFF_COLOURS = {"+": ("green",), "-": ("red",), "@": ("cyan",)}
_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "blue": "34", "cyan": "36"}
# Letters and marks by their category, yet they draw nothing.
_BLANK = frozenset(
    map(chr, [0x34F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0, *range(0xE0100, 0xE01F0)])
)


def visible(text: str) -> str:
    """Write out every control, invisible and bidi character, so that text cannot forge or hide output."""
    if text.isprintable() and (text.isascii() or _BLANK.isdisjoint(text)):
        return text
    return "".join(c if c.isprintable() and c not in _BLANK else ascii(c)[1:-1] for c in text)


def visible_code(line: str) -> str:
    return visible(line.replace("\t", "    "))


def display_width(text: str) -> int:
    """How many columns visible text takes."""
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text if not combining(c))


class Paint:
    """Colours text for `stream` if that is a terminal and NO_COLOR is not set."""

    def __init__(self, stream: TextIO | None = None) -> None:
        is_terminal = (stream or sys.stdout).isatty() and os.environ.get("TERM") != "dumb"
        self.enabled = is_terminal and not os.environ.get("NO_COLOR")

    def __call__(self, text: str, *styles: str) -> str:
        if not (self.enabled and styles and text):
            return text
        return f"\x1b[{';'.join(_STYLES[style] for style in styles)}m{text}\x1b[0m"

    def diff(self, line: str) -> str:
        return self(line, *_DIFF_COLOURS.get(line[:1], ()))

    def note(self, text: str) -> str:
        return f"{self('note:', 'bold')} {visible(text)}"

    def help(self, hint: str) -> str:
        return f"  {self('help:', 'bold')} {visible(hint)}"

    def problem(self, label: str, message: str, hint: str | None = None) -> str:
        """Anything graver than a warning is red."""
        head = self(f"{label}:", "bold", "yellow" if label == "warning" else "red")
        return f"{head} {visible(message)}" + (f"\n{self.help(hint)}" if hint else "")


def print_error(error: KilnfmtError, label: str = "error") -> None:
    print(Paint(sys.stderr).problem(label, error.message, error.hint), file=sys.stderr)


def show_progress(text: str) -> None:
    """Replace the progress line on a terminal. An empty text clears it."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{visible(text)}", end="", file=sys.stderr, flush=True)


def table(rows: Sequence[Sequence[str]], paint: Paint) -> list[str]:
    """Aligned lines of safe text. A first cell that is a state gets its colour."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [min(max(map(display_width, column)), 40) for column in zip(*cells, strict=True)]
    lines = []
    for state, *rest in cells:
        colours = [STATE_COLOURS[state]] if state in STATE_COLOURS else []
        padded = (
            cell + " " * (width - display_width(cell)) for cell, width in zip(rest, widths[1:], strict=True)
        )
        lines.append("  ".join([paint(state.ljust(max(widths[0], 7)), *colours), *padded]).rstrip())
    return lines


def visible_lines(text: str) -> str:
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return "\n".join(map(visible_code, lines))
