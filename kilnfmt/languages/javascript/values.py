"""Tell what kind of value an expression has, where the code leaves no doubt."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from kilnfmt.core.giving_up import give_up
from kilnfmt.languages.javascript.nodes import ACCESSES, FUNCTIONS, Node
from kilnfmt.languages.javascript.script import Script

_LITERALS = {
    "string": "string",
    "template_string": "string",
    "number": "number",
    "true": "boolean",
    "false": "boolean",
    "null": "null",
    "undefined": "undefined",
    "object": "object",
    "regex": "object",
    "array": "array",
} | dict.fromkeys(FUNCTIONS, "function")
_RESULTS = {
    "string": "String JSON.stringify .toString .toFixed .toISOString .toUpperCase .toLowerCase .trim",
    "array": "Array Array.from Array.of Object.keys Object.values Object.entries Promise.all"
    " .map .filter .flatMap .flat .split .match .toSorted",
    "object": "Object.assign Object.fromEntries Object.groupBy",
    "boolean": "Boolean isNaN Array.isArray Number.isInteger Number.isNaN"
    " .includes .startsWith .endsWith .test .some .every .has",
    "undefined": "console.log .forEach",
}
_CALLS = {name: kind for kind, names in _RESULTS.items() for name in names.split()}
_CONSTRUCTORS = {"Promise": None, "Array": "array", "Date": "date", "String": "string", "Number": "number"}
_KEEP_THE_KIND = ("slice", "concat", "sort", "reverse")
_COMPARISONS = ("==", "===", "!=", "!==", "<", "<=", ">", ">=", "in", "instanceof")
_DEPTH = 100


class Kinds:
    """`given` knows the kinds of what the host passes in. A promise has the kind of its result."""

    def __init__(self, script: Script, given: Callable[[Node], str | None]) -> None:
        self._script = script
        self._given = given
        self._known: dict[Node, str | None] = {}
        self._methods = {
            script.key(node) or node["name"].text for node in script.nodes("pair", "method_definition")
        }

    def of(self, node: Node | None, depth: int = 0) -> str | None:
        if node is None:
            return None
        if node not in self._known:
            if depth > _DEPTH:
                give_up(f"a value is passed on more than {_DEPTH} times")
                return None
            self._known[node] = None  # A value that depends on itself is not known.
            self._known[node] = self._given(node.bare) or self._work_out(node.bare, depth + 1)
        return self._known[node]

    def _work_out(self, node: Node, depth: int) -> str | None:
        if node.type in _LITERALS:
            return _LITERALS[node.type]
        match node.type:
            case "identifier":
                variable = self._script.scopes.variable(node)
                return self._common(variable.values, depth) if variable.declarations else None
            case "await_expression" | "sequence_expression" | "assignment_expression":
                return self.of(node.children[-1], depth)
            case "ternary_expression":
                return self._common(node.children[1:], depth)
            case "new_expression":
                made = self._script.dotted(node["constructor"])
                return _CONSTRUCTORS.get(made or "", "object")
            case "unary_expression" | "binary_expression" if node.has("!", *_COMPARISONS):
                return "boolean"
            case "call_expression":
                return self._result(node["function"].bare, depth)
        return None

    def _result(self, called: Node, depth: int) -> str | None:
        function = self._script.scopes.followed(called)
        if function.type in FUNCTIONS:
            return self._returned_by(function, depth)
        name = self._script.dotted(called) or ""
        if name in _CALLS or called.type not in ACCESSES:
            return _CALLS.get(name)
        method = self._script.key(called)
        if method in self._methods or name.startswith("node:"):
            return None  # It may not be the built-in method of that name.
        if method in _KEEP_THE_KIND:
            return kind if (kind := self.of(called["object"], depth)) in ("array", "string") else None
        return _CALLS.get(f".{method}")

    def _returned_by(self, function: Node, depth: int) -> str | None:
        if function["body"].type != "statement_block":
            return self.of(function["body"], depth)
        if function.has("*"):
            return None
        results = [node.children[0] if node.children else None for node in self._script.returns(function)]
        return self._common(results, depth)

    def _common(self, nodes: Iterable[Node | None], depth: int) -> str | None:
        kinds = {self.of(node, depth) for node in nodes}
        if len(kinds) > 1 and kinds <= {"object", "array", "null"}:
            return "object"
        return kinds.pop() if len(kinds) == 1 else None


def alternatives(node: Node) -> Iterator[Node]:
    """The expressions whose value a choice such as `a ? b : c` or `a || b` may end up with."""
    pending = [node]
    while pending:
        node = pending.pop().bare
        if node.type == "ternary_expression":
            pending += reversed(node.children[1:])
        elif node.type == "binary_expression" and node.has("||", "??", "&&"):
            pending.append(node["right"])
        else:
            yield node
