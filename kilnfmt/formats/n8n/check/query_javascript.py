"""Follow `query` through a script: into its properties, through aliases and through destructuring."""

from kilnfmt.formats.n8n.check.query import Misuse, Part, Unchecked, inside, take_one, why_absent
from kilnfmt.formats.n8n.schema import type_of
from kilnfmt.languages.javascript.nodes import ACCESSES, Node
from kilnfmt.languages.javascript.scopes import is_assigned
from kilnfmt.languages.javascript.script import Script

_OF_ALL = (
    "constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf __proto__"
)
_OF_BOTH = "length at concat includes indexOf lastIndexOf slice"
_OWN = {
    "object": "",
    "boolean": "",
    "number": "toExponential toFixed toPrecision",
    "string": f"""{_OF_BOTH} charAt charCodeAt codePointAt endsWith isWellFormed localeCompare match matchAll
        normalize padEnd padStart repeat replace replaceAll search split startsWith substr substring
        toLocaleLowerCase toLocaleUpperCase toLowerCase toUpperCase toWellFormed trim trimEnd trimLeft
        trimRight trimStart""",
    "array": f"""{_OF_BOTH} copyWithin entries every fill filter find findIndex findLast findLastIndex flat
        flatMap forEach join keys map pop push reduce reduceRight reverse shift some sort splice toReversed
        toSorted toSpliced unshift values with""",
}
_MEMBERS = {kind: frozenset(f"{_OF_ALL} {own}".split()) for kind, own in _OWN.items()}
_WANT_TEXT = ("JSON.parse", "parseInt", "parseFloat", "Number", "Date", "Date.parse", "encodeURIComponent")


class QueryUses:
    def __init__(self, script: Script, whole: Part | None) -> None:
        self._script = script
        self.parts: dict[Node, Part] = {}
        """The expressions that are known to be `query` or a value inside it."""
        self.unchecked: list[Unchecked] = []
        self._misuses: list[Misuse] = []
        self._tested: set[str] = set()
        self._type_tested: set[str] = set()
        self._added: set[str] = set()
        self._pending: list[tuple[Node, Part]] = []
        query = script.scopes.globals.get("query")
        if whole and query and not query.writes:
            self._pending += [(read, whole) for read in query.reads]
        for node, part in self._pending:
            if node not in self.parts:
                self.parts[node] = part
                self._follow(node.wrapped, part)
        # Code that asks what type it was given is written for more than one.
        self.parts = {node: part for node, part in self.parts.items() if part.path not in self._type_tested}
        self.misuses = [
            misuse for misuse in self._misuses if misuse.part.path not in self._type_tested | self._added
        ]
        self.unchecked = [use for use in self.unchecked if use.part.path not in self._tested]

    def _follow(self, node: Node, part: Part) -> None:
        above = node.parent
        callee = self._callee(node)
        if above.has("typeof", "instanceof") or callee == "Array.isArray":
            self._type_tested.add(part.path)
        if has_fallback(node) or is_assigned(node):
            self._tested.add(part.path)
        if above.type in ACCESSES and node.role == "object":
            self._access(above, part)
        elif above.type == "variable_declarator" and node.role == "value":
            self._bind(above["name"], part)
        elif above.has("in") and above.type == "binary_expression":
            self._tested.add(f"{part.path}.{self._script.string(above['left'])}")
        elif type_of(part.schema) == "object":
            self._as_text(node, part, callee)

    def _access(self, access: Node, part: Part) -> None:
        if part.optional_in and access.field("optional_chain") is None:
            self.unchecked.append(Unchecked(access["object"], part))
        key = self._script.key(access)
        if key == "hasOwnProperty":
            self._tested |= {
                f"{part.path}.{self._script.string(n)}" for n in access.parent["arguments"].children
            }
        if is_assigned(access) and not inside(part, key or ""):
            self._added.add(part.path)
        elif is_assigned(access):
            self._type_tested.add(f"{part.path}.{key}")
        if key is None or key.isdigit():
            return
        if found := self._take(access, part, key, has_fallback(access)):
            self._pending.append((access, found))

    def _bind(self, target: Node, part: Part) -> None:
        if self._script.scopes.is_name(target):
            variable = self._script.scopes.variable(target)
            if len(variable.declarations) == 1 and not variable.writes:
                self._pending += [(read, part) for read in variable.reads]
        elif target.type == "object_pattern":
            for entry in target.children:
                self._destructure(entry, part)

    def _destructure(self, entry: Node, part: Part) -> None:
        if (key := self._script.key(entry)) is None:
            return
        value = entry.field("value") or entry
        has_default = value.type.endswith("assignment_pattern")
        found = self._take(entry, part, key, has_default)
        if found and not has_default:
            self._bind(value, found)

    def _take(self, node: Node, part: Part, key: str, tolerant: bool) -> Part | None:
        if absent := why_absent(part, key, _MEMBERS):
            label = "this call throws" if node.is_called else "this is always undefined"
            self._misuses.append(Misuse(node, part, *absent, label, not tolerant))
        return inside(part, key)

    def _as_text(self, node: Node, part: Part, callee: str | None) -> None:
        above = node.parent
        if callee in _WANT_TEXT or above.type == "template_substitution" or above.has("+"):
            # In a message beside proper uses, or where a failure is caught, the tool still does its job.
            used_properly = callee is None and any(
                read.role == "object" or read.role == "value" for read, _ in self._pending
            )
            caught = any(each.parent.type == "try_statement" for each in node.ancestors())
            message = f"`{part.path}` is an object in the schema, but is used as a string"
            label = 'this becomes "[object Object]"'
            self._misuses.append(
                Misuse(node, part, message, take_one(part), label, not (used_properly or caught))
            )

    def _callee(self, node: Node) -> str | None:
        """The name of the function that is given `node` as an argument."""
        call = node.parent.parent
        if node.parent.type != "arguments":
            return None
        return self._script.dotted(call.field("function") or call["constructor"])


def has_fallback(node: Node) -> bool:
    """Whether the code is prepared for the expression to be undefined."""
    while (node.role == "object" and node.parent.field("optional_chain")) or node.wrapped is not node:
        node = node.parent
    tests = ("||", "??", "&&", "!", "typeof", "==", "===", "!=", "!==", "instanceof")
    is_test = node.parent.type in ("binary_expression", "unary_expression") and node.parent.has(*tests)
    is_array_test = node.parent.parent["function"].text == "Array.isArray"
    return is_test or is_array_test or node.role == "condition"
