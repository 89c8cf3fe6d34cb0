"""Work out the rewrites that give a Kiln tool another function name. Nothing is written here."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from kilnfmt.core.decoding import Refused, decode_text, parse_object, span
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import Artifact, Pointer, Source
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.check.tool_calls import MODULES
from kilnfmt.formats.kiln.model.documents import serialise
from kilnfmt.formats.kiln.model.layout import TESTS_KINDS
from kilnfmt.formats.kiln.model.loadable import ENTRY_POINTS, code_fault
from kilnfmt.formats.kiln.model.names import function_name_fault
from kilnfmt.formats.kiln.read.children import dig, files_under
from kilnfmt.formats.kiln.read.evals import checked_names, names_given_to_helpers
from kilnfmt.formats.kiln.read.references import Referrers, callable_tools
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.edits import edited, renaming
from kilnfmt.trees.base import FILE, Unreadable, is_within, parent

_Edit = tuple[ast.expr | ast.alias, str]
"""A node that holds the old name, and what to write for that name."""
_Finder = Callable[[PythonCode, str, str, bool], Iterator[_Edit]]
"""Takes the code, the old name, the new one, and whether the code is a test."""


class Renaming(NamedTuple):
    callers: list[tuple[Artifact, dict[str, bytes]]]
    """Each tool, judge or eval that names the tool, with the new content of its files by path."""
    mentions: list[str]
    """Places, as `path` or `path:line`, that still hold the old name and that a person must judge."""


def rename_calls(
    project: Project,
    tool: Artifact,
    new: str,
    successor: Artifact | None = None,
    *,
    only: Callable[[Artifact], bool] = lambda _: True,
) -> Renaming:
    """With a `successor`, `new` is its name. It is left as it is, and callers may have it already.

    `only` chooses the artifacts in which anything is rewritten or reported.
    """
    if fault := function_name_fault(new):
        raise KilnfmtError(f"the function name `{new}` {fault}", "choose another, such as `word_count`")
    renamer = _Renamer(project, tool, new)
    if renamer.old == new:
        return renamer.result
    users = {user.path for user in Referrers(project).of(tool) if user is not successor}
    for artifact in project.artifacts:
        if artifact.kind in ENTRY_POINTS and artifact.path in users:
            if only(artifact):
                _require_renamable(project, artifact, new, successor)
                renamer.in_caller(artifact)
        elif artifact.kind == "code_judge" and only(artifact):
            renamer.in_other_judge(artifact)
    renamer.in_evals(only)
    return renamer.result


class _Renamer:
    """Gathers the rewrites for one new name, and what they leave for a person, in `result`."""

    def __init__(self, project: Project, tool: Artifact, new: str) -> None:
        self._project = project
        self._tool = tool
        self.old = tool.function_name or ""
        self.new = new
        self.result = Renaming([], [])

    def in_caller(self, caller: Artifact) -> None:
        """For a tool or a judge that has the tool in its allowlist."""
        if [callee.name for callee in self._project.allowed_calls(caller)].count(self.old) > 1:
            # Nothing says which of the two namesakes a call means.
            self.result.mentions.extend(source.path for source in self._sources_with_name(caller))
            return
        files = self._code_renamed(caller, [*self._finders_of_checks(caller), _find_calls])
        files |= self._snapshots_renamed(caller)
        if files:
            self.result.callers.append((caller, files))

    def in_other_judge(self, judge: Artifact) -> None:
        """A judge that cannot call the tool may still look for a model's calls to it."""
        if files := self._code_renamed(judge, self._finders_of_checks(judge)):
            self.result.callers.append((judge, files))

    def in_evals(self, only: Callable[[Artifact], bool]) -> None:
        """For the metadata that tells an eval which calls to look for."""
        checks = [
            check for check in checked_names(self._project) if check.name == self.old and only(check.file)
        ]
        for path, of_file in grouped((check.file.path, check) for check in checks).items():
            file = of_file[0].file
            if self._means_the_tool(file):
                text = decode_text(path, file.files[path])
                renamed = _with_name(text, [check.pointer for check in of_file], self.new)
                self.result.callers.append((file._replace(folder=parent(path)), {path: renamed}))
            else:
                self.result.mentions.append(path)

    def _finders_of_checks(self, artifact: Artifact) -> list[_Finder]:
        return [_find_checks] if artifact.kind == "code_judge" and self._means_the_tool(artifact) else []

    def _means_the_tool(self, file: Artifact) -> bool:
        """An eval sees only the name that a model called, which another tool may have too.

        This goes by what the task around `file` is given under that name, or else by the whole project.
        """
        given = set()
        for config in self._project.run_configs:
            if is_within(file.path, parent(config.task.path)):
                given |= {tool.key for tool in config.tools if tool.name == self._tool.function_name}
        return (given or self._live_namesakes) <= {self._tool.key}

    @cached_property
    def _live_namesakes(self) -> set[str | None]:
        callees = callable_tools(self._project)
        return {c.key for c in callees if c.name == self._tool.function_name and not c.archived}

    def _sources_with_name(self, artifact: Artifact) -> list[Source]:
        return [source for source in _sources(self._project, artifact) if self.old in source.text]

    def _code_renamed(self, artifact: Artifact, finders: Sequence[_Finder]) -> dict[str, bytes]:
        files = {}
        for source in self._sources_with_name(artifact):
            code = PythonCode(source)
            if code.fault and _find_calls in finders:
                message = f"cannot rename the calls in {source.path}:{code.fault.line}: {code.fault.message}"
                raise KilnfmtError(
                    message, code.fault.hint if code.fault.needs else "mend the syntax error first"
                )
            if code.fault:
                self.result.mentions.append(source.path)
                continue
            is_test = source not in artifact.sources
            text = edited(source.text, renaming(code.lines, self.old, self._edits(code, finders, is_test)))
            self._mention_what_is_left(PythonCode(source._replace(text=text)), finders, is_test)
            if text != source.text:
                files[source.path] = _stored(artifact, source, text)
        return files

    def _edits(self, code: PythonCode, finders: Sequence[_Finder], is_test: bool) -> list[_Edit]:
        return [edit for find in finders for edit in find(code, self.old, self.new, is_test)]

    def _mention_what_is_left(self, code: PythonCode, finders: Sequence[_Finder], is_test: bool) -> None:
        lines = {node.lineno for node, _ in self._edits(code, finders, is_test)}
        lines |= {node.lineno for node in code.nodes(ast.Constant) if node.value == self.old}
        if _find_calls in finders:
            lines |= {node.lineno for node in code.attributes(self.old) if not code.dotted(node)}
        self.result.mentions.extend(f"{code.source.path}:{line}" for line in sorted(lines))

    def _snapshots_renamed(self, caller: Artifact) -> dict[str, bytes]:
        files = {}
        known = {caller.path, *(source.path for source in _sources(self._project, caller))}
        for path, content in _other_files(self._project, caller, known).items():
            if (renamed := _snapshot_renamed(path, content, self.old, self.new)) != content:
                files[path] = renamed
            elif f'"{self.old}"'.encode() in content:
                self.result.mentions.append(path)
        return files


def _require_renamable(project: Project, caller: Artifact, new: str, successor: Artifact | None) -> None:
    if caller.problems:
        problem = caller.problems[0]
        message = f"cannot rename the calls in {problem.path}: {problem.message}"
        raise KilnfmtError(message, "mend that first; `kilnfmt check` shows the place")
    for callee in project.allowed_calls(caller):
        if callee.name == new and (successor is None or callee.key != successor.key):
            message = f"{caller.name} may already call something else that is named `{new}`"
            raise KilnfmtError(message, "choose another name")


def _sources(project: Project, caller: Artifact) -> list[Source]:
    """Its own code, and its tests'."""
    tests = project.with_key(f"{TESTS_KINDS[caller.kind]}:{caller.id}")
    return [*caller.sources, *(source for test in tests for source in test.sources)]


def _with_name(text: str, pointers: Sequence[Pointer], name: str) -> bytes:
    """Every other byte of the JSON text stays."""
    for pointer in pointers:
        start, end = span(text, pointer)
        text = f'{text[:start]}"{name}"{text[end:]}'
    return text.encode()


def _find_checks(code: PythonCode, old: str, new: str, is_test: bool) -> Iterator[_Edit]:
    return ((constant, new) for constant in names_given_to_helpers(code) if constant.value == old)


def _find_calls(code: PythonCode, old: str, new: str, is_test: bool) -> Iterator[_Edit]:
    for attribute in code.attributes(old):
        if code.dotted(attribute.value) in MODULES:
            yield attribute, new
    for statement in code.nodes(ast.ImportFrom):
        for alias in statement.names:
            if statement.module in MODULES and alias.name == old:
                yield alias, new if alias.asname else f"{new} as {old}"
    for constant in code.nodes(ast.Constant):
        if constant.value == old and _names_a_tool(code, constant, is_test):
            yield constant, new


def _names_a_tool(code: PythonCode, constant: ast.Constant, is_test: bool) -> bool:
    match code.parent(constant):
        case ast.Call(func=ast.Name(id="getattr" | "hasattr"), args=[holder, name, *_]) if name is constant:
            return code.dotted(holder) in MODULES
        case ast.Call(func=ast.Attribute(attr="set" | "set_error"), args=[name, *_]):
            return is_test and name is constant
        case ast.keyword(arg="name") as keyword:
            call = code.parent(keyword)
            return isinstance(call, ast.Call) and ast.unparse(call.func).startswith("kiln_tools.set")
    return is_test and _is_compared_with_calls(code, constant)


def _is_compared_with_calls(code: PythonCode, constant: ast.Constant) -> bool:
    """As in `kiln_tools.calls[0].name == "old"`."""
    for above, _ in code.ancestors(constant):
        if isinstance(above, ast.Compare):
            return bool(re.search(r"call.*\.name|\.name.*calls", ast.unparse(above)))
    return False


def _stored(caller: Artifact, source: Source, text: str) -> bytes:
    """The file that holds `source`, with `text` in its place: inline code is in the metadata."""
    entry_point = ENTRY_POINTS[caller.kind]
    if source in caller.sources and (fault := code_fault(text, entry_point)):
        raise KilnfmtError(f"with the new name, the code of {caller.name} {fault}", "mend that first")
    if not source.pointer:
        return text.encode()
    return serialise(with_value(caller.data, source.pointer, text), like=caller.files[caller.path])


def with_value(data: Any, pointer: Pointer, value: object) -> Any:
    """A copy of `data` that has `value` at `pointer`."""
    if not pointer:
        return value
    return data | {pointer[0]: with_value(data[pointer[0]], pointer[1:], value)}


def _other_files(project: Project, caller: Artifact, known: set[str]) -> dict[str, bytes]:
    files = {}
    for path, kind in files_under(project.tree, caller.folder or "", []):
        if kind == FILE and path not in known:
            with suppress(Unreadable):
                files[path] = project.tree.read(path)
    return files


def _snapshot_renamed(path: str, content: bytes, old: str, new: str) -> bytes:
    """A snapshot holds the replies to nested calls by function name. Any other file is left as it is."""
    if not path.endswith(".snapshot.json"):
        return content
    try:
        text = decode_text(path, content)
        calls = parse_object(path, text).get("calls")
    except Refused:
        return content
    if not isinstance(calls, list):
        calls = []
    pointers = [("calls", index, "tool") for index, call in enumerate(calls) if dig(call, ("tool",)) == old]
    return _with_name(text, pointers, new)
