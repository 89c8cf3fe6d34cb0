"""Findings, each with the code that it is about."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kilnfmt.core.finding import Excerpt, Finding, Findings
from kilnfmt.core.wording import counted
from kilnfmt.report.terminal import Paint, display_width, visible, visible_code

_COLOURS = {"error": "red", "warning": "yellow"}


def findings_text(findings: Sequence[Finding], paint: Paint) -> str:
    return "\n\n".join("\n".join(_block(finding, paint)) for finding in findings)


def summary(findings: Findings) -> str:
    if findings.found_nothing:
        return "Nothing that can run was found."
    counts = Counter(finding.severity for finding in findings)
    found = [counted(counts[severity], severity) for severity in ("error", "warning") if counts[severity]]
    checked = f"Checked {counted(findings.checked, 'item')}"
    if findings.older:
        older = f"{counted(findings.older, 'older error')}, which `kilnfmt check` shows"
        return f"{checked}: {' and '.join(found) or 'nothing new'}, besides {older}."
    return f"{checked}: {' and '.join(found) or 'all is well'}."


def commit_text(findings: Findings, paint: Paint) -> str:
    """Only what stops the commit, and a count of the rest."""
    errors = [finding for finding in findings if finding.severity == "error"]
    shown = errors or ([] if findings.passed else findings)
    # Once the commit is made, or after `git commit -a`, nothing is staged for `check --staged` to show.
    rest = " `kilnfmt check` shows the warnings." if len(shown) < len(findings) else ""
    return "\n\n".join(filter(None, [findings_text(shown, paint), summary(findings) + rest]))


def _block(finding: Finding, paint: Paint) -> Iterator[str]:
    colour, excerpt = _COLOURS[finding.severity], finding.excerpt
    heading = paint(f"{finding.severity}[{finding.rule}]", "bold", colour)
    yield f"{heading}: {paint(visible(finding.message), 'bold')}"
    number = f" {excerpt.line}" if excerpt else "  "
    margin = " " * len(number)
    yield f"{margin}{paint('-->', 'blue')} {visible(finding.path)}:{finding.line}:{finding.column}"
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
