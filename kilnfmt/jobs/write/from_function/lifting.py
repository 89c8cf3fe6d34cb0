"""Bring a function to the top level, where a tool's must stand, from an `if`, a function or a class."""

import ast
import copy
import posixpath
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

from kilnfmt.core.graph import walk
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.python.registrations import Tool
from kilnfmt.jobs.write.from_function.adapting import calling
from kilnfmt.jobs.write.from_function.frameworks import is_framework_decorator, shown_decorator
from kilnfmt.jobs.write.from_function.methods import instance_for, needs_instance, without_framework_base
from kilnfmt.jobs.write.from_function.slicing import is_empty
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.edits import first_line
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.rewriting import unused_name
from kilnfmt.languages.python.scopes import own_nodes
from kilnfmt.languages.python.signatures import Function

_S = TypeVar("_S", bound=ast.stmt)
_MOVABLE = ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign | Function | ast.ClassDef


class Entry(NamedTuple):
    """A top-level function that does what the chosen one does."""

    path: str
    name: str
    texts: Mapping[str, str]
    """By path, what takes the place of the file that it stands in, and of any other."""
    left_out: list[str]


def lifted(program: Program, code: PythonCode, function: Function, tool: Tool | None, place: str) -> Entry:
    """`code` may be a changed copy of the module that `tool` was found in."""
    path = code.source.path
    text = code.source.text
    last = max(code.top_level(function.name), key=first_line, default=None)
    if function in code.module.body and last is function:
        return Entry(path, function.name, {path: text}, [])
    outer = _undecorated(program, code, function)
    outer.name = unused_name(f"{function.name}_tool", text)
    lost = [mark for mark in function.decorator_list if is_framework_decorator(program, code, mark)]
    left_out = list(map(shown_decorator, lost))
    holder = code.scope(function)
    if isinstance(holder, ast.ClassDef) and _has_receiver(function):
        del outer.args.args[0]
        if needs_instance(code, function, outer):
            instance = instance_for(program, Definition(code, holder), function, tool, place)
            texts = {path: without_framework_base(program, code, holder, place)}
            entry = Entry(instance.code.source.path, outer.name, texts, left_out)
            called = f"{ast.unparse(instance.node)}.{function.name}"
            return _as_call(program, entry, code, calling(called, outer), place)
    outer.decorator_list = [
        mark for mark in outer.decorator_list if ast.unparse(mark) not in ("staticmethod", "classmethod")
    ]
    if outer.decorator_list and not _is_taken(code, function.name) and not code.top_level(function.name):
        outer.name = function.name  # A decorator may go by it.
    needed = [
        ast.unparse(_undecorated(program, code, each)) for each in _closure(program, code, function, place)
    ]
    text = "\n\n\n".join([text, *needed, _moved_out(code, function, outer)])
    return Entry(path, outer.name, {path: f"{text}\n"}, left_out)


def _has_receiver(method: Function) -> bool:
    """A `self` or a `cls`. Under a framework's decorator, a class often holds plain functions."""
    return bool(method.args.args) and method.args.args[0].arg in ("self", "cls")


def _undecorated(program: Program, code: PythonCode, statement: _S) -> _S:
    """A copy. What its decorators are can be told only where it stands."""
    result = copy.deepcopy(statement)
    if isinstance(statement, Function) and isinstance(result, Function):
        pairs = zip(statement.decorator_list, result.decorator_list, strict=True)
        result.decorator_list = [new for old, new in pairs if not is_framework_decorator(program, code, old)]
    return result


def _moved_out(code: PythonCode, function: Function, outer: Function) -> str:
    """Under a new header, the body keeps its indentation, and so its comments and its strings."""
    if code.lines[first_line(function.body[0]) - 1].encode()[: function.body[0].col_offset].strip():
        return ast.unparse(outer)
    outer.body = [ast.Pass()]
    body = code.lines[first_line(function.body[0]) - 1 : function.end_lineno]
    return "\n".join([ast.unparse(outer).removesuffix("\n    pass"), *body])


def _closure(program: Program, code: PythonCode, function: Function, place: str) -> list[ast.stmt]:
    """The statements of the functions around it that it needs, such as a helper beside it."""
    around = {above for above, _ in code.ancestors(function) if above is not code.module}

    def needed_by(statement: ast.stmt) -> Iterator[ast.stmt]:
        for use in _names_in(program, code, statement):
            if (holder := code.owner(use)) not in around:
                continue
            found = _movable_statements(code, holder, use)
            if not found:
                where = f"`{getattr(holder, 'name', 'lambda')}`"
                message = f"{place}: `{function.name}` needs `{use.id}`, which exists only inside {where}"
                raise KilnfmtError(message, "move both to the top level")
            yield from found

    return sorted(walk(needed_by(function), needed_by), key=lambda statement: statement.lineno)


def _names_in(program: Program, code: PythonCode, statement: ast.stmt) -> Iterator[ast.Name]:
    marks = getattr(statement, "decorator_list", ())
    for part in ast.iter_child_nodes(statement):
        if not (isinstance(part, ast.expr) and part in marks and is_framework_decorator(program, code, part)):
            yield from (node for node in ast.walk(part) if isinstance(node, ast.Name))


def _movable_statements(code: PythonCode, holder: ast.AST, use: ast.Name) -> list[ast.stmt]:
    """Those that set and prepare a variable of `holder`, if they mean the same at the top level."""
    bindings = code.visible_bindings(use)
    if not isinstance(holder, Function) or _is_taken(code, use.id):
        return []
    setting = [each for each in holder.body if any(node in bindings for node in own_nodes(each))]
    if len(setting) != len(bindings) or not all(isinstance(each, _MOVABLE) for each in setting):
        return []
    # What starts empty is state, which the functions beside this one fill.
    if any(is_empty(getattr(each, "value", None)) for each in setting):
        return []
    return setting + [each for each in holder.body if _prepares(each, use.id)]


def _is_taken(code: PythonCode, name: str) -> bool:
    if (
        len({code.imported(each) if isinstance(each, ast.alias) else each for each in code.bindings(name)})
        == 1
    ):
        return False
    return bool(code.top_level(name)) or any(code.owner(use) is code.module for use in code.uses(name))


def _prepares(statement: ast.stmt, name: str) -> bool:
    """As in `table["a"] = 1` and `session.headers.update(...)`."""
    for node in own_nodes(statement):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            node = node.value.func
        elif not isinstance(getattr(node, "ctx", None), ast.Store):
            continue
        changed = node
        while isinstance(changed, ast.Attribute | ast.Subscript):
            changed = changed.value
        if changed is not node and getattr(changed, "id", None) == name:
            return True
    return False


def _as_call(program: Program, entry: Entry, home: PythonCode, outer: Function, place: str) -> Entry:
    """Put `outer` where its instance is made. Its header was written for the module of the class."""
    header = [node for part in (outer.args, outer.returns) if part for node in ast.walk(part)]
    local_names: dict[str, str] = {}
    for use in (node for node in header if isinstance(node, ast.Name) and home.top_level(node.id)):
        if use.id not in local_names:
            entry, local_names[use.id] = borrowing(program, entry, home.source.path, use.id, place)
        use.id = local_names[use.id]
    text = _text_of(program, entry)
    if entry.path != home.source.path:
        outer.name = unused_name(outer.name, text)
    texts = {**entry.texts, entry.path: f"{text}\n\n\n{ast.unparse(outer)}\n"}
    return entry._replace(name=outer.name, texts=texts)


def _text_of(program: Program, entry: Entry) -> str:
    return entry.texts.get(entry.path) or program.module(entry.path).source.text


def borrowing(program: Program, entry: Entry, path: str, name: str, place: str) -> tuple[Entry, str]:
    """The entry with a top-level name of the file at `path` imported, and what that is called there."""
    here = program.module(entry.path)
    use = ast.Name(name)
    if path == entry.path or program.origins(here, use) == program.origins(program.module(path), use):
        return entry, name
    text = _text_of(program, entry)
    local = unused_name(name, text) if here.bindings(name) else name
    line = f"from {_relative_module(entry.path, path, place)} import {name}"
    if local != name:
        line += f" as {local}"
    return entry._replace(texts={**entry.texts, entry.path: f"{text}\n{line}\n"}), local


def _relative_module(importer: str, path: str, place: str) -> str:
    module = path.removesuffix(".py").removesuffix("/__init__")
    steps = posixpath.relpath(f"/{module}", f"/{posixpath.dirname(importer)}").split("/")
    names = [step for step in steps if step not in (".", "..")]
    if not all(name.isidentifier() for name in names):
        message = f"{place}: a part of it is in {posixpath.basename(path)}, which no import can name"
        raise KilnfmtError(message, "move that beside the function")
    return "." * (steps.count("..") + 1) + ".".join(names)
