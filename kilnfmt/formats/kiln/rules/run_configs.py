"""The run configs with which Kiln does not start a run."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from kilnfmt import limits
from kilnfmt.check.rule import project_rule
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact
from kilnfmt.core.places import at_json
from kilnfmt.core.project import Project
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.kiln.read.children import dig, text_at
from kilnfmt.formats.kiln.read.references import offered_tools, with_parents
from kilnfmt.formats.kiln.rules.examples import tool
from kilnfmt.formats.kiln.rules.project import Found
from kilnfmt.formats.kiln.rules.project_examples import given

_PROPERTIES = "run_config_properties"
_PROVIDER = "model_provider_name"
_MODE = "structured_output_mode"
_FAILS = "every run with this config fails"
_BY_FUNCTION = ("function_calling", "function_calling_weak")
_CHOICES = {
    _MODE: (
        *(*_BY_FUNCTION, "default", "unknown", "json_schema", "json_mode", "json_instructions"),
        *("json_instruction_and_object", "json_custom_instructions"),
    ),
    _PROVIDER: (
        *("openai", "azure_openai", "anthropic", "gemini_api", "vertex", "amazon_bedrock", "openrouter"),
        *("groq", "ollama", "fireworks_ai", "huggingface", "together_ai", "siliconflow_cn", "cerebras"),
        *("docker_model_runner", "featherless_ai", "typesafe", "openai_compatible", "kiln_fine_tune"),
        "kiln_custom_registry",
    ),
}
_HIGHEST = {"temperature": 2, "top_p": 1}
_STRUCTURED = {"output_json_schema": '{"type": "object", "properties": {}}'}


@project_rule(
    "error",
    ("run_config",),
    before=given(tool(), _STRUCTURED, structured_output_mode="function_calling"),
    after=given(tool(), _STRUCTURED, structured_output_mode="json_schema"),
)
def unusable_run_config(project: Project, settings: Settings) -> Found:
    """Kiln refuses a run config before it makes any request.

    A task with an output schema cannot have tools if its answer comes by function calling, as it does in the
    mode `default` with most providers. Each skill must exist and have a name of its own, and no tool beside
    one may be called `skill`. A provider or a mode that is like none that Kiln 1.2.0 knows is a warning.
    """
    for config, task in with_parents(project, "run_config", "task"):
        properties = config.fields.get(_PROPERTIES)
        if isinstance(properties, dict) and properties.get("type", "kiln_agent") == "kiln_agent":
            for found in (
                _in_values(config, properties),
                _in_tools(config, properties, task),
                _in_skills(project, config),
            ):
                yield from ((config, finding) for finding in islice(found, limits.REPEATS))


def _in_values(config: Artifact, properties: dict[str, Any]) -> Iterator[Finding]:
    label = "Kiln refuses to load this file"
    for key, choices in _CHOICES.items():
        if (value := text_at(properties, key)) is not None and value not in choices:
            meant = did_you_mean(value.lower(), choices, 0.75)
            hint = meant or f"unless it is from a later Kiln, use one of {', '.join(choices)}"
            finding = at_json(config, (_PROPERTIES, key), f"Kiln knows no `{key}` {value!r:.60}", hint, label)
            yield finding.as_warning(not meant)
    for key, highest in _HIGHEST.items():
        if isinstance(number := properties.get(key), int | float) and (number < 0 or number > highest):
            message = f"`{key}` must be from 0 to {highest}"
            yield at_json(config, (_PROPERTIES, key), message, "correct the value", label)


def _in_tools(config: Artifact, properties: dict[str, Any], task: Artifact | None) -> Iterator[Finding]:
    tools = offered_tools(config)
    for pointer, entry in tools:
        if entry.family == "unmanaged":
            message = "an unmanaged tool cannot be named in a run config"
            yield at_json(config, pointer, message, "remove it; the calling program supplies it", _FAILS)
    if tools and properties.get(_PROVIDER) == "typesafe":
        message = "TypeSafe's models take no tools or skills"
        yield at_json(
            config, (_PROPERTIES, _PROVIDER), message, "remove them, or use another provider", _FAILS
        )
    elif tools and task and dig(task.data, ("output_json_schema",)):
        yield from _in_output_mode(config, properties)


def _in_output_mode(config: Artifact, properties: dict[str, Any]) -> Iterator[Finding]:
    """For a config that has tools, of a task that has an output schema."""
    mode = properties.get(_MODE) or "unknown"
    is_local = properties.get(_PROVIDER) in ("ollama", "docker_model_runner")
    message = f"Kiln refuses tools where a task's output comes by function calling, as in the mode `{mode}`"
    hint = f'set "{_MODE}" to "json_schema", or another JSON mode'
    if mode in _BY_FUNCTION or (mode == "default" and not is_local):
        yield at_json(config, (_PROPERTIES, _MODE), message, hint, _FAILS)
    elif mode == "unknown":
        yield at_json(config, (_PROPERTIES, _MODE), f"{message} with many models", hint).as_warning()


def _in_skills(project: Project, config: Artifact) -> Iterator[Finding]:
    skills = {entry.target: pointer for pointer, entry in offered_tools(config) if entry.family == "skill"}
    if not skills:
        return
    named: dict[str, str] = {}
    for id, pointer in skills.items():
        if not (found := project.related_with_key(f"skill:{id}")):
            message = f"no skill that can be read has the id {id}"
            yield at_json(config, pointer, message, "remove the entry, or restore the skill", _FAILS)
        elif (first := named.setdefault(found[0].name, id)) != id:
            message = f"`{found[0].name}` is also the name of the skill {first}"
            yield at_json(config, pointer, message, "remove one of the two, or rename it", _FAILS)
    for callee in project.allowed_calls(config):
        if callee.name == "skill":
            message = "this tool is called `skill`, as is the one through which Kiln offers skills"
            yield at_json(config, callee.pointer, message, "rename the tool", _FAILS)
