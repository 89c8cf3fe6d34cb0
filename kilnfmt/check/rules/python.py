"""Faults in any Python that neither ruff nor mypy sees."""

import ast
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
from kilnfmt.languages.python.regexes import FUNCTIONS, Pattern, missing_group, pattern_of
from kilnfmt.languages.python.values.pieces import is_a_dict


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
def in_place_result(context: RuleContext) -> Iterator[Finding]:
    """The code uses what `sort()`, `reverse()`, `update()` or `random.shuffle()` returns.

    They change the list or the dict where it is, and return `None`.
    """
    for code in context.python:
        for call in _in_place_calls(code):
            if not isinstance(code.parent(call), ast.Expr | ast.Lambda):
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
