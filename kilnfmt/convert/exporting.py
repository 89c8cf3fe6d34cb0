"""Write one tool in another host's format."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kilnfmt.convert.tool import Export, converter_of, tools_in
from kilnfmt.core.locks import require_editable
from kilnfmt.core.lookup import find_one
from kilnfmt.core.project import AnyFormat, Choose, Project
from kilnfmt.core.transaction import recover, transaction, was_killed
from kilnfmt.errors import KilnfmtError


class Exported(NamedTuple):
    """The files that an export wrote, and what is left for a person to see to."""

    paths: list[str]
    notes: tuple[str, ...]


class Finishing(NamedTuple):
    """What a conversion borrows from `check`."""

    options_of: Callable[[Project], Choose]
    formatted: Callable[[Sequence[str]], list[str]]
    refusals: Callable[[Mapping[str, bytes], Mapping[str, str]], list[KilnfmtError]]
    """Given a project's files and a name for the artifact at each path: why those would not work."""


def export(
    projects: Sequence[Project], name: str, to: AnyFormat, output: str, finishing: Finishing, *, force: bool
) -> Exported:
    """Write the tool that the TOOL argument `name` stands for. Nothing is approved."""
    try:
        # An earlier export may lie nearby, under the same name.
        project, artifact = find_one([project for project in projects if project.format is not to], name)
    except KilnfmtError:
        project, artifact = find_one(projects, name)
    from_portable = converter_of(to).from_portable
    if from_portable is None:
        raise KilnfmtError(f"kilnfmt cannot write {to.title} tools", "give --format another format")
    if project.format is to:
        raise KilnfmtError(f"{artifact.name} is in that format already", f"copy {artifact.path} instead")
    tools = tools_in(project, artifact, name, finishing.options_of(project))
    if len(tools) != 1:
        names = ", ".join(tool.function_name for tool in tools) or "no tool"
        raise KilnfmtError(f"{artifact.path} holds {names}", "give the name of one tool")
    made = from_portable(tools[0], os.path.abspath(output))
    written = write_export(made, tools[0].function_name, finishing, "pass --force to replace it", force=force)
    return Exported(list(written), (*tools[0].notes, *made.notes))


def write_export(
    made: Export, name: str, finishing: Finishing, if_taken: str, *, force: bool = False
) -> dict[str, bytes]:
    """Format, check and write a tool's files. `if_taken` is the hint for a file that is there already."""
    files = _finished({**made.files, **made.scaffold}, finishing)
    is_rerun = _recover_above(files)
    for path in made.files:
        if os.path.isdir(path):
            raise KilnfmtError(f"{path} is a folder", "give --output another path")
        if not force and _is_taken(path, files[path], is_rerun):
            raise KilnfmtError(f"{path} exists already", if_taken)
    checked = _relative(files) if made.standalone is None else _finished(made.standalone, finishing)
    if refusals := finishing.refusals(checked, dict.fromkeys(checked, name)):
        raise refusals[0]
    wanted = {path: data for path, data in files.items() if path in made.files or not os.path.lexists(path)}
    _write(wanted)
    return wanted


def _recover_above(files: Mapping[str, bytes]) -> bool:
    """Clear up after an export that was killed, and tell whether there was one."""
    return any(recover(folder, "") for folder in _folders_above(files) if was_killed(folder))


def _is_taken(path: str, content: bytes, is_rerun: bool) -> bool:
    """What a killed run of the same export has written does not count."""
    return os.path.lexists(path) and not (is_rerun and Path(path).read_bytes() == content)


def _finished(files: Mapping[str, str], finishing: Finishing) -> dict[str, bytes]:
    python = [path for path in files if path.endswith(".py")]
    formatted = finishing.formatted([_in_utf8(files[path]) for path in python])
    texts = {**files, **dict(zip(python, formatted, strict=True))}
    return {path: text.encode("utf-8", "backslashreplace") for path, text in texts.items()}


def _in_utf8(code: str) -> str:
    """A host that imports the file would obey a coding comment, and so read other code."""
    lines = code.split("\n", 2)
    lines[:2] = [re.sub(r"^([ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+", r"\1utf-8", line) for line in lines[:2]]
    return "\n".join(lines)


def _relative(files: Mapping[str, bytes]) -> dict[str, bytes]:
    root = os.path.commonpath([os.path.dirname(path) for path in files])
    return {os.path.relpath(path, root).replace(os.sep, "/"): data for path, data in files.items()}


def _folders_above(files: Mapping[str, bytes]) -> list[str]:
    """Those that hold them all, the nearest first."""
    nearest = Path(os.path.commonpath([os.path.dirname(path) for path in files]))
    return list(map(str, (nearest, *nearest.parents)))


def _write(files: Mapping[str, bytes]) -> None:
    root = next(filter(os.path.isdir, _folders_above(files)))
    for path in files:
        require_editable(path)
    with transaction(root, confined=False) as change:
        for path, data in files.items():
            change.write(os.path.relpath(path, root).replace(os.sep, "/"), data)
