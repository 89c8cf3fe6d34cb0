"""Which files of the checkout a server's command line starts.

The folder that a host starts it in is not written down, so each likely one is tried.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kilnfmt.core.command_line import words_of
from kilnfmt.formats.programs.files import CheckoutFiles
from kilnfmt.formats.programs.imports import module_files, script_file
from kilnfmt.trees.base import Tree, Unreadable, basename, join, parent

_CODE = re.compile(
    r".*\.(?:pyw?|pyz|[cm]?[jt]s|[jt]sx|(?:ba|z)?sh|rb|pl|php|lua|go|jar|ps1|bat|cmd|exe)", re.I | re.S
)
_INTERPRETER = re.compile(
    r"(?:py|python[\d.]*w?|pypy3?|node|tsx|bun|(?:ba|z|da)?sh|ruby|perl|php)(?:\.exe)?", re.I
)
_MODULE_OPTION = re.compile(r"(?:-[bBdEiIOPqsSuvx]*m|--module=?)([\w.]*)")
_SEARCH_PATHS = ("PYTHONPATH", "PATH")
# A real command line has a dozen words. Each further folder multiplies the places to look in.
_MOST_FOLDERS = 32


class Start(NamedTuple):
    """A program's first file, and what its imports are resolved by."""

    path: str
    search: tuple[str, ...]
    """The folders in which Python looks for modules."""
    along: tuple[str, ...] = ()
    """The files that run before it: the `__init__.py` of its packages."""
    is_python: bool = False


def started_by(behaviour: Mapping[str, Any], files: CheckoutFiles, tree: Tree) -> Iterator[Start]:
    properties = behaviour.get("properties")
    if not isinstance(properties, dict) or not isinstance(command := properties.get("command"), str):
        return
    arguments = properties.get("args")
    words = words_of([command, *(arguments if isinstance(arguments, list) else ())])
    variables, others = properties.get("env_vars"), behaviour.get("other_keys")
    settings = [others.get("cwd")] if isinstance(others, dict) else []
    settings += map(variables.get, _SEARCH_PATHS) if isinstance(variables, dict) else ()
    values = [word.partition("=")[2] or word for word in words]
    named = [
        part
        for text in (*settings, *values)
        if isinstance(text, str)
        for part in (text, *re.split("[:;]", text))
    ]
    folders = list(dict.fromkeys([files.root, files.top]))
    found = (files.resolve(folder, word) for word in named if word for folder in folders)
    folders = list(dict.fromkeys([*folders, *(f for f in found if f is not None and files.is_folder(f))]))
    search = tuple(each for folder in folders[:_MOST_FOLDERS] for each in (folder, join(folder, "src")))
    interpreter = ""
    for index, word in enumerate(words):
        if option := _MODULE_OPTION.fullmatch(word):
            yield from _modules(option[1] or "".join(words[index + 1 : index + 2]), search, files)
            interpreter = ""
            continue
        is_operand = bool(interpreter) and not word.startswith("-")
        for folder in folders[:_MOST_FOLDERS]:
            path = files.resolve(folder, values[index])
            if path is not None and is_operand:
                path = script_file(path, interpreter, files)
            if path is None or not files.is_file(path):
                continue
            if (
                is_operand
                or _CODE.fullmatch(path)
                or (index == 0 and "/" in word)
                or _has_shebang(tree, path)
            ):
                yield Start(path, (parent(path), *search), (), is_operand and interpreter.startswith("py"))
        if _INTERPRETER.fullmatch(name := basename(word.replace("\\", "/"))):
            interpreter = name.lower()
        elif is_operand and words[index - 1] not in ("-X", "-W"):
            interpreter = ""


def _modules(name: str, search: tuple[str, ...], files: CheckoutFiles) -> Iterator[Start]:
    for folder in search if re.fullmatch(r"\w+(?:\.\w+)*", name) else ():
        if found := module_files(folder, f"{name}.__main__", files):
            yield Start(found[-1], search, tuple(found[:-1]), is_python=True)


def _has_shebang(tree: Tree, path: str) -> bool:
    try:
        return tree.read(path).startswith(b"#!")
    except Unreadable as error:
        return error.start.startswith(b"#!")
