"""Find what the `sandbox` profile lacks. Each function yields the places, with what is lacking there."""

from collections.abc import Collection, Iterator

from kilnfmt.formats.n8n.names import NETWORK_GLOBALS, TIMERS
from kilnfmt.languages.javascript.nodes import ACCESSES, FUNCTIONS, Node
from kilnfmt.languages.javascript.script import Script

Found = Iterator[tuple[Node, str]]


def waiting(script: Script) -> Found:
    for node in script.nodes("await_expression", "for_in_statement", *FUNCTIONS):
        if node.has("await", "async"):
            yield node, "`await`" if node.has("await") else "`async` functions"
    for node in script.nodes(*ACCESSES):
        if node.is_called and script.key(node) in ("then", "catch", "finally"):
            yield node.children[-1], f"promises, so no `.{script.key(node)}()`"
    for node, name in _globals(script, {"Promise", "queueMicrotask", *TIMERS}):
        yield node, f"`{name}`"


def logging(script: Script) -> Found:
    for node, _ in _globals(script, {"console"}):
        yield node, "`console`" if node.role != "object" else f"`console.{script.key(node.parent) or 'log'}`"


def network(script: Script) -> Found:
    for node, name in _globals(script, {"helpers", "$helpers", *NETWORK_GLOBALS}):
        yield node, f"network, so no `{name}`"


def loading(script: Script) -> Found:
    yield from ((node, "`require`") for node, _ in _globals(script, {"require", "module.require"}))
    yield from ((node, "`import()`") for node in script.nodes("import"))


def lacking(script: Script) -> Found:
    for find in (waiting, logging, network, loading):
        yield from find(script)


def _globals(script: Script, names: Collection[str]) -> Found:
    """Where one of these globals is reached. Later uses through an alias are not listed again."""
    reads = [read for variable in script.scopes.globals.values() for read in variable.reads]
    entries = [entry for pattern in script.nodes("object_pattern") for entry in pattern.children]
    for node in (*reads, *script.nodes(*ACCESSES), *entries):
        if (name := script.dotted(node.field("value") or node) or "") in names and not node.parent.has(
            "typeof"
        ):
            yield node, name
