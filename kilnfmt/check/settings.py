"""What a project may choose about how it is checked."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from kilnfmt.core.finding import Finding
from kilnfmt.core.project import Option

if TYPE_CHECKING:
    from kilnfmt.check.installed import Installed

DEFAULT_PYTHON = (3, 13)


class Settings(NamedTuple):
    select: tuple[str, ...] = ()
    """The only rules to report; with none, all."""
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    """Glob patterns, each made absolute against the folder of the file that gave it."""
    strict: bool = False
    ruff_select: tuple[str, ...] = ()
    """Ruff rules to run besides the default ones."""
    options: Mapping[str, str] = {}
    """The choices for formats' options, by name."""
    suppressions: bool = True
    """Whether comments in the code can silence a finding."""
    warn: tuple[str, ...] = ()
    """Rules whose errors are only warnings."""
    python_version: tuple[int, int] = DEFAULT_PYTHON
    """The Python that runs the tools, whichever runs kilnfmt."""
    packages: tuple[str, ...] = ()
    """What the host's environment has besides its own packages, by pip name or import name."""
    allowed_secrets: tuple[str, ...] = ()
    """The digests of values that only look like secrets."""
    follows_modules: bool = True
    """Whether to look for injections through all the modules of a program. It is slow, and only warns."""
    installed: Installed | None = None
    """The packages that mypy reads. They come from the user's choice of a Python, never from a project."""

    def option(self, option: Option) -> str:
        return self.options.get(option.name, option.choices[0])


UNDER_REVIEW = Settings(suppressions=False)
"""For code whose author must have no say in what is reported."""


OVER_LIMIT = "over-limit"
SECRET = "secret"
UNCHECKED_PACKAGE = "unchecked-package"
"""Not a rule. Such a finding only carries a package's name, in its message, through the cache."""
UNSILENCEABLE = frozenset(
    {"check-failed", OVER_LIMIT, "unknown-rule", "syntax-error", "conflict-markers", "invalid-json"}
    | {"bad-encoding", "missing-file", "unreadable-file"}
)
"""Each of these means that something went unchecked, and that is never a pass, nor only a warning."""


def governing_rule(finding: Finding) -> str:
    """The rule by which it is silenced. Whoever ignores a rule does not mind that it found too much."""
    return finding.subject if finding.rule == OVER_LIMIT and finding.subject else finding.rule


def covers(names: Iterable[str], rule: str) -> bool:
    """Whether any of `names` stands for `rule`: itself, `ruff` or `mypy`, or a prefix such as `ruff:F4`."""
    return any(
        name in (rule, rule.partition(":")[0]) or (name.startswith("ruff:") and _has_prefix(rule, name))
        for name in names
    )


def _has_prefix(rule: str, prefix: str) -> bool:
    # `ruff:F` covers F401, but not FURB101.
    return rule.startswith(prefix) and rule[len(prefix) :].isdigit()
