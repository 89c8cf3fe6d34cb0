"""Find the expressions that make up the entry point's result, and tell which types JSON cannot hold."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.signatures import definitions

_STEPS = 8
_NOT_JSON = re.compile(
    r"""set|frozenset|bytes|bytearray|memoryview|complex|range|map|filter|zip|enumerate|reversed|type
    |\w*Exception|\w+Error|def
    |(?:typing|types)\.(?:Async)?(?:Generator|Iterator|GeneratorType)|typing\.(?:Coroutine|(?:Keys|Values|Items)View)
    |(?:_collections_abc|datetime|decimal|fractions|pathlib|uuid|itertools|ipaddress|array|io|_io|_hashlib)\.[\w.]+
    |_?asyncio\.[\w.]*(?:Future|Task)|re\.(?:Match|Pattern)|collections\.(?:deque|ChainMap|_odict_\w+)
    |types\.(?:SimpleNamespace|MappingProxyType|CoroutineType)|xml\.etree\.ElementTree\.Element""",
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
    """0 for the result itself, 1 for a value in it, and so on."""
    is_key: bool = False


def result_parts(context: RuleContext) -> list[Part]:
    """The result, taken apart as far as the code shows it being put together."""
    entry, code = context.derived(entry_point), context.code
    if entry is None or not entry.gives_result:
        return []
    return list(
        dict.fromkeys(
            part for value in code.returned(entry.function) for part in _parts(code, value, 0, _STEPS)
        )
    )


def unserialisable(code: PythonCode, revealed: str, *, is_whole: bool) -> str | None:
    """The first type within one of mypy's types that Kiln cannot serialise, by its short name.

    Only types that are known to fail count. A tuple is fine inside a result, but not as the result.
    """
    opened: list[bool] = []
    previous = ""
    for token in _NAME.findall(revealed.replace("builtins.", "")):
        if token in "[(":
            opened.append(_TRANSPARENT.fullmatch(previous) is not None or previous.startswith("__tool__."))
        elif token in "])":
            opened = opened[:-1]
        elif (
            all(opened)
            and previous != "fallback="
            and not (previous == "(" and token.startswith("__tool__."))
        ):
            is_result = is_whole and (not opened or (previous == "[" and revealed.startswith("Literal")))
            if (
                (token == "tuple" and is_result)
                or _NOT_JSON.fullmatch(token)
                or _is_refused_class(code, token, is_result)
            ):
                return (
                    "function"
                    if token == "def"
                    else re.sub(r"^(__tool__|_collections_abc|typing)\.", "", token)
                )
        previous = token
    return None


def _is_refused_class(code: PythonCode, name: str, is_result: bool) -> bool:
    if not name.startswith("__tool__."):
        return False
    classes = [node for node in code.nodes(ast.ClassDef) if node.name == re.split("[.@]", name)[1]]
    bases = {code.dotted(base) for node in classes for base in node.bases}
    # A string result is pickled as it is, and no class that was defined by `exec` can be pickled.
    is_text = is_result and not bases.isdisjoint({"str", "enum.StrEnum"})
    return len(classes) == 1 and (is_text or bases.issubset(_OPAQUE_BASES))


def _parts(code: PythonCode, node: ast.expr, depth: int, steps: int) -> Iterator[Part]:
    inner: list[ast.expr] = []
    keys: list[ast.expr | None] = []
    same: list[ast.expr] = []
    match node:
        case ast.Dict():
            inner, keys = [v for k, v in zip(node.keys, node.values, strict=True) if k], node.keys
        case ast.DictComp():
            inner, keys = [node.value], [node.key]
        case ast.List(elts=items) | ast.Tuple(elts=items):
            inner = [item for item in items if not isinstance(item, ast.Starred)]
        case ast.ListComp():
            inner = [node.elt]
        case ast.IfExp():
            same = [node.body, node.orelse]
        case ast.Name() if steps:
            same, inner = _built_from(code, node)
        case ast.Call(func=ast.Name(id=name)) if steps and len(code.bindings(name)) == 1:
            helpers = [f for f in definitions(code.module, name) if isinstance(f, ast.FunctionDef)]
            if helpers and not helpers[0].decorator_list and not code.yields(helpers[0]):
                same = code.returned(helpers[0])
    if not same:
        yield Part(node, depth)
    yield from (Part(key, depth + 1, is_key=True) for key in keys if key)
    for children, level in ((same, depth), (inner, depth + 1)):
        for child in children:
            yield from _parts(code, child, level, steps - isinstance(node, ast.Name | ast.Call))


def _built_from(code: PythonCode, name: ast.Name) -> tuple[list[ast.expr], list[ast.expr]]:
    """For a variable that is only ever added to and returned: its first value, and what is added."""
    first = code.assigned_value(name)
    if not isinstance(first, ast.Dict | ast.List | ast.ListComp | ast.DictComp):
        return [], []
    keys = [ast.dump(key) for key in getattr(first, "keys", ()) if key]
    added = []
    for use in code.uses(name.id):
        above = code.parent(use)
        statement = above and code.parent(above)
        if (
            use is name
            or isinstance(above, ast.Return)
            or code.visible_bindings(use) != code.visible_bindings(name)
        ):
            continue
        if (
            isinstance(above, ast.Subscript)
            and isinstance(statement, ast.Assign)
            and above in statement.targets
        ):
            # A second store under one key may be the very conversion that makes the result fit.
            if ast.dump(above.slice) in keys or (keys and not isinstance(above.slice, ast.Constant)):
                return [], []
            keys.append(ast.dump(above.slice))
            added.append(statement.value)
        elif isinstance(above, ast.Attribute) and above.attr == "append" and isinstance(statement, ast.Call):
            added += statement.args
        else:
            return [], []
    return [first], added
