"""Make a tool, with a test beside it."""

import os

from pydantic import ValidationError

from kilnfmt.author.naming import display_name, function_name_for, is_function_name, require_free, title_of
from kilnfmt.author.outcome import Outcome, check_folder, outcome_of
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln import layout
from kilnfmt.formats.kiln.documents import explain
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.project import CodeTool, add_tool_folder, open_project, require_savable, tool_files
from kilnfmt.formats.kiln.writing import changing, recover
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.policy import confirm, grant_ahead
from kilnfmt.trust.store import Store

_SCHEMA: dict[str, object] = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "The text to work on."}},
    "required": ["text"],
    "additionalProperties": False,
}
_CODE = """\
def run(text: str) -> str:
    # Kiln passes the properties of parameters_schema, in code_tool.kiln, by keyword.
    return text
"""
_TEST = """\
import tool


def test_returns_the_text() -> None:
    assert tool.run(text="hello") == "hello"
"""
# What the function should return cannot be known, and calling it with made-up values might do harm.
_SIGNATURE_TEST = """\
import inspect
import json
from pathlib import Path

import tool


def test_run_takes_the_arguments_of_its_schema() -> None:
    metadata = Path(__file__).with_name("code_tool.kiln").read_bytes()
    schema = json.loads(metadata)["parameters_schema"]
    fewest = dict.fromkeys(schema.get("required", []))
    most = dict.fromkeys(schema["properties"])
    assert inspect.signature(tool.run).bind(**fewest).arguments.keys() == fewest.keys()
    assert inspect.signature(tool.run).bind(**most).arguments.keys() == most.keys()
"""


def new_tool(
    project: Where,
    name: str | None = None,
    *,
    function: str | None = None,
    description: str | None = None,
    from_file: str | os.PathLike[str] | None = None,
    approve: bool = True,
) -> Outcome:
    """`name` is a display name or a function name; the other is made from it.

    With `from_file` (FILE or FILE:FUNCTION), the code, the schema and the descriptions come from a
    function, and the tool is checked. What is written is approved, unless `approve` is off.
    """
    root = open_project("." if project is None else project).root
    function = function or (function_name_for(name) if name is not None else None)
    schema, code, test, notes = _SCHEMA, _CODE, _TEST, list[str]()
    if from_file is not None:
        from kilnfmt.author.from_function import derive
        from kilnfmt.formats.kiln.providers.rewriting import for_all_providers

        derived = derive(os.fspath(from_file), function)
        function = function or function_name_for(derived.function)
        description = description or derived.description
        schema, notes = for_all_providers(derived.schema)
        code, test = derived.code, _SIGNATURE_TEST
    if function is None:
        raise KilnfmtError("the tool needs a name", "give NAME, or --from FILE.py")
    was_killed, before = recover(root), read_kiln(FolderTree(str(root)))
    for made_before in (a for a in before.artifacts if was_killed and a.kind == "code_tool"):
        if made_before.function_name == function and [s.text for s in made_before.sources] == [code]:
            confirm(Store(before), [made_before])
            return outcome_of(before, made_before, list(made_before.files))
    require_free(before, function)
    title = display_name(
        title_of(name or function) if is_function_name(name or function) else name or function
    )
    try:
        tool = CodeTool(
            name=title,
            tool_function_name=function,
            tool_description=description or f"{title}.",
            parameters_schema=schema,
            code=code,
        )
    except ValidationError as error:
        _, message, hint = next(explain(error))
        raise KilnfmtError(f"Kiln would refuse {title}: {message}", hint) from None
    require_savable(tool)
    files = tool_files(tool) | {layout.TOOL_TESTS: test.encode()}
    with changing(root) as change:
        folder = add_tool_folder(change, root, tool.id or "", title, files)
        written = {f"{folder}/{file}": data for file, data in files.items()}
        after = read_kiln(OverlayTree(before.tree, written))
        made = [a for a in after.artifacts if a.folder == folder and a.files.keys() <= written.keys()]
        if approve:
            grant_ahead(store := Store(after), made)
            change.last_step = lambda: confirm(store, made)
    advice = f"write the `tool_description` that the model reads: `kilnfmt edit {function} --metadata`"
    notes += [] if description else [advice]
    verdicts = [] if from_file is None else check_folder(after, folder)
    return outcome_of(after, made[0], list(written))._replace(notes=notes, verdicts=verdicts)
