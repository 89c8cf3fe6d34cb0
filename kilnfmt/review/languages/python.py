"""What Python code can do.

A name counts where it is written, called or not, so passing `os.system` around hides nothing. A module
that is passed around could be asked for anything, and counts as dynamic code.
"""

import ast
import re
import sys
from collections.abc import Collection, Iterator
from itertools import groupby, islice

from kilnfmt.core.giving_up import give_up
from kilnfmt.core.model import Source
from kilnfmt.core.places import character_offset
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.signatures import Function
from kilnfmt.review.languages import python_library as library
from kilnfmt.review.languages.python_names import Names, assigned_names
from kilnfmt.review.support import DYNAMIC_CODE, FILESYSTEM, NETWORK, UNKNOWN_PACKAGE, Entry, HostNames, Use

_Found = Iterator[tuple[ast.AST, str, str]]
"""Each node with its kind of capability and the detail."""

# Each column costs a pass over its line, and no report lists this many.
_USES_PER_KIND = 1000

_CODING = re.compile(r"[ \t\f]*#.*?coding[:=][ \t]*(?!utf[-_]?8|ascii|latin|iso-8859|cp125)([-\w.]+)", re.I)
_INSIDE_IN_TEXT = re.compile(rf"(?:^|\w\.)({'|'.join(sorted(library.INSIDES))})(?:$|[.\[}}])")
_ONLY_LOOK = {f"builtins.{name}" for name in ("getattr", "hasattr", "dir", "isinstance", "print", "repr")}
_GETTERS = {"operator.attrgetter", "operator.methodcaller"}


def uses(text: str, provided: Collection[str], host: HostNames, entry: Entry) -> Iterator[Use]:
    code = PythonCode(Source("", "", text))
    if (fault := code.fault) and (code := PythonCode(code.source, "async def body():")).fault:
        yield Use(
            DYNAMIC_CODE,
            fault.line,
            fault.column,
            f"code that {'was not read' if fault.needs else 'does not parse'} ({fault.message})",
        )
        return
    for number, line in enumerate(code.lines[:2], 1):
        if coding := _CODING.match(line):
            yield Use(DYNAMIC_CODE, number, 1, f"the encoding {coding[1]}, in which the text is other code")
    names = Names(code, library.library_of(host))
    if not names.settled:
        give_up("it has more aliases than kilnfmt follows")
        yield Use(DYNAMIC_CODE, 1, 1, "more aliases than kilnfmt follows")
    found = [*_references(code, names, provided), *_attributes(code, names), *_calls(code, names)]
    found += _imports(names, provided, {kind for _, kind, _ in found})
    found.sort(key=lambda use: (use[1], getattr(use[0], "lineno", 1), getattr(use[0], "col_offset", 0)))
    for _, uses_of_kind in groupby(found, key=lambda use: use[1]):
        for node, kind, detail in islice(uses_of_kind, _USES_PER_KIND):
            number = getattr(node, "lineno", 1)
            column = character_offset(code.lines[number - 1], getattr(node, "col_offset", 0)) + 1
            yield Use(kind, number, column, detail, _words(names, node, kind, detail))
    # With no capability and no other tool, a value has nowhere to go.
    if found or "xecute" in text or any(name.startswith(host.proxies) for _, name in names.imports):
        from kilnfmt.review.flows.engine import python_facts

        yield from python_facts(names, provided, host, entry)


def _words(names: Names, node: ast.AST, kind: str, detail: str) -> str:
    if kind == UNKNOWN_PACKAGE:
        return names.library.unknown_package(detail.split()[2][:-1])
    is_type = kind == NETWORK and (detail.endswith(("Error", "Exception")) or names.code.is_annotation(node))
    return f"mentions {detail}" * is_type


def _imports(names: Names, provided: Collection[str], seen: set[str]) -> _Found:
    """Importing runs a module. A known one is reported only if no use of it says the same."""
    for alias, dotted in names.imports:
        # `mystery.types` may well be Python's own `types`, but importing it still runs `mystery`.
        written = names.written(alias)
        name = (written if names.library.kind_of(written) is None else dotted).removesuffix(".*")
        kind, package = names.library.kind_of(name), name.partition(".")[0]
        if kind is None and package not in provided:
            # Some of Python's own modules that are not listed, such as `trace`, run what they are given.
            kind = DYNAMIC_CODE if package in sys.stdlib_module_names else UNKNOWN_PACKAGE
            yield alias, kind, f"import of {name}, which kilnfmt does not know"
        elif isinstance(names.code.evaluated_in(alias), ast.ClassDef):
            yield alias, DYNAMIC_CODE, f"{name}, kept in a class"
        elif kind and kind not in seen and name not in names.library.namespaces:
            yield alias, kind, f"import of {name}"


def _references(code: PythonCode, names: Names, provided: Collection[str]) -> _Found:
    for node in (n for kind in (ast.Name, ast.Attribute, ast.Call, ast.Subscript) for n in code.nodes(kind)):
        if not names.meanings(node):
            continue
        value, above = _outermost(code, node)
        is_owner = isinstance(above, ast.Attribute) or _is_literal_getattr(names, above, value)
        for name in sorted(names.meanings(node)):
            kind, shown = names.library.kind_of(name), name.removeprefix("builtins.")
            is_namespace = name in names.library.namespaces or (not kind and names.is_module(name))
            if kind is None:
                continue  # Reported at its import, or reviewed in its own right.
            if is_namespace:
                if not is_owner and name != "pathlib.Path" and _escapes(names, value, above):
                    yield node, DYNAMIC_CODE, f"the module {name}, used as a value"
            elif kind and (not is_owner or name == "sys.modules"):
                call = above if isinstance(above, ast.Call) and above.func is value else None
                if detail := _detail(names, shown, call):
                    yield node, kind, detail


def _detail(names: Names, name: str, call: ast.Call | None) -> str | None:
    """Why a name that is listed as a capability is one here; None if its arguments make it harmless."""
    if call is None:
        return name
    if name == "getattr":
        return None if _is_literal_getattr(names, call, None) else "getattr with a computed name"
    if name in _GETTERS:
        named = call.args if name == "operator.attrgetter" else call.args[:1]
        return None if named and all(map(string_in, named)) else f"{name} with a computed name"
    if name == "vars" and call.args:
        return None  # Given a module, it is reported as that module's use as a value.
    if name in ("vars", "locals") and isinstance(names.code.evaluated_in(call), Function):
        return name if names.code.evaluated_in(call) in names.holding_modules else None
    if name in ("yaml.load", "yaml.load_all"):
        loaders = [names.meanings(loader) for loader in (*call.args[1:], *(k.value for k in call.keywords))]
        return None if loaders in ([{"yaml.SafeLoader"}], [{"yaml.CSafeLoader"}]) else name
    return name


def _attributes(code: PythonCode, names: Names) -> _Found:
    """What an attribute's name alone gives away, on an object that is not known."""
    packages = {name.partition(".")[0] for _, name in names.imports}
    packages |= {
        name.partition(".")[0] for node in code.nodes(ast.Attribute) for name in names.meanings(node)
    }
    packages &= {package for package, _ in library.METHODS}
    named: list[tuple[ast.AST, str]] = [(node, node.attr) for node in code.nodes(ast.Attribute)]
    named += [(node, node.id) for node in code.nodes(ast.Name) if node.id in ("__loader__", "__spec__")]
    named += [(node, name) for node in code.nodes(ast.MatchClass) for name in node.kwd_attrs]
    named += [(alias, alias.name) for alias, _ in names.imports if alias.name in library.INSIDES]
    for call in code.nodes(ast.Call):
        if names.meanings(call.func) & {"builtins.getattr", *_GETTERS}:
            named += [
                (call, step) for text in map(string_in, call.args[:2]) for step in (text or "").split(".")
            ]
    for node, attribute in named:
        meanings = names.meanings(node)
        if attribute in library.INSIDES:
            yield node, DYNAMIC_CODE, f"{attribute}, which leads into the interpreter"
        elif attribute == "__dict__" and _is_table_of_code(code, names, node):
            yield node, DYNAMIC_CODE, "a look-up in __dict__"
        elif attribute.startswith("read_") and _is_own_file(names, getattr(node, "value", None)):
            continue
        elif not meanings or any(name.startswith(("pathlib.", "string.")) for name in meanings):
            for package in sorted(packages):
                if kind := library.METHODS.get((package, attribute)):
                    yield node, kind, f".{attribute}() of {package}"
    for constant in code.nodes(ast.Constant):
        if inside := _INSIDE_IN_TEXT.search(string_in(constant) or ""):
            yield constant, DYNAMIC_CODE, f"{inside[1]}, which leads into the interpreter"
    for call in code.nodes(ast.Call):
        if len(call.args) == 1 or any(keyword.arg in library.PATH_KEYWORDS for keyword in call.keywords):
            for package in sorted(packages & library.METHODS_WITH_A_PATH.keys()):
                method = getattr(call.func, "attr", None)
                if method in library.METHODS_WITH_A_PATH[package] and not names.meanings(call.func):
                    yield call, FILESYSTEM, f".{method}() of {package}"


def _is_own_file(names: Names, path: ast.AST | None) -> bool:
    match path:
        case ast.Call(ast.Attribute(ast.Call(kind, [ast.Name("__file__")], []), "with_name"), [name], []):
            return names.meanings(kind) == {"pathlib.Path"} and string_in(name) in names.library.own_files
    return False


def _calls(code: PythonCode, names: Names) -> _Found:
    """Functions that their arguments give a capability."""
    for call in code.nodes(ast.Call):
        keywords = {keyword.arg for keyword in call.keywords}
        for name in sorted(names.meanings(call.func)):
            first = call.args[0] if call.args else None
            start = string_in(first.values[0] if isinstance(first, ast.JoinedStr) and first.values else first)
            if name == "logging.basicConfig" and keywords & {"filename", None}:
                yield call, FILESYSTEM, "logging.basicConfig with a file"
            elif name == "numpy.load" and ("allow_pickle" in keywords or len(call.args) > 2):
                yield call, DYNAMIC_CODE, "numpy.load with pickles"
            elif name.startswith(("pandas.read_", "lxml.")) and re.match(r"\w+://", start or ""):
                yield call, NETWORK, f"{name} with a URL"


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


def _is_table_of_code(code: PythonCode, names: Names, node: ast.AST) -> bool:
    """An instance's `__dict__` is its data. A module's, or one indexed by a computed key, is a getattr."""
    above = code.parent(node)
    if (
        isinstance(above, ast.Subscript)
        and isinstance(above.ctx, ast.Load)
        and string_in(above.slice) is None
    ):
        return True
    return bool(names.meanings(node))
