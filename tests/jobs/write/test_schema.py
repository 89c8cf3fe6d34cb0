import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kilnfmt.core.schema import schema_fault
from kilnfmt.jobs.write.schema import merged_schema
from tests.support.commands import findings, kilnfmt, states
from tests.support.projects import files_of, schema, write_files, write_project, write_tool
from tests.support.running import approve

HEAD = "from typing import Annotated, Any, Literal, TypedDict\nfrom pydantic import Field\n"
HEAD += "class Row(TypedDict):\n    sku: str\n    n: int\n"
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def fields_of(folder):
    return json.loads((folder / "code_tool.kiln").read_bytes())


@pytest.mark.parametrize(
    ("parameter", "old", "new"),
    [
        ("x: int", WHOLE | {"maximum": 9, "x-own": 1}, None),
        ("x: str", TEXT | {"enum": ["a", "b"], "title": "X"}, None),
        ("x: Literal['b', 'a']", {"enum": ["a", "b"]}, None),
        ("x: str | None = None", TEXT | {"pattern": "^a"}, None),
        ("x: Any", {"oneOf": [TEXT, WHOLE]}, None),
        ("x", WHOLE | {"minimum": 1}, None),
        ("x: list[dict]", {"type": "array", "items": {"$ref": "#/$defs/Row"}, "maxItems": 3}, None),
        ("x: Row", {"$ref": "#/$defs/Row"}, None),
        ("x: float", WHOLE | {"maximum": 9}, {"type": "number", "maximum": 9}),
        ("x: str", WHOLE | {"maximum": 9, "description": "Kept."}, TEXT | {"description": "Kept."}),
        ("x: int | str", WHOLE | {"maximum": 9}, {"type": ["integer", "string"], "maximum": 9}),
        ("x: int", {"type": ["integer", "null"]}, WHOLE),
        ("x: int = 3", WHOLE | {"default": 2}, WHOLE | {"default": 3}),
        ("x: int", WHOLE | {"default": 2}, WHOLE),
        ("x: Literal['a', 'c']", TEXT | {"enum": ["a", "b"]}, TEXT | {"enum": ["a", "c"]}),
        (
            "x: Annotated[int, Field(gt=0)]",
            WHOLE | {"minimum": 1, "maximum": 9},
            WHOLE | {"exclusiveMinimum": 0, "maximum": 9},
        ),
        (
            "x: list[int]",
            {"type": "array", "items": TEXT, "minItems": 1},
            {"type": "array", "items": WHOLE, "minItems": 1},
        ),
    ],
)
def test_the_signature_wins_and_what_it_cannot_say_is_kept(tmp_path, parameter, old, new):
    row = {
        "type": "object",
        "properties": {"sku": TEXT | {"minLength": 2}, "n": WHOLE},
        "required": ["sku", "n"],
    }
    required = [] if " = " in parameter else ["x"]
    before = {"type": "object", "properties": {"x": old}, "required": required, "$defs": {"Row": row}}
    folder = write_tool(tmp_path, "1", "go", f"{HEAD}def run({parameter}): ...", before)
    files = files_of(tmp_path)
    assert (kilnfmt(tmp_path, "schema", "go", "--check").status, files_of(tmp_path)) == (bool(new), files)
    assert kilnfmt(tmp_path, "schema", "go").status == 0
    assert fields_of(folder)["parameters_schema"] == before | {"properties": {"x": new or old}}
    assert kilnfmt(tmp_path, "schema", "go", "--check").status == 0


@pytest.mark.slow
def test_each_finding_about_drift_gives_the_command_that_mends_it(tmp_path):
    code = 'def run(text: int, added: str, size: int, n: int = 2) -> str:\n    """Told.\n\n    Args:\n'
    code += '        added: New.\n    """\n    return added * text * size * n\n'
    old = schema(["text", "gone"], text="string", gone="string", size="integer", n=WHOLE | {"default": 1})
    folder = write_tool(tmp_path, "1", "go", code, old, unknown_key=1)
    approve(tmp_path)
    found = findings(tmp_path)
    assert len({f["rule"] for f in found}) >= 5
    assert [
        f["rule"] for f in found if "kilnfmt schema go" not in json.dumps(f) and "mypy" not in f["rule"]
    ] == []
    assert '+  "tool_description": "Told."' in kilnfmt(tmp_path, "schema", "go").stdout
    assert (findings(tmp_path), fields_of(folder)["unknown_key"]) == ([], 1)
    assert states(tmp_path) == {("code_tool", "1"): "trusted"}


def test_it_does_not_approve_an_edit_and_a_new_tool_is_in_step(tmp_path):
    kilnfmt(write_project(tmp_path), "new", "go", "--description", 'Two\nlines, "quoted"')
    assert kilnfmt(tmp_path, "schema", "go", "--check").status == 0
    write_files(next(tmp_path.glob("code_tools/*")), {"tool.py": "def run(n: int): ..."})
    assert "It is not approved" in kilnfmt(tmp_path, "schema", "go", "--yes").stdout


def test_what_was_added_by_hand_outlives_a_model_that_contains_itself(tmp_path):
    code = "from pydantic import BaseModel, TypeAdapter\nclass Part(BaseModel):\n    sku: str\n"
    code += "    parts: list['Part'] = []\n    spare: 'Part | None' = None\n"
    code += "def run(top: Part, n: int):\n    top = TypeAdapter(Part).validate_python(top)\n"
    folder = write_tool(tmp_path, "1", "go", code, schema())
    kilnfmt(tmp_path, "schema", "go")
    fields = fields_of(folder)
    edited = fields["parameters_schema"]
    edited["properties"]["n"]["maximum"] = 9
    edited["properties"]["top"]["properties"]["sku"]["pattern"] = "^a"
    part = edited["$defs"]["Part"]["properties"]
    part["sku"]["minLength"] = 2
    part["parts"]["maxItems"] = 3
    part["spare"]["description"] = "Kept."
    write_files(folder, {"code_tool.kiln": json.dumps(fields)})
    assert kilnfmt(tmp_path, "schema", "go", "--check").status == 0

    write_files(folder, {"tool.py": code.replace("sku: str", "sku: str\n    size: int = 1")})
    assert kilnfmt(tmp_path, "schema", "go").status == 0
    for record in (edited["properties"]["top"]["properties"], part):
        record["size"] = WHOLE | {"default": 1}
    assert fields_of(folder)["parameters_schema"] == edited


def test_properties_that_go_to_kwargs_stay(tmp_path):
    write_tool(
        tmp_path, "1", "go", "def run(a: str, _cache={}, **rest): ...", schema(a="string", b="integer")
    )
    assert kilnfmt(tmp_path, "schema", "go", "--check").status == 0


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def run(:", "tool.py:1"),
        ("x = 1", "does not define `run`"),
        ("def run(other): ...", "`other` has no annotation"),
        ("def run(text: set[str]): ...", "validate_python(text)"),
        ("from pydantic import Field\ndef run(text: str = Field('a')): ...", "Annotated[TYPE"),
    ],
)
def test_code_that_gives_no_sound_schema_changes_nothing(tmp_path, code, cause):
    write_tool(tmp_path, "1", "go", code)
    before, result = files_of(tmp_path), kilnfmt(tmp_path, "schema", "go")
    assert (result.status, files_of(tmp_path)) == (2, before) and cause in result.stderr


def records(values):
    return st.dictionaries(st.sampled_from("abc"), values).flatmap(
        lambda parts: st.permutations(list(parts)).map(
            lambda names: {"type": "object", "properties": parts, "required": names[1:]}
        )
    )


LEAVES = [
    {},
    TEXT,
    WHOLE,
    {"type": "number", "minimum": 0},
    TEXT | {"enum": ["a"]},
    {"type": ["string", "null"]},
]
VALUES = st.recursive(
    st.sampled_from([*LEAVES, {"anyOf": [TEXT | {"enum": ["b"]}, WHOLE]}, {"type": "object"}]),
    lambda inner: records(inner) | inner.map(lambda items: {"type": "array", "items": items}),
    max_leaves=5,
)


@given(records(VALUES), records(VALUES))
def test_a_merge_is_valid_and_is_done_after_one_pass(old, new):
    merged = merged_schema(old, new, takes_others=False)
    assert schema_fault(merged) is None and merged["properties"].keys() == new["properties"].keys()
    assert merged_schema(merged, new, takes_others=False) == merged
    assert merged_schema(new, new, takes_others=False) == new
