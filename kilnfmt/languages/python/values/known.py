"""The traced values that the code cannot have changed. This is what rules ask."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.shapes import ANY, Shape, Shapes
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import (
    MOST_PLACES,
    are_too_many,
    end_of,
    followed,
    mentions,
    own_function,
    start_of,
    statement_of,
)
from kilnfmt.languages.python.scopes import Comprehension
from kilnfmt.languages.python.signatures import Function
from kilnfmt.languages.python.values.tracing import Inputs, Tracer, Value
from kilnfmt.languages.python.values.usage import ADDERS, Effect, Usage, changes_in, usage_of

_CONTAINERS = ("object", "array")
_PASSING_ON: tuple[type[ast.expr], ...] = (ast.Name, ast.Subscript, ast.Attribute, ast.Call)
_READING_MODULES = ("logging.", "json.", "pprint.", "sys.")

_Repeating = ast.For | ast.AsyncFor | ast.While | Comprehension
_Stores = dict[int | str, set[str | None]]
"""The keys that are stored to, by a container's identity, or by its type if it might be any."""


class _Store(NamedTuple):
    """A place that may put something into a container."""

    holder: ast.AST
    types: tuple[str, ...]
    """The JSON types of the containers that it may change, if the holder is unknown."""
    key: str | None = None
    """None stands for any key."""


class KnownValues:
    def __init__(self, code: PythonCode, inputs: Inputs = Inputs()) -> None:  # noqa: B008
        self.code = code
        self.inputs = inputs
        self._tracer = Tracer(code, inputs)
        self.helpers = self._tracer.helpers
        self.lookup = self._tracer.lookup
        self._settled: dict[int, Shape] = {}
        self._handed_over: dict[tuple[ast.AST, bool], Shapes] = {}
        self._traced_variables: dict[tuple[ast.AST, str], bool] = {}

    def of(self, node: ast.AST) -> Value | None:
        value = self._tracer.trace(node)
        if value is None or any(self.may_change(holder, key) for holder, key in value.taken_from):
            return None
        return value

    def may_change(self, container: Shape, key: str | None = None) -> bool:
        """Whether the code may put something under this key, or with None under any."""
        if _has(self._stores[id(container)], key):
            return True
        return _has(self._stores[container.type], key) and id(container) not in self._confined

    def is_as_given(self, node: ast.expr, value: Value) -> bool:
        """Whether an argument's container is still untouched here, whatever the code does to it later."""
        if value.origin != "schema" or not self._runs_once(node):
            return False
        if not all(map(self._is_traced, self.inputs.values)):
            return False
        containers = [*value.present, *(holder for holder, _ in value.taken_from)]
        identities = set(map(id, containers))
        for container in containers:
            for place, usage in self.usages(container):
                is_let_out = not identities.isdisjoint(map(id, self._let_out(container, usage)))
                if (usage.changes or is_let_out) and place is not node and not self._is_later(place, node):
                    return False
        return True

    def settled(self, shapes: Shapes) -> Shapes:
        """The shapes that a value has once all the code has run, with no claim about what it changes."""
        for shape in shapes:
            if id(shape) not in self._settled:
                self._settled[id(shape)] = self._settle(shape)
        return tuple(self._settled[id(shape)] for shape in shapes)

    def usages(self, container: Shape) -> list[tuple[ast.expr, Usage]]:
        """Each expression that gives a container, with what is done to it there.

        One that only hands it to a variable or a helper is left out, if the uses of that are here instead.
        """
        return self._usages.get(id(container), [])

    def _settle(self, shape: Shape) -> Shape:
        keys = self._stores[id(shape)] | self._stores[shape.type]
        if None in keys:
            return Shape(shape.type, items=ANY, extra=ANY)
        members = {name: self.settled(inner) for name, inner in shape.properties.items()}
        members |= {key: ANY for key in keys if key is not None}
        return shape._replace(items=self.settled(shape.items), properties=members)

    @cached_property
    def _stores(self) -> _Stores:
        stores: _Stores = defaultdict(set)
        found = [store for store in self._find_stores() if not self._is_dormant(store.holder)]
        for holder, types, key in found:
            if value := self._tracer.trace(holder):
                for shape in value.shapes:
                    stores[id(shape)].add(key)
            elif self._is_new(holder):
                for shape in self._may_be(holder):
                    if shape.type in types:
                        stores[id(shape)].add(key)
            else:
                for type in types:
                    stores[type].add(key)
        # What is taken out of a container that was added to may be anything that was added.
        for holder, types, key in found:
            if _may_have_been_added(self._tracer.trace(holder), stores):
                for type in types:
                    stores[type].add(key)
        return stores

    def _find_stores(self) -> Iterator[_Store]:
        code = self.code
        for holder, usage in changes_in(code):
            if usage.effect is Effect.ADDS:
                yield _Store(holder, _types_added_to(usage), usage.key_text)
        for statement in code.nodes(ast.AugAssign):
            if isinstance(statement.op, ast.BitOr) or isinstance(statement.value, ast.List):
                yield from (_Store(holder, ()) for holder in _extended_in_place(code, statement.target))
        for bare in code.nodes(ast.Expr):
            # A function from elsewhere that is called for its effect may fill in what it is given.
            if isinstance(bare.value, ast.Call) and self._is_from_elsewhere(bare.value.func):
                yield from (_Store(argument, ()) for argument in bare.value.args)

    def _runs_once(self, node: ast.expr) -> bool:
        """Whether it stands in what the host runs, outside any loop."""
        code, scope = self.code, self.code.scope(node)
        is_entry = isinstance(scope, Function) and code.is_entry_point(scope) and not mentions(code, scope)
        if scope is not None and not is_entry:
            return False
        return not any(isinstance(above, _Repeating) for above, _ in code.ancestors(node))

    def _is_later(self, place: ast.expr, node: ast.expr) -> bool:
        """Whether it comes after the whole statement of `node`, in the same function."""
        is_beside = self.code.scope(place) is self.code.scope(node)
        return is_beside and start_of(place) >= end_of(statement_of(self.code, node))

    def _is_dormant(self, node: ast.AST) -> bool:
        return self.code.is_dormant(getattr(node, "lineno", 0))

    def _is_from_elsewhere(self, function: ast.expr) -> bool:
        name = self.code.dotted(function) or ""
        return "." in name and not name.startswith(_READING_MODULES)

    def _is_new(self, node: ast.AST) -> bool:
        """Whether this is, or lies in, what was made on the spot or came from a library."""
        bindings = self.code.visible_bindings(_root(node))
        return bool(bindings) and not are_too_many(bindings) and all(map(self._binds_anew, bindings))

    def _binds_anew(self, binding: ast.AST) -> bool:
        match getattr(self.code.parent(binding), "value", None):
            case ast.Call(function):
                return self.code.dotted(function) is not None and not own_function(self.code, function)
            case ast.Dict([]) | ast.List([]):
                return True
        return isinstance(binding, ast.alias)

    def _may_be(self, holder: ast.AST) -> Shapes:
        """The traced values that a new holder may be after all, as `next(iter(rows))` is one of the rows."""
        variable = _root(holder)
        places = list(self.code.visible_bindings(variable))
        if not isinstance(variable, ast.Name) or isinstance(places[0], ast.alias):
            return ()
        is_inside = holder is not variable
        key = places[0], is_inside
        if key not in self._handed_over:
            if is_inside:
                uses, owner = self.code.uses(variable.id), self.code.owner(variable)
                places += followed(use for use in uses if self.code.owner(use) is owner)
            given = [shape for place in places for shape in self._given_to(place)]
            self._handed_over[key] = tuple(walk(given, parts_of))
        return self._handed_over[key]

    def _given_to(self, variable: ast.AST) -> Iterator[Shape]:
        """What is handed over in a statement that assigns to a variable, or adds to what that holds."""
        match statement_of(self.code, variable):
            case ast.Assign([target, *_], source) | ast.AnnAssign(target, _, ast.expr() as source):
                receiver = target
            case ast.Expr(ast.Call() as source):
                receiver = source
            case _:
                return
        if _root(receiver) is not variable:
            return
        for node in ast.walk(source):
            if not isinstance(node, _PASSING_ON) or self._usage(node).effect is not Effect.ESCAPES:
                continue
            if value := self._tracer.trace(node):
                yield from value.shapes

    @cached_property
    def _confined(self) -> set[int]:
        """The arguments' containers whose every use is traced. A store into an unknown one misses them."""
        arguments: list[Shape] = []
        escaped: list[Shape] = []
        for node, value in self.inputs.values.items():
            if value.origin == "schema":
                arguments += value.shapes
                if not self._is_traced(node):
                    escaped += value.shapes
        containers = [shape for shape in walk(arguments, parts_of) if shape.type in _CONTAINERS]
        for container in containers:
            for _, usage in self.usages(container):
                escaped += self._let_out(container, usage)
        return set(map(id, containers)) - set(map(id, walk(escaped, parts_of)))

    def _let_out(self, container: Shape, usage: Usage) -> Shapes:
        """What a use hands to code that is not traced: the container, some of its parts, or nothing."""
        if usage.effect in (Effect.ESCAPES, Effect.RETURNS):
            return (container,)
        if usage.effect in (Effect.PRINTS, Effect.INSPECTS):
            return ()
        if usage.key_text is None:
            return parts_of(container)
        if usage.node and self._tracer.trace(usage.node):
            return ()
        return container.properties.get(usage.key_text, container.extra)

    @cached_property
    def _usages(self) -> dict[int, list[tuple[ast.expr, Usage]]]:
        found = defaultdict(list)
        for node in self._expressions():
            value = self._tracer.trace(node)
            containers = [shape for shape in value.shapes if shape.type in _CONTAINERS] if value else []
            if containers and not self._is_handed_on(node):
                usage = self._usage(node)
                for container in containers:
                    found[id(container)].append((node, usage))
        return found

    def _expressions(self) -> Iterator[ast.expr]:
        """Each that may give a container which was made elsewhere."""
        for kind in _PASSING_ON:
            for node in self.code.nodes(kind):
                is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
                if is_read and len(self.code.visible_bindings(node)) <= MOST_PLACES:
                    yield node

    def _usage(self, node: ast.expr) -> Usage:
        above = self.code.parent(node)
        if isinstance(above, ast.Attribute) and self.lookup(above):
            return Usage(Effect.INDEXES, above, ast.Constant(above.attr))
        return usage_of(self.code, node)

    def _is_handed_on(self, node: ast.expr) -> bool:
        """Whether its value only goes to a variable or a helper's parameter whose every use is traced."""
        match self.code.parent(node):
            case ast.Assign([ast.Name() as target]) | ast.AnnAssign(ast.Name() as target):
                return self._is_traced(target)
        parameter = self.helpers.parameter_for(node)
        return parameter is not None and self._is_traced(parameter)

    def _is_traced(self, node: ast.AST) -> bool:
        """Whether an expression is, or else every use of the variable that this binds."""
        if isinstance(node, ast.arg):
            name = node.arg
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            name = node.id
        else:
            return self._tracer.trace(node) is not None
        variable = self.code.home(node, name), name
        if variable not in self._traced_variables:
            self._traced_variables[variable] = self._traces_every_use(*variable)
        return self._traced_variables[variable]

    def _traces_every_use(self, scope: ast.AST, name: str) -> bool:
        # A class's variable is also used as an attribute.
        if isinstance(scope, ast.ClassDef) or len(self.code.bindings(name)) > MOST_PLACES:
            return False
        if any(isinstance(self.code.parent(binding), ast.AugAssign) for binding in self.code.bindings(name)):
            return False
        return all(self._tracer.trace(use) for use in self.code.uses(name) if self.code.owner(use) is scope)


def parts_of(shape: Shape) -> Shapes:
    """All that a container may hold directly."""
    return (*shape.items, *shape.extra, *chain.from_iterable(shape.properties.values()))


def _root(node: ast.AST) -> ast.AST:
    """The `a` of `a[b].c(d)`."""
    while isinstance(node, ast.Subscript | ast.Call | ast.Attribute):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node


def _extended_in_place(code: PythonCode, target: ast.expr) -> Iterator[ast.AST]:
    """What to trace for the container that `target |= ...` or `target += [...]` adds to."""
    match target:
        case ast.Name(name):
            # The variable itself is unknown from here on, but another may hold the same container.
            yield from followed(code.bindings(name))
        case ast.Subscript(holder, key):
            yield ast.copy_location(ast.Subscript(holder, key, ast.Load()), target)


def _types_added_to(usage: Usage) -> tuple[str, ...]:
    if usage.method:
        type = ADDERS[usage.method]
        return (type,) if type else ()
    return _CONTAINERS if usage.key_text is None else ("object",)


def _may_have_been_added(value: Value | None, stores: _Stores) -> bool:
    if value is None:
        return False
    for shape, key in value.taken_from:
        if _has(stores[id(shape)], key) or _has(stores[shape.type], key):
            return True
    return False


def _has(keys: set[str | None], key: str | None) -> bool:
    """None stands for any key."""
    return bool(keys) if key is None else key in keys or None in keys
