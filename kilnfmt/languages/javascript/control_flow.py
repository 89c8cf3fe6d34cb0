"""Tell whether a function body can run off its end."""

from __future__ import annotations

from collections.abc import Callable

from kilnfmt.core.giving_up import give_up
from kilnfmt.languages.javascript.nodes import FUNCTIONS, Node
from kilnfmt.languages.javascript.script import Script
from kilnfmt.languages.javascript.syntax import LOOPS

Equals = Callable[[Node, Node], bool | None]
"""Whether two expressions are equal, if that is known."""

# The ways out of a statement are this, "break" and "continue", the last two perhaps with a label.
_NEXT = "next"
_CONDITIONS = 300
_ONWARD = frozenset({_NEXT})
_NONE: frozenset[str] = frozenset()


def falls_off_end(script: Script, equals: Equals = lambda left, right: None) -> bool:
    """Whether some path through the script neither returns nor throws."""
    ways = _Flow(script, equals, set()).ways
    throwers = {
        function
        for function in script.nodes(*FUNCTIONS)
        if _NEXT not in ways.get(function["body"], _ONWARD)
        and not (script.returns(function) or function.has("*", "async"))
    }
    return _NEXT in (_Flow(script, equals, throwers).ways if throwers else ways)[script.root]


class _Flow:
    def __init__(self, script: Script, equals: Equals, throwers: set[Node]) -> None:
        self._script, self._equals, self._throwers = script, equals, throwers
        self.ways: dict[Node, frozenset[str]] = {}
        # Inner statements come first, so that no nesting can exhaust Python's stack.
        for node in reversed(script.all):
            if node.type.endswith("_statement") or node.type in ("program", "statement_block"):
                self.ways[node] = self._ways_out(node)

    def _of(self, node: Node) -> frozenset[str]:
        return self.ways.get(node, _ONWARD)

    def _ways_out(self, node: Node) -> frozenset[str]:
        match node.type:
            case "return_statement" | "throw_statement":
                return _NONE
            case "break_statement" | "continue_statement":
                return frozenset({f"{node.keyword} {node['label'].text}".strip()})
            case "program" | "statement_block":
                return self._in_turn(node.children)
            case "expression_statement":
                called = self._script.scopes.followed(node.children[0]["function"])
                return (
                    _NONE
                    if node.children[0].type == "call_expression" and called in self._throwers
                    else _ONWARD
                )
            case "if_statement":
                holds = self._truth(node["condition"])
                otherwise = self._in_turn(node["alternative"].children)
                taken = self._of(node["consequence"])
                return taken | otherwise if holds is None else taken if holds else otherwise
            case "try_statement":
                handler = node.field("handler")
                tried = self._of(node["body"]) | (self._of(handler["body"]) if handler else _NONE)
                last = self._of(node["finalizer"]["body"])
                return (last - _ONWARD) | (tried if _NEXT in last else _NONE)
            case "labeled_statement":
                return _caught(self._of(node["body"]), f"break {node['label'].text}")
            case "switch_statement":
                return _caught(self._switch(node), "break")
        return self._loop(node) if node.type in LOOPS else self._of(node["body"])

    def _in_turn(self, statements: list[Node]) -> frozenset[str]:
        ways = _ONWARD
        for statement in statements:
            if _NEXT in ways:
                ways = (ways - _ONWARD) | self._of(statement)
        return ways

    def _loop(self, node: Node) -> frozenset[str]:
        condition, ways = node["condition"], self._of(node["body"])
        again = {_NEXT, "continue", f"continue {node.parent['label'].text}"}
        endless = condition.type == "empty_statement" or self._truth(condition)
        tested = node.type != "do_statement" or bool(ways & again)
        return _caught(ways - again, "break") | (_ONWARD if tested and not endless else _NONE)

    def _switch(self, node: Node) -> frozenset[str]:
        cases = node["body"].children
        matches = {case: self._equals(node["value"], case["value"]) for case in cases if case.field("value")}
        matched = True in matches.values()
        ways = _NONE
        for case in cases:
            if _NEXT in ways or matches.get(case, not matched) is not False:
                ways = (ways - _ONWARD) | self._in_turn(
                    [part for part in case.children if part.role == "body"]
                )
        return ways if matched or len(matches) < len(cases) else ways | _ONWARD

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
            sides, decisive = {self._truth(side, depth + 1) for side in node.children}, node.has("||")
            return decisive if decisive in sides else None if None in sides else not decisive
        return None


def _caught(ways: frozenset[str], jump: str) -> frozenset[str]:
    return (ways - {jump}) | _ONWARD if jump in ways else ways
