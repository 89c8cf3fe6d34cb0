"""The tools that tasks have been given since an earlier commit, and what each can do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kilnfmt.core.graph import grouped, nearest_targets
from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.core.project import Project
from kilnfmt.core.tasks import GivenTool, RunConfig
from kilnfmt.languages.library import DYNAMIC_CODE
from kilnfmt.review.capabilities import REACHED_PER_KIND, Capability, capabilities_in, from_metadata, in_order
from kilnfmt.review.risk import Risk, risk_of
from kilnfmt.review.sentence import sentence
from kilnfmt.review.support import review_support

Misleads = Callable[[Artifact], Sequence[str]]
"""Gives the ways in which an artifact is not what it looks like."""
_Had = set[tuple[str, bool]]
"""Tools by their ids, and whether each was found."""


class Grant(NamedTuple):
    """A tool that a task is newly given, or a run config that cannot be read and so may give any."""

    task: str
    run_config: str
    tool: str | None
    """What the model calls it. None if the run config cannot be read."""
    tool_id: str | None
    path: str
    line: int
    capabilities: Sequence[Capability]
    misleads: Sequence[str]
    config: RunConfig
    given: GivenTool | None

    @property
    def risk(self) -> Risk:
        return "high" if self.misleads else risk_of(self.capabilities)

    @property
    def kinds(self) -> tuple[str, ...]:
        return in_order(capability.kind for capability in self.capabilities)

    @property
    def summary(self) -> str:
        return sentence(self.capabilities)

    @property
    def default(self) -> bool:
        return self.config.is_default

    @property
    def missing(self) -> bool:
        return self.given is not None and not self.given.found


def grants(before: Project | None, after: Project, misleads: Misleads) -> list[Grant]:
    """In the order of their files."""
    news = list(_newly_given(before, after))
    abilities, found = _Abilities(after, [tool for _, tool in news if tool]), []
    for config, tool in news:
        names, path = (config.task.name, config.file.name), config.file.path
        if tool is None:
            problem = config.file.problems[0]
            unknown = Capability(DYNAMIC_CODE, path, problem.line, f"may give any tool: {problem.message}")
            found.append(Grant(*names, None, None, path, problem.line, [unknown], (), config, None))
        else:
            ways = [way for provider in after.with_key(tool.key or "") for way in misleads(provider)]
            can = abilities.of(config, tool)
            found.append(Grant(*names, tool.name, tool.id, path, tool.line, can, ways, config, tool))
    return found


def _newly_given(before: Project | None, after: Project) -> Iterator[tuple[RunConfig, GivenTool | None]]:
    old, new = _by_task(before.run_configs if before else ()), _by_task(after.run_configs)
    moved = {
        configs[0].task.key: configs for path, configs in old.items() if not _is_same(configs, new.get(path))
    }
    for path, configs in new.items():
        earlier = _Task(old[path] if _is_same(configs, old.get(path)) else moved.get(configs[0].task.key, []))
        for config in configs:
            if config.file.problems:
                yield from () if _content(config) in earlier.unreadable else [(config, None)]
                continue
            had = earlier.baselines(config, before)
            for tool in {tool.id: tool for tool in config.tools}.values():
                if not all((tool.id, True) in tools or (tool.id, tool.found) in tools for tools in had):
                    yield config, tool


def _by_task(configs: Iterable[RunConfig]) -> dict[str, list[RunConfig]]:
    return grouped((config.task.path, config) for config in configs)


def _is_same(configs: Sequence[RunConfig], others: Sequence[RunConfig] | None) -> bool:
    """Whether two tasks at one path are the same. One that cannot be read has no id to say otherwise."""
    return others is not None and len({configs[0].task.id, others[0].task.id} - {None}) < 2


def _content(config: RunConfig) -> bytes | None:
    return config.file.files.get(config.file.path)


class _Task:
    """What a task's run configs gave it before."""

    def __init__(self, configs: Sequence[RunConfig]) -> None:
        self._configs = {(config.file.key, at): config for config in configs for at in (config.file.path, "")}
        self._of_kind: dict[str, _Had] = {}
        for config in configs:
            self._of_kind.setdefault(config.kind, set()).update(_had([config]))
        self._by_default = _had(config for config in configs if config.is_default)
        self.unreadable = {_content(config) for config in configs if config.file.problems} - {None}

    def baselines(self, config: RunConfig, before: Project | None) -> list[_Had]:
        """A tool is no news only if it is in all of these."""
        key = config.file.key
        earlier = self._configs.get((key, config.file.path)) or self._configs.get((key, ""))
        # Trying another model makes a new run config, whose tools the task had already.
        found = [_had([earlier]) if earlier else self._of_kind.get(config.kind, set())]
        if config.is_default and not (earlier and earlier.is_default):
            found.append(self._by_default)
        ran_it = {tool.key for tool in earlier.run_by} if earlier else set()
        if before and any(before.with_key(tool.key) and tool.key not in ran_it for tool in config.run_by):
            found.append(set())  # Whoever may call that tool now reaches all that this gives.
        return found


def _had(configs: Iterable[RunConfig]) -> _Had:
    return {(tool.id, tool.found) for config in configs for tool in config.tools}


class _Abilities:
    """What given tools can do. Only the code that they reach is read."""

    def __init__(self, project: Project, tools: Sequence[GivenTool]) -> None:
        self._project = project
        providers = (provider for tool in tools for provider in project.with_key(tool.key or ""))
        reached = [each for each in project.reach(providers) if not project.format.is_grant(each.kind)]
        self._reached = Project(project.format, project.tree, project.root, reached)
        self._from_host: dict[int, dict[Pointer, list[Capability]]] = {}

    def of(self, config: RunConfig, tool: GivenTool) -> list[Capability]:
        if not tool.found:
            detail = "is not in the project, so it could be anything"
            return [Capability(DYNAMIC_CODE, config.file.path, tool.line, detail)]
        if tool.key is None:
            return self._built_ins(config).get(tool.pointer, [])
        return [
            capability
            for provider in self._project.with_key(tool.key)
            for capability in (*self._own[id(provider)], *self._through_tasks.get(id(provider), ()))
        ]

    @cached_property
    def _own(self) -> dict[int, list[Capability]]:
        return capabilities_in(self._reached)

    @cached_property
    def _through_tasks(self) -> dict[int, list[Capability]]:
        """A task that is used as a tool can use the host's tools too, which are not among its calls."""
        runs: dict[int, list[Capability]] = {}
        for config in self._project.run_configs:
            hosted = self._built_ins(config) if config.run_by else {}
            distinct = {(c.kind, c.detail): (t, c) for t in config.tools for c in hosted.get(t.pointer, ())}
            for runner in config.run_by:
                passed = (can._replace(via=(runner.name, tool.name)) for tool, can in distinct.values())
                runs.setdefault(id(runner), []).extend(passed)
        runners = [artifact for artifact in self._reached.artifacts if runs.get(id(artifact))]
        nearest = nearest_targets(runners, self._reached.callers, REACHED_PER_KIND)
        return {key: [can for runner in found for can in runs[id(runner)]] for key, found in nearest.items()}

    def _built_ins(self, config: RunConfig) -> dict[Pointer, list[Capability]]:
        if id(config) not in self._from_host:
            found = self._from_host[id(config)] = {}
            lines = {tool.pointer: tool.line for tool in config.tools}
            uses = review_support(self._project).metadata_uses
            for use in uses(config.file.kind, config.file.fields) if uses else ():
                if use.pointer in lines:
                    capability = from_metadata(use._replace(via=()), config.file.path, lines[use.pointer])
                    found.setdefault(use.pointer, []).append(capability)
        return self._from_host[id(config)]
