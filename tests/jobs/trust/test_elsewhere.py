"""Taking approvals along to another checkout of your own."""

import re
import shlex
import shutil

import pytest

from tests.generated import ROOT
from tests.support.commands import commit_all, git, kilnfmt, kilnfmt_process, states
from tests.support.projects import write_files, write_tool
from tests.support.signing import accept, item, make_key, succeeds
from tests.support.team import PHONES_HOME, SHOUT_FILE, approve, install


def offered(result):
    """The arguments of the command that a message gives."""
    found = re.search(r"`kilnfmt (trust --from .*)`", result.output)
    return found and shlex.split(found[1])


def test_a_new_worktree_is_told_the_command_by_the_alarm(team):
    install(team.mine)
    command = offered(git(team.mine, "worktree", "add", "../second"))
    assert command == ["trust", "--from", str(team.mine)]
    assert "6 items" in succeeds(team.mine.parent / "second", *command).stdout
    assert succeeds(team.mine.parent / "second", "status")


@pytest.mark.parametrize("inside", ["", "helpdesk", "helpdesk/code_tools"])
def test_a_moved_checkout_of_several_projects_gets_them_back(tmp_path, inside):
    commit_all(old := shutil.copytree(ROOT / "examples", tmp_path / "it's old"))
    approve(old)
    new = old.rename(tmp_path / "new")
    command = offered(kilnfmt(new / inside, "status"))
    assert command[2] == str(old)
    succeeds(new / inside, *command, "--yes")
    assert succeeds(new / inside, "status")


def test_a_project_that_moved_within_its_checkout_gets_them_back(shop):
    commit_all(shop.parent)
    approve(shop)
    git(shop.parent, "mv", "shop", "store")
    succeeds(shop.parent, *offered(kilnfmt(shop.parent, "status")))
    assert succeeds(shop.parent, "status")


def test_only_what_was_approved_there_is_taken_and_its_text_comes_along(shop, tmp_path):
    write_tool(shop, "104", "left_behind")
    approve(shop)
    copy = write_files(shutil.copytree(shop, tmp_path / "copy"), {SHOUT_FILE: PHONES_HOME})
    shutil.rmtree(copy / "code_tools/104 - Left Behind")
    shutil.rmtree(shop)
    assert "Not approved: 1." in succeeds(copy, "trust", "--from", "../shop", "--yes").stdout
    assert sorted(states(copy).values()) == ["changed"] + ["trusted"] * 5
    assert "-    return text.upper()" in kilnfmt(copy, "diff").stdout
    assert offered(kilnfmt(copy, "status")) is None


def test_the_offer_follows_the_other_checkout_and_the_two_stay_apart(shop, tmp_path):
    copy = shutil.copytree(shop, tmp_path / "copy")
    succeeds(shop, "trust", "shout", "--yes")
    assert "You approved 1 of" in kilnfmt(copy, "status").stdout
    approve(shop)
    assert "You approved 6 of" in kilnfmt(copy, "status").stdout
    succeeds(copy, "trust", "--from", shop)
    succeeds(shop, "untrust", "--all")
    assert succeeds(copy, "status")


def test_what_either_checkout_has_retired_stays_retired(shop, tmp_path):
    copy = shutil.copytree(shop, tmp_path / "copy")
    for root, id in ((shop, "101"), (copy, "102")):
        approve(root)
        succeeds(root, "untrust", "--digest", item(root, id)["digest"])
    succeeds(copy, "trust", "--from", shop)
    assert [item(copy, id)["revoked"] for id in ("101", "102", "103")] == [True, True, False]
    assert [item(copy, id)["state"] for id in ("101", "102")] == ["new", "new"]


@pytest.mark.parametrize("what", ["shout", "--all"])
@pytest.mark.parametrize("was_approved", [True, False])
def test_no_untrust_is_undone_not_even_through_a_rewrite(shop, tmp_path, what, was_approved):
    write_files(shop, {SHOUT_FILE: "def run(text):\n    return 'a'\n"})
    copy = shutil.copytree(shop, tmp_path / "copy")
    approve(shop)
    if was_approved:
        approve(copy)
    succeeds(copy, "untrust", what)
    succeeds(shop, "fmt")
    assert "Shout" not in succeeds(copy, "trust", "--from", shop, "--yes").stdout
    assert (item(copy, "101")["state"], offered(kilnfmt(copy, "status"))) == ("new", None)
    succeeds(copy, "fmt")
    assert (item(copy, "101")["state"], offered(kilnfmt(copy, "status"))) == ("new", None)
    approve(copy)
    assert succeeds(copy, "status")


def test_what_is_taken_over_is_listed(shop, tmp_path):
    copy = shutil.copytree(shop, tmp_path / "copy")
    succeeds(shop, "trust", "shout", "--yes")
    listed = succeeds(copy, "trust", "--from", shop).stdout
    assert f"approved  {item(copy, '101')['digest'][:12]}  Shout  code tool" in listed


def test_each_signer_is_asked_about_and_a_removed_one_is_never_offered(shop, tmp_path):
    copy = shutil.copytree(shop, tmp_path / "copy")
    approve(shop)
    for name in ("first", "leaver", "second"):
        accept(shop, make_key(tmp_path / name))
    accept(copy, tmp_path / "leaver")
    succeeds(copy, "signers", "remove", "leaver")

    def accepted():
        return re.findall("first|leaver|second", kilnfmt(copy, "signers", "list").stdout)

    assert "do not count here" in succeeds(copy, "trust", "--from", shop).stdout and accepted() == []
    kilnfmt_process(copy, "trust", "--from", shop, answers="n\ny\n")
    assert accepted() == ["second"]
    succeeds(copy, "trust", "--from", shop, "--yes")
    assert sorted(accepted()) == ["first", "second"]


def test_the_signers_of_a_moved_checkout_can_come_along(signed, tmp_path):
    succeeds(signed.theirs, "untrust", "--all")
    moved = signed.mine.rename(tmp_path / "moved")
    assert "now count" in succeeds(moved, *offered(kilnfmt(moved, "status")), "--yes").stdout
    assert item(moved, "101")["approved_by"] == ["lead"]
    succeeds(moved, "signers", "remove", "lead")
    assert set(states(moved).values()) == {"new"}


@pytest.mark.parametrize("path", ["../nowhere", ".", "../unrelated"])
def test_a_path_with_no_approvals_of_this_project_is_an_error(shop, path):
    approve(write_tool(shop.parent / "unrelated", "900", "other").parent.parent)
    result = kilnfmt(shop, "trust", "--from", path, "--yes")
    assert (result.status, "holds no approvals" in result.stderr) == (2, True)
    assert set(states(shop).values()) == {"new"}
