"""Find what Python code imports, without parsing it.

A hook can afford this for every tool, and it gives one answer whichever Python runs kilnfmt.
"""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

# Only some versions of Python have these, so in the others the name is free for a module of one's own.
_NOT_ALWAYS_STANDARD = """
    aifc annotationlib asynchat asyncore audioop binhex cgi cgitb chunk compression crypt distutils imghdr imp
    lib2to3 mailcap msilib nis nntplib ossaudiodev pipes profiling smtpd sndhdr spwd sre_compile sre_constants
    sre_parse sunau telnetlib uu xdrlib
"""
ALWAYS_STANDARD = frozenset(
    name for name in sys.stdlib_module_names if not name.startswith("_") or name in ("__future__", "_thread")
).difference(_NOT_ALWAYS_STANDARD.split())

_TOKEN = re.compile(
    r"""
      (?:import_module|__import__|run_module) \s*+ \( \s*+ ["'] (?P<by_call> [\w.]++ ) ["']
    | \bfrom\b (?P<package> (?: [. \t\f]++ | (?!(?:import|from)\b) \w++ )++ ) import\b [ \t\f]*+
      (?P<taken> \( (?: [\w\s,]++ | \#.*+ )*+ | [\w, \t\f]*+ )
    | \bimport\b (?P<modules> [\w., \t\f]++ )
    | \#.*+
    | "{3} (?: [^"\\]++ | \\[\s\S] | "(?!"") )*+ (?:"{3})?
    | '{3} (?: [^'\\]++ | \\[\s\S] | '(?!'') )*+ (?:'{3})?
    | " (?: [^"\\\n]++ | \\[\s\S] )*+ "?
    | ' (?: [^'\\\n]++ | \\[\s\S] )*+ '?
    """,
    re.VERBOSE,
)
_REST_OF_STATEMENT = re.compile(r"\w*+[\s\\]*+\((?:[^#)]++|#.*+)*+|(?:[^\\\n]++|\\\r?\n?)*+")


class Import(NamedTuple):
    level: int
    """Its number of leading dots."""
    name: str
    """Dotted. For `from a import b` it is `a.b`, since that may be a module."""


def imports_in(text: str) -> tuple[Import, ...]:
    """Every import statement, and every call that imports a module by a literal name."""
    last = max(text.rfind("import"), text.rfind("run_module"))
    rest = _REST_OF_STATEMENT.match(text, last) if last >= 0 else None
    # Imports mostly come first, so little is left to scan, and many files have that part in common.
    return _scanned(text[: rest.end()]) if rest else ()


@lru_cache(maxsize=256)
def _scanned(text: str) -> tuple[Import, ...]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # The end of a comment is no continuation, even after a backslash.
    text = re.sub(r"(?m)^([^#\n]*)\\\n", r"\1 ", text) if "\\\n" in text else text
    names = (name for token in _TOKEN.finditer(text) if token.lastgroup for name in _names_in(token))
    return tuple(dict.fromkeys(map(_as_import, names)))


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


def _as_import(dotted: str) -> Import:
    if not dotted.isascii():
        from unicodedata import normalize

        dotted = normalize("NFKC", dotted)
    name = dotted.lstrip(".")
    return Import(len(dotted) - len(name), name)
