"""Tell whether a function body can run off its end."""

from __future__ import annotations

from collections.abc import Callable

from kilnfmt.core.giving_up import give_up
from kilnfmt.languages.javascript.nodes import FUNCTIONS, Node
from kilnfmt.languages.javascript.script import Script
from kilnfmt.languages.javascript.syntax import LOOPS

Equals = Callable[[Node, Node], bool | None]
"""Whether two expressions are equal, if that is known."""

# The exits of a statement are this, "break" and "continue", the last two perhaps with a label.
_NEXT = "next"
_CONDITIONS = 300
_ONWARD = frozenset({_NEXT})
_NONE: frozenset[str] = frozenset()


def falls_off_end(script: Script, equals: Equals = lambda left, right: None) -> bool:
    """Whether some path through the script neither returns nor throws."""
    exits = _Flow(script, equals, set()).exits
    throwers = {
        function
        for function in script.nodes(*FUNCTIONS)
        if _NEXT not in exits.get(function["body"], _ONWARD)
        and not (script.returns(function) or function.has("*", "async"))
    }
    return _NEXT in (_Flow(script, equals, throwers).exits if throwers else exits)[script.root]


class _Flow:
    """The exits of each statement. `throwers` are the functions that never return."""

    def __init__(self, script: Script, equals: Equals, throwers: set[Node]) -> None:
        self._script = script
        self._equals = equals
        self._throwers = throwers
        self.exits: dict[Node, frozenset[str]] = {}
        # Inner statements come first, so that no nesting can exhaust Python's stack.
        for node in reversed(script.all):
            if node.type.endswith("_statement") or node.type in ("program", "statement_block"):
                self.exits[node] = self._exits_from(node)

    def _of(self, node: Node) -> frozenset[str]:
        return self.exits.get(node, _ONWARD)

    def _exits_from(self, node: Node) -> frozenset[str]:
        match node.type:
            case "return_statement" | "throw_statement":
                return _NONE
            case "break_statement" | "continue_statement":
                return frozenset({f"{node.keyword} {node['label'].text}".strip()})
            case "program" | "statement_block":
                return self._in_turn(node.children)
            case "expression_statement":
                return _NONE if self._always_throws(node.children[0]) else _ONWARD
            case "if_statement":
                return self._if(node)
            case "try_statement":
                return self._try(node)
            case "labeled_statement":
                return _caught(self._of(node["body"]), f"break {node['label'].text}")
            case "switch_statement":
                return _caught(self._switch(node), "break")
        return self._loop(node) if node.type in LOOPS else self._of(node["body"])

    def _always_throws(self, expression: Node) -> bool:
        called = self._script.scopes.followed(expression["function"])
        return expression.type == "call_expression" and called in self._throwers

    def _if(self, node: Node) -> frozenset[str]:
        holds = self._truth(node["condition"])
        taken = self._of(node["consequence"])
        otherwise = self._in_turn(node["alternative"].children)
        if holds is None:
            return taken | otherwise
        return taken if holds else otherwise

    def _try(self, node: Node) -> frozenset[str]:
        tried = self._of(node["body"])
        if handler := node.field("handler"):
            tried |= self._of(handler["body"])
        cleanup = self._of(node["finalizer"]["body"])
        return (cleanup - _ONWARD) | tried if _NEXT in cleanup else cleanup

    def _in_turn(self, statements: list[Node]) -> frozenset[str]:
        exits = _ONWARD
        for statement in statements:
            if _NEXT in exits:
                exits = (exits - _ONWARD) | self._of(statement)
        return exits

    def _loop(self, node: Node) -> frozenset[str]:
        condition = node["condition"]
        body = self._of(node["body"])
        again = {_NEXT, "continue", f"continue {node.parent['label'].text}"}
        exits = _caught(body - again, "break")
        is_endless = condition.type == "empty_statement" or self._truth(condition)
        reaches_test = node.type != "do_statement" or bool(body & again)
        return exits | _ONWARD if reaches_test and not is_endless else exits

    def _switch(self, node: Node) -> frozenset[str]:
        cases = node["body"].children
        matches = {case: self._equals(node["value"], case["value"]) for case in cases if case.field("value")}
        matched = True in matches.values()
        exits = _NONE
        for case in cases:
            if _NEXT in exits or matches.get(case, not matched) is not False:
                exits = (exits - _ONWARD) | self._in_turn(
                    [part for part in case.children if part.role == "body"]
                )
        return exits if matched or len(matches) < len(cases) else exits | _ONWARD

    def _truth(self, condition: Node, depth: int = 0) -> bool | None:
        node = condition.bare
        if node.type in ("true", "false") or node.text == "1":
            return node.type != "false"
        if node.type != "binary_expression":
            return None
        if depth > _CONDITIONS:
            give_up(f"a condition has more than {_CONDITIONS} parts")
            return None
        if node.has("===", "==", "!==", "!="):
            same = self._equals(node["left"], node["right"])
            return None if same is None else same == node.has("===", "==")
        if node.has("||", "&&"):
            return _truth_of_sides({self._truth(side, depth + 1) for side in node.children}, node.has("||"))
        return None


def _truth_of_sides(sides: set[bool | None], decisive: bool) -> bool | None:
    """`decisive` is the value with which one side settles the whole: true for `||`, false for `&&`."""
    if decisive in sides:
        return decisive
    return None if None in sides else not decisive


def _caught(exits: frozenset[str], jump: str) -> frozenset[str]:
    """The exits of the statement that is the target of `jump`."""
    return (exits - {jump}) | _ONWARD if jump in exits else exits
