"""The files of the checkout that a program's code imports by name."""

import ast
import re
from collections.abc import Iterable, Iterator

from kilnfmt.core.model import Source
from kilnfmt.formats.programs.files import CheckoutFiles
from kilnfmt.languages.python.parsing import parse_file
from kilnfmt.trees.base import join, parent

_RELATIVE_IMPORT = re.compile(
    r"""\b(?:from|import|require)\s{0,99}(?:\(\s{0,99})?["'`](\.[^"'`\n]{0,999})["'`]"""
)
_SCRIPT_ENDINGS = ("", ".js", ".mjs", ".cjs", ".ts", ".json", "/index.js", "/index.ts")


def imported_by(source: Source, search: Iterable[str], files: CheckoutFiles) -> Iterator[str]:
    if source.language in ("javascript", "typescript"):
        for name in _RELATIVE_IMPORT.findall(source.text):
            # TypeScript names a file by what it will be compiled to.
            for spelling in dict.fromkeys([name, re.sub(r"js$", "ts", name)]):
                path = files.resolve(parent(source.path), spelling)
                yield from filter(None, [path is not None and script_file(path, "node", files)])
    elif source.language == "python":
        for level, name in _python_imports(source):
            above = files.resolve(source.path, "../" * level) if level else None
            for folder in search if not level else [] if above is None else [above]:
                yield from module_files(folder, name, files)


def module_files(folder: str, name: str, files: CheckoutFiles) -> list[str]:
    """What importing the dotted `name` from `folder` runs, in order, as far as the name leads."""
    found: list[str] = []
    for step in name.split("."):
        path = join(folder, step)
        found += filter(files.is_file, (f"{path}.py", f"{path}/__init__.py"))
        if not files.is_folder(path):
            break
        folder = path
    return found


def script_file(path: str, interpreter: str, files: CheckoutFiles) -> str | None:
    """The file that an interpreter runs when it is given `path`."""
    endings = ("", "/__main__.py") if interpreter.startswith("py") else _SCRIPT_ENDINGS
    return next(filter(files.is_file, ((path + ending).lstrip("/") for ending in endings)), None)


def _python_imports(source: Source) -> Iterator[tuple[int, str]]:
    """Each with its number of leading dots."""
    module = parse_file(source.path, source.text)
    for node in ast.walk(module) if isinstance(module, ast.Module) else ():
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}".lstrip(".")) for alias in node.names)
