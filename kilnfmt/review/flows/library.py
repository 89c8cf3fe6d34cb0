"""Stand in for all that is not the tool's own: look up a library's members, and choose each call's effect."""

from __future__ import annotations

import re

from kilnfmt.review import facts
from kilnfmt.review.flows.effects import commands, data, files, network
from kilnfmt.review.flows.heap import ADDRESS, Given
from kilnfmt.review.flows.runtime import PARTIAL, Effect, LibraryCall, Outside
from kilnfmt.review.flows.values import ANYTHING, Box, Thing, Value, either, string

_EFFECTS: dict[str, Effect] = commands.EFFECTS | files.EFFECTS | network.EFFECTS | data.EFFECTS
_ADDRESS_KEYS = re.compile(r"(?:base_?|full_|api_)?url|api_base|href|host(?:name)?", re.I)
_SQL = re.compile(r"[\s(]*(?:select|insert|update|delete|create|drop|alter|with|pragma|replace)\s", re.I)
_QUERYING = re.compile(r"exec(?:ute\w*)?|query|sql|raw|prepare|fetch(?:row|val|_all|_one)?")
_GETTERS = ("get", "pop", "setdefault", "__getitem__")
_REQUESTING = ("get", "post", "put", "patch", "delete", "head", "goto")


def member(outside: Outside, owner: Value, thing: Thing, name: str | None, line: int) -> Value:
    """With no name, a member whose name is computed."""
    if outside.heap.is_environment(thing):
        if name in _GETTERS:
            return Value([Thing("os.getenv")], line)
        is_whole = name in ("items", "values", "keys", "copy", "_data")
        return owner if is_whole else outside.exits.variable(ANYTHING if name is None else string(name), line)
    found = _member(outside, thing, name)
    if (rule := outside.tables.rule(found.name)).effect == "is":
        return string(rule.picks)
    return Value([found], line, (owner,))


def assign(outside: Outside, owner: Value, key: Value, value: Value, line: int) -> None:
    heap = outside.heap
    for atom in owner.atoms:
        if isinstance(atom, Box):
            heap.put_under(atom, key, value)
        elif heap.is_environment(atom):
            outside.exits.variable(key, line, "sets")
            heap.put_under(heap.environment, key, value)
        elif isinstance(atom, Thing):
            is_address = any(map(_ADDRESS_KEYS.fullmatch, key.literals or ())) and "headers" not in atom.name
            box = atom.box or network.settings_of(heap, atom)
            heap.put(box, ADDRESS if is_address else None, heap.text(value, line))


def call_method(outside: Outside, owner: Value, thing: Thing, name: str | None, given: Given) -> Value:
    if outside.heap.is_environment(thing):
        if name in _GETTERS:
            return either(outside.exits.variable(given.at(0), given.line), *given.after(1).all)
        return owner if name == "copy" else outside.unknown(owner, given)
    if name in ("call", "bind") and outside.tables.rule(thing.name).effect:
        later = given.after(1)
        return outside.partly_applied(owner, later) if name == "bind" else call(outside, thing, later)
    if name == "pipe":
        for target in (atom for atom in given.at(0).atoms if isinstance(atom, Thing)):
            call_method(outside, given.at(0), target, "write", given.only(owner))
        return given.at(0)
    method = _member(outside, thing, name)
    is_known = outside.tables.rule(method.name).effect or outside.tables.uses_network(method.name)
    return (not is_known and on_any_object(outside, name or "", given)) or call(outside, method, given)


def call(outside: Outside, thing: Thing, given: Given) -> Value:
    if outside.heap.is_environment(thing):
        return outside.unknown(Value([thing], given.line), given)
    if thing.name == PARTIAL and thing.box:
        return _completed(outside, thing.box, given)
    rule = outside.tables.rule(thing.name)
    made = LibraryCall(outside, thing, rule, given)
    if rule.effect == "setattr":
        assign(outside, given.at(0), given.at(1), given.at(2).at(given.line), given.line)
        return ANYTHING
    if rule.effect in data.CALLING:
        return data.CALLING[rule.effect](made)
    if rule.effect in _EFFECTS:
        result = _EFFECTS[rule.effect](made)
    elif not rule.effect and outside.tables.uses_network(thing.name):
        result = network.service(made)
    else:
        return outside.made_by(thing, given)
    return either(result, outside.call_back(result, given))


def on_any_object(outside: Outside, name: str, given: Given) -> Value | None:
    """What a method's name and its first argument give away, on an object of which nothing is known."""
    starts = [text.spelt() for text in given.at(0).texts]
    if _QUERYING.fullmatch(name) and (any(map(_SQL.match, starts)) or name == "executescript"):
        outside.exits.code(facts.SQL, given.at(0), given.line)
        return ANYTHING
    if name in _REQUESTING and any(start.startswith(("http://", "https://")) for start in starts):
        return outside.exits.request(given.at(0), given.after(1).all, given.line)
    return None


def _member(outside: Outside, thing: Thing, name: str | None) -> Thing:
    """Below an object only the last name is kept, since a loop can go down a tree without end."""
    if name is None or name.isdecimal():
        return thing
    made, called, below = thing.name.rpartition("()")
    if called and "." in below and not outside.heap.is_environment(thing):
        return thing._replace(name=f"{made}(){'.headers' if '.headers' in below else '._'}.{name}")
    is_deep = thing.name.count(".") > 8
    return thing if is_deep else thing._replace(name=outside.tables.member(thing.name, name))


def _completed(outside: Outside, earlier: Box, given: Given) -> Value:
    fields = {key: value for key, value in earlier.fields.items() if key and key != PARTIAL}
    first = [value for key, value in fields.items() if key.isdecimal()]
    keywords = {key: value for key, value in fields.items() if not key.isdecimal()}
    whole = given._replace(positional=first + given.positional, keywords=keywords | given.keywords)
    functions = earlier.fields[PARTIAL]
    return outside.call(Value(a for a in functions.atoms if a != Thing(PARTIAL, earlier)), whole)
