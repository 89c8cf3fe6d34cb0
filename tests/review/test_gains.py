import json

import pytest

from kilnfmt import diff_tools
from tests.support.commands import kilnfmt
from tests.support.projects import edit_json, write_files, write_run_config, write_server, write_tool
from tests.support.received import FETCH, calling, rewrite


def gained(root, tool):
    """What `diff` says that a tool gains."""
    lines = kilnfmt(root, "diff", tool).stdout.splitlines()
    return next((line.split(": ")[1] for line in lines if line.startswith("  gains:")), None)


def trust_all(root):
    assert kilnfmt(root, "trust", "--all", "--yes").status == 0


def test_diff_and_trust_say_what_a_change_gains_and_where(tmp_path):
    folder = write_tool(tmp_path, "1", "lookup")
    trust_all(tmp_path)
    rewrite(folder, FETCH)
    for command in (["diff"], ["trust", "lookup", "--yes"]):
        output = kilnfmt(tmp_path, *command).stdout
        assert (
            "gains: network\n    network: urllib.request.urlopen (code_tools/1 - Lookup/tool.py:5)" in output
        )


def test_what_the_approved_version_could_do_is_no_gain(tmp_path):
    folder = write_tool(tmp_path, "1", "lookup", FETCH)
    trust_all(tmp_path)
    rewrite(folder, "import socket, os\ndef run(text):\n    socket.gethostbyname(os.getenv(text))\n")
    assert gained(tmp_path, "1") == (
        "environment, flow of a computed variable to a computed host, a computed variable, a computed host"
    )


def test_a_new_allowlist_entry_gains_what_an_approved_callee_can_do(tmp_path):
    write_tool(tmp_path, "1", "lookup", FETCH)
    write_tool(tmp_path, "2", "relay", calling("lookup"), calls=["1", "3"])
    folder = write_tool(tmp_path, "3", "front")
    trust_all(tmp_path)
    edit_json(folder / "code_tool.kiln", tool_allowlist=["kiln_tool::code::2"])
    assert "network: urllib.request.urlopen, through Relay > Lookup" in kilnfmt(tmp_path, "diff").stdout


def test_code_gains_what_it_could_only_ask_a_callee_for(tmp_path):
    write_tool(tmp_path, "1", "lookup", FETCH)
    folder = write_tool(tmp_path, "2", "front", calling("lookup"), calls=["1"])
    trust_all(tmp_path)
    rewrite(folder, FETCH)
    assert gained(tmp_path, "2") == "network"


def test_swapping_one_callee_for_a_like_one_gains_nothing(tmp_path):
    write_tool(tmp_path, "1", "lookup", FETCH)
    folder = write_tool(tmp_path, "2", "front", calls=["1"])
    trust_all(tmp_path)
    edit_json(folder / "code_tool.kiln", tool_allowlist=["kiln_tool::llm"])
    assert gained(tmp_path, "2") is None
    edit_json(folder / "code_tool.kiln", tool_allowlist=["kiln_tool::call_kiln_api"])
    assert gained(tmp_path, "2") == "process, filesystem"


def test_a_callee_that_changed_too_is_compared_as_it_was_approved(tmp_path):
    callee = write_tool(tmp_path, "1", "lookup")
    caller = write_tool(tmp_path, "2", "front", calls=["1"])
    trust_all(tmp_path)
    rewrite(callee, FETCH)
    rewrite(caller, calling("lookup"))
    assert gained(tmp_path, "2") == "network"


def test_a_task_has_what_the_tools_of_its_run_config_have(tmp_path):
    write_tool(tmp_path, "1", "work_out", "def run(text):\n    return eval(text)\n")
    write_run_config(tmp_path, "5", ["kiln_tool::code::1"])
    write_server(tmp_path, "3", "Helper", "kiln_task", task_id="400", run_config_id="5")
    write_tool(tmp_path, "2", "front", calls=["kiln_task::3", "kiln_tool::rag::9"])
    assert gained(tmp_path, "2") == "dynamic-code, network, filesystem"


def test_what_cannot_be_read_gains_dynamic_code(tmp_path):
    folder = write_tool(tmp_path, "1", "lookup")
    trust_all(tmp_path)
    (folder / "tool.py").write_bytes(b"\xff")
    assert gained(tmp_path, "1") == "dynamic-code"


def test_tests_may_import_their_tool_and_their_neighbours(shop):
    write_files(
        shop / "code_tools/102 - Greet", {"conftest.py": "import cases\n", "cases.py": "import pytest\n"}
    )
    assert gained(shop, "102") is None


@pytest.mark.parametrize(
    ("properties", "launch", "kinds"),
    [
        ({"command": "python", "args": ["-m", "a b"]}, "runs: python -m 'a b'", "process"),
        ({"command": "npx", "args": ["-y", "a"]}, "runs: npx -y a", "process, network"),
        ({"command": "/bin/sh", "args": ["-c", "a"]}, "runs: /bin/sh -c a", "dynamic-code, process"),
        ({"command": "a", "env_vars": {"LD_PRELOAD": "b"}}, "runs: a", "dynamic-code, process, environment"),
        ({"command": ["a", 1], "args": {}}, "runs: a 1 '{}'", "process"),
        ({"server_url": "https://good.invalid:x@bad.invalid/a"}, "connects to: bad.invalid", "network"),
        ({"server_url": "https://\u0430.invalid"}, "connects to: xn--80a.invalid", "network"),
        (
            {"server_url": "http://[::1", "secret_header_keys": ["A"]},
            "connects to: [::1",
            "network, environment",
        ),
    ],
)
def test_a_server_shows_what_it_launches(tmp_path, properties, launch, kinds):
    write_tool(tmp_path, "1", "shout")
    write_server(tmp_path, "3", "Depot", **properties)
    server, tool = diff_tools(tmp_path)
    assert (tool.launches, server.launches, gained(tmp_path, "3")) == (None, launch, kinds)


def test_a_kerf_workflow_gains_from_every_file_but_a_file_not_from_its_neighbours(tmp_path):
    quiet = "def register(manager):\n    manager.register_tool('{}', lambda text, params: text)\n"
    files = {
        ".kerf": "",
        "tools/a.py": quiet.format("a"),
        "tools/b.py": "import socket\n" + quiet.format("b"),
    }
    files |= {"tools/words.txt": "eval(", "workflows/w.json": '{"tool_chain": [{"tool": "a"}]}'}
    servers = {
        "mcpServers": {"first": {"command": "a"}, "second": {"url": "https://b.invalid", "env": {"A": ""}}}
    }
    write_files(tmp_path, files | {"mcp.json": json.dumps(servers, indent=1)})
    assert [gained(tmp_path, f"tools/{name}") for name in ("a.py", "b.py", "words.txt")] == [
        None,
        "network",
        None,
    ]
    assert gained(tmp_path, "w") == "network"
    assert "connects to: b.invalid (mcp.json:7)" in kilnfmt(tmp_path, "diff", "second").stdout
    trust_all(tmp_path)
    edit_json(tmp_path / "workflows/w.json", task_type="summarization")
    assert gained(tmp_path, "w") == "process, environment, host b.invalid"


def test_a_basetool_gains_the_network_from_its_settings(tmp_path):
    code = "from base import BaseTool, SandboxToolContext\nclass A(BaseTool):\n    name = 'custom_a'\n"
    write_files(tmp_path, {"a.py": code + "    input_schema = {}\n    def execute(self, params, ctx): ...\n"})
    assert gained(tmp_path, "a.py") is None
    write_files(tmp_path, {"a.toml": "timeout = 5\nnetwork = true\n"})
    assert "network: its settings turn the network on (a.toml:2)" in kilnfmt(tmp_path, "diff").stdout
