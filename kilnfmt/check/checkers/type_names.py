"""Types as mypy writes them, and which of them can stand for each other at run time."""

import re

_TOKENS = re.compile(r"""'(?:[^'\\]|\\.)*'|[\[\]()|]|[^\[\]()|']+""")
_NUMBER = "number"
_TEXT = "text"
_BYTES = "bytes"
_ITEMS = "items"
_DICT = "dict"
# Classes of one family can often stand for each other at run time.
_FAMILIES = {
    **dict.fromkeys(("int", "float", "bool"), _NUMBER),
    **dict.fromkeys(("str", "LiteralString"), _TEXT),
    **dict.fromkeys(("bytes", "bytearray"), _BYTES),
    **dict.fromkeys(
        ("list", "tuple", "set", "frozenset", "Generator", "map", "filter", "zip", "range"), _ITEMS
    ),
    **dict.fromkeys(("dict_keys", "dict_values", "dict_items"), _ITEMS),
    **dict.fromkeys(("dict", "defaultdict", "Counter"), _DICT),
    **dict.fromkeys(("date", "datetime"), "date"),
    **dict.fromkeys(("Coroutine", "CoroutineType"), "coroutine"),
    **{
        name: name
        for name in ("None", "timedelta", "Path", "Decimal", "Match", "Pattern", "Callable", "Module")
    },
    **{name: name for name in ("Response", "Session", "Client", "AsyncClient", "CompletedProcess", "UUID")},
}
# The families that each expected type takes.
_ACCEPTED = {
    **{name: {family} for name, family in _FAMILIES.items()},
    **{
        name: {_NUMBER, "Decimal"}
        for name in ("SupportsIndex", "SupportsInt", "SupportsFloat", "SupportsTrunc")
    },
    **{name: {_TEXT, _BYTES, _ITEMS, _DICT} for name in ("Iterable", "Sequence", "Sized", "Collection")},
    **{name: {_DICT} for name in ("Mapping", "MutableMapping", "SupportsKeysAndGetItem")},
    **{name: {"coroutine"} for name in ("Awaitable", "Future")},
    "Buffer": {_BYTES},
    "PathLike": {"Path"},
}


def members(type: str) -> list[str]:
    """The outermost name of each alternative: "list" and "None" for `list[int | str] | None`."""
    found = [""]
    depth = 0
    for token in _TOKENS.findall(re.sub(r"Literal\[(['b]|True|False|-?\d)", _literal_class, type)):
        if token in ("[", "("):
            depth += 1
        elif token in ("]", ")"):
            depth = max(0, depth - 1)
        elif depth == 0 and token == "|":
            found.append("")
        elif depth == 0:
            found[-1] += token
    return [_class_name(name) for name in found]


def _class_name(written: str) -> str:
    return re.sub(r"^(?:def|overloaded)\b.*", "Callable", written.strip(' "?')).rpartition(".")[2]


def is_concrete(type: str) -> bool:
    """Whether it is one class, and one whose instances are hardly ever of a subclass."""
    names = members(type)
    return len(names) == 1 and names[0] in _FAMILIES


def clashes(given: str, expected: str) -> bool:
    """Whether no value of the one type could stand for the other, however lenient the code that gets it."""
    families = {_FAMILIES.get(name) for name in members(given)}
    wanted = members(expected)
    if not families.isdisjoint((None, "None")) or any(name not in _ACCEPTED for name in wanted):
        return False
    return all(families.isdisjoint(_ACCEPTED[name]) for name in wanted)


def _literal_class(start: re.Match[str]) -> str:
    return {"'": "str", "b": "bytes"}.get(start[1], "int") + "[" + start[1]
