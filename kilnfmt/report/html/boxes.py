"""Choose what the page's graph shows: tasks, their run configs, and who may call whom."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from unicodedata import east_asian_width

from kilnfmt.core.graph import grouped
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.tasks import GivenTool, RunConfig
from kilnfmt.formats.registry import label_of
from kilnfmt.report.review import config_kind, riskiest
from kilnfmt.report.terminal import display_width, visible
from kilnfmt.review.capabilities import callees_of, callers_of
from kilnfmt.review.model import Review, ReviewedItem

# A picture with more than this cannot be read, so the riskiest part is drawn.
GRAPH_BOXES, GRAPH_ARROWS = 60, 150
_LABEL, _END = 20, 6


class Box(NamedTuple):
    name: str
    note: str
    item: int | None
    """Its index among the review's items; None for anything else."""
    style: str = "outside"
    x: float = 0
    y: float = 0

    @property
    def label(self) -> str:
        """A long name loses its middle, since similar names often differ only at the end."""
        name = visible(
            self.name if len(self.name) < 4 * _LABEL else self.name[: 2 * _LABEL] + self.name[-_LABEL:]
        )
        if display_width(name) <= _LABEL:
            return name
        step = 1 + any(east_asian_width(character) in "WF" for character in name)
        return f"{name[: (_LABEL - _END - 2) // step]}\N{HORIZONTAL ELLIPSIS}{name[-(_END // step) :]}"


_Thing = Artifact | RunConfig | Box
"""A box stands for what has no file of its own."""
_Call = tuple[_Thing, _Thing]


def gather(review: Review) -> tuple[list[Box], dict[tuple[int, int], bool], bool]:
    """The boxes, the arrows with whether each is a new grant, and whether that is all."""
    drawing = _Drawing(review)
    projects = {id(config): project for project in review.projects for config in project.run_configs}
    # Either could fill the picture, and leave no room for the items.
    share = GRAPH_BOXES // 2
    for grant in riskiest(review.grants):
        calls = drawing.giving(projects[id(grant.config)], grant.config, grant.given, grant.risk)
        drawing.add(calls, share, is_new=True)
    for config in drawing.configs if review.base is None else ():
        for tool in (tool for tool in config.tools if tool.key is None):
            drawing.add(drawing.giving(projects[id(config)], config, tool), share)
    for item in review.artifacts:
        if item.state != "removed" and not item.artifact.part_of:
            drawing.add_item(item)
    return drawing.boxes, drawing.arrows, drawing.is_whole


class _Drawing:
    def __init__(self, review: Review) -> None:
        self.boxes: list[Box] = []
        self.arrows: dict[tuple[int, int], bool] = {}
        self.is_whole = True
        self._slots: dict[object, int] = {}
        self._styles: dict[int, str] = {}
        self._items = {id(item.artifact): (n, item.risk) for n, item in enumerate(review.artifacts)}
        self._tasks = {id(task) for project in review.projects for task in project.tasks}
        granting = {id(grant.config) for grant in review.grants}

        def likeness(config: RunConfig) -> object:
            is_special = id(config) in granting or config.run_by or config.is_default
            tools = frozenset(tool.id for tool in config.tools)
            return id(config) if is_special else (id(config.task), config.kind, tools)

        # Each model that is tried makes another run config with the same tools. One box stands for them all.
        every = [(project, config) for project in review.projects for config in project.run_configs]
        alike = grouped((likeness(config), config) for _, config in every)
        self.configs = [configs[0] for configs in alike.values()]
        self._copies = {id(configs[0]): len(configs) - 1 for configs in alike.values()}
        self._givers = grouped(
            ((id(project), key), config)
            for project, config in every
            if id(config) in self._copies
            for key in {tool.key for tool in config.tools if tool.key}
        )

    def giving(
        self, project: Project, config: RunConfig, tool: GivenTool | None, style: str = "outside"
    ) -> list[_Call]:
        given: Sequence[_Thing]
        if tool is None:
            given = [Box("unknown tools", "cannot be read", None, style)]
        elif tool.key:
            given = providers = project.with_key(tool.key)
            self._styles |= {id(provider): style for provider in providers}
        else:
            given = [Box(tool.name, tool.kind if tool.found else "missing", None, style)]
        return [(config.task, config), *((config, thing) for thing in given)]

    def add_item(self, item: ReviewedItem) -> None:
        if len(self.boxes) >= GRAPH_BOXES and id(item.artifact) not in self._slots:
            self.is_whole = False
            return
        self._slot(item.artifact)
        self.add(self._calls_around(item), GRAPH_BOXES)

    def add(self, calls: Iterable[_Call], room: int, *, is_new: bool = False) -> None:
        for caller, callee in calls:
            is_drawn = _key(caller) in self._slots and _key(callee) in self._slots
            if (len(self.boxes) > room and not is_drawn) or len(self.arrows) >= GRAPH_ARROWS:
                self.is_whole = False
                continue
            arrow = self._slot(caller), self._slot(callee)
            self.arrows.setdefault(arrow, is_new and isinstance(caller, RunConfig))

    def _calls_around(self, item: ReviewedItem) -> Iterator[_Call]:
        artifact, project = item.artifact, item.status.project
        callees = callees_of(project, artifact)
        named = {callee.name for callee in callees}
        built_in = (c.via[0] for c in item.capabilities if len(c.via) == 1 and c.path == artifact.path)
        # A task that is used as a tool makes its calls through its run config.
        called: Sequence[_Thing] = project.runs(artifact) or callees
        yield from ((artifact, callee) for callee in called)
        yield from ((artifact, Box(name, "built-in", None)) for name in built_in if name not in named)
        for caller in callers_of(project, artifact):
            if not caller.part_of and not project.runs(caller):
                yield caller, artifact
                # One that has not changed gets no turn of its own, yet says which tasks the change reaches.
                if id(caller) not in self._items:
                    yield from self._givers_of(project, caller)
        yield from self._givers_of(project, artifact)

    def _givers_of(self, project: Project, artifact: Artifact) -> Iterator[_Call]:
        for config in self._givers.get((id(project), artifact.key), ()):
            yield config.task, config
            yield config, artifact
            yield from ((runner, config) for runner in config.run_by[:GRAPH_BOXES])

    def _slot(self, thing: _Thing) -> int:
        if (key := _key(thing)) not in self._slots:
            self._slots[key] = len(self.boxes)
            self.boxes.append(self._box(thing))
        return self._slots[key]

    def _box(self, thing: _Thing) -> Box:
        if isinstance(thing, Box):
            return thing
        if isinstance(thing, RunConfig):
            copies = self._copies[id(thing)]
            return Box(
                thing.file.name,
                config_kind(thing) + f", {copies:,} more alike" * bool(copies),
                None,
                "config",
            )
        if id(thing) in self._tasks:
            return Box(thing.name, "task", None, "task")
        index, risk = self._items.get(id(thing), (None, self._styles.get(id(thing), "outside")))
        state = ", archived" if thing.archived else ", unchanged" * (index is None)
        return Box(thing.name, label_of(thing.kind) + state, index, risk + " archived" * thing.archived)


def _key(thing: _Thing) -> object:
    return (thing.name, thing.note) if isinstance(thing, Box) else id(thing)
