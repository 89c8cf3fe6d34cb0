"""Findings as SARIF 2.1.0, for code-scanning services."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from kilnfmt import __version__
from kilnfmt.check.rulebook import RuleBook
from kilnfmt.core.finding import Verdict
from kilnfmt.formats.registry import FORMATS
from kilnfmt.report.findings import each_finding, full_message
from kilnfmt.report.terminal import visible

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def findings_sarif(verdicts: Sequence[Verdict]) -> str:
    indexes: dict[str, int] = {}
    results = []
    for verdict, finding, paths in each_finding(verdicts):
        text = "\n".join(map(_plain, filter(None, (full_message(verdict, finding), finding.hint))))
        location = {
            "artifactLocation": {"uri": quote(paths(finding.path), errors="surrogateescape")},
            "region": {"startLine": finding.line, "startColumn": finding.column},
        }
        results.append(
            {
                "ruleId": finding.rule,
                "ruleIndex": indexes.setdefault(finding.rule, len(indexes)),
                "level": finding.severity,
                "message": {"text": text},
                "locations": [{"physicalLocation": location}],
            }
        )
    driver = {"name": "kilnfmt", "version": __version__, "rules": list(map(_descriptor, indexes))}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _plain(text: str) -> str:
    """SARIF reads `[text](target)` in a message as a link."""
    return visible(text).replace("](", "\\](")


def _descriptor(name: str) -> dict[str, Any]:
    rule = RuleBook(FORMATS).by_name.get(name)
    if rule is None:
        return {
            "id": name,
            "shortDescription": {"text": "Reported by {}: {}".format(*name.partition(":")[::2])},
        }
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(rule.explanation.split())},
        "defaultConfiguration": {"level": rule.severity},
    }
