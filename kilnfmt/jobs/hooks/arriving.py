"""What a pull's commits leave to be done, since one from Kiln's app has passed no hook."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.engine import check, verdict_inputs
from kilnfmt.check.settings import UNDER_REVIEW
from kilnfmt.core.finding import Findings
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.read.references import Referrers, describe
from kilnfmt.formats.registry import FORMATS
from kilnfmt.trust.status import Item, by_project


class Replacement(NamedTuple):
    """A tool that was edited in Kiln's app, which leaves its `users` on the old copy."""

    project: str
    name: str
    old: str
    new: str
    users: str


def check_arriving(before: Sequence[Project], after: Sequence[Project]) -> Findings:
    """Check all whose verdict the commits can change, such as a caller of a tool that they remove."""
    with CheckSession(FORMATS) as session:
        known = {inputs for each in before for _, inputs in verdict_inputs(each, UNDER_REVIEW, session.rules)}
        judged = (pair for each in after for pair in verdict_inputs(each, UNDER_REVIEW, session.rules))
        affected = {id(artifact) for artifact, inputs in judged if inputs not in known}
        return Findings(check(after, session, UNDER_REVIEW, only=lambda _, each: id(each) in affected))


def replacements(new: Sequence[Item]) -> Iterator[Replacement]:
    for status, items in by_project(item for item in new if item.kind == "code_tool").items():
        project = status.project
        referrers = Referrers(project)
        for item in items:
            original = None if item.archived else status.baselines.predecessor(item.artifact)
            for old in project.with_key(f"code_tool:{original.id}") if original else ():
                if users := [user for user in referrers.of(old) if user.kind != "finetune"]:
                    yield Replacement(
                        project.location or "", old.name, str(old.id), str(item.id), describe(users)
                    )
