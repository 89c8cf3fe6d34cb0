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
    for node, group in () if pattern.fault else _groups(code, call):
        if missing_group(pattern, group):
            yield node, f"the regular expression has no group {group!r}", "put that part of it in brackets"


def _groups(code: PythonCode, call: ast.Call) -> Iterator[tuple[ast.AST, int | str]]:
    """The groups that are asked of a search's match, or named in a substitution."""
    name = code.dotted(call.func)
    if name in ("re.sub", "re.subn") and (text := string_in(next(iter(call.args[1:]), None))):
        found = re.findall(r"\\\\|\\([1-9])(?!\d)|\\g<(\w+)>", text)
        yield from ((call.args[1], int(g) if g.isdecimal() else g) for pair in found for g in pair if g)
    for user, _ in consumers(code, call) if name in ("re.search", "re.match", "re.fullmatch") else ():
        asked = call_of(code, user) if isinstance(user, ast.Attribute) and user.attr == "group" else None
        for node in asked.args if asked else [user.slice] if isinstance(user, ast.Subscript) else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, int | str):
                yield node, node.value


@rule("warning")
def in_place_result(context: RuleContext) -> Iterator[Finding]:
    """The code uses what `sort()`, `reverse()`, `update()` or `random.shuffle()` returns.

    They change the list or the dict where it is, and return `None`.
    """
    for code in context.python:
        methods = (call_of(code, node) for name in ("sort", "reverse") for node in code.attributes(name))
        updates = (call_of(code, node) for node in code.attributes("update") if is_a_dict(code, node.value))
        for call in (
            *(call for call in methods if call and not call.args),
            *filter(None, updates),
            *code.calls("random.shuffle"),
        ):
            if not isinstance(code.parent(call), ast.Expr | ast.Lambda):
                message, hint = (
                    "this changes the value where it is, and gives None",
                    "call it on a line of its own, or use sorted() or `|`",
                )
                yield at_node(context.artifact, code.source, call, message, hint)
