"""The library's view of a Kiln project: list, find, create, change, save and delete its tools."""

from __future__ import annotations

import json
import keyword
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, PrivateAttr, ValidationError

from kilnfmt.core.decoding import Refused, parse_json
from kilnfmt.core.lookup import find_one, locate
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import Transaction
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.format import KILN, read_kiln
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import explain, refusals, serialise
from kilnfmt.formats.kiln.model.loadable import code_fault
from kilnfmt.formats.kiln.model.models import Fault, ToolFields
from kilnfmt.formats.kiln.model.names import free_folder_name
from kilnfmt.formats.kiln.read.reader import read_tool
from kilnfmt.formats.kiln.write.writing import changing, remove_folder, update_files
from kilnfmt.trees.base import fold
from kilnfmt.trees.folder import FolderTree


def _validate_code(code: str) -> str:
    if fault := code_fault(code, "run"):
        raise Fault(fault, "`kilnfmt check` shows the place")
    return code


class _Origin(NamedTuple):
    """What a tool was when it was last read or written."""

    root: Path
    artifact: Artifact
    id: str | None
    """A file with no id gets an invented one on loading, as in Kiln."""
    metadata: bytes
    code: str


class CodeTool(ToolFields):
    """A Kiln code tool. A value that Kiln would refuse raises pydantic's `ValidationError`."""

    model_type: Literal["code_tool"] = "code_tool"
    code: Annotated[str, AfterValidator(_validate_code)]

    _origin: _Origin | None = PrivateAttr(default=None)

    @property
    def folder(self) -> Path | None:
        """Where the tool is stored, or None until it is saved."""
        return self._origin.root / (self._origin.artifact.folder or "") if self._origin else None


class KilnProject:
    """A Kiln project on disk. Every call reads the files afresh; none runs a tool or grants trust."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(os.path.abspath(root))
        if not (self.root / layout.PROJECT_FILE).is_file():
            raise KilnfmtError(
                f"{root} holds no {layout.PROJECT_FILE}",
                "give the folder of a Kiln project, or start one with `kilnfmt init`",
            )

    def __repr__(self) -> str:
        return f"KilnProject({str(self.root)!r})"

    def __fspath__(self) -> str:
        return str(self.root)

    def tools(self) -> list[CodeTool]:
        """Every tool, by folder name. Raises if Kiln would refuse one; `load_tools` does not."""
        tools, errors = self.load_tools()
        if errors:
            raise errors[0]
        return tools

    def load_tools(self) -> tuple[list[CodeTool], list[KilnfmtError]]:
        """The tools that load, and an error for each that does not."""
        tools = []
        errors = []
        for artifact in self._read().artifacts:
            try:
                tools.append(self._load(artifact))
            except KilnfmtError as error:
                errors.append(error)
        return tools, errors

    def find(self, tool: str) -> CodeTool:
        """The tool with this id, function name, path or name. A live tool wins over an archived one."""
        return self._load(find_one([self._read()], tool)[1])

    def create(self, **fields: Any) -> CodeTool:
        """Make a `CodeTool` from these fields, and save it."""
        if unknown := sorted(fields.keys() - CodeTool.model_fields.keys()):
            raise TypeError(f"a CodeTool has no field {unknown[0]!r}")
        tool = CodeTool(**fields)
        self.save(tool)
        return tool

    def save(self, tool: CodeTool) -> None:
        """Write what has changed, and nothing else. A tool that is not in this project yet is added.

        Giving a stored tool another id makes it a new tool, as cloning does in Kiln.
        """
        self.save_all([tool])

    def save_all(self, tools: Iterable[CodeTool]) -> None:
        """Save several tools: all of them, or none."""
        pending = []
        for tool in tools:
            origin = self._stored_origin(tool)
            if origin is None or (_metadata(tool), tool.code) != (origin.metadata, origin.code):
                require_savable(tool)
                pending.append((tool, origin))
        if not pending:
            return
        with changing(self.root) as change:
            folders = [
                self._update(change, tool, origin) if origin else self._add(change, tool)
                for tool, origin in pending
            ]
        for (tool, _), folder in zip(pending, folders, strict=True):
            tool._origin = self._origin_of(tool, self._read_one(folder))

    def delete(self, tool: CodeTool, *, force: bool = False) -> None:
        """Remove the tool's folder. It refuses what `remove_tool` does."""
        if tool._origin is None or not self._holds(tool._origin):
            raise KilnfmtError(f"{tool.name} is not stored in {self.root}", "get it with `find` first")
        with changing(self.root) as change:
            remove_folder(change, read_kiln(FolderTree(str(self.root))), tool._origin.artifact, force=force)
        tool._origin = None

    def _stored_origin(self, tool: CodeTool) -> _Origin | None:
        """None if saving would add it: it is new, from another project, or has been given another id."""
        origin = tool._origin
        return origin if origin and self._holds(origin) and origin.id == tool.id else None

    def _holds(self, origin: _Origin) -> bool:
        return os.path.realpath(origin.root) == os.path.realpath(self.root)

    def _origin_of(self, tool: CodeTool, artifact: Artifact) -> _Origin:
        return _Origin(self.root, artifact, tool.id, _metadata(tool), tool.code)

    def _read(self) -> Project:
        whole = read_kiln(FolderTree(str(self.root)))
        return Project(KILN, whole.tree, "", [a for a in whole.artifacts if a.kind == "code_tool"])

    def _read_one(self, folder: str) -> Artifact:
        tree = FolderTree(str(self.root))
        return read_tool(tree, folder, tree.entries(folder))

    def _load(self, artifact: Artifact) -> CodeTool:
        if artifact.problems:
            problem = artifact.problems[0]
            raise Refused(problem._replace(path=str(self.root / problem.path)))
        try:
            faults = [] if "model_type" in artifact.fields else refusals("code_tool", artifact.fields)
            tool = CodeTool.model_validate(artifact.fields | {"code": artifact.sources[0].text})
        except ValidationError as error:
            faults = list(explain(error))
        if faults:
            _, message, hint = faults[0]
            raise KilnfmtError(f"{self.root / artifact.path}: {message}", hint)
        try:
            tool._origin = self._origin_of(tool, artifact)
        except KilnfmtError as error:
            raise KilnfmtError(f"{self.root / artifact.path}: {error.message}", error.hint) from None
        return tool

    def _add(self, change: Transaction, tool: CodeTool) -> str:
        if tool.id is None:
            raise KilnfmtError(f"cannot save {tool.name} with no id", "leave `id` out to have one made")
        # An id that was made just now is free, and looking would make adding many tools quadratic.
        if ("id" in tool.model_fields_set or tool._origin) and self._read().with_key(f"code_tool:{tool.id}"):
            raise KilnfmtError(f"{self.root} already has a tool {tool.id}", "leave `id` out to have one made")
        return add_tool_folder(change, self.root, tool.id, tool.name, tool_files(tool))

    def _update(self, change: Transaction, tool: CodeTool, origin: _Origin) -> str:
        artifact = origin.artifact
        is_inline = bool(artifact.sources[0].pointer)
        files = {}
        if tool.code != origin.code and not is_inline:
            files[layout.TOOL_CODE] = tool.code.encode()
        if _metadata(tool) != origin.metadata or (is_inline and tool.code != origin.code):
            # Inline code stays inline: moving it out would overwrite whatever tool.py holds.
            fields = tool.model_dump(exclude=None if is_inline else {"code"})
            files[layout.TOOL_FILE] = serialise(fields, like=artifact.files[artifact.path])
        change.expect(artifact.files)
        update_files(change, artifact.path, files)
        return artifact.folder or ""


def open_project(path: str | os.PathLike[str] = ".") -> KilnProject:
    """Open the Kiln project that `path` is, or lies in."""
    return KilnProject(locate(path, [layout.PROJECT_FILE]).root)


def live_tools_called(project: KilnProject, functions: Collection[str]) -> dict[str, CodeTool]:
    """Loading a tool compiles it, so the others are passed over. Raises if any tool cannot be read."""
    wanted = [each for each in project._read().artifacts if each.problems or each.function_name in functions]
    return {tool.tool_function_name: tool for tool in map(project._load, wanted) if not tool.is_archived}


def tool_files(tool: CodeTool) -> dict[str, bytes]:
    return {layout.TOOL_FILE: _metadata(tool), layout.TOOL_CODE: tool.code.encode()}


def add_tool_folder(
    change: Transaction,
    root: Path,
    id: str,
    name: str,
    files: Mapping[str, bytes],
    group: str = layout.TOOLS_FOLDER,
) -> str:
    """Add a new tool's files, and return its folder as seen from `root`."""
    tools = root / group
    taken = {fold(entry) for entry in os.listdir(tools)} if tools.is_dir() else set()
    folder = f"{group}/{free_folder_name(id, name, taken)}"
    change.add(folder, files)
    return folder


def require_savable(tool: CodeTool) -> None:
    """Refuse what Kiln would not load, would not let anyone write, or would alter on its next save."""
    try:
        # A list or a dict may have been changed in place, which assignment checks do not see.
        CodeTool.model_validate(dict(tool))
        schema = tool.parameters_schema
        parse_json(layout.TOOL_FILE, json.dumps({"parameters_schema": schema}, allow_nan=False))
    except ValidationError as error:
        _, message, hint = next(explain(error))
        raise KilnfmtError(f"cannot save {tool.name}: {message}", hint) from None
    except (ValueError, TypeError) as error:
        message = f"cannot save {tool.name}: `parameters_schema` is not JSON: {error}"
        raise KilnfmtError(
            message, "use only strings, finite numbers, booleans, None, lists and dicts"
        ) from None
    stored = tool._origin.artifact.schema["properties"] if tool._origin else ()
    if reserved := [name for name in schema["properties"] if keyword.iskeyword(name) and name not in stored]:
        message = f"cannot save {tool.name}: the parameter `{reserved[0]}` is a Python keyword"
        raise KilnfmtError(message, "choose another name")


def _metadata(tool: CodeTool) -> bytes:
    return serialise(tool.model_dump(exclude={"code"}, warnings=False))
