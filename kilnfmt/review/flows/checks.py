"""Which of the tests that code makes of a text leave that text harmless."""

import re

# What a pattern may be made of, if it is to let through only letters, digits, `_` and `-`.
_PLAIN = re.compile(r"\\[wd_-]|a-[fz]|A-[FZ]|[01]-9|\(\?:|\{[\d,]+\}|-\]|[\w+*?()\[\]]")


def is_plain_word(pattern: str, *, is_whole: bool = False) -> bool:
    """`is_whole` is for a function that needs no anchors."""
    inner = pattern.removeprefix("^").removesuffix("$").removesuffix("\\Z")
    is_anchored = is_whole or (pattern.startswith("^") and not pattern.endswith(inner))
    return is_anchored and bool(inner) and not _PLAIN.sub("", inner)


def fixes_host(start: str) -> bool:
    return bool(re.match(r"https?://[\w.:-]+/", start))
