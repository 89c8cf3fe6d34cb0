"""The files that an editor has open, and what there is to say of them.

Each file leads to its project as it does in `kilnfmt check FILE`, so the editor's own root plays no part.
"""

import os
from contextlib import suppress
from pathlib import Path

from kilnfmt.core.decoding import Member, Refused, as_utf8, decode_text
from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import Place, everything
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import state_folder
from kilnfmt.core.places import json_line
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import place_of
from kilnfmt.jobs.editor.resident import Resident
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.approvals import Approvals
from kilnfmt.trust.digest import digest_of
from kilnfmt.trust.signing.signers import SIGNERS
from kilnfmt.trust.store import PROJECTS

NOT_APPROVED = "not-approved"
"""Stands where a finding has its rule. It is none: `check` does not ask what is approved."""


def home_of(path: str) -> Place | None:
    """A file that is not saved yet needs a project around it."""
    nearest = path
    while not os.path.lexists(nearest) and nearest != os.path.dirname(nearest):
        nearest = os.path.dirname(nearest)
    place = place_of(nearest)
    if os.path.isdir(nearest) and not place.in_project:
        return None
    inside = os.path.normpath(os.path.join(place.scope, os.path.relpath(path, nearest)))
    return place._replace(scope=inside.replace(os.sep, "/"))


class Workspace:
    """The open files under one root. All paths are from that root."""

    def __init__(self, first: Place) -> None:
        self.root = first.root
        """As the editor spells it."""
        self.texts: dict[str, str] = {}
        path = os.path.join(first.root, first.scope)
        self._resident = Resident(path if os.path.lexists(path) else first.root)
        self._stale: set[str] = set()
        self._edited: set[str] = set()
        self._borne_on: dict[str, set[str]] = {}
        """For each open file, those that its edits have borne on. Only these are shown."""
        self._shown: set[str] = set()
        self._approvals: dict[tuple[str, str], Approvals] = {}
        self._approvals_stamp = _stamp_of_approvals()

    def edit(self, path: str, text: str) -> None:
        self.texts[path] = text
        self._borne_on.setdefault(path, {path})
        self._edited.add(path)

    def close(self, path: str) -> None:
        del self.texts[path], self._borne_on[path]
        self._edited.discard(path)
        self._resident.edit(self._real(path), None)
        self._stale |= self._shown | self.texts.keys()

    def end(self) -> None:
        self._resident.__exit__()

    def look_at_disk(self) -> None:
        """For a save, a `git switch` or an approval. Not every editor would tell of those."""
        approvals_were, self._approvals_stamp = self._approvals_stamp, _stamp_of_approvals()
        if self._resident.poll() or approvals_were != self._approvals_stamp:
            self._approvals.clear()
            self._stale |= self._shown | self.texts.keys()

    def changes(self) -> dict[str, list[Finding]]:
        """All the findings of each file for which they may have changed."""
        edited, self._edited = self._edited, set()
        asked, self._stale = self._stale | edited, set()
        if not asked:
            return {}
        try:
            covered, found = self._check(asked)
        except Exception as error:  # A failure to check is never a pass, nor the end of the server.
            covered = set(self.texts)
            found = [_failure(path, error) for path in covered]
        for path in edited:
            self._borne_on[path] |= covered
        by_path = grouped((finding.path, finding) for finding in found)
        changes = {}
        for path in covered | asked:
            is_wanted = any(path in paths for paths in self._borne_on.values())
            findings = by_path.get(path, []) if is_wanted else []
            if findings or path in self._shown or path in self.texts:
                changes[path] = findings
        self._shown.difference_update(changes)
        self._shown.update(path for path, findings in changes.items() if findings)
        return changes

    def verdicts_on(self, path: str) -> list[Verdict]:
        """Those of the items that have this file, or a finding in it."""
        with suppress(KilnfmtError):  # It is shown among the findings.
            verdicts = self._resident.findings([self._real(path)]).verdicts
            return [v for v in verdicts if path in (*v.artifact.files, *(f.path for f in v.findings))]
        return []

    def text_of(self, path: str) -> str:
        """What the editor holds, or would if it opened the file."""
        if path in self.texts:
            return self.texts[path]
        return as_utf8(self._read(path) or b"").decode(errors="replace")

    def _check(self, paths: set[str]) -> tuple[set[str], list[Finding]]:
        for path in paths & self.texts.keys():
            text = self.texts[path]
            self._resident.edit(self._real(path), None if _is_recoded(self._read(path), text) else text)
        checked = self._resident.findings(list(map(self._real, paths)))
        covered = {os.path.relpath(each, self._real("")).replace(os.sep, "/") for each in checked.covered}
        found = [finding for verdict in checked.verdicts for finding in verdict.findings]
        items = [(project, artifact) for project, artifact, _ in checked.verdicts]
        if not paths & self.texts.keys() <= covered:  # A script that an item starts gets no verdict.
            items += everything(self._resident.projects)
        found += (hint for project, artifact in items for hint in self._hints(project, artifact))
        # Unlike a report, this keeps a general finding at all its places: each file must show its own.
        return covered, list(dict.fromkeys(found))

    def _hints(self, project: Project, artifact: Artifact) -> list[Finding]:
        paths = {artifact.path, *(source.path for source in artifact.sources)} & self.texts.keys()
        if not paths or artifact.within or artifact not in project.with_key(artifact.key):
            return []
        owner, item = project.approved_as(artifact)
        key = owner.format.name, owner.root
        if key not in self._approvals:  # Reading them takes longer the more tools there are.
            self._approvals[key] = Approvals(owner)
        if self._approvals[key].counts(item, digest_of(item)):
            return []
        message = f"this version of {artifact.name} is not approved"
        hint = "save it, then read and approve it in a terminal with `kilnfmt trust`"
        line = json_line(artifact, ()) if artifact.parsed(Member) else 1
        return [Finding(path, line, 1, message, hint, rule=NOT_APPROVED) for path in paths]

    def _real(self, path: str) -> str:
        return os.path.join(self._resident.root, path)

    def _read(self, path: str) -> bytes | None:
        with suppress(KilnfmtError):
            return FolderTree(self.root).read(path)
        return None


def _is_recoded(saved: bytes | None, text: str) -> bool:
    """Whether `text` is only the editor's reading of a file that is not bare UTF-8."""
    try:
        decode_text("", saved or b"")
    except Refused:
        return as_utf8(saved or b"").decode("ascii", "ignore") == text.encode("ascii", "ignore").decode()
    return False


def _stamp_of_approvals() -> dict[Path, int]:
    stamp: dict[Path, int] = {}
    for pattern in (f"{PROJECTS}/*/*.jsonl", f"{SIGNERS}/*"):
        with suppress(OSError):  # One that is being replaced gives another stamp, too.
            stamp |= {path: path.stat().st_mtime_ns for path in Path(state_folder()).glob(pattern)}
    return stamp


def _failure(path: str, error: Exception) -> Finding:
    if not isinstance(error, KilnfmtError):
        error = KilnfmtError(f"kilnfmt itself failed ({type(error).__name__})", "try `kilnfmt check`")
    return Finding(path, 1, 1, error.message, error.hint or "", rule="check-failed")
