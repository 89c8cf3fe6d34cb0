"""The wording for what tasks have been handed, which the forms of a review and `pull` share."""

from collections.abc import Sequence

from kilnfmt.core.tasks import RunConfig
from kilnfmt.core.wording import counted, first_few
from kilnfmt.report.review import NOTHING_FOUND
from kilnfmt.review.grants import Grant
from kilnfmt.review.model import RISKS
from kilnfmt.review.prompts import ChangedPrompt


def riskiest(grants: Sequence[Grant]) -> list[Grant]:
    return sorted(grants, key=lambda grant: RISKS.index(grant.risk))


def tool_name(grant: Grant) -> str:
    return "unknown tools" if grant.tool is None else grant.tool


def tool_note(grant: Grant) -> str:
    """Such as "code tool, archived"."""
    if grant.given is None:
        return "cannot be read"
    return grant.given.kind + ", missing" * grant.missing + ", archived" * grant.given.archived


def config_kind(config: RunConfig) -> str:
    return "default " * config.is_default + config.kind


def kinds_of(grant: Grant) -> tuple[str, ...]:
    """What is not known is counted as dynamic code, but it would mislead to call it that."""
    return () if grant.given is None or grant.missing else grant.kinds


def ability(grant: Grant) -> str:
    if grant.given and grant.given.found and not grant.given.is_callable:
        return "gives the model instructions"
    if grant.given is None or grant.missing:
        return grant.capabilities[0].detail
    return grant.summary or NOTHING_FOUND


def prompt_note(prompt: ChangedPrompt) -> str:
    if prompt.problem:
        return f"may name any tool: {prompt.problem}"
    left_out = f" ({counted(prompt.lines_left_out, 'more line')} of the diff not shown)"
    return f"names {first_few(prompt.tools, 10)}{left_out * bool(prompt.lines_left_out)}"
