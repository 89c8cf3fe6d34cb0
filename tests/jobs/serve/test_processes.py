"""Calls side by side, and what is left of them. The wire is written by hand where the SDK has no way."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support.commands import KILNFMT
from tests.support.running import approve, processes_marked, tool_doing, wait_until
from tests.support.serving import HELLO, over_stdio

pytestmark = pytest.mark.slow


@contextmanager
def by_hand(root, *flags):
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*KILNFMT, "serve", *flags],
        cwd=root,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:

        def send(method, params, **id):
            print(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **id}),
                file=server.stdin,
                flush=True,
            )

        try:
            send("initialize", HELLO, id=0)
            assert "result" in json.loads(server.stdout.readline())
            send("notifications/initialized", {})
            yield server, send
        finally:
            server.kill()


@pytest.fixture
def lingering(tmp_path):
    """`main` calls a tool that starts a process in a session of its own, and waits. Gives that one's mark."""
    mark = f"lingering-{os.urandom(4).hex()}"
    command = f"[sys.executable, '-c', 'import time; time.sleep(300)', {mark!r}]"
    tool_doing(tmp_path, f"subprocess.run({command}, start_new_session=True)", "2", "inner")
    tool_doing(tmp_path, "return tools.inner()", calls=["2"])
    tool_doing(tmp_path, "return 'alive'", "3", "quick")
    approve(tmp_path)
    return mark


def test_a_cancelled_call_leaves_nothing_running_and_frees_its_turn(tmp_path, lingering, mode):
    with by_hand(tmp_path, "--jobs", "1", *mode) as (server, send):
        send("tools/call", {"name": "main"}, id=1)
        wait_until(lambda: processes_marked(lingering))
        send("tools/call", {"name": "quick"}, id=2)
        send("notifications/cancelled", {"requestId": 1})
        reply = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
        assert reply["result"]["content"][0]["text"] == "alive"
        assert processes_marked(lingering) == []
        server.stdin.close()
        assert "ms): cancelled" in server.stderr.read()


@pytest.mark.parametrize(
    ("ending", "status"), [(None, 0), (signal.SIGTERM, 0), (signal.SIGINT, 130), (signal.SIGKILL, -9)]
)
def test_nothing_outlives_the_server(tmp_path, lingering, ending, status):
    with by_hand(tmp_path) as (server, send):
        send("tools/call", {"name": "main"}, id=1)
        wait_until(lambda: processes_marked(lingering))
        family = psutil.Process(server.pid).children(recursive=True)
        server.send_signal(ending) if ending else server.stdin.close()
        assert server.wait(60) == status and "Traceback" not in server.stderr.read()
        wait_until(lambda: not any(map(is_alive, family)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_what_is_no_message_is_survived_and_not_logged(tmp_path, lingering):
    with by_hand(tmp_path) as (server, send):
        server.stdin.buffer.write(b'hunter2 \xff\n\n{"jsonrpc": "2.0", "hunter2": 1}\r\n')
        send("tools/call", {"name": "quick", "arguments": ["hunter2"]}, id=1)
        send("tools/call", {"name": "quick"}, id=2)
        assert any("alive" in line for line in server.stdout)
        server.stdin.close()
        assert "hunter2" not in server.stderr.read()


def test_calls_run_side_by_side_up_to_the_bound(tmp_path):
    root, folder = tmp_path / "project", tmp_path / "present"
    folder.mkdir()
    body = f"""
    open(os.path.join({str(folder)!r}, given["name"]), "w").close()
    while not os.path.exists({str(tmp_path / "go")!r}):
        time.sleep(0.02)
    return given["name"]
    """
    tool_doing(root, body)
    approve(root)
    with over_stdio(root, "--jobs", "3") as client:
        calls = {name: client.start("main", name=name) for name in "abcde"}
        wait_until(lambda: len(os.listdir(folder)) >= 3)
        assert list(client.tools()) == ["main"] and len(os.listdir(folder)) == 3
        # Those that wait for their turn meet the gate only when it comes.
        started = set(os.listdir(folder))
        tool_doing(root, "return 'pulled'")
        (tmp_path / "go").touch()
        for name, call in calls.items():
            text, is_error = client.result(call)
            assert text == name if name in started else is_error and "has changed" in text


def test_no_call_sees_what_an_earlier_one_did(tmp_path):
    root = tmp_path / "project"
    body = """
    import random
    seen = [hasattr(json, "mark"), "MARK" in os.environ, os.getcwd(), sorted(os.listdir("/proc/self/fd"))]
    json.mark = os.environ["MARK"] = "1"
    os.chdir("/")
    return [seen, random.random()]
    """
    tool_doing(root, body)
    approve(root)
    with over_stdio(root) as client:
        first, second = (json.loads(client.call("main")[0]) for _ in "12")
        assert first[0] == second[0] and first[0][:3] == [False, False, str(root)] and first[1] != second[1]


def test_calls_leave_no_process_or_file_open_and_survive_the_loss_of_the_forker(tmp_path, lingering):
    with by_hand(tmp_path) as (server, send):
        process = psutil.Process(server.pid)

        def held_after(calls):
            for number in range(calls):
                send("tools/call", {"name": "quick"}, id=f"{calls}.{number}")
                assert "alive" in server.stdout.readline()
            (forker,) = process.children(recursive=True)
            return forker.num_fds(), sum("pipe" in link for link in links(process))

        before = held_after(1)
        assert held_after(30) == before
        process.children()[0].kill()
        assert held_after(2) == before


def links(process):
    folder = f"/proc/{process.pid}/fd"
    return [os.path.realpath(os.path.join(folder, name)) for name in os.listdir(folder)]


def test_the_chosen_python_runs_the_tools(tmp_path, bare_environment):
    root = tmp_path / "project"
    tool_doing(root, "import only_here; return only_here.VALUE")
    approve(root)
    with over_stdio(root, "--python", str(bare_environment)) as client:
        assert client.call("main") == ("7", False)
    with over_stdio(root) as client:
        assert client.call("main")[1] and f"{sys.executable} has no module `only_here`" in client.log
    with over_stdio(root, "--python", "/bin/false") as client:
        assert client.call("main")[1] and "could not start" in client.log
