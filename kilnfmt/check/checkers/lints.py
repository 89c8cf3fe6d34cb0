"""Choose ruff's rules, and decide what each of its reports means."""

import sys
from typing import Any

from kilnfmt.check.context import RuleContext
from kilnfmt.check.shadow import ShadowFile
from kilnfmt.core.finding import Finding, Severity
from kilnfmt.core.places import at_code
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.endings import follows_an_ending
from kilnfmt.languages.python.paths import is_for_elsewhere
from kilnfmt.languages.python.signatures import Function

# Each of these raises, or does something else than it says, whenever its line is reached.
_DEFINITE_BUGS = frozenset(
    """F501 F502 F503 F505 F506 F507 F508 F509 F521 F524 F525 F821 F823 F901
    B002 B016 B030 PLE0101 PLE0303 PLE0304 PLE0305 PLE0307 PLE0308 PLE0309 PLE0643
    PLE1132 PLE1300 PLE1307 PLE1507 TC010""".split()  # noqa: SIM905
)
_LIKELY_BUGS = """F W605 B005 B006 B012 B015 B020 B023 B025 B034 B909 PLE1141 PLW0133 PLW0177 PLW0711 RUF027
    RET502 RET503 S113 ASYNC210 ASYNC212 ASYNC220 ASYNC221 ASYNC222 ASYNC251""".split()  # noqa: SIM905
DEFAULT_RULES = (*_LIKELY_BUGS, *sorted(_DEFINITE_BUGS))
_HINTS = {
    "RET502": "return a value here too",
    "RET503": "return a value on every path: as it is, one gives None",
    "S113": "pass timeout=..., or a server that stalls holds the call until the host ends it",
    "ASYNC251": "use `await asyncio.sleep(...)`",
    **dict.fromkeys(("ASYNC210", "ASYNC212"), "use httpx.AsyncClient, or `await asyncio.to_thread(...)`"),
    **dict.fromkeys(("ASYNC220", "ASYNC221", "ASYNC222"), "use asyncio.create_subprocess_exec"),
}
# mypy sees through a star import, and kilnfmt itself compiles the code.
LEFT_OUT = "F405,F404,F822"


def lint_finding(context: RuleContext, shadow: ShadowFile, report: dict[str, Any]) -> Finding | None:
    start, end, code = report["location"], report["end_location"], shadow.code
    # Ruff counts characters, and a function body's shadow file is only shifted by lines and an indent.
    origin = shadow.place((start["row"], 0), (start["row"], 0))
    if origin is None:
        return None
    line, column = origin[0], start["column"] - (4 if code.header else 0)
    width = end["column"] - start["column"] if end["row"] == start["row"] else len(code.lines[line - 1])
    severity: Severity = "error" if report["code"] in _DEFINITE_BUGS else "warning"
    if report["code"] in ("RET502", "RET503") and _is_said_elsewhere(code, line, column):
        return None
    hint = _HINTS.get(report["code"]) or (report.get("fix") or {}).get("message") or f"see {report['url']}"
    if report["code"] == "F821":
        name = report["message"].split("`")[1]
        hint = (
            f"add `import {name}`" if name in sys.stdlib_module_names else f"define or import `{name}` first"
        )
    if severity == "error" and _never_fails(context, code, line, column):
        severity = "warning"
    finding = at_code(context.artifact, code.source, (line, column, width), report["message"], hint)
    return finding._replace(rule=f"ruff:{report['code']}", severity=severity)


def _is_said_elsewhere(code: PythonCode, line: int, column: int) -> bool:
    """Of a missing result: by mypy if the function says what it returns, or by a rule for the entry point."""
    node = code.node_at(line, column) or code.module
    function = node if isinstance(node, Function) else code.scope(node)
    is_entry = code.is_entry_point(node)
    return bool(code.header or is_entry or getattr(function, "returns", None))


def _never_fails(context: RuleContext, code: PythonCode, line: int, column: int) -> bool:
    node = code.node_at(line, column)
    if code.is_dormant(line) or node is None:
        return code.is_dormant(line)
    is_passed_by = is_for_elsewhere(code, node) or follows_an_ending(code, node)
    return is_passed_by or "NameError" in code.caught(node) or not context.evaluates(code, node)
