"""What Python code imports, and which files those imports mean.

`imports_in` finds the imports without parsing. A hook can afford that for every tool, and it gives one answer
whichever Python runs kilnfmt. `resolve` then finds the modules as Python would, and `files_that_may_run`
gives the wider answer that an approval needs. A caller says where to search, and how files are looked up.
"""

import re
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from kilnfmt.trees.base import join

# Only some versions of Python have these, so in the others the name is free for a module of one's own.
_NOT_ALWAYS_STANDARD = """
    aifc annotationlib asynchat asyncore audioop binhex cgi cgitb chunk compression crypt distutils imghdr imp
    lib2to3 mailcap msilib nis nntplib ossaudiodev pipes profiling smtpd sndhdr spwd sre_compile sre_constants
    sre_parse sunau telnetlib uu xdrlib
"""
ALWAYS_STANDARD = frozenset(
    name for name in sys.stdlib_module_names if not name.startswith("_") or name in ("__future__", "_thread")
).difference(_NOT_ALWAYS_STANDARD.split())

# The first line only saves time: it has the characters with which the alternatives begin.
_TOKEN = re.compile(
    r"""
    (?= [fir_\#"'] ) (?:
      (?:import_module|__import__|run_module) \s*+ \( \s*+ ["'] (?P<by_call> [\w.]++ ) ["']
    | \bfrom\b (?P<package> (?: [. \t\f]++ | (?!(?:import|from)\b) \w++ )++ ) import\b [ \t\f]*+
      (?P<taken> \( (?: [\w\s,]++ | \#.*+ )*+ | [\w, \t\f]*+ )
    | \bimport\b (?P<modules> [\w., \t\f]++ )
    | \#.*+
    | "{3} (?: [^"\\]++ | \\[\s\S] | "(?!"") )*+ (?:"{3})?
    | '{3} (?: [^'\\]++ | \\[\s\S] | '(?!'') )*+ (?:'{3})?
    | " (?: [^"\\\n]++ | \\[\s\S] )*+ "?
    | ' (?: [^'\\\n]++ | \\[\s\S] )*+ '?
    )""",
    re.VERBOSE,
)
_REST_OF_STATEMENT = re.compile(r"\w*+[\s\\]*+\((?:[^#)]++|#.*+)*+|(?:[^\\\n]++|\\\r?\n?)*+")


class Import(NamedTuple):
    level: int
    """Its number of leading dots."""
    name: str
    """Dotted. For `from a import b` it is `a.b`, since that may be a module."""

    @property
    def top(self) -> str:
        """The first part of its name."""
        return self.name.partition(".")[0]


class Files(Protocol):
    """How files are looked up. A folder below a root is entered only if `is_folder` accepts it."""

    def is_file(self, path: str) -> bool: ...

    def is_folder(self, path: str) -> bool: ...


class FoundModule(NamedTuple):
    name: str
    """Dotted."""
    file: str | None
    """For a package, its `__init__.py`. A namespace package has none."""
    folders: tuple[str, ...] = ()
    """Where its submodules are looked for, if it is a package."""


def imports_in(text: str) -> tuple[Import, ...]:
    """Every import statement, and every call that imports a module by a literal name."""
    last = max(text.rfind("import"), text.rfind("run_module"))
    if last < 0:
        return ()
    rest = _REST_OF_STATEMENT.match(text, last)
    # Imports mostly come first, so little is left to scan, and many files have that part in common.
    return _scanned(text[: rest.end()]) if rest else ()


# A job that writes reads the project two or three times.
@lru_cache(maxsize=1024)
def _scanned(text: str) -> tuple[Import, ...]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # The end of a comment is no continuation, even after a backslash.
    if "\\\n" in text:
        text = re.sub(r"(?m)^([^#\n]*)\\\n", r"\1 ", text)
    names = (name for token in _TOKEN.finditer(text) if token.lastgroup for name in _names_in(token))
    return tuple(dict.fromkeys(map(as_import, names)))


def _names_in(token: re.Match[str]) -> Iterator[str]:
    if token["by_call"]:
        yield token["by_call"]
    elif token["modules"]:
        yield from _listed(token["modules"])
    else:
        package = "".join(token["package"].split())
        prefix = package if package.endswith(".") else f"{package}."
        for name in _listed(re.sub(r"#.*|\(", "", token["taken"])) or ["*"]:
            yield prefix + name


def _listed(text: str) -> list[str]:
    """The names in `a, b.c as d`."""
    names = ("".join(re.split(r"\sas\s", part)[0].split()) for part in text.split(","))
    return [name for name in names if name]


def as_import(dotted: str) -> Import:
    """From a name as it is written, with its leading dots."""
    if not dotted.isascii():
        from unicodedata import normalize

        dotted = normalize("NFKC", dotted)
    name = dotted.lstrip(".")
    return Import(len(dotted) - len(name), name)


def resolve(name: str, roots: Sequence[str], files: Files) -> list[FoundModule]:
    """The modules that Python finds for `a`, `a.b` and so on, as far as the dotted `name` leads.

    `roots` take the place of `sys.path`. Only source files are looked for.
    """
    found: list[FoundModule] = []
    prefix = ""
    for part in name.split("."):
        module = _find(prefix + part, roots, files)
        if module is None:
            break
        found.append(module)
        prefix = f"{module.name}."
        roots = module.folders
    return found


def _find(name: str, folders: Sequence[str], files: Files) -> FoundModule | None:
    """The first package or module wins. Folders without an `__init__.py` count only if there is neither."""
    namespace = []
    for folder in folders:
        path = join(folder, name.rpartition(".")[2])
        module_file, package_file = source_files(path)
        is_folder = files.is_folder(path)
        if is_folder and files.is_file(package_file):
            return FoundModule(name, package_file, (path,))
        if files.is_file(module_file):
            return FoundModule(name, module_file)
        if is_folder:
            namespace.append(path)
    return FoundModule(name, None, tuple(namespace)) if namespace else None


def files_that_may_run(
    name: str, root: str, files: Files, compiled_for: Callable[[str], Iterable[str]] | None = None
) -> list[str]:
    """What `resolve` finds below `root`, with the files that those shadow, outermost package first.

    A shadowed file runs as soon as the other is deleted. `compiled_for` gives the extension modules and the
    bytecode that would be loaded in place of a source file, whether or not that exists.

    The digests of server programs cover these files, so stored approvals depend on this answer.
    """
    found = []
    path = root
    for part in name.split("."):
        path = join(path, part)
        module_file, package_file = source_files(path)
        is_folder = files.is_folder(path)
        for source in (module_file, package_file) if is_folder else (module_file,):
            if files.is_file(source):
                found.append(source)
            if compiled_for:
                found += compiled_for(source)
        if not is_folder:
            break
    return found


def source_files(path: str) -> tuple[str, str]:
    """The two files that can hold the module at `path`: as a plain module, and as a package."""
    return f"{path}.py", f"{path}/__init__.py"


def may_be_among(top: str, entries: Container[str]) -> bool:
    """Whether a folder with these entries may hold a top-level module, to judge by their names alone."""
    return f"{top}.py" in entries or top in entries
