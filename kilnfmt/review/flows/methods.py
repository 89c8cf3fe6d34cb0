"""Model the built-in methods of strings, paths, containers and functions, in Python and JavaScript alike.

Each model in the two tables at the end gives the result of a call, or None if it does not apply to it.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from kilnfmt.review.facts import EVERY_VARIABLE
from kilnfmt.review.flows.effects.commands import split_command
from kilnfmt.review.flows.effects.data import view
from kilnfmt.review.flows.effects.files import PATH_METHODS, path_method
from kilnfmt.review.flows.formatting import FORMAT_METHODS, formatted
from kilnfmt.review.flows.heap import Arguments
from kilnfmt.review.flows.library import guess_sink
from kilnfmt.review.flows.runtime import Runtime, separated
from kilnfmt.review.flows.values import (
    ANYTHING,
    MAX_TEXTS,
    NOTHING,
    AbstractValue,
    HeapObject,
    Text,
    sanitized,
    string,
    union,
)

_Model = Callable[[Runtime, AbstractValue, str, Arguments], AbstractValue | None]

# These leave a text as it is, for all that matters here.
_KEEP_TEXT = (
    *("encode", "decode", "toString", "valueOf", "normalize", "copy", "get_secret_value"),
    *("resolve", "absolute", "expanduser", "as_posix"),
)
# These are worked out on a literal, by Python's method of the same meaning.
_FOLDED = {
    "lower": "lower",
    "upper": "upper",
    "strip": "strip",
    "lstrip": "lstrip",
    "rstrip": "rstrip",
    "removeprefix": "removeprefix",
    "removesuffix": "removesuffix",
    "toLowerCase": "lower",
    "toUpperCase": "upper",
    "trim": "strip",
}
_GIVE_NUMBERS = re.compile(
    r"is[a-z]+|(?:starts|ends)[wW]ith|includes|has|test|count|r?find|index|(?:lastI|i)ndexOf|toFixed|some|every"
)
_APPENDERS = ("append", "appendleft", "add", "push", "put", "put_nowait")
_INSERTERS = ("insert", "unshift", "splice", "fill")
_SELECTORS = ("slice", "sort", "toSorted", "reverse", "filter")
"""These give some of a list's own items, in some order."""
_TAKE_ARGUMENTS_AS_ONE = ("invoke", "ainvoke", "run", "arun", "stream", "astream", "batch", "on_invoke_tool")
WAYS_TO_CALL = {
    *_TAKE_ARGUMENTS_AS_ONE,
    "fn",
    "func",
    "function",
    "coroutine",
    "forward",
    "__wrapped__",
    "__call__",
}
"""The members of a function, and of the tool that a framework's decorator makes of one, that call it."""
_MAX_MAPPED = 8
"""Up to this many items are mapped one by one, which keeps their order."""


def of_text(runtime: Runtime, text: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    """A text with a hole may stand for any value at all, such as parsed JSON."""
    if name in PATH_METHODS and runtime.tables.has_paths and text:
        return path_method(runtime, text, name, args)
    model = _TEXT_METHODS.get(name)
    if model and (result := model(runtime, text, name, args)) is not None:
        return result
    return _of_unknown_value(runtime, text, name, args)


def of_container(runtime: Runtime, container: HeapObject, name: str, args: Arguments) -> AbstractValue:
    owner = AbstractValue([container], args.line)
    model = _CONTAINER_METHODS.get(name)
    if model and (result := model(runtime, owner, name, args)) is not None:
        return result
    if _GIVE_NUMBERS.fullmatch(name) and not runtime.callbacks_in(args):
        return NOTHING
    return guess_sink(runtime, name, args) or runtime.unknown_call(owner, args)


def of_function(runtime: Runtime, function: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    if name == "bind":
        return runtime.partial(function, args.after(1))
    if name == "apply":
        placed, more = runtime.heap.unpack(args.at(1), args.line)
        return runtime.call(function, args.only(*placed, more=more))
    if name == "call":
        return runtime.call(function, args.after(1))
    if name not in WAYS_TO_CALL:
        return runtime.unknown_call(function, args)
    if name in _TAKE_ARGUMENTS_AS_ONE:
        given = union(*args.all)
        mappings = given.narrowed([each for each in given.objects if not each.is_list])
        others = given.narrowed([atom for atom in given.atoms if atom not in mappings.atoms])
        args = args.only(more=others)._replace(mapping=mappings)
    return runtime.call(function, args)


def _of_unknown_value(runtime: Runtime, text: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    # What comes from a source is data and no client, even if the key that is looked up is a URL.
    is_look_up = name == "get" and args.number == 1 and text.is_tainted
    if not is_look_up and (result := guess_sink(runtime, name, args)):
        return result
    if name in ("get", "pop", "setdefault", "at"):
        return union(runtime.member(text or ANYTHING, args.at(0), args.line), args.at(1))
    if _GIVE_NUMBERS.fullmatch(name) and not runtime.callbacks_in(args):
        if name.endswith(("with", "With")) and any(hole.name == EVERY_VARIABLE for hole in text.holes):
            runtime.sinks.is_environment_searched = True
        return sanitized(text)
    return runtime.unknown_call(text, args)


# Texts and containers alike


def _unchanged(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    return owner


def _digest(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    return sanitized(runtime.heap.as_text(owner, args.line))


def _join(runtime: Runtime, items: AbstractValue, separator: AbstractValue, line: int) -> AbstractValue:
    values, more = runtime.heap.unpack(items, line)
    if more:
        values += [more, more]  # Twice, so that the separator shows.
    return runtime.heap.concatenate(separated(values, separator), line)


# Texts


def _literal_argument(args: Arguments) -> str | None:
    """The first argument if it is one known string, "" if there is no argument, and otherwise None."""
    literals = args.at(0).literals or [""]
    if len(literals) == 1 and (literals[0] or not any(args.all)):
        return literals[0]
    return None


def _fold(runtime: Runtime, text: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    argument = _literal_argument(args)
    if argument is None:
        return text
    return text.narrowed([_folded(each, _FOLDED[name], argument) for each in text.texts])


def _folded(text: Text, method: str, argument: str) -> Text:
    """With a hole in it, a text is taken to stay as it is."""
    literal = text.literal
    if literal is None or (method.startswith("remove") and not argument):
        return text
    if argument and method not in ("lower", "upper"):
        result = getattr(literal, method)(argument)
    else:
        result = getattr(literal, method)()
    return Text((result, *sorted(text.holes)))


def _split(runtime: Runtime, text: AbstractValue, name: str, args: Arguments) -> AbstractValue | None:
    separator = _literal_argument(args)
    if not text or separator is None:
        return None
    literals = text.literals
    if literals and len(literals) == 1 and not text.holes:
        pieces = literals[0].split(separator or None, MAX_TEXTS)
        return runtime.heap.list_of(args.site, map(string, pieces), args.line)
    if not separator.strip():
        return split_command(runtime.heap, text, args)
    return None


def _format(runtime: Runtime, text: AbstractValue, name: str, args: Arguments) -> AbstractValue | None:
    if name.startswith("format") and runtime.tables.language == "python":
        runtime.sinks.template(text, union(*args.all), args.line)
    if not text or runtime.callbacks_in(args):
        return None
    return union(*[formatted(runtime, text.narrowed([each]), name, args) for each in text.texts])


def _join_path(runtime: Runtime, text: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    return runtime.join_path([text or ANYTHING, *args.positional, args.more], args.line)


def _join_with(runtime: Runtime, text: AbstractValue, name: str, args: Arguments) -> AbstractValue | None:
    """Python's `separator.join(items)`. A text that is not known may be a JavaScript array instead."""
    if text.literals is None:
        return None
    return _join(runtime, args.at(0), text, args.line)


def _map_text(runtime: Runtime, text: AbstractValue, name: str, args: Arguments) -> AbstractValue | None:
    if not runtime.callbacks_in(args):
        return None
    results = runtime.call_back(runtime.heap.items(text, args.line), args)
    return runtime.heap.unordered_list(args.site, results, args.line)


def _then(runtime: Runtime, text: AbstractValue, name: str, args: Arguments) -> AbstractValue | None:
    return runtime.call_back(text, args) if runtime.callbacks_in(args) else None


def _concat_texts(runtime: Runtime, text: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    return runtime.heap.concatenate([text, *args.positional], args.line)


# Containers. `owner` is one list or mapping.


def _add(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue | None:
    [container] = owner.objects
    if not container.is_list and len(args.positional) != 1:
        # As in `headers.append(name, value)`.
        return _set(runtime, owner, name, args) if name == "append" else None
    if name in ("insert", "splice"):
        args = args.after(1)
    added = union(*args.all).at(args.line)
    runtime.heap.put(container, None, added)
    if name in _INSERTERS:  # It may now be the first, which in a command is the program.
        runtime.heap.put(container, "0", added)
    return NOTHING


def _update(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue | None:
    heap, line = runtime.heap, args.line
    [container] = owner.objects
    if container.is_list:
        heap.put(container, None, heap.items(union(*args.all), line).at(line))
    elif name == "update":
        heap.update(container, args)
    else:
        return None
    return NOTHING


def _set(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    [container] = owner.objects
    runtime.heap.set_item(container, args.at(0), args.at(1).at(args.line))
    return runtime.member(owner, args.at(0), args.line)


def _get(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    heap = runtime.heap
    [container] = owner.objects
    may_remove_first = name in ("shift", "popleft") or (name == "pop" and args.positional)
    if container.is_list and may_remove_first:
        heap.put(container, "0", heap.field(container, None))
    if name == "find":
        runtime.call_back(heap.items(owner, args.line), args)
    key = ANYTHING if container.is_list or not args.positional else args.at(0)
    defaults = args.at(1), *args.keywords.values()
    return union(runtime.member(owner, key, args.line), *defaults)


def _join_items(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    return _join(runtime, owner, args.at(0) or string(","), args.line)


def _concat_lists(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    return runtime.heap.chain(args.site, [owner, *args.positional], args.line)


def _filter(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    return _iterate(runtime, owner, name, args) if runtime.callbacks_in(args) else owner


def _map(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    [container] = owner.objects
    if not container.is_list or None in container.fields or len(container.fields) > _MAX_MAPPED:
        return _iterate(runtime, owner, name, args)
    results = [runtime.call_back(item, args) or item for item in list(container.fields.values())]
    return runtime.heap.list_of(args.site, results, args.line)


def _iterate(runtime: Runtime, owner: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    """A method that hands each item to a callback, and gives a list in an order that is not known."""
    heap = runtime.heap
    [container] = owner.objects
    items = heap.field(container, None)
    results = runtime.call_back(items, args) or items
    if name in ("reverse", "sort") and args.is_statement:
        heap.put(container, "0", items)
    return heap.unordered_list(args.site, items if name in _SELECTORS else results, args.line)


_TEXT_METHODS: dict[str, _Model] = {
    **dict.fromkeys(_KEEP_TEXT, _unchanged),
    **dict.fromkeys(_FOLDED, _fold),
    **dict.fromkeys(FORMAT_METHODS, _format),
    **dict.fromkeys(("digest", "hexdigest"), _digest),
    **dict.fromkeys(("joinpath", "/"), _join_path),
    **dict.fromkeys(("map", "flatMap"), _map_text),
    "split": _split,
    "join": _join_with,
    "then": _then,
    "concat": _concat_texts,
}
_CONTAINER_METHODS: dict[str, _Model] = {
    **dict.fromkeys(_APPENDERS + _INSERTERS, _add),
    **dict.fromkeys(("extend", "update"), _update),
    **dict.fromkeys(("set", "setdefault", "__setitem__"), _set),
    **dict.fromkeys(("get", "pop", "popleft", "shift", "at", "find", "get_nowait"), _get),
    **dict.fromkeys(("keys", "values", "items", "entries"), view),
    **dict.fromkeys(("digest", "hexdigest"), _digest),
    **dict.fromkeys(("copy", "flat", "model_dump", "dict", "_asdict"), _unchanged),
    **dict.fromkeys(("slice", "sort", "toSorted", "reverse", "flatMap", "forEach"), _iterate),
    "join": _join_items,
    "concat": _concat_lists,
    "filter": _filter,
    "map": _map,
}
