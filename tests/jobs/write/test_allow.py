import json

import pytest

from kilnfmt import KilnProject
from kilnfmt.jobs.write.allow import allow_tool
from tests.support.commands import kilnfmt, states
from tests.support.kiln_view import kiln_tools
from tests.support.projects import (
    edit_json,
    files_of,
    schema,
    write_files,
    write_json,
    write_server,
    write_tool,
)


@pytest.fixture(autouse=True)
def callees(shop):
    write_server(shop, "302", "Help Centre", "remote_mcp", server_url="https://help.example.invalid")
    task = {"task_id": "400", "run_config_id": "501", "name": "helper", "description": "Helps."}
    path = write_server(shop, "303", "Helper", "kiln_task") / "external_tool_server.kiln"
    edit_json(path, properties=task | {"is_archived": False})
    write_files(shop, {"rag_configs/8 - Docs/rag_config.kiln": '{"id": "8", "tool_name": "docs"}'})


@pytest.mark.kiln
@pytest.mark.parametrize(
    ("callee", "entry"),
    [
        ("greet", "kiln_tool::code::102"),
        ("code_tools/102 - Greet", "kiln_tool::code::102"),
        ("kiln_tool::code::102", "kiln_tool::code::102"),
        ("add", "kiln_tool::add_numbers"),
        ("add_numbers", "kiln_tool::add_numbers"),
        ("Depot:count", "mcp::local::301::count"),
        ("301/count", "mcp::local::301::count"),
        ("help_centre.search.v2", "mcp::remote::302::search.v2"),
        ("mcp::local::301::count", "mcp::local::301::count"),
        ("helper", "kiln_task::303"),
        ("docs", "kiln_tool::rag::8"),
    ],
)
def test_a_callee_is_allowed_once_and_taken_off_by_the_same_name(shop, callee, entry):
    before = files_of(shop)
    for _ in range(2):
        assert kilnfmt(shop, "allow", "shout", callee).status == 0
        assert kiln_tools(shop)["101"].tool_allowlist == [entry]
    assert kilnfmt(shop, "allow", "shout", "--undo", callee).status == 0
    assert files_of(shop) == before


@pytest.mark.parametrize(
    ("callee", "cause"),
    [
        ("greet", "list itself"),
        ("stok", "did you mean `stock`"),
        ("Depot", "301:TOOL"),
        ("Depot:shout", "may already call another `shout`"),
        ("kiln_tool::code::404", "names nothing"),
        ("kiln_tool::skill::1", "give it to a run config"),
        ("mcp::local::404::count", "nothing here is called"),
        ("701", "not a code tool"),
    ],
)
def test_an_entry_that_would_not_work_is_refused_with_the_rest(shop, callee, cause):
    before, result = files_of(shop), kilnfmt(shop, "allow", "greet", "llm", callee)
    assert (result.status, files_of(shop)) == (2, before) and cause in result.stderr


def test_a_name_that_no_pin_vouches_for_is_allowed_with_a_note(shop):
    [note] = allow_tool(shop, "shout", "Depot:cuont").notes
    assert "`cuont` is not known until `kilnfmt pin 301`" in note


@pytest.mark.parametrize(("callee", "hint"), [("count", "Depot:count"), ("Depot:level", "it had `count`")])
def test_a_pin_points_to_the_tool_that_was_meant(shop, callee, hint):
    tools = [{"name": "count", "inputSchema": schema(sku="string")}]
    write_json(shop / "external_tool_servers/301 - Depot/tools.pin.json", {"version": 1, "tools": tools})
    result = kilnfmt(shop, "allow", "shout", callee)
    assert result.status == 2 and hint in result.stderr
    assert allow_tool(shop, "shout", "Depot:count").notes == []


def test_approval_is_carried_only_from_an_approved_version(shop):
    kilnfmt(shop, "trust", "--yes", "701")
    assert allow_tool(KilnProject(shop), "701", "llm").is_approved
    assert not allow_tool(shop, "shout", "llm").is_approved
    assert [key for key, state in states(shop).items() if state == "trusted"] == [("code_judge", "701")]


@pytest.mark.kiln
def test_an_entry_that_leads_nowhere_can_be_taken_off(shop):
    write_tool(shop, "104", "lost", calls=["404"])
    allow_tool(shop, "lost", "404", remove=True)
    assert kiln_tools(shop)["104"].tool_allowlist == []


def test_an_allowlist_that_was_left_out_goes_where_kiln_puts_it(shop):
    path = shop / "code_tools" / "101 - Shout" / "code_tool.kiln"
    data = json.loads(path.read_text())
    path.write_text(json.dumps({key: data[key] for key in data if key != "tool_allowlist"} | {"owner": "a"}))
    allow_tool(shop, "shout", "llm")
    assert list(json.loads(path.read_text())) == [*data, "owner"]
