"""How the artifacts of a source differ from those at an earlier commit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.review.reach import Reach
from kilnfmt.trees.base import Tree
from kilnfmt.trust.digest import digest_of


class Difference(NamedTuple):
    before: Artifact | None
    after: Artifact | None
    gains: tuple[str, ...] = ()


def paired_with_base(
    projects: Sequence[Project], at_base: Sequence[Project], tree: Tree, base: Tree
) -> list[tuple[Project, Project]]:
    """Each project as it was and as it is. Where it is on one side only, the other is empty."""
    earlier = {(project.format.name, project.root): project for project in at_base}
    pairs = [(earlier.pop((now.format.name, now.root), _emptied(now, base)), now) for now in projects]
    return pairs + [(gone, _emptied(gone, tree)) for gone in earlier.values()]


def changes(before: Project, after: Project) -> Iterator[Difference]:
    """What is new, changed or removed. As for approvals, a cosmetic change is none."""
    then, now = Reach(before), Reach(after)
    at_path = {(old.kind, old.path): old for old in before.artifacts if not after.with_key(old.key)}
    matched = set()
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
        gained = now.gained(artifact, then, old if old and not old.problems else None)
        if gained or not is_same:
            yield Difference(old, artifact, gained)
    yield from (Difference(old, None) for old in before.artifacts if id(old) not in matched)


def _emptied(project: Project, tree: Tree) -> Project:
    return Project(project.format._replace(read_related=None), tree, project.root, ())
