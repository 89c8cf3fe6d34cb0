"""Run ruff over private copies, with none of the project's own settings."""

import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from kilnfmt import limits
from kilnfmt.check.checkers.processes import Checker, Ended, why_it_failed, write_files
from kilnfmt.check.context import RuleContext
from kilnfmt.check.shadow import ShadowFile
from kilnfmt.core.finding import Finding, Severity
from kilnfmt.core.places import at_code, at_file
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.parsing import SyntaxFault, parse_python

# Each of these raises, or does something else than it says, whenever its line is reached.
_DEFINITE_BUGS = frozenset(
    """F501 F502 F503 F505 F506 F507 F508 F509 F521 F524 F525 F821 F823 F901
    B002 B016 B030 PLE0101 PLE0303 PLE0304 PLE0305 PLE0307 PLE0308 PLE0309 PLE0643
    PLE1132 PLE1300 PLE1307 PLE1507""".split()  # noqa: SIM905
)
_DEFAULT_RULES = ("F", "B006", "B012", "B015", "B025", "W605", *sorted(_DEFINITE_BUGS))
# mypy sees through a star import, and kilnfmt itself compiles the code.
_LEFT_OUT = "F405,F404,F822"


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
        options = [f"--select={','.join((*_DEFAULT_RULES, *settings.ruff_select))}", f"--ignore={_LEFT_OUT}"]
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
            elif finding := _finding(context, shadow, report):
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


def _finding(context: RuleContext, shadow: ShadowFile, report: dict[str, Any]) -> Finding | None:
    start, end, code = report["location"], report["end_location"], shadow.code
    # Ruff counts characters, and a function body's shadow file is only shifted by lines and an indent.
    origin = shadow.place((start["row"], 0), (start["row"], 0))
    if origin is None:
        return None
    line, column = origin[0], start["column"] - (4 if code.header else 0)
    width = end["column"] - start["column"] if end["row"] == start["row"] else len(code.lines[line - 1])
    severity: Severity = "error" if report["code"] in _DEFINITE_BUGS else "warning"
    hint = (report.get("fix") or {}).get("message") or f"see {report['url']}"
    if report["code"] == "F821":
        name = report["message"].split("`")[1]
        hint = (
            f"add `import {name}`" if name in sys.stdlib_module_names else f"define or import `{name}` first"
        )
    if severity == "error" and _never_fails(context, code, line, column):
        severity = "warning"
    finding = at_code(context.artifact, code.source, (line, column, width), report["message"], hint)
    return finding._replace(rule=f"ruff:{report['code']}", severity=severity)


def _never_fails(context: RuleContext, code: PythonCode, line: int, column: int) -> bool:
    node = code.node_at(line, column)
    if code.is_dormant(line) or node is None:
        return code.is_dormant(line)
    postponed = context.dialect.postponed_annotations or bool(code.bindings("annotations"))
    return "NameError" in code.caught(node) or (postponed and code.is_annotation(node))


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
