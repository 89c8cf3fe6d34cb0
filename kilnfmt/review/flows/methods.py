"""The built-in methods of strings, paths, lists, mappings and functions, in Python and JavaScript alike."""

from __future__ import annotations

import re

from kilnfmt.review.flows.effects.data import view
from kilnfmt.review.flows.effects.files import PATH_METHODS, path_method
from kilnfmt.review.flows.heap import Given
from kilnfmt.review.flows.library import on_any_object
from kilnfmt.review.flows.outside import Outside
from kilnfmt.review.flows.templates import FILLERS, filled
from kilnfmt.review.flows.values import ANYTHING, NOTHING, TEXTS, Box, Text, Value, either, made_safe, string

# These leave a text as it is, for all that matters here.
_SAME = re.compile(
    r"[lr]?strip|trim\w*|encode|decode|toString|valueOf|normalize|remove(?:pre|suf)fix|copy|__enter__"
    r"|resolve|absolute|expanduser|as_posix|get_secret_value"
)
_CASES = {"lower": str.lower, "toLowerCase": str.lower, "upper": str.upper, "toUpperCase": str.upper}
_NUMBERS = re.compile(
    r"is[a-z]+|(?:starts|ends)[wW]ith|includes|has|test|count|r?find|index|(?:lastI|i)ndexOf|toFixed|some|every"
)
_ADDERS = ("append", "appendleft", "add", "push", "put", "put_nowait")
_INSERTERS = ("insert", "unshift", "splice", "fill")
_COPIERS = ("copy", "flat", "model_dump", "dict", "_asdict")
_SHUFFLERS = ("slice", "sort", "toSorted", "reverse", "filter")


def of_text(outside: Outside, text: Value, name: str, given: Given) -> Value:
    """A text with a hole may stand for any value at all, such as parsed JSON."""
    heap, line = outside.heap, given.line
    words, separator = None if text.holes else text.literals, given.at(0).literals or [""]
    if name in PATH_METHODS and outside.tables.has_paths and text:
        return path_method(outside, text, name, given)
    if _SAME.fullmatch(name):
        return text
    if name in _CASES:
        return Value([Text((_CASES[name](word),)) for word in words]) if words else text
    if (
        name == "split"
        and words
        and len(words) == len(separator) == 1
        and (separator[0] or not any(given.all))
    ):
        pieces = words[0].split(separator[0] or None, TEXTS)
        return heap.sequence(given.site, [(string(piece), False) for piece in pieces], line)
    if name in FILLERS and text and not outside.functions_in(given):
        return either(*[filled(outside, Value([each], 0, (text,)), name, given) for each in text.texts])
    if name in ("joinpath", "/"):
        return outside.joined_path([text or ANYTHING, *given.positional, given.more], line)
    if name == "join" and words:
        return _joined(outside, given.at(0), text, line)
    if name == "concat":
        return heap.joined([text, *given.positional], line)
    if result := on_any_object(outside, name, given):
        return result
    if name in ("get", "pop", "setdefault", "at"):
        return either(outside.member(text or ANYTHING, given.at(0), line), given.at(1))
    if _NUMBERS.fullmatch(name) and not outside.functions_in(given):
        return made_safe(text)
    return outside.unknown(text, given)


def of_box(outside: Outside, box: Box, name: str, given: Given) -> Value:
    heap, line, whole = outside.heap, given.line, Value([box], given.line)
    if name in _ADDERS + _INSERTERS and (box.is_list or len(given.positional) == 1):
        for key in (None, "0") if name in _INSERTERS else (None,):
            heap.put(box, key, either(*given.after(name in ("insert", "splice")).all).at(line))
    elif name in ("extend", "update") and box.is_list:
        heap.put(box, None, heap.items(either(*given.all), line).at(line))
    elif name == "update":
        heap.update(box, given)
    elif name in ("set", "setdefault", "append"):
        heap.put_under(box, given.at(0), given.at(1).at(line))
        return outside.member(whole, given.at(0), line)
    elif name in ("get", "pop", "popleft", "shift", "at", "find", "get_nowait"):
        if name == "find":
            outside.call_back(heap.items(whole, line), given)
        wanted = ANYTHING if box.is_list or not given.positional else given.at(0)
        return either(outside.member(whole, wanted, line), given.at(1), *given.keywords.values())
    elif name in ("keys", "values", "items", "entries"):
        return view(outside, name, whole, given)
    elif name == "join":
        return _joined(outside, whole, given.at(0) or string(","), line)
    elif name == "concat":
        return heap.sequence(given.site, [(value, True) for value in (whole, *given.positional)], line)
    elif name in _COPIERS:
        return whole
    elif name in (*_SHUFFLERS, "map", "flatMap", "forEach"):
        items = heap.field(box, None)
        results = outside.call_back(items, given)
        return heap.unordered(given.site, items if name in _SHUFFLERS else results, line)
    elif not _NUMBERS.fullmatch(name) or outside.functions_in(given):
        return on_any_object(outside, name, given) or outside.unknown(whole, given)
    return NOTHING


def of_function(outside: Outside, function: Value, name: str, given: Given) -> Value:
    if name == "bind":
        return outside.partly_applied(function, given.after(1))
    if name == "apply":
        placed, more = outside.heap.spread([(given.at(1), True)], given.line)
        return outside.call(function, given.only(*placed, more=more))
    return outside.call(function, given.after(name == "call"))


def _joined(outside: Outside, items: Value, separator: Value, line: int) -> Value:
    placed, more = outside.heap.spread([(items, True)], line)
    values = [*placed, *[more] * 2 * bool(more)]
    return outside.heap.joined([part for value in values for part in (separator, value)][1:], line)
