"""What JavaScript can do, under Node and with what its host adds.

A name counts where it is written, called or not. A way into the global object that kilnfmt cannot follow
is dynamic code.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kilnfmt.languages.javascript.library import Library, library_with
from kilnfmt.languages.javascript.nodes import ACCESSES, Node
from kilnfmt.languages.javascript.scopes import NAME_NODES
from kilnfmt.languages.javascript.script import Script
from kilnfmt.languages.library import DYNAMIC_CODE, calls_query_method
from kilnfmt.review.support import CodeUse, Entry, HostNames

_CONSTRUCTOR = "`constructor`, which leads to `Function`"


class _Found(NamedTuple):
    node: Node
    kind: str
    detail: str


def uses(text: str, host: HostNames, entry: Entry) -> Iterator[CodeUse]:
    script = Script(text)
    library = library_with(host.rows, host.gateways)
    if script.fault:
        line, column, _ = script.fault.place
        yield CodeUse(DYNAMIC_CODE, line, column, f"code that does not parse ({script.fault.message})")
    found = [*_references(script, library), *_reflection(script), *_plain_this(script, library)]
    for node, kind, detail in found:
        line, column, _ = script.place(node)
        yield CodeUse(kind, line, column, detail, library.unknown_package(script.dotted(node) or ""))
    # With no capability and no query, a value has nowhere to go.
    if not script.fault and (found or calls_query_method(text)):
        from kilnfmt.review.flows.engine import javascript_facts

        yield from javascript_facts(script, library, host, entry)


def _references(script: Script, library: Library) -> Iterator[_Found]:
    for node in script.nodes(*NAME_NODES, *ACCESSES, "this", "import", "call_expression"):
        name = script.dotted(node)
        if name is None or (node.role == "name" and node.parent.type == "variable_declarator"):
            continue
        if name in ("require", "import", "module.require") and node.is_called:
            if script.loaded_module(node.wrapped.parent) is None:
                yield _Found(node, DYNAMIC_CODE, f"{name} with a computed name")
        elif name in library.gateways:
            yield from _gateway(script, library, node, name)
        elif node.type == "call_expression":
            yield from _loaded_module(library, node, name)
        else:
            yield from _listed_name(script, library, node, name)


def _gateway(script: Script, library: Library, node: Node, name: str) -> Iterator[_Found]:
    """One such as `process` that goes out of sight has all its capabilities, and may have any other."""
    if _member_taken(script, node) is not None or node.wrapped.parent.has("typeof"):
        return
    if _is_followed(script, node) or _is_bound(script, node):
        return
    yield _Found(node, DYNAMIC_CODE, f"{_shown(name)}, used in a way that kilnfmt cannot follow")
    for kind in library.kinds_of(name):
        if kind != DYNAMIC_CODE:
            yield _Found(node, kind, _shown(name))


def _loaded_module(library: Library, node: Node, name: str) -> Iterator[_Found]:
    detail = f"require of {_shown(name)}"
    if not library.kinds_of(name, known_only=True):
        detail += ", which kilnfmt does not know"
    for kind in library.kinds_of(name):
        yield _Found(node, kind, detail)


def _listed_name(script: Script, library: Library, node: Node, name: str) -> Iterator[_Found]:
    kinds = library.kinds_of(name, known_only=True)
    member = _member_taken(script, node)
    if member is not None and library.kinds_of(member, known_only=True) == kinds:
        return  # The member says the same, and more exactly.
    for kind in kinds:
        yield _Found(node, kind, _shown(name))


def _member_taken(script: Script, node: Node) -> str | None:
    """The whole name of the member that is taken of `node`, if one is and its name is known."""
    return script.dotted(node.wrapped.parent) if node.wrapped.role == "object" else None


def _shown(name: str) -> str:
    return name.replace("node:", "")


def _is_bound(script: Script, node: Node) -> bool:
    """As `this` is in `helpers.request.call(this, options)`."""
    if node.type != "this" or node.parent.type != "arguments" or node.parent.children[0] is not node:
        return False
    called = script.dotted(node.parent.parent["function"]) or ""
    return called.endswith((".call", ".bind")) and called.partition(".")[0] == "helpers"


def _is_followed(script: Script, node: Node) -> bool:
    """Whether the value goes straight into names that `Script.dotted` can see through."""
    declarator = node.wrapped.parent
    if script.scopes.is_name(node) and node in script.scopes.variable(node).declarations:
        return True
    if declarator.type != "variable_declarator":
        return False
    target = declarator["name"]
    names = [entry.field("value") or entry for entry in target.children] if target.children else [target]
    return all(script.dotted(name) is not None for name in names)


def _reflection(script: Script) -> Iterator[_Found]:
    """Ways to the `Function` constructor, or to a name, that do not spell it out."""
    for node in script.nodes("with_statement"):
        yield _Found(node, DYNAMIC_CODE, "a `with` statement, inside which a name may mean anything")
    entries = [entry for pattern in script.nodes("object_pattern") for entry in pattern.children]
    for node in (*script.nodes(*ACCESSES), *entries):
        if detail := _way_to_constructor(script, node):
            yield _Found(node, DYNAMIC_CODE, detail)
    for node in script.nodes("arguments"):
        if any(script.string(argument) == "constructor" for argument in node.children):
            yield _Found(node, DYNAMIC_CODE, _CONSTRUCTOR)


def _way_to_constructor(script: Script, access: Node) -> str | None:
    key = script.key(access)
    above = access.wrapped.parent
    if key == "constructor":
        is_compared = above.has("==", "===", "!=", "!==")
        gives_its_name = above.type in ACCESSES and script.key(above) == "name"
        return None if is_compared or gives_its_name else _CONSTRUCTOR
    if key is None and access.is_called and above.is_called:
        return "a method with a computed name, whose result is called"
    return None


def _plain_this(script: Script, library: Library) -> Iterator[_Found]:
    """Outside strict mode, `this` in a function that is called plainly is the global object."""
    for node in script.nodes("this"):
        function = node.this_owner
        if function and "function" in function.type and function.parent.type != "pair":
            key = script.key(node.parent) if node.role == "object" else None
            if key is None or key in library.gateways or library.kinds_of(key):
                yield _Found(node, DYNAMIC_CODE, "`this` in a plain function, which may be the global object")
