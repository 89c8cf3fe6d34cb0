"""Which keys a dict has where it is returned or spread, as far as the code shows them being put in."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from kilnfmt.core.giving_up import give_up
from kilnfmt.core.graph import walk
from kilnfmt.languages.python.bindings import reaching_binding
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import (
    blocks_of,
    end_of,
    holds,
    own_function,
    start_of,
    statement_of,
)
from kilnfmt.languages.python.linking import Definition, Program, empty_program
from kilnfmt.languages.python.references import function_called
from kilnfmt.languages.python.signatures import Function
from kilnfmt.languages.python.values.usage import Effect, Usage, usage_of

_STEPS = 20_000
_DEPTH = 50
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


class Keys(NamedTuple):
    node: ast.expr
    """The expression that gives the dict."""
    possible: dict[str, ast.expr]
    """Each key that is known to be put in on some path, with where that is."""
    certain: tuple[str, ...]
    """Those that it has on every path."""
    is_open: bool = False
    """Whether it may have others."""
    doubtful: tuple[str, ...] = ()
    """Those that are put in only under one `if` that has no `else`."""


class _Addition(NamedTuple):
    place: ast.AST
    keys: Keys


def returned_keys(code: PythonCode, function: Function) -> Iterator[Keys]:
    """One for each dict that can be returned, through conditional expressions and the file's functions."""
    reader = _Reader(empty_program(), code)
    for node in walk(code.returned(function), reader.alternatives):
        if not reader.alternatives(node):
            yield reader.keys(node)


def keywords_of(program: Program, code: PythonCode, call: ast.Call) -> Keys:
    """Those that a call writes out, and those that it spreads."""
    return _Reader(program, code).keywords(call)


class _Reader:
    def __init__(self, program: Program, code: PythonCode) -> None:
        self._program = program
        self._code = code
        self._steps = _STEPS
        self._open: set[ast.expr] = set()

    def alternatives(self, node: ast.expr) -> list[ast.expr]:
        match node:
            case ast.IfExp():
                return [node.body, node.orelse]
            case ast.Call(ast.Name() as name) | ast.Await(ast.Call(ast.Name() as name)):
                return self._code.returned(own) if (own := own_function(self._code, name)) else []
        return []

    def keys(self, node: ast.expr) -> Keys:
        steps = 1 + len(getattr(node, "keys", ())) + len(getattr(node, "keywords", ()))
        if node in self._open or not self._can_afford(steps):
            return _unknown(node)
        self._open.add(node)
        try:
            return self._keys(node)
        finally:
            self._open.remove(node)

    def _keys(self, node: ast.expr) -> Keys:
        match node:
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return _all_of(node, [self._key(key) if key else self.keys(value) for key, value in pairs])
            case ast.BinOp(op=ast.BitOr()):
                return _all_of(node, [self.keys(node.left), self.keys(node.right)])
            case ast.Call(ast.Attribute(original, "copy"), [], []):
                return _all_of(node, [self.keys(original)])
            case ast.Call() if self._code.dotted(node.func) == "dict":
                return self._arguments(node)
            case ast.Name():
                return self._variable(node)
            case ast.DictComp() if whole := _filtered_by_value(node):
                return self.keys(whole)._replace(certain=())
            case ast.Call(named) | ast.Await(ast.Call(named)):
                return self._result(node, function_called(self._program, self._code, named))
        options = self.alternatives(node)
        return _one_of(node, list(map(self.keys, options))) if options else _unknown(node)

    def _result(self, call: ast.expr, called: Definition | None) -> Keys:
        if called is None or not isinstance(called.node, Function):
            return _unknown(call)
        caller, self._code = self._code, called.code
        options = list(map(self.keys, called.code.returned(called.node)))
        self._code = caller
        if called.node.decorator_list or called.code.class_around(called.node):
            # A decorator or a subclass may give another.
            options.append(_unknown(call))
        return _one_of(call, options) if options else _unknown(call)

    def _key(self, node: ast.expr) -> Keys:
        text = string_in(self._code.resolved(node))
        return _unknown(node) if text is None else Keys(node, {text: node}, (text,))

    def _arguments(self, call: ast.Call) -> Keys:
        """What `dict(...)` or `update(...)` puts in."""
        return _all_of(call, [*map(self.keys, call.args), self.keywords(call)])

    def keywords(self, call: ast.Call) -> Keys:
        named = [
            Keys(call, {k.arg: k.value}, (k.arg,)) if k.arg else self.keys(k.value) for k in call.keywords
        ]
        return _all_of(call, named)

    def _can_afford(self, steps: int) -> bool:
        self._steps -= steps
        if self._steps < 0 or len(self._open) > _DEPTH:
            give_up(f"the keys of its result take more than {_STEPS:,} steps, or {_DEPTH} levels, to find")
            return False
        return True

    def _variable(self, name: ast.Name) -> Keys:
        """Nothing is known of one that any other code gets hold of, or that anything is taken out of."""
        code = self._code
        if not self._can_afford(len(code.uses(name.id)) + len(code.bindings(name.id))):
            return _unknown(name)
        values = self._assigned(name)
        # Through another name, or as a function's result, the same dict may be changed elsewhere.
        if not values or any(isinstance(value, ast.Name) for value in values):
            return _unknown(name)
        additions = self._additions(name)
        return _unknown(name) if additions is None else self._combined(name, values, additions)

    def _assigned(self, name: ast.Name) -> list[ast.expr]:
        """Each value that is assigned to a variable. Nothing, if it is also bound in another way."""
        values = []
        last = reaching_binding(self._code, name)
        for binding in [last] if last else self._code.visible_bindings(name):
            match self._code.parent(binding):
                case ast.Assign(targets=[_], value=value) | ast.AnnAssign(value=ast.expr() as value):
                    values.append(value)
                case ast.AugAssign(op=ast.BitOr()) | ast.AnnAssign():
                    pass
                case _:
                    return []
        return values

    def _additions(self, name: ast.Name) -> list[_Addition] | None:
        """What is put into a variable's dict. None if a use does anything but read it or add to it."""
        code, additions = self._code, []
        for statement in map(code.parent, code.visible_bindings(name)):
            if isinstance(statement, ast.AugAssign):
                additions.append(_Addition(statement, self.keys(statement.value)))
        last = reaching_binding(code, name)
        for use in code.uses(name.id):
            usage = usage_of(code, use)
            if code.owner(use) is code.owner(name) and not usage.only_reads:
                if last and reaching_binding(code, use) not in (last, None):
                    continue  # The variable holds another dict there.
                if (added := self._added(usage)) is None:
                    return None
                additions.append(_Addition(use, added))
        return [addition for addition in additions if self._may_precede(addition.place, name)]

    def _added(self, usage: Usage) -> Keys | None:
        if usage.effect in (Effect.ADDS, Effect.UPDATES) and usage.key:
            return self._key(usage.key)
        if usage.method == "update" and isinstance(usage.node, ast.Call):
            return self._arguments(usage.node)
        return None

    def _combined(self, name: ast.Name, values: list[ast.expr], additions: list[_Addition]) -> Keys:
        parts = [_one_of(name, [self.keys(value) for value in values])]
        under_a_lone_if: list[str] = []
        for place, added in additions:
            condition = self._condition(place, name)
            is_certain = condition is None and len(values) == 1
            parts.append(added if is_certain else added._replace(certain=()))
            if isinstance(condition, ast.If) and not condition.orelse:
                under_a_lone_if += added.certain
        times_added = Counter(key for part in parts for key in part.possible)
        doubtful = tuple(key for key in under_a_lone_if if times_added[key] == 1)
        return _all_of(name, parts)._replace(doubtful=doubtful)

    def _may_precede(self, change: ast.AST, use: ast.Name) -> bool:
        code = self._code
        is_local = code.scope(change) is code.scope(use) is code.owner(use)
        if not is_local or any(isinstance(above, _LOOPS) for above, _ in code.ancestors(use)):
            return True
        for above, child in code.ancestors(change):
            if isinstance(above, ast.If) and child in above.body and _is_passed_by(above, use):
                return False
        return start_of(change) < start_of(use)

    def _condition(self, change: ast.AST, use: ast.Name) -> ast.AST | None:
        """What may keep `change` from happening before `use` is reached: None if nothing can."""
        code = self._code
        statement = statement_of(code, change)
        holder = code.parent(statement)
        is_plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) or (
            isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
        )
        for above, child in code.ancestors(use):
            if above is holder and is_plain and statement.lineno < getattr(child, "lineno", 0):
                blocks = blocks_of(above)
                return None if any(statement in block and child in block for block in blocks) else statement
        return holder if is_plain else statement


def _is_passed_by(branch: ast.If, use: ast.Name) -> bool:
    """Whether no way leads from its body to `use`, outside a loop."""
    last = branch.body[-1]
    return start_of(use) > end_of(last) and (holds(branch, use) or isinstance(last, ast.Return))


def _filtered_by_value(node: ast.DictComp) -> ast.expr | None:
    """The `d` of `{k: v for k, v in d.items() if v is not None}`."""
    match node.key, node.generators:
        case ast.Name(key), [
            ast.comprehension(
                ast.Tuple([ast.Name(first), _]), ast.Call(ast.Attribute(original, "items")), tests
            )
        ] if first == key:
            names = {getattr(part, "id", None) for test in tests for part in ast.walk(test)}
            return None if key in names else original
    return None


def _unknown(node: ast.expr) -> Keys:
    return Keys(node, {}, (), is_open=True)


def _all_of(node: ast.expr, parts: list[Keys]) -> Keys:
    possible = {key: place for part in reversed(parts) for key, place in part.possible.items()}
    certain = tuple(dict.fromkeys(key for part in parts for key in part.certain))
    return Keys(node, possible, certain, any(part.is_open for part in parts))


def _one_of(node: ast.expr, options: list[Keys]) -> Keys:
    common = set.intersection(*(set(option.certain) for option in options))
    return _all_of(node, options)._replace(certain=tuple(key for key in options[0].certain if key in common))
