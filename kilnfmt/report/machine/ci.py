"""Reports for CI services: findings as SARIF 2.1.0 or GitHub's annotations, and tests as JUnit XML."""

from __future__ import annotations

import json
import os
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote
from xml.etree import ElementTree

from kilnfmt import __version__
from kilnfmt.core.finding import Finding
from kilnfmt.report.terminal import visible, visible_lines
from kilnfmt.report.text.check import examples_of, paragraphs
from kilnfmt.trees.checkouts import checkout_around, superproject

if TYPE_CHECKING:
    from kilnfmt.jobs.check.explain import Explanation
    from kilnfmt.run.testing import Case, Suite

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# GitHub allows a description 1,024 characters, and older servers 1,000.
_LONGEST_DESCRIPTION = 1000
_JUNIT_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def findings_sarif(findings: Sequence[Finding], rules: Sequence[Explanation]) -> str:
    """`rules` explain each rule that the findings name."""
    known = {rule.name: rule for rule in rules}
    indexes: dict[str, int] = {}
    results = []
    for finding in findings:
        text = "\n".join(map(_plain, filter(None, (finding.message, finding.hint))))
        location = {
            "artifactLocation": {"uri": quote(_from_top(finding.path), errors="surrogateescape")},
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


def _from_top(path: str) -> str:
    """A service looks for a file from the top of the repository, wherever the command ran."""
    if (top := checkout_around(path)) is None:
        return path
    while outer := superproject(top):
        top = outer
    return os.path.relpath(path, top).replace(os.sep, "/")


def _plain(text: str) -> str:
    """SARIF reads `[text](target)` in a message as a link."""
    return visible(text).replace("](", "\\](")


def _descriptor(rule: Explanation) -> dict[str, Any]:
    summary = rule.summary
    description = rule.text
    if rule.severity is None:
        # Ruff's page has sections, and mypy has one line.
        purpose = re.search(r"(?:## What it does\s+|\Amypy:\S+ )((?:.+\n?)+)", rule.reference)
        summary = purpose[1] if purpose else "Reported by {}: {}.".format(*rule.name.partition(":")[::2])
        description = f"{summary} {rule.text}"
    blocks = list(filter(None, [rule.reference, *paragraphs(rule.text, 90)]))
    blocks += (
        f"{title}, in `{name}`:\n\n{textwrap.indent(code, '    ')}" for title, name, code in examples_of(rule)
    )
    descriptor = {
        "id": rule.name,
        "shortDescription": {"text": textwrap.shorten(summary, _LONGEST_DESCRIPTION)},
        "fullDescription": {"text": textwrap.shorten(description, _LONGEST_DESCRIPTION)},
        "help": dict.fromkeys(("text", "markdown"), "\n\n".join(blocks)),
    }
    if rule.severity:
        descriptor["defaultConfiguration"] = {"level": rule.severity}
    return descriptor


def findings_github(findings: Sequence[Finding]) -> str:
    """Errors come first, since GitHub shows only a step's first few annotations."""
    lines = []
    for finding in sorted(findings, key=lambda finding: finding.severity != "error"):
        place = f"file={_property(_from_top(finding.path))},line={finding.line},col={finding.column}"
        text = "%0A".join(map(_data, filter(None, (finding.message, finding.hint))))
        lines.append(f"::{finding.severity} {place},title={_property(finding.rule)}::{text}")
    return "\n".join(lines)


def _data(text: str) -> str:
    # The runner also obeys an older `##[command]` form, anywhere in a line.
    return visible(text).replace("%", "%25").replace("##[", "## [")


def _property(text: str) -> str:
    escaped = text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    return visible(escaped).replace(":", "%3A").replace(",", "%2C").replace("##[", "## [")


def junit_xml(suites: Sequence[Suite]) -> bytes:
    root = ElementTree.Element("testsuites", _totals([case for suite in suites for case in suite.cases]))
    root.set("name", "kilnfmt")
    for suite in suites:
        parent = ElementTree.SubElement(root, "testsuite", _totals(suite.cases), name=visible(suite.name))
        parent.extend([_test_case(case, visible(_from_top(suite.path))) for case in suite.cases])
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _test_case(case: Case, folder: str) -> ElementTree.Element:
    # Control characters are written out, as XML has no way to hold them.
    file, _, name = visible(case.name).partition("::")
    place = {"classname": folder, "name": name or file, "file": f"{folder}/{file}"}
    element = ElementTree.Element("testcase", place, time=f"{case.seconds:.3f}")
    if case.state in _JUNIT_TAGS:
        details = visible_lines(case.details)
        message = _first_error_line(details) or case.state
        ElementTree.SubElement(element, _JUNIT_TAGS[case.state], message=message).text = details
    return element


def _first_error_line(details: str) -> str:
    """pytest marks them with an E."""
    for line in details.split("\n"):
        if line.startswith("E "):
            return line[1:].strip()
    return ""


def _totals(cases: Sequence[Case]) -> dict[str, str]:
    counts = Counter(case.state for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
