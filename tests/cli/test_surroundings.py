"""The command line in unkind surroundings."""

import os
import pty
import signal
import subprocess
import time

import psutil
import pytest

from kilnfmt import __version__
from tests.support.commands import KILNFMT, commit_all, kilnfmt, kilnfmt_process
from tests.support.programs import require
from tests.support.projects import write_tool
from tests.support.team import write_hook

ASCII_ONLY = {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
BROKEN = "def run(text):\n    return '☕' - len(text)\n"


def test_the_version_is_printed(tmp_path):
    assert kilnfmt(tmp_path, "--version") == (0, f"kilnfmt {__version__}\n", "")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stauts"], "'status'"),
        (["approve"], "'trust'"),
        (["help"], "'--help'"),
        (["check", "--strikt"], "--strict"),
        (["-C", "gone", "list"], "gone"),
    ],
)
def test_bad_usage_exits_2_with_a_pointer(tmp_path, arguments, words):
    result = kilnfmt(tmp_path, *arguments)
    assert result.status == 2
    assert words in result.stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("kilnfmt unt", "untrust"),
        ("kilnfmt explain secr", "secret"),
        ("kilnfmt show sho", "shout"),
        ("kilnfmt allow greet sto", "stock"),
    ],
)
def test_the_shell_can_complete_commands_rules_and_tools(shop, typed, offered):
    words = {"_KILNFMT_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert kilnfmt_process(shop, env=words).stdout.split() == [f"plain,{offered}"]


@pytest.mark.slow
def test_an_ascii_locale_changes_no_verdict_and_no_approval(tmp_path):
    write_tool(tmp_path / "café", "1", "shout", BROKEN, name="価格").rename(
        tmp_path / "café/code_tools/1 - 価格"
    )
    result = kilnfmt_process(tmp_path, "check", env=ASCII_ONLY)
    assert (result.status, result.stderr) == (1, "")
    assert "mypy:operator" in result.stdout
    [finding] = kilnfmt_process(tmp_path, "check", "--format", "json", env=ASCII_ONLY).json["findings"]
    assert finding["path"] == "café/code_tools/1 - 価格/tool.py"
    assert kilnfmt_process(tmp_path, "trust", "--all", "--yes", env=ASCII_ONLY).status == 0
    assert kilnfmt(tmp_path, "status").status == 0


@pytest.mark.slow
@pytest.mark.parametrize("command", ["list", "diff", "check", "explain"])
def test_a_closed_pipe_ends_it_quietly(shop, command):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*KILNFMT, command], cwd=shop, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_under_the_output_is_no_success(shop):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*KILNFMT, "list"], cwd=shop, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "No space left" in done.stderr
    assert "Traceback" not in done.stderr


def heed_interrupts():
    """A test run in the background ignores Ctrl-C, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_check_leaves_no_process_and_no_file(shop, tmp_path, number):
    (tmp_path / "scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    check = psutil.Popen(
        [*KILNFMT, "check", "--no-cache"],
        cwd=shop,
        env=environment,
        stderr=subprocess.PIPE,
        preexec_fn=heed_interrupts,
    )
    while not list((tmp_path / "scratch").glob("*/*/*/files-*")):
        assert check.poll() is None
        time.sleep(0.01)
    checkers = check.children()
    check.send_signal(number)
    assert b"Traceback" not in check.communicate()[1]
    # `python -m` ends by a Ctrl-C that arrived while a dataclass was being made. A shell shows that as 130.
    assert check.returncode in ((130, -signal.SIGINT) if number == signal.SIGINT else (143,))
    assert not any(checker.is_running() and checker.status() != "zombie" for checker in checkers)
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(("environment", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals_that_want_it(shop, environment, is_coloured):
    screen, terminal = pty.openpty()
    subprocess.run(
        [*KILNFMT, "status"], cwd=shop, stdout=terminal, env=os.environ | {"TERM": "xterm"} | environment
    )
    assert (b"\x1b[33m" in os.read(screen, 65536)) == is_coloured
    os.close(screen)
    os.close(terminal)


@pytest.mark.slow
def test_a_latin_1_locale_changes_no_verdict_and_json_stays_utf_8(tmp_path):
    name = "en_US.ISO-8859-1"
    subprocess.run([require("localedef"), "-i", "en_US", "-f", "ISO-8859-1", tmp_path / name], check=True)
    root = tmp_path / "project"
    write_tool(root, "1", "price", name="価格").rename(root / "code_tools/1 - 価格")
    kilnfmt(root, "trust", "--all", "--yes")
    latin = {"LOCPATH": str(tmp_path), "LC_ALL": name}
    for arguments in (
        ["status"],
        ["check"],
        ["list", "--format", "json"],
        ["review", ".", "--format", "markdown"],
    ):
        first, second = (kilnfmt_process(root, *arguments, env=env, encoding="utf-8") for env in ({}, latin))
        assert first == second and first.status == 0


@pytest.mark.parametrize("entry", [".", "", "bin", "ROOT/bin"])
def test_no_git_inside_the_checkout_is_started(shop, entry):
    commit_all(shop)
    for folder in (shop, shop / "bin"):
        write_hook(folder / "git", f"#!/bin/sh\n: > '{shop}/ran'\n")
    env = {"PATH": f"{entry.replace('ROOT', str(shop))}{os.pathsep}{os.environ['PATH']}"}
    for arguments in (["install"], ["check", "--staged"], ["review", ".", "--base", "HEAD"]):
        assert kilnfmt_process(shop, *arguments, env=env).status == 0
    assert not (shop / "ran").exists()
