"""Tell which of mypy's types JSON cannot hold."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.languages.python.code import PythonCode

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
