"""What a change lets an artifact do that it could not do before."""

from collections.abc import Callable, Sequence
from functools import cached_property

from kilnfmt.core.graph import walk
from kilnfmt.core.model import SERVER, Artifact, Source
from kilnfmt.core.project import Project
from kilnfmt.review.capabilities import calls_of, code_kinds, in_order, own_kinds
from kilnfmt.review.endpoints import command_line, remote_host
from kilnfmt.review.support import review_support
from kilnfmt.trust.digest import Version
from kilnfmt.trust.status import Item, Status


class Reach:
    """The kinds of capability that artifacts have or can reach. Reads only the code that it must."""

    def __init__(self, project: Project, with_key: Callable[[str], Sequence[Artifact]] | None = None) -> None:
        self._project, self._with_key = project, with_key or project.with_key
        self._own: dict[int, set[str]] = {}
        self._whole: dict[int, set[str]] = {}

    def kinds(self, start: Artifact) -> set[str]:
        kinds: set[str] = set()
        for artifact in walk([start], self._unexplored_callees):
            if id(artifact) not in self._own:
                self._own[id(artifact)] = own_kinds(self._project, artifact)
            kinds |= self._whole.get(id(artifact), self._own[id(artifact)])
        self._whole[id(start)] = kinds
        return kinds

    def _unexplored_callees(self, artifact: Artifact) -> list[Artifact]:
        keys = () if id(artifact) in self._whole else calls_of(self._project, artifact)
        return [callee for key in keys for callee in self._with_key(key)]

    def gained(self, artifact: Artifact, then: "Reach", earlier: Artifact | None) -> tuple[str, ...]:
        """Code that starts to open sockets itself gains the network, even if a callee already had it."""
        kinds = self.kinds(artifact)
        if earlier is None or not kinds:
            return in_order(kinds)
        return in_order(
            (kinds - then.kinds(earlier))
            | (code_kinds(self._project, artifact) - code_kinds(self._project, earlier))
        )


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
        if self.state == "removed":
            return ()
        approved = self.status.derived(_Approved)
        earlier = approved.artifact(self) if approved.now.kinds(self.artifact) else None
        return approved.now.gained(self.artifact, approved.before, earlier)

    @property
    def launches(self) -> str | None:
        """For an MCP server entry, "runs: COMMAND" or "connects to: HOST"."""
        behaviour = self.artifact.behaviour if self.kind == SERVER else {}
        command, host = command_line(behaviour), remote_host(behaviour)
        return (
            "; ".join(filter(None, [command and f"runs: {command}", host and f"connects to: {host}"])) or None
        )
