"""Merge two changed versions of a `.kiln` file key by key, and mark what conflicts."""

import json
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from kilnfmt.core.decoding import decode_text, parse_object
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model.documents import canonical, refusals, serialise

# difflib is quadratic. Past this many pairs of lines, the differing part is one conflict.
_LINE_PAIRS = 25_000_000

ABSENT: Any = object()

Role = Literal["tool", "schema", "schemas", "set", "choices", "value"]
"""How a value merges. A `value`, such as a description or a default, is taken whole or not at all."""

_SCHEMA_ROLES: dict[str, Role] = {
    "properties": "schemas",
    "patternProperties": "schemas",
    "$defs": "schemas",
    "definitions": "schemas",
    "items": "schema",
    "additionalProperties": "schema",
    "required": "set",
    "enum": "choices",
}
# A server's settings lie one level down.
_TOOL_ROLES: dict[str, Role] = {"parameters_schema": "schema", "tool_allowlist": "set", "properties": "tool"}
_RANGES = (("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems"))


class Merged(NamedTuple):
    """The result with every conflict settled our way, and their way. With no conflict they are equal."""

    ours: Any
    theirs: Any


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


def merge_values(base: Any, ours: Any, theirs: Any, role: Role = "tool") -> Merged:
    if _same(base, theirs) or _same(ours, theirs):
        return Merged(ours, ours)
    if _same(base, ours):
        return Merged(theirs, theirs)
    if role in ("set", "choices"):
        merged = _merge_lists(base, ours, theirs, role)
    else:
        merged = _merge_dicts(base, ours, theirs, role)
    if merged:
        return merged
    # The same change on both sides, but for the order of keys, is no conflict.
    if ABSENT not in (ours, theirs) and _identity(ours) == _identity(theirs):
        return Merged(ours, ours)
    return Merged(ours, theirs)


def _merge_lists(base: Any, ours: Any, theirs: Any, role: Role) -> Merged | None:
    """None if they cannot be merged item by item."""
    sides = [base, ours, theirs]
    # No `required` means none, but no `enum` means anything.
    if role == "set":
        sides = [[] if side is ABSENT else side for side in sides]
    items = _merge_sets(*sides)
    if items is None or (role == "choices" and not items):
        return None
    return Merged(items, items)


def _merge_dicts(base: Any, ours: Any, theirs: Any, role: Role) -> Merged | None:
    """None if they cannot be merged key by key."""
    if role == "schemas" and base is ABSENT:
        base = {}
    if role == "value" or not all(isinstance(side, dict) for side in (base, ours, theirs)):
        return None
    merged = _merge_keys(base, ours, theirs, role)
    return None if role == "schema" and _clashes(base, ours, theirs, merged) else merged


def _merge_keys(base: dict[str, Any], ours: dict[str, Any], theirs: dict[str, Any], role: Role) -> Merged:
    if role == "schemas" and _replaced_differently(list(base), list(ours), list(theirs)):
        return Merged(ours, theirs)
    roles = _TOOL_ROLES if role == "tool" else _SCHEMA_ROLES
    merged = Merged({}, {})
    for key in _interleave(list(base), list(ours), list(theirs)):
        inner: Role = "schema" if role == "schemas" else roles.get(key, "value")
        values = merge_values(base.get(key, ABSENT), ours.get(key, ABSENT), theirs.get(key, ABSENT), inner)
        for side, value in zip(merged, values, strict=True):
            if value is not ABSENT:
                side[key] = value
    return merged


def _merge_sets(*sides: Any) -> list[Any] | None:
    if not all(isinstance(side, list) for side in sides):
        return None
    values = {_identity(item): item for side in sides for item in side}
    base, ours, theirs = (list(map(_identity, side)) for side in sides)
    if _replaced_differently(base, ours, theirs):
        return None
    removed = set(base) - (set(ours) & set(theirs))
    return [values[item] for item in _interleave(base, ours, theirs) if item not in removed]


def _replaced_differently(base: list[str], ours: list[str], theirs: list[str]) -> bool:
    """Whether both sides put something else in the place of one item, as two renames of it do."""
    old, mine, other = set(base), set(ours), set(theirs)
    return bool(old - mine - other and mine - old - other and other - old - mine)


def _interleave(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    """The items of both sides, each new one beside its neighbour. A side that reordered sets the order."""
    shared = set(base) & set(ours) & set(theirs)
    old, mine, other = ([item for item in side if item in shared] for side in (base, ours, theirs))
    only_theirs_reordered = mine == old and other != old
    first, second = (theirs, ours) if only_theirs_reordered else (ours, theirs)
    return _inserted(first, second)


def _inserted(first: list[str], second: list[str]) -> list[str]:
    """`first`, with each item that only `second` has put before the shared item that follows it there."""
    known = set(first)
    waiting: list[str] = []
    before: dict[str, list[str]] = {}
    for item in second:
        if item in known:
            before.setdefault(item, []).extend(waiting)
            waiting = []
        else:
            waiting.append(item)
    merged = []
    for item in first:
        merged += [*before.get(item, ()), item]
    return list(dict.fromkeys(merged + waiting))


def _clashes(base: dict[str, Any], ours: dict[str, Any], theirs: dict[str, Any], merged: Merged) -> bool:
    """Whether two changes to different keys of a schema contradict each other."""
    if _same(*merged) and _contradictions(merged.ours) - _contradictions(ours) - _contradictions(theirs):
        return True
    # What one side says about a string need not hold for the number that the other has made of it.
    for retyped, other in ((ours, theirs), (theirs, ours)):
        if retyped.get("type") != base.get("type") == other.get("type"):
            changed = {key for key in other if not _same(other[key], base.get(key, ABSENT))}
            if any(not _same(other[k], retyped.get(k, ABSENT)) for k in changed - {"description", "title"}):
                return True
    return False


def _contradictions(schema: dict[str, Any]) -> set[str]:
    """A label for each way in which the keywords of one schema contradict each other."""
    required = schema.get("required")
    properties = schema.get("properties", {})
    choices = schema.get("enum")
    found = {low for low, high in _RANGES if _is_empty_range(schema.get(low), schema.get(high))}
    if isinstance(required, list) and isinstance(properties, dict):
        found |= {f"required {name}" for name in required if str(name) not in properties}
    if isinstance(choices, list) and "default" in schema and schema["default"] not in choices:
        found.add("default")
    return found


def _is_empty_range(low: object, high: object) -> bool:
    return isinstance(low, int | float) and isinstance(high, int | float) and low > high


def _same(one: Any, other: Any) -> bool:
    """Unlike `==`, this tells 1 from true and sees the order of keys."""
    return one is other if ABSENT in (one, other) else json.dumps(one) == json.dumps(other)


def _identity(item: Any) -> str:
    return json.dumps(item, sort_keys=True)
