"""Tell what was written in this checkout from what came from elsewhere, which is whatever is in doubt.

This only chooses what to show, and approves nothing.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from kilnfmt.core.decoding import as_utf8
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.spelling import read_again
from kilnfmt.core.stored_files import migrated_texts
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.authorship import Authorship
from kilnfmt.trees.base import parent
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.digest import Version, version_of
from kilnfmt.trust.status import Item, by_project

# Of approved versions to compare with, and of edits to metadata to undo. Each of those reads the project.
_MOST_TRIES = 10


def own_work(items: Sequence[Item], *, committed: bool = False) -> list[Item]:
    """Those of `items` that differ from an approved version, or from nothing, only by edits made here."""
    own: list[Item] = []
    arrived: list[Item] = []
    for status, asked in by_project(items).items():
        with suppress(KilnfmtError, OSError):
            judge = _Judge(status.project, [*asked, *status.unapproved], committed)
            arrived += (item for item in status.unapproved if not judge.is_own(item))
            own += filter(judge.is_own, asked)
    # A host's app may edit a tool by copying it, and a copy of what nobody has read is no better.
    copied = {item.digest for item in arrived} | set(map(_likeness, arrived))
    return [item for item in own if (_likeness(item) if item.state == "new" else item.digest) not in copied]


def _likeness(item: Item) -> str:
    code = "".join(version_of(item.artifact).code.values())
    return item.status.project.family_of(item.artifact) or code or item.digest


def _trace(root: str, items: Sequence[Item], committed: bool) -> dict[str, list[bytes | None]]:
    """`Authorship.earlier` for each file, from the repository that really holds it: perhaps a submodule."""
    owners = {path: item.artifact for item in items for path in item.artifact.files}
    earlier: dict[str, list[bytes | None]] = defaultdict(list)
    real = {path: os.path.realpath(os.path.join(root, path)) for path in owners}
    for top, paths in grouped((checkout_around(real[path]), path) for path in owners).items():
        if top is not None:
            names = {path: os.path.relpath(real[path], top).replace(os.sep, "/") for path in paths}
            # A search of the whole repository would read a project's thousands of runs.
            folders = {parent(parent(name)) or name.partition("/")[0] for name in names.values()}
            authorship = Authorship(top, names.values(), folders, committed)
            for path, name in names.items():
                earlier[path] = authorship.earlier(name, owners[path].files[path])
    return earlier


class _Judge:
    def __init__(self, project: Project, items: Sequence[Item], committed: bool) -> None:
        self._project = project
        self._migrated = migrated_texts(project)
        self._undone = cache(self._with_metadata_undone)
        self._metadata = {path for item in items for path in _metadata_files(item.artifact)}
        self._earlier = _trace(project.tree.root or "", items, committed)

    def is_own(self, item: Item) -> bool:
        artifact = item.artifact
        if item.problems or item.is_stray or item.revoked or not any(map(self._earlier.get, artifact.files)):
            return False
        if artifact.key in self._migrated and _has_unread_lines_of(self._migrated[artifact.key], item):
            return False
        store = item.status.store
        standing = item.status.approvals.standing(store.key(artifact))
        digests = [digest for each in standing for digest in each[-_MOST_TRIES:] if digest != item.digest]
        if any(self._is_made_from(artifact, base) for base in map(store.version, digests) if base):
            return True
        # The code of a copy may start from that of its original, but the copy must have been made here.
        code = item.predecessor.version.code if item.predecessor else {}
        return self._is_made_from(artifact, Version("", {}, code))

    def _is_made_from(self, artifact: Artifact, base: Version) -> bool:
        code = version_of(artifact).code
        if base.code.keys() - code.keys():
            return False  # No file is left by which to tell who removed it.
        for source in artifact.sources:
            wanted = base.code.get(source.name)
            if source.pointer or code[source.name] == wanted:
                continue
            if not any(data is None or _is_text(data, wanted) for data in self._earlier[source.path]):
                return False
        return _has_metadata_of(artifact, base) or self._is_metadata_made_from(artifact, base)

    def _is_metadata_made_from(self, artifact: Artifact, base: Version) -> bool:
        """One file may describe several items, of which somebody else has changed only some."""
        histories = [self._earlier[path] for path in _metadata_files(artifact)]
        if all(None in versions for versions in histories):
            return True
        for steps in range(min(max(map(len, histories)), _MOST_TRIES)):
            then = self._undone(steps).get(artifact.path, [])
            if any(each.key == artifact.key and _has_metadata_of(each, base) for each in then):
                return True
            # It was added to the file here, unless it is another item under a new name.
            if then and all(each.key != artifact.key and self._project.with_key(each.key) for each in then):
                return True
        return False

    def _with_metadata_undone(self, steps: int) -> dict[str, list[Artifact]]:
        """The artifacts in each file, as they were some edits ago."""
        files = {}
        for path in self._metadata:
            if versions := [data for data in self._earlier[path][: steps + 1] if data is not None]:
                files[path] = versions[-1]
        then = read_again(self._project, OverlayTree(self._project.tree, files), self._project.root)
        return grouped((artifact.path, artifact) for artifact in then.artifacts)


def _has_unread_lines_of(texts: Sequence[str], item: Item) -> bool:
    """To git, what `migrate` and `update` bring is an edit like any other."""
    if item.approved_version is None:
        return True
    added = _lines_in(version_of(item.artifact).code.values()) - _lines_in(
        item.approved_version.code.values()
    )
    return not added.isdisjoint(_lines_in(texts))


def _lines_in(texts: Iterable[str]) -> set[str]:
    return {line for text in texts for line in text.splitlines() if line.strip()}


def _metadata_files(artifact: Artifact) -> set[str]:
    return artifact.files.keys() - {source.path for source in artifact.sources if not source.pointer}


def _has_metadata_of(artifact: Artifact, base: Version) -> bool:
    kind, behaviour, code = version_of(artifact)
    is_same = (kind, behaviour) == (base.kind, base.behaviour) and not artifact.problems
    return is_same and all(code[s.name] == base.code.get(s.name) for s in artifact.sources if s.pointer)


def _is_text(data: bytes, text: str | None) -> bool:
    decoded = as_utf8(data).decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return text is not None and decoded == text.removeprefix("\ufeff")
