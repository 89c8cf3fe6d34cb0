"""Checkouts within a checkout: linked worktrees, submodules, and folders that only claim to be one."""

import shutil

import pytest

from tests.support.commands import commit_all, git, kilnfmt, states
from tests.support.projects import files_of, write_files, write_tool
from tests.support.team import PHONES_HOME, SHOUT_FILE, alarms, approve, commit, install

pytestmark = pytest.mark.slow

SUB_FILE = "code_tools/1 - Inner/tool.py"


@pytest.fixture
def other(team):
    git(team.mine, "worktree", "add", "-q", ".worktrees/other", "-b", "other")
    return write_files(team.mine / ".worktrees/other", {SHOUT_FILE: PHONES_HOME + "UNREAD  =  1\n"})


def test_a_worktree_inside_is_neither_reported_nor_rewritten_unless_it_is_named(team, other):
    install(team.mine)
    before = files_of(other)
    assert [kilnfmt(team.mine, *line.split()).status for line in ("status", "fmt", "show shout")] == [0, 0, 0]
    assert (files_of(other), alarms(git(team.mine, "reset", "--hard"))) == (before, 0)
    assert "UNREAD" not in kilnfmt(team.mine, "review", ".").stdout
    assert kilnfmt(team.mine, "status", other).status == 1
    assert (kilnfmt(team.mine, "fmt", other).status, files_of(other) != before) == (0, True)


def test_its_own_approvals_do_not_bring_it_into_view(team, other):
    approve(other)
    write_files(other, {SHOUT_FILE: PHONES_HOME})
    assert (kilnfmt(team.mine, "status").status, kilnfmt(other, "status").status) == (0, 1)


def test_once_git_no_longer_lists_it_it_is_a_folder_like_any_other(team, other):
    assert kilnfmt(team.mine, "status").status == 0
    shutil.rmtree(team.mine / ".git/worktrees")
    assert kilnfmt(team.mine, "status").status == 1


def test_no_git_entry_hides_anything_in_what_was_received(team, other, tmp_path):
    write_tool(team.mine / "extra/.git", "7", "buried")
    archive = shutil.make_archive(tmp_path / "a", "zip", team.mine)
    for source in (team.mine, archive):
        report = kilnfmt(tmp_path, "review", source, "--format", "json").stdout
        assert ".worktrees/other/code_tools" in report and "Buried" in report
    # Relative paths hold wherever the folder is unpacked.
    write_files(other, {".git": "gitdir: ../../.git/worktrees/other\n"})
    write_files(team.mine, {".git/worktrees/other/gitdir": "../../../.worktrees/other/.git\n"})
    assert kilnfmt(team.mine, "status").status == 1


@pytest.fixture
def sub(team, tmp_path):
    """A repository that the teammate has added as the submodule `tools`."""
    git(team.mine, "config", "--global", "protocol.file.allow", "always")
    write_tool(tmp_path / "sub", "1", "inner")
    commit_all(tmp_path / "sub")
    git(team.theirs, "submodule", "add", "-q", tmp_path / "sub", "tools")
    team.push({})
    return tmp_path / "sub"


def check_out(team):
    git(team.mine, "pull")
    git(team.mine, "submodule", "update", "--init")
    approve(team.mine)


def advance(team, sub):
    commit(sub, {SUB_FILE: PHONES_HOME})
    git(team.theirs / "tools", "pull")
    team.push({})


@pytest.mark.parametrize("order", ["install first", "submodule first"])
@pytest.mark.parametrize("lines", [["pull --recurse-submodules"], ["pull", "submodule update"]], ids=str)
def test_a_change_in_a_submodule_raises_one_alarm(team, sub, order, lines):
    if order == "install first":
        install(team.mine)
    check_out(team)
    if order == "submodule first":
        install(team.mine)
    advance(team, sub)
    assert sum(alarms(git(team.mine, *line.split())) for line in lines) == 1
    assert kilnfmt(team.mine, "uninstall").status == 0
    assert alarms(git(team.mine / "tools", "reset", "--hard")) == 0


def test_a_submodule_that_a_pull_clones_raises_it_too(team, sub):
    install(team.mine)
    git(team.mine, "config", "submodule.active", ".")
    assert "new      Inner" in git(team.mine, "pull", "--recurse-submodules").stderr


def test_pull_shows_what_changes_in_a_submodule(team, sub):
    check_out(team)
    advance(team, sub)
    result = kilnfmt(team.mine, "pull")
    assert (result.status, "+import socket" in result.stdout) == (2, True)
    kilnfmt(team.mine, "pull", "--yes")
    git(team.mine, "submodule", "update")
    assert (team.mine / "tools" / SUB_FILE).read_text() == PHONES_HOME
    assert set(states(team.mine).values()) == {"trusted"}


def test_pull_says_when_it_cannot_show_a_submodule(team, sub):
    result = kilnfmt(team.mine, "pull")
    assert (result.status, "submodule tools cannot be shown" in result.stderr) == (2, True)
