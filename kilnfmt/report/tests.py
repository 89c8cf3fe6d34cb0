"""The results of `kilnfmt test`, as text and as JUnit XML."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted
from kilnfmt.report.run import unapproved_lines, visible_lines
from kilnfmt.report.terminal import Paint, visible
from kilnfmt.run.testing import STATES, Case, Suite

_COLOURS = {"passed": "green", "failed": "red", "error": "red", "skipped": "yellow"}
_DIFF_COLOURS = {"+": ("green",), "-": ("red",), "@": ("cyan",)}
_JUNIT_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def suite_text(suite: Suite, paint: Paint) -> str:
    """One line, and under it what went wrong."""
    name = visible(suite.tool.name)
    if suite.refusal:
        lines = [f"{paint('FAIL', 'bold', 'red')}  {name}  not run, because these are not approved:"]
        rest = [*unapproved_lines(suite.refusal, paint), f"help: {suite.refusal.hint}"]
        return "\n".join([*lines, *(f"      {line}" for line in rest)])
    bad = [case for case in suite.cases if case.is_bad]
    verdict = paint("FAIL", "bold", "red") if bad else paint("ok  ", "green")
    lines = [f"{verdict}  {name}  {_tally(suite.cases, paint)}"]
    for case in bad:
        lines += [
            "",
            f"  {paint(case.state, 'red')}  {paint(visible(f'{_folder(suite)}/{case.name}'), 'bold')}",
        ]
        details = visible_lines(case.details).split("\n")
        lines += [f"    {paint(line, *_DIFF_COLOURS.get(line[:1], ()))}".rstrip() for line in details]
    return "\n".join(lines) + ("\n" if bad else "")


def summary_text(suites: Sequence[Suite], paint: Paint) -> str:
    cases = [case for suite in suites for case in suite.cases]
    return f"{_tally(cases, paint)} in {counted(len(suites), 'tool')}."


def junit_xml(suites: Sequence[Suite]) -> bytes:
    root = ElementTree.Element("testsuites", _totals([case for suite in suites for case in suite.cases]))
    root.set("name", "kilnfmt")
    for suite in suites:
        folder = visible(_folder(suite))
        parent = ElementTree.SubElement(
            root, "testsuite", _totals(suite.cases), name=visible(suite.tool.name)
        )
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


def _folder(suite: Suite) -> str:
    return Paths(suite.status.project.tree.root)(suite.tool.folder or suite.tool.path)


def _tally(cases: Sequence[Case], paint: Paint) -> str:
    counts = Counter(case.state for case in cases)
    texts = {state: f"{counts[state]:,} {state}" for state in STATES} | {
        "error": counted(counts["error"], "error")
    }
    return ", ".join(paint(texts[state], _COLOURS[state]) for state in STATES if counts[state]) or "no tests"


def _totals(cases: Sequence[Case]) -> dict[str, str]:
    counts = Counter(case.state for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
