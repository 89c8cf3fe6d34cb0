"""Tell which shapes an expression's value may have, by following it back to where it comes from.

The answer holds only if nothing has changed a container on the way. `known.py` settles that.
"""

import ast
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from kilnfmt.core.giving_up import give_up
from kilnfmt.core.schema import json_type
from kilnfmt.core.shapes import ANY, Shape, Shapes
from kilnfmt.languages.python.bindings import reaching_binding
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import arguments_given, own_function

_DEPTH, _ALTERNATIVES = 100, 256
_TABLE = 32
"""A literal with more items than this is a table of data. Its items may be anything, as far as this knows."""
_SAME_ITEMS = ("sorted", "list", "reversed", "dict", "copy.copy", "copy.deepcopy")
_TAKE_A_KEY = ("sorted", "min", "max")
_CASINGS = ("lower", "upper", "casefold", "title", "capitalize", "strip")
_NULL = Shape("null", values=(None,))

Origin = Literal["schema", "reply", "code"]


class Value(NamedTuple):
    shapes: Shapes
    origin: Origin = "code"
    taken_from: tuple[tuple[Shape, str | None], ...] = ()
    """Each container that it was taken out of, with the key if that is known."""

    @property
    def present(self) -> Shapes:
        """Its shapes when it is not null."""
        return tuple(shape for shape in self.shapes if shape.type != "null")


class Lookup(NamedTuple):
    """`holder["key"]`, or `get` or `pop` with that key."""

    holder: ast.expr
    key: str
    raises: bool
    fallback: ast.expr | None = None


def lookup_in(node: ast.AST) -> Lookup | None:
    match node:
        case ast.Subscript(holder, ast.Constant(str() as key), ast.Load()):
            return Lookup(holder, key, True)
        case ast.Call(ast.Attribute(holder, "get" | "pop" as method), [ast.Constant(str() as key), *rest]):
            return Lookup(holder, key, method == "pop" and not rest, *rest[:1])
    return None


def default_shapes(default: ast.expr | None) -> Shapes:
    """What stands in for an absent value. An empty list or dict adds nothing to the form of a present one."""
    match default:
        case None:
            return (_NULL,)
        case ast.Constant(value):
            return (Shape(json_type(value), values=(value,)),)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return default_shapes(ast.Constant(-number))
        case ast.List([]) | ast.Tuple([]) | ast.Dict([]):
            return ()
    return ANY


class Tracer:
    def __init__(self, code: PythonCode, seeds: Mapping[ast.AST, Value]) -> None:
        """`seeds` are the parameters and calls whose values come from outside."""
        self.code = code
        self._found: dict[ast.AST, Value | None] = dict(seeds)
        self._depth = 0
        tests = (call for name in ("isinstance", "type", "hasattr") for call in code.calls(name))
        tested = [call.args[0] for call in tests if call.args]
        # Code that asks for a value's type does not count on the schema.
        self._doubted = set(map(ast.dump, tested))

    def trace(self, node: ast.AST) -> Value | None:
        """For an expression, or for the name or parameter that binds a variable."""
        if node not in self._found:
            if self._depth >= _DEPTH:
                give_up(f"a value is passed on more than {_DEPTH} times")
                return None
            self._found[node] = None  # A value that depends on itself is unknown.
            self._depth += 1
            value = self._bound(node) if isinstance(getattr(node, "ctx", None), ast.Store) else self._of(node)
            self._depth -= 1
            is_plain = isinstance(node, ast.Name | ast.Subscript) or lookup_in(node)
            is_doubted = value and self._doubted and is_plain and ast.dump(node) in self._doubted
            self._found[node] = None if is_doubted else value
        return self._found.get(node)

    def _of(self, node: ast.AST) -> Value | None:
        if lookup := lookup_in(node):
            return self._member(lookup)
        match node:
            case ast.Name():
                binding = reaching_binding(self.code, node)
                return self.trace(binding) if isinstance(binding, ast.Name | ast.arg) else None
            case ast.arg():
                return self._argument(node)
            case ast.Await(ast.Call(name)):
                return self._returned(name, ast.AsyncFunctionDef)
            case ast.NamedExpr(_, inner) | ast.Subscript(inner, ast.Slice()):
                return self.trace(inner)
            case ast.Subscript(holder):
                return self._item(holder) or self._any_member(holder)
            case ast.BoolOp(ast.Or(), [first, last]) if value := self.trace(first):
                return value._replace(shapes=(*value.present, *default_shapes(last)))
            case ast.IfExp(_, first, second):
                return either(map(self.trace, (first, second)))
            case ast.Call():
                return self._result(node)
        return self._literal(node)

    def _literal(self, node: ast.AST) -> Value | None:
        def shapes(*parts: ast.expr) -> Shapes:
            value = either(map(self.trace, parts)) if len(parts) <= _TABLE else None
            return ANY if value is None or value.taken_from else value.shapes

        match node:
            case ast.Constant(value) if json_type(value) != "any":
                shape = Shape(json_type(value))
            case ast.JoinedStr():
                shape = Shape("string")
            case ast.Dict(keys, values) if keys and all(string_in(key) is not None for key in keys):
                members = {
                    str(string_in(key)): shapes(value) for key, value in zip(keys, values, strict=True)
                }
                closed = {"additionalProperties": False}
                shape = Shape("object", closed, properties=members, required=frozenset(members))
            case ast.Dict() | ast.DictComp():
                shape = Shape("object", extra=ANY)
            case ast.List(items):
                shape = Shape("array", items=shapes(*items))
            case ast.ListComp(item):
                shape = Shape("array", items=shapes(item))
            case _:
                return None
        return Value((shape,))

    def _result(self, call: ast.Call) -> Value | None:
        name = self.code.dotted(call.func)
        if own_function(self.code, call.func):
            return self._returned(call.func, ast.FunctionDef)
        match call:
            case ast.Call(args=[first]) if name in _SAME_ITEMS and not (name == "dict" and call.keywords):
                value, kind = self.trace(first), "object" if name == "dict" else "array"
                return value if value and ("copy" in name or _all_of(value, kind)) else None
            case ast.Call(args=[first]) if name in _TAKE_A_KEY and "default" not in (
                k.arg for k in call.keywords
            ):
                return self._item(first)
            case ast.Call(args=[_]) if name == "len":
                return Value((Shape("integer"),))
            case ast.Call(ast.Attribute(holder, "copy"), []):
                return self.trace(holder)
            case ast.Call(ast.Attribute(holder, method)) if (text := self.trace(holder)) and _all_of(
                text, "string"
            ):
                if method in ("split", "splitlines"):
                    return Value((Shape("array", items=(Shape("string"),)),))
                if method in _CASINGS and not call.args:
                    cased = (s.values and tuple(getattr(v, method)() for v in s.values) for s in text.present)
                    return text._replace(shapes=tuple(Shape("string", values=values) for values in cased))
            case ast.Call(ast.Attribute(ast.Name(), "split" | "splitlines")) if not name:
                return Value((Shape("array", items=ANY),))
        return None

    def _returned(self, name: ast.expr, kind: type) -> Value | None:
        function = own_function(self.code, name)
        is_plain = function and type(function) is kind and not self.code.yields(function)
        return either(map(self.trace, self.code.returned(function))) if is_plain else None

    def _member(self, lookup: Lookup) -> Value | None:
        holder = self.trace(lookup.holder)
        if holder is None or not _all_of(holder, "object"):
            return None
        objects = holder.present
        shapes = [shape for each in objects for shape in each.properties.get(lookup.key, _extra(each))]
        if shapes and not lookup.raises and not all(lookup.key in each.required for each in objects):
            shapes += default_shapes(lookup.fallback)
        return _taken(holder, shapes, lookup.key)

    def _item(self, iterable: ast.expr) -> Value | None:
        match iterable:
            case ast.Call(ast.Attribute(holder, "values"), []):
                return self._any_member(holder)
        array = self.trace(iterable)
        is_array = array and _all_of(array, "array")
        return (
            _taken(array, [item for each in array.present for item in each.items])
            if array and is_array
            else None
        )

    def _any_member(self, node: ast.expr) -> Value | None:
        holder = self.trace(node)
        if holder is None or not _all_of(holder, "object"):
            return None
        members = (shapes for each in holder.present for shapes in (*each.properties.values(), _extra(each)))
        found = _taken(holder, [shape for shapes in members for shape in shapes])
        # Of a record with values of several types, the code knows which it takes, and we do not.
        return found if found and len({shape.type for shape in found.shapes}) == 1 else None

    def _bound(self, target: ast.AST) -> Value | None:
        above = self.code.parent(target)
        if isinstance(above, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            return self.trace(above.value) if above.value else None
        if isinstance(above, ast.For | ast.comprehension):
            return self._item(above.iter)
        loop = self.code.parent(above) if isinstance(above, ast.Tuple) else None
        if not isinstance(above, ast.Tuple) or not isinstance(loop, ast.For | ast.comprehension):
            return None
        match loop.iter, above.elts.index(target):  # type: ignore[arg-type]
            case ast.Call(ast.Name("enumerate"), [items, *_]), 1:
                return self._item(items)
            case ast.Call(ast.Name("zip"), columns), index if len(columns) == len(above.elts):
                return self._item(columns[index])
            case ast.Call(ast.Attribute(holder, "items"), []), 1:
                return self._any_member(holder)
        return None

    def _argument(self, parameter: ast.arg) -> Value | None:
        """What a helper is given, if each of its callers gives something known."""
        function = self.code.parent(self.code.parent(parameter) or parameter)
        if isinstance(function, ast.Lambda):
            return self._item_for_key(function)
        return either(map(self.trace, arguments_given(self.code, parameter)))

    def _item_for_key(self, function: ast.Lambda) -> Value | None:
        keyword = self.code.parent(function)
        match (
            self.code.parent(keyword) if isinstance(keyword, ast.keyword) and keyword.arg == "key" else None
        ):
            case ast.Call(ast.Name(name), [items]) if name in _TAKE_A_KEY:
                return self._item(items)
            case ast.Call(ast.Attribute(items, "sort"), []):
                return self._item(items)
        return None


def either(values: Iterable[Value | None]) -> Value | None:
    """One value that may be any of these. Unknown if one of them is."""
    every = list(values)
    known = [value for value in every if value]
    shapes = {id(shape): shape for value in known for shape in value.shapes}
    taken = {(id(shape), key): (shape, key) for value in known for shape, key in value.taken_from}
    if not known or len(known) < len(every):
        return None
    if max(len(shapes), len(taken)) > _ALTERNATIVES:
        give_up(f"a value has more than {_ALTERNATIVES} alternatives")
        return None
    origins = {value.origin for value in known}
    return Value(
        tuple(shapes.values()), origins.pop() if len(origins) == 1 else "code", tuple(taken.values())
    )


def _taken(holder: Value, shapes: list[Shape], key: str | None = None) -> Value | None:
    if not shapes or any(shape.type == "any" for shape in shapes):
        return None
    way = (*holder.taken_from, *((shape, key) for shape in holder.present))
    return either([Value(tuple(shapes), holder.origin, way)])


def _extra(shape: Shape) -> Shapes:
    """A caller that is told of some properties keeps to those, unless it is invited to add others."""
    return shape.extra if shape.invites_extras or not shape.properties else ()


def _all_of(value: Value, type: str) -> bool:
    return {shape.type for shape in value.present} == {type}
