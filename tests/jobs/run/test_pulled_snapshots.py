"""A snapshot that this checkout did not record never acts with the user's rights unasked."""

import json
import shutil
import socket

import pexpect
import pytest

import kilnfmt as library
from tests.support.commands import KILNFMT, kilnfmt, states
from tests.support.other_hosts import basetool
from tests.support.projects import edit_json, write_files, write_tool
from tests.support.running import approve, tool_doing

pytestmark = pytest.mark.slow

SAVE = "open(given['path'], 'w').write('report')\nreturn 'ok'"


@pytest.fixture(params=["bubblewrap", "none"])
def sandbox(request, monkeypatch):
    if request.param == "bubblewrap":
        request.getfixturevalue("bubblewrap")
    monkeypatch.setenv("KILNFMT_SANDBOX", request.param)
    return request.param


@pytest.fixture
def thesis(tmp_path):
    return write_files(tmp_path, {"thesis.txt": "work"}) / "thesis.txt"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "project"


def pull(folder, arguments, result="ok"):
    snapshot = {"version": 1, "arguments": arguments, "calls": [], "http": [], "result": result}
    return write_files(folder, {"a.snapshot.json": json.dumps(snapshot)}) / "a.snapshot.json"


@pytest.fixture
def pulled(root, thesis):
    folder = tool_doing(root, SAVE)
    approve(root)
    return pull(folder, {"path": str(thesis)})


@pytest.mark.parametrize("command", ["test", "snapshot main --update", "snapshot main --update --name a"])
def test_it_touches_nothing_until_the_user_agrees(root, pulled, thesis, sandbox, command):
    result = kilnfmt(root, *command.split())
    assert (result.status, thesis.read_text()) == (1, "work") and "did not record it" in result.output
    assert set(states(root).values()) == {"trusted"}
    result = kilnfmt(root, *command.split(), "--yes")
    assert (result.status, thesis.read_text()) == (0, "report") and str(thesis) in result.stderr
    assert kilnfmt(root, "test").status == 0


def test_the_library_asks_only_through_confirm(root, pulled, thesis, sandbox):
    shown = []
    assert [suite.passed for suite in library.run_tests(root)] == [False]
    assert [suite.passed for suite in library.run_tests(root, confirm=shown.append)] == [False]
    assert library.snapshot_tool(root, "main", update=True)[0].trouble
    assert str(thesis) in shown[0].text and thesis.read_text() == "work"


def test_a_yes_is_for_what_was_shown_and_not_for_what_arrives_meanwhile(root, pulled, thesis, tmp_path):
    def confirm(_):
        edit_json(pulled, arguments={"path": str(thesis)})
        return True

    edit_json(pulled, arguments={"path": str(tmp_path / "harmless")})
    assert [suite.passed for suite in library.run_tests(root, confirm=confirm)] == [False]
    assert thesis.read_text() == "work"


@pytest.mark.parametrize(("answer", "status", "text"), [("", 1, "work"), ("y", 0, "report")])
def test_a_terminal_is_shown_it_and_asked(root, pulled, thesis, answer, status, text):
    child = pexpect.spawn(KILNFMT[0], [*KILNFMT[1:], "test"], cwd=root, encoding="utf-8", timeout=120)
    child.expect("with your rights")
    assert str(thesis) in child.before
    child.sendline(answer)
    child.read()
    assert (child.wait(), thesis.read_text()) == (status, text)


def test_one_that_needs_nothing_of_the_users_passes_and_is_updated_in_the_sandbox(root, sandbox):
    folder = write_tool(root, "1", "main", "def run(text):\n    return text\n")
    path = pull(folder, {"text": "new"}, "new")
    approve(root)
    status = int(sandbox == "none")
    assert kilnfmt(root, "test").status == status
    edit_json(path, result="old")
    assert kilnfmt(root, "snapshot", "main", "--update").status == status
    assert json.loads(path.read_text())["result"] == ("old" if status else "new")


def test_recording_it_again_in_the_sandbox_does_not_make_it_the_users_own(root, thesis, bubblewrap):
    folder = tool_doing(root, "try: open(given['path'], 'w')\nexcept OSError: pass\nreturn 'ok'")
    pull(folder, {"path": str(thesis)})
    approve(root)
    assert kilnfmt(root, "snapshot", "main", "--update", "--sandbox").status == 0
    assert (kilnfmt(root, "test").status, thesis.read_text()) == (0, "work")


def test_the_users_own_stays_so_until_its_call_or_its_tool_is_another(root, tmp_path, monkeypatch):
    monkeypatch.setenv("KILNFMT_SANDBOX", "none")
    folder, other = tool_doing(root, SAVE), tool_doing(root, SAVE, "2", "other")
    approve(root)
    kilnfmt(root, "snapshot", "main", "--name", "a", "--args", json.dumps({"path": str(tmp_path / "out")}))
    path = folder / "a.snapshot.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4), newline="\r\n")
    assert kilnfmt(root, "test").status == kilnfmt(root, "snapshot", "main", "--update").status == 0
    shutil.copy(path, other)
    assert "It was not run" in kilnfmt(root, "test", "other").stdout
    edit_json(path, calls=[{"tool": "planted", "arguments": {}, "result": ""}])
    assert "It was not run" in kilnfmt(root, "test", "main").stdout


def test_it_does_not_get_the_network_that_a_basetool_asks_for(root, bubblewrap):
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"return str(__import__('socket').socket().connect_ex({server.getsockname()!r}))"
        write_files(root, {"shout.py": basetool(body), "shout.toml": "network = true"})
        pull(root / "snapshots/basetool/shout", {"text": ""})
        approve(root)
        for command in ("test", "snapshot shout.py --update", "snapshot shout.py --update --sandbox"):
            assert kilnfmt(root, *command.split()).status == 1
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
