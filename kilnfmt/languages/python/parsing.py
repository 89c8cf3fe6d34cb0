"""Parse Python without running it."""

import ast
import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple

from kilnfmt import limits
from kilnfmt.core.decoding import Refused, conflict_in, decode_text, split_lines
from kilnfmt.core.model import Problem
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.signatures import Function
from kilnfmt.languages.python.standard import RUNNING, VERSIONS, Version, dotted
from kilnfmt.trees.base import basename

UNCHECKED = "this could not be checked"
NEEDS_NEWER = "reading that needs a newer Python"

_ONE_AT_A_TIME = Lock()
_LOOK_AHEAD = 64 * 1024
# Python 3.11 says these of `f"{x!r }"` and `f"{x:{y:{z}}}"`. Ruff takes both, but not as new.
_OLD_F_STRING_LIMITS = ("f-string: expecting '}'", "f-string: expressions nested too deeply")


class SyntaxFault(NamedTuple):
    message: str
    line: int = 1
    column: int = 1
    needs: Version | None = None
    """If this is no error, but syntax that is newer than the running Python: the first that has all of it."""

    @property
    def hint(self) -> str:
        if self.needs is None:
            return "correct the code here; as it is, it cannot load"
        version = dotted(self.needs)
        command = f"uv tool upgrade --python {version} kilnfmt"
        return f"install kilnfmt under python{version} or later, as with `{command}`"

    def problem(self, path: str) -> Problem:
        rule, opening = ("check-failed", UNCHECKED) if self.needs else ("syntax-error", "syntax error")
        return Problem(rule, path, f"{opening}: {self.message}", self.hint, self.line, self.column)


def parse_python(text: str, *, as_body: str | None = None, compiles: bool = True) -> ast.Module | SyntaxFault:
    """Parse and compile, without running. Only the compiler refuses a stray `return` or `await`.

    With `as_body`, the text is compiled as the body of the function with that `def` line. Without
    `compiles` it is only parsed, in less than half the time.
    """
    module = None
    try:
        with _quietly():
            module = whole = ast.parse(text)
            if not compiles:
                return module
            if as_body is not None:
                whole = ast.parse(f"{as_body} pass")
                assert isinstance(whole.body[0], Function)
                whole.body[0].body += module.body
            # From the text, since Python refuses to take back a tree as deep as some that it gives.
            compile(text if as_body is None else whole, "<code>", "exec", dont_inherit=True)
            return module
    except SyntaxError as error:
        fault = SyntaxFault(error.msg, max(error.lineno or 1, 1), max(error.offset or 1, 1))
        if module or VERSIONS[-1] <= RUNNING:
            return fault
        return _reconsidered(fault, text, as_body is not None)
    except ValueError as error:
        return SyntaxFault(str(error))
    except (RecursionError, MemoryError):
        return SyntaxFault("the code is nested too deeply for Python to compile")


def _reconsidered(fault: SyntaxFault, text: str, is_body: bool) -> SyntaxFault:
    """What the running Python cannot parse may be right in a later one, or be wrong only further down."""
    may_be_newer = RUNNING < (3, 12) and fault.message in _OLD_F_STRING_LIMITS
    found = _faults_by_ruff(fault, text, is_body, may_be_newer)
    if found is None:
        return fault
    errors = [each for each in found if not each.needs]
    newer = [each for each in found if each.needs]
    if may_be_newer and fault.line not in [error.line for error in errors]:
        newer.append(SyntaxFault("", fault.line, 1, (3, 12)))
    if not newer:
        return fault
    if not errors:
        return _too_new(newer)
    # If newer syntax is what stopped this Python, the real error is the one that ruff has found.
    return errors[0] if min(each.line for each in newer) <= fault.line else fault


def _faults_by_ruff(
    fault: SyntaxFault, text: str, is_body: bool, may_be_newer: bool
) -> list[SyntaxFault] | None:
    """None if ruff gives no answer, or has nothing to add to `fault`."""
    from kilnfmt.languages.python.grammar import syntax_reports

    # Ruff is slow on a large file that is no Python at all, and the text up to the fault tells that.
    start = sum(len(line) + len("\r\n") for line in split_lines(text)[: fault.line - 1])
    opening = text[: start + fault.column + _LOOK_AHEAD]
    try:
        if not may_be_newer and not any(
            each.needs for each in syntax_reports(opening, RUNNING, is_body=is_body)
        ):
            return None
        found = syntax_reports(text, RUNNING, is_body=is_body)
    except KilnfmtError:
        return None
    return [SyntaxFault(each.message, each.line, each.column, each.needs) for each in found]


def _too_new(faults: list[SyntaxFault]) -> SyntaxFault:
    newest = max(faults, key=lambda fault: fault.needs or RUNNING)
    assert newest.needs
    message = (
        f"it uses syntax of Python {dotted(newest.needs)}, "
        f"and {NEEDS_NEWER} than the {dotted(RUNNING)} that runs kilnfmt"
    )
    return newest._replace(message=message)


def too_much_code(path: str) -> Problem:
    message = f"the code is larger than {limits.CODE_BYTES >> 20} MiB, the most that kilnfmt checks"
    return Problem("over-limit", path, message, "move the data out of the code")


def parse_file(path: str, text: str) -> ast.Module | Problem:
    if len(text) > limits.CODE_BYTES:
        return too_much_code(path)
    module = parse_python(text)
    if not isinstance(module, SyntaxFault):
        return module
    return conflict_in(path, text) or module.problem(path)


def decode_module(path: str, data: bytes) -> str:
    """The text of a file that its host imports: a BOM is fine, and a coding comment counts."""
    from importlib.util import decode_source

    # The compiler settles line ends before it decodes, and an escape codec can tell.
    plain = re.sub(rb"\r\n?", b"\n", data)
    try:
        with _quietly():
            text = decode_source(plain)
        if text.encode() != plain.removeprefix(BOM_UTF8) and syntax_dump(text) != syntax_dump(data):
            raise ValueError("Python would compile other code than that text")
    except (SyntaxError, LookupError, ValueError) as error:
        decode_text(path, data.removeprefix(BOM_UTF8))
        message = f"{basename(path)} cannot be read as its coding comment says: {error}"
        hint = "save it as UTF-8, without the comment"
        raise Refused(Problem("bad-encoding", path, message, hint)) from None
    # Digests, and the files that are written back, keep each line's own end.
    lines = text.split("\n")
    ends = [*map(bytes.decode, re.findall(rb"\r\n?|\n", data)), ""]
    return "".join(map(str.__add__, lines, ends)) if len(lines) == len(ends) else text


def can_compile(text: str) -> bool:
    """In half the time of `parse_python`, since no tree is handed over."""
    try:
        with _quietly():
            compile(text, "<code>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def syntax_dump(
    code: str | bytes, simplify: Callable[[ast.Module], ast.AST] = lambda module: module
) -> str | None:
    """Equal for two pieces of code that compile to the same. None for one that does not parse."""
    try:
        with _quietly():
            return ast.dump(simplify(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def syntax_tree(text: str) -> ast.Module:
    """`ast.parse`, for code that is known to parse."""
    with _quietly():
        return ast.parse(text)


@contextmanager
def _quietly() -> Iterator[None]:
    """The compiler warns of such things as `"\\d"` on stderr. Its filters are shared by every thread."""
    with _ONE_AT_A_TIME, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
