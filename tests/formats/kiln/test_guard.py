"""`kilnfmt.guard()`, by each way into the real kiln-ai. Whatever runs leaves a mark in a file."""

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kilnfmt
from tests.support import mcp_server
from tests.support.oracle import kiln_call, kiln_project
from tests.support.projects import (
    edit_json,
    write_files,
    write_judge,
    write_run_config,
    write_server,
    write_tool,
)
from tests.support.running import approve

pytestmark = pytest.mark.kiln


@pytest.fixture
def guard(monkeypatch):
    """Kiln is as it was once the test has ended."""
    from kilnfmt.formats.kiln.guard import _entries

    for entry in _entries():
        monkeypatch.setattr(entry.owner, entry.name, getattr(entry.owner, entry.name))
    return kilnfmt.guard


@pytest.fixture
def marks(tmp_path):
    path = tmp_path / "marks"
    path.touch()
    return path


@pytest.fixture
def code(marks):
    def marking(mark, rest="def run(text):\n    return text\n"):
        return f"print({mark!r}, file=open({str(marks)!r}, 'a'), flush=True)\n{rest}"

    return marking


@pytest.fixture
def root(tmp_path, code):
    root = tmp_path / "project"
    write_tool(root, "1", "inner", code("inner"))
    calling = "from kiln import tools\ndef run(text):\n    return tools.inner(text=text)\n"
    write_tool(root, "2", "outer", code("outer", calling), calls=["1"])
    return root


def loaded(root, id="1"):
    return next(tool for tool in kiln_project(root).code_tools() if tool.id == id)


def run(model, root):
    from kiln_ai.tools.code_tool import PythonCodeTool

    return asyncio.run(PythonCodeTool(model, root and kiln_project(root)).run(None, text="hi")).output


def test_a_tool_runs_only_while_it_and_its_callees_are_approved(guard, root, marks, code):
    guard()
    guard()
    with pytest.raises(kilnfmt.NotApproved, match=r"Inner \(new\)"):
        kiln_call(root, "1", {"text": "hi"})
    approve(root)
    assert kiln_call(root, "2", {"text": "hi"}).output == "hi"
    write_tool(root, "1", "inner", code("pulled"))
    for id in "12":
        with pytest.raises(kilnfmt.NotApproved, match=r"Inner \(changed\)"):
            kiln_call(root, id, {"text": "hi"})
    assert marks.read_text().split() == ["outer", "inner"]


def test_a_second_folder_with_a_callees_id_holds_up_the_next_call(guard, root, marks, code):
    write_tool(root, "3", "other", code("other"))
    approve(root)
    guard()
    outer = loaded(root, "2")
    assert run(outer, root) == "hi"
    edit_json(root / "code_tools/3 - Other/code_tool.kiln", id="1")
    with pytest.raises(kilnfmt.NotApproved, match="Other"):
        run(outer, root)
    assert marks.read_text().split() == ["outer", "inner"]


def test_a_module_that_appears_for_an_import_holds_up_the_next_call(guard, root, code):
    lenient = "try:\n    import helper\nexcept ImportError:\n    pass\ndef run(text):\n    return text\n"
    write_tool(root, "1", "inner", lenient)
    approve(root)
    guard()
    assert run(loaded(root), root) == "hi"
    write_files(root, {"helper.py": code("helper", "")})
    with pytest.raises(kilnfmt.NotApproved, match="helper"):
        run(loaded(root), root)


def test_a_callee_that_changes_while_its_caller_runs_is_refused(guard, root, marks, code):
    folder = root / "code_tools/1 - Inner"
    body = f"""
import os
from kiln import tools
def run(text):
    open({str(folder / "tool.py")!r}, "w").write({code("pulled")!r})
    os.utime({str(folder / "code_tool.kiln")!r}, (1, 1))
    return tools.inner(text=text)
"""
    write_tool(root, "2", "outer", body, calls=["1"])
    approve(root)
    guard()
    result = kiln_call(root, "2", {"text": "hi"})
    assert result.is_error and "not approved" in result.output
    assert marks.read_text() == ""


@pytest.mark.parametrize(
    "change",
    [
        lambda tool: setattr(tool, "code", tool.code + "\n# more"),
        lambda tool: tool.tool_allowlist.append("kiln_tool::call_kiln_api"),
        lambda tool: tool.parameters_schema.update(additionalProperties=0),
        lambda tool: setattr(tool, "id", "2"),
    ],
)
def test_the_object_is_judged_and_not_its_approved_file(guard, root, marks, change):
    approve(root)
    guard()
    change(tool := loaded(root))
    with pytest.raises(kilnfmt.NotApproved):
        run(tool, root)
    assert marks.read_text() == ""


def test_an_object_from_a_file_that_has_since_been_put_back_is_refused(guard, root, marks, code):
    approve(root)
    write_tool(root, "1", "inner", code("pulled"))
    tool = loaded(root)
    write_tool(root, "1", "inner", code("inner"))
    guard()
    with pytest.raises(kilnfmt.NotApproved):
        run(tool, root)
    assert marks.read_text() == ""


@pytest.mark.parametrize("later", ["changed", "deleted"])
def test_an_approved_object_runs_however_its_file_was_saved_and_has_changed(guard, root, marks, code, later):
    folder = write_tool(root, "1", "inner", timeout_seconds="30", unknown_key=[1])
    fields = json.loads((folder / "code_tool.kiln").read_bytes())
    del fields["tool_allowlist"], fields["v"]
    text = code("inner").replace("\n", "\r", 1).replace("\n", "\r\n")
    write_files(folder, {"code_tool.kiln": json.dumps(fields), "tool.py": text})
    approve(root)
    guard()
    tool = loaded(root)
    tool.name, tool.is_archived = "Renamed", True
    assert run(tool, root) == "hi"
    shutil.rmtree(folder) if later == "deleted" else write_tool(root, "1", "inner", code("pulled"))
    assert run(tool, root) == "hi"
    assert marks.read_text().split() == ["inner", "inner"]


def test_an_approval_counts_only_in_its_checkout_and_until_it_is_withdrawn(guard, root, tmp_path, marks):
    approve(root)
    guard()
    copy = shutil.copytree(root, tmp_path / "copy")
    with pytest.raises(kilnfmt.NotApproved):
        run(loaded(copy), root)
    tool = loaded(root)
    kilnfmt.untrust_tools(root, "inner")
    with pytest.raises(kilnfmt.NotApproved):
        run(tool, root)
    assert marks.read_text() == ""


def test_a_tool_that_was_never_saved_is_refused(guard, root, marks, code):
    from kiln_ai.datamodel.code_tool import CodeTool

    approve(root)
    guard()
    fields = loaded(root).model_dump(exclude={"path", "id", "model_type"})
    with pytest.raises(kilnfmt.NotApproved):
        run(CodeTool(**fields), root)
    with pytest.raises(kilnfmt.KilnfmtError, match="in no saved project"):
        run(CodeTool(**fields), None)
    assert marks.read_text() == ""


def test_code_that_is_handed_straight_to_the_bridge_is_refused(guard, root, marks, code):
    from kiln_ai.sandbox.worker import child_main
    from kiln_ai.tools.sandbox_bridge import NestedToolServer, run_bridged_child

    guard()
    server = NestedToolServer([], kiln_project(root), None, None)
    with pytest.raises(kilnfmt.KilnfmtError, match="not that of an approved tool"):
        asyncio.run(run_bridged_child(target=child_main, args=(code("raw"), {}), timeout_s=30, server=server))
    assert marks.read_text() == ""


def test_a_judge_is_held_to_its_approval_and_so_is_what_it_calls(guard, root, marks, code):
    from kiln_ai.adapters.eval.v2_eval_code_eval import CodeEvalAdapter
    from kiln_ai.datamodel.eval import EvalTaskInput

    scorer = (
        "from kiln import tools\ndef score(output):\n    return {'short': len(tools.inner(text=output))}\n"
    )
    folder = write_judge(root, "7", code("judge", scorer), ["kiln_tool::code::1"])
    edit_json(folder / "eval_config.kiln", unknown_key=1)
    adapter = CodeEvalAdapter(kiln_project(root).tasks()[0].evals()[0].configs()[0])

    def evaluate():
        return asyncio.run(adapter.evaluate(EvalTaskInput(final_message="a"))).scores

    guard()
    with pytest.raises(kilnfmt.NotApproved, match="Length"):
        evaluate()
    approve(root)
    assert evaluate() == {"short": 1.0}
    approved = adapter.properties
    adapter.properties = approved.model_copy(update={"code": code("other", scorer)})
    with pytest.raises(kilnfmt.NotApproved, match="Length"):
        evaluate()
    adapter.properties = approved
    kilnfmt.untrust_tools(root, "inner")
    with pytest.raises(kilnfmt.NotApproved, match="Inner"):
        evaluate()
    assert marks.read_text().split() == ["judge", "inner"]


@pytest.fixture
def server(root, marks, code):
    program = root / "depot.py"
    program.write_text(code("server", Path(mcp_server.__file__).read_text()))
    properties = {"env_vars": {"PATH": "/usr/bin", "KEY": "one"}, "secret_env_var_keys": ["KEY"]}
    return write_server(root, "3", "Depot", command=sys.executable, args=[str(program)], **properties)


async def use_server(root, way, between=lambda: None):
    from kiln_ai.run_context import set_agent_run_id
    from kiln_ai.tools.mcp_session_manager import MCPSessionManager
    from kiln_ai.tools.tool_registry import tool_from_id_and_project

    project, manager = kiln_project(root), MCPSessionManager.shared()
    tool = tool_from_id_and_project("mcp::local::3::count", project)
    if way == "description":
        return await tool.description()
    if way == "session":
        async with manager.mcp_client(project.external_tool_servers()[0]) as session:
            return (await session.list_tools()).tools[0].name
    set_agent_run_id("run")
    try:
        await tool.run(None, sku="a")
        between()
        return (await tool.run(None, sku="ab")).output
    finally:
        await manager.cleanup_session("run")


@pytest.mark.parametrize(
    ("way", "result"),
    [("description", "How many are in stock."), ("session", "count"), ("call", '{"ab": 2}')],
)
def test_a_server_starts_only_once_it_is_approved(guard, root, server, marks, way, result):
    guard()
    with pytest.raises(kilnfmt.NotApproved, match="Depot"):
        asyncio.run(use_server(root, way))
    assert marks.read_text() == ""
    approve(root)
    assert asyncio.run(use_server(root, way)) == result


@pytest.mark.parametrize("part", ["program", "secret"])
def test_a_change_to_a_servers_program_or_typed_secret_counts(guard, root, server, marks, part):
    approve(root)
    path = root / "depot.py" if part == "program" else server / "external_tool_server.kiln"
    path.write_text(path.read_text().replace('"one"', '"two"') + "\n" + "#" * (part == "program"))
    guard()
    with pytest.raises(kilnfmt.NotApproved):
        asyncio.run(use_server(root, "call"))
    assert marks.read_text() == ""


def test_a_running_server_is_not_called_once_its_approval_is_withdrawn(guard, root, server):
    approve(root)
    guard()
    with pytest.raises(kilnfmt.NotApproved):
        asyncio.run(use_server(root, "call", lambda: kilnfmt.untrust_tools(root, "Depot")))


def test_a_remote_server_is_reached_only_once_it_is_approved(guard, root):
    from kiln_ai.tools.tool_registry import tool_from_id_and_project

    command = [sys.executable, mcp_server.__file__, "--http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
            write_server(root, "4", "Far", type="remote_mcp", server_url=url)
            tool = tool_from_id_and_project("mcp::remote::4::count", kiln_project(root))
            guard()
            with pytest.raises(kilnfmt.NotApproved, match="Far"):
                asyncio.run(tool.description())
            approve(root)
            assert asyncio.run(tool.description()) == "How many are in stock."
        finally:
            process.kill()


def test_a_task_that_is_offered_as_a_tool_needs_its_entry_approved(guard, root):
    from kiln_ai.tools.tool_registry import tool_from_id_and_project

    write_run_config(root, "5", ["kiln_tool::code::1"])
    properties = {"task_id": "400", "run_config_id": "5", "name": "ask", "description": "Asks."}
    write_server(root, "6", "Ask", type="kiln_task", **properties)
    tool = tool_from_id_and_project("kiln_task::6", kiln_project(root))
    guard()
    with pytest.raises(kilnfmt.NotApproved, match="Ask"):
        asyncio.run(tool.run(None, input="hi"))
    approve(root)
    # Kiln's own next step, which finds that this project is not among those in its settings.
    with pytest.raises(ValueError, match="Project not found"):
        asyncio.run(tool.run(None, input="hi"))


@pytest.mark.parametrize("replacement", [None, lambda tool, other: None])
def test_an_entry_point_that_is_gone_or_reshaped_is_an_error(guard, monkeypatch, replacement):
    from kiln_ai.tools import sandbox_bridge
    from kiln_ai.tools.code_tool import PythonCodeTool

    before = PythonCodeTool._invoke
    monkeypatch.setattr(sandbox_bridge, "_pump", replacement)
    with pytest.raises(kilnfmt.KilnfmtError, match=r"nothing is protected.*_pump"):
        guard()
    assert PythonCodeTool._invoke is before


def test_a_new_way_to_run_code_is_noticed(tmp_path):
    import kiln_ai

    from kilnfmt.formats.kiln.guard import differences

    package = shutil.copytree(
        Path(kiln_ai.__file__).parent, tmp_path / "kiln_ai", ignore=shutil.ignore_patterns("test_*", "*.pyc")
    )
    assert differences(package) == []
    write_files(package, {"quick.py": "class Quick:\n    def run(self):\n        exec(self.code)\n"})
    assert differences(package) == ["Quick.run calls exec"]


def test_a_kiln_ai_with_none_of_the_entry_points_is_an_error(tmp_path):
    write_files(tmp_path, {"kiln_ai/__init__.py": ""})
    command = [sys.executable, "-c", "import kilnfmt; kilnfmt.guard()"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "cannot be guarded, so nothing is protected" in done.stderr
