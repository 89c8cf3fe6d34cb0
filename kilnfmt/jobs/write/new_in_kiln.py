"""Make a Kiln tool, with a test beside it."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from kilnfmt.core.model import AllowedCall, Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.schema import Schema
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.check.tool_calls import uses_in
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import explain
from kilnfmt.formats.kiln.providers.rewriting import for_all_providers
from kilnfmt.formats.kiln.read.references import callable_by_name
from kilnfmt.formats.kiln.write.project import (
    CodeTool,
    add_tool_folder,
    open_project,
    require_savable,
    tool_files,
)
from kilnfmt.formats.kiln.write.writing import changing, recover
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.example_test import example_test
from kilnfmt.jobs.write.from_function import Derived
from kilnfmt.jobs.write.naming import display_name, is_function_name, require_free, title_of
from kilnfmt.jobs.write.outcome import Outcome, check_folder, parts_in_folder, written_outcome
from kilnfmt.languages.python.rewriting import docstring, parsed
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.policy import confirm, grant_to_template
from kilnfmt.trust.store import Store

_SCHEMA: Schema = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "The text to work on."}},
    "required": ["text"],
    "additionalProperties": False,
}
_CODE = """\
def run(text: str) -> str:
    {}
    return text
"""
_ARGUMENTS = "Args:\n    text: The text to work on."
_TEST = """\
import tool


def test_returns_the_text() -> None:
    assert tool.run(text="hello") == "hello"
"""


def new_kiln_tool(
    project: Where,
    name: str,
    function: str,
    description: str | None,
    derived: Derived | None,
    *,
    approve: bool,
) -> Outcome:
    """`name` is a display name, or a function name to make one from."""
    root = open_project("." if project is None else project).root
    title = display_name(title_of(name) if is_function_name(name) else name)
    summary = description or f"{title}."
    schema, code, notes = _content(summary, derived)
    was_killed = recover(root)
    before = read_kiln(FolderTree(str(root)))
    if was_killed and (parts := _made_before(before, function, code)):
        confirm(Store(before), parts)
        return _new_outcome(before, parts, approve=False)
    require_free(before, function)
    callees = _callees(before, code)
    if callees:
        notes.append(f"it may call {', '.join(f'`{c.name}`' for c in callees)}, as its code does")
    tool = kiln_tool(title, function, summary, schema, code, callees)
    if derived:
        test, test_notes = example_test(derived._replace(schema=schema), callees)
        notes += test_notes
        after, made = _add(root, before, tool, test, is_template=False)
        verdicts = check_folder(after, made[0].folder)
        outcome = _new_outcome(after, made, approve=approve)._replace(verdicts=verdicts)
    else:
        after, made = _add(root, before, tool, _TEST, is_template=approve)
        outcome = _new_outcome(after, made, approve=False)._replace(verdicts=[])
    if not description:
        notes.append(
            f"the model is told only its name: write a docstring, then run `kilnfmt schema {function}`"
        )
    return outcome._replace(notes=notes)


def _content(description: str, derived: Derived | None) -> tuple[Schema, str, list[str]]:
    """The schema, the code and notes on them: those of the function, or else the template's."""
    if derived is None:
        return _SCHEMA, _CODE.format(docstring(f"{description}\n\n{_ARGUMENTS}")), []
    schema, narrowed = for_all_providers(derived.schema)
    return schema, derived.code, [*derived.notes, *narrowed]


def _made_before(project: Project, function: str, code: str) -> list[Artifact]:
    """The tool and its tests, if a run that was killed had written this very tool."""
    for tool in project.artifacts:
        if (
            tool.kind == "code_tool"
            and tool.function_name == function
            and [s.text for s in tool.sources] == [code]
        ):
            return parts_in_folder(project, tool.folder)
    return []


def kiln_tool(
    title: str, function: str, description: str, schema: Schema, code: str, callees: Sequence[AllowedCall]
) -> CodeTool:
    try:
        tool = CodeTool(
            name=title,
            tool_function_name=function,
            tool_description=description,
            tool_allowlist=[callee.entry for callee in callees],
            parameters_schema=schema,
            code=code,
        )
    except ValidationError as error:
        _, message, hint = next(explain(error))
        raise KilnfmtError(f"Kiln would refuse {title}: {message}", hint) from None
    require_savable(tool)
    return tool


def add_unapproved(root: Path, tool: CodeTool, test: str) -> Outcome:
    recover(root)
    before = read_kiln(FolderTree(str(root)))
    require_free(before, tool.tool_function_name)
    after, made = _add(root, before, tool, test, is_template=False)
    keep_stubs_current(root)
    return _new_outcome(after, made, approve=False)


def _add(
    root: Path, before: Project, tool: CodeTool, test: str, *, is_template: bool
) -> tuple[Project, list[Artifact]]:
    """The project with the tool, and in it the tool and its tests."""
    files = tool_files(tool) | {layout.TOOL_TESTS: test.encode()}
    with changing(root) as change:
        folder = add_tool_folder(change, root, tool.id or "", tool.name, files)
        written = {f"{folder}/{file}": data for file, data in files.items()}
        after = read_kiln(OverlayTree(before.tree, written))
        made = [a for a in after.artifacts if a.folder == folder and a.files.keys() <= written.keys()]
        if is_template:
            store = Store(after)
            grant_to_template(store, made)
            change.last_step = lambda: confirm(store, made)
    return after, made


def _new_outcome(project: Project, made: Sequence[Artifact], *, approve: bool) -> Outcome:
    return written_outcome(project, made, [path for part in made for path in part.files], approve=approve)


def _callees(project: Project, code: str) -> list[AllowedCall]:
    """What the code calls by a name that only one live tool has."""
    names = {use.name for use in uses_in(parsed(code), ())}
    offered = callable_by_name(project) if names else {}
    return [offered[name] for name in sorted(names) if name in offered]
