"""Which items of the destination the record ties to which items of a source."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.read.children import text_at
from kilnfmt.formats.kiln.read.references import project_id, successor_of
from kilnfmt.jobs.migrate.gathering import Source, holders
from kilnfmt.jobs.migrate.record import FUNCTION, Origin, mark, recorded_metadata

_TRAITS = ("created_at", "name", FUNCTION, "tool_description")


class Tie(NamedTuple):
    """An item of the destination, with its line of the record."""

    id: str
    present: Artifact
    origin: Origin

    @property
    def source_key(self) -> str:
        return f"{self.present.kind}:{self.origin.source_id}"


def recorded_ties(dest: Project, origins: Mapping[str, Origin]) -> list[Tie]:
    """What was removed from the destination is not brought back."""
    return [
        Tie(key.partition(":")[2], found[0], origin)
        for key, origin in origins.items()
        if origin.source_id is not None and len(found := holders(dest, key)) == 1
    ]


def ties_to(source: Source, recorded: Sequence[Tie]) -> dict[str, Tie]:
    """By the key of what each item now is in `source`. Of two copies of one item, the later counts."""
    identity = project_id(source.project)
    elsewhere = [tie for tie in recorded if tie.origin.source != source.name]
    ties = [tie for tie in elsewhere if _is_from(source.project, identity, tie)]
    ties += [tie for tie in recorded if tie.origin.source == source.name]
    taken = {tie.source_key for tie in ties}
    return {found.key: tie for tie in ties if (found := _now(source.project, tie, taken))}


def _is_from(project: Project, identity: str | None, tie: Tie) -> bool:
    """For a source under another name, such as a newer zip. An id alone could be a stranger's too."""
    same = holders(project, tie.source_key)
    if not same:
        return identity is not None and tie.origin.project == identity
    fields, sent = same[0].fields, tie.origin
    traits = sum(key in fields and sent.metadata.get(key) == mark(fields[key]) for key in _TRAITS)
    traits += any(sent.files.get(layout.TOOL_CODE) == mark(code.text.encode()) for code in same[0].sources)
    if "properties" in fields:  # A server entry has few other traits.
        traits += identity is not None and sent.project == identity
    return traits >= 2


def _now(project: Project, tie: Tie, taken: set[str]) -> Artifact | None:
    """Kiln's app edits a tool by cloning it, and archiving or deleting the original."""
    same = next(iter(holders(project, tie.source_key)), None)
    is_live = same is not None and not same.archived
    if is_live or tie.present.kind != "code_tool" or tie.origin.metadata.get("is_archived") == mark(True):
        return same
    if same is None and project.unidentified:
        return None  # It may be there still, and only unreadable.
    key = f"code_tool:{successor_of(project, same or tie.present)}"
    # The destination may have taken the clone as a tool of its own.
    return same if key in taken else next(iter(project.with_key(key)), same)


def stand_ins(project: Project, ties: Mapping[str, Tie]) -> dict[str, str]:
    """For each archived tool whose clone the destination follows, the key of that clone."""
    found = {}
    for tool in project.artifacts:
        if tool.kind == "code_tool" and tool.archived and tool.key not in ties:
            clone = f"code_tool:{successor_of(project, tool)}"
            if clone in ties:
                found[tool.key] = clone
    return found


def names_to_keep(project: Project, ties: Mapping[str, Tie], clones: Mapping[str, str]) -> dict[str, str]:
    """By key, the function name that each of the source's tools goes by here, where that is another."""
    names = {key: _name_here(tie, key) for key, tie in ties.items()}
    for original, clone in clones.items():
        names[original] = names[clone] or project.with_key(clone)[0].function_name
    return {
        tool.key: name
        for tool in project.artifacts
        if tool.kind == "code_tool" and not tool.problems
        if (name := names.get(tool.key)) and name != tool.function_name
    }


def _name_here(tie: Tie, key: str) -> str | None:
    present, origin = tie.present, tie.origin
    if origin.function:
        return origin.function
    if key != tie.source_key:
        return text_at(recorded_metadata(present, origin), FUNCTION) or present.function_name
    # A record of hashes alone does not say whether the name is from --rename.
    if not origin.texts and origin.metadata.get(FUNCTION) == mark(present.function_name):
        return present.function_name
    return None
