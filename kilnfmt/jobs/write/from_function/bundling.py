"""Put all that a function needs, and no more, into one file: Kiln can import none of a project's own."""

import ast
import copy
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.graph import postorder
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.write.from_function.modules import Module, file_of, module_named_by, read_module
from kilnfmt.jobs.write.from_function.slicing import names_bound
from kilnfmt.languages.python.code import PythonCode, needed_imports
from kilnfmt.languages.python.edits import first_line, replaced
from kilnfmt.languages.python.rewriting import parsed, renamed, unused_name
from kilnfmt.languages.python.scopes import bound_name
from kilnfmt.languages.python.signatures import Function
from kilnfmt.trees.ignored import ignored_in_folder

MOST_MODULES = 30


class Bundle(NamedTuple):
    text: str
    left_out: list[str]
    notes: list[str]


def bundled(path: str, text: str, function: str) -> Bundle:
    """`text` is that of the file at `path`."""
    main = Module(path, parsed(text))
    main.want({function})
    modules, pending = {os.path.realpath(path): main}, [main]
    for module in pending:
        for statement in (s for s in module.kept if isinstance(s, ast.ImportFrom)):
            file = file_of(module.path, module_named_by(statement))
            if file is None or statement.names[0].name == "*":
                continue
            if (real := os.path.realpath(file)) not in modules:
                if len(modules) == MOST_MODULES:
                    message = f"{path}: `{function}` needs more than {MOST_MODULES} of the files around it"
                    raise KilnfmtError(message, "install them as a package, and import that in the tool")
                modules[real] = Module(file, read_module(file))
            other = module.imports[statement] = modules[real]
            pending += [other] * other.want({alias.name for alias in module.aliases(statement)})
    ordered = list(postorder([main], lambda module: module.imports.values()))
    for module in ordered:
        _require_whole(module)
        if module is not main:
            _require_not_ignored(module)
    notes = [note for module in ordered for note in _set_elsewhere(module)]
    notes += [f"copied in from {m.path}: {', '.join(sorted(m.wanted))}" for m in ordered if m is not main]
    return Bundle(joined(ordered), list(_left_out(main)), notes)


def _require_not_ignored(module: Module) -> None:
    """Local settings and keys are kept in such a file, and the tool is meant to be committed."""
    folder, name = os.path.split(os.path.abspath(module.path))
    if ignored_in_folder(folder, [name]):
        needed = ", ".join(sorted(module.wanted))
        message = f"git ignores {module.path}, so `{needed}` is not copied from it into a tool"
        raise KilnfmtError(message, "read that from the environment, or take it as a parameter")


def _require_whole(module: Module) -> None:
    """Refuse what cannot be kept, by its name."""
    code, path, kept = module.code, module.path, set(module.kept)
    bound = {name for statement in kept for name in names_bound(code, statement)}

    def refuse(needed: str, why: str, hint: str) -> KilnfmtError:
        return KilnfmtError(f"{path}: the function needs `{needed}`, {why}", hint)

    for node, name in needed_imports(code):
        top = _top(code, node)
        is_copied = node in module.imports
        is_read = node is not top or not isinstance(node, ast.Import) or name.partition(".")[0] in module.read
        if top in kept and is_read and not is_copied and (name.startswith(".") or file_of(path, name)):
            hint = "import its names with `from MODULE import NAME` at the top level, and they are copied in"
            raise refuse(name, "a module of yours that Kiln cannot import", hint)
    for name in sorted(module.read):
        uses, setters = code.uses(name), _setters(code, name)
        if name == "__file__":
            raise refuse(
                name, "which a tool does not have", "take the path from the environment, or as a parameter"
            )
        if name not in bound and kept.isdisjoint(setters) and (code.top_level(name) or name in module.wanted):
            raise refuse(name, "which its top level does not set", "set it there, or in the function")
        if name in module.lost and any(
            isinstance(code.parent(use), ast.Attribute)
            for use in uses
            if _top(code, use) in kept and code.owner(use) is code.module
        ):
            raise refuse(name, "as its framework wraps it", "call it as a plain function")
        if name in module.servers:
            raise refuse(name, "the server that it was written for", "take that use out of the function")


def _top(code: PythonCode, node: ast.AST) -> ast.AST:
    return next((child for above, child in code.ancestors(node) if above is code.module), node)


def _setters(code: PythonCode, name: str) -> list[ast.AST]:
    return [_top(code, binding) for binding in code.top_level(name)]


def _set_elsewhere(module: Module) -> Iterator[str]:
    for name in sorted(module.read):
        for setter in [s for s in _setters(module.code, name) if s not in module.kept][:1]:
            where = (
                f"`{setter.name}`"
                if isinstance(setter, Function | ast.ClassDef)
                else "the script's main block"
            )
            yield f"`{name}` is also set by {where}, which is left out; each call starts afresh"


def _left_out(module: Module) -> Iterator[str]:
    code, kept = module.code, set(module.kept)
    yield from (mark for name, marks in module.lost.items() if name in module.read for mark in marks)
    gone = [s for s in code.module.body[ast.get_docstring(code.module) is not None :] if s not in kept]
    imports = [s for s in gone if isinstance(s, ast.Import | ast.ImportFrom)]
    for statement in imports:
        name = getattr(statement, "module", None) or statement.names[0].name
        yield from [f"the import of {name}"] * (name.partition(".")[0] not in sys.stdlib_module_names)
    others = (statement for statement in gone if statement not in imports)
    for other in sorted(others, key=lambda each: isinstance(each, Function | ast.ClassDef)):
        line = getattr(other, "name", None) or ast.unparse(other).partition("\n")[0]
        yield f"`{line if len(line) <= 40 else line[:37] + '...'}`"


_FUTURE = "from __future__ import annotations\n"


def joined(modules: list[Module]) -> str:
    """The last keeps its names. In the others, a name that means something else already gets a new one."""
    texts, taken, names = [], dict[str, str | None](), dict[Module, dict[str, str]]()
    every = [module.code.source.text for module in modules]
    for module in reversed(modules):
        names[module] = {}
        for name in sorted(name for name in module.read if module.code.top_level(name)):
            meaning = _meaning(module, name)
            if taken.setdefault(name, meaning) != meaning:
                names[module][name] = unused_name(f"{name}_{Path(module.path).stem}", *every)
                every.append(names[module][name])
    for module in modules:
        text = _kept_text(module)
        for old, new in names[module].items():
            text = renamed(parsed(text), old, new)
        texts.append(_linked(parsed(text), module, names))
    is_postponed = any(module.code.has_postponed_annotations for module in modules)
    return _header(modules[-1].code) + _FUTURE * is_postponed + _imports_first(texts)


def _meaning(module: Module, name: str) -> str:
    """The same text for two names that stand for one thing."""
    for statement, other in module.imports.items():
        for alias in (alias for alias in statement.names if bound_name(alias) == name):
            return _meaning(other, alias.name)
    bindings = module.code.top_level(name)
    if len(bindings) == 1 and isinstance(bindings[0], ast.alias):
        return module.code.dotted(ast.Name(name)) or name
    return f"{module.path} {name}"


def _kept_text(module: Module) -> str:
    """Each statement with the comments above it, and each import with only the names that are needed."""
    code, parts, end = module.code, [], 0
    kept = set(module.kept)
    for number, statement in enumerate(code.module.body):
        start, after = first_line(statement), code.module.body[number + 1 : number + 2]
        if statement in kept:
            gap = code.lines[end : start - 1] if number else []
            shares_line = start == end or any(other.lineno == statement.end_lineno for other in after)
            text = (
                ast.unparse(statement)
                if shares_line
                else "\n".join(code.lines[start - 1 : statement.end_lineno])
            )
            if (
                isinstance(statement, ast.Import | ast.ImportFrom)
                and module.aliases(statement) != statement.names
            ):
                text = _importing_only(statement, module.aliases(statement))
            parts += [*gap, text]
        end = statement.end_lineno or start
    return "\n".join(parts).lstrip("\n") + "\n"


def _linked(code: PythonCode, module: Module, names: dict[Module, dict[str, str]]) -> str:
    """An import of what is now in the same file becomes nothing, or an assignment if it gave another name."""
    sources = {(statement.level, statement.module): other for statement, other in module.imports.items()}
    edits = []
    for statement in (s for s in code.module.body if isinstance(s, ast.ImportFrom)):
        if other := sources.get((statement.level, statement.module)):
            pairs = (
                (bound_name(alias), names[other].get(alias.name, alias.name)) for alias in statement.names
            )
            edits.append(
                (statement, "\n".join(f"{here} = {there}" for here, there in pairs if here != there))
            )
    return replaced(code.source.text, edits)


def _imports_first(texts: list[str]) -> str:
    if len(texts) == 1:
        return texts[0]
    code, lines = parsed("\n\n".join(texts)), dict[str, None]()
    imports = [s for s in code.module.body if isinstance(s, ast.Import | ast.ImportFrom)]
    for statement in imports:
        lines |= dict.fromkeys(_importing_only(statement, [alias]) for alias in statement.names)
    return "\n".join([*lines, "", replaced(code.source.text, ((statement, "") for statement in imports))])


def _header(code: PythonCode) -> str:
    """The comments that open the file, such as its licence, less those for running it as a script."""
    above = code.lines[: first_line(code.module.body[0]) - 1]
    text = re.sub(r"(?ms)^# /// \w+$.*?^# ///$|\A#![^\n]*", "", "\n".join(above)).strip()
    return f"{text}\n" if text else ""


def _importing_only(statement: ast.Import | ast.ImportFrom, aliases: list[ast.alias]) -> str:
    narrowed = copy.copy(statement)
    narrowed.names = aliases
    return ast.unparse(narrowed)
