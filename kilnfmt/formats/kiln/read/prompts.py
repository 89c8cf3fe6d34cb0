"""The texts that Kiln gives a model as instructions, and the tools that they name."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.decoding import unreadable
from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.core.places import text_of
from kilnfmt.core.project import Project, Prompt
from kilnfmt.formats.kiln.read.children import dig, list_at
from kilnfmt.formats.kiln.read.tasks import all_documents, line_finder, tasks_view
from kilnfmt.trees.base import FILE, FOLDER, Missing, Unreadable, join, relative
from kilnfmt.trees.folded import FoldedTree

SKILL_BYTES = 256 * 1024 * 1024
"""Of the files of all of a project's skills together."""
_MAIN_PAGE = "SKILL.md"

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
    "rag_config": {("tool_description",): "description"},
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
    for prompt in prompts(project):
        yield from (Mention(prompt.path, line, name, prompt.label) for line, name in prompt.naming(wanted))


def old_name_notes(project: Project, name: str | None, in_code: Sequence[str]) -> list[str]:
    """A note for each place that has a function's old name: those `in_code`, and the prompts and skills."""
    found = mentions(project, [name] if name else [])
    places = dict.fromkeys([*in_code, *(f"{m.path}:{m.line}: {m.label}" for m in found)])
    return [f"{place} still says `{name}`; change it if it means this tool" for place in places]


def prompts(project: Project) -> Iterator[Prompt]:
    view = tasks_view(project)
    for task in project.tasks:
        yield from _in_document(task, task, "task")
        if task.folder:
            for prompt in all_documents(view, task.folder, "prompt", "prompts", "prompt.kiln"):
                yield from _in_document(task, prompt, "saved prompt")
        for config in project.runs(task):
            # One that cannot be read is reported for its tools.
            if not config.file.problems:
                yield from _in_document(task, config.file, config.kind)
    for search in all_documents(view, project.root, "rag_config", "rag_configs", "rag_config.kiln"):
        yield from _in_document(search, search, "RAG search")
    yield from _in_skills(view, project.root)


def _in_skills(view: FoldedTree, root: str) -> Iterator[Prompt]:
    room = SKILL_BYTES
    for skill in all_documents(view, root, "skill", "skills", "skill.kiln"):
        yield from _in_document(skill, skill, "skill")
        if not skill.folder:
            continue
        for path, content in _skill_files(view, skill.folder):
            place = relative(path, skill.folder)
            page = Prompt(skill.key, place, f"{place} of the skill {skill.name}", path, "")
            if isinstance(content, Unreadable):
                yield page._replace(problem=unreadable(content).message)
                continue
            room -= len(content)
            if room < 0:
                yield page._replace(problem=f"the skills hold more than {SKILL_BYTES >> 20} MiB")
                return
            yield from _with_text(page, content)


def _in_document(owner: Artifact, document: Artifact, kind: str) -> Iterator[Prompt]:
    label = f"the {kind} {document.name}"
    path = document.path
    if document.problems:
        problem = document.problems[0].message
        yield Prompt(owner.key, document.key, label, path, text_of(document, path), problem=problem)
        return
    texts = [(at, part, dig(document.data, at)) for at, part in _TEXTS[document.kind].items()]
    if document.kind == "task":
        for index, requirement in enumerate(list_at(document.data, ("requirements",))):
            instruction = dig(requirement, ("instruction",))
            texts.append((("requirements", index, "instruction"), "requirement", instruction))
    line_of = line_finder(document)
    for at, part, text in texts:
        if isinstance(text, str):
            yield Prompt(owner.key, f"{document.key} {at}", f"the {part} of {label}", path, text, line_of(at))


def _skill_files(view: FoldedTree, top: str) -> Iterator[tuple[str, bytes | Unreadable]]:
    """All that the model can load. Kiln follows a link among the resources only to another of them."""
    pending = [
        (join(top, _MAIN_PAGE), FILE),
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


def _with_text(page: Prompt, content: bytes) -> Iterator[Prompt]:
    """Kiln gives the model nothing but UTF-8. Any other file may be a picture, except for the main page."""
    try:
        yield page._replace(text=content.decode())
    except UnicodeDecodeError:
        if page.place == _MAIN_PAGE:
            yield page._replace(problem=f"{_MAIN_PAGE} is not saved as UTF-8")
