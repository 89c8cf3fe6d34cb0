"""The expressions that make up a result, or whatever else must become JSON, and the types that cannot."""

import ast
import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.core.graph import walk
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.values.pieces import taken_apart

_DUMPERS = ("json.dumps", "json.dump")
_NOT_JSON = re.compile(
    r"""set|frozenset|bytes|bytearray|memoryview|complex|range|map|filter|zip|enumerate|reversed|type
    |\w*Exception|\w+Error|def
    |(?:typing|types)\.(?:Async)?(?:Generator|Iterator|GeneratorType)|typing\.(?:Coroutine|(?:Keys|Values|Items)View)
    |(?:_collections_abc|datetime|decimal|fractions|pathlib|uuid|itertools|ipaddress|array|io|_io|_hashlib)\.[\w.]+
    |_?asyncio\.[\w.]*(?:Future|Task)|re\.(?:Match|Pattern)|collections\.(?:deque|ChainMap|_odict_\w+)
    |types\.(?:SimpleNamespace|MappingProxyType|CoroutineType)|xml\.etree\.ElementTree\.Element
    |requests\.(?:models|sessions|structures|cookies|exceptions)\.\w+|httpx\.(?:_models|_urls|_client|_exceptions)\.\w+
    |sqlite3\.(?:Row|Cursor|Connection)|subprocess\.(?:CompletedProcess|Popen)|os\._Environ|_?csv\.\w*[Rr]eader
    |http\.client\.HTTP(?:Response|Message)|pydantic_core\.[\w.]*ValidationError|zoneinfo\.[\w.]+""",
    re.VERBOSE,
)
_TRANSPARENT = re.compile(
    r"list|dict|tuple|TypedDict|Literal|Union|collections\.(?:defaultdict|OrderedDict|Counter)"
)
_NAME = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.]+=?|[\[\]()]""")
_OPAQUE_BASES = ("object", "enum.Enum", "enum.Flag", "Exception", "pydantic.BaseModel", "abc.ABC")


class Part(NamedTuple):
    node: ast.expr
    depth: int
    """0 for the result itself, 1 for a value in it, and 2 for any that lies deeper."""
    is_key: bool = False
    whole: ast.Call | None = None
    """The call that serialises it, unless Kiln does."""


def result_parts(context: RuleContext) -> list[Part]:
    """The result, taken apart as far as the code shows it being put together."""
    entry = context.derived(entry_point)
    if entry is None or not entry.gives_result:
        return []
    return _all_parts(context.code, [Part(value, 0) for value in context.code.returned(entry.function)])


def dumped_parts(context: RuleContext) -> list[Part]:
    """Likewise for what `json.dumps` is given, unless it is told how to deal with other types."""
    code = context.code
    starts = []
    for call in code.calls(*_DUMPERS):
        is_plain = all(keyword.arg not in ("default", "cls", "skipkeys", None) for keyword in call.keywords)
        if call.args and is_plain and not code.is_dormant(call.lineno):
            starts.append(Part(call.args[0], 1, whole=call))
    return _all_parts(code, starts)


def _all_parts(code: PythonCode, starts: list[Part]) -> list[Part]:
    """These parts and all inside them, less those that only stand for others, as a variable does."""
    stands_for_others: dict[Hashable, bool] = {}

    def identity(part: Part) -> Hashable:
        """A variable is taken apart once, however often it is named."""
        if isinstance(part.node, ast.Name):
            return code.owner(part.node), part.node.id, part.depth, part.is_key
        return part

    def onward(part: Part) -> Iterator[Part]:
        if identity(part) in stands_for_others:
            return
        same, inner, keys = taken_apart(code, part.node)
        stands_for_others[identity(part)] = bool(same)
        depth = min(part.depth + 1, 2)
        yield from (part._replace(node=node) for node in same)
        yield from (Part(node, depth, whole=part.whole) for node in inner)
        yield from (Part(node, depth, is_key=True, whole=part.whole) for node in keys)

    parts = list(walk(starts, onward, key=lambda part: (part.node, part.depth, part.is_key)))
    return [part for part in parts if not stands_for_others[identity(part)]]


def unserialisable(code: PythonCode, revealed: str, *, is_whole: bool, is_key: bool) -> str | None:
    """The first type within one of mypy's types that Kiln cannot serialise, by its short name.

    Only types that are known to fail count. A tuple is fine inside a result, but not as the result
    or as a key.
    """
    for name, is_outermost in _held_types(revealed):
        stands_alone = (is_whole or is_key) and is_outermost
        is_refused = _NOT_JSON.fullmatch(name) or (name == "tuple" and stands_alone)
        if is_refused or _is_refused_class(code, name, stands_alone and not is_key):
            return "function" if name == "def" else re.sub(r"^(__tool__|_collections_abc|typing)\.", "", name)
    return None


def _held_types(revealed: str) -> Iterator[tuple[str, bool]]:
    """The names in one of mypy's types that say what a value holds, and whether each is the outermost."""
    # For each open bracket: whether it lists what a container holds, as that of a callable does not.
    opened: list[bool] = []
    previous = ""
    for token in _NAME.findall(revealed.replace("builtins.", "")):
        if token in "[(":
            opened.append(_TRANSPARENT.fullmatch(previous) is not None or previous.startswith("__tool__."))
        elif token in "])":
            opened = opened[:-1]
        elif all(opened) and not _is_a_label(previous, token):
            yield token, not opened or (previous == "[" and revealed.startswith("Literal"))
        previous = token


def _is_a_label(previous: str, token: str) -> bool:
    """mypy names the class of a named tuple or a TypedDict beside its items, though JSON never sees that."""
    return previous == "fallback=" or (previous == "(" and token.startswith("__tool__."))


def _is_refused_class(code: PythonCode, name: str, is_result: bool) -> bool:
    if not name.startswith("__tool__."):
        return False
    classes = [node for node in code.nodes(ast.ClassDef) if node.name == re.split("[.@]", name)[1]]
    bases = {code.dotted(base) for node in classes for base in node.bases}
    # A string result is pickled as it is, and no class that was defined by `exec` can be pickled.
    is_text = is_result and not bases.isdisjoint({"str", "enum.StrEnum"})
    return len(classes) == 1 and (is_text or bases.issubset(_OPAQUE_BASES))
