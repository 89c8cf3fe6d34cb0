"""What an artifact can do, by itself and through all that it may call."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from kilnfmt.core.decoding import conflict_in, split_lines
from kilnfmt.core.graph import Held, pass_to_callers, walk
from kilnfmt.core.model import REACHED_CODE, SERVERS, Artifact, Problem, Source
from kilnfmt.core.places import at_code, json_line, lines_of, text_of
from kilnfmt.core.project import Project
from kilnfmt.languages.library import DYNAMIC_CODE, KINDS
from kilnfmt.review.endpoints import server_uses
from kilnfmt.review.facts import CONFLICT, FACTS, IN_CONFLICT, Flow
from kilnfmt.review.kept import Reading, kept_uses, read_ahead
from kilnfmt.review.risk import DEAD_PREFIX, FACT_FACTORS, AnyUse, risk_factor_of, risk_factors_of
from kilnfmt.review.support import CodeUse, Entry, Linked, MetadataUse, ReviewSupport, review_support

# Of what an artifact reaches, this many places of each kind are named, nearest first. With no limit,
# a project whose tools all call each other would get a report that grows with the square of its size.
REACHED_PER_KIND = 20
# Of its own, this many of each kind. Finding the place of each takes a pass over its file.
OWN_PER_KIND = 100
_STEP_CHARACTERS = 120
# Each holds all of a project's syntax trees. A review with a base works on two at a time.
_LINKED_PROJECTS = 4


class Capability(NamedTuple):
    """A place that gives a kind of capability, or one of the `FACTS` about what is done with it."""

    kind: str
    path: str
    line: int
    detail: str
    via: tuple[str, ...] = ()
    """The names along the calls that lead to it, its owner last. Empty for the artifact's own."""
    source: Source | None = None
    source_line: int = 0
    """The line within `source`, which differs from `line` for code inside a JSON string."""
    words: str = ""
    flow: Flow | None = None
    unreached: str = ""


def in_order(kinds: Iterable[str]) -> tuple[str, ...]:
    """Each kind of capability once, the gravest first."""
    present = {kind.removeprefix(DEAD_PREFIX) for kind in kinds}.difference(FACTS, FACT_FACTORS)
    return (*(kind for kind in KINDS if kind in present), *sorted(present.difference(KINDS)))


def calls_of(project: Project, artifact: Artifact) -> tuple[str, ...]:
    """The keys of the artifacts whose capabilities it can use."""
    return () if artifact.kind in review_support(project).loaded_together else artifact.calls


def callees_of(project: Project, artifact: Artifact) -> list[Artifact]:
    return project.callees(artifact) if calls_of(project, artifact) else []


def callers_of(project: Project, artifact: Artifact) -> list[Artifact]:
    return [caller for caller in project.callers(artifact) if calls_of(project, caller)]


def code_kinds(project: Project, artifact: Artifact) -> set[str]:
    return {use.kind for _, use in code_uses_in(project, artifact)}.difference(FACTS)


def own_uses(project: Project, artifact: Artifact) -> list[CodeUse | MetadataUse]:
    """Needs none of the artifact's files, so it also serves for a version from the trust store.

    But a tool that is only a part of a file is followed into the project's other files, and each of its
    uses has its `source`.
    """
    return [*(use for _, use in code_uses_in(project, artifact)), *_metadata_uses(project, artifact)]


def linked_code(project: Project) -> Linked | None:
    make = review_support(project).linked
    return _linked(make, project) if make else None


@lru_cache(maxsize=_LINKED_PROJECTS)
def _linked(make: Callable[[Project], Linked], project: Project) -> Linked:
    return make(project)


def code_uses_in(project: Project, artifact: Artifact) -> Iterable[tuple[Source, CodeUse]]:
    if artifact.within and (linked := linked_code(project)):
        return _with_sources(linked.of_part(artifact))
    return code_uses(review_support(project), artifact)


def _with_sources(uses: Iterable[CodeUse]) -> list[tuple[Source, CodeUse]]:
    return [(use.source, _as_conflict(use, use.source)) for use in uses if use.source]


def _as_conflict(use: CodeUse, source: Source) -> CodeUse:
    """For a tool in a file with a merge conflict. What the sides can do is shown with that file."""
    if use.kind == DYNAMIC_CODE and "not parse" in use.detail and conflict_in(source.path, source.text):
        return use._replace(kind=CONFLICT, words=IN_CONFLICT)
    return use


def own_risk_factors(project: Project, artifact: Artifact) -> set[str]:
    """Its own kinds of capability, and what else bears on its risk."""
    return risk_factors_of([*own_uses(project, artifact), *map(_from_problem, artifact.problems)])


def _from_problem(problem: Problem) -> Capability:
    if problem.rule == "conflict-markers":
        return Capability(CONFLICT, problem.path, problem.line, "git's conflict markers", words=IN_CONFLICT)
    return Capability(DYNAMIC_CODE, problem.path, problem.line, "cannot be read, so it could do anything")


def own_capabilities(
    project: Project, artifact: Artifact, only: Callable[[CodeUse | MetadataUse], bool] = lambda _: True
) -> list[Capability]:
    return _capabilities(project, artifact, code_uses_in(project, artifact), only)


def _capabilities(
    project: Project,
    artifact: Artifact,
    uses: Iterable[tuple[Source, CodeUse]],
    only: Callable[[CodeUse | MetadataUse], bool] = lambda _: True,
) -> list[Capability]:
    found = list(map(_from_problem, artifact.problems))
    listed: Counter[object] = Counter()

    def has_room(use: CodeUse | MetadataUse) -> bool:
        if not only(use):
            return False
        group = _limit_group(use)
        listed[group] += 1
        return listed[group] <= OWN_PER_KIND

    for source, use in uses:
        if has_room(use):
            found.append(_from_code(use, artifact, source))
    for setting in _metadata_uses(project, artifact):
        if has_room(setting):
            path, line = _place(project, artifact, setting)
            found.append(from_metadata(setting, path, line))
    return found


def _from_code(use: CodeUse, artifact: Artifact, source: Source) -> Capability:
    line = at_code(artifact, source, (use.line, use.column, 1), "").line
    return Capability(
        use.kind, source.path, line, use.detail, (), source, use.line, use.words, use.flow, use.unreached
    )


def from_metadata(use: MetadataUse, path: str, line: int) -> Capability:
    return Capability(use.kind, path, line, use.detail, use.via, words=use.words, flow=use.flow)


def _limit_group(use: AnyUse) -> tuple[str, str | None, str]:
    """Limits hold for each group, so that no number of harmless facts can push out a grave one."""
    return use.kind, risk_factor_of(use), use.unreached


def capabilities_in(project: Project, shown: Sequence[Artifact] | None = None) -> dict[int, list[Capability]]:
    """The capabilities of each artifact that is `shown`, or else of all, its own first, by its `id()`.

    A file does not repeat what the tools that are shown with it account for.
    """
    artifacts = project.artifacts if shown is None else _with_callees(project, shown)
    found = _own_of_each(project, artifacts)
    callers = {id(each): [c for c in callers_of(project, each) if id(c) in found] for each in artifacts}
    own = [Held(artifact, each) for artifact in artifacts for each in found[id(artifact)]]
    # Nearer ones come first, so each way is one name longer than one that is known already.
    ways = {held: held.fact.via for held in own}
    for held in pass_to_callers(own, lambda callee: callers[id(callee)], REACHED_PER_KIND, _limit_group):
        assert held.source
        ways[held] = (held.source.node.name, *ways[held.source])
        found[id(held.node)].append(held.fact._replace(via=ways[held]))
    return found


def _with_callees(project: Project, artifacts: Sequence[Artifact]) -> list[Artifact]:
    """In the project's order."""
    reached = {id(each) for each in walk(artifacts, lambda caller: callees_of(project, caller))}
    return [artifact for artifact in project.artifacts if id(artifact) in reached]


def _own_of_each(project: Project, artifacts: Sequence[Artifact]) -> dict[int, list[Capability]]:
    files = [each for each in artifacts if not each.within]
    linked = linked_code(project)
    apart = linked.of_files(files, [each for each in artifacts if each.within]) if linked else {}
    analyse(project, [each for each in files if each.key not in apart])
    found = {}
    for artifact in artifacts:
        uses = (
            _with_sources(apart[artifact.key]) if artifact.key in apart else code_uses_in(project, artifact)
        )
        found[id(artifact)] = _capabilities(project, artifact, uses)
    return found


def _place(project: Project, artifact: Artifact, use: MetadataUse) -> tuple[str, int]:
    if use.beside:
        path = next(path for path in artifact.files if path.endswith(use.beside))
        return path, _line_of_key(text_of(artifact, path), str(use.pointer[0]))
    in_file = review_support(project).in_file
    return artifact.path, json_line(artifact, in_file(artifact, use.pointer) if in_file else use.pointer)


def _line_of_key(settings: str, key: str) -> int:
    for number, line in enumerate(split_lines(settings), 1):
        if line.lstrip(" \t\"'").startswith(key):
            return number
    return 1


def analyse(project: Project, artifacts: Sequence[Artifact], *, only_kept: bool = False) -> None:
    """Get ready for questions about these and all that they may call: from the cache, or on all cores.

    They may be earlier versions of the project's own. `only_kept` puts off the files that the cache lacks.
    """
    support = review_support(project)
    if (parts := [each for each in artifacts if each.within]) and (linked := linked_code(project)):
        linked.follow(parts)
    reached = walk(artifacts, lambda caller: callees_of(project, caller))
    readings = (reading for artifact in reached for _, reading in _readings(support, artifact))
    read_ahead((each for each in readings if each.language not in support.readers), only_kept=only_kept)


def code_uses(support: ReviewSupport, artifact: Artifact) -> Iterator[tuple[Source, CodeUse]]:
    for source, reading in _readings(support, artifact):
        reader = support.readers.get(source.language)
        for use in reader(source.text) if reader else kept_uses(reading):
            yield source, use


def _readings(support: ReviewSupport, artifact: Artifact) -> Iterator[tuple[Source, Reading]]:
    provided = frozenset(support.modules.get(artifact.kind, ())) | _own_modules(artifact)
    if support.own_modules:
        provided = provided.union(support.own_modules(artifact))
    entry = _entry(support, artifact)
    for source in artifact.sources:
        yield (
            source,
            Reading(source.language, source.text, support.names.get(source.language), provided, entry),
        )


def _own_modules(artifact: Artifact) -> set[str]:
    """The names by which the artifact's files can import each other."""
    modules: set[str] = set()
    if len(artifact.sources) > 1:
        for source in artifact.sources:
            # A file is named by its path, and may be imported from any folder on the way.
            modules.update(source.name.removesuffix(".py").split("/"))
    return modules


def _entry(support: ReviewSupport, artifact: Artifact) -> Entry:
    if artifact.kind in REACHED_CODE and not support.linked:
        return Entry(decorator="tool")  # As the MCP libraries mark what the model may call.
    return support.entry(artifact) if support.entry and artifact.sources else Entry()


def _metadata_uses(project: Project, artifact: Artifact) -> list[MetadataUse]:
    uses = list(server_uses(artifact.behaviour)) if artifact.kind in SERVERS else []
    if of_host := review_support(project).metadata_uses:
        uses += of_host(artifact.kind, artifact.behaviour)
    return uses


class FlowStep(NamedTuple):
    line: int
    """In the file. For code inside a JSON string, that is the same for every step."""
    code_line: int
    code: str
    path: str


class ValueFlow(NamedTuple):
    """A flow as a reader sees it: each step, with its line and its code."""

    origin: str
    """One of "argument", "reply", "environment" and "file"."""
    sink: str
    """One of "shell", "eval", "sql", "path", "host", "format-string", "$ref", "network" and "model"."""
    name: str
    detail: str
    path: str
    line: int
    is_grave: bool
    via: tuple[str, ...]
    steps: tuple[FlowStep, ...]
    unreached: str = ""


def value_flow(fact: Capability, flow: Flow) -> ValueFlow:
    steps = tuple(_steps(fact, flow))
    what = flow.origin, flow.sink, flow.name, fact.detail
    return ValueFlow(*what, fact.path, fact.line, flow.is_grave, fact.via, steps, fact.unreached)


def _steps(fact: Capability, flow: Flow) -> Iterator[FlowStep]:
    for number, source in zip(flow.lines, flow.sources or repeat(fact.source), strict=False):
        lines = lines_of(source.text) if source else []
        if source and 0 < number <= len(lines):
            yield FlowStep(
                fact.line if source.pointer else number, number, _clipped(lines[number - 1]), source.path
            )


def _clipped(line: str) -> str:
    line = line[:10_000].strip()
    return line if len(line) <= _STEP_CHARACTERS else f"{line[: _STEP_CHARACTERS - 3]}..."
