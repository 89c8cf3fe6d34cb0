"""Work out the rewrites that give a Kiln tool another function name. Nothing is written here."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from kilnfmt.core.decoding import Refused, decode_text, parse_object
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import Artifact, Pointer, Source
from kilnfmt.core.positions import span
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.check.tool_calls import MODULES
from kilnfmt.formats.kiln.model.documents import serialise
from kilnfmt.formats.kiln.model.layout import TESTS_KINDS
from kilnfmt.formats.kiln.model.loadable import ENTRY_POINTS, code_fault
from kilnfmt.formats.kiln.model.names import function_name_fault
from kilnfmt.formats.kiln.read.call_checks import checked_names, names_given_to_helpers
from kilnfmt.formats.kiln.read.children import dig, files_under
from kilnfmt.formats.kiln.read.references import Referrers, callable_tools
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.edits import edited, renaming
from kilnfmt.trees.base import FILE, Unreadable, is_within, parent

_Edit = tuple[ast.expr | ast.alias, str]
"""A node that holds the old name, and what to write for that name."""
_Finder = Callable[[PythonCode, str, str, bool], Iterator[_Edit]]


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
    old, result = tool.function_name or "", Renaming([], [])
    if old == new:
        return result
    evals = _Evals(project, tool)
    users = {user.path for user in Referrers(project).of(tool) if user is not successor}
    for artifact in project.artifacts:
        is_caller, is_judge = artifact.path in users, artifact.kind == "code_judge"
        if artifact.kind not in ENTRY_POINTS or not (is_caller or is_judge) or not only(artifact):
            continue
        finders: list[_Finder] = [_checks] if is_judge and evals.mean_the_tool(artifact) else []
        if is_caller:
            _require_renamable(project, artifact, new, successor)
            if [callee.name for callee in project.allowed_calls(artifact)].count(old) > 1:
                # Nothing says which of the two namesakes a call means.
                result.mentions.extend(s.path for s in _sources(project, artifact) if old in s.text)
                continue
            finders.append(_calls)
        files = _code_renamed(project, artifact, old, new, finders, result.mentions)
        if is_caller:
            files |= _snapshots_renamed(project, artifact, old, new, result.mentions)
        if files:
            result.callers.append((artifact, files))

    checks = [check for check in checked_names(project) if check.name == old and only(check.file)]
    for path, of_file in grouped((check.file.path, check) for check in checks).items():
        file = of_file[0].file
        if evals.mean_the_tool(file):
            text, pointers = decode_text(path, file.files[path]), [check.pointer for check in of_file]
            result.callers.append(
                (file._replace(folder=parent(path)), {path: _with_name(text, pointers, new)})
            )
        else:
            result.mentions.append(path)
    return result


class _Evals:
    """An eval sees only the name that a model called, which another tool may have too."""

    def __init__(self, project: Project, tool: Artifact) -> None:
        self._project, self._tool = project, tool

    def mean_the_tool(self, file: Artifact) -> bool:
        """By what the task around `file` is given under that name, or else by the whole project."""
        given = {
            tool.key
            for config in self._project.run_configs
            if is_within(file.path, parent(config.task.path))
            for tool in config.tools
            if tool.name == self._tool.function_name
        }
        return (given or self._live_namesakes) <= {self._tool.key}

    @cached_property
    def _live_namesakes(self) -> set[str | None]:
        callees = callable_tools(self._project)
        return {c.key for c in callees if c.name == self._tool.function_name and not c.archived}


def _require_renamable(project: Project, caller: Artifact, new: str, successor: Artifact | None) -> None:
    for problem in caller.problems:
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


def _code_renamed(
    project: Project, caller: Artifact, old: str, new: str, finders: Sequence[_Finder], mentions: list[str]
) -> dict[str, bytes]:
    files = {}
    for source in _sources(project, caller):
        if old not in source.text:
            continue
        code, is_test = PythonCode(source), source not in caller.sources
        if code.fault and _calls in finders:
            message = f"cannot rename the calls in {source.path}:{code.fault.line}: {code.fault.message}"
            raise KilnfmtError(
                message, code.fault.hint if code.fault.needs else "mend the syntax error first"
            )
        if code.fault:
            mentions.append(source.path)
            continue
        edits = [edit for find in finders for edit in find(code, old, new, is_test)]
        after = PythonCode(source._replace(text=edited(source.text, renaming(code.lines, old, edits))))
        left = [node for find in finders for node, _ in find(after, old, new, is_test)]
        left += [node for node in after.nodes(ast.Constant) if node.value == old]
        if _calls in finders:
            left += [node for node in after.attributes(old) if not after.dotted(node)]
        mentions.extend(f"{source.path}:{line}" for line in sorted({node.lineno for node in left}))
        if after.source.text != source.text:
            files[source.path] = _stored(caller, source, after.source.text)
    return files


def _snapshots_renamed(
    project: Project, caller: Artifact, old: str, new: str, mentions: list[str]
) -> dict[str, bytes]:
    files = {}
    known = {caller.path, *(source.path for source in _sources(project, caller))}
    for path, content in _other_files(project, caller, known).items():
        if (renamed := _snapshot_renamed(path, content, old, new)) != content:
            files[path] = renamed
        elif f'"{old}"'.encode() in content:
            mentions.append(path)
    return files


def _with_name(text: str, pointers: Sequence[Pointer], name: str) -> bytes:
    """Every other byte of the JSON text stays."""
    for pointer in pointers:
        start, end = span(text, pointer)
        text = f'{text[:start]}"{name}"{text[end:]}'
    return text.encode()


def _checks(code: PythonCode, old: str, new: str, is_test: bool) -> Iterator[_Edit]:
    return ((constant, new) for constant in names_given_to_helpers(code) if constant.value == old)


def _calls(code: PythonCode, old: str, new: str, is_test: bool) -> Iterator[_Edit]:
    for attribute in code.attributes(old):
        if code.dotted(attribute.value) in MODULES:
            yield attribute, new
    for statement in code.nodes(ast.ImportFrom):
        for alias in statement.names if statement.module in MODULES else ():
            if alias.name == old:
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
    compared = next((above for above, _ in code.ancestors(constant) if isinstance(above, ast.Compare)), None)
    return (
        is_test
        and compared is not None
        and bool(re.search(r"call.*\.name|\.name.*calls", ast.unparse(compared)))
    )


def _stored(caller: Artifact, source: Source, text: str) -> bytes:
    entry_point = ENTRY_POINTS[caller.kind]
    if source in caller.sources and (fault := code_fault(text, entry_point)):
        raise KilnfmtError(f"with the new name, the code of {caller.name} {fault}", "mend that first")
    if not source.pointer:
        return text.encode()
    return serialise(with_value(caller.data, source.pointer, text), like=caller.files[caller.path])


def with_value(data: Any, pointer: Pointer, value: object) -> Any:
    return data | {pointer[0]: with_value(data[pointer[0]], pointer[1:], value)} if pointer else value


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
        calls = parse_object(path, text := decode_text(path, content)).get("calls")
    except Refused:
        return content
    numbered = enumerate(calls if isinstance(calls, list) else ())
    return _with_name(
        text, [("calls", n, "tool") for n, call in numbered if dig(call, ("tool",)) == old], new
    )
