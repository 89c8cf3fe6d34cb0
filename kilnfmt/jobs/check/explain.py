"""Explain the rules."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kilnfmt.check.rulebook import RuleBook
from kilnfmt.core.finding import Severity
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.registry import FORMATS

BORROWED = {
    "ruff": "Findings named `ruff:CODE` come from ruff. Those that raise whenever their line is reached, "
    "such as an undefined name, are errors, and the rest are warnings. `ruff-select` in the configuration "
    "adds rules.",
    "mypy": "Findings named `mypy:CODE` come from mypy. A line that would raise is an error, and so is "
    "a `run` that contradicts its own signature. What is likely a mistake is a warning. What only says that "
    "an annotation is loose is not reported.",
}


class Explanation(NamedTuple):
    """A rule, as `kilnfmt explain` shows it."""

    name: str
    text: str
    severity: Severity | None = None
    """The most that it gives. None for a rule of ruff's or mypy's."""
    before: Mapping[str, str] = {}
    """The parts of a project that break the rule, by file name."""
    after: Mapping[str, str] = {}
    reference: str = ""
    """What ruff or mypy itself says of its rule."""

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0]


def list_rules() -> list[Explanation]:
    """kilnfmt's own rules."""
    rules = RuleBook(FORMATS).by_name.values()
    return [Explanation(r.name, r.explanation, r.severity, r.before.shown, r.after.shown) for r in rules]


def explain_rule(name: str) -> Explanation:
    """One of kilnfmt's own rules, or `ruff:CODE` or `mypy:CODE`."""
    if hint := RuleBook(FORMATS).why_unknown(name):
        raise KilnfmtError(f"there is no rule `{name}`", hint)
    checker, _, code = name.partition(":")
    if checker not in BORROWED:
        return next(rule for rule in list_rules() if rule.name == name)
    reference = ""
    if code and checker == "mypy":
        from mypy.errorcodes import error_codes

        reference = f"{name}: {error_codes[code].description}."
    elif code:
        from kilnfmt.check.checkers.ruff import ruff_explanation

        reference = ruff_explanation(code)
    return Explanation(name, BORROWED[checker], reference=reference)


def explain_reported(names: Iterable[str]) -> list[Explanation]:
    """The rules of some findings. Of a code that ruff or mypy will not explain, only its checker's part."""
    own = {rule.name: rule for rule in list_rules()}
    explained = []
    for name in dict.fromkeys(names):
        try:
            explained.append(own.get(name) or explain_rule(name))
        except KilnfmtError:
            explained.append(Explanation(name, BORROWED[name.partition(":")[0]]))
    return explained
