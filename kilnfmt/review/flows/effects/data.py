"""Functions that only move data about, or call the function that they are handed."""

from kilnfmt.review import facts
from kilnfmt.review.flows.heap import PARSED, Given
from kilnfmt.review.flows.runtime import KEEPER, Effect, LibraryCall, Outside, last_name
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    Box,
    Hole,
    Text,
    Thing,
    Value,
    either,
    made_safe,
    string,
)


def view(outside: Outside, name: str, owner: Value, given: Given) -> Value:
    """The keys, the values or else the pairs of a mapping, as a list."""
    heap, line = outside.heap, given.line
    boxes, others = [atom for atom in owner.atoms if isinstance(atom, Box)], owner.without(Box)
    mixed = heap.blended([others], line) if others else NOTHING
    keys = either(*map(heap.keys, boxes), mixed)
    values = either(*(heap.field(box, None) for box in boxes), mixed)
    if name in ("keys", "values"):
        return heap.unordered(given.site, keys if name == "keys" else values, line)
    pair = heap.sequence((given.site,), [(keys, False), (values, False)], line)
    return heap.unordered(given.site, pair, line)


def _list(call: LibraryCall) -> Value:
    heap, given = call.heap, call.given
    mapped = call.outside.call_back(heap.items(given.at(0), call.line), given)
    if call.rule.picks == "in order" and mapped:
        return heap.unordered(given.site, mapped, call.line)
    if call.rule.picks == "in order":
        return heap.sequence(given.site, [(given.at(0), True)], call.line)
    return heap.unordered(given.site, heap.items(given.at(0), call.line), call.line)


def _zips(call: LibraryCall) -> Value:
    heap, given = call.heap, call.given
    items = [heap.items(value, call.line) for value in given.positional]
    items = [made_safe(NOTHING), *items[:1]] if call.rule.picks == "numbered" else items
    pair = heap.sequence((given.site,), [(item, False) for item in items], call.line)
    return heap.unordered(given.site, pair, call.line)


def _mapping(call: LibraryCall) -> Value:
    """With picks, the first argument is the mapping that the others are put into."""
    heap, given, first = call.heap, call.given, call.given.at(0)
    if sum(map(bool, given.all)) == 1 and first and all(map(heap.is_environment, first.atoms)):
        return first
    targets = (atom.box if isinstance(atom, Thing) else atom for atom in first.atoms if call.rule.picks)
    boxes = [box for box in targets if isinstance(box, Box)]
    for box in boxes or [heap.box(given.site)]:
        heap.update(box, given.after(bool(boxes)))
    return first if boxes else Value([heap.box(given.site)], call.line)


def _address(call: LibraryCall) -> Value:
    """A URL from the list of its parts."""
    placed, more = call.heap.spread([(call.given.at(0), True)], call.line)
    if more or len(placed) < 2:
        return call.outside.unknown(NOTHING, call.given)
    return call.heap.joined([placed[0], string("://"), placed[1], string("/"), *placed[2:]], call.line)


def _recodes(call: LibraryCall) -> Value:
    if call.given.at(0).literals and last_name(call.thing) in ("loads", "parse"):
        return Value([Text((Hole(PARSED, str(call.line)),))], call.line)
    return call.heap.blended([call.given.at(0)], call.line)


def _prints(call: LibraryCall) -> Value:
    text = call.heap.blended([*call.given.positional, call.given.more], call.line)
    return call.outside.call(
        call.outside.member(call.pick("file"), string("write"), call.line), call.given.only(text)
    )


def _maps(call: LibraryCall) -> Value:
    heap, given = call.heap, call.given
    items = [heap.items(value, call.line) for value in given.after(1).positional]
    return heap.unordered(given.site, call.outside.call(given.at(0), given.only(*items)), call.line)


def _forwards(call: LibraryCall) -> Value:
    """A function is called, sooner or later, with the arguments that follow it."""
    given, index = call.given, int(call.rule.picks)
    if target := given.keywords.get("target"):
        placed, more = call.heap.spread([(call.pick("args"), True)], call.line)
        return call.outside.call(target, given.only(*placed, more=more)._replace(mapping=call.pick("kwargs")))
    return call.outside.call(given.at(index), given.after(index + 1))


def _promise(call: LibraryCall) -> Value:
    keeper = Value([Thing(KEEPER, call.heap.box(call.given.site))], call.line)
    call.outside.call(call.given.at(0), call.given.only(more=keeper))
    return keeper


def _registers(call: LibraryCall) -> Value:
    """A function that the host calls with a tool's input, and then with settings."""
    return call.outside.call(
        call.subject, call.given.only(Value([Text((Hole(facts.ARGUMENT),))]), more=ANYTHING)
    )


EFFECTS: dict[str, Effect] = {
    "default": lambda call: call.subject,
    "constant": lambda call: string(call.rule.picks) if call.rule.picks else NOTHING,
    "text": lambda call: call.heap.text(call.given.at(0), call.line),
    "recodes": _recodes,
    "number": lambda call: made_safe(Value(either(*call.given.all).texts, 0, call.given.all)),
    "digest": lambda call: made_safe(call.heap.blended([*call.given.all, Value([call.thing])], call.line)),
    "prints": _prints,
    "folder": lambda call: call.outside.member(call.given.at(0), string("parent"), call.line),
    "gathers": lambda call: call.heap.unordered(call.given.site, either(*call.given.all), call.line),
    "picks": lambda call: either(call.heap.items(call.given.at(0), call.line), *call.given.positional[1:]),
    "views": lambda call: view(call.outside, last_name(call.thing), call.given.at(0), call.given),
    "getattr": lambda call: either(
        call.outside.member(call.given.at(0), call.given.at(1), call.line), call.given.at(2)
    ),
    "zips": _zips,
    "mapping": _mapping,
    "address": _address,
}
CALLING: dict[str, Effect] = {
    "same": lambda call: call.subject,
    "list": _list,
    "maps": _maps,
    "forwards": _forwards,
    "promise": _promise,
    "registers": _registers,
    "partial": lambda call: call.outside.partly_applied(call.given.at(0), call.given.after(1)),
}
"""These know how the function that they are handed is called. Any other may call it with its result."""
