"""The tool's own functions, classes and objects: look up their members and follow calls into them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterator

from kilnfmt.core.graph import walk
from kilnfmt.review.flows import ir, library, methods
from kilnfmt.review.flows.ambient import Ambient
from kilnfmt.review.flows.effects.files import ONLY_OF_PATHS
from kilnfmt.review.flows.frames import Frame
from kilnfmt.review.flows.heap import Arguments, Heap
from kilnfmt.review.flows.namesakes import call_namesakes
from kilnfmt.review.flows.runtime import Runtime
from kilnfmt.review.flows.sinks import Sinks
from kilnfmt.review.flows.tables import Tables
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    AbstractValue,
    Closure,
    HeapObject,
    LibraryObject,
    Scope,
    Text,
    TooComplex,
    sanitized,
    string,
    union,
)

MAX_CALL_DEPTH = 40
_EXACT_RECURSION = 3
"""Deeper in a recursion than this, constant arguments are forgotten, since each call may make a new one."""
_CONSTRUCTORS = ("__init__", "constructor")
_AFTER_CONSTRUCTORS = ("__post_init__", "model_post_init")
_WITHOUT_MEMBERS = ("typing.Protocol", "typing.Generic", "abc.ABC", "builtins.object")
_CALLED_IMPLICITLY = ("__str__", "__repr__", "__iter__", "__getitem__", "__call__", "toJSON", "toString")
# Python or a library's base class calls these, with no call in the code.
_HOOKS = re.compile(r"__(?!init|new|post_init)\w+__|run|emit|(?:async_|sync_)?auth_flow|(?:handle|on|do)_\w+")


class Functions:
    def __init__(
        self, heap: Heap, sinks: Sinks, tables: Tables, evaluate: Callable[[ir.Node, Frame], AbstractValue]
    ) -> None:
        self._heap = heap
        self._evaluate = evaluate
        self.runtime = Runtime(heap, sinks, tables, self.call, self.member)
        self.ambient: Ambient | None = None
        self._sinks = sinks
        self._scopes: dict[Hashable, Scope] = {}
        self._defined: dict[ir.Function, Closure] = {}
        self._hooks: dict[Closure, None] = {}
        self._class_of: dict[ir.Function, HeapObject] = {}
        self._instance_of: dict[HeapObject, HeapObject] = {}
        self._muted_results: dict[Hashable, AbstractValue] = {}
        # These three hold for one pass over the program.
        self._called_for_model: set[ir.Function] = set()
        self._called: set[ir.Function] = set()
        self._cached_results: dict[Hashable, AbstractValue] = {}
        # These three make recursion end.
        self._active_calls: set[Hashable] = set()
        self._depths: Counter[ir.Function] = Counter()
        self._recursive_results: dict[ir.Function, AbstractValue] = {}

    # Definitions

    def define(self, closure: Closure) -> AbstractValue:
        if not self._sinks.is_muted:
            self._defined[closure.function] = closure
        return AbstractValue([closure])

    def define_class(self, cls: HeapObject) -> AbstractValue:
        for member in cls.entries.values():
            for method in member.closures:
                self._class_of[method.function] = cls
        return AbstractValue([cls])

    def bind(self, frame: Frame, key: Hashable, value: AbstractValue) -> None:
        """Set a local variable, for the frame and for inner functions."""
        frame.set(key, value)
        scope = frame.scope
        if key in scope.captured:
            scope.captured[key] = self._heap.grow(scope.captured[key], value)
        else:
            scope.assigned.setdefault(key, []).append(value)

    def evaluate_muted(self, node: ir.Node, frame: Frame) -> None:
        """Only for what it sets. It is no part of the call that is under way, and records no fact."""
        heap, sinks = self._heap, self._sinks
        calls = self._called, self._cached_results, self._active_calls, self._depths
        facts = sinks.is_muted, heap.whole_environment_at
        self._called, self._cached_results = set(), self._muted_results
        self._active_calls, self._depths = set(), Counter()
        sinks.is_muted = True
        try:
            self._evaluate(node, frame)
        finally:
            self._called, self._cached_results, self._active_calls, self._depths = calls
            sinks.is_muted, heap.whole_environment_at = facts

    def call_uncalled(self, skipped: Container[Hashable]) -> None:
        """Call each function that no call was seen to reach: it may still be, with unknown arguments."""
        while uncalled := self._uncalled(skipped):
            self._heap.spend(len(self._defined))
            for closure in sorted(uncalled, key=lambda closure: _turn_of(closure.function)):
                self._call_with_anything(closure)
        for hook in list(self._hooks):
            if hook.function not in self._called:
                self._invoke(hook, Arguments(hook.function, hook.function.line, [], {}, ANYTHING))

    def _uncalled(self, skipped: Container[Hashable]) -> list[Closure]:
        defined = self._defined.values()
        return [
            each for each in defined if self._is_uncalled(each.function) and each.function.key not in skipped
        ]

    def _note_hooks(self, instance: HeapObject) -> None:
        """Its class was defined before the call that is followed, so nothing else would call them."""
        if not self.ambient or self._sinks.is_muted:
            return
        for name in _hooks_of(instance):
            self._hooks.update(dict.fromkeys(self._attribute(instance, name, instance, 0).closures))

    def finish_pass(self) -> None:
        self._called.clear()
        self._called_for_model.clear()
        self._cached_results.clear()

    def _is_uncalled(self, function: ir.Function) -> bool:
        return function not in (self._called if function.model_arguments is None else self._called_for_model)

    def _call_with_anything(self, closure: Closure) -> None:
        function = closure.function
        args = Arguments(function, function.line, [], {}, ANYTHING, ANYTHING)
        cls = self._class_of.get(function)
        if cls and cls not in self._instance_of:
            self.call(AbstractValue([cls]), args)
        if not self._is_uncalled(function):
            return
        if function.model_arguments is not None:
            self._called_for_model.add(function)
            frame = Frame(closure.scope)
            keywords = {name: self._evaluate(value, frame) for name, value in function.model_arguments}
            args = Arguments(function, 0, [], keywords, mapping=ANYTHING)
        result = self._invoke(closure._replace(receiver=self._instance_of[cls] if cls else None), args)
        if function.model_arguments is not None:
            self._sinks.result(result, function.line)
        if function.name in _CALLED_IMPLICITLY or function.role == "property":
            results = self._heap.implicit_results
            results[function] = self._heap.grow(results.get(function, NOTHING), result)

    # Members

    def member(self, owner: AbstractValue, key: AbstractValue, line: int) -> AbstractValue:
        found = []
        for name in key.as_keys:
            self._heap.spend(len(owner.atoms))
            for atom in owner.atoms:
                if isinstance(atom, HeapObject):
                    found.append(self._attribute(atom, name, atom, line))
                    if atom.environment and name:
                        found.append(self.member(atom.environment, key, line))
                elif isinstance(atom, Text):
                    part = AbstractValue(self._heap.part_of(atom, name), line, (owner,))
                    is_number = name == "length" and not self._heap.is_object_argument(atom)
                    found.append(sanitized(part) if is_number else part)
                    if name in ONLY_OF_PATHS and self.runtime.tables.has_paths:
                        method = AbstractValue([LibraryObject(f"pathlib.Path.{name}")])
                        found.append(self.runtime.partial(method, Arguments((name, line), line, [owner], {})))
                elif isinstance(atom, LibraryObject):
                    found.append(library.member(self.runtime, owner.narrowed([atom]), atom, name, line))
                elif name in methods.WAYS_TO_CALL:
                    found.append(owner.narrowed([atom]))
        return union(*found)

    def _attribute(
        self, owner: HeapObject, name: str | None, receiver: HeapObject, line: int
    ) -> AbstractValue:
        """With methods bound to `receiver`, and properties evaluated."""
        value, library_bases = self._look_up(owner, name)
        if not value.atoms and name and self.ambient:
            value = self.ambient.assigned_elsewhere(owner, name)
        if not value.atoms and name:
            inherited = [LibraryObject(f"{base.name}().{name}", receiver) for base in library_bases]
            return AbstractValue(inherited, line)
        if not (closures := value.closures):
            return value
        found = [value.without(Closure)]
        for closure in closures:
            if not _binds_to(closure, receiver):
                found.append(AbstractValue([closure]))
            elif closure.function.role == "property":
                found.append(self._invoke(closure._replace(receiver=receiver), Arguments(name, line, [], {})))
            else:
                found.append(AbstractValue([closure._replace(receiver=receiver)]))
        return union(*found)

    def _look_up(self, owner: HeapObject, name: str | None) -> tuple[AbstractValue, list[LibraryObject]]:
        """What it, its class and their bases hold under `name`; and those bases that are a library's."""
        if not owner.bases.atoms:
            return self._heap.field(owner, name), []
        found: list[AbstractValue] = []
        library_bases: list[LibraryObject] = []

        def visit(level: HeapObject) -> Iterator[HeapObject]:
            value = self._heap.field(level, name)
            found.append(value)
            if name and value.closures:
                return  # A method overrides those of the bases.
            library_bases.extend(b for b in level.bases.library_objects if b.name not in _WITHOUT_MEMBERS)
            yield from level.bases.objects

        levels = list(walk([owner], visit))
        self._heap.spend(len(levels))
        return union(*found), library_bases

    # Calls

    def call(self, callee: AbstractValue, args: Arguments) -> AbstractValue:
        results = []
        for atom in callee.atoms:
            if isinstance(atom, Closure):
                results.append(self._invoke(atom, args))
            elif isinstance(atom, LibraryObject):
                if self.ambient:
                    self.ambient.note_call(atom, args.line)
                results.append(library.call(self.runtime, atom, args))
            elif isinstance(atom, HeapObject) and atom.is_class:
                results.append(self._construct(atom, args))
            elif isinstance(atom, HeapObject) and atom.bases.atoms:
                results.append(self.call_method(AbstractValue([atom]), string("__call__"), args))
        return union(*results) if results else self.runtime.unknown_call(callee, args)

    def enter(self, manager: AbstractValue, args: Arguments) -> AbstractValue:
        """What `with` binds. A library's object is taken to give itself."""
        found = [manager]
        for owner in manager.objects:
            self._note_hooks(owner)
            for name in ("__enter__", "__aenter__"):
                for method in self._attribute(owner, name, owner, args.line).closures:
                    found.append(self._invoke(method, args))
        return union(*found)

    def call_method(
        self, owner: AbstractValue, key: AbstractValue, args: Arguments, receiver: AbstractValue | None = None
    ) -> AbstractValue:
        """`receiver` is for a call through `super`, where `owner` is the base class."""
        receivers = receiver.objects if receiver else []
        return union(*[self._call_named(owner, name, args, receivers) for name in key.as_keys])

    def _call_named(
        self, owner: AbstractValue, name: str | None, args: Arguments, receivers: list[HeapObject]
    ) -> AbstractValue:
        own = NOTHING
        if self.ambient and name:
            own = call_namesakes(self.runtime, self.ambient, owner, name, args)
        results = [own]
        if (owner.texts or not owner.atoms) and not (own and self._is_model(owner)):
            results.append(methods.of_text(self.runtime, owner.narrowed(owner.texts), name or "", args))
        for atom in owner.atoms:
            if isinstance(atom, HeapObject):
                for each in receivers or [atom]:
                    results.append(self._call_object_method(atom, name, each, args))
            elif not isinstance(atom, Text):
                results.append(self._call_other_method(owner, atom, name, args))
        return union(*results)

    def _is_model(self, owner: AbstractValue) -> bool:
        return bool(owner.texts) and all(map(self._heap.is_object_argument, owner.texts))

    def _call_object_method(
        self, owner: HeapObject, name: str | None, receiver: HeapObject, args: Arguments
    ) -> AbstractValue:
        """The code's own method if it has one of that name, and otherwise the built-in one."""
        if owner.is_list and name and name not in owner.entries:
            return methods.of_container(self.runtime, owner, name, args)
        method = self._attribute(owner, name, receiver, args.line)
        if owner.bases.atoms or owner.is_class or name is None:
            is_own = any(not isinstance(atom, Text) for atom in method.atoms)
        else:
            is_own = name in owner.entries and not method.texts
        if is_own:
            return self.call(method, args)
        return methods.of_container(self.runtime, owner, name or "", args)

    def _call_other_method(
        self, owner: AbstractValue, atom: Closure | LibraryObject, name: str | None, args: Arguments
    ) -> AbstractValue:
        alone = owner if len(owner.atoms) == 1 else AbstractValue([atom], owner.line, (owner,))
        if isinstance(atom, Closure):
            return methods.of_function(self.runtime, alone, name or "", args)
        if self.ambient:
            self.ambient.note_call(LibraryObject(f"{atom.name}.{name}"), args.line)
        return library.call_method(self.runtime, alone, atom, name, args)

    def _construct(self, cls: HeapObject, args: Arguments) -> AbstractValue:
        base_effects = [self.runtime.tables.rule(base.name).effect for base in cls.bases.library_objects]
        if "enumerates" in base_effects:  # Calling an enum gives one of its members.
            self._instance_of[cls] = cls
            return self._heap.field(cls, None).without(Closure)
        instance = self._instance_of[cls] = self._heap.object_at((cls, args.site))
        instance.bases = AbstractValue([cls])
        self._note_hooks(instance)
        initializers = {
            name: AbstractValue(self._attribute(cls, name, instance, args.line).closures)
            for name in (*_CONSTRUCTORS, *_AFTER_CONSTRUCTORS)
        }
        if not any(initializers[name] for name in _CONSTRUCTORS):
            self._fill_fields(instance, cls, args, from_environment="configures" in base_effects)
        for method in initializers.values():
            if method:
                self.call(method, args)
        return AbstractValue([instance], args.line)

    def _fill_fields(
        self, instance: HeapObject, cls: HeapObject, args: Arguments, *, from_environment: bool
    ) -> None:
        """Do what the constructor of a dataclass, a model, a class of settings or an exception does."""
        heap, line = self._heap, args.line
        for name, value in (*zip(cls.field_names, args.positional, strict=False), *args.keywords.items()):
            heap.put(instance, name, value.at(line))
        for name in cls.field_names:
            if from_environment:
                heap.put(instance, name, self.runtime.sinks.variable(string(cls.field_names[name]), line))
            heap.put(instance, name, self.member(args.mapping, string(name), line))
        if not cls.field_names:
            heap.put(instance, "args", union(*args.positional, args.mapping))

    def _invoke(self, closure: Closure, args: Arguments) -> AbstractValue:
        self._called.add(closure.function)
        result = self.ambient.instead_of(closure, args) if self.ambient else None
        return self._follow(closure, args) if result is None else result

    def _follow(self, closure: Closure, args: Arguments) -> AbstractValue:
        function = closure.function
        site = _call_node(args.site)
        place = function, site, closure.scope
        if place not in self._scopes:
            self._scopes[place] = Scope(function.key, closure.scope)
        frame = Frame(self._scopes[place], site)
        is_exact = self._depths[function] < _EXACT_RECURSION
        values = self._bind_parameters(closure, args, frame, is_exact)

        signature = (function, *[_recursion_key(value, is_exact) for value in values])
        if signature in self._active_calls:
            return self._recursive_results.setdefault(function, NOTHING)
        # If a container has gained something since, the whole program is evaluated again anyway.
        cache_key = (function, closure.scope, *[value.atoms for value in values])
        if (cached := self._cached_results.get(cache_key)) is not None:
            return AbstractValue(cached.atoms, args.line, (*values, cached))
        if len(self._active_calls) >= MAX_CALL_DEPTH:
            raise TooComplex(f"calls nest more than {MAX_CALL_DEPTH} deep")

        self._active_calls.add(signature)
        self._depths[function] += 1
        self._evaluate(function.body, frame)
        self._depths[function] -= 1
        self._active_calls.remove(signature)

        result = self._cached_results[cache_key] = union(*frame.results)
        if function in self._recursive_results:
            self._recursive_results[function] = self._heap.grow(self._recursive_results[function], result)
        return result.at(args.line)

    # Parameters

    def _bind_parameters(
        self, closure: Closure, args: Arguments, frame: Frame, is_exact: bool
    ) -> list[AbstractValue]:
        """Returns the values of the receiver and of each parameter."""
        function = closure.function
        receiver = NOTHING
        if closure.receiver:
            receiver = AbstractValue([closure.receiver])
            if closure.wraps_method:
                args = args._replace(positional=[receiver, *args.positional])
        elif function.role == "method":
            receiver = args.at(0)
            args = args.after(1)
        if function.receiver:
            self.bind(frame, function.receiver.key, receiver)
        values = [receiver]
        for index, parameter in enumerate(function.parameters):
            value = self._argument(function, index, args, frame)
            if not is_exact and value.literals:
                value = ANYTHING
            value = value.at(args.line).at(function.line)
            self.bind(frame, parameter.variable.key, value)
            values.append(value)
        return values

    def _argument(self, function: ir.Function, index: int, args: Arguments, frame: Frame) -> AbstractValue:
        parameter = function.parameters[index]
        if parameter.kind == "*args":
            return self._extra_positional(parameter, args.after(index))
        if parameter.kind == "**kwargs":
            return self._extra_keywords(function, parameter, args)
        if parameter.kind == "positional" and index < len(args.positional):
            return args.positional[index]
        if parameter.name in args.keywords:
            return args.keywords[parameter.name]
        default = NOTHING
        if parameter.default:
            default = self._evaluate(parameter.default, frame)
            if self._heap.schema_forbids(args.mapping, parameter.name):
                return default
        more = args.more if parameter.kind == "positional" else NOTHING
        return union(more, self.member(args.mapping, string(parameter.name), function.line), default)

    def _extra_positional(self, parameter: ir.Parameter, args: Arguments) -> AbstractValue:
        extra = self._heap.list_of((parameter, args.site), args.positional, args.line)
        if args.more:
            self._heap.put(extra.lists[0], None, args.more)
        return extra

    def _extra_keywords(
        self, function: ir.Function, parameter: ir.Parameter, args: Arguments
    ) -> AbstractValue:
        extra = self._heap.object_at((parameter, args.site))
        named = {other.name for other in function.parameters}
        for name in sorted(args.keywords.keys() - named):
            self._heap.put(extra, name, args.keywords[name])
        if not extra.fields and args.mapping:
            return args.mapping
        return union(AbstractValue([extra]), args.mapping)


def _hooks_of(instance: HeapObject) -> list[str]:
    classes = list(walk(instance.bases.objects, lambda cls: cls.bases.objects))
    names = [name for cls in classes for name in cls.entries if name and _HOOKS.fullmatch(name)]
    if any(cls.bases.library_objects for cls in classes):
        return names
    return [name for name in names if name.startswith("__")]


def _turn_of(function: ir.Function) -> tuple[bool, bool]:
    """Tools go first, and then what nothing mentions, since they may call the others with known arguments."""
    return function.model_arguments is None, function.is_mentioned


def _binds_to(closure: Closure, receiver: HeapObject) -> bool:
    """A class binds only its class methods, which are those that have a receiver and no role."""
    if closure.wraps_method and not closure.receiver:
        return not receiver.is_class
    if closure.receiver or not closure.function.receiver:
        return False
    return not (receiver.is_class and closure.function.role)


def _recursion_key(value: AbstractValue, is_exact: bool) -> Hashable:
    """A recursive call is followed for as long as this is new for one of its arguments."""
    others = [
        atom
        for atom in value.atoms
        if not isinstance(atom, Text) and not (isinstance(atom, LibraryObject) and atom.state)
    ]
    literals = value.literals if is_exact else None
    return value.holes, tuple(others), tuple(literals or ())


def _call_node(site: Hashable) -> Hashable:
    """The call alone, without the call that led to it. Otherwise there would be no end to the sites."""
    while isinstance(site, tuple):
        site = site[0]
    return site
