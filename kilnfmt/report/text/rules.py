"""The rules' explanations."""

import textwrap
from collections.abc import Iterable, Iterator

from kilnfmt.jobs.check.explain import Explanation
from kilnfmt.report.terminal import Paint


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
