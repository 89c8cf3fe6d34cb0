"""Findings for CI services: as SARIF 2.1.0, and as GitHub's annotations."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from kilnfmt import __version__
from kilnfmt.api.rules import Explanation
from kilnfmt.core.finding import Finding
from kilnfmt.report.terminal import visible

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def findings_sarif(findings: Sequence[Finding], rules: Sequence[Explanation]) -> str:
    known = {rule.name: rule for rule in rules}
    indexes: dict[str, int] = {}
    results = []
    for finding in findings:
        text = "\n".join(map(_plain, filter(None, (finding.message, finding.hint))))
        location = {
            "artifactLocation": {"uri": quote(finding.path, errors="surrogateescape")},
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
    driver = {
        "name": "kilnfmt",
        "version": __version__,
        "rules": [_descriptor(name, known.get(name)) for name in indexes],
    }
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _plain(text: str) -> str:
    """SARIF reads `[text](target)` in a message as a link."""
    return visible(text).replace("](", "\\](")


def _descriptor(name: str, rule: Explanation | None) -> dict[str, Any]:
    if rule is None:
        return {
            "id": name,
            "shortDescription": {"text": "Reported by {}: {}".format(*name.partition(":")[::2])},
        }
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(rule.text.split())},
        "defaultConfiguration": {"level": rule.severity},
    }


def findings_github(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in findings:
        place = f"file={_property(finding.path)},line={finding.line},col={finding.column}"
        text = "%0A".join(map(_data, filter(None, (finding.message, finding.hint))))
        lines.append(f"::{finding.severity} {place},title={_property(finding.rule)}::{text}")
    return "\n".join(lines)


def _data(text: str) -> str:
    # The runner also obeys an older `##[command]` form, anywhere in a line.
    return visible(text).replace("%", "%25").replace("##[", "## [")


def _property(text: str) -> str:
    escaped = text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    return visible(escaped).replace(":", "%3A").replace(",", "%2C").replace("##[", "## [")
