"""The user's choices for the options that formats declare."""

from collections.abc import Mapping

from kilnfmt.core.project import Choose, Option, Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.registry import FORMATS, all_options


def options_of(project: Project, given: Mapping[str, str] | None = None) -> Choose:
    """What is `given` wins over the configuration, which is read only if a format asks for an option."""
    chosen = valid_options(given)

    def choose(option: Option) -> str:
        from kilnfmt.check.config import load_settings
        from kilnfmt.check.rulebook import RuleBook

        return chosen.get(option.name) or load_settings(project, RuleBook(FORMATS)).option(option)

    return choose


def valid_options(given: Mapping[str, str] | None) -> dict[str, str]:
    known = {option.name: option.choices for option in all_options()}
    for name, value in (given or {}).items():
        message = f"`{value}` is not a choice for `{name}`"
        if name not in known:
            raise KilnfmtError(message, f"the options are {', '.join(known)}")
        if value not in known[name]:
            raise KilnfmtError(message, f"use {' or '.join(known[name])}")
    return dict(given or {})
