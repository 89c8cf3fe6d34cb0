"""What `check` and `explain` print: findings, each with the code that it is about, and rules."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from kilnfmt.core.finding import Excerpt, Finding, Findings
from kilnfmt.core.wording import counted, first_few
from kilnfmt.report.terminal import Paint, display_width, visible, visible_code

if TYPE_CHECKING:
    from kilnfmt.jobs.check.explain import Explanation

_COLOURS = {"error": "red", "warning": "yellow"}


def findings_text(findings: Sequence[Finding], paint: Paint) -> str:
    return "\n\n".join("\n".join(_block(finding, paint)) for finding in findings)


def summary(findings: Findings) -> str:
    return "\n".join(filter(None, [_unchecked(findings.unchecked_packages), _counts(findings)]))


def _unchecked(packages: Sequence[str]) -> str:
    if not packages:
        return ""
    names = visible(first_few(packages, 8))
    return (
        f"Packages not checked: {names}. Activate an environment with their source, or see `kilnfmt python`."
    )


def _counts(findings: Findings) -> str:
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
    return "\n\n".join(filter(None, [findings_text(shown, paint), _counts(findings) + rest]))


def _block(finding: Finding, paint: Paint) -> Iterator[str]:
    colour = _COLOURS[finding.severity]
    excerpt = finding.excerpt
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
    indent = _columns(excerpt.text[:start])
    width = _columns(excerpt.text[start : start + excerpt.width])
    return " " * indent, "^" * max(1, width)


def _columns(text: str) -> int:
    return display_width(visible_code(text))


def rule_list(rules: Iterable[Explanation]) -> str:
    return "\n".join(f"{rule.name:32} {rule.severity!s:8} {rule.summary}" for rule in rules)


def rule_text(rule: Explanation, paint: Paint) -> str:
    blocks = [f"{paint(rule.name, 'bold')} ({rule.severity})" if rule.severity else rule.reference]
    blocks += paragraphs(rule.text, 90)
    for title, name, text in examples_of(rule):
        blocks.append(f"{paint(title, 'bold')}, in {name}:\n{textwrap.indent(text, '    ')}")
    return "\n\n".join(filter(None, blocks))


def paragraphs(text: str, width: int) -> list[str]:
    paragraphs = (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
    return [textwrap.fill(p, width, break_on_hyphens=False, break_long_words=False) for p in paragraphs]


def examples_of(rule: Explanation) -> Iterator[tuple[str, str, str]]:
    """What both sides share is shown only in the first."""
    for name, text in rule.before.items():
        yield "Before", name, text.rstrip()
    for name, text in rule.after.items():
        if rule.before.get(name) != text:
            yield "After", name, text.rstrip()
