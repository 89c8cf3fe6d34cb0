"""The form of a table of what libraries do, and the rows that all languages share.

The tables themselves are `python/library/table.py` and `javascript/library.py`. A row's names are patterns,
with white space between them:

| pattern | stands for |
|---|---|
| `os.{system,popen}` | each choice. One may be empty, as in `getenv{,b}`. |
| `pandas.read_*`, `ftplib.[A-Z]*` | any letters within one step; one letter of a range |
| `httplib2.Http().request` | a member of what a call has given |
| `redis.**.from_url` | any modules or classes in between, or none |
| `sqlite3...execute` | anything in between, calls too |
| `pandas...().query` | the same, ending in a call. All calls after the first are named as one more `()`. |
| `ssl...` | all that is in it |
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

HARMLESS = ""
DYNAMIC_CODE = "dynamic-code"
PROCESS = "process"
NETWORK = "network"
FILESYSTEM = "filesystem"
ENVIRONMENT = "environment"
UNKNOWN_PACKAGE = "unknown-package"
KINDS = (DYNAMIC_CODE, PROCESS, NETWORK, FILESYSTEM, ENVIRONMENT, UNKNOWN_PACKAGE)
"""Every kind of capability, the gravest first."""

INJECTION_EFFECTS = ("shell", "argv", "eval", "sql")
"""The effects that run an argument as a command, as code or as a query."""

QUERY_METHODS = "exec execute* query sql raw prepare fetch fetch{row,val,_all,_one}"
"""Given a text that starts as SQL does, these run it, whatever object they are called on."""


class Row(NamedTuple):
    """What is known of some modules or functions. A column that is left out says nothing."""

    names: str
    capability: str | None = None
    """HARMLESS or a kind. It holds for all that is within the name too, unless a longer name has its own."""
    effect: str = ""
    """What a call does with its arguments: one of the effects in `review/flows/`. The first row decides."""
    picks: str = ""
    """Where the argument that matters is: positions and keywords, such as "0 url", or "0.url" within one.

    After a "?" it may be missing. Some effects take a value or a mode here instead.
    """
    but: str = ""
    """Names that the patterns fit, and that the row is not about."""
    only_with: str = ""
    """The capability comes only with such an argument, and adds to any that the name has anyway."""
    online: str = ""
    """When it is sure to need the network. The capability NETWORK only says that it may."""
    timeout_at: int | None = None
    """For a function that waits for ever by default, where it takes a timeout if not by keyword."""
    blocking_methods: str = ""
    """For a client, the methods that block, and wait for ever by default."""


NO_ROW = Row("")

_CHOICES = re.compile(r"\{([^{}]*)\}")
_TOKEN = re.compile(r"\.\.\.(?:\(\))?|\*\*\.|\[[\w-]+\]|[^\w]")
_REGEX_FOR = {
    "{": "(?:",
    ",": "|",
    "}": ")",
    "*": r"\w*",
    "**.": r"(?:\w+\.)*",
    "...": r"\b.*\.",
    "...()": r"\b.*\(\)",
}
# No real name is as long, and some patterns take quadratic time.
_LONGEST_NAME = 300


def expand(names: str) -> list[str]:
    """The patterns with their choices written out."""
    return [name for pattern in names.split() for name in _expand_one(pattern)]


def _expand_one(pattern: str) -> list[str]:
    choices = _CHOICES.search(pattern)
    if choices is None:
        return [pattern]
    before, after = pattern[: choices.start()], pattern[choices.end() :]
    return [name for choice in choices[1].split(",") for name in _expand_one(before + choice + after)]


def has_wildcard(names: str) -> bool:
    return "*" in names or "..." in names or "[" in names


def regex_for(names: str) -> str:
    """A regular expression, without groups, for any of the patterns."""
    return "|".join(_TOKEN.sub(_regex_for_token, pattern) for pattern in names.split())


def _regex_for_token(token: re.Match[str]) -> str:
    if token[0] == "..." and token.end() == len(token.string):
        return r"\..*"
    if token[0].startswith("["):
        return token[0]
    return _REGEX_FOR.get(token[0]) or re.escape(token[0])


def row_finder(rows: Iterable[Row]) -> Callable[[str], Row]:
    """A function that gives the first of the rows that fits a whole name, or else NO_ROW."""
    return _row_finder(tuple(rows))


@cache
def _row_finder(rows: tuple[Row, ...]) -> Callable[[str], Row]:
    pattern = re.compile("|".join(map(_group_for, rows)))

    @lru_cache(maxsize=4096)
    def find(name: str) -> Row:
        match = pattern.fullmatch(name) if len(name) < _LONGEST_NAME else None
        return rows[match.lastindex - 1] if match and match.lastindex else NO_ROW

    return find


def _group_for(row: Row) -> str:
    exception = f"(?!(?:{regex_for(row.but)})$)" if row.but else ""
    return f"{exception}({regex_for(row.names)})"


def injection_sinks(rows: Iterable[Row]) -> list[str]:
    """The pattern of each function that runs an argument as a command, as code or as a query."""
    return [name for row in rows if row.effect in INJECTION_EFFECTS for name in expand(row.names)]


def calls_query_method(text: str) -> bool:
    """Whether the code may call one of QUERY_METHODS. JavaScript can also write `db["query"]?.(text)`."""
    return _query_call().search(text) is not None


@cache
def _query_call() -> re.Pattern[str]:
    return re.compile(rf"""[.'"]\s*(?:{regex_for(QUERY_METHODS)})['"\])\s?.]*[(`]""")
