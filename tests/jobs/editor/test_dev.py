"""`dev` approves nothing unasked, and runs what is unapproved only in the sandbox."""

import contextlib
import os
import shutil
import signal
import threading
import time

import pexpect
import psutil
import pytest

from kilnfmt import KilnfmtError, Outcome, Suite, develop_tool
from kilnfmt.run.runner import Runner
from tests.support.commands import KILNFMT, commit_all, git, kilnfmt, states
from tests.support.other_hosts import EXAMPLES
from tests.support.projects import edit_json, write_files
from tests.support.team import commit

pytestmark = pytest.mark.slow

SHOUT, GREET = "code_tools/101 - Shout", "code_tools/102 - Greet"
CODE = f"{SHOUT}/tool.py"


@pytest.fixture
def dev():
    """Starts it, and gives a function that waits for the next round."""
    stop = threading.Event()
    timer = threading.Timer(240, stop.set)
    timer.start()

    def start(root, tool="shout", **options):
        news = develop_tool(root, tool, stop=stop, **options)

        def next_round():
            first = next(news)
            return (first, None) if isinstance(first, KilnfmtError) else (first, next(news))

        next_round()
        return next_round

    yield start
    timer.cancel()


@pytest.fixture
def root(team):
    return team.mine


def save(root, old, new, path=CODE):
    (root / path).write_text((root / path).read_text().replace(old, new))


def write_test(root, body):
    write_files(
        root, {f"{SHOUT}/test_tool.py": f"import os\n\nimport tool\n\n\ndef test_it():\n    {body}\n"}
    )


def results(suite):
    return [case.state for case in suite.cases]


@pytest.mark.parametrize("poll", [False, True])
def test_each_save_is_checked_with_its_callers_and_tested_but_not_approved(root, dev, bubblewrap, poll):
    next_round = dev(root, poll=poll)
    write_test(root, "assert tool.run('a') == 'A'")
    outcome, suite = next_round()
    assert (type(outcome), type(suite), results(suite)) == (Outcome, Suite, ["passed"])
    save(root, "upper", "lower")
    assert results(next_round()[1]) == ["failed"]
    save(root, '"text"', '"words"', f"{SHOUT}/code_tool.kiln")
    outcome, _ = next_round()
    assert any("102 - Greet" in finding.path for finding in outcome.findings)
    assert "def shout(*, words: _b.str)" in (root / "typings/kiln/tools.pyi").read_text()
    assert (outcome.is_approved, [item.state for item in outcome.unapproved]) == (False, ["new", "changed"])
    assert states(root)["code_tool", "101"] == "changed"


def test_tests_get_the_users_rights_only_while_all_that_they_run_is_approved(root, dev, bubblewrap, tmp_path):
    next_round, mark = dev(root), tmp_path / "ran"
    write_test(root, f"open({str(mark)!r}, 'w').close()")
    next_round()
    assert not mark.exists()
    kilnfmt(root, "trust", "shout", "--yes")
    assert next_round()[0].is_approved
    mark.unlink()
    save(root, "TOP = 1", "TOP = 2")
    next_round()
    assert not mark.exists()


def test_a_changed_callee_keeps_the_tests_in_the_sandbox_too(root, dev):
    next_round = dev(root, "greet")
    save(root, "TOP = 1", "TOP = 2")
    outcome, _ = next_round()
    assert (outcome.is_approved, [item.name for item in outcome.unapproved]) == (True, ["Shout"])


def test_with_no_sandbox_the_tests_wait(root, dev, monkeypatch):
    monkeypatch.setattr(Runner, "sandboxed", lambda _: None)
    next_round = dev(root, "greet")
    save(root, "Hi ", "Ho ", f"{GREET}/tool.py")
    assert next_round()[1].refusal


def test_it_outlives_a_branch_without_the_tool_and_follows_a_rename(root, dev):
    git(root, "checkout", "-qb", "without")
    shutil.rmtree(root / SHOUT)
    commit(root, {})
    git(root, "checkout", "-q", "main")
    next_round = dev(root)
    git(root, "checkout", "-q", "without")
    assert "no longer holds" in next_round()[0].message
    git(root, "checkout", "-q", "main")
    assert next_round()[0].is_approved
    kilnfmt(root, "rename", "shout", "Yell Out")
    next_round()
    edit_json(root / "code_tools/101 - Yell Out/code_tool.kiln", timeout_seconds=7)
    assert [path.name for path in next_round()[0].changed] == ["code_tool.kiln"]


@pytest.mark.parametrize(("folder", "file"), [("kerf", "tools/redact.py"), ("basetool", "reading_time.py")])
def test_other_hosts_tools_can_be_worked_on(tmp_path, dev, folder, file):
    commit_all(root := shutil.copytree(EXAMPLES / folder, tmp_path / "p"))
    kilnfmt(root, "trust", "--all", "--yes")
    next_round = dev(root, str(root / file))
    (root / file).write_text(f"import json\n{(root / file).read_text()}")
    assert next_round()[0].changed == [root / file]


def spawn(root, tool, **variables):
    command = [*KILNFMT[1:], "dev", tool]
    environment = os.environ | {"NO_COLOR": "1", "PAGER": ""} | variables
    child = pexpect.spawn(KILNFMT[0], command, cwd=root, env=environment, encoding="utf-8", timeout=120)
    child.expect("Watching for saves")
    return child


def test_one_key_shows_the_diff_and_asks_and_the_tests_then_get_what_they_need(root, bubblewrap):
    child = spawn(root, "shout", NEEDED="1")
    write_test(root, "assert os.environ['NEEDED']")
    child.expect("(?s)1 failed.*ran in the sandbox.*shows the diff")
    for answer in ("", "y"):
        assert states(root)["tool_tests", "101"] == "new"
        child.send("a")
        child.expect(r"(?s)\+    assert os.environ.*Approve 1 item")
        child.sendline(answer)
        child.expect(r"\r\n\r\n" if not answer else "Approved 1 item")
    child.expect("(?s)1 passed.*Watching for saves")
    child.send("q")
    assert "Approve" not in child.read() and child.wait() == 0


def test_the_same_key_offers_a_pulled_snapshot_that_fails_in_the_sandbox(root, bubblewrap):
    save(root, "text.upper()", "__import__('os').environ.get('NEEDED', text)")
    kilnfmt(root, "trust", "shout", "--yes")
    snapshot = '{"version": 1, "arguments": {"text": "a"}, "calls": [], "result": "1"}'
    child = spawn(write_files(root, {f"{SHOUT}/a.snapshot.json": snapshot}), "shout", NEEDED="1")
    assert "1 failed" in child.before
    child.send("a")
    child.expect("with your rights, from now on")
    child.sendline("y")
    child.expect("(?s)1 passed.*Watching for saves")
    child.send("q")
    assert "Traceback" not in child.read() and child.wait() == 0


@pytest.mark.parametrize(("key", "status"), [("q", 0), ("\x03", 130)])
def test_quitting_offers_what_is_unapproved_and_only_what_was_shown_is_approved(root, key, status):
    child = spawn(root, "shout")
    save(root, "TOP = 1", "TOP = 2")
    child.expect("shows the diff")
    child.send(key)
    child.expect(r"(?s)\+TOP = 2.*Approve 1 item")
    save(root, "TOP = 2", "UNREAD = 2")
    child.sendline("y")
    assert "Approved 1 item" in child.read() and child.wait() == status
    assert states(root)["code_tool", "101"] == "changed"
    save(root, "UNREAD = 2", "TOP = 2")
    assert states(root)["code_tool", "101"] == "trusted"


def is_mypy(process):
    with contextlib.suppress(psutil.Error):
        return "import mypy" in " ".join(process.cmdline())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_stays_in_the_foreground_until_it_is_ended_and_leaves_nothing(
    root, tmp_path_factory, number
):
    scratch = tmp_path_factory.mktemp("scratch")
    child = spawn(root, "greet", TMPDIR=str(scratch))
    save(root, "Hi ", "Ho ", f"{GREET}/tool.py")
    child.expect("Greet has changed")
    child.expect("Watching for saves")
    while not (waiting := [each for each in psutil.Process(child.pid).children() if is_mypy(each)]):
        assert child.isalive()
        time.sleep(0.05)
    child.kill(number)
    if number == signal.SIGINT:
        child.expect("Approve 1 item")
        child.sendintr()
    assert "Traceback" not in child.read() and child.wait() in (130, 128 + number)
    assert not psutil.wait_procs(waiting, timeout=60)[1]
    assert list(scratch.iterdir()) == []
