"""What a Code Tool uses that only a running n8n can give it, or that the `sandbox` profile lacks."""

import ast
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from kilnfmt.core.graph import grouped
from kilnfmt.formats.n8n.check.runner_python import imports
from kilnfmt.formats.n8n.facts import N8N_2, PYTHON_GLOBALS
from kilnfmt.languages.javascript.nodes import ACCESSES, FUNCTIONS, Node
from kilnfmt.languages.javascript.script import Script
from kilnfmt.languages.python.code import PythonCode

Found = Iterator[tuple[Node, str]]

_TIMERS = ("setTimeout", "setInterval", "setImmediate", "clearTimeout", "clearInterval", "clearImmediate")
_NETWORK = ("helpers", "$helpers", "fetch", "XMLHttpRequest", "WebSocket", "EventSource", "axios", "$http")
_NEED_LOCALES = ("toLocaleString", "toLocaleDateString", "toLocaleTimeString", "localeCompare")


class Need(NamedTuple):
    shown: str
    """As the code writes it, such as "$('Prices')"."""
    line: int

    def __str__(self) -> str:
        return f"`{self.shown}` (line {self.line})"


def script_needs(script: Script) -> list[Need]:
    """Everything outside the language itself, `query` and `console`, unless n8n is known to lack it too."""
    found = [n for n in unbound_names(script) if n.text not in N8N_2.portable and n.text not in N8N_2.absent]
    found += [node for node in script.nodes("this") if node.this_owner is None]
    found += script.nodes("import")
    found += [node for node in script.nodes(*ACCESSES) if _is_missing_global(script, node)]
    return _first_of_each([Need(_shown(node), script.place(node)[0]) for node in found])


def locale_needs(script: Script) -> list[Need]:
    """Methods that QuickJS has, but without the locale data that decides what Node makes of them."""
    found = [node for node in script.nodes(*ACCESSES) if script.key(node) in _NEED_LOCALES]
    return _first_of_each([Need(str(script.key(node)), script.place(node)[0]) for node in found])


def unbound_names(script: Script) -> Iterator[Node]:
    """Each read of a global that the script never sets, unless it first tests that there is one."""
    for name, variable in script.scopes.globals.items():
        is_tested = any(read.wrapped.parent.has("typeof") for read in variable.reads)
        is_set = any(write.parent.type != "augmented_assignment_expression" for write in variable.writes)
        if name in N8N_2.provided or not (is_tested or is_set):
            yield from variable.reads


def python_needs(code: PythonCode) -> list[Need]:
    found = [
        Need(name.id, name.lineno)
        for name in code.nodes(ast.Name)
        if name.id in PYTHON_GLOBALS and not code.visible_bindings(name)
    ]
    found += [
        Need(f"import {name}", n.lineno) for n, name in imports(code) if name in N8N_2.python_gone_modules
    ]
    return _first_of_each(found)


def global_name(script: Script, access: Node) -> str | None:
    """The global that `globalThis.name` or `this.name` reads."""
    return script.key(access) if script.dotted(access["object"]) in ("globalThis", "global", "this") else None


def _is_missing_global(script: Script, access: Node) -> bool:
    return access["object"].text == "globalThis" and script.key(access) in N8N_2.provided


def _shown(node: Node) -> str:
    """A name with enough of what follows it to say which node, module or helper is meant."""
    if node.is_called and node.text in ("$", "require", "import", "$items"):
        node = node.parent
    while node.role == "object" and re.fullmatch(r"this(\.helpers)?|helpers|\$node", node.text):
        node = node.parent
    text = " ".join(node.text.split())
    return text if len(text) <= 100 else f"{text[:97]}..."


def _first_of_each(needs: list[Need]) -> list[Need]:
    by_line = sorted(needs, key=lambda need: need.line)
    return [alike[0] for alike in grouped((need.shown, need) for need in by_line).values()]


def waiting(script: Script) -> Found:
    for node in script.nodes("await_expression", "for_in_statement", *FUNCTIONS):
        if node.has("await", "async"):
            yield node, "`await`" if node.has("await") else "`async` functions"
    for node in script.nodes(*ACCESSES):
        if node.is_called and script.key(node) in ("then", "catch", "finally"):
            yield node.children[-1], f"promises, so no `.{script.key(node)}()`"
    for node, name in reached(script, {"Promise", "queueMicrotask", *_TIMERS}):
        yield node, f"`{name}`"


def logging(script: Script) -> Found:
    for node, _ in reached(script, {"console"}):
        yield node, "`console`" if node.role != "object" else f"`console.{script.key(node.parent) or 'log'}`"


def network(script: Script) -> Found:
    for node, name in reached(script, _NETWORK):
        yield node, f"network, so no `{name}`"


def loading(script: Script) -> Found:
    yield from ((node, "`require`") for node, _ in reached(script, {"require", "module.require"}))
    yield from ((node, "`import()`") for node in script.nodes("import"))


def lacking(script: Script) -> Found:
    for find in (waiting, logging, network, loading):
        yield from find(script)


def reached(script: Script, names: Collection[str]) -> Found:
    """Where one of these globals is reached. Later uses through an alias are not listed again."""
    reads = [read for variable in script.scopes.globals.values() for read in variable.reads]
    entries = [entry for pattern in script.nodes("object_pattern") for entry in pattern.children]
    for node in (*reads, *script.nodes(*ACCESSES), *entries):
        name = script.dotted(node.field("value") or node) or ""
        if name in names and not node.parent.has("typeof"):
            yield node, name
