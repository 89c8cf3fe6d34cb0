"""Tell which shapes an expression's value may have, by following it back to where it comes from.

The answer holds only if nothing has changed a container on the way. `known.py` settles that.
"""

import ast
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from kilnfmt.core.giving_up import give_up
from kilnfmt.core.schema import json_type
from kilnfmt.core.shapes import ANY, Shape, Shapes
from kilnfmt.languages.python.bindings import reaching_binding
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import mentions
from kilnfmt.languages.python.values.helpers import Helpers, function_of

_DEPTH = 100
_ALTERNATIVES = 256
_TABLE = 32
"""A literal with more items than this is a table of data. Its items may be anything, as far as this knows."""
_SAME_ITEMS = ("sorted", "list", "reversed", "dict", "copy.copy", "copy.deepcopy")
_TAKE_A_KEY = ("sorted", "min", "max")
_CASINGS = ("lower", "upper", "casefold", "title", "capitalize", "strip")
_SPLITTERS = ("split", "splitlines")
_TYPE_TESTS = ("isinstance", "type", "hasattr")
_PROXY_METHODS = frozenset({*dir(dict), "to_py"})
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

    @property
    def types(self) -> set[str]:
        return {shape.type for shape in self.shapes}

    def is_only(self, type: str) -> bool:
        """Whether it is of this JSON type whenever it is not null."""
        return self.types - {"null"} == {type}


class Inputs(NamedTuple):
    """Where values enter a tool's code. This is all that a format says of them."""

    values: Mapping[ast.AST, Value] = {}
    """The parameters, names and calls whose values come from outside."""
    classes: Sequence[ast.ClassDef] = ()
    """If the tool is a class: that, and then those in the file that it inherits from."""
    members: Mapping[str, ast.AST | None] = {}
    """What `self.name` stands for in those classes."""
    may_be_proxies: bool = False
    """Whether an object may be JavaScript's, which has its keys as attributes, and a method `to_py`."""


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
    def __init__(self, code: PythonCode, inputs: Inputs) -> None:
        self.code = code
        self.inputs = inputs
        self.helpers = Helpers(code, inputs.classes, inputs.members)
        self._found: dict[ast.AST, Value | None] = {}
        self._depth = 0
        self._type_tested = _type_tested(code)

    def trace(self, node: ast.AST) -> Value | None:
        """For an expression, or for the name or parameter that binds a variable."""
        if node not in self._found:
            if self._depth >= _DEPTH:
                give_up(f"a value is passed on more than {_DEPTH} times")
                return None
            self._found[node] = None  # A value that depends on itself is unknown.
            self._depth += 1
            value = self.inputs.values.get(node) or self._follow(node)
            self._depth -= 1
            if value and not self._is_type_tested(node):
                self._found[node] = value
        return self._found[node]

    def lookup(self, node: ast.AST) -> Lookup | None:
        """As `lookup_in`, and also `holder.key` where the holder may be a proxy."""
        if not isinstance(node, ast.Attribute):
            return lookup_in(node)
        is_key = self.inputs.may_be_proxies and node.attr not in _PROXY_METHODS
        if is_key and isinstance(node.ctx, ast.Load):
            holder = self.trace(node.value)
            if holder and holder.origin == "schema":
                return Lookup(node.value, node.attr, raises=True)
        return None

    def _is_type_tested(self, node: ast.AST) -> bool:
        """Code that asks for a value's type does not count on the schema."""
        if not self._type_tested:
            return False
        is_plain = isinstance(node, ast.Name | ast.Subscript | ast.Attribute) or lookup_in(node) is not None
        return is_plain and ast.dump(node) in self._type_tested

    def _follow(self, node: ast.AST) -> Value | None:
        if isinstance(getattr(node, "ctx", None), ast.Store):
            return self._bound(node)
        if lookup := self.lookup(node):
            return self._member(lookup)
        match node:
            case ast.Name():
                binding = reaching_binding(self.code, node)
                return self.trace(binding) if isinstance(binding, ast.Name | ast.arg) else None
            case ast.arg():
                return self._argument(node)
            case ast.Attribute():
                member = self.helpers.member(node)
                return self.trace(member) if isinstance(member, ast.expr) else None
            case ast.Call():
                return self._result(node)
        return self._expression(node)

    def _expression(self, node: ast.AST) -> Value | None:
        match node:
            case ast.Await(ast.Call(name)):
                return self._returned(name, ast.AsyncFunctionDef)
            case ast.NamedExpr(_, inner):
                return self.trace(inner)
            case ast.Subscript(inner, ast.Slice()):
                return _without_choices(self.trace(inner))
            case ast.Subscript(holder):
                return self._item(holder) or self._any_member(holder)
            case ast.BoolOp(ast.Or(), [first, last]) if value := self.trace(first):
                return _or_else(value, last)
            case ast.IfExp(_, first, second):
                return either(map(self.trace, (first, second)))
        return self._literal(node)

    def _literal(self, node: ast.AST) -> Value | None:
        match node:
            case ast.Constant(value) if json_type(value) != "any":
                shape = Shape(json_type(value))
            case ast.JoinedStr():
                shape = Shape("string")
            case ast.Dict():
                shape = self._dict_shape(node)
            case ast.DictComp():
                shape = Shape("object", extra=ANY)
            case ast.List(items):
                shape = Shape("array", items=self._item_shapes(items))
            case ast.ListComp(item):
                shape = Shape("array", items=self._item_shapes([item]))
            case _:
                return None
        return Value((shape,))

    def _dict_shape(self, node: ast.Dict) -> Shape:
        keys = [string_in(key) for key in node.keys]
        if not keys or None in keys:
            return Shape("object", extra=ANY)
        members = {str(key): self._item_shapes([value]) for key, value in zip(keys, node.values, strict=True)}
        closed = {"additionalProperties": False}
        return Shape("object", closed, properties=members, required=frozenset(members))

    def _item_shapes(self, items: list[ast.expr]) -> Shapes:
        value = either(map(self.trace, items)) if len(items) <= _TABLE else None
        return ANY if value is None or value.taken_from else value.shapes

    def _result(self, call: ast.Call) -> Value | None:
        if self.helpers.function(call.func):
            return self._returned(call.func, ast.FunctionDef)
        name = self.code.dotted(call.func)
        if name in (*_SAME_ITEMS, *_TAKE_A_KEY, "len"):
            return self._built_in_result(name, call) if len(call.args) == 1 else None
        return self._method_result(call, call.func) if isinstance(call.func, ast.Attribute) else None

    def _built_in_result(self, name: str, call: ast.Call) -> Value | None:
        keywords = [keyword.arg for keyword in call.keywords]
        if name == "len":
            return Value((Shape("integer"),))
        if name in ("min", "max"):
            return None if "default" in keywords else self._item(call.args[0])
        if name == "dict" and keywords:
            return None
        value = self.trace(call.args[0])
        if value is None or name.startswith("copy."):
            return value
        return value if value.is_only("object" if name == "dict" else "array") else None

    def _method_result(self, call: ast.Call, method: ast.Attribute) -> Value | None:
        holder = self.trace(method.value)
        if method.attr == "copy" or (method.attr == "to_py" and self.inputs.may_be_proxies):
            return None if call.args else holder
        if holder and holder.is_only("string"):
            return _string_result(holder, method.attr, call)
        is_variable = isinstance(method.value, ast.Name) and not self.code.dotted(method)
        if is_variable and method.attr in _SPLITTERS:
            return Value((Shape("array", items=ANY),))
        return None

    def _returned(self, name: ast.expr, kind: type) -> Value | None:
        function = self.helpers.function(name)
        if function is None or type(function) is not kind or self.code.yields(function):
            return None
        value = either(map(self.trace, self.code.returned(function)))
        if value and len(value.present) > 1 and len(mentions(self.code, function)) > 1:
            # It holds what all the callers give, of which this one gets only its own back.
            return _without_choices(value)
        return value

    def _member(self, lookup: Lookup) -> Value | None:
        holder = self.trace(lookup.holder)
        if holder is None or not holder.is_only("object"):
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
        if array is None or not array.is_only("array"):
            return None
        return _taken(array, [item for each in array.present for item in each.items])

    def _any_member(self, node: ast.expr) -> Value | None:
        holder = self.trace(node)
        if holder is None or not holder.is_only("object"):
            return None
        shapes: list[Shape] = []
        for each in holder.present:
            for member in (*each.properties.values(), _extra(each)):
                shapes += member
        found = _taken(holder, shapes)
        # Of a record with values of several types, the code knows which it takes, and we do not.
        return found if found and len(found.types) == 1 else None

    def _bound(self, target: ast.AST) -> Value | None:
        above = self.code.parent(target)
        if isinstance(above, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            return self.trace(above.value) if above.value else None
        if isinstance(above, ast.For | ast.comprehension):
            return self._item(above.iter)
        if not isinstance(above, ast.Tuple):
            return None
        index = above.elts.index(target)  # type: ignore[arg-type]
        match self.code.parent(above):
            case ast.For(iter=rows) | ast.comprehension(iter=rows):
                return self._column(rows, index, len(above.elts))
            case ast.Assign(value=ast.Tuple(values)) if len(values) == len(above.elts):
                is_starred = any(isinstance(node, ast.Starred) for node in (*values, *above.elts))
                return None if is_starred else self.trace(values[index])
        return None

    def _column(self, rows: ast.expr, index: int, width: int) -> Value | None:
        """One of the variables of a loop that unpacks each row."""
        match rows, index:
            case ast.Call(ast.Name("enumerate"), [items, *_]), 1:
                return self._item(items)
            case ast.Call(ast.Name("zip"), columns), _ if len(columns) == width:
                return self._item(columns[index])
            case ast.Call(ast.Attribute(holder, "items"), []), 1:
                return self._any_member(holder)
        return None

    def _argument(self, parameter: ast.arg) -> Value | None:
        """What a helper is given, if each of its callers gives something known."""
        function = function_of(self.code, parameter)
        if isinstance(function, ast.Lambda):
            return self._item_for_key(function)
        return either(map(self.trace, self.helpers.arguments(parameter)))

    def _item_for_key(self, function: ast.Lambda) -> Value | None:
        """What the lambda in `sorted(items, key=lambda item: ...)` is given."""
        keyword = self.code.parent(function)
        if not isinstance(keyword, ast.keyword) or keyword.arg != "key":
            return None
        match self.code.parent(keyword):
            case ast.Call(ast.Name(name), [items]) if name in _TAKE_A_KEY:
                return self._item(items)
            case ast.Call(ast.Attribute(items, "sort"), []):
                return self._item(items)
        return None


def either(values: Iterable[Value | None]) -> Value | None:
    """One value that may be any of these. Unknown if one of them is."""
    every = list(values)
    if not every:
        return None
    shapes: dict[int, Shape] = {}
    taken_from: dict[tuple[int, str | None], tuple[Shape, str | None]] = {}
    origins: set[Origin] = set()
    for value in every:
        if value is None:
            return None
        shapes |= {id(shape): shape for shape in value.shapes}
        taken_from |= {(id(shape), key): (shape, key) for shape, key in value.taken_from}
        origins.add(value.origin)
    if max(len(shapes), len(taken_from)) > _ALTERNATIVES:
        give_up(f"a value has more than {_ALTERNATIVES} alternatives")
        return None
    origin = origins.pop() if len(origins) == 1 else "code"
    return Value(tuple(shapes.values()), origin, tuple(taken_from.values()))


def _type_tested(code: PythonCode) -> set[str]:
    """The dump of each expression whose type the code asks for, itself or through a variable."""
    calls = (call for call in code.calls(*_TYPE_TESTS) if not _only_insists_on_a_dict(code, call))
    tested = [call.args[0] for call in calls if call.args]
    for match in code.nodes(ast.Match):
        patterns = (part for case in match.cases for part in ast.walk(case.pattern))
        if any(isinstance(pattern, ast.MatchClass) for pattern in patterns):
            tested.append(match.subject)
    variables = {(code.owner(node), node.id): node for node in tested if isinstance(node, ast.Name)}
    for variable in variables.values():
        statements = map(code.parent, code.visible_bindings(variable))
        tested += [statement.value for statement in statements if isinstance(statement, ast.Assign)]
    return set(map(ast.dump, tested))


def _only_insists_on_a_dict(code: PythonCode, test: ast.Call) -> bool:
    """Whether it is `if not isinstance(x, dict):`, and the code then gives up with no other use of `x`."""
    match code.parent(code.parent(test) or test), test.args:
        case ast.If(ast.UnaryOp(ast.Not()), [ast.Raise() | ast.Return() as way_out]), [x, ast.Name("dict")]:
            return ast.dump(x) not in ast.dump(way_out)
    return False


def _without_choices(value: Value | None) -> Value | None:
    """A value of the same types, which need not be one of those that an `enum` lists."""
    if value is None:
        return None
    shapes = (shape._replace(values=None) if shape.values else shape for shape in value.shapes)
    return value._replace(shapes=tuple(shapes))


def _or_else(value: Value, fallback: ast.expr) -> Value:
    """What `value or fallback` gives."""
    if all(shape.values and all(shape.values) for shape in value.shapes):
        return value
    shapes = []
    for shape in value.present:
        if shape.values is None:
            shapes.append(shape)
        elif kept := tuple(filter(None, shape.values)):
            shapes.append(shape._replace(values=kept))
    return value._replace(shapes=(*shapes, *default_shapes(fallback)))


def _string_result(text: Value, method: str, call: ast.Call) -> Value | None:
    if method in _SPLITTERS:
        return Value((Shape("array", items=(Shape("string"),)),))
    if method not in _CASINGS or call.args:
        return None
    shapes = []
    for shape in text.present:
        values = shape.values and tuple(getattr(value, method)() for value in shape.values)
        shapes.append(Shape("string", values=values))
    return text._replace(shapes=tuple(shapes))


def _taken(holder: Value, shapes: list[Shape], key: str | None = None) -> Value | None:
    if not shapes or any(shape.type == "any" for shape in shapes):
        return None
    way = (*holder.taken_from, *((shape, key) for shape in holder.present))
    return either([Value(tuple(shapes), holder.origin, way)])


def _extra(shape: Shape) -> Shapes:
    """A caller that is told of some properties keeps to those, unless it is invited to add others."""
    return shape.extra if shape.invites_extras or not shape.properties else ()
