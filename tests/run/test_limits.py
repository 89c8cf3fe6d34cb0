import os
import signal
import subprocess

import pytest

from tests.support.commands import KILNFMT
from tests.support.running import approve, processes_marked, run_approved, tool_doing, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def mark():
    """A word for the command line of a sleeping process, which must be gone when the test ends."""
    word = f"sleeper-{os.urandom(6).hex()}"
    yield word
    survivors = processes_marked(word)
    for process in survivors:
        os.kill(process, signal.SIGKILL)
    assert not survivors


def daemonise(mark):
    """Code that leaves an orphan in a session of its own, which ignores SIGTERM."""
    sleeper = "import os, signal, time; signal.signal(15, signal.SIG_IGN); os.fork() or time.sleep(120)"
    return f"subprocess.run([sys.executable, '-c', {sleeper!r}, {mark!r}], start_new_session=True)"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("sys.exit(0)", "exited without returning results"),
        ("os._exit(3)", "crashed (exit code 3)"),
        ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
        ("while True: print('x' * 100_000)", "flooded its output"),
        ("while True: os.write(1, b'x' * 100_000)", "flooded its output"),
        ("return 'x' * 70_000_000", "a result or nested call passed the limit"),
    ],
)
def test_a_tool_that_ends_badly_gets_a_clear_failure(tmp_path, mode, body, message):
    tool_doing(tmp_path, body)
    result = run_approved(tmp_path, *mode)
    assert (result.status, result.stdout) == (1, "")
    assert message in result.stderr and len(result.stderr) < 70_000


def test_much_output_is_cut_short_but_is_no_failure(tmp_path):
    tool_doing(tmp_path, "print('x' * 1_000_000); return 'done'")
    result = run_approved(tmp_path)
    assert result.stdout == "done\n" and "truncated" in result.stderr and len(result.stderr) < 70_000


def test_the_timeout_ends_the_whole_tree_nested_tools_included(tmp_path, mode, mark):
    tool_doing(tmp_path, f"{daemonise(mark)}\nwhile True: pass", "2", "inner")
    tool_doing(tmp_path, f"{daemonise(mark)}\ntools.inner()", calls=["2"], timeout_seconds=2)
    result = run_approved(tmp_path, *mode)
    assert result.status == 1 and "timed out after 2s" in result.stderr


def test_the_timeout_can_be_overridden(tmp_path):
    tool_doing(tmp_path, "time.sleep(30)")
    assert "timed out after 0.1s" in run_approved(tmp_path, "--timeout", "0.1").stderr


def test_children_that_are_left_behind_are_ended_and_reported(tmp_path, mode, mark):
    tool_doing(tmp_path, f"{daemonise(mark)}\nreturn 'done'")
    result = run_approved(tmp_path, *mode)
    assert result.status == 1 and "left child processes running" in result.stderr


def test_a_stray_thread_does_not_hold_up_the_result(tmp_path):
    tool_doing(
        tmp_path, "import threading; threading.Thread(target=time.sleep, args=[120]).start(); return 1"
    )
    assert run_approved(tmp_path) == (0, "1\n", "")


def test_a_tool_that_garbles_the_pipes_cannot_crash_kilnfmt(tmp_path):
    body = """
        for line in [b'\\xff', b'{', b'[1]', b'{"type": []}', b'{"type": "question", "question": 1}']:
            os.write(4, line + b'\\n')
        return 'done'
    """
    tool_doing(tmp_path, body)
    assert run_approved(tmp_path).stdout == "done\n"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_kilnfmt_itself(tmp_path, mode, mark, ending):
    tool_doing(tmp_path, f"{daemonise(mark)}\ntime.sleep(120)", "2", "inner")
    tool_doing(tmp_path, "tools.inner()", calls=["2"])
    approve(tmp_path)
    with subprocess.Popen(
        [*KILNFMT, "run", "main", *mode],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        # A shell's background job starts with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: processes_marked(mark))
        process.send_signal(ending)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    wait_until(lambda: not processes_marked(mark))
