"""Say what a project from elsewhere can do. It has no say in that: its settings and comments are ignored."""

import os
from collections.abc import Sequence

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.engine import Progress, check
from kilnfmt.check.settings import UNDER_REVIEW
from kilnfmt.core.finding import Verdict
from kilnfmt.core.lookup import Filter, Selection
from kilnfmt.core.project import Project
from kilnfmt.formats.discovery import find_projects, open_source, select_in, with_named_file
from kilnfmt.formats.registry import FORMATS
from kilnfmt.review.engine import review
from kilnfmt.review.model import Review
from kilnfmt.trees.base import Missing


def review_source(
    source: str | os.PathLike[str], *, base: str | None = None, progress: Progress | None = None
) -> Review:
    """Review a folder, a zip, a git URL or a ref of the current repository.

    With `base`, only what has changed in it since that commit.
    """
    with open_source(os.fspath(source), base=base, or_ref=True) as opened, CheckSession(FORMATS) as session:

        def checked(projects: Sequence[Project], only: Filter) -> list[Verdict]:
            return check(projects, session, UNDER_REVIEW, only=only, progress=progress)

        try:
            at_base = find_projects(opened.base) if opened.base else []
        except Missing:
            at_base = []
        if opened.base and not opened.scope.lower().endswith(".json"):
            at_base = with_named_file(at_base, opened.base, opened.scope) or at_base
        # A change that removes the last project is still a change to report.
        is_emptied = at_base and not opened.scope and not find_projects(opened.tree)
        return review(opened, Selection([]) if is_emptied else select_in(opened), base, at_base, checked)
