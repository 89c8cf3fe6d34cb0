"""Write one tool in another host's format."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kilnfmt.core.lookup import find_one
from kilnfmt.core.project import Project
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.migrate.convert import converter_of, tools_in
from kilnfmt.migrate.convert.finishing import check_errors, formatted


class Exported(NamedTuple):
    paths: list[str]
    notes: tuple[str, ...]


def export_tool(projects: Sequence[Project], name: str, to: str, output: str, *, force: bool) -> Exported:
    """Write the tool that the TOOL argument `name` stands for. Nothing is approved."""
    try:
        # An earlier export may lie nearby, under the same name.
        project, artifact = find_one([project for project in projects if project.format.name != to], name)
    except KilnfmtError:
        project, artifact = find_one(projects, name)
    from_kiln = converter_of(to).from_kiln
    if from_kiln is None or project.format.name == to:
        raise KilnfmtError(f"{artifact.name} is in that format already", f"copy {artifact.path} instead")
    tools = tools_in(project, artifact, name)
    if len(tools) != 1:
        names = ", ".join(tool.function_name for tool in tools) or "no tool"
        raise KilnfmtError(f"{artifact.path} holds {names}", "give the name of one tool")
    tool = tools[0]
    export = from_kiln(tool, os.path.abspath(output))
    for path in export.files:
        if os.path.isdir(path):
            raise KilnfmtError(f"{path} is a folder", "give --output another path")
        if os.path.lexists(path) and not force:
            raise KilnfmtError(f"{path} exists already", "pass --force to replace it")
    files = _finished({**export.files, **export.scaffold})
    checked = _relative(files) if export.standalone is None else _finished(export.standalone)
    for refusal in check_errors(checked, dict.fromkeys(checked, tool.function_name)):
        raise refusal
    wanted = {path: data for path, data in files.items() if path in export.files or not os.path.lexists(path)}
    _write(wanted)
    return Exported(list(wanted), (*tool.notes, *export.notes))


def _finished(files: Mapping[str, str]) -> dict[str, bytes]:
    python = [path for path in files if path.endswith(".py")]
    texts = {**files, **dict(zip(python, formatted([_in_utf8(files[path]) for path in python]), strict=True))}
    return {path: text.encode("utf-8", "backslashreplace") for path, text in texts.items()}


def _in_utf8(code: str) -> str:
    """Kiln ignores a coding comment. A host that imports the file would read other code by it."""
    lines = code.split("\n", 2)
    return "\n".join(
        [
            *(re.sub(r"^([ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+", r"\1utf-8", line) for line in lines[:2]),
            *lines[2:],
        ]
    )


def _relative(files: Mapping[str, bytes]) -> dict[str, bytes]:
    root = os.path.commonpath([os.path.dirname(path) for path in files])
    return {os.path.relpath(path, root).replace(os.sep, "/"): data for path, data in files.items()}


def _write(files: Mapping[str, bytes]) -> None:
    """Add the new files first, since those can be taken back if a later write fails."""
    added = []
    try:
        for path in sorted(files, key=os.path.lexists):
            is_new = not os.path.lexists(path)
            write_atomic(path, files[path])
            added += [path] if is_new else []
    except BaseException:
        for path in added:
            os.unlink(path)
        raise
