"""Check and test one tool again at each save."""

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from threading import Event
from typing import Any, Unpack

from kilnfmt.core.finding import Verdict
from kilnfmt.core.locks import locked, require_editable
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.writing import real_path_inside, touch
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import open_approved
from kilnfmt.formats.discovery import Where, projects_for
from kilnfmt.jobs.editor.resident import Resident
from kilnfmt.jobs.hooks.watch import changes_in
from kilnfmt.jobs.options import options_of
from kilnfmt.jobs.stubs import refresh_stubs, write_stubs
from kilnfmt.jobs.write.outcome import Outcome, check_around, on_disk, outcome_of, with_direct_callers
from kilnfmt.run.calling import find_runnable, host_that_runs, reach
from kilnfmt.run.runner import Runner, RunOptions, runner_for
from kilnfmt.run.snapshots import folder_of, snapshot_paths
from kilnfmt.run.testing import Suite, run_suites
from kilnfmt.trust.approvals import Approvals
from kilnfmt.trust.digest import digest_of
from kilnfmt.trust.status import Item, Status

_REFILL_SECONDS = 0.05  # An editor that empties or removes a file fills it again within this.


def develop_tool(
    project: Where,
    tool: str,
    *,
    poll: bool = False,
    stop: Event | None = None,
    idle: Callable[[], object] | None = None,
    **how: Unpack[RunOptions],
) -> Generator[Outcome | Suite | KilnfmtError]:
    """At the start and after each save, give the checked tool and then its tests, or what went wrong.

    Nothing is approved. While something that the tests would run is unapproved, they run in the sandbox, or
    not at all if there is none. `idle` is called all through the wait between rounds, and starts the next
    by returning True.
    """
    found, artifact = find_runnable(projects_for(project, [tool]), tool, to_call=True)
    if artifact.part_of:  # Tests stand for their tool, which comes first in its folder.
        artifact = next(each for each in found.artifacts if each.folder == artifact.folder)
    host_that_runs(found, artifact)
    require_editable(found.location or "")
    return _Session(found, artifact, runner_for(**how), idle).rounds(poll, stop or Event())


class _Unapproved(Sequence[Item]):
    """Worked out when it is first looked at, since that takes the state of the whole project."""

    def __init__(self, project: Project, reached: Sequence[Artifact]) -> None:
        self._project, self._reached = project, reached

    @cached_property
    def _items(self) -> list[Item]:
        return Status(self._project).untrusted_among(self._reached)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]


class _Session:
    _approvals: Approvals
    """As the last round read them."""

    def __init__(
        self, project: Project, tool: Artifact, runner: Runner, idle: Callable[[], object] | None
    ) -> None:
        self._project = project
        self._tool = tool
        self._runner = runner
        self._idle = idle
        self._files = _files_of(_parts_of(project, tool))
        self._shown: object = None
        """The state or the error of the last round, so that an equal one is not shown again."""
        self._stubbed: object = None
        """The metadata from which the stubs were last made."""
        self._reached: dict[str, bytes] = {}
        """The files that the tests would run, as last shown."""
        self._folders = {os.path.dirname(on_disk(project, tool.path))}

    def rounds(self, poll: bool, stop: Event) -> Generator[Outcome | Suite | KilnfmtError]:
        with Resident(self._project.tree.root or "") as self._resident:
            while not stop.is_set():
                folders = set(self._folders)
                # The watch runs before the files are read, so no save falls between the two.
                with closing(
                    changes_in(folders, poll=poll, stop=stop, idle=self._is_round_wanted)
                ) as changes:
                    next(changes, None)
                    try:
                        yield from self._round()
                    except KilnfmtError as error:
                        if str(error) != self._shown:
                            yield error
                        self._shown = str(error)
                    self._catch_up()
                    if folders == self._folders:
                        next(changes, None)

    def _is_round_wanted(self) -> bool:
        is_wanted = bool(self._idle and self._idle())
        if is_wanted:
            self._shown = None
        return is_wanted

    def _catch_up(self) -> None:
        """While the user types, the resident checker takes in whatever has changed that is not watched."""
        with suppress(KilnfmtError):  # The round has told of it.
            self._resident.notice()
            self._resident.findings([])

    def _round(self) -> Iterator[Outcome | Suite]:
        """The findings on a save come first. What is run, and with which rights, rests on a new reading."""
        early = self._early_outcome()
        if early:
            yield early
        project, parts = self._read_once_saved()
        with self._resident.session() as session:
            verdicts = check_around(project, parts, session)
        status = Status(project)
        tool = parts[0]
        tests = parts[1] if len(parts) > 1 else None
        reached = reach(project, tests or tool)
        self._tool, self._approvals = tool, status.approvals
        self._folders = self._to_watch(status, tool, reached)
        changed, self._files = self._changed_files(parts), _files_of(parts)
        state = _state_of(status, tool, reached)
        if state == self._shown and not early:
            return
        self._shown = state
        if changed and project.format.reloads_by_mtime:
            with suppress(OSError, KilnfmtError):
                touch(real_path_inside(project.location or "", on_disk(project, tool.path)))
        unapproved = status.untrusted_among(reached)
        outcome = outcome_of(project, tool, changed, status)._replace(
            is_approved=all(status.item(part).state == "trusted" for part in parts),
            notes=self._refresh_stubs(project),
            verdicts=verdicts,
            unapproved=unapproved,
        )
        earlier, self._reached = self._reached, _files_of(reached)
        if _told(early) != _told(outcome) or earlier != self._reached:
            yield outcome
        sandboxed = self._runner.at(project.location).sandboxed() if unapproved else None
        yield from run_suites([Suite(status, tool, tests)], sandboxed or self._runner, options_of)

    def _early_outcome(self) -> Outcome | None:
        """From memory, if the save was a plain change of what the tests would run."""
        if not (self._reached and os.path.isdir(self._project.location or "")):
            return None
        with locked(self._project.location or ""):
            self._resident.notice(on_disk(self._project, path) for path in self._reached)
        project, parts = self._among(self._resident.projects if self._resident.is_read else ())
        reached = reach(project, parts[-1]) if parts and _seems_saved(parts) else ()
        if not reached or _files_of(reached) == self._reached:
            return None
        self._reached = _files_of(reached)
        tool = parts[0]
        changed = [on_disk(project, path) for path in self._changed_files(parts)]
        is_approved = all(self._approvals.counts(part, digest_of(part)) for part in parts)
        folder = on_disk(project, tool.folder or "")
        outcome = Outcome(tool.id, tool.name, tool.function_name, folder, changed, is_approved)
        return outcome._replace(
            verdicts=self._verdicts(project, parts), unapproved=_Unapproved(project, reached)
        )

    def _verdicts(self, project: Project, parts: Sequence[Artifact]) -> list[Verdict]:
        around = with_direct_callers(project, parts)
        found = self._resident.findings(on_disk(project, each.path) for each in around.values())
        return [verdict for verdict in found.verdicts if id(verdict.artifact) in around]

    def _read_once_saved(self) -> tuple[Project, list[Artifact]]:
        """Read again if a file is empty or broken, since the editor may be halfway through a save."""
        project, parts = self._read()
        if _seems_saved(parts):
            return project, parts
        time.sleep(_REFILL_SECONDS)
        return self._read()

    def _changed_files(self, parts: Sequence[Artifact]) -> list[str]:
        return [path for path, data in _files_of(parts).items() if data != self._files.get(path)]

    def _refresh_stubs(self, project: Project) -> list[str]:
        """Gives notes for the user. Stubs are made from metadata, which most saves leave alone."""
        described = [
            (a.key, a.behaviour or a.files, a.archived) for a in (*project.artifacts, *project.related)
        ]
        try:
            if described != self._stubbed and refresh_stubs(project.location) is None:
                write_stubs(project.location)
        except KilnfmtError as error:
            return [f"the stubs were not refreshed: {error}"]
        self._stubbed = described
        return []

    def _read(self) -> tuple[Project, list[Artifact]]:
        was = self._project
        if os.path.isdir(was.location or ""):
            # A writing command is seen whole or not at all.
            with locked(was.location or ""):
                project, parts = self._among(open_approved(was.tree.root).projects)
            if parts:
                return project, parts
        raise KilnfmtError(
            f"{self._tool.path} no longer holds {self._tool.name}", "it is watched for until you stop"
        )

    def _among(self, projects: Sequence[Project]) -> tuple[Project, list[Artifact]]:
        was = self._project
        for project in projects:
            is_same = (project.format, project.root) == (was.format, was.root)
            if is_same and (parts := _parts_of(project, self._tool)):
                return project, parts
        return was, []

    def _to_watch(self, status: Status, tool: Artifact, reached: Sequence[Artifact]) -> set[str]:
        project = status.project
        folders = {str(on_disk(project, path).parent) for path in _files_of(reached)}
        return folders | {str(on_disk(project, folder_of(project, tool))), status.store.folder or ""}


def _parts_of(project: Project, tool: Artifact) -> list[Artifact]:
    """What `tool` is now, and then its tests. Empty if it has gone."""
    at_path = [each for each in project.artifacts if each.part_of is None and each.path == tool.path]
    found = [each for each in at_path if each.key == tool.key] or at_path or project.with_key(tool.key)
    if not found:
        return []
    return [found[0], *_tests_of(project, found[0])]


def _told(outcome: Outcome | None) -> object:
    return outcome and (outcome.findings, outcome.is_approved, list(outcome.notes))


def _seems_saved(parts: Sequence[Artifact]) -> bool:
    return all(_files_of(parts).values()) and not any(part.problems for part in parts)


def _tests_of(project: Project, tool: Artifact) -> list[Artifact]:
    return [each for each in project.artifacts if each.part_of and each.folder == tool.folder]


def _state_of(status: Status, tool: Artifact, reached: Sequence[Artifact]) -> object:
    """All on which a round's result depends."""
    project = status.project
    snapshots = {path: project.tree.read(path) for path in snapshot_paths(project, tool)}
    return _files_of(reached), snapshots, [status.item(artifact).state for artifact in reached]


def _files_of(parts: Sequence[Artifact]) -> dict[str, bytes]:
    return {path: data for part in parts for path, data in part.files.items()}
