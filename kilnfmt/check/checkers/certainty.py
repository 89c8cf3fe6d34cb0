"""Tell mypy's complaints that are certain from those that it merely cannot rule out."""

import ast
import re

from kilnfmt.check.checkers.type_names import clashes, is_concrete, members
from kilnfmt.check.shadow import Diagnostic, ShadowFile
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.models import model_of
from kilnfmt.languages.python.paths import always_runs, holds, is_handled, own_function, start_of
from kilnfmt.languages.python.signatures import Function

_GIVEN_AND_EXPECTED = re.compile(
    r"(?:incompatible (?:item )?type|got|(?:expression|default) has type) "
    r'"?(?:List\[)?(?P<given>[^"]+?)"?[;,] '
    r'(?:expected|\w+ has type) "?(?:List\[)?(?P<expected>[^"]+)'
)
_TYPES = {
    "attr-defined": r'^"([^"]+)" has no',
    "call-overload": r'(?:argument types? |, )"([^"]+)"',
    "index": r'(?:of type |index type | for |assignment \()"([^"]+)"',
    "misc": r'(?:^|actual type |not )"([^"]+)"',
    "operator": r'(?:^|\(| and )"([^"]+)"',
    "type-var": r'cannot be "([^"]+)"',
}
# Their stubs say just what they take. Elsewhere a port may well be a string, or a name be bytes.
_STRICT = re.compile(
    r"(?:asyncio|base64|datetime|hashlib|hmac|json|math|os\.path|pathlib|random|re|textwrap|time|urllib\.parse|yaml)"
    r"\.[\w.]+|\w+"
)
_ANY_OF_THEM = ("TypeError", "AttributeError", "ImportError", "ModuleNotFoundError")


def is_certain(shadow: ShadowFile, node: ast.AST, said: Diagnostic) -> bool:
    """Whether the line raises when it is reached, or plainly contradicts an annotation."""
    code, pair = shadow.code, _GIVEN_AND_EXPECTED.search(said.message)
    is_clash = pair is not None and clashes(pair["given"], pair["expected"])
    call = _call_at(code, node, said)
    is_about_a_key = said.code == "dict-item" or (said.code == "index" and ' for "dict[' in said.message)
    if code.is_annotation(node) or is_about_a_key or _has_a_stand_in(code, call.func if call else node):
        return False
    if said.code == "return-value":
        return _never_returns_what_it_says(shadow, code.scope(node))
    if said.code == "assignment":
        return is_clash
    if call and (model := model_of(code, call.func)):
        # pydantic converts values, ignores other keywords, and has defaults and aliases that mypy misses.
        missing = re.match(r'Missing named argument "(\w+)"', said.message)
        if not (model.requires(missing[1]) if missing else "positional" in said.message):
            return False
    if is_handled(code, node, *_ANY_OF_THEM):
        return False
    types = [pair["given"]] if pair else re.findall(_TYPES.get(said.code, "(?!)"), said.message)
    types += re.findall(r'operands? is of type "([^"]+)"', said.note)
    types += re.findall(r'must be a mapping, not "([^"]+)"', said.message)
    if said.code == "union-attr" or "are unions" in said.note or any(len(members(t)) > 1 for t in types):
        is_strict = said.code not in ("arg-type", "call-overload") or _is_strict(code, call, said)
        return is_strict and _is_unchecked(shadow, said) and always_runs(code, node)
    if "None" in types and not always_runs(code, node):
        return False  # It may have been set in a way that mypy does not follow.
    if pair:
        is_fraction = pair["given"] == "float" and "SupportsIndex" in pair["expected"]
        is_own = said.code == "arg-type" and call is not None and own_function(code, call.func) is not None
        return (is_clash and is_own) or ((is_clash or is_fraction) and _is_strict(code, call, said))
    if said.code == "attr-defined" and types and types[0].startswith("type["):
        return code.dotted(node) is not None or _is_plain_class(shadow, types[0])
    if said.code == "attr-defined" and types:
        return _has_no_subclass(shadow, node, members(types[0])[0])
    if said.code == "call-overload" and not _is_strict(code, call, said):
        return False
    return all(is_concrete(type) or _is_plain_class(shadow, type) for type in types)


def _never_returns_what_it_says(shadow: ShadowFile, function: ast.AST | None) -> bool:
    """Working code often reports a failure in another form than its result, so one odd path is no proof."""
    if not isinstance(function, Function):
        return False
    pairs = (
        (said.place[0], _GIVEN_AND_EXPECTED.search(said.message))
        for said in shadow.diagnostics
        if said.code == "return-value"
    )
    lines = {line for line, pair in pairs if pair and clashes(pair["given"], pair["expected"])}
    return all(value.lineno in lines for value in shadow.code.returned(function))


def _has_a_stand_in(code: PythonCode, node: ast.AST) -> bool:
    """Whether it is an import with a fallback, such as None. mypy may see only the fallback."""
    bindings = code.visible_bindings(node) if isinstance(node, ast.Name) else []
    return {isinstance(binding, ast.alias) for binding in bindings} == {True, False}


def _call_at(code: PythonCode, node: ast.AST, said: Diagnostic) -> ast.Call | None:
    """The call that a complaint is about."""
    callee = re.search(r'(?:to|for|of) "(\w+)"', said.message)
    calls = [above for above in (node, *(a for a, _ in code.ancestors(node))) if isinstance(above, ast.Call)]
    named = (
        c for c in calls if callee and callee[1] in (getattr(c.func, "id", ""), getattr(c.func, "attr", ""))
    )
    is_about_a_call = said.code not in ("attr-defined", "union-attr", "operator", "index")
    return next(named, calls[0] if calls and not callee else None) if is_about_a_call else None


def _is_strict(code: PythonCode, call: ast.Call | None, said: Diagnostic) -> bool:
    """Whether what is called is a built-in, a method of one, or a function that takes only what it says."""
    if holder := re.search(r'"\w+" of "(\w+)"', said.message):
        return is_concrete(holder[1]) and holder[1] not in ("Session", "Client", "AsyncClient")
    is_join = call is not None and getattr(call.func, "attr", "") == "join"
    return is_join or (call is not None and _STRICT.fullmatch(code.dotted(call.func) or "") is not None)


def _is_unchecked(shadow: ShadowFile, said: Diagnostic) -> bool:
    """Whether the value at fault really comes in each form, and is used where it stands or by its name."""
    code, (line, column, width) = shadow.code, said.place
    node = code.node_at(line, column)
    for value in shadow.unchecked:
        above = code.parent(value)
        target = above.targets[0] if isinstance(above, ast.Assign) and isinstance(value, ast.Call) else None
        uses = code.uses(target.id) if isinstance(target, ast.Name) else []
        first = min(uses, key=start_of) if uses and code.assigned_value(uses[0]) is value else value
        is_marked = first.lineno == line and column <= first.col_offset + 1 < column + max(width, 1)
        if node and (is_marked or holds(code.parent(first) or first, node)) and _is_taken_bare(code, first):
            return True
    return False


def _is_taken_bare(code: PythonCode, value: ast.expr) -> bool:
    """Whether something is done with the value itself, rather than it being tested or stored."""
    above = code.parent(value)
    return isinstance(
        above,
        ast.Attribute | ast.Subscript | ast.BinOp | ast.Compare | ast.Call | ast.For | ast.comprehension,
    )


def _has_no_subclass(shadow: ShadowFile, node: ast.AST, name: str) -> bool:
    code = shadow.code
    if name in ("dict", "list", "tuple"):
        # What is annotated as one of these is often a subclass with more to it, as a parsed feed is.
        bindings = code.visible_bindings(node) if isinstance(node, ast.Name) else []
        is_promised = any(getattr(binding, "annotation", None) for binding in bindings)
        is_given = getattr(code.scope(node), "name", None) == code.entry_point
        is_extended = any(code.dotted(base) == name for c in code.nodes(ast.ClassDef) for base in c.bases)
        return not is_extended and (is_given or not is_promised)
    return is_concrete(name) or _is_plain_class(shadow, name)


def _is_plain_class(shadow: ShadowFile, type: str) -> bool:
    """Whether it is a class of this file or of the host, and nothing extends it."""
    code = shadow.code
    name = members(type.removeprefix("type[").removesuffix("]") if type.startswith("type[") else type)[0]
    is_open = code.uses("setattr") or code.attributes("__dict__") or "extra" in code.source.text
    is_base = any(isinstance(code.parent(use), ast.ClassDef) for use in code.uses(name))
    is_own = any(isinstance(node, ast.ClassDef) for node in code.bindings(name))
    return (is_own or name in shadow.host_classes) and not (is_open or is_base)
