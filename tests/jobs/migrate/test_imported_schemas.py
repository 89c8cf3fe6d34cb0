"""`import` writes schemas that providers take, or says why it cannot."""

import json

import pytest

from tests.support.commands import findings, kilnfmt
from tests.support.n8n import node, write_workflow
from tests.support.other_hosts import basetool, kerf_tool, write_kerf
from tests.support.projects import schema, write_files, write_project

AWKWARD = schema(["text"], text={"$ref": "#/definitions/T"}, tags="array", unit={"enum": ["cm"]}) | {
    "definitions": {"T": {"type": "string"}},
    "anyOf": [{"required": ["tags"]}, {"required": ["unit"]}],
}


def imported(tmp_path):
    """What `import` says, what `check` then finds about providers, and the schema."""
    project = write_project(tmp_path / "project")
    result = kilnfmt(tmp_path, "import", "source", "project")
    assert result.status == 0, result.output
    rules = [f["rule"] for f in findings(project) if "provider" in f["rule"] or f["severity"] == "error"]
    metadata = json.loads(next(project.glob("code_tools/*/code_tool.kiln")).read_bytes())
    return result.output, rules, metadata["parameters_schema"]


def test_a_basetool_schema_is_rewritten_and_still_enforced(tmp_path):
    write_files(tmp_path / "source", {"shout.py": basetool(input_schema=AWKWARD)})
    said, rules, _ = imported(tmp_path)
    assert rules == []
    assert "now under `then`" in said
    assert kilnfmt(tmp_path / "project", "trust", "--all", "--yes").status == 0
    for arguments, works in (({"text": "a", "tags": [1, ["b"]]}, True), ({"text": "a"}, False)):
        result = kilnfmt(tmp_path / "project", "run", "custom_shout", "--args", json.dumps(arguments))
        assert (result.status == 0) == works, result.output


def test_an_empty_list_in_an_n8n_example_gets_typed_items(tmp_path):
    write_workflow(tmp_path / "source", node("return String(query.tags.length)", example={"tags": []}))
    said, rules, _ = imported(tmp_path)
    assert rules == []
    assert "all types are now listed for `tags`" in said


@pytest.mark.parametrize(
    ("annotation", "kind"),
    [("", None), (": list", "array"), (": str | None", ["string", "null"]), (": tuple[int, ...]", None)],
)
def test_a_kerf_input_takes_its_annotation_or_else_every_type(tmp_path, annotation, kind):
    code = kerf_tool(
        "size", "return 0 if data is None else [part for part in data]", f"data{annotation}, params"
    )
    write_kerf(tmp_path / "source", {"size.py": code})
    _, rules, written = imported(tmp_path)
    assert rules == []
    every = ["array", "string", "number", "boolean", "object", "null"]
    assert written["properties"]["input_data"]["type"] == (kind or every)


def test_what_cannot_be_rewritten_is_said(tmp_path):
    parameters = schema(text="string", **{"first name": "string"})
    write_files(tmp_path / "source", {"shout.py": basetool(input_schema=parameters)})
    said, rules, written = imported(tmp_path)
    assert "could not be rewritten: the parameter name `first name`" in said
    assert (rules, written) == (["refused-by-provider"], parameters)
