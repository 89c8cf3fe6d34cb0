"""The traced values that the code cannot have changed."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from kilnfmt.core.shapes import ANY, Shape, Shapes
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import are_too_many, call_of, followed, own_function
from kilnfmt.languages.python.values.tracing import Tracer, Value

_ADDERS = {
    "__setitem__": "object",
    "update": "object",
    "setdefault": "object",
    "append": "array",
    "extend": "array",
    "insert": "array",
}


class KnownValues:
    def __init__(self, code: PythonCode, seeds: Mapping[ast.AST, Value]) -> None:
        self.code = code
        self._tracer = Tracer(code, seeds)
        self._settled: dict[int, Shape] = {}

    def of(self, node: ast.AST) -> Value | None:
        value = self._tracer.trace(node)
        return None if value is None or any(self.may_change(*step) for step in value.taken_from) else value

    def may_change(self, container: Shape, key: str | None = None) -> bool:
        """Whether the code may put something under this key, or with None under any."""
        return any(_has(self._stores[target], key) for target in (id(container), container.type))

    def settled(self, shapes: Shapes) -> Shapes:
        """The shapes that a value has once all the code has run, with no claim about what it changes."""
        for shape in (shape for shape in shapes if id(shape) not in self._settled):
            keys = self._stores[id(shape)] | self._stores[shape.type]
            members = {name: self.settled(inner) for name, inner in shape.properties.items()}
            members |= {key: ANY for key in keys if key is not None}
            kept = shape._replace(items=self.settled(shape.items), properties=members)
            self._settled[id(shape)] = Shape(shape.type, items=ANY, extra=ANY) if None in keys else kept
        return tuple(self._settled[id(shape)] for shape in shapes)

    @cached_property
    def _stores(self) -> dict[int | str, set[str | None]]:
        """The keys that are stored to, by a container's identity, or by its type if it might be any."""
        stores: dict[int | str, set[str | None]] = defaultdict(set)
        changes = [change for change in self._changes() if not self.code.is_dormant(change[0].lineno)]
        for holder, types, key in changes:
            value = self._tracer.trace(holder)
            targets: list[int | str] = [id(shape) for shape in value.shapes] if value else []
            for target in targets if value or self._is_new(holder) else types:
                stores[target].add(key)
        # What is taken out of a container that was added to may be anything that was added.
        for holder, types, key in changes:
            taken_from = value.taken_from if (value := self._tracer.trace(holder)) else ()
            if any(_has(stores[at], name) for shape, name in taken_from for at in (id(shape), shape.type)):
                for type in types:
                    stores[type].add(key)
        return stores

    def _changes(self) -> Iterator[tuple[ast.expr, tuple[str, ...], str | None]]:
        code, both = self.code, ("object", "array")
        for node in code.nodes(ast.Subscript):
            # `+=` needs the key to be there already.
            if isinstance(node.ctx, ast.Store) and not isinstance(code.parent(node), ast.AugAssign):
                key = string_in(node.slice)
                yield node.value, both if key is None else ("object",), key
        for method, type in _ADDERS.items():
            for attribute in code.attributes(method):
                call = call_of(code, attribute)
                key = string_in(call.args[0]) if call and call.args and method == "setdefault" else None
                yield attribute.value, (type,), key
        for statement in code.nodes(ast.AugAssign):
            # The variable itself is unknown from here on, but another may hold the same container.
            if isinstance(statement.op, ast.BitOr) or isinstance(statement.value, ast.List):
                for binding in followed(code.bindings(getattr(statement.target, "id", ""))):
                    yield binding, (), None  # type: ignore[misc]
        for bare in code.nodes(ast.Expr):
            # A function from elsewhere that is called for its effect may fill in what it is given.
            if isinstance(bare.value, ast.Call) and self._is_from_elsewhere(bare.value.func):
                yield from ((argument, (), None) for argument in bare.value.args)

    def _is_from_elsewhere(self, function: ast.expr) -> bool:
        name = self.code.dotted(function) or ""
        return "." in name and not name.startswith(("logging.", "json.", "pprint.", "sys."))

    def _is_new(self, node: ast.expr) -> bool:
        """Whether this is, or lies in, a container that was made on the spot, and so is no traced one."""
        while isinstance(node, ast.Subscript | ast.Call | ast.Attribute):
            node = node.func if isinstance(node, ast.Call) else node.value
        bindings = self.code.visible_bindings(node)
        return bool(bindings) and not are_too_many(bindings) and all(map(self._binds_anew, bindings))

    def _binds_anew(self, binding: ast.AST) -> bool:
        match getattr(self.code.parent(binding), "value", None):
            case ast.Call(function):
                return self.code.dotted(function) is not None and not own_function(self.code, function)
            case ast.Dict([]) | ast.List([]):
                return True
        return isinstance(binding, ast.alias)


def _has(keys: set[str | None], key: str | None) -> bool:
    """None stands for any key."""
    return bool(keys) if key is None else key in keys or None in keys
