"""Format Python with `ruff format`, on private copies."""

import os
import tempfile
from collections.abc import Sequence

from kilnfmt.check.processes import Checker, why_it_failed, write_files
from kilnfmt.check.ruff import ruff_command
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.parsing import SyntaxFault, parse_python


def format_python(texts: Sequence[str]) -> list[str | None]:
    """Each text as ruff formats it, or None for one that does not parse."""
    valid = {n: text for n, text in enumerate(texts) if not isinstance(parse_python(text), SyntaxFault)}
    if not valid:
        return [None] * len(texts)
    with tempfile.TemporaryDirectory(prefix="kilnfmt-") as folder:
        write_files(folder, {f"code/m{number}.py": text.encode() for number, text in valid.items()})
        ended = Checker(ruff_command("format", "code"), folder).wait()
        if ended.status != 0:
            if len(valid) == 1 and ended.status != 2:
                return [None] * len(texts)
            if len(valid) == 1:
                raise KilnfmtError(why_it_failed("ruff", ended), "correct the code, or reinstall kilnfmt")
            middle = len(texts) // 2
            return [*format_python(texts[:middle]), *format_python(texts[middle:])]
        return [_read(folder, number) if number in valid else None for number in range(len(texts))]


def _read(folder: str, number: int) -> str:
    with open(os.path.join(folder, "code", f"m{number}.py"), "rb") as stream:
        return stream.read().decode()
