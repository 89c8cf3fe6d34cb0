"""Find the tasks that are given `call_kiln_api`, through which their model can start programs.

There is one item for a task, however many run configs give it the tool, so trying another model changes
nothing. Git hooks run this, so a config that cannot name the tool is not even parsed.
"""

from collections.abc import Iterator

from kilnfmt.core.decoding import Reading, as_utf8, split_lines, unreadable
from kilnfmt.core.model import Artifact, Pointer, Problem, Source
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.tool_ids import CALL_KILN_API
from kilnfmt.formats.kiln.read.children import children, list_at, subfolders, text_at
from kilnfmt.formats.kiln.read.references import given_entries
from kilnfmt.trees.base import Tree, Unreadable, basename, fold, join

_NAME = CALL_KILN_API.rpartition("::")[2]


class _Givers:
    """The run configs and fine-tunes of one task that give it the tool, or that may."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.problems: list[Problem] = []
        self.places: dict[str, Pointer] = {}
        self.ids: list[str | None] = []


def read_grants(tree: Tree, root: str) -> Iterator[tuple[Artifact, list[str | None]]]:
    """Each grant, with the ids of the configs that make it. Its `data` is where the first of them does."""
    # The search for judges reports a task's folder that cannot be listed.
    for folder, entries in subfolders(tree, join(root, "tasks"), []):
        givers = _Givers()
        names = set(map(fold, entries))
        for kind, (step, file) in layout.CONFIGS.items():
            if step in names:
                _read_configs(tree, _config_paths(tree, folder, step, file, givers), kind, givers)
        if givers.places or givers.problems:
            yield _grant(tree, folder, givers), givers.ids


def _config_paths(tree: Tree, task_folder: str, step: str, file: str, givers: _Givers) -> list[str]:
    """Under every spelling, since a disk that ignores case keeps only one of them."""
    failures: list[Unreadable] = []
    folders = children(tree, task_folder, (step,), file, failures)
    givers.problems += (_unsure(unreadable(failure)) for failure in failures)
    return [join(folder, name) for folder, names in folders for name in names if fold(name) == file]


def _read_configs(tree: Tree, paths: list[str], kind: str, givers: _Givers) -> None:
    tree.prefetch(paths)
    for path in paths:
        if not _may_give(tree, path):
            continue
        reading = Reading(tree)
        data = reading.json_object(path)
        places = [pointer for pointer, entry in given_entries(kind, data) if entry == CALL_KILN_API]
        if places:
            givers.places[path] = places[0]
            givers.ids.append(text_at(data, "id"))
        if places or reading.problems:
            givers.files |= reading.files
            givers.problems += map(_unsure, reading.problems)


def _may_give(tree: Tree, path: str) -> bool:
    try:
        data = as_utf8(tree.read(path))
    except Unreadable:
        return True
    # Any of the name's letters may be written as an escape.
    return _NAME.encode() in data or any(escape in data for escape in (b"\\u005", b"\\u006", b"\\u007"))


def _unsure(problem: Problem) -> Problem:
    return problem._replace(message=f"the task may be given `{_NAME}`, since {problem.message}")


def _grant(tree: Tree, folder: str, givers: _Givers) -> Artifact:
    task_path = join(folder, layout.TASK_FILE)
    reading = Reading(tree)
    task = reading.json_object(task_path)
    task_id = text_at(task, "id") or basename(folder)
    path = next(iter(givers.places)) if givers.places else givers.problems[0].path
    return Artifact(
        kind=layout.GRANT,
        id=f"{task_id}#{_NAME}",
        name=f"{_NAME} for {text_at(task, 'name') or basename(folder)}",
        path=path,
        behaviour={"task": task_id, "tool": CALL_KILN_API},
        files=reading.files | givers.files,
        sources=tuple(_instructions(task_path, task)),
        problems=(*givers.problems, *map(_unsure, reading.problems)),
        data=givers.places.get(path),
    )


def _instructions(path: str, task: object) -> Iterator[Source]:
    """What the task tells its model to do, which is the nearest thing to its code."""
    for key in ("instruction", "thinking_instruction"):
        if text := text_at(task, key):
            yield Source(key, path, _trimmed(text), "text", (key,))
    for index, requirement in enumerate(list_at(task, ("requirements",))):
        if text := text_at(requirement, "instruction"):
            pointer = ("requirements", index, "instruction")
            yield Source(f"requirement {index + 1}", path, _trimmed(text), "text", pointer)


def _trimmed(text: str) -> str:
    """Blank space at the end of a line tells a model nothing."""
    return "".join(f"{line.rstrip()}\n" for line in split_lines(text.rstrip()))
