"""Phrases that many messages share."""

from collections.abc import Iterable


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """A hint that names the choice most like `word`, if one is alike enough."""
    from difflib import get_close_matches

    nearest = get_close_matches(word[:100], list(choices), 1, cutoff)
    return f"did you mean `{nearest[0]}`?" if nearest else None
