"""The built-in methods of strings, paths, lists, mappings and functions, in Python and JavaScript alike."""

from __future__ import annotations

import re

from kilnfmt.review.flows.effects.commands import split_command
from kilnfmt.review.flows.effects.data import view
from kilnfmt.review.flows.effects.files import PATH_METHODS, path_method
from kilnfmt.review.flows.formatting import FILLERS, filled
from kilnfmt.review.flows.heap import Given
from kilnfmt.review.flows.library import on_any_object
from kilnfmt.review.flows.runtime import Outside
from kilnfmt.review.flows.values import ANYTHING, NOTHING, TEXTS, Box, Text, Value, either, made_safe, string

# These leave a text as it is, for all that matters here.
_SAME = re.compile(
    r"encode|decode|toString|valueOf|normalize|copy|resolve|absolute|expanduser|as_posix|get_secret_value"
)
_WORKED_OUT = {
    name: name for name in ("lower", "upper", "strip", "lstrip", "rstrip", "removeprefix", "removesuffix")
}
_WORKED_OUT |= {"toLowerCase": "lower", "toUpperCase": "upper", "trim": "strip"}
_NUMBERS = re.compile(
    r"is[a-z]+|(?:starts|ends)[wW]ith|includes|has|test|count|r?find|index|(?:lastI|i)ndexOf|toFixed|some|every"
)
_ADDERS = ("append", "appendleft", "add", "push", "put", "put_nowait")
_INSERTERS = ("insert", "unshift", "splice", "fill")
_COPIERS = ("copy", "flat", "model_dump", "dict", "_asdict")
_MAPPED = 8
"""Up to this many items are mapped one by one, which keeps their order."""
_SHUFFLERS = ("slice", "sort", "toSorted", "reverse", "filter")


def of_text(outside: Outside, text: Value, name: str, given: Given) -> Value:
    """A text with a hole may stand for any value at all, such as parsed JSON."""
    heap, line = outside.heap, given.line
    separator = given.at(0).literals or [""]
    if name in PATH_METHODS and outside.tables.has_paths and text:
        return path_method(outside, text, name, given)
    if name in _WORKED_OUT and len(separator) == 1 and (separator[0] or not any(given.all)):
        return Value([_worked_out(each, name, separator[0]) for each in text.texts], 0, (text,))
    if _SAME.fullmatch(name) or name in _WORKED_OUT:
        return text
    if name in ("digest", "hexdigest"):
        return made_safe(text)
    if name == "split" and text and len(separator) == 1 and (separator[0] or not any(given.all)):
        if (words := text.literals) and len(words) == 1 and not text.holes:
            pieces = words[0].split(separator[0] or None, TEXTS)
            return heap.sequence(given.site, [(string(piece), False) for piece in pieces], line)
        if not separator[0].strip():
            return split_command(heap, text, given)
    if name in FILLERS and text and not outside.functions_in(given):
        return either(*[filled(outside, Value([each], 0, (text,)), name, given) for each in text.texts])
    if name in ("joinpath", "/"):
        return outside.joined_path([text or ANYTHING, *given.positional, given.more], line)
    if name == "join" and text.literals is not None:
        return _joined(outside, given.at(0), text, line)
    if name in ("map", "flatMap", "then") and outside.functions_in(given):
        made = outside.call_back(text if name == "then" else heap.items(text, line), given)
        return made if name == "then" else heap.unordered(given.site, made, line)
    if name == "concat":
        return heap.joined([text, *given.positional], line)
    is_data = name == "get" and sum(map(bool, given.all)) == 1 and any(hole.origin for hole in text.holes)
    if result := None if is_data else on_any_object(outside, name, given):
        return result
    if name in ("get", "pop", "setdefault", "at"):
        return either(outside.member(text or ANYTHING, given.at(0), line), given.at(1))
    if _NUMBERS.fullmatch(name) and not outside.functions_in(given):
        return made_safe(text)
    return outside.unknown(text, given)


def _worked_out(text: Text, name: str, argument: str) -> Text:
    """With a hole in it, a text is taken to stay as it is."""
    if (word := text.literal) is None or (name.startswith("remove") and not argument):
        return text
    method = getattr(word, _WORKED_OUT[name])
    takes_one = argument and _WORKED_OUT[name] not in ("lower", "upper")
    return Text((method(argument) if takes_one else method(), *sorted(text.holes)))


def of_box(outside: Outside, box: Box, name: str, given: Given) -> Value:
    heap, line, whole = outside.heap, given.line, Value([box], given.line)
    if name in _ADDERS + _INSERTERS and (box.is_list or len(given.positional) == 1):
        for key in (None, "0") if name in _INSERTERS else (None,):
            heap.put(box, key, either(*given.after(name in ("insert", "splice")).all).at(line))
    elif name in ("extend", "update") and box.is_list:
        heap.put(box, None, heap.items(either(*given.all), line).at(line))
    elif name == "update":
        heap.update(box, given)
    elif name in ("set", "setdefault", "append", "__setitem__"):
        heap.put_under(box, given.at(0), given.at(1).at(line))
        return outside.member(whole, given.at(0), line)
    elif name in ("get", "pop", "popleft", "shift", "at", "find", "get_nowait"):
        if box.is_list and (name in ("shift", "popleft") or (name == "pop" and given.positional)):
            heap.put(box, "0", heap.field(box, None))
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
    elif name in ("digest", "hexdigest"):
        return made_safe(heap.text(whole, line))
    elif name in _COPIERS or (name == "filter" and not outside.functions_in(given)):
        return whole
    elif name == "map" and box.is_list and None not in box.fields and len(box.fields) <= _MAPPED:
        mapped = [(outside.call_back(item, given) or item, False) for item in list(box.fields.values())]
        return heap.sequence(given.site, mapped, line)
    elif name in (*_SHUFFLERS, "map", "flatMap", "forEach"):
        items = heap.field(box, None)
        results = outside.call_back(items, given) or items
        if name in ("reverse", "sort") and given.is_statement:
            heap.put(box, "0", items)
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
    return outside.call(function, given.after(1)) if name == "call" else outside.unknown(function, given)


def _joined(outside: Outside, items: Value, separator: Value, line: int) -> Value:
    placed, more = outside.heap.spread([(items, True)], line)
    values = [*placed, *[more] * 2 * bool(more)]
    return outside.heap.joined([part for value in values for part in (separator, value)][1:], line)
