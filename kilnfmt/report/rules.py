"""The rules' explanations, for the terminal and for docs/rules.md."""

import textwrap
from collections.abc import Iterable, Iterator

from kilnfmt.check.rule import Rule
from kilnfmt.report.terminal import Paint

BORROWED = {
    "ruff": "Findings named `ruff:CODE` come from ruff. Those that raise whenever their line is reached, "
    "such as an undefined name, are errors, and the rest are warnings. `ruff-select` in the configuration "
    "adds rules.",
    "mypy": "Findings named `mypy:CODE` come from mypy. A line that would raise, or an annotation that the "
    "code contradicts, is an error. What only offends a type that mypy inferred, such as a variable that is "
    "reused for another type, is not reported.",
}


def rule_list(rules: Iterable[Rule]) -> str:
    return "\n".join(f"{rule.name:32} {rule.severity:8} {rule.summary}" for rule in rules)


def rule_text(rule: Rule, paint: Paint) -> str:
    blocks = [f"{paint(rule.name, 'bold')} ({rule.severity})", *paragraphs(rule.explanation, 90)]
    for title, name, text in examples_of(rule):
        blocks.append(f"{paint(title, 'bold')}, in {name}:\n{textwrap.indent(text, '    ')}")
    return "\n\n".join(blocks)


def borrowed_rule_text(name: str, own_page: str) -> str:
    checker, _, code = name.partition(":")
    if checker == "mypy" and code:
        from mypy.errorcodes import error_codes

        own_page = f"{name}: {error_codes[code].description}."
    return "\n\n".join(filter(None, (own_page, *paragraphs(BORROWED[checker], 90))))


def paragraphs(text: str, width: int) -> list[str]:
    paragraphs = (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
    return [textwrap.fill(p, width, break_on_hyphens=False, break_long_words=False) for p in paragraphs]


def examples_of(rule: Rule) -> Iterator[tuple[str, str, str]]:
    """What both sides share is shown only in the first."""
    for name, text in rule.before.shown.items():
        yield "Before", name, text.rstrip()
    for name, text in rule.after.shown.items():
        if rule.before.shown.get(name) != text:
            yield "After", name, text.rstrip()
