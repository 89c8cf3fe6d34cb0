"""Findings as text, as JSON and as GitHub annotations."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from kilnfmt.core.finding import Excerpt, Finding, Verdict
from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted
from kilnfmt.report.terminal import Paint, display_width, visible, visible_code

_COLOURS = {"error": "red", "warning": "yellow"}


def each_finding(verdicts: Sequence[Verdict]) -> Iterator[tuple[Verdict, Finding, Paths]]:
    """Every finding once, even if two artifacts share its file."""
    seen, paths = set(), {}
    for verdict in verdicts:
        root = verdict.project.tree.root
        for finding in verdict.findings:
            if root not in paths:
                paths[root] = Paths(root)
            if (identity := (paths[root](finding.path), *finding[1:])) not in seen:
                seen.add(identity)
                yield verdict, finding, paths[root]


def full_message(verdict: Verdict, finding: Finding) -> str:
    """The message, and for code inside a JSON string also whose code it is and the line in it."""
    if finding.excerpt and finding.excerpt.embedded:
        return f"{finding.message} (in {verdict.artifact.name}, line {finding.excerpt.line} of its code)"
    return finding.message


def finding_json(verdict: Verdict, finding: Finding, paths: Paths) -> dict[str, Any]:
    embedded = finding.excerpt if finding.excerpt and finding.excerpt.embedded else None
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "path": paths(finding.path),
        "line": finding.line,
        "column": finding.column,
        "message": full_message(verdict, finding),
        "help": finding.hint,
        "artifact": verdict.artifact.name,
        "code_line": embedded and embedded.line,
    }


def findings_json(verdicts: Sequence[Verdict]) -> str:
    return json.dumps({"version": 1, "findings": [finding_json(*found) for found in each_finding(verdicts)]})


def findings_text(verdicts: Sequence[Verdict], paint: Paint) -> str:
    return "\n\n".join("\n".join(_block(*found, paint)) for found in each_finding(verdicts))


def summary(verdicts: Sequence[Verdict]) -> str:
    counts = Counter(finding.severity for _, finding, _ in each_finding(verdicts))
    runnable = {id(artifact) for project in {v.project for v in verdicts} for artifact in project.artifacts}
    checked = counted(sum(id(verdict.artifact) in runnable for verdict in verdicts), "item")
    found = [counted(counts[severity], severity) for severity in ("error", "warning") if counts[severity]]
    return f"Checked {checked}: {' and '.join(found) or 'all is well'}."


def findings_github(verdicts: Sequence[Verdict]) -> str:
    lines = []
    for verdict, finding, paths in each_finding(verdicts):
        place = f"file={_property(paths(finding.path))},line={finding.line},col={finding.column}"
        text = "%0A".join(map(_data, filter(None, (full_message(verdict, finding), finding.hint))))
        lines.append(f"::{finding.severity} {place},title={_property(finding.rule)}::{text}")
    return "\n".join(lines)


def _data(text: str) -> str:
    # The runner also obeys an older `##[command]` form, anywhere in a line.
    return visible(text).replace("%", "%25").replace("##[", "## [")


def _property(text: str) -> str:
    escaped = text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    return visible(escaped).replace(":", "%3A").replace(",", "%2C").replace("##[", "## [")


def _block(verdict: Verdict, finding: Finding, paths: Paths, paint: Paint) -> Iterator[str]:
    colour, excerpt = _COLOURS[finding.severity], finding.excerpt
    heading = paint(f"{finding.severity}[{finding.rule}]", "bold", colour)
    yield f"{heading}: {paint(visible(full_message(verdict, finding)), 'bold')}"
    number = f" {excerpt.line}" if excerpt else "  "
    margin = " " * len(number)
    yield f"{margin}{paint('-->', 'blue')} {visible(paths(finding.path))}:{finding.line}:{finding.column}"
    if excerpt:
        bar = paint("|", "blue")
        indent, carets = _marker(excerpt)
        yield f"{margin} {bar}"
        yield f"{paint(number, 'blue')} {bar} {visible_code(excerpt.text)}"
        yield f"{margin} {bar} {indent}{paint(f'{carets} {visible(finding.label)}'.rstrip(), colour)}"
    if finding.hint:
        yield f"{margin} {paint('= help:', 'bold')} {visible(finding.hint)}"


def _marker(excerpt: Excerpt) -> tuple[str, str]:
    start = excerpt.column - 1
    return " " * _columns(excerpt.text[:start]), "^" * max(
        1, _columns(excerpt.text[start : start + excerpt.width])
    )


def _columns(text: str) -> int:
    return display_width(visible_code(text))
