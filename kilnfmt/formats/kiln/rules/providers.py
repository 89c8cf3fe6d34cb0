"""What the provider of a model refuses, or is shown wrongly, of tools that Kiln accepts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

from kilnfmt import limits
from kilnfmt.check.rule import project_rule
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact
from kilnfmt.core.places import at_json
from kilnfmt.core.project import Project
from kilnfmt.core.wording import first_few
from kilnfmt.formats.kiln.providers import table
from kilnfmt.formats.kiln.providers.flaws import Spot, description_flaws, schema_flaws
from kilnfmt.formats.kiln.providers.routes import providers_of
from kilnfmt.formats.kiln.read.children import text_at
from kilnfmt.formats.kiln.read.references import offered_tools, task_schema
from kilnfmt.formats.kiln.rules.project import Found
from kilnfmt.formats.kiln.rules.project_examples import given, taking

_KINDS = ("code_tool", "run_config", "tool_server")
_TASK = ("properties", "task_id")
_TOOL_NAME = re.compile("[a-zA-Z0-9_-]+")


class _Flawed(NamedTuple):
    artifact: Artifact
    spots: list[Spot]
    """With pointers into the artifact's file."""
    sent: Mapping[str, Sequence[str]]
    """For each provider that gets it, the names of the run configs that send it there."""


# Two rules share the search, and a check of what is staged applies them twice.
_SEARCHED: WeakKeyDictionary[Project, list[_Flawed]] = WeakKeyDictionary()


@project_rule(
    "error",
    _KINDS,
    before=given(taking({"type": "array"}), model_provider_name="openai"),
    after=given(taking({"type": "array", "items": {"type": "string"}}), model_provider_name="openai"),
)
def refused_by_provider(project: Project, settings: Settings) -> Found:
    """Kiln accepts a tool, but the provider of a model refuses every request that offers it.

    OpenAI refuses an array with no `items`, for one, and Anthropic a parameter with a space in its name. It
    is an error if a run config gives the tool to such a provider. If none does, or if the refusal is only
    likely, it is a warning. The manual's page on Kiln lists what each provider refuses.
    """
    for artifact, spots, sent in _flawed(project):
        refused = [spot for spot in spots if spot.flaw.refused or spot.flaw.doubted]
        refused.sort(key=lambda spot: sent.keys().isdisjoint(spot.flaw.refused))
        yield from ((artifact, _finding(artifact, spot, sent)) for spot in refused[: limits.REPEATS])


@project_rule(
    "warning",
    _KINDS,
    before=taking({"enum": ["cm", "inch"]}),
    after=taking({"type": "string", "enum": ["cm", "inch"]}),
)
def altered_for_provider(project: Project, settings: Settings) -> Found:
    """Gemini is shown another schema than the one in the file.

    LiteLLM rewrites it on the way, and makes an object of whatever has no `type`. Kiln holds the model's
    arguments to the original, and ends the run if they do not fit. Values that are merely left out, as
    those of an integer `enum` are, are reported only if a run config gives the tool to Gemini.
    """
    for artifact, spots, sent in _flawed(project):
        altered = (spot for spot in spots if not (spot.flaw.refused or spot.flaw.doubted))
        told = (spot for spot in altered if table.GEMINI in sent or not spot.flaw.is_slight)
        yield from ((artifact, _finding(artifact, spot, sent)) for spot in islice(told, limits.REPEATS))


def _finding(artifact: Artifact, spot: Spot, sent: Mapping[str, Sequence[str]]) -> Finding:
    configs = [name for provider in spot.flaw.refused for name in sent.get(provider, ())]
    users = f", as with the run config{'s' * (len(configs) > 1)} {first_few(configs, 3)}"
    message = spot.told(users * bool(configs))
    return at_json(artifact, spot.pointer, message, spot.flaw.hint, key=True).as_warning(not configs)


def _flawed(project: Project) -> list[_Flawed]:
    if project not in _SEARCHED:
        _SEARCHED[project] = list(_search(project))
    return _SEARCHED[project]


def _search(project: Project) -> Iterator[_Flawed]:
    sent: dict[str, dict[str, list[str]]] = {}
    for config in (related for related in project.related if related.kind == "run_config"):
        providers = providers_of(project, config)
        if spots := list(_in_run_config(config)):
            yield _Flawed(config, spots, {provider: [config.name] for provider in providers})
        for key in {tool.key or f"{tool.family}_config:{tool.target}" for _, tool in offered_tools(config)}:
            by_provider = sent.setdefault(key, {})
            for provider in providers:
                by_provider.setdefault(provider, []).append(config.name)
    for artifact in (*project.artifacts, *project.related):
        if (not artifact.archived or artifact.key in sent) and (spots := _in_tool(project, artifact)):
            yield _Flawed(artifact, spots, sent.get(artifact.key, {}))


def _in_run_config(config: Artifact) -> Iterator[Spot]:
    tools = offered_tools(config)
    for pointer, tool in tools:
        if tool.family == "mcp" and (name := tool.name):
            if not _TOOL_NAME.fullmatch(name):
                yield Spot(table.TOOL_NAME, pointer, f"`{name[:200]}`")
            elif len(name) > table.NAME_LENGTH:
                yield Spot(table.LONG_TOOL_NAME, pointer, f"`{name[:200]}`")
    # All skills together are one tool.
    count = len({"skill" if tool.family == "skill" else tool for _, tool in tools})
    if count > table.OPENAI_TOOLS:
        flaw = table.VERY_MANY_TOOLS if count > table.GEMINI_TOOLS else table.MANY_TOOLS
        yield Spot(flaw, tools[0][0][:-1], f"{count:,}")


def _in_tool(project: Project, artifact: Artifact) -> list[Spot]:
    if artifact.kind == "tool_server" and text_at(artifact.data, "type") == "kiln_task":
        # The schema is a string in the task's file.
        return [
            Spot(flaw._replace(problem=f"in the input of its task, {flaw.problem}"), _TASK, subject)
            for flaw, _, subject in schema_flaws(task_schema(project, artifact))
        ]
    if artifact.kind not in ("code_tool", "rag_config"):
        return []
    described = description_flaws(text_at(artifact.data, "tool_description") or "")
    return _under("parameters_schema", schema_flaws(artifact.schema)) + _under("tool_description", described)


def _under(key: str, spots: list[Spot]) -> list[Spot]:
    return [spot._replace(pointer=(key, *spot.pointer)) for spot in spots]
