import json

import pytest

from tests.support.commands import kilnfmt, states
from tests.support.kiln_view import fresh_kiln_project
from tests.support.projects import (
    edit_json,
    files_of,
    write_files,
    write_json,
    write_run_config,
    write_skill,
    write_tool,
)
from tests.support.running import approve

FOLDER = "tasks/400 - Help/run_configs/501 - Agent"
CONFIG = f"{FOLDER}/task_run_config.kiln"
GIVEN = ["kiln_tool::code::102", "kiln_tool::code::103"]


def kiln_tools_given(root):
    [task] = fresh_kiln_project(root).tasks()
    return task.run_configs()[0].run_config_properties.tools_config.tools


@pytest.mark.kiln
@pytest.mark.parametrize("name", ["501", "agent", "Help/Agent", "400/501", FOLDER, CONFIG])
def test_a_run_config_is_given_tools_once_and_has_them_taken_away(shop, name):
    approve(shop)
    before = files_of(shop)
    for _ in range(2):
        result = kilnfmt(shop, "allow", name, "shout", "Depot:count")
        assert result.status == 0 and "not approved" not in result.stdout
        assert kiln_tools_given(shop) == [*GIVEN, "kiln_tool::code::101", "mcp::local::301::count"]
    assert set(states(shop).values()) == {"trusted"}
    assert kilnfmt(shop, "allow", name, "--undo", "shout", "count").status == 0
    assert files_of(shop) == before


@pytest.mark.kiln
@pytest.mark.parametrize("before", [{}, {"tools_config": None}, {"tools_config": {"tools": []}}])
@pytest.mark.parametrize(("indent", "newline"), [(2, "\n"), (4, "\r\n"), ("\t", "\n"), (None, "\n")])
def test_only_the_list_changes_however_the_file_is_laid_out(shop, before, indent, newline):
    data = json.loads((shop / CONFIG).read_text()) | {"owner": "Zoë"}
    del data["run_config_properties"]["tools_config"]

    def saved(tools):
        text = json.dumps(
            data | {"run_config_properties": data["run_config_properties"] | tools}, indent=indent
        )
        return f"{text}\n".replace("\n", newline).encode()

    write_files(shop, {CONFIG: saved(before)})
    assert kilnfmt(shop, "allow", "Agent", "add").status == 0
    assert (shop / CONFIG).read_bytes() == saved({"tools_config": {"tools": ["kiln_tool::add_numbers"]}})
    assert kilnfmt(shop, "allow", "Agent", "add", "--undo").status == 0
    assert kiln_tools_given(shop) == []


def test_a_name_that_two_run_configs_have_needs_its_task(shop):
    write_json(shop / "tasks/410 - Sort/task.kiln", {"id": "410", "name": "Sort"})
    other = shop / "tasks/410 - Sort/run_configs/502 - Agent/task_run_config.kiln"
    write_json(other, json.loads((shop / CONFIG).read_text()) | {"id": "502"})
    result = kilnfmt(shop, "allow", "Agent", "add")
    assert result.status == 2 and "Help/Agent (501), Sort/Agent (502)" in result.stderr
    assert kilnfmt(shop, "allow", "sort/agent", "add").status == 0
    assert "add_numbers" in other.read_text() and "add_numbers" not in (shop / CONFIG).read_text()


def test_a_tool_keeps_a_name_that_a_run_config_shares(shop):
    tool = write_tool(shop, "104", "agent") / "code_tool.kiln"
    assert kilnfmt(shop, "allow", "agent", "add").status == 0
    assert "add_numbers" in tool.read_text() and "add_numbers" not in (shop / CONFIG).read_text()


STRUCTURED = {"output_json_schema": '{"type": "object", "properties": {}}'}


@pytest.mark.parametrize(
    ("arrange", "arguments", "cause"),
    [
        (lambda root: None, ["Agnet", "add"], "did you mean `Agent`"),
        (lambda root: None, ["Agent", "Depot:greet"], "another `greet`"),
        (lambda root: write_run_config(root, "501", [], type="mcp"), ["501", "add"], "has no model"),
        (lambda root: write_run_config(root, "501", "add"), ["501", "add"], "is not a list"),
        (lambda root: edit_json(root / CONFIG, run_config_properties=3), ["501", "add"], "is not a list"),
        (lambda root: write_files(root, {CONFIG: "{"}), [FOLDER, "add"], "not valid JSON"),
        (lambda root: write_files(root, {CONFIG: "{"}), ["501", "add"], "not valid JSON"),
        (lambda root: write_files(root, {CONFIG: "\ufeff{}"}), ["Agent", "add"], CONFIG),
        (lambda root: write_files(root, {CONFIG: "{"}), ["Help/Agent", "add"], "not valid JSON"),
        (lambda root: None, ["Help", "add"], "one of its run configs: `Help/Agent`"),
        (lambda root: None, ["Agent", "Depto:count"], "did you mean `Depot`"),
        (lambda root: None, ["Agent", "kiln_tool::skill::9"], "no skill that can be read has the id 9"),
        (lambda root: write_skill(root, "9", "refunds"), ["shout", "refunds"], "give it to a run config"),
        (lambda root: write_run_config(root, "501", [], STRUCTURED), ["501", "add"], "by function calling"),
    ],
)
def test_what_would_not_work_is_refused(shop, arrange, arguments, cause):
    arrange(shop)
    before, result = files_of(shop), kilnfmt(shop, "allow", *arguments)
    assert (result.status, files_of(shop)) == (2, before) and cause in result.stderr


@pytest.mark.parametrize("skill", ["refunds", "9", "kiln_tool::skill::9"])
def test_a_run_config_is_given_a_skill(shop, skill):
    write_skill(shop, "9", "refunds")
    before = files_of(shop)
    assert kilnfmt(shop, "allow", "Agent", skill, "--yes").status == 0
    tools = json.loads((shop / CONFIG).read_text())["run_config_properties"]["tools_config"]["tools"]
    assert tools == [*GIVEN, "kiln_tool::skill::9"]
    assert (kilnfmt(shop, "allow", "Agent", skill, "--undo").status, files_of(shop)) == (0, before)
