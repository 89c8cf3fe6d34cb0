"""The order in which changes are shown, and `trust` at a real pseudo-terminal."""

import os
import re
import sys

import pexpect
import pytest

from tests.support.commands import commit_all, git, kilnfmt, states
from tests.support.programs import require
from tests.support.projects import SHOUT, write_files, write_tool
from tests.support.signing import make_key
from tests.support.team import PHONES_HOME, approve, install

LONG = "".join(f"LINE_{number} = {number}\n" for number in range(60)) + SHOUT
SPAWNS = "import subprocess\nsubprocess.run('true')\n"


def change(root, number, code):
    write_files(root, {f"code_tools/{number} - Tool {number}/tool.py": code})


@pytest.fixture
def changed(tmp_path):
    """10 and 11 have new comments, 12 has an edit, 13 gains the network, and 14 a process."""
    root = tmp_path / "project"
    for number in range(10, 15):
        write_tool(root, str(number), f"tool_{number}", LONG)
    approve(root)
    for number, text in enumerate(["# One.\n", "# Two.\n", "A = 1\n", "import socket\n", SPAWNS], 10):
        change(root, number, LONG + text)
    return root


@pytest.fixture
def terminal(changed):
    children = []

    def start(*arguments, rows=200, **env):
        environment = {
            name: value for name, value in os.environ.items() if name not in ("PAGER", "LESS", "LINES")
        }
        child = pexpect.spawn(
            sys.executable,
            ["-P", "-m", "kilnfmt", *arguments],
            cwd=changed,
            env=environment | {"TERM": "xterm"} | env,
            dimensions=(rows, 120),
            encoding="utf-8",
            timeout=120,
        )
        children.append(child)
        return child

    yield start
    for child in children:
        child.close(force=True)


def answer(child, question, reply):
    """Gives what was shown before the question."""
    child.expect_exact(question)
    shown = child.before
    child.expect_exact("[q]uit: ")
    child.sendline(reply)
    return shown


def ending(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def trusted(root):
    return sorted(id for (_, id), state in states(root).items() if state == "trusted")


@pytest.mark.parametrize("command", [["status"], ["diff"], ["trust", "--all", "--yes"]])
def test_gains_come_first_and_comments_last(changed, command):
    text = kilnfmt(changed, *command).stdout
    assert re.findall(r"(?m)^changed  Tool (\d+)", text) == ["14", "13", "12", "10", "11"]
    assert len(re.findall("(?m)only comments and layout( have changed)?$", text)) >= 2


def test_the_one_gain_is_not_lost_among_many_changes(tmp_path):
    root = tmp_path / "project"
    for number in range(10, 40):
        write_tool(root, str(number), f"tool_{number}")
    commit_all(root)
    approve(root)
    install(root)
    for number in range(10, 40):
        change(root, number, SHOUT + "A = 1\n")
    write_tool(root, "99", "latecomer", PHONES_HOME)
    # The second and third alarms rank from the cache, which must follow the files.
    for number in (39, 38, 38):
        change(root, 77 - number, SHOUT + "A = 1\n")
        change(root, number, SHOUT + SPAWNS)
        rows = git(root, "checkout", "-qB", "again").stderr.split("\n")
        assert re.match(rf"  changed  Tool {number} .* gains: process", rows[1])
        assert re.match("  new      Latecomer .* gains: network", rows[2])


def test_trust_opens_with_a_summary_counts_and_takes_each_answer(changed, terminal):
    child = terminal("trust")
    opening = answer(child, "(1 of 5) Approve Tool 14?", "n")
    assert "5 items to read (6 lines), 1 of high risk, 2 with gains, 2 with only comments" in opening
    assert ("\x1b[32m+import subprocess" in opening, "LINE_0 " in opening) == (True, False)
    answer(child, "(2 of 5) Approve Tool 13?", "what")
    answer(child, "(2 of 5) Approve Tool 13?", "w")
    assert "LINE_0 " in answer(child, "(2 of 5) Approve Tool 13?", "YES")
    answer(child, "(3 of 5)", "")
    assert "+# Two." in answer(child, "Approve these 2 changes to comments and layout?", "y")
    assert (ending(child), trusted(changed)) == (1, ["10", "11", "13"])


def test_comments_can_be_read_one_by_one_too(changed, terminal):
    child = terminal("trust", "10", "11")
    answer(child, "Approve these 2", "e")
    answer(child, "(1 of 2)", "n")
    answer(child, "(2 of 2)", "y")
    assert (ending(child), trusted(changed)) == (1, ["11"])


@pytest.mark.parametrize(("keys", "status"), [("q\n", 1), ("\x04", 1), ("\x03", 130)])
def test_leaving_keeps_what_was_approved_so_far(changed, terminal, keys, status):
    child = terminal("trust")
    answer(child, "(1 of 5)", "y")
    child.expect_exact("(2 of 5)")
    child.expect_exact("[q]uit: ")
    child.send(keys)
    assert (ending(child), trusted(changed)) == (status, ["14"])


def test_a_long_diff_goes_through_less_in_colour(changed, terminal):
    require("less")
    write_tool(changed, "20", "long", LONG)
    child = terminal("trust", "long", rows=24)
    child.expect_exact('\x1b[32m+  "id": "20"')
    child.send("G")
    child.expect_exact("return text.upper()")
    child.send("q")
    answer(child, "(1 of 1)", "y")
    assert (ending(child), trusted(changed)) == (0, ["20"])


def test_only_what_does_not_fit_is_paged_and_no_colour_is_obeyed(terminal):
    for rows, is_paged in ((200, False), (20, True)):
        child = terminal("diff", rows=rows, PAGER="sed s/^/paged:/", NO_COLOR="1")
        assert ending(child) == 0
        assert ("paged:+A = 1" in child.before, "\x1b" in child.before) == (is_paged, False)


def test_a_keys_passphrase_is_asked_for_at_the_terminal(changed, terminal, tmp_path):
    key = make_key(tmp_path / "key", "-N", "open sesame")
    child = terminal("trust", "14", "--sign", "--key", str(key))
    answer(child, "(1 of 1)", "y")
    child.expect_exact("passphrase")
    child.waitnoecho()
    child.sendline("open sesame")
    assert (ending(child), "Signed 1 item." in child.before) == (0, True)
