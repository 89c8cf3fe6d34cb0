"""Merge two versions of the file, and mark what conflicts."""

import json
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from kilnfmt.core.decoding import decode_text, parse_object
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model.documents import canonical, refusals, serialise
from kilnfmt.formats.kiln.write.merge_values import Merged, merge_values

# difflib is quadratic. Past this many pairs of lines, the differing part is one conflict.
_LINE_PAIRS = 25_000_000


def merge_metadata(
    base: bytes, ours: bytes, theirs: bytes, marker_size: int, kind: str = "code_tool"
) -> tuple[bytes, bool]:
    """Raises if a version is not a JSON object, as the base is not when both sides added the file."""
    sides = [_parse(version) for version in (base, ours, theirs)]
    is_valid = [not refusals(kind, side) for side in sides]
    if all(is_valid):
        # A default that Kiln's save has filled in on one side is not a change.
        sides = [json.loads(serialise(canonical(kind, side))) for side in sides]
    merged = merge_values(sides[0], sides[1], sides[2])
    if any(refusals(kind, side) for side in merged):
        merged = Merged(sides[1], sides[2]) if is_valid[1] and is_valid[2] else merged
    else:
        merged = Merged(*(canonical(kind, side) for side in merged))
    mine, other = map(serialise, merged)
    text = mine if mine == other else b"".join(_with_markers(mine, other, marker_size))
    return text.replace(b"\n", b"\r\n") if b"\r\n" in ours else text, mine == other


def _parse(version: bytes) -> dict[str, Any]:
    def refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            raise KilnfmtError("a key is repeated, and a merge by key would drop one of its values")

    text = decode_text("", version)
    data = parse_object("", text)
    json.loads(text, object_pairs_hook=refuse_repeats)
    return data


def _with_markers(ours: bytes, theirs: bytes, size: int) -> Iterator[bytes]:
    """One text that is `ours` if our side of each conflict is kept, and `theirs` if theirs is."""
    mine, other = ((text + b"\n").splitlines(keepends=True) for text in (ours, theirs))
    if len(mine) * len(other) > _LINE_PAIRS:
        blocks = [(False, mine, other)]
    else:
        steps = SequenceMatcher(None, mine, other, autojunk=False).get_opcodes()
        blocks = [(tag == "equal", mine[a:b], other[c:d]) for tag, a, b, c, d in steps]
    for is_shared, left, right in blocks[:-1] if blocks[-1][0] else blocks:
        if is_shared:
            yield from left
        else:
            yield from (b"<" * size + b" ours\n", *left, b"=" * size + b"\n", *right)
            yield b">" * size + b" theirs\n"
    if blocks[-1][0]:
        yield b"".join(blocks[-1][1]).removesuffix(b"\n")
