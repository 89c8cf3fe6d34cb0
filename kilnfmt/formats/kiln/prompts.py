"""The texts that Kiln gives a model as instructions, and the tools that they name."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from kilnfmt.core.decoding import unreadable
from kilnfmt.core.model import PIN, Artifact, Pointer
from kilnfmt.core.places import text_of
from kilnfmt.core.project import Project
from kilnfmt.core.tasks import Prompt
from kilnfmt.formats.kiln.children import dig
from kilnfmt.formats.kiln.tasks import configs_of, documents, line_finder, tasks_in
from kilnfmt.trees.base import FILE, FOLDER, Missing, Unreadable, join, relative
from kilnfmt.trees.folded import FoldedTree

SKILL_BYTES = 256 * 1024 * 1024
"""Of the files of all of a project's skills together."""

_TEXTS: dict[str, dict[Pointer, str]] = {
    "task": {("instruction",): "instruction", ("thinking_instruction",): "thinking instruction"},
    "prompt": {("prompt",): "text", ("chain_of_thought_instructions",): "thinking instruction"},
    "run_config": {
        ("prompt", "prompt"): "prompt",
        ("prompt", "chain_of_thought_instructions"): "thinking instruction",
        ("run_config_properties", "input_transform", "template"): "input template",
    },
    "finetune": {("system_message",): "prompt", ("thinking_instructions",): "thinking instruction"},
    "skill": {("description",): "description"},
}


class Mention(NamedTuple):
    path: str
    line: int
    name: str
    label: str
    """Such as "the instruction of the task Help"."""


def mentions(project: Project, names: Collection[str]) -> Iterator[Mention]:
    """Each line of a prompt or a skill that has one of the names as a whole word."""
    wanted = frozenset(names)
    for prompt in (prompt for prompt in prompts(project) if not prompt.owner.startswith(PIN)):
        yield from (Mention(prompt.path, line, name, prompt.label) for line, name in prompt.naming(wanted))


def prompts(project: Project) -> Iterator[Prompt]:
    view = FoldedTree(project.tree)
    for task in tasks_in(view, project.root):
        yield from _in_document(task, task, "task")
        saved = documents(view, task.folder, "prompt", "prompts", "prompt.kiln") if task.folder else []
        for prompt in saved:
            yield from _in_document(task, prompt, "saved prompt")
        for label, config in configs_of(view, task):
            # One that cannot be read is reported for its tools.
            yield from () if config.problems else _in_document(task, config, label)
    yield from map(_of_pin, (pin for pin in project.related if pin.kind == PIN))
    room = SKILL_BYTES
    for skill in documents(view, project.root, "skill", "skills", "skill.kiln"):
        yield from _in_document(skill, skill, "skill")
        for path, content in _skill_files(view, skill.folder) if skill.folder else ():
            place = relative(path, skill.folder or "")
            page = Prompt(skill.key, place, f"{place} of the skill {skill.name}", path, "")
            if isinstance(content, Unreadable):
                yield page._replace(problem=unreadable(content).message)
            elif (room := room - len(content)) < 0:
                yield page._replace(problem=f"the skills hold more than {SKILL_BYTES >> 20} MiB")
                return
            elif (text := _as_text(content)) is not None:
                yield page._replace(text=text)


def _of_pin(pin: Artifact) -> Prompt:
    """What a server tells the model, with a line for each tool."""
    lines = [
        f"{name}: {json.dumps(tool, ensure_ascii=False)}" for name, tool in sorted(pin.behaviour.items())
    ]
    if instructions := pin.fields.get("instructions"):
        lines.append(f"for {' '.join(sorted(pin.behaviour)[:1])} and all: {json.dumps(instructions)}")
    prompt = Prompt(pin.key, "", f"the pinned tools of {pin.name}", pin.path, "\n".join(lines), 1)
    return (
        prompt._replace(text=text_of(pin, pin.path), problem=pin.problems[0].message)
        if pin.problems
        else prompt
    )


def _in_document(owner: Artifact, document: Artifact, kind: str) -> Iterator[Prompt]:
    label, path = f"the {kind} {document.name}", document.path
    if document.problems:
        text, problem = text_of(document, path), document.problems[0].message
        yield Prompt(owner.key, document.key, label, path, text, problem=problem)
        return
    texts = [(at, part, dig(document.data, at)) for at, part in _TEXTS[document.kind].items()]
    requirements = document.fields.get("requirements") if document.kind == "task" else None
    for index, requirement in enumerate(requirements if isinstance(requirements, list) else ()):
        instruction = dig(requirement, ("instruction",))
        texts.append((("requirements", index, "instruction"), "requirement", instruction))
    line_of = line_finder(document)
    for at, part, text in texts:
        if isinstance(text, str):
            yield Prompt(owner.key, f"{document.key} {at}", f"the {part} of {label}", path, text, line_of(at))


def _skill_files(view: FoldedTree, top: str) -> Iterator[tuple[str, bytes | Unreadable]]:
    """All that the model can load. Kiln follows a link among the resources only to another of them."""
    pending = [
        (join(top, "SKILL.md"), FILE),
        (join(top, "references"), FOLDER),
        (join(top, "assets"), FOLDER),
    ]
    for path, kind in pending:
        try:
            if kind == FILE:
                yield path, view.read(path)
            elif kind == FOLDER:
                below = [(join(path, name), kind) for name, kind in view.entries(path).items()]
                view.prefetch([path for path, kind in below if kind == FILE])
                pending += below
        except Missing:
            continue
        except Unreadable as error:
            yield path, error


def _as_text(content: bytes) -> str | None:
    """Kiln gives the model nothing but UTF-8."""
    try:
        return content.decode("utf-8")
    except UnicodeDecodeError:
        return None
