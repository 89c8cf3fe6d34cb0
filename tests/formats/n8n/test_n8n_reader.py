import json
import random
import subprocess
import sys

import pytest

from kilnfmt.formats.discovery import find_projects
from kilnfmt.formats.n8n.reader import read_file
from kilnfmt.trees.listed import MemoryTree
from kilnfmt.trust.digest import digest_of
from tests.support.commands import kilnfmt, states
from tests.support.n8n import AI, CITY, agent, link, node, workflow, write_workflow
from tests.support.projects import write_files

TOOL = node("return query.city;", CITY)
TEXT = json.dumps(workflow(TOOL), indent=2)


def read(document):
    return read_file("flow.json", json.dumps(document).encode())


def digest(document):
    (artifact,) = read(document)
    return digest_of(artifact)


@pytest.mark.parametrize(
    "document",
    [
        workflow(TOOL),
        [workflow(TOOL), {"nodes": []}],
        {"nodes": [TOOL]},
        [agent(), TOOL],
        TOOL,
        {"data": [workflow(TOOL)]},
        {"workflow": {"workflow": workflow(TOOL)}},
        {"nodes": [None, 3, {"name": []}, TOOL], "connections": {"lookup": {"ai_tool": [None, [7]]}}},
    ],
)
def test_every_shape_of_export_is_read(document):
    (artifact,) = read(document)
    assert (artifact.function_name, artifact.schema, artifact.problems) == ("lookup", CITY, ())
    code = document
    for step in artifact.sources[0].pointer:
        code = code[step]
    assert code == artifact.sources[0].text == "return query.city;"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("toolCode", "tool\\u0043ode").encode(),
        TEXT.replace("toolCode", "to\\u006FlCode").replace("@n8n/", "@n8n\\/").encode(),
        *(TEXT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
    ],
)
def test_no_spelling_hides_a_node(data):
    assert [digest_of(artifact) for artifact in read_file("flow.json", data)] == [digest(workflow(TOOL))]


@pytest.mark.parametrize(
    ("data", "rule"),
    [
        (TEXT[: TEXT.index("toolCode")].encode(), "invalid-json"),
        (TEXT[:-2].encode(), "invalid-json"),
        (TEXT.replace("toolCode", "tool\\u0043ode").replace("2,", "2,,").encode(), "invalid-json"),
        (TEXT.replace('"nodes": [', '"nodes": [\n<<<<<<< HEAD').encode(), "conflict-markers"),
        (TEXT.replace("Looks", "\xe9").encode("latin-1"), "bad-encoding"),
        (json.dumps(workflow(node(7))).encode(), "invalid-metadata"),
        (json.dumps(workflow(TOOL | {"parameters": []})).encode(), "invalid-metadata"),
    ],
)
def test_a_broken_workflow_is_listed_with_its_problem(data, rule):
    (artifact,) = read_file("flow.json", data)
    assert [problem.rule for problem in artifact.problems] == [rule]


def test_other_json_is_left_alone(tmp_path):
    files = {
        "package.json": '{"name": "toolCode"}',
        "broken.json": '{"nodes": [{"toolCode": ',
        "notes.json": json.dumps({"about": f"{AI}toolCode", "nodes": ["toolCode"]}),
        "plain.json": json.dumps({"nodes": [agent()]}),
        "empty.json": "",
        "binary.json": bytes(range(256)),
        "deep.json": "[" * 100_000 + '"toolCode"',
        "huge.json": b" " * (17 << 20),
    }
    (write_files(tmp_path, files) / "dangling.json").symlink_to("nowhere")
    write_workflow(tmp_path, TOOL)
    assert states(tmp_path) == {("n8n_tool", "flow.json#id-lookup"): "new"}


def test_reading_loads_nothing_heavy():
    program = (
        "import sys, kilnfmt.core.model; before = set(sys.modules);"
        "from kilnfmt.formats.n8n.reader import read_file;"
        f"assert read_file('a.json', {TEXT.encode()!r}); print(*set(sys.modules) - before)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"tree_sitter", "dataclasses", "pathlib", "ast", "pydantic"} & set(loaded.stdout.split())


def test_what_an_export_leaves_out_has_its_default():
    (script,), (python,) = read(TOOL | {"parameters": {}}), read(node(python=True))
    assert (script.sources[0].text, script.schema) == ("return query.toUpperCase()", None)
    assert (python.sources[0].language, python.sources[0].text) == ("python", "return query.upper()")
    assert list(read(node(specifyInputSchema=True))[0].schema["properties"]) == ["some_input"]


@pytest.mark.parametrize(
    ("version", "name"), [(1, "own"), (1.1, "own"), (1.2, "My_tool-2_"), (1.3, "My_tool-2_")]
)
def test_the_name_comes_from_the_node_from_version_1_2(version, name):
    assert read(node(name="My  tool-2 (é)", tool_name="own", version=version))[0].function_name == name


def test_an_example_requires_every_property_from_version_1_3():
    example = '{"n": 1, "tags": ["a"], "at": {"x": true}}'
    old, new = (read(node(example=example, version=version))[0].schema for version in (1.2, 1.3))
    assert "required" not in old
    assert old["properties"]["tags"] == {"type": "array", "items": {"type": "string"}}
    assert (new["required"], new["properties"]["at"]["required"]) == (["n", "tags", "at"], ["x"])


def test_ids_are_unique_and_do_not_depend_on_order_or_on_where_the_tree_starts():
    twins = [node(name=name) | {"id": "same"} for name in "ab"]
    flows = [workflow(TOOL, *twins) | {"name": name} for name in ("one", "two")]
    files = {"a.json": json.dumps(flows).encode(), "b.json": TEXT.encode()}
    turned = [flow | {"nodes": flow["nodes"][::-1]} for flow in reversed(flows)]
    moved = {"x/a.json": json.dumps(turned).encode(), "x/b.json": TEXT.encode()}
    first, second = (
        {artifact.id: artifact.name for artifact in find_projects(MemoryTree(tree))[0].artifacts}
        for tree in (files, moved)
    )
    assert first == second
    assert len(first) == 7


@pytest.mark.parametrize(
    "document",
    [
        workflow(TOOL | {"position": [5, 9], "notes": "Mine", "id": "other"}),
        workflow(node("return query.city;", json.dumps(CITY), language="javaScript", pythonCode="unused")),
        {"nodes": [TOOL, agent("Renamed")], "connections": {"lookup": link("Renamed")}, "pinData": {"a": 1}},
    ],
)
def test_cosmetic_changes_keep_the_digest(document):
    assert digest(document) == digest(workflow(TOOL))


@pytest.mark.parametrize(
    "document",
    [
        workflow(node("return query.city; ", CITY)),
        workflow(node("return query.city;", CITY | {"required": []})),
        workflow(node("return query.city;")),
        workflow(node("return query.city;", CITY, python=True)),
        workflow(node("return query.city;", CITY, description="Other")),
        workflow(node("return query.city;", CITY, name="other")),
        workflow(node("return query.city;", CITY, unknown=1)),
        workflow(TOOL | {"disabled": True}),
        workflow(TOOL | {"credentials": {"a": 1}}),
        {"nodes": [TOOL, agent(type=f"{AI}mcpTrigger")], "connections": {"lookup": link()}},
    ],
)
def test_a_change_to_what_runs_changes_the_digest(document):
    assert digest(document) != digest(workflow(TOOL))


def test_diff_shows_the_code_of_only_the_node_that_changed(tmp_path):
    other = node(name="other")
    write_workflow(tmp_path, node('const a = "x";\nreturn a;'), other)
    kilnfmt(tmp_path, "trust", "--all", "--yes")
    write_workflow(tmp_path, other | {"position": [9, 9]}, node('const a = "y";\nreturn a;'))
    assert sorted(states(tmp_path).values()) == ["changed", "trusted"]
    assert '-const a = "x";\n+const a = "y";\n return a;' in kilnfmt(tmp_path, "diff").stdout


def test_damage_never_raises_and_never_keeps_the_digest_of_other_code():
    chance, good = random.Random(7), digest(workflow(TOOL))
    for _ in range(1500):
        data, at = bytearray(TEXT.encode()), chance.randrange(len(TEXT))
        data[at : at + chance.randrange(4)] = chance.choice(
            [b"", b"\0", b'"', b"\\", b"[", b"}", b"\xff", b"1"]
        )
        for artifact in read_file("flow.json", bytes(data)):
            assert digest_of(artifact) != good or artifact.sources[0].text == "return query.city;"
