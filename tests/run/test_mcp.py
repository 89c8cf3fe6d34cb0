import json
import subprocess
import sys

import pytest

from tests.support import mcp_server
from tests.support.commands import kilnfmt
from tests.support.projects import write_server
from tests.support.running import processes_marked, run_approved, tool_doing

pytestmark = pytest.mark.slow

SERVER = mcp_server.__file__
NAMES = ["count", "identity", "header", "exists", "fail", "two_blocks", "die", "absent"]
CALL_EACH = """
    replies = []
    for name, arguments in given["calls"]:
        try:
            replies.append(getattr(tools, name)(**arguments))
        except tools.ToolCallError as error:
            replies.append({"error": error.message})
    return replies
"""


def add_client(root, place="local", body=CALL_EACH, **fields):
    tool_doing(root, body, calls=[f"mcp::{place}::9::{name}" for name in NAMES], **fields)


def add_local(root, **properties):
    write_server(root, "9", "Depot", command=sys.executable, args=[SERVER, str(root)], **properties)
    add_client(root)


@pytest.fixture(scope="module")
def url():
    with subprocess.Popen([sys.executable, SERVER, "--http"], stdout=subprocess.PIPE) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"
        server.kill()


def test_a_local_server_answers_over_stdio_and_is_gone_afterwards(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    monkeypatch.setenv("UNRELATED", "private")
    add_local(tmp_path, env_vars={"REGION": "eu"}, secret_env_var_keys=["TOKEN", "UNSET"])
    calls = [
        ["count", {"sku": "é1"}],
        ["count", {"sku": 1}],
        ["fail", {}],
        ["two_blocks", {}],
        ["absent", {}],
    ]
    result = run_approved(tmp_path, calls=[*calls, ["identity", {}], ["identity", {}], ["die", {}]])
    counted, invalid, failed, several, absent, first, second, died = result.json
    assert counted == '{"é1": 2}'
    assert "1 is not of type 'string'" in invalid["error"] and "fail" in failed["error"]
    assert "multiple content blocks" in several["error"] and absent == {"error": "Tool absent not found"}
    assert first == second and "error" in died
    identity = json.loads(first)
    assert identity["folder"] == [] and "UNRELATED" not in identity["variables"]
    assert identity["variables"].items() >= {"REGION": "eu", "TOKEN": "secret"}.items()
    assert "set the variable UNSET" in result.stderr
    assert not processes_marked(str(tmp_path))


def test_a_remote_server_answers_over_http_with_its_headers(tmp_path, url, monkeypatch):
    monkeypatch.setenv("X_API_KEY", "secret")
    headers = {"headers": {"X-Team": "a"}, "secret_header_keys": ["X-Api-Key"]}
    write_server(tmp_path, "9", "Depot", "remote_mcp", server_url=url, **headers)
    add_client(tmp_path, "remote")
    calls = [["count", {"sku": "a"}], ["header", {"name": "x-team"}], ["header", {"name": "x-api-key"}]]
    assert run_approved(tmp_path, calls=calls).json == ['{"a": 1}', "a", "secret"]


def test_list_tools_asks_the_live_server(tmp_path, url):
    write_server(tmp_path, "9", "Depot", "remote_mcp", server_url=url)
    add_client(tmp_path, "remote", "return tools.list_tools()[0]")
    listed = run_approved(tmp_path).json
    assert (listed["description"], listed["parameters_schema"]["required"]) == (
        "How many are in stock.",
        ["sku"],
    )


def test_a_server_that_does_not_start_is_explained(tmp_path):
    write_server(tmp_path, "9", "Depot", command="python", args=["-m", "no_such_server"])
    add_client(tmp_path, body="return tools.count(sku='a')")
    result = run_approved(tmp_path)
    assert result.status == 1 and "No module named no_such_server" in result.stderr
    assert "--stub count=TEXT" in result.stderr
    assert run_approved(tmp_path, "--stub", "count=3") == (0, "3\n", "")


def test_a_silent_server_is_ended_with_the_tool(tmp_path):
    arguments = ["-c", "import time; time.sleep(120)", str(tmp_path)]
    write_server(tmp_path, "9", "Depot", command=sys.executable, args=arguments)
    add_client(tmp_path, body="return tools.count(sku='a')", timeout_seconds=2)
    assert "timed out after 2s" in run_approved(tmp_path).stderr
    assert not processes_marked(str(tmp_path))


def test_under_the_sandbox_a_local_server_is_inside_it_and_gets_no_secret(tmp_path, bubblewrap, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    add_local(tmp_path, secret_env_var_keys=["TOKEN"])
    calls = json.dumps({"calls": [["exists", {"path": str(tmp_path)}], ["identity", {}]]})
    exists, identity = kilnfmt(tmp_path, "run", "main", "--args", calls, "--sandbox", "--share", SERVER).json
    assert exists == "False" and "TOKEN" not in json.loads(identity)["variables"]


def test_under_the_sandbox_a_remote_server_needs_the_network(tmp_path, bubblewrap, url):
    write_server(tmp_path, "9", "Depot", "remote_mcp", server_url=url)
    add_client(tmp_path, "remote", "return tools.count(sku='a')")
    result = kilnfmt(tmp_path, "run", "main", "--sandbox")
    assert result.status == 1 and "--network" in result.stderr
    assert kilnfmt(tmp_path, "run", "main", "--sandbox", "--network").json == {"a": 1}
