"""Ask ruff about syntax. Unlike the running Python, it knows the grammar of every version."""

import json
import os
import re
import subprocess
from functools import lru_cache
from typing import NamedTuple

from kilnfmt import limits
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.standard import Version, dotted

# Ruff's rules for what Python's compiler refuses too.
_ANYWHERE = "F404,F407,F622,F701,F702,F707,PLE0115,PLE0118,PLE1700"
# `yield`, `await` and `return` outside a function, which are right in a source that is only a body.
_IN_A_MODULE = "F704,F706"


class SyntaxReport(NamedTuple):
    line: int
    column: int
    message: str
    needs: Version | None
    """The first Python that accepts this, if any does."""


def ruff_program() -> str:
    try:
        from ruff import find_ruff_bin  # type: ignore[import-untyped,unused-ignore]

        return os.fsdecode(find_ruff_bin())
    except (ImportError, OSError) as error:
        raise KilnfmtError(f"ruff is not installed: {error}", "reinstall kilnfmt") from error


def ruff_command(version: Version, *arguments: str) -> list[str]:
    target = f"--target-version=py{dotted(version).replace('.', '')}"
    return [ruff_program(), *arguments, "--isolated", "--no-cache", "--no-respect-gitignore", target]


def added_in(message: str) -> Version | None:
    """If ruff's message says that some syntax is too new: the first Python that has it."""
    added = re.search(r"\(syntax was added in Python 3\.(\d+)\)$", message)
    return (3, int(added[1])) if added else None


@lru_cache(16)
def syntax_reports(text: str, version: Version, *, is_body: bool) -> tuple[SyntaxReport, ...]:
    """All that keeps that Python from compiling the text, in order. Raises if ruff gives no answer."""
    rules = f"--select={_ANYWHERE}" if is_body else f"--select={_ANYWHERE},{_IN_A_MODULE}"
    try:
        answer = subprocess.run(
            ruff_command(version, "check", "-", rules, "--ignore-noqa", "--output-format=json"),
            input=text.encode(errors="replace"),
            capture_output=True,
            env={name: value for name, value in os.environ.items() if not name.startswith("RUFF_")},
            timeout=limits.CHECKER_SECONDS,
        )
        reports = json.loads(answer.stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise KilnfmtError(f"ruff could not read the code: {error}") from error
    found = []
    for report in reports:
        place = report["location"]
        found.append(
            SyntaxReport(place["row"], place["column"], report["message"], added_in(report["message"]))
        )
    return tuple(sorted(found, key=lambda each: (each.line, each.column)))
