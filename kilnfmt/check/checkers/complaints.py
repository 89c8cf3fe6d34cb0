"""Read one of mypy's complaints: which code it is about, and which types."""

import ast
import re

from kilnfmt.check.checkers.type_names import clashes, members
from kilnfmt.check.shadow import Diagnostic, ShadowFile
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import start_of
from kilnfmt.languages.python.scopes import bare_name

_GIVEN_AND_EXPECTED = re.compile(
    r"(?:incompatible (?:item )?type|got|(?:expression|default) has type) "
    r'"?(?:List\[)?(?P<given>[^"]+?)"?[;,] '
    r'(?:expected|\w+ has type) "?(?:List\[)?(?P<expected>[^"]+)'
)
# Where the other messages name the types at fault.
_TYPES = {
    "arg-type": r'mapping, not "([^"]+)"',
    "attr-defined": r'^"([^"]+)" has no',
    "call-overload": r'(?:argument types? |, )"([^"]+)"',
    "index": r'(?:of type |index type | for |assignment \()"([^"]+)"',
    "misc": r'(?:^|actual type |not )"([^"]+)"',
    "operator": r'(?:^|\(| and )"([^"]+)"',
    "type-var": r'cannot be "([^"]+)"',
}


def call_at(code: PythonCode, node: ast.AST, said: Diagnostic) -> ast.Call | None:
    """The call that a complaint is about: the one that it names, or else the one that is given `node`."""
    if said.code in ("attr-defined", "union-attr", "operator", "index"):
        return None
    calls = [(above, child) for above, child in code.ancestors(node) if isinstance(above, ast.Call)]
    for call, _ in calls:
        if is_named(code, call, said):
            return call
    if said.code == "call-arg":
        return None
    for call, child in calls:
        if child is not call.func:
            return call
    return None


def is_named(code: PythonCode, call: ast.Call, said: Diagnostic) -> bool:
    name = code.dotted(call.func) or bare_name(call.func) or "?"
    about_the_call = re.split(r" has incompatible type| matches argument type", said.message)[0]
    return f'"{name.rpartition(".")[2]}"' in about_the_call


def attribute_in(code: PythonCode, node: ast.AST, said: Diagnostic) -> ast.Attribute | None:
    """The look-up that is said to fail. mypy points at the start of its owner."""
    found = re.search(r'has no attribute "(\w+)"', said.message)
    for above in (node, *(above for above, _ in code.ancestors(node))):
        if found and isinstance(above, ast.Attribute) and above.attr == found[1]:
            return above
    return None


def missing_member(code: PythonCode, diagnostic: Diagnostic) -> tuple[str, str] | None:
    """The module and the name, if mypy says that the one lacks the other."""
    if found := re.search(r'module named "([\w.]+)\.(\w+)"', diagnostic.message):
        return found[1], found[2]
    if not (found := re.match(r'Module (?:"([\w.]+)" )?.* attribute "(\w+)"', diagnostic.message)):
        return None
    module, name = found.groups()
    if module:
        return module, name
    for node in code.attributes(name):
        if node.lineno == diagnostic.place[0] and (holder := code.dotted(node.value)):
            return holder, name
    return "", name


def is_about_arity(said: Diagnostic) -> bool:
    is_of_an_overload = said.message.startswith(("Too many positional", "Unexpected keyword"))
    return said.code == "call-arg" or is_of_an_overload or "multiple" in said.message


def given_and_expected(said: Diagnostic) -> tuple[str, str] | None:
    found = _GIVEN_AND_EXPECTED.search(said.message)
    return (found["given"], found["expected"]) if found else None


def is_clash(said: Diagnostic) -> bool:
    pair = given_and_expected(said)
    return pair is not None and clashes(*pair)


def types_at_fault(said: Diagnostic) -> list[str]:
    return re.findall(_TYPES[said.code], said.message) if said.code in _TYPES else []


def involves_a_union(shadow: ShadowFile, node: ast.AST, said: Diagnostic, types: list[str]) -> bool:
    lines = range(start_of(node)[0], said.place[0] + 1)
    if said.code == "union-attr" or not shadow.union_lines.isdisjoint(lines):
        return True
    return any(len(members(type)) > 1 for type in types)
