"""Whether a `datetime` has a time zone. Both kinds have one type, so mypy cannot tell them apart."""

import ast
import re
from collections.abc import Iterable

from kilnfmt.core.giving_up import give_up, watching
from kilnfmt.languages.python.bindings import reaching_binding
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none, string_in
from kilnfmt.languages.python.control_flow import arguments_given, followed
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.references import arguments_of_call, attribute_values, function_called
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function

Kinds = frozenset[str]
"""What a value may be. `None` is no kind, since comparing that is another fault."""
NAIVE, AWARE, SPAN, UNKNOWN = (frozenset({name}) for name in ("naive", "aware", "span", "unknown"))
Given = frozenset[tuple[ast.arg, Kinds]]
"""What one call gives to a function's parameters."""

_CLASS = "datetime.datetime"
_FIXED = {
    **{f"{_CLASS}.{name}": NAIVE for name in ("utcnow", "utcfromtimestamp", "today", "min", "max")},
    **dict.fromkeys(("datetime.timedelta", "dateutil.relativedelta.relativedelta"), SPAN),
}
_ZONE_AT = {_CLASS: 7, f"{_CLASS}.now": 0, f"{_CLASS}.fromtimestamp": 1, f"{_CLASS}.combine": 2}
"""Each gives a naive time, unless it has a zone at this position or by keyword."""
_ZONE = re.compile(r"datetime\.(?:UTC|timezone(?:\.utc)?)|zoneinfo\.ZoneInfo|pytz\.(?:utc|UTC|timezone)")
_ZONE_REMOVED = re.compile(r"(?:strip|removesuffix)\('Z'\)|'(?:Z|\+00:00)', ''\)")
_DEPTH = 100
_STEPS = 200_000


class Times:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._found: dict[tuple[ast.AST, Given], Kinds] = {}
        self._depth = 0

    def of(self, code: PythonCode, node: ast.AST, given: Given = frozenset()) -> Kinds:
        if (node, given) not in self._found:
            self._found[node, given] = UNKNOWN
            if self._depth >= _DEPTH or len(self._found) > _STEPS:
                give_up(f"its times take more than {_STEPS:,} steps, or {_DEPTH} levels, to follow")
                return UNKNOWN
            self._depth += 1
            self._found[node, given] = self._follow(code, node, given)
            self._depth -= 1
        return self._found[node, given]

    def given_by(
        self, code: PythonCode, call: ast.Call, called: Definition, given: Given = frozenset()
    ) -> Given:
        arguments = arguments_of_call(self._program, code, call, called)
        return frozenset(
            (parameter, self.of(code, value, given) or UNKNOWN) for parameter, value in arguments.items()
        )

    def _given_by_callers(self, code: PythonCode, parameter: ast.arg) -> Kinds:
        """Those in its own file. Other files may call it too."""
        with watching():  # With too many, each call is still judged by itself.
            arguments = arguments_given(code, parameter)
        return self._any_of(((code, each) for each in arguments), frozenset()) | UNKNOWN

    def _any_of(self, values: Iterable[tuple[PythonCode, ast.AST]], given: Given) -> Kinds:
        found = [self.of(code, node, given) for code, node in followed(values)]
        return frozenset().union(*found) if found else UNKNOWN

    def _follow(self, code: PythonCode, node: ast.AST, given: Given) -> Kinds:
        match node:
            case ast.Name(ctx=ast.Load()) | ast.Attribute():
                return _FIXED.get(code.dotted(node) or "") or self._variable(code, node, given)
            case ast.Name() if isinstance(statement := code.parent(node), ast.Assign | ast.AnnAssign):
                return self.of(code, statement.value, given) if statement.value else frozenset()
            case ast.arg():
                return dict(given).get(node) or self._given_by_callers(code, node)
            case ast.Await(inner) | ast.NamedExpr(_, inner):
                return self.of(code, inner, given)
            case ast.IfExp(_, first, second) | ast.BoolOp(ast.Or(), [first, second]):
                return self.of(code, first, given) | self.of(code, second, given)
            case ast.BinOp(left, ast.Add() | ast.Sub(), right) if self.of(code, right, given) >= SPAN:
                return self.of(code, left, given)
            case ast.Call():
                return self._made(code, node) or self._result(code, node, given)
        return frozenset() if is_none(node) else UNKNOWN

    def _variable(self, code: PythonCode, node: ast.Name | ast.Attribute, given: Given) -> Kinds:
        if isinstance(node, ast.Name) and isinstance(last := reaching_binding(code, node), ast.Name):
            return self.of(code, last, given)
        if bindings := self._program.bindings(code, node):
            return self._any_of(bindings, given)
        if isinstance(node, ast.Name):
            return UNKNOWN
        # Any code that has the object may set the attribute.
        values = attribute_values(self._program, code, node)
        for home in dict.fromkeys(each.code for each in values):
            stores = home.attribute_stores(node.attr)
            values += [Definition(home, getattr(home.parent(each), "value", each)) for each in stores]
        return self._any_of(values, frozenset()) | UNKNOWN

    def _made(self, code: PythonCode, call: ast.Call) -> Kinds | None:
        """What a call of the library gives."""
        name = code.dotted(call.func) or ""
        zones = [keyword.value for keyword in call.keywords if keyword.arg in ("tz", "tzinfo", None)]
        if name in _ZONE_AT:
            zones += call.args[_ZONE_AT[name] :]
            # `combine` takes the zone of its time of day.
            naive = NAIVE | UNKNOWN if name.endswith("combine") else NAIVE
            return self._with_zone(code, zones[0]) if zones else naive
        if bare_name(call.func) == "replace" and zones:
            return self._with_zone(code, zones[0])
        if bare_name(call.func) in ("astimezone", "localize"):
            return AWARE
        return _FIXED.get(name) or _parsed(code, name, call.args)

    def _with_zone(self, code: PythonCode, zone: ast.expr) -> Kinds:
        if is_none(zone):
            return NAIVE
        home, node = self._program.definition(code, zone)
        if _ZONE.fullmatch(home.dotted(getattr(node, "func", node)) or ""):
            return AWARE
        return NAIVE | AWARE if bare_name(node) == "tzinfo" else AWARE | UNKNOWN

    def _result(self, code: PythonCode, call: ast.Call, given: Given) -> Kinds:
        if called := function_called(self._program, code, call.func):
            home, function = called
            assert isinstance(function, Function)
            results = ((home, value) for value in home.returned(function))
            kinds = self._any_of(results, self.given_by(code, call, called, given))
            return kinds | UNKNOWN if function.decorator_list or home.class_around(function) else kinds
        match call:
            case ast.Call(ast.Attribute(time, "replace"), []):
                return self.of(code, time, given)
            case ast.Call(keywords=keywords) if bare_name(call.func) in ("field", "Field"):
                factories = (each.value for each in keywords if each.arg == "default_factory")
                return self._any_of(((code, _call_of(factory)) for factory in factories), given)
        return UNKNOWN


def _call_of(factory: ast.expr) -> ast.expr:
    return factory.body if isinstance(factory, ast.Lambda) else ast.Call(factory, [], [])


def _parsed(code: PythonCode, name: str, arguments: list[ast.expr]) -> Kinds | None:
    if name == f"{_CLASS}.strptime" and arguments and (layout := string_in(code.resolved(arguments[-1]))):
        return AWARE if "%z" in layout or "%:z" in layout else NAIVE
    if name == f"{_CLASS}.fromisoformat" and arguments:
        text = arguments[0]
        binding = reaching_binding(code, text) if isinstance(text, ast.Name) else None
        written = ast.unparse(getattr(binding and code.parent(binding), "value", None) or text)
        # Whoever turns a `Z` into an offset, or takes it off, expects one.
        if _ZONE_REMOVED.search(written):
            return NAIVE | UNKNOWN
        if "+00:00'" in written:
            return AWARE | UNKNOWN
    return None
