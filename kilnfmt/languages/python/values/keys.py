"""The keys that code looks up in known objects, and whether it first makes sure that they are there."""

import ast
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from kilnfmt.core.schema import UNIONS
from kilnfmt.core.shapes import Shapes
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import always_runs, is_handled
from kilnfmt.languages.python.values.known import KnownValues
from kilnfmt.languages.python.values.tracing import Lookup, Value
from kilnfmt.languages.python.values.usage import Effect, Usage, usage_of

# With any of these, whether a key is there may follow from something else.
_CONDITIONS = frozenset({*UNIONS, "if", "dependentRequired", "dependentSchemas", "minProperties"})
_LEARN_NOTHING = (Effect.PRINTS, Effect.INDEXES, Effect.UPDATES)


class KeyUse(NamedTuple):
    """A look-up or a test of a constant key, in objects that the code cannot have added that key to."""

    node: ast.expr
    holder: ast.expr
    key: str
    raises: bool
    """Whether it fails if the key is absent."""
    value: Value
    """That of the holder."""

    @property
    def objects(self) -> Shapes:
        return self.value.present

    @property
    def listed(self) -> list[str]:
        """The keys that the objects are known to have, at least sometimes."""
        return [name for shape in self.objects for name in (*shape.properties, *sorted(shape.required))]

    @property
    def is_unknown(self) -> bool:
        """Whether nothing leads a caller to send this key."""
        for shape in self.objects:
            if shape.invites_extras or not (shape.properties or shape.is_closed):
                return False
        return self.key not in self.listed

    @property
    def is_optional(self) -> bool:
        return all(self.key in shape.properties and self.key not in shape.required for shape in self.objects)

    @property
    def may_be_implied(self) -> bool:
        """Whether the schema may require the key in some cases."""
        return any(not _CONDITIONS.isdisjoint(shape.keywords) for shape in self.objects)


class KeyUses:
    def __init__(self, values: KnownValues) -> None:
        self._values = values
        self._code = code = values.code
        nodes: list[ast.expr] = [*code.nodes(ast.Subscript), *code.nodes(ast.Call), *code.nodes(ast.Compare)]
        if values.inputs.may_be_proxies:
            nodes += code.nodes(ast.Attribute)
        self.all = [use for node in nodes if (use := self._key_use(node))]

    def is_caught(self, use: KeyUse) -> bool:
        return is_handled(self._code, use.node, "KeyError", "LookupError")

    def is_behind_a_test(self, use: KeyUse) -> bool:
        """Whether it may not run, in code that asks the same object whether it has some key."""
        is_asked = not self._asked.isdisjoint(map(id, use.objects))
        return is_asked and not always_runs(self._code, use.node)

    def is_named_elsewhere(self, use: KeyUse) -> bool:
        """Wherever else a key is written, it may be tested for."""
        return self._other_mentions[use.key] > 0

    def is_inspected(self, use: KeyUse) -> bool:
        """Whether the code asks which keys the holder has, in a way that names none."""
        if not isinstance(use.holder, ast.Name):
            return False
        return any(_lists_keys(usage_of(self._code, name)) for name in self._code.uses(use.holder.id))

    def tests(self, use: KeyUse) -> list[ast.expr]:
        """The other places where the code, or code that gets the object, may learn if it has the key."""
        return [
            place
            for shape in use.objects
            for place, usage in self._values.usages(shape)
            if place is not use.holder
            and usage.effect not in _LEARN_NOTHING
            and usage.key_text in (None, use.key)
        ]

    def is_direct(self, use: KeyUse) -> bool:
        """Whether the holder is an input or a fixed part of one, with no loop, helper or `get` on the way."""
        code, inputs = self._code, self._values.inputs.values
        node = use.holder
        while node not in inputs:
            if (lookup := self._values.lookup(node)) and lookup.raises:
                node = lookup.holder
            elif assigned := code.assigned_value(node):
                node = assigned
            else:
                return any(binding in inputs for binding in code.visible_bindings(node))
        return True

    def _key_use(self, node: ast.expr) -> KeyUse | None:
        lookup = self._values.lookup(node) or _other_lookup(self._code, node)
        if lookup is None or self._code.is_dormant(node.lineno):
            return None
        value = self._values.of(lookup.holder)
        if value is None or not value.is_only("object"):
            return None
        may_be_added = any(self._values.may_change(shape, lookup.key) for shape in value.present)
        if may_be_added and not self._values.is_as_given(lookup.holder, value):
            return None
        return KeyUse(node, lookup.holder, lookup.key, lookup.raises, value)

    @cached_property
    def _asked(self) -> set[int]:
        return {id(shape) for use in self.all if not use.raises for shape in use.objects}

    @cached_property
    def _other_mentions(self) -> Counter[str]:
        needed = (use for use in self.all if use.raises and use.value.origin == "schema")
        written = Counter(use.key for use in needed if not isinstance(use.node, ast.Attribute))
        return key_mentions(self._code) - written


def without_echoes(uses: list[KeyUse]) -> list[KeyUse]:
    """Leave out each `key in holder` whose key is also looked up, as that is the same mistake."""
    looked_up = {use.key for use in uses if not isinstance(use.node, ast.Compare)}
    return [use for use in uses if not (isinstance(use.node, ast.Compare) and use.key in looked_up)]


def key_mentions(code: PythonCode) -> Counter[str]:
    """How often each string is written, other than in a schema, or as a key that is given a value."""
    left_out: set[ast.AST | None] = set()
    for display in code.nodes(ast.Dict):
        if display not in left_out and _is_a_schema(display):
            left_out.update(ast.walk(display))
        left_out.update(display.keys)
    for node in code.nodes(ast.Subscript):
        if isinstance(node.ctx, ast.Store) and isinstance(code.parent(node), ast.Assign):
            left_out.add(node.slice)
    constants = (node.value for node in code.nodes(ast.Constant) if node not in left_out)
    return Counter(value for value in constants if isinstance(value, str))


def _is_a_schema(display: ast.Dict) -> bool:
    members = dict(zip(map(string_in, display.keys), display.values, strict=True))
    return "properties" in members and string_in(members.get("type")) == "object"


def _other_lookup(code: PythonCode, node: ast.AST) -> Lookup | None:
    """One that gives no value to follow: `+=` or `del` on `holder["key"]`, `"key" in holder`, `holder[0]`."""
    is_changed = isinstance(code.parent(node), ast.AugAssign | ast.Delete)
    match node:
        case ast.Subscript(holder, ast.Constant(str() as key)) if is_changed:
            return Lookup(holder, key, raises=True)
        case ast.Compare(ast.Constant(str() as key), [ast.In() | ast.NotIn()], [holder]):
            return Lookup(holder, key, raises=False)
        case ast.Subscript(holder, ast.Constant(int() as index), ast.Load()):
            return Lookup(holder, str(index), raises=True)
    return None


def _lists_keys(usage: Usage) -> bool:
    match usage.node:
        case ast.Compare():
            return usage.key is not None and usage.key_text is None
        case ast.Call(ast.Name("set" | "len")):
            return True
    return usage.method == "keys"
