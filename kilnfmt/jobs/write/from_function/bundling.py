"""Put all that a function needs, and no more, into one file: Kiln can import none of a project's own."""

import ast
import copy
import re
import sys
from collections import deque
from collections.abc import Iterator
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.graph import grouped, postorder, walk
from kilnfmt.core.model import Source
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.write.from_function.lifting import Entry
from kilnfmt.jobs.write.from_function.modules import Module, module_named_by
from kilnfmt.jobs.write.from_function.originals import Originals
from kilnfmt.jobs.write.from_function.slicing import is_empty, names_bound
from kilnfmt.jobs.write.from_function.unreached import methods_and_names
from kilnfmt.languages.python.code import PythonCode, needed_imports
from kilnfmt.languages.python.constants import is_none
from kilnfmt.languages.python.edits import first_line, replaced
from kilnfmt.languages.python.rewriting import parsed, renamed, unused_name
from kilnfmt.languages.python.scopes import bound_name
from kilnfmt.languages.python.signatures import Function

MOST_MODULES = 30
# What may follow a variable's name. With no arguments, a `connect()` is mostly also made on demand.
_CONNECTS = r"\.\w*(?:connect|login|auth|config|init)\w*(?=\(\w)"
_ACCUMULATES = r"(?:\[.*\])?(?:\.(?:append|extend|add|pop|remove)\(| [-+]= |(?<=\]) = )"


class Bundle(NamedTuple):
    text: str
    left_out: list[str]
    notes: list[str]


def bundled(originals: Originals, entry: Entry, names: set[str]) -> Bundle:
    """`names` are wanted of the entry's file."""
    modules = _needed_modules(originals, entry, names)
    main = modules[-1]
    ignored = originals.ignored_among([module.path for module in modules])
    for module in modules:
        if module.path in ignored:
            raise _ignored(module)
        _require_imports_copied(originals, module)
        _require_names_available(module)
        _require_no_circle(module, modules[: modules.index(module)])
    notes = list(_set_elsewhere(modules))
    notes += [f"copied in from {each.shown}: {', '.join(sorted(each.wanted))}" for each in modules[:-1]]
    return Bundle(_joined(modules), list(_left_out(main)), notes)


def _needed_modules(originals: Originals, entry: Entry, names: set[str]) -> list[Module]:
    """The entry's comes last. With a method go the helpers that only it needed, and so more methods may."""
    unreached: set[str] = set()
    restored: set[str] = set()
    while True:
        main = _module(originals, entry, entry.path, unreached)
        main.want(names)
        _follow_imports(originals, entry, main, unreached)
        modules = list(postorder([main], lambda module: module.imports.values()))
        methods, named = methods_and_names([(each.code, kept) for each in modules for kept in each.kept])
        # Set-up is taken only once its class has no method that needs the server, and may call more.
        restored |= named & unreached
        following = (unreached | (methods - named)) - restored
        if following == unreached:
            return modules
        unreached = following


def _module(originals: Originals, entry: Entry, path: str, unreached: set[str]) -> Module:
    if path in entry.texts:
        return Module(originals, PythonCode(Source(path, path, entry.texts[path])), unreached)
    return Module(originals, originals.read(path), unreached)


def _follow_imports(originals: Originals, entry: Entry, main: Module, unreached: set[str]) -> None:
    """Fill in the `imports` of `main`, and of each of the user's files that it leads to."""
    modules = {main.path: main}
    pending = deque([main])
    while pending:
        module = pending.popleft()
        for statement, file in _own_imports(originals, module):
            if file not in modules:
                if len(modules) == MOST_MODULES:
                    problem = f"the function needs more than {MOST_MODULES} of the files around it"
                    hint = "install them as a package, and import that in the tool"
                    raise KilnfmtError(f"{main.shown}: {problem}", hint)
                modules[file] = _module(originals, entry, file, unreached)
            other = module.imports[statement] = modules[file]
            if other.want({alias.name for alias in module.aliases(statement)}):
                pending.append(other)


def _own_imports(originals: Originals, module: Module) -> Iterator[tuple[ast.ImportFrom, str]]:
    """Each needed import from one of the user's files, with that file."""
    for statement in module.kept:
        if not isinstance(statement, ast.ImportFrom) or statement.names[0].name == "*":
            continue
        if file := originals.file_of(module.path, module_named_by(statement)):
            yield statement, file


def _ignored(module: Module) -> KilnfmtError:
    """Local settings and keys are kept in such a file, and the tool is meant to be committed."""
    needed = ", ".join(sorted(module.wanted))
    message = f"git ignores {module.shown}, so `{needed}` is not copied from it into a tool"
    return KilnfmtError(message, "read that from the environment, or take it as a parameter")


def _refusal(module: Module, needed: str, why: str, hint: str) -> KilnfmtError:
    return KilnfmtError(f"{module.shown}: the function needs `{needed}`, {why}", hint)


def _require_imports_copied(originals: Originals, module: Module) -> None:
    kept = set(module.kept)
    for node, name in needed_imports(module.code):
        top = _top_statement(module.code, node)
        if top not in kept or node in module.imports:
            continue
        if node is top and isinstance(node, ast.Import) and name.partition(".")[0] not in module.read:
            continue  # Of `import a, b`, only the other is kept.
        if name.startswith(".") or originals.file_of(module.path, name):
            hint = "import its names with `from MODULE import NAME` at the top level, and they are copied in"
            raise _refusal(module, name, "a module of yours that Kiln cannot import", hint)


def _require_names_available(module: Module) -> None:
    code = module.code
    kept = set(module.kept)
    bound = {name for statement in kept for name in names_bound(code, statement)}
    for name in sorted(module.read):
        if name == "__file__":
            hint = "take the path from the environment, or as a parameter"
            raise _refusal(module, name, "which a tool does not have", hint)
        is_set = name in bound or any(_top_statement(code, each) in kept for each in code.top_level(name))
        if not is_set and (code.top_level(name) or name in module.wanted):
            raise _refusal(
                module, name, "which its top level does not set", "set it there, or in the function"
            )
        if name in module.lost_decorators and _has_attribute_read(code, name, kept):
            raise _refusal(module, name, "as its framework wraps it", "call it as a plain function")
        if name in module.servers:
            hint = "take that use out of the function"
            raise _refusal(module, name, "the server that it was written for", hint)


def _require_no_circle(module: Module, earlier: list[Module]) -> None:
    """In one file, what a module needs while it loads must stand above it."""
    for statement in (each for each, other in module.imports.items() if other not in earlier):
        for use in (use for alias in module.aliases(statement) for use in module.code.uses_of(alias)):
            if not module.code.function_around(use) and not module.code.is_annotation(use):
                raise _refusal(module, use.id, "from a file that imports this one", "move it to a third file")


def _has_attribute_read(code: PythonCode, name: str, kept: set[ast.stmt]) -> bool:
    """As in `search.invoke(...)`, which only a framework's wrapper offers."""
    uses = (use for use in code.uses(name) if isinstance(code.parent(use), ast.Attribute))
    return any(_top_statement(code, use) in kept and code.owner(use) is code.module for use in uses)


def _top_statement(code: PythonCode, node: ast.AST) -> ast.AST:
    for above, child in code.ancestors(node):
        if above is code.module:
            return child
    return node


def _set_elsewhere(modules: list[Module]) -> Iterator[str]:
    """A note on each variable that code which is left out changes. Raises if that is all that fills it."""
    kept = {statement for module in modules for statement in module.kept}
    readers = grouped(
        (_home_of(module, name), (module, name)) for module in modules for name in sorted(module.read)
    )
    for (home, name), known_as in readers.items():
        if any(isinstance(binding, ast.Name) for binding in home.code.top_level(name)):
            yield from _on_variable(home, name, known_as, kept)


def _on_variable(
    home: Module, name: str, known_as: list[tuple[Module, str]], kept: set[ast.stmt]
) -> Iterator[str]:
    """`known_as` are the modules that read it, each with its own name for it."""
    changers = [each for module, local in known_as for each in module.slicer.changers_of(local)]
    gone = [_changer(each) for each in changers if each not in kept]
    # No method that is called on `None` can fill it.
    if kept.isdisjoint(changers) or all(map(is_none, _kept_values(home, name))):
        is_an_object = any(_has_attribute_read(module.code, local, kept) for module, local in known_as)
        _require_filled(home, name, gone, is_an_object)
    for module, local in known_as:
        _require_no_lasting_effect(module, local, kept)
    if gone:
        yield f"`{name}` is also set by {gone[0]}, which is left out; each call starts afresh"


def _require_no_lasting_effect(module: Module, name: str, kept: set[ast.stmt]) -> None:
    """In a server, what one function does to a variable is there for the next. A tool starts afresh."""
    for changer in module.slicer.changers_of(name):
        text = ast.unparse(changer)
        if changer not in kept and (call := re.search(rf"\b{name}{_CONNECTS}", text)):
            hint = "call that at the top level, or when the function first needs it"
            raise _refusal(module, name, f"which {_changer(changer)} sets up with `{call[0]}`", hint)
        is_wanted = getattr(changer, "name", "") in module.wanted
        if is_wanted and "cache" not in name.lower() and re.search(rf"\b{name}{_ACCUMULATES}", text):
            raise _refusal(module, name, "whose changes Kiln forgets after each call", "keep them in a file")


def _kept_values(module: Module, name: str) -> list[ast.AST | None]:
    """All that the kept code assigns to a variable. None stands for what is not known."""
    code = module.code
    kept = [each for each in code.top_level(name) if _top_statement(code, each) in module.kept]
    return [getattr(code.parent(each), "value", None) for each in kept]


def _require_filled(module: Module, name: str, gone: list[str], is_an_object: bool) -> None:
    """For a variable that nothing in the tool changes. One in capitals may be meant to stay `None`."""
    values = _kept_values(module, name)
    hint = "set it up at the top level, or when the function first needs it"
    if gone and all(map(is_empty, values)):
        raise _refusal(module, name, f"which stays empty without {gone[0]}", hint)
    if all(map(is_none, values)) and (is_an_object or not name.isupper()):
        raise _refusal(module, name, "which stays `None` until another file sets it", hint)


def _changer(statement: ast.stmt) -> str:
    return "the script's main block" if "__main__" in _in_brief(statement) else _in_brief(statement)


def _left_out(module: Module) -> Iterator[str]:
    """A phrase for each decorator and statement that is not kept, the most telling first."""
    for name, decorators in module.lost_decorators.items():
        if name in module.read:
            yield from decorators
    others = []
    for statement in _statements_left_out(module):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            name = getattr(statement, "module", None) or statement.names[0].name
            if name.partition(".")[0] not in sys.stdlib_module_names:
                yield f"the import of {name}"
        else:
            others.append(statement)
    others.sort(key=lambda statement: isinstance(statement, Function | ast.ClassDef))
    yield from map(_in_brief, others)


def _statements_left_out(module: Module) -> list[ast.stmt]:
    statements = module.code.module.body
    if ast.get_docstring(module.code.module) is not None:
        statements = statements[1:]
    kept = set(module.kept)
    return [statement for statement in statements if statement not in kept]


def _in_brief(statement: ast.stmt) -> str:
    line = getattr(statement, "name", None) or ast.unparse(statement).partition("\n")[0]
    # A text may be a secret, and one that is cut short would no longer be known for one.
    line = re.sub(r"""(?!'__main__')(?<!__main__)(['"]).*""", "...", line)
    return f"`{line}`" if len(line) <= 40 else f"`{line[:37]}...`"


def _joined(modules: list[Module]) -> str:
    """What is needed of the modules, as one. The main one comes last."""
    new_names = _new_names(modules)
    texts = []
    for module in modules:
        text = _kept_text(module)
        for old, new in new_names[module].items():
            text = renamed(parsed(text), old, new)
        texts.append(_linked(parsed(text), module, new_names))
    header = _header(modules[-1].code)
    if any(module.code.has_postponed_annotations for module in modules):
        header += "from __future__ import annotations\n"
    return header + _imports_first(texts)


def _new_names(modules: list[Module]) -> dict[Module, dict[str, str]]:
    """The last keeps its names. In the others, a name that means something else already gets a new one."""
    new_names: dict[Module, dict[str, str]] = {module: {} for module in modules}
    meanings: dict[str, str] = {}
    in_use = [module.code.source.text for module in modules]
    for module in reversed(modules):
        for name in sorted(filter(module.code.top_level, module.read)):
            meaning = _meaning(module, name)
            if meanings.setdefault(name, meaning) != meaning:
                new_name = unused_name(f"{name}_{Path(module.path).stem}", *in_use)
                new_names[module][name] = new_name
                in_use.append(new_name)
    return new_names


def _home_of(module: Module, name: str) -> tuple[Module, str]:
    """The module that a name is imported from in the end, and what it is called there."""
    *_, last = walk([(module, name)], lambda each: _imported_as(*each), key=lambda each: each)
    return last


def _imported_as(module: Module, name: str) -> list[tuple[Module, str]]:
    for statement, other in module.imports.items():
        for alias in statement.names:
            if bound_name(alias) == name:
                return [(other, alias.name)]
    return []


def _meaning(module: Module, name: str) -> str:
    """The same text for two names that stand for one thing."""
    module, name = _home_of(module, name)
    bindings = module.code.top_level(name)
    if len(bindings) == 1 and isinstance(bindings[0], ast.alias):
        return module.code.dotted(ast.Name(name)) or name
    return f"{module.path} {name}"


def _kept_text(module: Module) -> str:
    """Each statement with the comments above it, and each import with only the names that are needed."""
    code = module.code
    kept = set(module.kept)
    parts: list[str] = []
    end = 0  # The last line of the statement before.
    for statement, following in zip_longest(code.module.body, code.module.body[1:]):
        start = first_line(statement)
        if statement in kept:
            if end:
                parts += _comments_above(code.lines[end : start - 1])
            shares_line = start == end or (following is not None and following.lineno == statement.end_lineno)
            parts.append(_text_of(module, statement, shares_line))
        end = statement.end_lineno or start
    return "\n".join(parts).lstrip("\n") + "\n"


def _comments_above(between: list[str]) -> list[str]:
    """Only those that touch the statement. The rest would change whenever its neighbours do."""
    comments = list(takewhile(str.strip, reversed(between)))
    return ["", *reversed(comments)] if comments else []


def _text_of(module: Module, statement: ast.stmt, shares_line: bool) -> str:
    if isinstance(statement, ast.Import | ast.ImportFrom) and module.aliases(statement) != statement.names:
        return _importing_only(statement, module.aliases(statement))
    if shares_line:
        return ast.unparse(statement)
    return "\n".join(module.code.lines[first_line(statement) - 1 : statement.end_lineno])


def _linked(code: PythonCode, module: Module, new_names: dict[Module, dict[str, str]]) -> str:
    """An import of what is now in the same file becomes nothing, or an assignment if it gave another name."""
    sources = {module_named_by(statement): other for statement, other in module.imports.items()}
    edits = []
    for statement in code.module.body:
        if isinstance(statement, ast.ImportFrom) and (other := sources.get(module_named_by(statement))):
            assignments = []
            for alias in statement.names:
                defined_as = new_names[other].get(alias.name, alias.name)
                if bound_name(alias) != defined_as:
                    assignments.append(f"{bound_name(alias)} = {defined_as}")
            edits.append((statement, "\n".join(assignments)))
    return replaced(code.source.text, edits)


def _imports_first(texts: list[str]) -> str:
    if len(texts) == 1:
        return texts[0]
    code = parsed("\n\n".join(texts))
    imports = [
        statement for statement in code.module.body if isinstance(statement, ast.Import | ast.ImportFrom)
    ]
    lines = [_importing_only(statement, [alias]) for statement in imports for alias in statement.names]
    rest = replaced(code.source.text, [(statement, "") for statement in imports])
    return "\n".join([*dict.fromkeys(lines), "", rest])


def _header(code: PythonCode) -> str:
    """The comments that open the file, such as its licence, less those for running it as a script."""
    above = code.lines[: first_line(code.module.body[0]) - 1]
    text = re.sub(r"(?ms)^# /// \w+$.*?^# ///$|\A#![^\n]*", "", "\n".join(above)).strip()
    return f"{text}\n" if text else ""


def _importing_only(statement: ast.Import | ast.ImportFrom, aliases: list[ast.alias]) -> str:
    narrowed = copy.copy(statement)
    narrowed.names = aliases
    return ast.unparse(narrowed)
