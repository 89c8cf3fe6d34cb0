from tests.support.commands import kilnfmt
from tests.support.projects import (
    edit_json,
    write_files,
    write_json,
    write_project,
    write_run_config,
    write_server,
    write_skill,
    write_tool,
)


def test_the_tree_shows_calls_cycles_and_what_is_missing(tmp_path):
    write_tool(tmp_path, "1", "top", calls=["2", "kiln_tool::add_numbers", "9"])
    write_tool(tmp_path, "2", "ping", calls=["3"])
    write_tool(tmp_path, "3", "pong", calls=["2"])
    assert kilnfmt(tmp_path, "graph").stdout.splitlines() == [
        "top",
        "|-- ping",
        "|   `-- pong",
        "|       `-- ping [cycle]",
        "|-- add (provided by the host)",
        "`-- kiln_tool::code::9 (missing)",
    ]
    assert kilnfmt(tmp_path, "graph", "--tool", "pong").stdout.splitlines()[0] == "pong"


def test_a_long_chain_is_drawn_whole(tmp_path):
    for number in range(1100):
        write_tool(tmp_path, str(number), f"t{number}", calls=[str(number + 1)] * (number < 1099))
    assert (
        len({line.split("-- ")[-1].split()[0] for line in kilnfmt(tmp_path, "graph").stdout.splitlines()})
        == 1100
    )


def test_names_stay_text_in_mermaid_and_dot(shop):
    edit_json(shop / "external_tool_servers/301 - Depot/external_tool_server.kiln", name='a"]; x --> <b>\n\\')
    mermaid, dot = (kilnfmt(shop, "graph", "--format", format).stdout for format in ("mermaid", "dot"))
    assert '  n3["a#34;#93;#59; x #45;#45;#62; #60;b#62;#92;n#92; (MCP server)"]\n' in mermaid
    assert '  n3 [label="a\\"]; x --> <b>\\\\n\\\\ (MCP server)"];\n' in dot
    assert "  n2 --> n3" in mermaid
    assert "  n2 -> n3;" in dot


def test_show_gives_the_signature_the_neighbours_and_the_state(shop):
    kilnfmt(shop, "trust", "--all", "--yes")
    write_files(shop, {"code_tools/101 - Shout/tool.py": "def run(text): ..."})
    facts = kilnfmt(shop, "show", "greet", "--format", "json").json
    assert (facts["signature"], facts["state"]) == ("greet(text: str)", "trusted")
    assert (facts["callers"], facts["callees"]) == (["Agent (run config)"], ["shout"])
    assert "Shout, which is not approved" in kilnfmt(shop, "show", "102").stdout
    assert "Length (code judge)" in kilnfmt(shop, "show", "code_tools/101 - Shout").stdout


def test_an_unknown_tool_gets_a_suggestion(shop):
    result = kilnfmt(shop, "show", "shuot")
    assert result.status == 2
    assert "did you mean `shout`?" in result.stderr


def test_tasks_lead_through_their_run_configs_to_what_they_are_given(tmp_path):
    write_tool(tmp_path, "1", "shout", is_archived=True)
    write_skill(tmp_path, "2", "refunds")
    write_server(tmp_path, "3", "Ask", "kiln_task", task_id="400", run_config_id="502", name="ask")
    write_run_config(tmp_path, "502", ["kiln_tool::code::1", "kiln_tool::call_kiln_api"])
    tools = ["kiln_task::3", "kiln_tool::skill::2", "kiln_tool::rag::9"]
    write_run_config(tmp_path, "501", tools, task={"default_run_config_id": "501"})
    write_files(tmp_path, {"tasks/400 - Help/run_configs/broken/task_run_config.kiln": "{"})
    assert kilnfmt(tmp_path, "graph").stdout.splitlines() == [
        "Help (task)",
        "|-- Agent (run config, default)",
        "|   |-- ask (MCP server)",
        "|   |   `-- Agent (run config)",
        "|   |       |-- shout (archived)",
        "|   |       `-- call_kiln_api (provided by the host)",
        "|   |-- refunds (skill)",
        "|   `-- kiln_tool::rag::9 (missing)",
        "|-- Agent (run config) [see above]",
        "`-- broken (run config, unreadable)",
    ]
    assert "(task)" not in kilnfmt(tmp_path, "graph", "--tool", "ask").stdout
    for format in ("dot", "mermaid"):
        assert '"Help (task)"' in kilnfmt(tmp_path, "graph", "--format", format).stdout
    assert kilnfmt(tmp_path, "show", "shout", "--format", "json").json["tasks"] == ["Help"]


def test_a_task_with_no_run_config_and_each_given_mcp_tool_are_drawn(tmp_path):
    write_project(tmp_path)
    write_server(tmp_path, "3", "Depot", command="depot")
    write_run_config(tmp_path, "501", ["mcp::local::3::count", "mcp::local::3::order"])
    write_json(tmp_path / "tasks/2 - Bare/task.kiln", {"id": "2", "name": "Bare"})
    lines = [
        "Bare (task)",
        "Help (task)",
        "`-- Agent (run config)",
        "    |-- count (MCP tool)",
        "    |   `-- Depot (MCP server)",
        "    `-- order (MCP tool)",
        "        `-- Depot (MCP server)",
    ]
    assert kilnfmt(tmp_path, "graph").stdout.splitlines() == lines
    assert kilnfmt(tmp_path, "graph", "--tool", "Help").stdout.splitlines() == lines[1:]
    assert kilnfmt(tmp_path, "graph", "--tool", "Agent").stdout.splitlines() == [
        line[4:] for line in lines[2:]
    ]
