"""Model all that is not the tool's own code: look up a library's members, and choose each call's effect."""

from __future__ import annotations

import re

from kilnfmt.languages.library import QUERY_METHODS, regex_for
from kilnfmt.review import facts
from kilnfmt.review.flows.effects import commands, data, files, network
from kilnfmt.review.flows.heap import ADDRESS, Arguments
from kilnfmt.review.flows.runtime import PARTIAL, Effect, LibraryCall, Runtime
from kilnfmt.review.flows.values import ANYTHING, AbstractValue, HeapObject, LibraryObject, string, union

_EFFECTS: dict[str, Effect] = commands.EFFECTS | files.EFFECTS | network.EFFECTS | data.EFFECTS
_ADDRESS_KEYS = re.compile(r"(?:base_?|full_|api_)?url|api_base|href|host(?:name)?", re.I)
_SQL = re.compile(r"[\s(]*(?:select|insert|update|delete|create|drop|alter|with|pragma|replace)\s", re.I)
_QUERY_METHODS = re.compile(regex_for(QUERY_METHODS))
_REQUEST_METHODS = ("get", "post", "put", "patch", "delete", "head", "goto")
_GETTERS = ("get", "pop", "setdefault", "__getitem__")
_COPY_WITH_CHANGES = ("dataclasses.replace", "copy.replace", "attrs.evolve", "attr.evolve")
_MAX_DOTS = 8


def member(
    runtime: Runtime, owner: AbstractValue, atom: LibraryObject, name: str | None, line: int
) -> AbstractValue:
    """`owner` is the value that `atom` alone makes up. With no name, a member whose name is computed."""
    if runtime.heap.is_environment(atom):
        if name in _GETTERS:
            return AbstractValue([LibraryObject("os.getenv")], line)
        if name in ("items", "values", "keys", "copy", "_data"):
            return owner
        return runtime.sinks.variable(ANYTHING if name is None else string(name), line)
    if atom.state and f".{name}" in atom.state.fields:
        return runtime.heap.field(atom.state, f".{name}")
    found = _member(runtime, atom, name)
    rule = runtime.tables.rule(found.name)
    if rule.effect == "is":
        return string(rule.picks)
    if rule.effect == "input":
        return data.model_input(runtime.heap, rule, line)
    return AbstractValue([found], line, (owner,))


def assign(
    runtime: Runtime, owner: AbstractValue, key: AbstractValue, value: AbstractValue, line: int
) -> None:
    """`owner[key] = value`."""
    heap = runtime.heap
    for atom in owner.atoms:
        if isinstance(atom, HeapObject):
            heap.set_item(atom, key, value)
        elif heap.is_environment(atom):
            runtime.sinks.variable(key, line, "sets")
            heap.set_item(heap.environment, key, value)
        elif isinstance(atom, LibraryObject) and atom.state and atom.name.endswith(".FastMCP()"):
            for name in key.as_keys:  # As in `server.db = Database()`. On a client it could hide a method.
                heap.put(atom.state, name and f".{name}", value)
        elif isinstance(atom, LibraryObject):
            is_address = any(map(_ADDRESS_KEYS.fullmatch, key.literals or ())) and "headers" not in atom.name
            state = atom.state or network.package_settings(heap, atom)
            heap.put(state, ADDRESS if is_address else None, heap.as_text(value, line))


def call_method(
    runtime: Runtime, owner: AbstractValue, atom: LibraryObject, name: str | None, args: Arguments
) -> AbstractValue:
    """`owner` is the value that `atom` alone makes up."""
    tables = runtime.tables
    if runtime.heap.is_environment(atom):
        return _call_environment_method(runtime, owner, name, args)
    if name in ("call", "bind") and tables.rule(atom.name).effect:
        without_this = args.after(1)
        return runtime.partial(owner, without_this) if name == "bind" else call(runtime, atom, without_this)
    if name == "pipe":
        target = args.at(0)
        for stream in target.library_objects:
            call_method(runtime, target, stream, "write", args.only(owner))
        return target
    method = _member(runtime, atom, name)
    is_known = tables.rule(method.name).effect or tables.uses_network(method.name)
    if not is_known and (result := guess_sink(runtime, name or "", args)):
        return result
    return call(runtime, method, args)


def _call_environment_method(
    runtime: Runtime, environment: AbstractValue, name: str | None, args: Arguments
) -> AbstractValue:
    if name in _GETTERS:
        verb = "sets" if name == "setdefault" and args.is_statement else "reads"
        return union(runtime.sinks.variable(args.at(0), args.line, verb), *args.after(1).all)
    return environment if name == "copy" else runtime.unknown_call(environment, args)


def call(runtime: Runtime, callee: LibraryObject, args: Arguments) -> AbstractValue:
    if runtime.heap.is_environment(callee):
        return runtime.unknown_call(AbstractValue([callee], args.line), args)
    if callee.name == PARTIAL and callee.state:
        return _call_partial(runtime, callee.state, args)
    rule = runtime.tables.rule(callee.name)
    library_call = LibraryCall(runtime, callee, rule, args)
    if rule.effect == "setattr":
        assign(runtime, args.at(0), args.at(1), args.at(2).at(args.line), args.line)
        return ANYTHING
    if callee.name in _COPY_WITH_CHANGES and args.at(0).objects:
        return _changed_copy(runtime, args.at(0), args.after(1))
    if callee.name == "pydantic.BaseModel().model_copy" and callee.state and callee.state.bases:
        return _changed_copy(runtime, AbstractValue([callee.state]), args.only(runtime.pick(args, "update")))
    if rule.effect in data.HIGHER_ORDER_EFFECTS:
        return data.HIGHER_ORDER_EFFECTS[rule.effect](library_call)
    if rule.effect in _EFFECTS:
        result = _EFFECTS[rule.effect](library_call)
    elif not rule.effect and runtime.tables.uses_network(callee.name):
        result = network.sdk_call(library_call)
    else:
        return runtime.opaque_result(callee, args)
    return union(result, runtime.call_back(result, args))


def _changed_copy(runtime: Runtime, original: AbstractValue, changes: Arguments) -> AbstractValue:
    """Field by field. As one opaque value, a copy of some settings would send each wherever any goes."""
    others = original.without(HeapObject)
    copies = [runtime.unknown_call(others, changes) if others else others]
    for each in original.objects:
        copy = runtime.heap.object_at((changes.site, each.bases.atoms))
        copy.bases = each.bases
        runtime.heap.update(copy, changes._replace(positional=[AbstractValue([each]), *changes.positional]))
        copies.append(AbstractValue([copy], changes.line))
    return union(*copies)


def guess_sink(runtime: Runtime, name: str, args: Arguments) -> AbstractValue | None:
    """Know a query or a request on an unknown object by the method's name and its first argument."""
    first = args.at(0)
    starts = [text.render() for text in first.texts]
    if _QUERY_METHODS.fullmatch(name) and (any(map(_SQL.match, starts)) or name == "executescript"):
        runtime.sinks.code(facts.SQL, first, args.line)
        return ANYTHING
    if name in _REQUEST_METHODS and any(start.startswith(("http://", "https://")) for start in starts):
        return runtime.sinks.request(first, args.after(1).all, args.line)
    return None


def _member(runtime: Runtime, owner: LibraryObject, name: str | None) -> LibraryObject:
    if name is None or name.isdecimal():
        return owner
    maker, was_called, attributes = owner.name.rpartition("()")
    if was_called and "." in attributes and not runtime.heap.is_environment(owner):
        # Below an object only the last name is kept, since a loop can go down a tree without end.
        between = "headers" if ".headers" in attributes else "_"
        return owner._replace(name=f"{maker}().{between}.{name}")
    if owner.name.count(".") > _MAX_DOTS:
        return owner
    return owner._replace(name=runtime.tables.member(owner.name, name))


def _call_partial(runtime: Runtime, state: HeapObject, args: Arguments) -> AbstractValue:
    """`state` is what `Runtime.partial` has stored."""
    positional = []
    keywords = {}
    for key, value in state.fields.items():
        if key and key.isdecimal():
            positional.append(value)
        elif key and key != PARTIAL:
            keywords[key] = value
    args = args._replace(positional=positional + args.positional, keywords=keywords | args.keywords)
    itself = LibraryObject(PARTIAL, state)
    return runtime.call(AbstractValue([atom for atom in state.fields[PARTIAL].atoms if atom != itself]), args)
