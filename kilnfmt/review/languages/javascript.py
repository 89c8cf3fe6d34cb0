"""What JavaScript can do, under Node and with what its host adds.

A name counts where it is written, called or not. A way into the global object that kilnfmt cannot follow
is dynamic code.
"""

from collections.abc import Iterator

from kilnfmt.languages.javascript.nodes import ACCESSES, Node
from kilnfmt.languages.javascript.scopes import NAME_NODES
from kilnfmt.languages.javascript.script import Script
from kilnfmt.review.languages.javascript_library import Library, library_of
from kilnfmt.review.support import DYNAMIC_CODE, Entry, HostNames, Use

_Found = Iterator[tuple[Node, str, str]]


def uses(text: str, host: HostNames, entry: Entry) -> Iterator[Use]:
    script, library = Script(text), library_of(host)
    if script.fault:
        line, column, _ = script.fault.place
        yield Use(DYNAMIC_CODE, line, column, f"code that does not parse ({script.fault.message})")
    found = [*_references(script, library), *_reflection(script, library)]
    for node, kind, detail in found:
        package = library.unknown_package(script.dotted(node) or "")
        yield Use(kind, *script.place(node)[:2], detail, package)
    if found and not script.fault:
        from kilnfmt.review.flows.engine import javascript_facts

        yield from javascript_facts(script, library, host, entry)


def _references(script: Script, library: Library) -> _Found:
    kinds_of = library.kinds_of
    for node in script.nodes(*NAME_NODES, *ACCESSES, "this", "import", "call_expression"):
        name = script.dotted(node)
        if name is None or (node.role == "name" and node.parent.type == "variable_declarator"):
            continue
        shown, above = name.replace("node:", ""), node.wrapped.parent
        is_owner = node.wrapped.role == "object" and script.dotted(above) is not None
        if name in ("require", "import", "module.require") and node.is_called:
            if script.loaded_module(above) is None:
                yield node, DYNAMIC_CODE, f"{name} with a computed name"
        elif name in library.gateways:
            if not (is_owner or above.has("typeof") or _is_followed(script, node) or _is_bound(script, node)):
                yield node, DYNAMIC_CODE, f"{shown}, used in a way that kilnfmt cannot follow"
                yield from ((node, kind, shown) for kind in kinds_of(name) if kind != DYNAMIC_CODE)
        elif node.type == "call_expression":
            for kind in kinds_of(name):
                unknown = kinds_of(name, known_only=True) == ()
                yield node, kind, f"require of {shown}" + ", which kilnfmt does not know" * unknown
        elif not is_owner or kinds_of(name, known_only=True) != kinds_of(
            script.dotted(above) or "", known_only=True
        ):
            yield from ((node, kind, shown) for kind in kinds_of(name, known_only=True))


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


def _reflection(script: Script, library: Library) -> _Found:
    """Ways to the `Function` constructor, or to a name, that do not spell it out."""
    for node in script.nodes("with_statement"):
        yield node, DYNAMIC_CODE, "a `with` statement, inside which a name may mean anything"
    entries = [entry for pattern in script.nodes("object_pattern") for entry in pattern.children]
    for node in (*script.nodes(*ACCESSES), *entries):
        key, above = script.key(node), node.wrapped.parent
        if key == "constructor":
            only_looks = above.has("==", "===", "!=", "!==") or (
                above.type in ACCESSES and script.key(above) == "name"
            )
            if not only_looks:
                yield node, DYNAMIC_CODE, "`constructor`, which leads to `Function`"
        elif key is None and node.is_called and above.is_called:
            yield node, DYNAMIC_CODE, "a method with a computed name, whose result is called"
    for node in script.nodes("arguments"):
        if any(script.string(argument) == "constructor" for argument in node.children):
            yield node, DYNAMIC_CODE, "`constructor`, which leads to `Function`"
    for node in script.nodes("this"):
        # Outside strict mode, `this` in a function that is called plainly is the global object.
        function = node.this_owner
        if function and "function" in function.type and function.parent.type != "pair":
            key = script.key(node.parent) if node.role == "object" else None
            if key is None or key in library.gateways or library.kinds_of(key):
                yield node, DYNAMIC_CODE, "`this` in a plain function, which may be the global object"
