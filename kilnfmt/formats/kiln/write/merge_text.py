"""Merge two versions of the file, and mark what conflicts."""

import json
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
    """The merged file, with its conflicts marked, and whether it has none.

    Raises if a version is not a JSON object, as the base is not when both sides added the file.
    """
    mine, other = map(serialise, _merge_documents(kind, [_parse(each) for each in (base, ours, theirs)]))
    is_clean = mine == other
    text = mine if is_clean else _with_markers(mine, other, marker_size)
    if b"\r\n" in ours:
        text = text.replace(b"\n", b"\r\n")
    return text, is_clean


def _merge_documents(kind: str, versions: list[dict[str, Any]]) -> Merged:
    """`versions` are the base, ours and theirs."""
    is_valid = [not refusals(kind, version) for version in versions]
    if all(is_valid):
        # A default that Kiln's save has filled in on one side is not a change.
        versions = [json.loads(serialise(canonical(kind, version))) for version in versions]
    base, ours, theirs = versions
    merged = merge_values(base, ours, theirs)
    if not any(refusals(kind, side) for side in merged):
        return Merged(canonical(kind, merged.ours), canonical(kind, merged.theirs))
    # Two versions that Kiln loads must not quietly merge into one that it refuses.
    return Merged(ours, theirs) if all(is_valid[1:]) else merged


def _parse(version: bytes) -> dict[str, Any]:
    def refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            raise KilnfmtError("a key is repeated, and a merge by key would drop one of its values")

    text = decode_text("", version)
    data = parse_object("", text)
    json.loads(text, object_pairs_hook=refuse_repeats)
    return data


def _with_markers(ours: bytes, theirs: bytes, size: int) -> bytes:
    """One text that is `ours` if our side of each conflict is kept, and `theirs` if theirs is."""
    mine, other = ((text + b"\n").splitlines(keepends=True) for text in (ours, theirs))
    if len(mine) * len(other) > _LINE_PAIRS:
        blocks = [(False, mine, other)]
    else:
        steps = SequenceMatcher(None, mine, other, autojunk=False).get_opcodes()
        blocks = [(tag == "equal", mine[a:b], other[c:d]) for tag, a, b, c, d in steps]
    lines = []
    for is_shared, left, right in blocks:
        if is_shared:
            lines += left
        else:
            lines += [
                b"<" * size + b" ours\n",
                *left,
                b"=" * size + b"\n",
                *right,
                b">" * size + b" theirs\n",
            ]
    text = b"".join(lines)
    # Kiln's files end with no line break, but a marker needs its own.
    ends_in_conflict = not blocks[-1][0]
    return text if ends_in_conflict else text.removesuffix(b"\n")
