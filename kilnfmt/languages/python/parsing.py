"""Parse Python without running it."""

import ast
import warnings
from typing import NamedTuple

from kilnfmt import limits
from kilnfmt.core.decoding import conflict_in
from kilnfmt.core.model import Problem
from kilnfmt.languages.python.signatures import Function


class SyntaxFault(NamedTuple):
    message: str
    line: int = 1
    column: int = 1


def parse_python(text: str, *, as_body: str | None = None) -> ast.Module | SyntaxFault:
    """Parse and compile, without running. Only the compiler refuses a stray `return` or `await`.

    With `as_body`, the text is compiled as the body of the function with that `def` line.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = whole = ast.parse(text)
            if as_body is not None:
                whole = ast.parse(f"{as_body} pass")
                assert isinstance(whole.body[0], Function)
                whole.body[0].body += module.body
            compile(text if as_body is None else whole, "<code>", "exec", dont_inherit=True)
            return module
    except SyntaxError as error:
        return SyntaxFault(error.msg, max(error.lineno or 1, 1), max(error.offset or 1, 1))
    except ValueError as error:
        return SyntaxFault(str(error))
    except (RecursionError, MemoryError):
        return SyntaxFault("the code is nested too deeply for Python to compile")


def parse_file(path: str, text: str) -> ast.Module | Problem:
    if len(text) > limits.CODE_BYTES:
        message = f"the code is larger than {limits.CODE_BYTES >> 20} MiB, the most that kilnfmt checks"
        return Problem("over-limit", path, message, "move the data out of the code")
    module = parse_python(text)
    if not isinstance(module, SyntaxFault):
        return module
    message = f"syntax error: {module.message}"
    hint = "correct the code here; as it is, it cannot load"
    return conflict_in(path, text) or Problem("syntax-error", path, message, hint, module.line, module.column)
