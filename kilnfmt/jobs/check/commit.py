"""The check of a commit: what a whole check of the index finds, less what one of its parents would find.

Nothing here knows how one file bears on another. An artifact is checked if anything that its verdict is made
from differs between HEAD and the index.
"""

from collections.abc import Callable, Hashable, Sequence

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.engine import Progress, check, circumstances
from kilnfmt.check.settings import SECRET, Settings
from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.core.lookup import touches
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.check.staged import StagedChange

SettingsOf = Callable[[Project], Settings]


def check_commit(
    paths: Sequence[str],
    unstaged: Sequence[str],
    session: CheckSession,
    settings: SettingsOf,
    progress: Progress | None,
) -> tuple[list[Verdict], int]:
    """The verdicts on what the commit affects within `paths`, and how many older errors they leave out."""
    change = StagedChange(paths[0] if paths else ".", unstaged, session, paths)
    if not change.projects:
        return [], 0
    scopes = [change.inside(path) for path in paths] or [""]
    comparison = _Comparison(change, session, settings)
    affected = comparison.affected()

    def is_in_scope(artifact: Artifact) -> bool:
        return any(touches(artifact, scope) for scope in scopes)

    verdicts = check(
        change.projects,
        session,
        settings,
        only=lambda _, artifact: id(artifact) in affected and is_in_scope(artifact),
        progress=progress,
    )
    older = comparison.older_errors(verdicts)
    secrets = [verdict for verdict in comparison.added_secrets() if is_in_scope(verdict.artifact)]
    added = {(f.path, f.line, f.subject) for verdict in secrets for f in verdict.findings}

    def is_shown(project: Project, finding: Finding) -> bool:
        if finding.rule != SECRET:
            return id(finding) not in older
        # An added one is shown as an error, below. Under `strict`, an older one would stop the commit.
        return (finding.path, finding.line, finding.subject) not in added and not settings(project).strict

    shown = [v._replace(findings=[f for f in v.findings if is_shown(v.project, f)]) for v in verdicts]
    return shown + secrets, len(older)


class _Comparison:
    def __init__(self, change: StagedChange, session: CheckSession, settings: SettingsOf) -> None:
        self._change, self._session, self._settings = change, session, settings

    def affected(self) -> set[int]:
        """The `id()` of each artifact whose verdict may differ from the one at HEAD."""
        change, found = self._change, set[int]()
        for project in change.projects:
            if change.has_new_settings(project):
                found.update(map(id, (*project.artifacts, *project.related)))
                continue
            before = self._circumstances_at_head(project)
            for artifact, now in circumstances(project, self._settings(project), self._session.rules):
                if now not in before or not change.beside_the_commit.isdisjoint(artifact.files):
                    found.add(id(artifact))
        return found

    def older_errors(self, verdicts: Sequence[Verdict]) -> set[int]:
        """The `id()` of each finding that fails the check, and that failed it in a parent too."""
        failing = [
            verdict
            for verdict in _failing(verdicts, self._settings)
            if self._change.beside_the_commit.isdisjoint(verdict.artifact.files)
        ]
        if not failing:
            return set()
        from kilnfmt.check.older import Predecessors

        older: set[int] = set()
        for parent in self._change.parents():
            predecessors = Predecessors(parent.projects, self._change.projects, parent.renames)
            only = predecessors.of_any(failing)
            earlier = check(parent.projects, self._session, self._earlier_settings, only=only)
            older.update(map(id, predecessors.repeated(failing, _failing(earlier, self._earlier_settings))))
        return older

    def added_secrets(self) -> list[Verdict]:
        """The secrets in the changed files that those files held in no parent, unless they are allowed."""
        from kilnfmt.check.added_secrets import added_secrets, as_error, is_allowed, secrets_in

        change = self._change
        found = secrets_in(change.projects, change.changed)
        found = [each for each in found if not is_allowed(each, self._settings(each.project))]
        if not found:
            return []
        added = set(map(id, found))
        for parent in change.parents():
            before = secrets_in(parent.projects, {*change.changed, *parent.renames})
            added &= set(map(id, added_secrets(found, before)))
        return [Verdict(each.project, each.artifact, [as_error(each)]) for each in found if id(each) in added]

    def _circumstances_at_head(self, project: Project) -> set[Hashable]:
        for earlier in self._change.earlier:
            if earlier.format is project.format and earlier.root == project.root:
                found = circumstances(earlier, self._settings(project), self._session.rules)
                return {each for _, each in found}
        return set()

    def _earlier_settings(self, project: Project) -> Settings:
        try:
            return self._settings(project)
        except KilnfmtError:
            # The commit mends the configuration, and does not answer for all that this brings to light.
            same = (now for now in self._change.projects if now.root == project.root)
            return self._settings(next(same, self._change.projects[0]))


def _failing(verdicts: Sequence[Verdict], settings: SettingsOf) -> list[Verdict]:
    """The verdicts that fail a check, each with only the findings that make it so. Secrets go by value."""
    found = []
    for verdict in verdicts:
        findings = [finding for finding in verdict.findings if finding.rule != SECRET]
        if not settings(verdict.project).strict:
            findings = [finding for finding in findings if finding.severity == "error"]
        if findings:
            found.append(verdict._replace(findings=findings))
    return found
