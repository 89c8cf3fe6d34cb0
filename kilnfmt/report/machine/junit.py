"""Test results as JUnit XML."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from kilnfmt.report.terminal import visible, visible_lines
from kilnfmt.run.testing import Case, Suite

_JUNIT_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def junit_xml(suites: Sequence[Suite]) -> bytes:
    root = ElementTree.Element("testsuites", _totals([case for suite in suites for case in suite.cases]))
    root.set("name", "kilnfmt")
    for suite in suites:
        folder = visible(suite.path)
        parent = ElementTree.SubElement(root, "testsuite", _totals(suite.cases), name=visible(suite.name))
        for case in suite.cases:
            # Control characters are written out, as XML has no way to hold them.
            file, _, name = visible(case.name).partition("::")
            place = {"classname": folder, "name": name or file, "file": f"{folder}/{file}"}
            element = ElementTree.SubElement(parent, "testcase", place, time=f"{case.seconds:.3f}")
            if case.state in _JUNIT_TAGS:
                details = visible_lines(case.details)
                message = next((line[1:].strip() for line in details.split("\n") if line[:2] == "E "), None)
                detail = ElementTree.SubElement(
                    element, _JUNIT_TAGS[case.state], message=message or case.state
                )
                detail.text = details
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _totals(cases: Sequence[Case]) -> dict[str, str]:
    counts = Counter(case.state for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
