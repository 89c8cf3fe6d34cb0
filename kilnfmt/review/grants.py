"""The tools that tasks have been given since an earlier commit, and what each can do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kilnfmt.core.graph import grouped, nearest_targets
from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.core.project import GivenTool, Project, RunConfig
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
    abilities = _Abilities(after, [tool for _, tool in news if tool])
    found = []
    for config, tool in news:
        if tool is None:
            found.append(_unreadable_grant(config))
            continue
        grant = Grant(
            task=config.task.name,
            run_config=config.file.name,
            tool=tool.name,
            tool_id=tool.id,
            path=config.file.path,
            line=tool.line,
            capabilities=abilities.of(config, tool),
            misleads=[way for provider in after.with_key(tool.key or "") for way in misleads(provider)],
            config=config,
            given=tool,
        )
        found.append(grant)
    return found


def newly_given_keys(before: Project | None, after: Project) -> set[str]:
    """Those of the artifacts that `grants` asks about."""
    return {tool.key for _, tool in _newly_given(before, after) if tool and tool.key}


def _unreadable_grant(config: RunConfig) -> Grant:
    path = config.file.path
    problem = config.file.problems[0]
    return Grant(
        task=config.task.name,
        run_config=config.file.name,
        tool=None,
        tool_id=None,
        path=path,
        line=problem.line,
        capabilities=[Capability(DYNAMIC_CODE, path, problem.line, f"may give any tool: {problem.message}")],
        misleads=(),
        config=config,
        given=None,
    )


def _newly_given(before: Project | None, after: Project) -> Iterator[tuple[RunConfig, GivenTool | None]]:
    """With no tool, a run config that has changed and cannot be read."""
    old = _by_task(before.run_configs if before else ())
    new = _by_task(after.run_configs)
    moved = {
        configs[0].task.key: configs for path, configs in old.items() if not _is_same(configs, new.get(path))
    }
    for path, configs in new.items():
        has_stayed = _is_same(configs, old.get(path))
        earlier = _EarlierTask(old[path] if has_stayed else moved.get(configs[0].task.key, []))
        for config in configs:
            if not config.file.problems:
                for tool in earlier.new_tools(config, before):
                    yield config, tool
            elif _content(config) not in earlier.unreadable:
                yield config, None


def _by_task(configs: Iterable[RunConfig]) -> dict[str, list[RunConfig]]:
    return grouped((config.task.path, config) for config in configs)


def _is_same(configs: Sequence[RunConfig], others: Sequence[RunConfig] | None) -> bool:
    """Whether two tasks at one path are the same. One that cannot be read has no id to say otherwise."""
    return others is not None and len({configs[0].task.id, others[0].task.id} - {None}) < 2


def _content(config: RunConfig) -> bytes | None:
    return config.file.files.get(config.file.path)


class _EarlierTask:
    """What a task's run configs gave it before."""

    def __init__(self, configs: Sequence[RunConfig]) -> None:
        self._configs = {(config.file.key, at): config for config in configs for at in (config.file.path, "")}
        self._of_kind: dict[str, _Had] = {}
        for config in configs:
            self._of_kind.setdefault(config.kind, set()).update(_had([config]))
        self._by_default = _had(config for config in configs if config.is_default)
        self.unreadable = {_content(config) for config in configs if config.file.problems} - {None}

    def new_tools(self, config: RunConfig, before: Project | None) -> Iterator[GivenTool]:
        """One that was missing and has now arrived is new too."""
        baselines = self._baselines(config, before)
        for tool in {tool.id: tool for tool in config.tools}.values():
            if not all((tool.id, True) in had or (tool.id, tool.found) in had for had in baselines):
                yield tool

    def _baselines(self, config: RunConfig, before: Project | None) -> list[_Had]:
        """A tool is no news only if it is in all of these."""
        key = config.file.key
        earlier = self._configs.get((key, config.file.path)) or self._configs.get((key, ""))
        # Trying another model makes a new run config, whose tools the task had already.
        found = [_had([earlier]) if earlier else self._of_kind.get(config.kind, set())]
        if config.is_default and not (earlier and earlier.is_default):
            found.append(self._by_default)
        if before and _has_new_runner(config, earlier, before):
            found.append(set())  # Whoever may call that tool now reaches all that this gives.
        return found


def _has_new_runner(config: RunConfig, earlier: RunConfig | None, before: Project) -> bool:
    """Whether a task tool that was there before has been pointed at this run config."""
    ran_it = {tool.key for tool in earlier.run_by} if earlier else set()
    return any(before.with_key(tool.key) and tool.key not in ran_it for tool in config.run_by)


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
        hosted: dict[int, list[Capability]] = {}
        for config in self._project.run_configs:
            for runner in config.run_by:
                hosted.setdefault(id(runner), []).extend(self._hosted_through(runner, config))
        runners = [artifact for artifact in self._reached.artifacts if hosted.get(id(artifact))]
        nearest = nearest_targets(runners, self._reached.callers, REACHED_PER_KIND)
        return {
            key: [each for runner in found for each in hosted[id(runner)]] for key, found in nearest.items()
        }

    def _hosted_through(self, runner: Artifact, config: RunConfig) -> list[Capability]:
        """What the host's tools in a run config can do, each once."""
        distinct = {}
        for tool in config.tools:
            for capability in self._built_ins(config).get(tool.pointer, ()):
                distinct[capability.kind, capability.detail] = capability._replace(
                    via=(runner.name, tool.name)
                )
        return list(distinct.values())

    def _built_ins(self, config: RunConfig) -> dict[Pointer, list[Capability]]:
        if id(config) not in self._from_host:
            self._from_host[id(config)] = self._read_built_ins(config)
        return self._from_host[id(config)]

    def _read_built_ins(self, config: RunConfig) -> dict[Pointer, list[Capability]]:
        metadata_uses = review_support(self._project).metadata_uses
        if metadata_uses is None:
            return {}
        lines = {tool.pointer: tool.line for tool in config.tools}
        return grouped(
            (use.pointer, from_metadata(use._replace(via=()), config.file.path, lines[use.pointer]))
            for use in metadata_uses(config.file.kind, config.file.fields)
            if use.pointer in lines
        )
