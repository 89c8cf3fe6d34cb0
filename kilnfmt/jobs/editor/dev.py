"""Check and test one tool again at each save."""

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from threading import Event
from typing import Unpack

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.core.locks import locked, require_editable
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.writing import real_path_inside, touch
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import open_approved
from kilnfmt.formats.discovery import Where, projects_for
from kilnfmt.formats.registry import FORMATS
from kilnfmt.jobs.hooks.watch import changes_in
from kilnfmt.jobs.options import options_of
from kilnfmt.jobs.stubs import refresh_stubs, write_stubs
from kilnfmt.jobs.write.outcome import Outcome, check_around, on_disk, outcome_of
from kilnfmt.run.calling import find_runnable, host_that_runs, reach
from kilnfmt.run.runner import Runner, RunOptions, runner_for
from kilnfmt.run.snapshots import folder_of, snapshot_paths
from kilnfmt.run.testing import Suite, run_suites
from kilnfmt.trust.status import Status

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


class _Session:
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
        self._checks: CheckSession | None = None
        self._readied = ExitStack()
        self._folders = {os.path.dirname(on_disk(project, tool.path))}

    def rounds(self, poll: bool, stop: Event) -> Generator[Outcome | Suite | KilnfmtError]:
        with self._readied:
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
                    self._ready_checks()
                    if folders == self._folders:
                        next(changes, None)

    def _is_round_wanted(self) -> bool:
        is_wanted = bool(self._idle and self._idle())
        if is_wanted:
            self._shown = None
        return is_wanted

    def _ready_checks(self) -> CheckSession:
        """mypy loads while the user types. A session serves one run of it, so no files pile up."""
        if self._checks is None or not self._checks.is_warm:
            self._readied.close()
            self._checks = self._readied.enter_context(CheckSession(FORMATS))
            self._checks.warm_up()
        return self._checks

    def _round(self) -> Iterator[Outcome | Suite]:
        project, parts = self._read_once_saved()
        verdicts = check_around(project, parts, self._ready_checks())
        status = Status(project)
        tool = parts[0]
        tests = parts[1] if len(parts) > 1 else None
        reached = reach(project, tests or tool)
        self._tool = tool
        self._folders = self._to_watch(status, tool, reached)
        changed = self._changed_files(parts)
        state = _state_of(status, tool, reached)
        if state == self._shown:
            return
        self._shown = state
        if changed and project.format.reloads_by_mtime:
            with suppress(OSError, KilnfmtError):
                touch(real_path_inside(project.location or "", on_disk(project, tool.path)))
        unapproved = status.untrusted_among(reached)
        yield outcome_of(project, tool, changed, status)._replace(
            is_approved=all(status.item(part).state == "trusted" for part in parts),
            notes=self._refresh_stubs(project),
            verdicts=verdicts,
            unapproved=unapproved,
        )
        sandboxed = self._runner.at(project.location).sandboxed() if unapproved else None
        yield from run_suites([Suite(status, tool, tests)], sandboxed or self._runner, options_of)

    def _read_once_saved(self) -> tuple[Project, list[Artifact]]:
        """Read again if a file is empty or broken, since the editor may be halfway through a save."""
        project, parts = self._read()
        if all(_files_of(parts).values()) and not any(part.problems for part in parts):
            return project, parts
        time.sleep(_REFILL_SECONDS)
        return self._read()

    def _changed_files(self, parts: Sequence[Artifact]) -> list[str]:
        """Since this was last asked."""
        earlier = self._files
        self._files = _files_of(parts)
        return [path for path, data in self._files.items() if data != earlier.get(path)]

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
                projects = open_approved(was.tree.root).projects
            for project in projects:
                is_same = (project.format, project.root) == (was.format, was.root)
                if is_same and (parts := _parts_of(project, self._tool)):
                    return project, parts
        raise KilnfmtError(
            f"{self._tool.path} no longer holds {self._tool.name}", "it is watched for until you stop"
        )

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


def _tests_of(project: Project, tool: Artifact) -> list[Artifact]:
    return [each for each in project.artifacts if each.part_of and each.folder == tool.folder]


def _state_of(status: Status, tool: Artifact, reached: Sequence[Artifact]) -> object:
    """All on which a round's result depends."""
    project = status.project
    snapshots = {path: project.tree.read(path) for path in snapshot_paths(project, tool)}
    return _files_of(reached), snapshots, [status.item(artifact).state for artifact in reached]


def _files_of(parts: Sequence[Artifact]) -> dict[str, bytes]:
    return {path: data for part in parts for path, data in part.files.items()}
