"""Find the methods that a tool never calls. Each would bring its own imports, helpers and needs."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.core.graph import grouped, walk
from kilnfmt.formats.python.registrations import last_name
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function, values_passed

# Neither these bases nor these decorators call a method that nothing names.
_PLAIN_BASES = re.compile(r"object|ABC|Generic|Protocol|BaseModel|\w*Enum|Exception|\w+Error")
_PLAIN_DECORATORS = ("staticmethod", "classmethod", "property", "abstractmethod", "dataclass")
# Python, or a library that gets hold of the object, calls these.
_PROTOCOLS = re.compile(r"_\w+_|model_\w+|read\w*|write|flush|close|seek|tell|keys|filter")
_LOOKING_UP = ("getattr", "dir", "vars", "getmembers")


def methods_and_names(kept: list[tuple[PythonCode, ast.stmt]]) -> tuple[set[str], set[str]]:
    """The names of the methods in these top-level statements, and every name that can be reached there."""
    classes = [statement for _, statement in kept if isinstance(statement, ast.ClassDef)]
    handed_on = {name for code, statement in kept for name in _handed_on(code, statement)}
    open_classes = _open_classes(classes, handed_on)
    methods = {node: cls for cls in classes for node in cls.body if isinstance(node, Function)}

    def names_in(start: ast.AST) -> Iterator[str]:
        for node in walk([start], lambda above: (n for n in ast.iter_child_nodes(above) if n not in methods)):
            yield bare_name(node) or string_in(node) or ""

    def named_by(name: str) -> list[str]:
        return [each for method in by_name.get(name, ()) for each in names_in(method)]

    by_name = grouped((method.name, method) for method in methods)
    starts = [name for _, statement in kept for name in names_in(statement)]
    for method, cls in methods.items():
        if cls in open_classes or _PROTOCOLS.fullmatch(method.name) or not _is_plainly_decorated(method):
            starts.append(method.name)
    return set(by_name), set(walk(starts, named_by, key=str))


def _is_plainly_decorated(definition: Function | ast.ClassDef) -> bool:
    return all(last_name(mark) in _PLAIN_DECORATORS for mark in definition.decorator_list)


def _open_classes(classes: list[ast.ClassDef], handed_on: set[str]) -> set[ast.ClassDef]:
    """Those of which unseen code may call any method, with their bases and subclasses."""
    bases = {cls: set(map(last_name, cls.bases)) for cls in classes}
    own = {cls.name for cls in classes}

    def is_open(cls: ast.ClassDef) -> bool:
        is_plain = _is_plainly_decorated(cls) and all(map(_PLAIN_BASES.fullmatch, bases[cls] - own))
        return not is_plain or not handed_on.isdisjoint((cls.name, "*"))

    def related(cls: ast.ClassDef) -> list[ast.ClassDef]:
        return [each for each in classes if each.name in bases[cls] or cls.name in bases[each]]

    return set(walk(filter(is_open, classes), related))


def _handed_on(code: PythonCode, statement: ast.stmt) -> Iterator[str]:
    """The classes whose instances a library is given, and "*" if any object is asked for a computed name."""
    for call in ast.walk(statement):
        if not isinstance(call, ast.Call) or not code.dotted(call.func):
            continue
        if last_name(call.func) in _LOOKING_UP:
            if call.args and not code.dotted(call.args[0]) and not any(map(string_in, call.args[1:2])):
                yield "*"
            continue
        for given in values_passed(call):
            if bare_name(given) == "self" and (holder := code.class_around(given)):
                yield holder.name
            elif isinstance(made := code.resolved(given), ast.Call):
                yield last_name(made.func)
