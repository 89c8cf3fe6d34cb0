"""Faults in any Python that neither ruff nor mypy sees."""

import ast
import builtins
import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.places import at_node
from kilnfmt.languages.python.bindings import consumers
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import call_of, is_handled
from kilnfmt.languages.python.references import function_called
from kilnfmt.languages.python.regexes import FUNCTIONS, Pattern, missing_group, pattern_of
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.values.pieces import is_a_dict

_NEVER_PASSED = ("format", "id", "input", "dir", "filter", "hash", "type", "help", "license")
_OFTEN_PASSED = ("range", "max", "min", "sum", "next", "all", "any", "map", "open", "vars")
_TAKES_A_FUNCTION = re.compile(
    r"key|f(?:n|unc)|call|default|factory|target|map|filter|partial|apply|thread|executor|submit|run_sync"
    r"|groupby|instance|subclass|attr$|patch|wraps|side_effect|register|cast|_type"
)


@rule("error")
def invalid_regex(context: RuleContext) -> Iterator[Finding]:
    """A regular expression does not compile, or is asked for a group that it does not have.

    Python finds out only when the line runs. Its `re` also lacks some of what other languages have, such as
    `(?<name>...)` and `\\p{L}`.
    """
    for code in context.python:
        for call in code.calls(*FUNCTIONS):
            if (pattern := pattern_of(code, call)) is None or code.is_dormant(call.lineno):
                continue
            for node, message, hint in _faults(code, call, pattern):
                finding = at_node(context.artifact, code.source, node, message, hint)
                yield finding.as_warning(is_handled(code, node, "error", "PatternError", "IndexError"))


def _faults(code: PythonCode, call: ast.Call, pattern: Pattern) -> Iterator[tuple[ast.AST, str, str]]:
    if pattern.fault:
        hint = "correct it, or use re.escape() for plain text"
        yield pattern.node, f"this regular expression is invalid: {pattern.fault}", hint
        return
    for node, group in _groups(code, call):
        if missing_group(pattern, group):
            yield node, f"the regular expression has no group {group!r}", "put that part of it in brackets"


def _groups(code: PythonCode, call: ast.Call) -> Iterator[tuple[ast.AST, int | str]]:
    """The groups that are asked of a search's match, or named in a substitution."""
    name = code.dotted(call.func)
    if name in ("re.sub", "re.subn") and len(call.args) > 1:
        yield from _groups_in_replacement(call.args[1])
    elif name in ("re.search", "re.match", "re.fullmatch"):
        for user, _ in consumers(code, call):
            for node in _groups_asked(code, user):
                if isinstance(node, ast.Constant) and isinstance(node.value, int | str):
                    yield node, node.value


def _groups_in_replacement(replacement: ast.expr) -> Iterator[tuple[ast.AST, int | str]]:
    # An escaped backslash is matched only so that it is passed over.
    for number, name in re.findall(r"\\\\|\\([1-9])(?!\d)|\\g<(\w+)>", string_in(replacement) or ""):
        if group := number or name:
            yield replacement, int(group) if group.isdecimal() else group


def _groups_asked(code: PythonCode, user: ast.AST) -> list[ast.expr]:
    """What `match[...]` or `match.group(...)` is given."""
    match user:
        case ast.Subscript(slice=group):
            return [group]
        case ast.Attribute(attr="group") if call := call_of(code, user):
            return call.args
    return []


@rule("warning")
def builtin_as_value(context: RuleContext) -> Iterator[Finding]:
    """A built-in such as `format`, `id` or `input` is used as if it were a variable.

    The variable of that name was most likely renamed or removed. Python takes the built-in in its place, so
    the text says `<built-in function format>`, and a comparison is never true.
    """
    code = context.code
    if code.top_level("*"):
        return
    for name in (*_NEVER_PASSED, *_OFTEN_PASSED):
        for use in code.uses(name):
            is_built_in = not code.visible_bindings(use) and not code.is_annotation(use)
            if is_built_in and not code.is_dormant(use.lineno) and _is_taken_for_data(context, use):
                message = f"`{name}` is Python's built-in here, since no variable has that name"
                yield context.at(use, message, "define the variable, or name the one that is meant")


def _is_taken_for_data(context: RuleContext, use: ast.Name) -> bool:
    code = context.code
    match code.parent(use):
        case ast.FormattedValue() | ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mod() | ast.Mult() | ast.Div()):
            return True
        case ast.Compare(left, _, [right]):
            other = right if left is use else left
            return all(isinstance(each, ast.Constant) for each in getattr(other, "elts", None) or [other])
        case _ if use.id in _OFTEN_PASSED:
            return False
        case ast.Dict(keys, values) if use in values:
            # A table of functions has more than one.
            others = (each for each in values if each is not use and code.dotted(each) in vars(builtins))
            return keys[values.index(use)] is not None and not any(others)
        case ast.keyword(name):
            return not _TAKES_A_FUNCTION.search(name or "")
        case ast.Call(function, arguments) if use in arguments:
            return not _TAKES_A_FUNCTION.search(bare_name(function)) and not _calls_its_parameter(
                context, function
            )
        case ast.Subscript(slice=key):
            return key is use and use.id != "type"
    return False


def _calls_its_parameter(context: RuleContext, named: ast.expr) -> bool:
    if (called := function_called(context.program, context.code, named)) is None:
        return False
    home, function = called
    calls = (node for node in ast.walk(function) if isinstance(node, ast.Call))
    return any(isinstance(each, ast.arg) for call in calls for each in home.visible_bindings(call.func))


@rule("warning")
def in_place_result(context: RuleContext) -> Iterator[Finding]:
    """The code uses what `sort()`, `reverse()`, `update()` or `random.shuffle()` returns.

    They change the list or the dict where it is, and return `None`.
    """
    for code in context.python:
        for call in _in_place_calls(code):
            if not isinstance(code.parent(call), ast.Expr | ast.Lambda) and not code.is_dormant(call.lineno):
                message = "this changes the value where it is, and gives None"
                hint = "call it on a line of its own, or use sorted() or `|`"
                yield at_node(context.artifact, code.source, call, message, hint)


def _in_place_calls(code: PythonCode) -> Iterator[ast.Call]:
    for method in (*code.attributes("sort"), *code.attributes("reverse")):
        if (call := call_of(code, method)) and not call.args:
            yield call
    for method in code.attributes("update"):
        if (call := call_of(code, method)) and is_a_dict(code, method.value):
            yield call
    yield from code.calls("random.shuffle")
