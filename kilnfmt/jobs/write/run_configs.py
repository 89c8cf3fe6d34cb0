"""Find a run config by what a person would call it, and change which tools it gives to its model."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import load_settings
from kilnfmt.check.engine import check
from kilnfmt.core.finding import Verdict, caused_since
from kilnfmt.core.lookup import Filter, find_all
from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.core.positions import members, span
from kilnfmt.core.project import Project
from kilnfmt.core.wording import first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model.layout import GRANT
from kilnfmt.formats.kiln.read.children import dig
from kilnfmt.formats.kiln.read.references import TOOL_LISTS, with_parents
from kilnfmt.formats.kiln.write.writing import changing, update_files
from kilnfmt.formats.registry import FORMATS
from kilnfmt.jobs.write.outcome import Outcome, on_disk, require_metadata
from kilnfmt.trees.base import basename, fold, parent
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.status import Status

_TOOLS = TOOL_LISTS["run_config"]


def find_run_config(projects: Sequence[Project], name: str) -> tuple[Project, Artifact] | None:
    """`name` is an id, a name, a path, or TASK/NAME, in which either part may be an id."""
    found = []
    labels = []
    for project in projects:
        for config, task in _run_configs_named(project, name):
            found.append((project, config))
            labels.append(f"{task.name if task else '?'}/{config.name} ({config.id})")
    if len(found) > 1:
        message = f"`{name}` names {len(found)} run configs: {first_few(labels)}"
        raise KilnfmtError(message, "give TASK/NAME, an id or a path instead")
    return found[0] if found else None


def _run_configs_named(project: Project, name: str) -> list[tuple[Artifact, Artifact | None]]:
    """Each with its task."""
    pairs = list(with_parents(project, "run_config", "task"))
    only_configs = Project(project.format, project.tree, project.root, [config for config, _ in pairs])
    paths: set[str] = set()
    with suppress(KilnfmtError):
        paths = {config.path for _, config in find_all([only_configs], name)}
    return [(config, task) for config, task in pairs if config.path in paths or _is_named(name, task, config)]


def refuse_task(projects: Sequence[Project], name: str) -> None:
    """Raise if `name` is a task's: only its run configs are given tools."""
    for project in projects:
        for task in project.tasks:
            if fold(name) not in _names(task):
                continue
            files = [config.file for config in project.runs(task) if config.file.kind == "run_config"]
            names = first_few([f"`{task.name}/{file.name}`" for file in files])
            hint = f"give one of its run configs: {names}" if files else "make a run config for it in Kiln"
            raise KilnfmtError(f"{task.name} is a task, and only its run configs are given tools", hint)


def _is_named(name: str, task: Artifact | None, config: Artifact) -> bool:
    first, _, second = fold(name).partition("/")
    if config.data is None and fold(name) in _names(config):
        return True
    return bool(task and first in _names(task) and second in _names(config))


def _names(document: Artifact) -> list[str | None]:
    """One that cannot be read has its folder's name, which Kiln makes of the id and the name."""
    guessed = fold(document.name).split(" - ", 1) if document.data is None else []
    return [document.id, fold(document.name), *guessed]


def given_tools(config: Artifact) -> list[object]:
    require_metadata(config)
    if dig(config.data, (_TOOLS[0], "type")) == "mcp":
        message = f"{config.path} calls one MCP tool directly, and has no model to give tools to"
        raise KilnfmtError(message, "choose a run config that has a model")
    properties, holder, tools = (dig(config.data, _TOOLS[:depth]) for depth in (1, 2, 3))
    if not (
        isinstance(properties, dict) and isinstance(holder, dict | None) and isinstance(tools, list | None)
    ):
        raise KilnfmtError(f"{config.path}: `{'.'.join(map(str, _TOOLS))}` is not a list", "correct the file")
    return tools or []


def give_tools(project: Project, config: Artifact, entries: list[object]) -> Outcome:
    """Refuses a list with which runs would newly fail. A run config is not approved, only its tools are."""
    folder = on_disk(project, parent(config.path))
    outcome = Outcome(config.id, config.name, None, folder, [], is_approved=True)
    if entries == given_tools(config):
        return outcome
    content = _with_json_value(config.files[config.path].decode(), config.data, _TOOLS, entries).encode()
    after = read_kiln(OverlayTree(project.tree, {config.path: content}))
    verdicts = _new_verdicts(project, after, config)
    findings = [finding for verdict in verdicts for finding in verdict.findings]
    for finding in findings:
        if finding.severity == "error":
            raise KilnfmtError(f"{config.path} is left as it is, because {finding.message}", finding.hint)
    with changing(project.location or "") as change:
        change.expect(config.files)
        update_files(change, config.path, {basename(config.path): content})
    notes = [finding.message for finding in findings] + _unapproved_grants(after, config)
    return outcome._replace(changed=[on_disk(project, config.path)], notes=notes)


def _unapproved_grants(project: Project, config: Artifact) -> list[str]:
    return [
        f"{item.name} can start programs, and is not approved. Read and approve it with `kilnfmt trust`."
        for item in Status(project).unapproved
        if item.kind == GRANT and config.path in item.artifact.files
    ]


def _new_verdicts(before: Project, after: Project, config: Artifact) -> list[Verdict]:
    """What `check` says of the run config in `after`, and did not say `before`."""
    with CheckSession(FORMATS) as session:
        settings = load_settings(before, session.rules)

        def checked(projects: Sequence[Project], only: Filter) -> list[Verdict]:
            return check(projects, session, settings, only=only)

        return caused_since(checked([after], lambda _, a: a.path == config.path), [before], checked)


def _with_json_value(text: str, data: Any, pointer: Pointer, value: object) -> str:
    """The JSON text with one value set, laid out as its neighbours are. No other byte changes."""
    holder = dig(data, pointer[:-1])
    if not holder:
        return _with_json_value(text, data, pointer[:-1], {pointer[-1]: value})
    if pointer[-1] in holder:
        key_start, _ = span(text, pointer, key=True)
        start, end = span(text, pointer)
        new_key = ""
    else:
        *_, last = members(text, span(text, pointer[:-1])[0])
        key_start = last.key_start
        start = end = last.end
        new_key = f",\n{json.dumps(pointer[-1])}: "
    # The white space before that key, line break included, stands for each line break of the new text.
    margin = text[len(text[:key_start].rstrip()) : key_start]
    first_indent = re.match(r"\s*\{\s*\n([ \t]*)", text)
    indent = first_indent[1] if first_indent and "\n" in margin else None
    laid_out = new_key + json.dumps(value, indent=indent, ensure_ascii=False)
    return text[:start] + laid_out.replace("\n", margin) + text[end:]
