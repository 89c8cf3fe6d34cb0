"""How the artifacts of a source differ from those at an earlier commit."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.review.reach import Reach
from kilnfmt.trees.base import Tree
from kilnfmt.trust.digest import digest_of, version_of
from kilnfmt.trust.lineage import Predecessor, by_family, predecessor_of


class Difference(NamedTuple):
    before: Artifact | None
    after: Artifact | None
    gains: tuple[str, ...] = ()
    predecessor: Predecessor | None = None
    """For a new one, that of which it is an edited copy."""


def paired_with_base(
    projects: Sequence[Project], at_base: Sequence[Project], tree: Tree, base: Tree
) -> list[tuple[Project, Project]]:
    """Each project as it was and as it is. Where it is on one side only, the other is empty."""
    earlier = {(project.format.name, project.root): project for project in at_base}
    pairs = [(earlier.pop((now.format.name, now.root), _emptied(now, base)), now) for now in projects]
    return pairs + [(gone, _emptied(gone, tree)) for gone in earlier.values()]


def with_earlier(
    projects: Sequence[Project], at_base: Sequence[Project]
) -> Iterator[tuple[Project | None, Project]]:
    """Each project that can have tasks, after what it was. One whose folder has moved is known by its id."""

    def identity(project: Project) -> tuple[str, str | None]:
        return project.format.name, project.format.identify and project.format.identify(project)

    earlier = {(project.format.name, project.root): project for project in at_base}
    pairs = [(earlier.pop((now.format.name, now.root), None), now) for now in projects]
    moved = {identity(project): project for project in earlier.values()}
    for before, now in pairs:
        if now.format.run_configs:
            yield before or (moved.get(identity(now)) if identity(now)[1] else None), now


def changes(before: Project, after: Project) -> Iterator[Difference]:
    """What is new, changed or removed. As for approvals, a cosmetic change is none."""
    then, now = Reach(before), Reach(after)
    at_path = {(old.kind, old.path): old for old in before.artifacts if not after.with_key(old.key)}
    matched = set()
    gone = by_family(
        after, filter(None, (_as_it_was(before, a) for a in before.artifacts if not after.with_key(a.key)))
    )
    for artifact in after.artifacts:
        digest = digest_of(artifact)
        namesakes = sorted(before.with_key(artifact.key), key=lambda old: old.path != artifact.path)
        same = next((old for old in namesakes if digest_of(old) == digest), None)
        old = same or next(iter(namesakes), None)
        if old is None and (artifact.id is None or artifact.folder is not None):
            old = at_path.get((artifact.kind, artifact.path))  # Its id was changed, or cannot be read.
        matched.add(id(old))
        # What cannot be read is never known to be the same. A task's calls lie in another file.
        is_same = same and not artifact.problems
        if same and is_same and (artifact.sources or same.calls == artifact.calls):
            continue
        original = None if old else predecessor_of(after, artifact, partial(_as_it_was, before), gone)
        earlier = before.with_key(artifact._replace(id=original.id).key)[0] if original else old
        gained = now.gained(artifact, then, earlier if earlier and not earlier.problems else None)
        if gained or not is_same:
            yield Difference(old, artifact, gained, original)
    yield from (Difference(old, None) for old in before.artifacts if id(old) not in matched)


def _as_it_was(before: Project, artifact: Artifact) -> Predecessor | None:
    readable = (old for old in before.with_key(artifact.key)[:1] if old.id is not None and not old.problems)
    return next((Predecessor(old.id, old.name, version_of(old)) for old in readable), None)


def _emptied(project: Project, tree: Tree) -> Project:
    return Project(project.format._replace(read_related=None), tree, project.root, ())
