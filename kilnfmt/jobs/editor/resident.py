"""Keep a folder's projects in memory, and check again only what an edit bears on. Nothing is run."""

import os
from collections.abc import Iterable, Sequence
from typing import Self

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import load_settings
from kilnfmt.check.engine import check
from kilnfmt.check.installed import installed_for
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Findings, Verdict
from kilnfmt.core.project import Project
from kilnfmt.formats.discovery import find_projects, place_of
from kilnfmt.formats.registry import FORMATS
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import OverlayTree

AnyPath = str | os.PathLike[str]


class Rechecked(Findings):
    """Findings that replace all earlier ones in the `covered` files."""

    def __init__(self, verdicts: Sequence[Verdict], covered: set[str]) -> None:
        super().__init__(verdicts)
        self.verdicts = verdicts
        self.covered = covered
        """Absolute paths. Some may be of files that have gone."""


class Resident:
    """One thread at a time may use it."""

    def __init__(self, folder: AnyPath) -> None:
        self.root = os.path.realpath(place_of(folder).root)
        self._unsaved: dict[str, bytes] = {}
        self._covered: set[str] = set()

    def edit(self, path: AnyPath, text: str | None) -> None:
        inside = os.path.relpath(os.path.realpath(path), self.root).replace(os.sep, "/")
        self._unsaved.pop(inside, None)
        if text is not None and not inside.startswith("../"):
            self._unsaved[inside] = text.encode(errors="surrogatepass")

    def notice(self, paths: Iterable[AnyPath] | None = None) -> None:
        """These have changed on disk. None means that anything may have."""

    @property
    def projects(self) -> list[Project]:
        return find_projects(OverlayTree(FolderTree(self.root), dict(self._unsaved)))

    def findings(self, paths: Iterable[AnyPath] | None = None) -> Rechecked:
        with CheckSession(FORMATS) as session:

            def settings(project: Project) -> Settings:
                own = load_settings(project, session.rules)
                return own._replace(installed=installed_for(project.location))

            verdicts = check(self.projects, session, settings, stored=True)
        files = {path for _, artifact, _ in verdicts for path in (artifact.path, *artifact.files)}
        files |= {finding.path for verdict in verdicts for finding in verdict.findings}
        before, self._covered = self._covered, {os.path.join(self.root, path) for path in files}
        return Rechecked(verdicts, before | self._covered)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass
