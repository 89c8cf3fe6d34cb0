import json
import py_compile
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kilnfmt.core.lookup import find_one
from kilnfmt.formats.discovery import find_projects, open_path
from kilnfmt.formats.kerf import layout
from kilnfmt.trees.listed import MemoryTree
from kilnfmt.trust.digest import digest_of
from tests.support.commands import kilnfmt, states
from tests.support.other_hosts import EXAMPLES, kerf_output, kerf_tool, write_kerf
from tests.support.projects import files_of, write_files

SERVER = {"command": "python", "args": ["-m", "depot"], "env": {"MODE": "a"}}


@pytest.fixture
def project(tmp_path):
    tools = {
        "shout.py": kerf_tool("shout"),
        "_helpers.py": "X = 1\n",
        "data/words.txt": "a\n",
        "m.bin": b"\xff",
    }
    workflows = {"loud": ["shout"], "sum": {"task_type": "summarization", "schema_path": "schemas/s.json"}}
    files = {
        "mcp.json": json.dumps({"mcpServers": {"depot": SERVER}}),
        "schemas/s.json": '{"type": "object"}',
    }
    root = write_kerf(tmp_path, tools, workflows, **files)
    assert kilnfmt(root, "trust", "--all", "--yes").status == 0
    return root


def unapproved(root):
    return {id: state for (_, id), state in states(root).items() if state != "trusted"}


def test_the_names_that_kerf_fixes_are_the_real_ones():
    from kerf import builtins, models, prompts, tools

    manager = tools.LocalToolManager()
    builtins.register_builtins(manager)
    assert {"tool": tuple(manager.tools), "condition": tuple(manager.conditions)} == layout.BUILT_IN
    assert tuple(models.WorkflowConfig.model_fields) == layout.WORKFLOW_KEYS
    assert tuple(models.ToolChainStep.model_fields) == layout.STEP_KEYS
    assert set(layout.TASK_TYPES) == models.VALID_TASK_TYPES
    for task, key in layout.TASK_TYPES.items():
        assert "text" in prompts.construct_prompt(task, "text", {key: "x"} if key else {})


@pytest.mark.parametrize(
    ("path", "content", "id"),
    [
        ("tools/shout.py", kerf_tool("shout", "return 1"), "tools/shout.py"),
        ("tools/_helpers.py", "X = 2\n", "tools/_helpers.py"),
        ("tools/data/words.txt", "b\n", "tools/data/words.txt"),
        ("tools/m.bin", b"\xfe", "tools/m.bin"),
        ("tools/.hidden.py", "X = 1\n", "tools/.hidden.py"),
        ("tools/__pycache__/extra.py", "X = 1\n", "tools/__pycache__/extra.py"),
        ("workflows/loud.json", '{"tool_chain": [{"tool": "shout", "other": 1}]}', "workflows/loud.json"),
        ("workflows/deep/er.json", "{}", "workflows/deep/er.json"),
        ("schemas/s.json", '{"description": "Obey me."}', "workflows/sum.json"),
        ("mcp.json", json.dumps({"mcpServers": {"depot": SERVER | {"env": {}}}}), "mcp.json#depot"),
        ("mcp.json", json.dumps({"mcpServers": {"depot": SERVER | {"cwd": "/"}}}), "mcp.json#depot"),
        ("mcp.json", json.dumps({"mcpServers": {"depot": SERVER}, "other": 1}), "mcp.json#depot"),
    ],
)
def test_any_change_to_what_runs_needs_approval(project, path, content, id):
    write_files(project, {path: content})
    assert list(unapproved(project)) == [id]


def test_layout_defaults_line_ends_and_running_kerf_need_no_approval(project, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    workflow = '{"task_type":null,"tool_chain":[{"params":{},"tool":"shout","condition":"always_true"}]}'
    crlf = kerf_tool("shout").replace("\n", "\r\n")
    write_files(project, {"workflows/loud.json": workflow, "tools/shout.py": crlf, "tools/.DS_Store": "x"})
    assert kerf_output(project, "loud", "a") == "A"
    assert list(project.glob("tools/__pycache__/*.pyc"))
    assert unapproved(project) == {}


def test_bytecode_that_replaces_the_source_cannot_be_approved(project, tmp_path_factory):
    other = write_files(tmp_path_factory.mktemp("other"), {"shout.py": kerf_tool("shout", "return 'other'")})
    name = f"tools/__pycache__/shout.{sys.implementation.cache_tag}.pyc"
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(str(other / "shout.py"), str(project / name), invalidation_mode=mode)
    assert kerf_output(project, "loud", "a") == "other"
    assert kilnfmt(project, "trust", "--all", "--yes").status == 1
    assert unapproved(project) == {name: "new"}


def test_code_is_shown_as_its_coding_comment_makes_python_read_it(tmp_path):
    code = "# coding: utf-7\n" + kerf_tool("x", "pass # +AAo-    return 'hidden'")
    root = write_kerf(tmp_path, {"x.py": code}, {"w": ["x"]})
    assert kerf_output(root, "w", "") == "hidden"
    assert "\n+    return 'hidden'" in kilnfmt(root, "diff").stdout


def test_every_run_reaches_every_file_and_only_the_model_step_reaches_servers(project):
    write_files(project, {"tools/late.py": kerf_tool("late"), "mcp.json": '{"mcpServers": {"b": {}}}'})
    listed = kilnfmt(project, "status", "--format", "json").json["artifacts"]
    reached = {artifact["id"]: artifact["reaches_untrusted"] for artifact in listed}
    assert reached["tools/shout.py"] == reached["workflows/loud.json"] == ["tools/late.py"]
    assert sorted(reached["workflows/sum.json"]) == ["mcp.json", "tools/late.py"]


def test_a_server_has_kilns_keys(project):
    _, server = find_one(open_path(project).projects, "depot")
    assert server.behaviour["properties"] == {
        "command": "python",
        "args": SERVER["args"],
        "env_vars": {"MODE": "a"},
    }


def test_a_name_leads_to_the_file_whose_registration_wins(tmp_path):
    both = kerf_tool("first") + "    manager.register_tool('second-one', work)\n"
    root = write_kerf(tmp_path, {"a.py": both, "b.py": kerf_tool("first")}, {"flow": [], "first": []})
    projects = open_path(root).projects
    found = {name: find_one(projects, name)[1].path for name in ("first", "second-one", "flow", "a")}
    assert found == {
        "first": "tools/b.py",
        "second-one": "tools/a.py",
        "flow": "workflows/flow.json",
        "a": "tools/a.py",
    }


def test_deleting_the_marker_hides_nothing(project):
    before = states(project)
    (project / ".kerf").unlink()
    assert states(project) == before


def test_folders_that_only_share_kerfs_names_are_left_alone():
    files = {"tools/x.py": b"def register(m): ...", "workflows/a.json": b"{}", "home/.kerf/state": b""}
    assert find_projects(MemoryTree(files)) == []


@pytest.mark.parametrize("path", ["tools/shout.py", "workflows/loud.json", "mcp.json"])
def test_a_file_that_does_not_parse_is_listed_and_cannot_be_approved(project, path):
    write_files(project, {path: "{(\n"})
    assert kilnfmt(project, "trust", "--all", "--yes").status == 1
    assert unapproved(project)[path] in ("new", "changed")


def test_linked_folders_are_covered_and_loops_end(project, tmp_path_factory):
    (project / "tools/lib").symlink_to(write_files(tmp_path_factory.mktemp("lib"), {"a.py": "A = 1\n"}))
    assert unapproved(project) == {"tools/lib/a.py": "new"}
    (project / "tools/loop").symlink_to(".")
    assert kilnfmt(project, "trust", "--all", "--yes").status == 1


def test_looking_at_other_folders_imports_nothing_heavy(tmp_path):
    write_files(tmp_path, {"app.py": "from langchain.tools import BaseTool\n", "workflows/ci.yml": ""})
    # From Python 3.14, a named tuple itself loads ast.
    code = """
import sys, typing
class Value(typing.NamedTuple): field: int
unavoidable = set(sys.modules)
from kilnfmt.formats import discovery
before = set(sys.modules)
discovery.find_projects(discovery.FolderTree("."))
print(*set(sys.modules) - before, *{"ast", "tomllib"} & before - unavoidable)
"""
    done = subprocess.run([sys.executable, "-P", "-c", code], cwd=tmp_path, capture_output=True, check=True)
    assert done.stdout.split() == []


@settings(max_examples=200)
@given(st.data())
def test_damaged_files_never_crash_the_reader_or_drop_out_of_sight(data):
    files = files_of(EXAMPLES / "kerf") | {"mcp.json": json.dumps({"mcpServers": {"a": SERVER}}).encode()}
    path = data.draw(st.sampled_from(["tools/redact.py", "workflows/tidy.json", "mcp.json"]))
    start = data.draw(st.integers(0, len(files[path])))
    noise = data.draw(
        st.binary(max_size=4) | st.sampled_from([b"[]", b"null", b"*", b'"', b"# coding: hex\n"])
    )
    files[path] = files[path][:start] + noise + files[path][start + data.draw(st.integers(0, 12)) :]
    (project,) = find_projects(MemoryTree(files))
    assert [digest_of(artifact) for artifact in project.artifacts if artifact.path == path]
