import json
import os
import re
import socket

import pytest

from tests.support.commands import kilnfmt
from tests.support.models import scripted_model
from tests.support.other_hosts import basetool
from tests.support.programs import require
from tests.support.projects import write_files


def run(root, body, *options, sidecar="", arguments='{"text": "a"}', trust=True):
    write_files(
        root, {"shout.py": basetool(body, head="import json, os, socket, time\n"), "shout.toml": sidecar}
    )
    assert not trust or kilnfmt(root, "trust", "--all", "--yes").status == 0
    return kilnfmt(root, "run", "custom_shout", "--args", arguments, *options)


def test_a_tool_gets_ctx_and_an_empty_folder_and_its_time_is_shown(tmp_path):
    result = run(tmp_path, "return json.dumps([params, vars(ctx), os.listdir()])")
    absent = dict.fromkeys(["project", "assistant", "user", "conversation_id"])
    assert json.loads(result.stdout) == [{"text": "a"}, absent | {"plugin_config": {}, "app_config": {}}, []]
    assert re.search(r"took \d+ ms", result.stderr)


def test_an_unapproved_tool_does_not_run(tmp_path):
    result = run(tmp_path, "return 'ran'", trust=False)
    assert (result.status, result.stdout) == (1, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "given", "said"),
    [
        ("return {}", {}, "must return a str, but returned dict"),
        ("return params['other']", {}, 'File "shout.py", line 11'),
        ("time.sleep(60)", {"sidecar": "timeout = 1"}, "timed out"),
        ("return ''", {"sidecar": "timeout = 0"}, "1 to 120"),
        ("return ''", {"arguments": '{"text": 1}'}, "do not fit the schema"),
        ("return ''", {"arguments": "[]"}, "must be a JSON object"),
    ],
)
def test_a_failure_says_why(tmp_path, body, given, said):
    result = run(tmp_path, body, **given)
    assert (result.status, result.stdout) == (1, "")
    assert said in result.stderr


@pytest.mark.parametrize(
    ("sidecar", "trust", "connects"),
    [("", True, False), ("network = true", True, True), ("network = true", False, False)],
)
def test_the_sandbox_has_the_network_only_if_an_approved_sidecar_asks(tmp_path, sidecar, trust, connects):
    require("bwrap")
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"return str(socket.socket().connect_ex({server.getsockname()!r}) == 0)"
        assert run(tmp_path, body, "--sandbox", sidecar=sidecar, trust=trust).stdout == f"{connects}\n"


@pytest.mark.parametrize(
    "attempt",
    [
        "socket.create_connection({})",
        "socket.socket().connect({})",
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'a', {})",
        "__import__('asyncio').run(__import__('asyncio').open_connection(*{}))",
        "os.system('exit 0')",
    ],
)
def test_with_the_network_off_there_is_none_outside_the_sandbox_either(tmp_path, attempt):
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"return str(type({attempt.format(server.getsockname())}))"
        result = run(tmp_path, body)
        assert result.status == 1 and "the network is off" in result.stderr
        assert run(tmp_path, body, sidecar="network = true").status == 0


def test_no_flag_gives_the_network_to_a_tool_that_has_it_off(tmp_path, bubblewrap):
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"return str(socket.socket().connect_ex({server.getsockname()!r}) == 0)"
        assert run(tmp_path, body, "--sandbox", "--network").stdout == "False\n"


def test_a_snapshot_gives_no_replies_to_a_tool_whose_network_is_off(tmp_path):
    with scripted_model() as server:
        body = f"return __import__('httpx').get({server.url!r}, trust_env=False).text"
        assert run(tmp_path, body, sidecar="network = true").stdout == "seen\n"
        assert kilnfmt(tmp_path, "snapshot", "custom_shout", "--args", '{"text": "a"}').status == 0
        assert kilnfmt(tmp_path, "test").status == 0
        assert run(tmp_path, body).status == 1
        result = kilnfmt(tmp_path, "test")
        assert result.status == 1 and "the network is off" in result.stdout
        assert (kilnfmt(tmp_path, "snapshot", "custom_shout", "--update").status, server.visits) == (1, 2)


def test_where_namespaces_work_code_in_c_has_no_network_either(tmp_path, bubblewrap):
    own = os.readlink("/proc/self/ns/net")
    body = "return os.readlink('/proc/self/ns/net')"
    assert run(tmp_path, body).stdout.strip() not in ("", own)
    assert run(tmp_path, body, sidecar="network = true").stdout.strip() == own
