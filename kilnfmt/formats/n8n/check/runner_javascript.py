"""Where a script counts on something that n8n 2's runner lacks, or holds back by default."""

from collections.abc import Iterator

from kilnfmt.formats.n8n.check.needs import Found, global_name, reached, unbound_names
from kilnfmt.formats.n8n.check.query_javascript import has_fallback
from kilnfmt.formats.n8n.facts import N8N_2
from kilnfmt.languages.javascript.nodes import ACCESSES, Node
from kilnfmt.languages.javascript.scopes import is_assigned
from kilnfmt.languages.javascript.script import Script

_CHOICES = ("if_statement", "ternary_expression", "binary_expression")


def absent_globals(script: Script) -> Found:
    """Each read of one, bare or as in `globalThis.fetch`, unless the script sets it or tests for it."""
    accesses = [(node, global_name(script, node) or "") for node in script.nodes(*ACCESSES)]
    prepared = _prepared_for(script, accesses)
    reads = [(read, read.text) for read in unbound_names(script)]
    for node, name in (*reads, *accesses):
        if name in N8N_2.absent and name not in prepared:
            yield node, name


def _prepared_for(script: Script, accesses: list[tuple[Node, str]]) -> set[str | None]:
    """The globals that the script sets, tests for or has a fallback for."""
    names: set[str | None] = {name for node, name in accesses if is_assigned(node) or has_fallback(node)}
    return names | {
        script.string(test["left"]) for test in script.nodes("binary_expression") if test.has("in")
    }


def missing_helpers(script: Script) -> Found:
    for node in script.nodes(*ACCESSES):
        is_helper = node.is_called and script.dotted(node["object"]) == "helpers"
        if is_helper and (key := script.key(node)) and key not in N8N_2.helpers:
            yield node, f"helpers.{key}"


def refused_uses(script: Script) -> Found:
    """Each with a phrase for what is held back."""
    for node, name in reached(script, N8N_2.refused | N8N_2.disabled):
        module = script.loaded_module(node.wrapped.parent) if node.is_called else None
        yield node, f"the module `{module}`" if module else f"`{name}`"
    yield from ((node, "`import()`") for node in script.nodes("import"))


def input_members(script: Script) -> Iterator[tuple[Node, str, bool]]:
    """What the script takes from `$input`: the place, the key, and whether it can do without."""
    for node in script.nodes(*ACCESSES):
        if script.dotted(node["object"]) == "$input" and (key := script.key(node)):
            yield node, key, has_fallback(node)
    for pattern in script.nodes("object_pattern"):
        if script.dotted(pattern) != "$input":
            continue
        for entry in pattern.children:
            if key := script.key(entry):
                yield entry, key, (entry.field("value") or entry).type.endswith("assignment_pattern")


def may_be_harmless(script: Script, node: Node) -> bool:
    """Whether a throw here may be caught, or may lie in code that is meant for another host or never runs."""
    if any(_is_guarded_by_parent(below) for below in (node, *node.ancestors())):
        return True
    if (function := node.function) is None:
        return False
    name = function.field("name") or function.parent["name"]
    is_unused = script.scopes.is_name(name) and not script.scopes.variable(name).reads
    is_method = function.type == "method_definition" or function.parent.type == "pair"
    return is_unused or is_method or bool(script.nodes("catch_clause"))


def _is_guarded_by_parent(node: Node) -> bool:
    """Whether it is the body of a `try` that catches, or a branch of a test with `typeof`."""
    above = node.parent
    if above.type == "try_statement":
        return node.role == "body" and above.field("handler") is not None
    if above.type not in _CHOICES:
        return False
    test = above.field("condition") or above.field("left")
    return test is not None and test is not node and b"typeof" in test.encoded[:200]
