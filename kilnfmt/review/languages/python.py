"""What Python code can do.

A name counts where it is written, called or not, so passing `os.system` around hides nothing. A module
that is passed around could be asked for anything, and counts as dynamic code.
"""

import ast
import re
import sys
from collections.abc import Callable, Collection, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from kilnfmt.core.giving_up import give_up
from kilnfmt.core.graph import walk
from kilnfmt.core.model import Source
from kilnfmt.core.places import character_offset
from kilnfmt.languages.library import DYNAMIC_CODE, NETWORK, UNKNOWN_PACKAGE, calls_query_method
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.library.lookup import method_capabilities
from kilnfmt.languages.python.library.table import (
    A_FILE,
    A_PATH,
    A_SERVER,
    A_URL,
    INTERPRETER_ATTRIBUTES,
    PATH_KEYWORDS,
    PICKLES,
)
from kilnfmt.languages.python.signatures import Function
from kilnfmt.review.facts import DORMANT
from kilnfmt.review.languages.python_names import Names, assigned_names, library_for
from kilnfmt.review.languages.python_unreached import unreached_in
from kilnfmt.review.support import CodeUse, Entry, HostNames

# Each column costs a pass over its line, and no report lists this many.
_USES_PER_KIND = 1000

_CODING = re.compile(r"[ \t\f]*#.*?coding[:=][ \t]*(?!utf[-_]?8|ascii|latin|iso-8859|cp125)([-\w.]+)", re.I)
_INTERPRETER_IN_TEXT = re.compile(rf"(?:^|\w\.)({'|'.join(sorted(INTERPRETER_ATTRIBUTES))})(?:$|[.\[}}])")
_TAKES_TEMPLATE = re.compile(r"jsonschema|Formatter|\.\s*v?format")
_ONLY_A_TYPE = re.compile(r"(?:[eE]rror(?:_\w+)?|Exception|[tT]imeout|Refused|Disconnected|Response)$")
_ONLY_LOOK = {f"builtins.{name}" for name in ("getattr", "hasattr", "dir", "isinstance", "print", "repr")}
_TAKE_LEVELS = ("basicConfig", "getLogger", "StreamHandler", "FileHandler")
_GETTERS = {"operator.attrgetter", "operator.methodcaller"}
DEPEND_ON_ARGUMENTS = {
    *_GETTERS,
    *("builtins.getattr", "builtins.vars", "builtins.locals", "yaml.load", "yaml.load_all"),
    "sys.modules.get",
}
"""The functions that are listed with a capability, and that a call may show to be harmless."""


class _Found(NamedTuple):
    node: ast.AST
    kind: str
    detail: str


def uses(text: str, provided: Collection[str], host: HostNames, entry: Entry) -> Iterator[CodeUse]:
    code = PythonCode(Source("", "", text), compiles=False)  # It may be only a function's body.
    if fault := code.fault:
        trouble = "was not read" if fault.needs else "does not parse"
        yield CodeUse(DYNAMIC_CODE, fault.line, fault.column, f"code that {trouble} ({fault.message})")
        return
    names = Names(code, library_for(host, provided))
    found = list(named_uses(names, provided, host))
    # With no capability, no query, no template and no other tool, a value has nowhere to go.
    if found or calls_query_method(text) or _TAKES_TEMPLATE.search(text) or _may_call_tools(names, host):
        yield from _with_facts(found, names, provided, host, entry)


def _with_facts(
    named: list[tuple[ast.AST, CodeUse]],
    names: Names,
    provided: Collection[str],
    host: HostNames,
    entry: Entry,
) -> Iterator[CodeUse]:
    """Code that no call reaches may use the same helpers, so values are followed without it and with it."""
    from kilnfmt.review.flows.engine import python_facts

    statements, why = unreached_in(names.code, entry)
    apart = set(walk(list[ast.AST](statements), ast.iter_child_nodes))
    if (
        any(use.kind == DYNAMIC_CODE and node not in apart for node, use in named)
        or len(named) >= _USES_PER_KIND
    ):
        statements, apart = [], set()  # Anything may be called, or a live use may have been left out.
    if any(use.kind == UNKNOWN_PACKAGE for _, use in named):
        why = DORMANT  # It could call anything, and may be the tool's own module.
    yield from (use._replace(unreached=why) if node in apart else use for node, use in named)
    reached = python_facts(names, provided, host, entry, statements)
    yield from reached
    if statements:
        known = {(use.kind, use.detail, use.words) for use in reached}
        for use in python_facts(names, provided, host, entry):
            if (use.kind, use.detail, use.words) not in known:
                yield use._replace(unreached=why)


def named_uses(
    names: Names, provided: Collection[str], host: HostNames, *, by_use: bool = False
) -> Iterator[tuple[ast.AST, CodeUse]]:
    """The capabilities that names give, each with its node.

    With `by_use`, an unknown package counts wherever it is used too, and no place is left out.
    """
    module = names.code.module
    yield from ((module, use) for use in _odd_encodings(names.code))
    if not names.settled:
        give_up("it has more aliases than kilnfmt follows")
        yield module, CodeUse(DYNAMIC_CODE, 1, 1, "more aliases than kilnfmt follows")
    found = _capabilities(names, provided, host)
    if by_use:
        found += _unknown_names(names, provided)
    yield from _located(names, found, None if by_use else _USES_PER_KIND)


def _unknown_names(names: Names, provided: Collection[str]) -> Iterator[_Found]:
    """Those within functions, since the import already counts for the top level."""
    for node in names.code.nodes(ast.Name):
        whole: ast.AST = node
        while names.meanings(whole) and isinstance(above := names.code.parent(whole), ast.Attribute):
            whole = above
        for name in sorted(names.meanings(whole)):
            is_unknown = names.library.kind_of(name) is None and _package(name) not in provided
            if is_unknown and names.code.function_around(node) and not names.code.is_annotation(node):
                yield _Found(node, _kind_of_unknown(name), f"{name}, which kilnfmt does not know")


def _kind_of_unknown(name: str) -> str:
    """Some of Python's own modules that are not listed, such as `trace`, run what they are given."""
    return DYNAMIC_CODE if _package(name) in sys.stdlib_module_names else UNKNOWN_PACKAGE


def _odd_encodings(code: PythonCode) -> Iterator[CodeUse]:
    for number, line in enumerate(code.lines[:2], 1):
        if coding := _CODING.match(line):
            detail = f"the encoding {coding[1]}, in which the text is other code"
            yield CodeUse(DYNAMIC_CODE, number, 1, detail)


def _may_call_tools(names: Names, host: HostNames) -> bool:
    packages = {_package(proxy) for proxy in host.proxies}
    return any(_package(name) in packages for _, name in names.imports)


def _package(dotted: str) -> str:
    return dotted.partition(".")[0]


def _capabilities(names: Names, provided: Collection[str], host: HostNames) -> list[_Found]:
    packages = _packages_in_use(names)
    found = [
        *_references(names),
        *_attributes(names, packages, host.own_files),
        *_interpreter_in_strings(names.code),
        *_methods_given_a_path(names, packages),
        *_capabilities_from_arguments(names),
    ]
    return [*found, *_imports(names, provided, {each.kind for each in found})]


def _located(names: Names, found: list[_Found], most: int | None) -> Iterator[tuple[ast.AST, CodeUse]]:
    """The first `most` of each kind, each with its line and column."""
    in_order = sorted(found, key=lambda each: (each.kind, _position(each.node)))
    for _, of_one_kind in groupby(in_order, key=lambda each: each.kind):
        for each in islice(of_one_kind, most):
            line, offset = _position(each.node)
            column = character_offset(names.code.lines[line - 1], offset) + 1
            yield each.node, CodeUse(each.kind, line, column, each.detail, _words(names, each))


def _position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 1), getattr(node, "col_offset", 0)


def _words(names: Names, found: _Found) -> str:
    if found.kind == UNKNOWN_PACKAGE:
        imported = found.detail.removeprefix("import of ").partition(",")[0]
        return names.library.unknown_package(imported)
    if found.kind != NETWORK:
        return ""
    around = names.code.ancestors(found.node)
    is_caught = any(child is getattr(above, "type", None) for above, child in around)
    is_type = is_caught or _ONLY_A_TYPE.search(found.detail) or names.code.is_annotation(found.node)
    return f"mentions {found.detail}" if is_type else ""


def _imports(names: Names, provided: Collection[str], seen: set[str]) -> Iterator[_Found]:
    """Importing runs a module. A known one is reported only if no use of it says the same."""
    for alias, dotted in names.imports:
        # `mystery.types` may well be Python's own `types`, but importing it still runs `mystery`.
        written = names.written(alias)
        name = (written if names.library.kind_of(written) is None else dotted).removesuffix(".*")
        kind = names.library.kind_of(name)
        if kind is None and _package(name) not in provided:
            yield _Found(alias, _kind_of_unknown(name), f"import of {name}, which kilnfmt does not know")
        elif isinstance(names.code.evaluated_in(alias), ast.ClassDef):
            yield _Found(alias, DYNAMIC_CODE, f"{name}, kept in a class")
        elif kind and kind not in seen and name not in names.library.namespaces:
            yield _Found(alias, kind, f"import of {name}")


def _references(names: Names) -> Iterator[_Found]:
    for node_type in (ast.Name, ast.Attribute, ast.Call, ast.Subscript):
        for node in filter(names.meanings, names.code.nodes(node_type)):
            for name in sorted(names.meanings(node)):
                if found := _reference(names, node, name):
                    yield found


def _reference(names: Names, node: ast.AST, name: str) -> _Found | None:
    """The capability, if any, that `node` gives by standing for `name`."""
    kind = names.library.kind_of(name)
    if kind is None and isinstance(node, ast.Subscript | ast.Call) and _is_look_up(names, node):
        return _Found(node, _kind_of_unknown(name), f"import of {name}, which kilnfmt does not know")
    if kind is None:
        return None  # Reported at its import, or reviewed in its own right.
    if name in names.library.namespaces or (not kind and names.is_module(name)):
        if name != "pathlib.Path" and _is_module_passed_on(names, node):
            return _Found(node, DYNAMIC_CODE, f"the module {name}, used as a value")
    elif kind and (detail := _detail_of_use(names, node, name)):
        return _Found(node, kind, detail)
    return None


def _is_module_passed_on(names: Names, node: ast.AST) -> bool:
    value, above = _outermost(names.code, node)
    return not _takes_member(names, value, above) and _escapes(names, value, above)


def _takes_member(names: Names, value: ast.AST, above: ast.AST | None) -> bool:
    return isinstance(above, ast.Attribute) or _is_literal_getattr(names, above, value)


def _detail_of_use(names: Names, node: ast.AST, name: str) -> str | None:
    value, above = _outermost(names.code, node)
    if name.startswith("sys.modules") and _is_constant_look_up(names, value):
        return None  # What is done with that module decides.
    if name != "sys.modules" and _takes_member(names, value, above):
        return None  # The member decides.
    shown = name.removeprefix("builtins.")
    if isinstance(above, ast.Call) and above.func is value:
        return _detail_of_call(names, shown, above)
    return shown


def _is_look_up(names: Names, node: ast.Subscript | ast.Call) -> bool:
    table = node.func if isinstance(node, ast.Call) else node.value
    return not names.meanings(table).isdisjoint(("sys.modules", "sys.modules.get"))


def _is_constant_look_up(names: Names, table: ast.AST) -> bool:
    """As in `"numpy" in sys.modules`, `sys.modules["json"]` and `.get("json")`."""
    match names.code.parent(table):
        case ast.Attribute(attr="get") as method:
            return _is_constant_look_up(names, method)
        case ast.Compare(key, [ast.In() | ast.NotIn()]):
            return string_in(key) is not None
        case ast.Subscript(ctx=ast.Load()) | ast.Call() as look_up:
            return bool(names.meanings(look_up))
    return False


def _detail_of_call(names: Names, name: str, call: ast.Call) -> str | None:
    """Why a function that is listed with a capability has it here. None if the call is harmless."""
    if name == "getattr":
        is_named = _is_literal_getattr(names, call, None) or _names_looped_over(names, call)
        is_harmless = is_named or _is_log_level(names, call) or _passes_attribute_on(names, call)
        return None if is_harmless else "getattr with a computed name"
    if name in _GETTERS:
        return None if _names_only_literals(name, call) else f"{name} with a computed name"
    if name in ("vars", "locals"):
        return name if _exposes_modules(names, name, call) else None
    if name in ("yaml.load", "yaml.load_all"):
        return None if _has_safe_loader(names, call) else name
    return name


def _passes_attribute_on(names: Names, call: ast.Call) -> bool:
    """As a proxy's `__getattr__` does. The name is then written elsewhere, since to call that is dynamic."""
    method = names.code.scope(call)
    if not isinstance(method, Function) or method.name != "__getattr__" or method.decorator_list:
        return False
    if names.code.uses("__getattr__") or not isinstance(names.code.scope(method), ast.ClassDef):
        return False
    match call.args:
        case [ast.Attribute() as held, name] if not names.meanings(held):
            return names.code.visible_bindings(name) == method.args.args[1:2] != []
    return False


def _is_log_level(names: Names, call: ast.Call) -> bool:
    """Whether what `getattr(logging, name)` gives goes straight back to `logging`, and nowhere else."""
    match names.code.parent(call):
        case ast.keyword(arg="level") as keyword:
            taker = names.code.parent(keyword)
        case ast.Call(ast.Attribute(logger, "setLevel")):
            taker = names.code.assigned_value(logger) if isinstance(logger, ast.Name) else logger
        case _:
            return False
    meanings = [names.meanings(each) for each in (*call.args[:1], getattr(taker, "func", call))]
    return meanings in [[{"logging"}, {f"logging.{name}"}] for name in _TAKE_LEVELS]


def _names_only_literals(getter: str, call: ast.Call) -> bool:
    attributes = call.args if getter == "operator.attrgetter" else call.args[:1]
    return bool(attributes) and all(map(string_in, attributes))


def _exposes_modules(names: Names, name: str, call: ast.Call) -> bool:
    if name == "vars" and call.args:
        return False  # Given a module, it is reported as that module's use as a value.
    scope = names.code.evaluated_in(call)
    return not isinstance(scope, Function) or scope in names.holding_modules


def _has_safe_loader(names: Names, call: ast.Call) -> bool:
    others = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
    return len(others) == 1 and names.meanings(others[0]) in ({"yaml.SafeLoader"}, {"yaml.CSafeLoader"})


def _packages_in_use(names: Names) -> list[str]:
    dotted = {name for _, name in names.imports}
    for node in names.code.nodes(ast.Attribute):
        dotted |= names.meanings(node)
    return sorted({_package(name) for name in dotted})


def _attributes(names: Names, packages: list[str], own_files: Collection[str]) -> Iterator[_Found]:
    """What an attribute's name alone gives away, on an object that is not known."""
    methods = method_capabilities(only_with_path=False)
    packages = [package for package in packages if package in methods]
    for node, attribute in _attribute_names(names):
        if attribute in INTERPRETER_ATTRIBUTES:
            yield _Found(node, DYNAMIC_CODE, f"{attribute}, which leads into the interpreter")
        elif attribute == "__dict__" and _is_table_of_code(names, node):
            yield _Found(node, DYNAMIC_CODE, "a look-up in __dict__")
        elif _may_be_any_method(names, node) and not _reads_own_file(names, node, own_files):
            for package in packages:
                if kind := methods[package].get(attribute):
                    yield _Found(node, kind, f".{attribute}() of {package}")


def _attribute_names(names: Names) -> Iterator[tuple[ast.AST, str]]:
    """Each place that takes an attribute, in any syntax."""
    code = names.code
    yield from ((node, node.attr) for node in code.nodes(ast.Attribute))
    yield from ((node, node.id) for node in code.nodes(ast.Name) if node.id in ("__loader__", "__spec__"))
    for pattern in code.nodes(ast.MatchClass):
        yield from ((pattern, name) for name in pattern.kwd_attrs)
    yield from ((alias, alias.name) for alias, _ in names.imports if alias.name in INTERPRETER_ATTRIBUTES)
    for call in code.nodes(ast.Call):
        yield from ((call, step) for step in _names_given_to_getter(names, call))


def _names_given_to_getter(names: Names, call: ast.Call) -> list[str]:
    if not names.meanings(call.func) & {"builtins.getattr", *_GETTERS}:
        return []
    texts = [*map(string_in, call.args[:2]), *_names_looped_over(names, call)]
    return [step for text in texts if text for step in text.split(".")]


def _names_looped_over(names: Names, call: ast.Call) -> list[str]:
    """For `getattr(thing, name)`, all that `name` can be, if only loops over literal strings set it."""
    match call.args:
        case [thing, ast.Name() as name, *_] if not (isinstance(thing, ast.Starred) or names.meanings(thing)):
            if isinstance(names.code.owner(name), ast.Module | ast.ClassDef):
                return []  # It could be set from anywhere.
            loops = map(names.code.parent, names.code.visible_bindings(name))
            lists = [getattr(getattr(loop, "iter", None), "elts", [None]) for loop in loops]
            texts = [string_in(item) or "" for items in lists for item in items]
            return texts if all(texts) else []
    return []


def _may_be_any_method(names: Names, node: ast.AST) -> bool:
    """The classes of these two modules are harmless by name, though some of their methods are not."""
    meanings = names.meanings(node)
    return not meanings or any(name.startswith(("pathlib.", "string.")) for name in meanings)


def _reads_own_file(names: Names, node: ast.AST, own_files: Collection[str]) -> bool:
    """As `Path(__file__).with_name("settings.json").read_text` does."""
    if not isinstance(node, ast.Attribute) or not node.attr.startswith("read_"):
        return False
    match node.value:
        case ast.Call(ast.Attribute(ast.Call(kind, [ast.Name("__file__")], []), "with_name"), [name], []):
            return names.meanings(kind) == {"pathlib.Path"} and string_in(name) in own_files
    return False


def _interpreter_in_strings(code: PythonCode) -> Iterator[_Found]:
    """A format string can take attributes too."""
    for constant in code.nodes(ast.Constant):
        if attribute := _INTERPRETER_IN_TEXT.search(string_in(constant) or ""):
            yield _Found(constant, DYNAMIC_CODE, f"{attribute[1]}, which leads into the interpreter")


def _methods_given_a_path(names: Names, packages: list[str]) -> Iterator[_Found]:
    methods = method_capabilities(only_with_path=True)
    packages = [package for package in packages if package in methods]
    for call in names.code.nodes(ast.Call):
        if not isinstance(call.func, ast.Attribute) or names.meanings(call.func):
            continue
        for package in packages:
            kind = methods[package].get(call.func.attr)
            if kind and _may_be_given_a_path(call):
                yield _Found(call, kind, f".{call.func.attr}() of {package}")


def _may_be_given_a_path(call: ast.Call) -> bool:
    return len(call.args) == 1 or any(keyword.arg in PATH_KEYWORDS for keyword in call.keywords)


def _capabilities_from_arguments(names: Names) -> Iterator[_Found]:
    for call in names.code.nodes(ast.Call):
        for name in sorted(names.meanings(call.func)):
            row = names.library.conditional_row(name)
            if row.capability and _IS_GIVEN[row.only_with](call):
                yield _Found(call, row.capability, f"{name} with {row.only_with}")


def _is_given_file(call: ast.Call) -> bool:
    return any(keyword.arg in ("filename", None) for keyword in call.keywords)


def _is_given_pickles(call: ast.Call) -> bool:
    return len(call.args) > 2 or any(keyword.arg == "allow_pickle" for keyword in call.keywords)


def _is_given_url(call: ast.Call) -> bool:
    if not call.args:
        return False
    start = call.args[0]
    if isinstance(start, ast.JoinedStr) and start.values:
        start = start.values[0]
    return re.match(r"\w+://", string_in(start) or "") is not None


_IS_GIVEN: dict[str, Callable[[ast.Call], bool]] = {
    A_FILE: _is_given_file,
    A_PATH: lambda call: bool(call.args) or any(keyword.arg in ("path", None) for keyword in call.keywords),
    A_SERVER: lambda call: bool(call.args or call.keywords),
    A_URL: _is_given_url,
    PICKLES: _is_given_pickles,
}


def _outermost(code: PythonCode, node: ast.AST) -> tuple[ast.AST, ast.AST | None]:
    """The widest expression that may have `node` as its value, and what is above that."""
    above = code.parent(node)
    while isinstance(above, ast.BoolOp | ast.IfExp) and node is not getattr(above, "test", None):
        node, above = above, code.parent(above)
    return node, above


def _escapes(names: Names, value: ast.AST, above: ast.AST | None) -> bool:
    """Whether a module goes somewhere that is not followed."""
    if isinstance(above, ast.Assign | ast.AnnAssign):
        followed = len(assigned_names(above, value)) == len(getattr(above, "targets", [None]))
        return not followed or isinstance(names.code.evaluated_in(above), ast.ClassDef)
    if isinstance(above, ast.Call):
        called = names.meanings(above.func)
        return not (called and called <= _ONLY_LOOK and above.args[:1] == [value])
    if isinstance(above, ast.Compare):
        return not all(isinstance(operator, ast.Is | ast.IsNot) for operator in above.ops)
    return not isinstance(above, ast.Expr | ast.If | ast.IfExp | ast.UnaryOp)


def _is_literal_getattr(names: Names, call: ast.AST | None, owner: ast.AST | None) -> bool:
    if not isinstance(call, ast.Call) or "builtins.getattr" not in names.meanings(call.func):
        return False
    if len(call.args) < 2 or isinstance(call.args[0], ast.Starred):
        return False
    return string_in(call.args[1]) is not None and owner in (None, call.args[0])


def _is_table_of_code(names: Names, node: ast.AST) -> bool:
    """An instance's `__dict__` is its data. A module's, or one indexed by a computed key, is a getattr."""
    match names.code.parent(node):
        case ast.Subscript(slice=key, ctx=ast.Load()) if string_in(key) is None:
            return True
    return bool(names.meanings(node))
