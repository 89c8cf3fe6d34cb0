"""Findings for CI services: as SARIF 2.1.0, and as GitHub's annotations."""

import json
import re
import textwrap
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from kilnfmt import __version__
from kilnfmt.core.finding import Finding
from kilnfmt.jobs.check.explain import Explanation
from kilnfmt.report.terminal import visible
from kilnfmt.report.text.rules import examples_of, paragraphs

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# GitHub allows a description 1,024 characters, and older servers 1,000.
_LONGEST_DESCRIPTION = 1000


def findings_sarif(findings: Sequence[Finding], rules: Sequence[Explanation]) -> str:
    """`rules` explain each rule that the findings name."""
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
        "rules": [_descriptor(known[name]) for name in indexes],
    }
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _plain(text: str) -> str:
    """SARIF reads `[text](target)` in a message as a link."""
    return visible(text).replace("](", "\\](")


def _descriptor(rule: Explanation) -> dict[str, Any]:
    summary, description = rule.summary, rule.text
    if rule.severity is None:
        # Ruff's page has sections, and mypy has one line.
        purpose = re.search(r"(?:## What it does\s+|\Amypy:\S+ )((?:.+\n?)+)", rule.reference)
        summary = purpose[1] if purpose else "Reported by {}: {}.".format(*rule.name.partition(":")[::2])
        description = f"{summary} {rule.text}"
    blocks = list(filter(None, [rule.reference, *paragraphs(rule.text, 90)]))
    blocks += (
        f"{title}, in `{name}`:\n\n{textwrap.indent(code, '    ')}" for title, name, code in examples_of(rule)
    )
    return {
        "id": rule.name,
        "shortDescription": {"text": textwrap.shorten(summary, _LONGEST_DESCRIPTION)},
        "fullDescription": {"text": textwrap.shorten(description, _LONGEST_DESCRIPTION)},
        "help": dict.fromkeys(("text", "markdown"), "\n\n".join(blocks)),
    } | ({"defaultConfiguration": {"level": rule.severity}} if rule.severity else {})


def findings_github(findings: Sequence[Finding]) -> str:
    """Errors come first, since GitHub shows only a step's first few annotations."""
    lines = []
    for finding in sorted(findings, key=lambda finding: finding.severity != "error"):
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
