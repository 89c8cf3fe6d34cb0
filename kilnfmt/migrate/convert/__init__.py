"""Move tools between formats, always by way of Kiln's form of a tool.

The module here that has a format's name holds that format's `CONVERTER`. A converter only turns values
into values. `importing` and `exporting` format and check what it made, guard against overwriting, and write.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from kilnfmt.core.decoding import Refused
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.schema import schema_fault
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.names import FUNCTION_NAME


class Tool(NamedTuple):
    """A self-contained tool, as Kiln would hold it."""

    function_name: str
    """`tools_in` makes it one that Kiln accepts, and says so if that changes it."""
    description: str
    schema: Mapping[str, Any]
    code: str
    """A Python module whose `run`, which may be async, takes the arguments by keyword."""
    name: str = ""
    """The name that people see. If empty, it is made from the function name."""
    timeout_seconds: int = 60
    archived: bool = False
    team_notes: str | None = None
    notes: tuple[str, ...] = ()
    """Sentences for whoever converts it, such as the packages that it needs."""


class Export(NamedTuple):
    """What to write. Paths are the output path, or are made from it."""

    files: Mapping[str, str]
    """Never written over anything without --force. Those that end in .py are formatted."""
    notes: tuple[str, ...] = ()
    scaffold: Mapping[str, str] = {}
    """Files that the host needs as well, written only where there are none yet."""
    standalone: Mapping[str, str] | None = None
    """If `files` and `scaffold` do not make a whole project: one that does, to be checked in their place."""


class CannotKeep(KilnfmtError):
    """The other format has no place for part of a tool. Each of `losses` names one, such as "`ctx.user`"."""

    def __init__(self, tool: str, losses: Sequence[str], hint: str = "") -> None:
        listed = "; ".join(dict.fromkeys(losses))
        super().__init__(f"{tool} cannot be converted without losing {listed}", hint)


class Converter(NamedTuple):
    """Each function raises `CannotKeep` rather than drop anything."""

    kinds: tuple[str, ...]
    """The kinds of artifact that hold tools."""
    to_kiln: Callable[[Project, Artifact, str | None], Sequence[Tool]]
    """The tools in an artifact that has no problems. If it holds several and one has the given name, that."""
    from_kiln: Callable[[Tool, str], Export] | None = None
    """The files for a tool, given the absolute output path."""


def converter_of(format_name: str) -> Converter:
    converter: Converter = import_module(f"{__name__}.{format_name}").CONVERTER
    return converter


def tools_in(project: Project, artifact: Artifact, name: str | None = None) -> Sequence[Tool]:
    """The tools that an artifact of any format holds."""
    converter = converter_of(project.format.name)
    if artifact.kind not in converter.kinds:
        raise KilnfmtError(
            f"{artifact.name} ({artifact.path}) is a {artifact.kind.replace('_', ' ')}, not a tool's code",
            "only a tool that stands alone can be converted; `kilnfmt list` shows what is here",
        )
    for problem in artifact.problems:
        raise Refused(problem)
    return [_completed(tool) for tool in converter.to_kiln(project, artifact, name)]


def _completed(tool: Tool) -> Tool:
    """Refuse a broken schema, and give the tool a name and a description that every host accepts."""
    if fault := schema_fault(dict(tool.schema)):
        raise KilnfmtError(f"the schema of {tool.function_name} is not valid: {fault.message}", fault.hint)
    name, notes = _function_name(tool.function_name), []
    if name != tool.function_name:
        notes.append(f"`{tool.function_name}` is now `{name}`, as the name must be in snake_case.")
    if not tool.description.strip():
        notes.append("It had no description, so its name stands in. Write one for the model.")
        tool = tool._replace(description=tool.name.strip() or name)
    return tool._replace(function_name=name, notes=(*notes, *tool.notes))


def _function_name(name: str) -> str:
    if re.fullmatch(FUNCTION_NAME, name):
        return name
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", plain).lower())
    return "_".join(words if words and words[0][0].isalpha() else ["tool", *words])[:64].rstrip("_")
