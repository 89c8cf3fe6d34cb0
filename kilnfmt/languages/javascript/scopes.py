"""Which variable each name in a script stands for."""

from __future__ import annotations

from kilnfmt.core.giving_up import give_up
from kilnfmt.languages.javascript.nodes import FUNCTIONS, Node, unescaped

NAME_NODES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_PATTERNS = ("object_pattern", "array_pattern", "rest_pattern", "formal_parameters")
_BLOCKS = frozenset({"program", "statement_block", "switch_body", "for_statement", "for_in_statement"})
_SCOPES = _BLOCKS | FUNCTIONS | {"catch_clause", "class"}
ALIAS_HOPS = 100
TOO_MANY_HOPS = f"a name leads through more than {ALIAS_HOPS} aliases and properties"


class Variable:
    """One that nothing declares is a global."""

    __slots__ = ("declarations", "name", "reads", "writes")

    def __init__(self, name: str) -> None:
        self.name = name
        self.declarations: list[Node] = []
        self.writes: list[Node] = []
        """Where it is assigned, other than by a declaration."""
        self.reads: list[Node] = []

    @property
    def value(self) -> Node | None:
        """The expression or function that it stands for, if it is given one exactly once."""
        values = self.values if len(self.writes) < 2 and len(self.declarations) < 3 else []
        return values[0] if len(values) == 1 else None

    @property
    def values(self) -> list[Node | None]:
        """All that it is ever given, with None for what is not a plain assignment."""
        declared = [
            name
            for name in self.declarations
            if name.parent.type != "variable_declarator" or _assigned_value(name)
        ]
        return [_assigned_value(name) for name in (*declared, *self.writes)]

    @property
    def pattern_entry(self) -> Node | None:
        """If it is set only by taking an object apart, as in `const {a} = b`: its entry in the pattern."""
        if len(self.declarations) != 1 or self.writes:
            return None
        entry = self.declarations[0]
        while entry.parent.type in ("pair_pattern", "object_assignment_pattern", "assignment_pattern"):
            entry = entry.parent
        return entry if entry.parent.type == "object_pattern" else None


class Scopes:
    def __init__(self, nodes: list[Node]) -> None:
        self.declared: dict[tuple[Node, str], Variable] = {}
        self.globals: dict[str, Variable] = {}
        self._variables: dict[Node, Variable] = {}
        self._enclosing: dict[Node, Node] = {}
        self._hoisted: dict[tuple[Node | None, str], Variable] = {}
        for node in nodes:
            parent = node.parent
            self._enclosing[node] = parent if parent.type in _SCOPES else self._enclosing.get(parent, parent)
        names = [node for node in nodes if node.type in NAME_NODES]
        for node in names:
            if scope := self._declared_in(node):
                self._declare(node, scope)
        for node in names:
            if node not in self._variables:
                self._resolve(node)

    def _declare(self, node: Node, scope: Node) -> None:
        name = unescaped(node.text)
        variable = self._variables[node] = self.declared.setdefault((scope, name), Variable(name))
        variable.declarations.append(node)
        # Outside strict mode, a function that is declared in a block is also seen after that block.
        if node.parent.type == "function_declaration":
            self._hoisted[node.parent.function, name] = variable

    def _resolve(self, node: Node) -> None:
        variable = self._variables[node] = self._look_up(node)
        if is_assigned(node):
            variable.writes.append(node)
        else:
            variable.reads.append(node)

    def is_name(self, node: Node) -> bool:
        return node in self._variables

    def variable(self, name: Node) -> Variable:
        return self._variables[name]

    def followed(self, node: Node) -> Node:
        """What an expression stands for, through parentheses and variables that are set once."""
        seen: set[Node] = set()
        while (node := node.bare) not in seen:
            if len(seen) > ALIAS_HOPS:
                give_up(TOO_MANY_HOPS)
                break
            seen.add(node)
            variable = self._variables.get(node)
            if variable is None or not variable.declarations or (value := variable.value) is None:
                break
            node = value
        return node

    def _declared_in(self, name: Node) -> Node | None:
        """The scope in which this occurrence of a name declares it, if it does."""
        target = binding_target(name)
        holder = target.parent
        role = target.role
        if holder.type == "variable_declarator" and role == "name":
            return _body(holder) if holder.parent.has("var") else self._enclosing[holder]
        if holder.type == "for_in_statement" and role == "left" and holder.has("var", "let", "const"):
            return _body(holder) if holder.has("var") else holder
        if role == "name" and holder.type.endswith("_declaration"):
            return self._enclosing[holder]
        return holder if role in ("name", "parameter", "parameters") and holder.type in _SCOPES else None

    def _look_up(self, node: Node) -> Variable:
        name = unescaped(node.text)
        scope = node
        while scope.parent is not scope:
            scope = self._enclosing[scope]
            found = self.declared.get((scope, name))
            if found is None and (scope.type in FUNCTIONS or scope.parent is scope):
                found = self._hoisted.get((scope if scope.type in FUNCTIONS else None, name))
            if found:
                return found
        return self.globals.setdefault(name, Variable(name))


def binding_target(node: Node) -> Node:
    """The outermost pattern that gives `node` its value, or else `node` itself."""
    while _is_bound_by_parent(node):
        node = node.parent
    return node


def _is_bound_by_parent(node: Node) -> bool:
    kind = node.parent.type
    if kind == "pair_pattern":
        return node.role == "value"
    if kind.endswith("assignment_pattern"):
        return node.role == "left"
    return kind in _PATTERNS


def is_assigned(node: Node) -> bool:
    target = binding_target(node.wrapped)
    if target.parent.type == "update_expression":
        return True
    return target.role == "left" and target.parent.type.endswith(
        ("assignment_expression", "for_in_statement")
    )


def _body(node: Node) -> Node:
    """The block in which a `var` at `node` is seen."""
    return node.function["body"] if node.function else list(node.ancestors())[-1]


def _assigned_value(name: Node) -> Node | None:
    holder = name.parent
    if holder.type == "variable_declarator":
        return holder.field("value")
    if holder.type == "assignment_expression":
        return holder.field("right")
    return holder if name.role == "name" else None
