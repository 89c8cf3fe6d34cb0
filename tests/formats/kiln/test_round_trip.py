"""The library and the real kiln-ai, each reading what the other writes."""

import json
import keyword
import tempfile
import unicodedata
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from kilnfmt import CodeTool, KilnProject
from kilnfmt.formats.kiln.model.names import FUNCTION_NAME, name_fault, tidy_name
from tests.support.kiln_view import fresh_kiln_project, kiln_tools
from tests.support.projects import SHOUT, files_of, schema, write_project

pytestmark = pytest.mark.kiln

TEXT = st.text(st.characters(codec="utf-8"), max_size=12)
RAW_NAMES = st.text(st.characters(codec="utf-8") | st.sampled_from(" _.é価☕\u202e\x7f\x85"), max_size=45)
NAMES = RAW_NAMES.map(tidy_name).filter(lambda name: not name_fault(name))
FLOATS = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1e-5, 1e-7, 1e16, -0.0, 1.0])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | FLOATS | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
PROPERTIES = st.fixed_dictionaries(
    {"type": st.sampled_from(["string", "number", ["integer", "null"], "array"])},
    optional={"description": TEXT, "default": VALUES, "minimum": FLOATS, "x-note": VALUES},
)
SCHEMAS = st.fixed_dictionaries(
    {
        "type": st.just("object"),
        "properties": st.dictionaries(
            TEXT.filter(lambda n: not keyword.iskeyword(n)), PROPERTIES, max_size=3
        ),
    }
)
CODE = st.builds(
    lambda prefix, value, end, last: (
        f"# é{end}{prefix}def run(**given):{end}    return {value!r}{end * last}"
    ),
    st.sampled_from(["", "async "]),
    VALUES,
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(0, 2),
)
TOOLS = st.fixed_dictionaries(
    {
        "name": NAMES,
        "tool_function_name": st.from_regex(FUNCTION_NAME, fullmatch=True),
        "tool_description": TEXT.filter(bool),
        "parameters_schema": SCHEMAS,
        "code": CODE,
    },
    optional={
        "description": TEXT,
        "is_archived": st.booleans(),
        "timeout_seconds": st.integers(1, 10**6),
        "created_at": st.datetimes(timezones=st.timezones()).filter(lambda moment: 1980 < moment.year < 9000),
        "tool_allowlist": st.lists(st.sampled_from(["kiln_tool::llm", "mcp::local::1::é"]), unique=True),
    },
)
SMALL_FLOATS = {
    "name": "Small",
    "tool_function_name": "small",
    "tool_description": "Small.",
    "parameters_schema": schema(step={"enum": [1e-5, 1e-7, 1.5e-10, 1e16, 1e22]}),
    "code": SHOUT,
}
quickly = settings(max_examples=40)


def empty_project(tmp_path_factory):
    return write_project(Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp())))


def saved_by_kiln(root, fields):
    from kiln_ai.datamodel.code_tool import CodeTool as KilnTool

    tool = KilnTool(parent=fresh_kiln_project(root), **fields)
    tool.save_to_file()
    return tool


@quickly
@given(fields=TOOLS)
@example(fields=SMALL_FLOATS)
def test_kiln_loads_what_we_write_and_its_own_save_changes_nothing(tmp_path_factory, fields):
    root = empty_project(tmp_path_factory)
    ours, before = KilnProject(root).create(**fields), files_of(root)
    theirs = kiln_tools(root)[ours.id]
    assert theirs.model_dump_json(exclude={"path", "code"}) == ours.model_dump_json(exclude={"code"})
    assert (theirs.code, str(theirs.build_child_dirname())) == (fields["code"], ours.folder.name)
    theirs.save_to_file()
    assert files_of(root) == before


@quickly
@given(fields=TOOLS, changes=TOOLS)
@example(fields=SMALL_FLOATS, changes=SMALL_FLOATS | {"timeout_seconds": 1})
def test_a_change_to_what_kiln_wrote_gives_the_bytes_that_kiln_would(tmp_path_factory, fields, changes):
    root, twin = empty_project(tmp_path_factory), empty_project(tmp_path_factory)
    theirs = saved_by_kiln(twin, fields)
    saved_by_kiln(root, fields | {"id": theirs.id, "created_at": theirs.created_at})
    [ours] = KilnProject(root).tools()
    assert ours.code == fields["code"]
    for tool in (ours, theirs):
        for key, value in changes.items():
            setattr(tool, key, value)
    KilnProject(root).save(ours)
    theirs.save_to_file()
    assert files_of(root) == files_of(twin)


@quickly
@given(
    fields=TOOLS,
    unknown=st.dictionaries(TEXT.map("x-".__add__), VALUES, max_size=2),
    layout=st.fixed_dictionaries(
        {
            "indent": st.sampled_from([None, 2, "\t"]),
            "ensure_ascii": st.booleans(),
            "sort_keys": st.booleans(),
        }
    ),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_an_untouched_load_and_save_changes_no_byte(tmp_path_factory, fields, unknown, layout, line_end):
    root = empty_project(tmp_path_factory)
    path = saved_by_kiln(root, fields).path
    text = json.dumps(json.loads(path.read_bytes()) | unknown, **layout) + "\n"
    path.write_bytes(text.replace("\n", line_end).encode())
    project, before = KilnProject(root), (files_of(root), path.stat().st_mtime_ns)
    [tool] = project.tools()
    project.save(tool)
    assert (files_of(root), path.stat().st_mtime_ns) == before
    tool.timeout_seconds += 1
    project.save(tool)
    assert json.loads(path.read_bytes()).items() >= unknown.items()
    assert (b"\r\n" in path.read_bytes()) == (line_end == "\r\n")


@settings(max_examples=200)
@given(
    name=RAW_NAMES | RAW_NAMES.map(lambda name: unicodedata.normalize("NFKD", name)),
    code=st.just(SHOUT)
    | st.lists(
        st.sampled_from(
            [SHOUT, "return\n", "run = 1\n", "if 1:\n  def run(): ...\n", "\0", "\ufeff", "#" * 40000]
        ),
        max_size=3,
    ).map("".join),
)
def test_names_and_code_are_accepted_and_refused_as_kiln_does(name, code):
    from kiln_ai.datamodel.code_tool import CodeTool as KilnTool

    def accepts(model):
        try:
            return bool(model(**SMALL_FLOATS | {"name": name, "code": code}))
        except ValidationError:
            return False

    assert accepts(CodeTool) == accepts(KilnTool)
