"""Write what is needed of several modules as one."""

import ast
import copy
import re
from pathlib import Path

from kilnfmt.jobs.write.from_function.modules import Module
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.edits import first_line, replaced
from kilnfmt.languages.python.rewriting import parsed, renamed, unused_name
from kilnfmt.languages.python.scopes import bound_name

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
