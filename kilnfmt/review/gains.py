"""What a change lets an artifact do that it could not do before."""

from functools import cached_property

from kilnfmt.core.model import SERVER, Artifact, Source
from kilnfmt.core.project import Project
from kilnfmt.review.capabilities import Capability
from kilnfmt.review.endpoints import command_line, remote_host
from kilnfmt.review.reach import Reach
from kilnfmt.review.support import review_support
from kilnfmt.trust.digest import Version
from kilnfmt.trust.status import Item, Status


class _Approved:
    """A project as its owner last approved it."""

    def __init__(self, status: Status) -> None:
        self._items: dict[str, list[Item]] = {}
        for item in status.items:
            self._items.setdefault(item.artifact.key, []).append(item)
        self._artifacts: dict[int, Artifact | None] = {}
        self.before, self.now = Reach(status.project, self._with_key), Reach(status.project)

    def artifact(self, item: Item) -> Artifact | None:
        if item.state == "trusted":
            return item.artifact
        if id(item.artifact) not in self._artifacts:
            version = item.approved_version
            self._artifacts[id(item.artifact)] = version and _as_artifact(
                version, item.artifact, item.status.project
            )
        return self._artifacts[id(item.artifact)]

    def _with_key(self, key: str) -> list[Artifact]:
        return [artifact for item in self._items.get(key, ()) if (artifact := self.artifact(item))]


def _as_artifact(version: Version, current: Artifact, project: Project) -> Artifact:
    """As much of an approved version as `Reach` needs. Where in doubt it can do less, so gains show."""
    languages = {source.name: source.language for source in current.sources}
    sources = tuple(
        Source(name, current.path, text, languages.get(name, "python"))
        for name, text in version.code.items()
        if name in languages or name.endswith(".py")
    )
    host = review_support(project)
    calls = host.calls(version.behaviour, current) if host.calls else ()
    return current._replace(behaviour=version.behaviour, sources=sources, calls=calls, problems=())


class Change(Item):
    """An item, with what its present version can do that its approved one could not."""

    def __init__(self, item: Item) -> None:
        super().__init__(item.status, item.artifact, item.state, item.digest, item.record)

    @cached_property
    def gains(self) -> tuple[str, ...]:
        """Kinds of capability, the gravest first. With no approved version that is all that it has."""
        if self.state == "removed" or self.is_stray:
            return ()
        approved = self.status.derived(_Approved)
        earlier = approved.artifact(self) if approved.now.kinds(self.artifact) else None
        return approved.now.gained(self.artifact, approved.before, earlier)

    def place_of(self, kind: str) -> Capability:
        """The nearest place that gives it one of its `gains`."""
        return self.status.derived(_Approved).now.nearest(self.artifact, kind)

    @property
    def launches(self) -> str | None:
        """For an MCP server entry, "runs: COMMAND" or "connects to: HOST"."""
        behaviour = self.artifact.behaviour if self.kind == SERVER else {}
        command, host = command_line(behaviour), remote_host(behaviour)
        return (
            "; ".join(filter(None, [command and f"runs: {command}", host and f"connects to: {host}"])) or None
        )
