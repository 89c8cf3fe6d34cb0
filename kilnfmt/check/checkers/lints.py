"""Choose ruff's rules, and decide what each of its reports means."""

import sys
from typing import Any

from kilnfmt.check.context import RuleContext
from kilnfmt.check.shadow import ShadowFile
from kilnfmt.core.finding import Finding, Severity
from kilnfmt.core.places import at_code
from kilnfmt.languages.python.code import PythonCode

# Each of these raises, or does something else than it says, whenever its line is reached.
_DEFINITE_BUGS = frozenset(
    """F501 F502 F503 F505 F506 F507 F508 F509 F521 F524 F525 F821 F823 F901
    B002 B016 B030 PLE0101 PLE0303 PLE0304 PLE0305 PLE0307 PLE0308 PLE0309 PLE0643
    PLE1132 PLE1300 PLE1307 PLE1507""".split()  # noqa: SIM905
)
DEFAULT_RULES = ("F", "B006", "B012", "B015", "B025", "W605", *sorted(_DEFINITE_BUGS))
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
