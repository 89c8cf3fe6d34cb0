"""Functions that only move data about, or call the function that they are handed."""

from kilnfmt.core.shapes import ANY
from kilnfmt.languages.library import Row
from kilnfmt.review import facts
from kilnfmt.review.flows.heap import PARSED, Arguments, Heap
from kilnfmt.review.flows.runtime import RESOLVER, Effect, LibraryCall, Runtime, last_name
from kilnfmt.review.flows.targets import OPTION
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    AbstractValue,
    HeapObject,
    LibraryObject,
    Text,
    sanitized,
    string,
    tainted,
    union,
)

# Texts and numbers


def _picked(call: LibraryCall) -> AbstractValue:
    return call.subject


def _constant(call: LibraryCall) -> AbstractValue:
    return string(call.rule.picks) if call.rule.picks else NOTHING


def model_input(heap: Heap, rule: Row, line: int) -> AbstractValue:
    """Such as a script's command line. The picks are its name."""
    return AbstractValue(heap.argument(rule.picks, ANY), line)


def _input(call: LibraryCall) -> AbstractValue:
    return model_input(call.heap, call.rule, call.line)


def _text(call: LibraryCall) -> AbstractValue:
    return call.heap.as_text(call.args.at(0), call.line)


def _recodes(call: LibraryCall) -> AbstractValue:
    """Parse, serialize, quote or unquote."""
    if call.args.at(0).literals and last_name(call.callee) in ("loads", "parse"):
        return tainted(PARSED, [str(call.line)], call.line)
    return call.heap.mix([call.args.at(0)], call.line)


def _number(call: LibraryCall) -> AbstractValue:
    values = call.args.all
    return sanitized(AbstractValue(union(*values).texts, 0, values))


def _digest(call: LibraryCall) -> AbstractValue:
    return sanitized(call.heap.mix([*call.args.all, AbstractValue([call.callee])], call.line))


def _prints(call: LibraryCall) -> AbstractValue:
    text = call.heap.mix([*call.args.positional, call.args.more], call.line)
    write = call.runtime.member(call.pick("file"), string("write"), call.line)
    return call.runtime.call(write, call.args.only(text))


def _folder(call: LibraryCall) -> AbstractValue:
    return call.runtime.member(call.args.at(0), string("parent"), call.line)


def _address(call: LibraryCall) -> AbstractValue:
    """A URL from the list of its parts."""
    parts, more = call.heap.unpack(call.args.at(0), call.line)
    if more or len(parts) < 2:
        return call.runtime.unknown_call(NOTHING, call.args)
    scheme, host, *rest = parts
    return call.heap.concatenate([scheme, string("://"), host, string("/"), *rest], call.line)


# Command lines. A parser, its groups and its result share one state, with a field for each option.


def _parser(call: LibraryCall) -> AbstractValue:
    """The picks are the words to parse, if those are not the user's. They may set any option."""
    state = call.callee.state or call.heap.object_at(call.args.site)
    given = call.heap.mix(call.args.all, call.line)
    if given.is_tainted or call.subject:
        call.heap.put(state, None, given)
    return AbstractValue([call.callee.result(state)], call.line)


def _setting(call: LibraryCall) -> AbstractValue:
    """What the user enters in the host, under the name that is given."""
    return tainted(OPTION, call.args.at(0).literals or (), call.line)


def _option(call: LibraryCall) -> AbstractValue:
    args, state = call.args, call.callee.state
    flags = union(*args.positional).literals
    if not state or not flags or args.mapping or call.pick("action").without(Text):
        return call.runtime.opaque_result(call.callee, args)
    flag = next((each for each in flags if each.startswith("--")), flags[0])
    value = union(tainted(OPTION, [flag], call.line), call.pick("default const"))
    if converter := call.pick("type"):
        value = union(value, call.runtime.call(converter, args.only(value)))
    for name in (call.pick("dest") or string(flag.lstrip("-").replace("-", "_"))).as_keys:
        call.heap.put(state, name and f".{name}", value)
    return NOTHING


# Containers


def view(runtime: Runtime, mapping: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    """The "keys", the "values" or else the pairs of a mapping, as a list."""
    heap, line = runtime.heap, args.line
    others = mapping.without(HeapObject)
    opaque = heap.mix([others], line) if others else NOTHING
    keys = union(*map(heap.keys, mapping.objects), opaque)
    values = union(*[heap.field(each, None) for each in mapping.objects], opaque)
    if name == "keys":
        return heap.unordered_list(args.site, keys, line)
    if name == "values":
        return heap.unordered_list(args.site, values, line)
    return heap.unordered_list(args.site, heap.list_of((args.site,), [keys, values], line), line)


def _views(call: LibraryCall) -> AbstractValue:
    return view(call.runtime, call.args.at(0), last_name(call.callee), call.args)


def _gathers(call: LibraryCall) -> AbstractValue:
    return call.heap.unordered_list(call.args.site, union(*call.args.all), call.line)


def _picks(call: LibraryCall) -> AbstractValue:
    """An item of the first argument, or one of the others, as `next` and `max` give."""
    return union(call.heap.items(call.args.at(0), call.line), *call.args.positional[1:])


def _getattr(call: LibraryCall) -> AbstractValue:
    args = call.args
    return union(call.runtime.member(args.at(0), args.at(1), call.line), args.at(2))


def _zips(call: LibraryCall) -> AbstractValue:
    heap, args = call.heap, call.args
    items = [heap.items(value, call.line) for value in args.positional]
    if call.rule.picks == "numbered":
        items = [sanitized(NOTHING), *items[:1]]
    return heap.unordered_list(args.site, heap.list_of((args.site,), items, call.line), call.line)


def _mapping(call: LibraryCall) -> AbstractValue:
    """With picks, the first argument is the mapping that the others are put into."""
    heap, args = call.heap, call.args
    first = args.at(0)
    if args.number == 1 and first and all(map(heap.is_environment, first.atoms)):
        return first
    if call.rule.picks and (targets := _mutable_objects(first)):
        for target in targets:
            heap.update(target, args.after(1))
        return first
    made = heap.object_at(args.site)
    heap.update(made, args)
    return AbstractValue([made], call.line)


def _mutable_objects(value: AbstractValue) -> list[HeapObject]:
    objects = (atom.state if isinstance(atom, LibraryObject) else atom for atom in value.atoms)
    return [each for each in objects if isinstance(each, HeapObject)]


# Functions that take a function


def _list(call: LibraryCall) -> AbstractValue:
    heap, args = call.heap, call.args
    mapped = call.runtime.call_back(heap.items(args.at(0), call.line), args)
    if call.rule.picks != "in order":
        return heap.unordered_list(args.site, heap.items(args.at(0), call.line), call.line)
    if mapped:  # As in `Array.from(items, function)`.
        return heap.unordered_list(args.site, mapped, call.line)
    return heap.chain(args.site, [args.at(0)], call.line)


def _maps(call: LibraryCall) -> AbstractValue:
    heap, args = call.heap, call.args
    items = [heap.items(value, call.line) for value in args.positional[1:]]
    return heap.unordered_list(args.site, call.runtime.call(args.at(0), args.only(*items)), call.line)


def _forwards(call: LibraryCall) -> AbstractValue:
    """A function is called, sooner or later, with the arguments that follow it."""
    args = call.args
    if target := args.keywords.get("target"):  # As in `Thread(target=..., args=..., kwargs=...)`.
        placed, more = call.heap.unpack(call.pick("args"), call.line)
        return call.runtime.call(target, args.only(*placed, more=more)._replace(mapping=call.pick("kwargs")))
    index = int(call.rule.picks)
    return call.runtime.call(args.at(index), args.after(index + 1))


def _promise(call: LibraryCall) -> AbstractValue:
    resolver = AbstractValue([LibraryObject(RESOLVER, call.heap.object_at(call.args.site))], call.line)
    call.runtime.call(call.args.at(0), call.args.only(more=resolver))
    return resolver


def _registers(call: LibraryCall) -> AbstractValue:
    """A function that the host calls with a tool's input, and then with settings."""
    return call.runtime.call(call.subject, call.args.only(tainted(facts.ARGUMENT, [""]), more=ANYTHING))


def _partial(call: LibraryCall) -> AbstractValue:
    return call.runtime.partial(call.args.at(0), call.args.after(1))


EFFECTS: dict[str, Effect] = {
    "default": _picked,
    "constant": _constant,
    "input": _input,
    "text": _text,
    "recodes": _recodes,
    "number": _number,
    "digest": _digest,
    "prints": _prints,
    "folder": _folder,
    "address": _address,
    "parser": _parser,
    "option": _option,
    "setting": _setting,
    "views": _views,
    "gathers": _gathers,
    "picks": _picks,
    "getattr": _getattr,
    "zips": _zips,
    "mapping": _mapping,
}
HIGHER_ORDER_EFFECTS: dict[str, Effect] = {
    "same": _picked,
    "list": _list,
    "maps": _maps,
    "forwards": _forwards,
    "promise": _promise,
    "registers": _registers,
    "partial": _partial,
}
"""These know how the function that they are handed is called. Any other may call it with its result."""
