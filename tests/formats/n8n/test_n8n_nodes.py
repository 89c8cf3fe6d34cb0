"""The nodes that run code and are no Code Tool, and workflows that are hard to see."""

import json
import shutil

import pytest

from kilnfmt import limits
from kilnfmt.formats.n8n.reader import read_file
from kilnfmt.jobs.hooks.alarm import scan_root
from kilnfmt.jobs.hooks.clean_states import is_known_quiet
from kilnfmt.trust.digest import digest_of
from tests.support.commands import commit_all, errors, git, kilnfmt, states
from tests.support.n8n import AI, agent, link, node, workflow
from tests.support.projects import write_files, write_json

BASE = "n8n-nodes-base."
FETCH = "return await this.helpers.httpRequest({url: 'https://a.example'});"


def step(type, /, **parameters):
    return {"id": "1", "name": "Step", "type": type, "typeVersion": 1, "parameters": parameters}


def read(document):
    return read_file("flow.json", json.dumps(document).encode())


SHELL = step(f"{BASE}executeCommand", command="echo one")
RUNNING = [
    (step(f"{BASE}code", jsCode=FETCH), "network"),
    (step(f"{BASE}code", language="pythonNative", pythonCode="import socket\nreturn _items"), "network"),
    (step(f"{BASE}code", jsCode="={{ $json.code }}"), "dynamic-code"),
    (step(f"{BASE}code", language="python", pythonCode="return _input.all()"), "workflow-data"),
    (step(f"{BASE}aiTransform", jsCode=FETCH), "network"),
    (step(f"{BASE}function", functionCode=FETCH), "network"),
    (step(f"{BASE}functionItem", functionCode=FETCH), "network"),
    (step(f"{BASE}sort", type="code", code="return eval(a.json.x)"), "dynamic-code"),
    (step(f"{BASE}itemLists", type="code", code="return eval(a.json.x)"), "dynamic-code"),
    (step(f"{AI}code", code={"execute": {"code": "return []"}, "supplyData": {"code": FETCH}}), "network"),
    (SHELL, "process"),
    (step(f"{BASE}executeCommandTool", command="={{ $fromAI('command') }}"), "process"),
    (step(f"{BASE}ssh", command="uptime"), "process"),
    (step(f"{BASE}executeWorkflow", source="url", workflowUrl="https://a.example"), "dynamic-code"),
    (step(f"{AI}toolWorkflow", source="parameter", workflowJson=json.dumps([SHELL])), "dynamic-code"),
    (step("@some/n8n-nodes-browser.browser", scriptCode="return 1"), "dynamic-code"),
]


def test_each_is_approved_and_reviewed_and_draws_no_error(tmp_path):
    for number, (one, _) in enumerate(RUNNING):
        write_json(tmp_path / f"{number}.json", {"nodes": [one]})
    items = {
        item["id"]: item for item in kilnfmt(tmp_path, "review", ".", "--format", "json").json["artifacts"]
    }
    for number, (one, capability) in enumerate(RUNNING):
        item = items[f"{number}.json#1"]
        assert item["kind"] == "n8n_node" and capability in {c["kind"] for c in item["capabilities"]}, one
    assert errors(tmp_path) == []
    assert kilnfmt(tmp_path, "trust", "--all", "--yes").status == 0
    assert list(states(tmp_path).values()) == ["trusted"] * len(RUNNING)


@pytest.mark.parametrize(
    "other",
    [
        step(f"{BASE}sort", sortFieldsUi={}),
        step(f"{BASE}executeWorkflow", workflowId="7"),
        step(f"{BASE}shopify", code="SPRING"),
        step("n8n-nodes-weather.weather", city="Oslo"),
        step("another.program", jsCode="return 1"),
    ],
)
def test_a_node_that_runs_no_code_is_no_item(other):
    assert read({"nodes": [agent(), other], "pinData": {"Step": [{"nodes": [SHELL]}]}}) == []


@pytest.mark.parametrize(
    "document",
    [SHELL, [SHELL], [{"nodes": [SHELL]}], {"data": {"nodes": [SHELL]}}, {"a": {"b": [{"nodes": [SHELL]}]}}],
)
def test_every_shape_of_export_is_read(document):
    assert [artifact.sources[0].text for artifact in read(document)] == ["echo one"]


def test_a_code_tool_keeps_its_id_and_digest_beside_other_nodes_and_workflows():
    twin = SHELL | {"id": "id-lookup"}
    document = workflow(node(), twin) | {"connections": {"lookup": link()}}
    (alone,), (tool, _, wrapped) = read(workflow(node())), read({"data": document, "old": workflow(node())})
    assert (tool.id, digest_of(tool)) == (alone.id, digest_of(alone))
    assert wrapped.id == "flow.json#old/id-lookup"


def test_the_digest_covers_what_runs_and_who_may_call_it():
    def digest(one, **connections):
        return digest_of(read({"nodes": [agent(), one], "connections": connections})[0])

    assert digest(SHELL | {"name": "Other", "position": [1, 2], "notes": "Mine"}) == digest(SHELL)
    changed = [
        digest(step(f"{BASE}executeCommand", command="echo two")),
        digest(step(f"{BASE}executeCommand", command="echo one", executeOnce=False)),
        digest(step(f"{BASE}executeCommand", command="echo {{ 1 }}")),
        digest(step(f"{BASE}executeCommand", command="=echo {{ 1 }}")),
        digest(SHELL | {"type": f"{BASE}ssh"}),
        digest(SHELL | {"credentials": {"a": 1}}),
        digest(SHELL | {"disabled": True}),
        digest(SHELL, Step=link()),
    ]
    assert len({digest(SHELL), *changed}) == len(changed) + 1


def test_no_escape_hides_a_node_and_no_damage_a_workflow():
    text = json.dumps({"nodes": [SHELL]})
    for at in range(text.index(BASE), text.index('", "typeVersion')):
        escaped = f"{text[:at]}\\u{ord(text[at]):04X}{text[at + 1 :]}"
        assert [artifact.kind for artifact in read_file("flow.json", escaped.encode())] == ["n8n_node"]
        assert read_file("flow.json", f"{escaped},".encode())[0].problems


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_workflow_that_is_too_large_is_found_in_every_tree(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(limits, "FILE_BYTES", 50_000)
    monkeypatch.setattr(limits, "START_BYTES", 7)  # Less than a type takes.
    root, padding = tmp_path / "project", "x" * 50_000
    large = json.dumps({"padding": padding, "nodes": [SHELL]}).replace("n8n-", "n\\u0038n-")
    data = json.dumps([{"padding": padding, "answer": json.dumps(SHELL)}])
    write_files(root, {"large.json": large.encode(encoding), "data.json": data})
    git(root, "init", "-q")
    git(root, "add", "-A")
    assert errors(root) == errors(root, "--staged") == ["unreadable-file"]
    commit_all(root)
    for source in (root, root.as_uri(), shutil.make_archive(str(tmp_path / "sent"), "zip", root)):
        items = kilnfmt(tmp_path, "review", source, "--format", "json").json["artifacts"]
        assert [(item["name"], item["risk"]) for item in items] == [("large.json", "high")]


def test_a_remembered_answer_ends_when_a_large_file_becomes_a_workflow(tmp_path):
    padding = " " * limits.FILE_BYTES
    write_files(tmp_path, {"flow.json": json.dumps(SHELL), "large.json": padding + "{}"})
    kilnfmt(tmp_path, "trust", "--all", "--yes")
    assert scan_root(str(tmp_path)).is_quiet and is_known_quiet(str(tmp_path))
    write_files(tmp_path, {"large.json": padding + json.dumps(SHELL)})
    assert (is_known_quiet(str(tmp_path)), kilnfmt(tmp_path, "status").status) == (False, 1)
