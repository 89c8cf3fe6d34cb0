"""Rules for a Kerf project's workflows and its mcp.json."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, project_rule, rule
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.core.places import at_json
from kilnfmt.core.project import Project
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.kerf import layout
from kilnfmt.formats.kerf.workflows import registered_names, shape_faults, steps

_KINDS = ("kerf_workflow",)
# JSON has no comments, so people write them under keys such as these.
_REMARKS = ("name", "description", "comment", "notes")
_NEEDED_PARAMS = {"regex_replace": "pattern", "route_by_length": "routes"}


def _example(
    path: str = "workflows/tidy.json", others: dict[str, str] | None = None, **content: Any
) -> Example:
    shown = {path: json.dumps(content) + "\n", **(others or {})}
    return Example({layout.MARKER: "", **shown}, shown)


def _step(**step: Any) -> Example:
    return _example(tool_chain=[step])


def _suggestion(word: str, choices: Iterable[str]) -> str | None:
    return did_you_mean(word.lower(), choices, 0.65)


@rule("error", _KINDS, before=_example(task_type="summarize"), after=_example(task_type="summarization"))
def kerf_invalid_workflow(context: RuleContext) -> Iterator[Finding]:
    """Kerf would refuse a workflow.

    It has an unknown task type or fallback, a step with no tool, or a value of the wrong type.
    """
    for pointer, message, hint in shape_faults(context.artifact.fields):
        yield context.at_json(pointer, message, hint, "Kerf refuses the workflow")


@rule(
    "error",
    _KINDS,
    before=_step(tool="strip_html", conditon="has_html"),
    after=_step(tool="strip_html", condition="has_html"),
)
def kerf_unknown_key(context: RuleContext) -> Iterator[Finding]:
    """A workflow has a key that Kerf does not know.

    Kerf ignores it in silence, so a misspelt `condition` makes a step always run. A key that is like no
    real one gives a warning. `name`, `description`, `comment`, `notes` and keys that start with `_` or `$`
    are taken for remarks.
    """
    objects: list[tuple[Pointer, Iterable[str], tuple[str, ...]]] = [
        ((), context.artifact.fields, layout.WORKFLOW_KEYS),
        *((("tool_chain", index), step, layout.STEP_KEYS) for index, step in steps(context.artifact)),
    ]
    for pointer, keys, known in objects:
        for key in keys:
            if key in known or key in _REMARKS or key.startswith(("_", "$")):
                continue
            meant = _suggestion(key, known)
            hint = meant or f"remove it; the keys here are {', '.join(known)}"
            finding = context.at_json(
                (*pointer, key), f"Kerf ignores the unknown key `{key}`", hint, key=True
            )
            yield finding.as_warning(not meant)


@rule(
    "error",
    _KINDS,
    before=_example(task_type="classification"),
    after=_example(task_type="classification", template_params={"categories": "bug, question"}),
)
def kerf_missing_template_param(context: RuleContext) -> Iterator[Finding]:
    """A task type lacks the value that its prompt is made from.

    `classification` needs `categories`, and `structured_extraction` needs `fields`. Without it every run
    fails before the model is called, and no fallback applies.
    """
    data = context.artifact.fields
    task = data.get("task_type")
    given = data.get("template_params", {})
    needed = layout.TASK_TYPES.get(task) if isinstance(task, str) else None
    if needed and isinstance(given, dict) and needed not in given:
        message = f"the task type `{task}` needs `{needed}` in `template_params`"
        yield context.at_json(("task_type",), message, f'add "template_params": {{"{needed}": "..."}}')


@rule(
    "error",
    _KINDS,
    before=_example(task_type="summarization", schema_path="schemas/summary.json"),
    after=_example(
        others={"schemas/summary.json": '{"type": "object", "required": ["summary"]}\n'},
        task_type="summarization",
        schema_path="schemas/summary.json",
    ),
)
def kerf_missing_schema(context: RuleContext) -> Iterator[Finding]:
    """A workflow's schema file is missing, or is not a JSON object.

    Kerf takes that for a failure of the model, so every run ends in the fallback. A path that leads out
    of the project cannot be checked or approved, and gives a warning.
    """
    given = context.artifact.fields.get("schema_path")
    read = context.artifact.behaviour.get("schema_path")
    if not isinstance(given, str) or not given:
        return
    pointer = ("schema_path",)
    if not isinstance(read, dict):
        message = (
            f"the schema file {given} is not a path within the project, so it is neither checked nor approved"
        )
        hint = "move it to schemas/, and write its path with forward slashes"
        yield context.at_json(pointer, message, hint).as_warning()
    elif read["content"] is None:
        hint = "add the file, or correct the path; it starts at the project's root"
        yield context.at_json(pointer, f"the schema file {given} is missing, or cannot be read", hint)
    elif not isinstance(read["content"], dict):
        hint = "make it one {...} object, in UTF-8 without a BOM"
        yield context.at_json(pointer, f"the schema file {given} is not a valid JSON object", hint)


@project_rule("error", _KINDS, before=_step(tool="strip_htm"), after=_step(tool="strip_html"))
def kerf_unknown_name(project: Project, _: Settings) -> Iterator[tuple[Artifact, Finding]]:
    """A step names a tool or a condition that nothing registers.

    The workflow fails at that step, even if its condition is false. Where some file's registrations
    cannot be read, the name may be one of those, and this is only a warning.
    """
    names, unread = registered_names(project)
    for workflow, index, step in _all_steps(project):
        for role, registered in names.items():
            if isinstance(name := step.get(role), str) and name not in registered:
                hint = (
                    _suggestion(name, registered) or f"register it in tools/ with manager.register_{role}()"
                )
                message = f"no {role} called `{name}` is registered"
                if unread:
                    message += f", unless by {unread[0].id}"
                finding = at_json(workflow, ("tool_chain", index, role), message, hint)
                yield workflow, finding.as_warning(unread)


@project_rule(
    "error",
    _KINDS,
    before=_step(tool="regex_replace", params={"regex": "[0-9]"}),
    after=_step(tool="regex_replace", params={"pattern": "[0-9]"}),
)
def kerf_missing_param(project: Project, _: Settings) -> Iterator[tuple[Artifact, Finding]]:
    """A step leaves out a parameter that a built-in tool needs.

    `regex_replace` fails without `pattern`, and `route_by_length` without `routes`.
    """
    replaced = {name for file in project.artifacts for name in file.aliases}
    for workflow, index, step in _all_steps(project):
        tool = str(step.get("tool"))
        needed = None if tool in replaced else _NEEDED_PARAMS.get(tool)
        if needed and isinstance(step["params"], dict) and needed not in step["params"]:
            pointer = ("tool_chain", index, "tool")
            hint = f'add "{needed}" to the "params" of this step'
            yield workflow, at_json(workflow, pointer, f"`{tool}` needs the parameter `{needed}`", hint)


@rule(
    "error",
    ("kerf_file",),
    before=_example(layout.SERVERS_FILE, mcpServers=[{"command": "depot"}]),
    after=_example(layout.SERVERS_FILE, mcpServers={"depot": {"command": "depot"}}),
)
def kerf_invalid_servers(context: RuleContext) -> Iterator[Finding]:
    """`mcpServers` in mcp.json is not an object of objects.

    Kerf takes that for a failure of the model, so every run that needs one ends in the fallback.
    """
    if context.artifact.id == layout.SERVERS_FILE and context.artifact.behaviour.get("mcpServers", {}) != {}:
        hint = 'write "mcpServers": {"name": {"command": "..."}}'
        yield context.at_json(("mcpServers",), "`mcpServers` must hold one object for each server", hint)


def _all_steps(project: Project) -> Iterator[tuple[Artifact, int, dict[str, Any]]]:
    workflows = (artifact for artifact in project.artifacts if artifact.kind in _KINDS)
    return ((workflow, index, step) for workflow in workflows for index, step in steps(workflow))
