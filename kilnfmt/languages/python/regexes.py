"""The regular expressions that code writes out. They are parsed, and never matched against anything."""

import ast
import re
import warnings
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in

# Where each function takes its flags.
_FLAGS_AT = {"compile": 1, "sub": 4, "subn": 4, "split": 3}
_FLAGS_AT |= dict.fromkeys(("search", "match", "fullmatch", "findall", "finditer"), 2)
FUNCTIONS = tuple(f"re.{name}" for name in _FLAGS_AT)


class Pattern(NamedTuple):
    node: ast.expr
    parsed: Any
    """None if it is invalid."""
    fault: str


def pattern_of(code: PythonCode, call: ast.Call) -> Pattern | None:
    """The pattern that a function of `re` is given, if its text and its flags are plain to see."""
    name = code.dotted(call.func) or ""
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    node = call.args[0] if call.args else keywords.get("pattern")
    if name not in FUNCTIONS or node is None or None in keywords:
        return None
    text = string_in(code.resolved(node))
    position = _FLAGS_AT[name.removeprefix("re.")]
    positional = call.args[position] if position < len(call.args) else None
    flags = _flags(code, keywords.get("flags") or positional)
    if text is None or flags is None:
        return None
    return Pattern(node, *_parsed(text, flags))


@lru_cache(maxsize=256)
def _parsed(text: str, flags: int) -> tuple[Any, str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            parsed = _parser.parse(text, flags)
    except (re.error, OverflowError, ValueError) as error:
        return None, str(error)
    # This is all that compiling would add, and that is slow for a wide range of characters.
    if "(?<" in text and any(map(_is_loose_look_behind, walk([parsed], _parts))):
        return None, "look-behind requires fixed-width pattern"
    return parsed, ""


def _parts(part: Any) -> Any:
    return part if isinstance(part, _parser.SubPattern | tuple | list) else ()


def _is_loose_look_behind(part: Any) -> bool:
    match part:
        case (step, (-1, behind)) if step is _parser.ASSERT or step is _parser.ASSERT_NOT:
            least, most = behind.getwidth()
            return bool(least != most)
    return False


def may_not_match(code: PythonCode, call: ast.Call) -> bool:
    """Whether it is a search that gives None for some text, as for an empty one."""
    pattern = pattern_of(code, call)
    return bool(pattern and not pattern.fault and pattern.parsed.getwidth()[0] > 0)


def missing_group(pattern: Pattern, group: int | str) -> bool:
    state = pattern.parsed.state
    return group not in state.groupdict if isinstance(group, str) else bool(group >= state.groups)


def _flags(code: PythonCode, node: ast.expr | None) -> int | None:
    """Only VERBOSE changes what is valid."""
    if node is None:
        return 0
    names = []
    pending = [node]
    for part in pending:
        if isinstance(part, ast.BinOp):
            pending += [part.left, part.right]
        else:
            names.append(code.dotted(part) or "")
    if not all(name.startswith("re.") for name in names):
        return None
    return re.VERBOSE if any(name.endswith((".X", ".VERBOSE")) for name in names) else 0
