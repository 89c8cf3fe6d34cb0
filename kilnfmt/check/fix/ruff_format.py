"""Have ruff format private copies of some code."""

import os
import tempfile
from collections.abc import Sequence

from kilnfmt.check.checkers.processes import Checker, why_it_failed, write_files
from kilnfmt.check.settings import DEFAULT_PYTHON
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.grammar import ruff_command
from kilnfmt.languages.python.parsing import can_compile
from kilnfmt.languages.python.standard import RUNNING, Version


def format_python(
    texts: Sequence[str], version: Version = DEFAULT_PYTHON, style: Sequence[str] = ()
) -> list[str | None]:
    """Each text as ruff formats it for that Python, or None for one that the running Python cannot parse."""
    results = _formatted(texts, version, style)
    # Ruff may bring in syntax of the target, which could then not be read back here.
    changed = {n: text for n, text in enumerate(results) if text and text != texts[n]}
    too_new = [n for n, text in changed.items() if version > RUNNING and not can_compile(text)]
    again = dict(zip(too_new, _formatted([texts[n] for n in too_new], RUNNING, style), strict=True))
    return [again.get(number, text) for number, text in enumerate(results)]


def _formatted(texts: Sequence[str], version: Version, style: Sequence[str]) -> list[str | None]:
    valid = {n: text for n, text in enumerate(texts) if can_compile(text)}
    if not valid:
        return [None] * len(texts)
    with tempfile.TemporaryDirectory(prefix="kilnfmt-") as folder:
        write_files(folder, {f"code/m{number}.py": text.encode() for number, text in valid.items()})
        options = [f"--config={setting}" for setting in style]
        ended = Checker(ruff_command(version, "format", "code", *options), folder).wait()
        if ended.status == 0:
            return [_read(folder, number) if number in valid else None for number in range(len(texts))]
    if len(valid) > 1:
        # Halve the texts until the one that ruff cannot cope with stands alone.
        middle = len(texts) // 2
        return [*_formatted(texts[:middle], version, style), *_formatted(texts[middle:], version, style)]
    if ended.status == 2:
        hint = (
            f"correct ruff's settings ({', '.join(style):.200}), or the code" if style else "correct the code"
        )
        raise KilnfmtError(why_it_failed("ruff", ended), f"{hint}, or reinstall kilnfmt")
    return [None] * len(texts)


def _read(folder: str, number: int) -> str:
    with open(os.path.join(folder, "code", f"m{number}.py"), "rb") as stream:
        return stream.read().decode()
