"""Phrases that many messages share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """A hint that names the choice most like `word`, if one is alike enough."""
    from difflib import get_close_matches

    nearest = get_close_matches(word[:100], list(choices), 1, cutoff)
    return f"did you mean `{nearest[0]}`?" if nearest else None


def a(kind: str) -> str:
    """A kind of value as it reads in a sentence."""
    if kind in ("null", "undefined", "None"):
        return kind
    return f"an {kind}" if kind[0] in "aeiou" else f"a {kind}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int = 5) -> str:
    """Such as "a, b, c and 2 more"."""
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def fenced(text: str, language: str) -> str:
    """A block of Markdown that nothing in `text` can close."""
    import re

    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + language, text.removesuffix("\n"), fence])
