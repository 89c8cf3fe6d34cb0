"""Run ruff over private copies, with none of the project's own settings, and judge what it reports."""

import ast
import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from kilnfmt import limits
from kilnfmt.check.checkers.processes import Checker, Ended, why_it_failed, write_files
from kilnfmt.check.checkers.ruff_noise import is_harmless
from kilnfmt.check.context import RuleContext
from kilnfmt.check.program import Module
from kilnfmt.check.settings import covers
from kilnfmt.check.shadow import ShadowFile
from kilnfmt.core.finding import Finding
from kilnfmt.core.places import at_code, at_file
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.fall_through import is_unreachable
from kilnfmt.languages.python.grammar import added_in, ruff_command, ruff_program
from kilnfmt.languages.python.guards import is_guarded
from kilnfmt.languages.python.signatures import Function
from kilnfmt.languages.python.standard import Version, dotted
from kilnfmt.trees.base import basename

# Each of these raises, or does something else than it says, whenever its line is reached.
DEFINITE_BUGS = frozenset(
    """F501 F502 F503 F505 F506 F507 F508 F509 F521 F524 F525 F821 F823 F901
    B002 B016 B030 PLE0101 PLE0303 PLE0304 PLE0305 PLE0307 PLE0308 PLE0309 PLE0643
    PLE1132 PLE1300 PLE1307 PLE1507 TC010""".split()  # noqa: SIM905
)
_LIKELY_BUGS = """F W605 B005 B006 B012 B015 B020 B023 B025 B034 B909 PLE1141 PLW0133 PLW0177 PLW0711 RUF027
    B003 B021 B029 B031 B032 B035 PIE794 PLE1205 PLE1206 PLE1310 PLR0133 PLW0129 PLW1501 RUF016 RUF024 RUF026
    RUF034 SIM222 SIM223 RET502 RET503 S113
    ASYNC210 ASYNC212 ASYNC220 ASYNC221 ASYNC222 ASYNC251""".split()  # noqa: SIM905
_DEFAULT_RULES = (*_LIKELY_BUGS, *sorted(DEFINITE_BUGS))
_HINTS = {
    "RET502": "return a value here too",
    "RET503": "return a value on every path: as it is, one gives None",
    "S113": "pass timeout=..., or a server that stalls holds the call until the host ends it",
    "ASYNC251": "use `await asyncio.sleep(...)`",
    **dict.fromkeys(("ASYNC210", "ASYNC212"), "use httpx.AsyncClient, or `await asyncio.to_thread(...)`"),
    **dict.fromkeys(("ASYNC220", "ASYNC221", "ASYNC222"), "use asyncio.create_subprocess_exec"),
}
# mypy sees through a star import, and kilnfmt itself compiles the code.
_LEFT_OUT = "F405,F404,F822"
# No bugs, and frequent in working code. These too are reported if `ruff-select` names them.
_ONLY_UNTIDY = ("F403", "F541")
# Whoever leaves out one timeout, or blocks once, does so throughout.
_ONCE_FOR_A_FILE = ("S113", "ASYNC210", "ASYNC212", "ASYNC220", "ASYNC221", "ASYNC222")


class RuffRun:
    """One run, for artifacts that have the same settings."""

    def __init__(self, copies: Sequence[tuple[RuleContext, PythonCode]], scratch: str) -> None:
        self._copies = copies
        self._scratch = scratch
        self._shadows = [ShadowFile(code) for _, code in copies]
        settings = copies[0][0].settings
        folder = tempfile.mkdtemp(dir=scratch)
        write_files(folder, {f"code/m{n}.py": shadow.text() for n, shadow in enumerate(self._shadows)})
        options = [f"--select={','.join((*_DEFAULT_RULES, *settings.ruff_select))}", f"--ignore={_LEFT_OUT}"]
        # A few of the rules are still in preview. A prefix in `ruff-select` takes in no others that are.
        options += ["--preview", "--config=lint.explicit-preview-rules=true"]
        if not settings.suppressions:
            options.append("--ignore-noqa")
        command = ruff_command(settings.python_version, "check", "code", "--output-format=json", *options)
        self.checker = Checker(command, folder)

    def findings(self) -> Iterator[tuple[RuleContext, Finding]]:
        ended = self.checker.wait()
        if ended.status not in (0, 1) or not ended.stdout.startswith("["):
            yield from self._isolate(ended)
            return
        counts: Counter[tuple[int, str]] = Counter()
        for report in json.loads(ended.stdout):
            number = int(os.path.basename(report["filename"])[1:-3])
            context, code = self._copies[number]
            if counts[number, report["code"]] == _most_reported(code, report["code"]):
                continue
            shadow = self._shadows[number]
            finding = None
            if report["code"] in (None, "invalid-syntax") and (needs := added_in(report["message"])):
                finding = _too_new(context, shadow, report, needs)
            elif report["code"] in (None, "invalid-syntax", "panic"):
                context.failures.append(
                    _failure(context, shadow.code, f"ruff cannot read it ({report['message']})")
                )
            elif (finding := _lint_finding(context, shadow, report)) is None:
                continue  # What is not reported does not count towards the limit.
            counts[number, report["code"]] += 1
            if finding:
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


def _most_reported(code: PythonCode, rule: str) -> int:
    """A comment of ours may silence the first, and must not take the others along."""
    return 1 if rule in _ONCE_FOR_A_FILE and "kilnfmt:" not in code.source.text else limits.REPEATS


def _too_new(context: RuleContext, shadow: ShadowFile, report: dict[str, Any], needs: Version) -> Finding:
    line, column = _start_of(shadow, report)
    return too_new_for_host(context, shadow.code, line or 1, column, needs)


def _start_of(shadow: ShadowFile, report: dict[str, Any]) -> tuple[int | None, int]:
    """The line and column in the source. There is no line for a report on text that was inserted."""
    # Ruff counts characters, and a function body's shadow file is only shifted by lines and an indent.
    row = report["location"]["row"]
    origin = shadow.place((row, 0), (row, 0))
    indent = 4 if shadow.code.header else 0
    return origin[0] if origin else None, report["location"]["column"] - indent


def too_new_for_host(
    context: RuleContext, code: PythonCode, line: int, column: int, needs: Version
) -> Finding:
    target = dotted(context.settings.python_version)
    first = dotted(needs)
    message = f"syntax error: this came with Python {first}, and the code is to run on {target}"
    hint = f'write it for {target}, or set python-version = "{first}" in kilnfmt.toml if the host has that'
    finding = at_code(context.artifact, code.source, (line, column, 1), message, hint)
    return finding._replace(rule="syntax-error")


def _failure(context: RuleContext, code: PythonCode, cause: str) -> Finding:
    return at_file(context.artifact, code.source.path, None, cause)


def ruff_explanation(code: str) -> str:
    """Ruff's own page on one of its rules."""
    with tempfile.TemporaryDirectory(prefix="kilnfmt-") as folder:
        ended = Checker([ruff_program(), "rule", code], folder).wait()
    if ended.status != 0:
        raise KilnfmtError(f"ruff has no rule {code}", "give a whole code, such as ruff:F401")
    return ended.stdout.strip()


def _lint_finding(context: RuleContext, shadow: ShadowFile, report: dict[str, Any]) -> Finding | None:
    code = shadow.code
    line, column = _start_of(shadow, report)
    if line is None or _is_noise(context, code, report["code"], line, column):
        return None
    if report["code"] in ("RET502", "RET503") and _is_said_elsewhere(code, line, column):
        return None
    if context.module and report["code"] in ("RET502", "RET503") and not context.module.is_in_a_part(line):
        return None  # A helper that gives None for "not found" is usual.
    if context.module and _is_for_other_modules(context.module, report, line, column):
        return None
    start, end = report["location"], report["end_location"]
    width = end["column"] - start["column"] if end["row"] == start["row"] else len(code.lines[line - 1])
    is_error = report["code"] in DEFINITE_BUGS and not _never_fails(context, code, line, column)
    finding = at_code(context.artifact, code.source, (line, column, width), report["message"], _hint(report))
    return finding._replace(rule=f"ruff:{report['code']}", severity="error" if is_error else "warning")


def _is_noise(context: RuleContext, code: PythonCode, rule: str, line: int, column: int) -> bool:
    if covers((f"ruff:{name}" for name in context.settings.ruff_select), f"ruff:{rule}"):
        return False
    if code.is_dormant(line):
        is_in_a_method = code.class_around(code.node_at(line, column) or code.module) is not None
        return is_in_a_method or rule not in DEFINITE_BUGS
    # A program has a linter of its own, and `--fix` leaves its imports alone.
    is_untidy = rule in _ONLY_UNTIDY or (rule == "F401" and context.module is not None)
    return is_untidy or is_harmless(rule, code, line, column)


def _is_for_other_modules(module: Module, report: dict[str, Any], line: int, column: int) -> bool:
    """Ruff sees one file, under a name of ours. An import may hand a name on, or register tools."""
    is_package = basename(module.file.path) == "__init__.py"
    if report["code"] == "F821":
        return is_package and "`__path__`" in report["message"]
    if report["code"] not in ("F401", "F403", "F811"):
        return False
    statement = module.code.node_at(line, column)
    return is_package or (isinstance(statement, ast.stmt) and module.imports_own_code(statement))


def _hint(report: dict[str, Any]) -> str:
    if report["code"] == "F821":
        name = report["message"].split("`")[1]
        return (
            f"add `import {name}`" if name in sys.stdlib_module_names else f"define or import `{name}` first"
        )
    fix = report.get("fix") or {}
    return _HINTS.get(report["code"]) or fix.get("message") or f"see {report['url']}"


def _is_said_elsewhere(code: PythonCode, line: int, column: int) -> bool:
    """Of a missing result: by mypy if the function says what it returns, or by a rule for the entry point."""
    node = code.node_at(line, column) or code.module
    function = node if isinstance(node, Function) else code.scope(node)
    is_entry = code.is_entry_point(node)
    return bool(code.header or is_entry or getattr(function, "returns", None))


def _never_fails(context: RuleContext, code: PythonCode, line: int, column: int) -> bool:
    if code.is_dormant(line):
        return True
    node = code.node_at(line, column)
    if node is None:
        return False
    is_passed_by = is_guarded(code, node) or is_unreachable(code, node)
    return is_passed_by or "NameError" in code.caught(node) or not context.evaluates(code, node)
