"""Run ruff over private copies, with none of the project's own settings."""

import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence

from kilnfmt import limits
from kilnfmt.check.checkers.lints import DEFAULT_RULES, LEFT_OUT, lint_finding
from kilnfmt.check.checkers.processes import Checker, Ended, why_it_failed, write_files
from kilnfmt.check.context import RuleContext
from kilnfmt.check.shadow import ShadowFile
from kilnfmt.core.finding import Finding
from kilnfmt.core.places import at_file
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.parsing import SyntaxFault, parse_python


def ruff_command(*arguments: str) -> list[str]:
    try:
        from ruff import find_ruff_bin  # type: ignore[import-untyped,unused-ignore]

        program = os.fsdecode(find_ruff_bin())
    except (ImportError, OSError) as error:
        raise KilnfmtError(f"ruff is not installed: {error}", "reinstall kilnfmt") from error
    # Ruff refuses a Python that is newer than it knows.
    target = f"--target-version=py3{min(sys.version_info.minor, 14)}"
    return [program, *arguments, "--isolated", "--no-cache", "--no-respect-gitignore", target]


class RuffRun:
    """One run, for artifacts that have the same settings."""

    def __init__(self, copies: Sequence[tuple[RuleContext, PythonCode]], scratch: str) -> None:
        self._copies, self._scratch = copies, scratch
        self._shadows = [ShadowFile(code) for _, code in copies]
        folder, settings = tempfile.mkdtemp(dir=scratch), copies[0][0].settings
        write_files(folder, {f"code/m{n}.py": shadow.text() for n, shadow in enumerate(self._shadows)})
        options = [f"--select={','.join((*DEFAULT_RULES, *settings.ruff_select))}", f"--ignore={LEFT_OUT}"]
        options += [] if settings.suppressions else ["--ignore-noqa"]
        self.checker = Checker(ruff_command("check", "code", "--output-format=json", *options), folder)

    def findings(self) -> Iterator[tuple[RuleContext, Finding]]:
        ended = self.checker.wait()
        if ended.status not in (0, 1) or not ended.stdout.startswith("["):
            yield from self._isolate(ended)
            return
        counts: Counter[tuple[int, str]] = Counter()
        for report in json.loads(ended.stdout):
            number = int(os.path.basename(report["filename"])[1:-3])
            counts[number, report["code"]] += 1
            if counts[number, report["code"]] > limits.REPEATS:
                continue
            context, shadow = self._copies[number][0], self._shadows[number]
            if report["code"] in (None, "invalid-syntax", "panic"):
                context.failures.append(
                    _failure(context, shadow.code, f"ruff cannot read it ({report['message']})")
                )
            elif finding := lint_finding(context, shadow, report):
                yield context, finding

    def _isolate(self, ended: Ended) -> Iterator[tuple[RuleContext, Finding]]:
        """Halve the files until the one that ruff cannot cope with stands alone."""
        if ended.status == 2:
            said = " ".join(ended.stderr.split())[:300]
            raise KilnfmtError(f"ruff could not run: {said}", "check `ruff-select` in the configuration")
        if len(self._copies) == 1:
            context, code = self._copies[0]
            context.failures.append(_failure(context, code, why_it_failed("ruff", ended)))
            return
        middle = len(self._copies) // 2
        for half in (self._copies[:middle], self._copies[middle:]):
            yield from RuffRun(half, self._scratch).findings()


def _failure(context: RuleContext, code: PythonCode, cause: str) -> Finding:
    return at_file(context.artifact, code.source.path, None, cause)


def ruff_explanation(code: str) -> str:
    """Ruff's own page on one of its rules."""
    with tempfile.TemporaryDirectory(prefix="kilnfmt-") as folder:
        ended = Checker([ruff_command()[0], "rule", code], folder).wait()
    if ended.status != 0:
        raise KilnfmtError(f"ruff has no rule {code}", "give a whole code, such as ruff:F401")
    return ended.stdout.strip()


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
