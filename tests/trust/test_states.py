"""`status`, `diff`, `trust`, `untrust` and `list`, as a user meets them."""

import shutil

from tests.support.commands import commit_all, git, kilnfmt, kilnfmt_process, states
from tests.support.projects import SHOUT, edit_json, write_files, write_run_config, write_server, write_tool

CODE, METADATA = "code_tools/101 - Shout/tool.py", "code_tools/101 - Shout/code_tool.kiln"
LOWER = SHOUT.replace("upper", "lower")


def approve(root, *tools):
    assert kilnfmt(root, "trust", *(tools or ["--all"]), "--yes").status == 0


def unapproved(root):
    return {key: state for key, state in states(root).items() if state != "trusted"}


def test_everything_starts_new_and_a_clean_check_grants_nothing(shop):
    kilnfmt(shop, "check")
    assert states(shop) == {
        ("code_tool", "101"): "new",
        ("code_tool", "102"): "new",
        ("tool_tests", "102"): "new",
        ("code_tool", "103"): "new",
        ("tool_server", "301"): "new",
        ("code_judge", "701"): "new",
    }
    assert kilnfmt(shop, "status").status == 1
    assert len(kilnfmt(shop, "list").stdout.splitlines()) == 7


def test_a_change_is_shown_then_cleared_and_the_old_version_stays_approved(shop):
    approve(shop)
    write_files(shop, {CODE: LOWER})
    assert unapproved(shop) == {("code_tool", "101"): "changed"}
    assert "-    return text.upper()\n+    return text.lower()" in kilnfmt(shop, "diff").stdout
    approve(shop, "shout")
    assert kilnfmt(shop, "status").status == 0
    write_files(shop, {CODE: SHOUT})
    assert kilnfmt(shop, "status").status == 0
    kilnfmt(shop, "untrust", "101")
    write_files(shop, {CODE: LOWER})
    assert unapproved(shop) == {("code_tool", "101"): "new"}


def test_callers_name_the_unapproved_code_that_they_reach(shop):
    write_server(
        shop, "302", "Task", "kiln_task", name="help", task_id="400", run_config_id="502", description=""
    )
    write_run_config(shop, "502", ["kiln_tool::code::102"])
    write_tool(shop, "104", "delegate", calls=["kiln_task::302"])
    approve(shop)
    write_files(shop, {CODE: LOWER})
    artifacts = kilnfmt(shop, "status", "--format", "json").json["artifacts"]
    assert {a["id"] for a in artifacts if a["reaches_untrusted"] == [METADATA]} == {
        "102",
        "104",
        "302",
        "701",
    }
    assert kilnfmt(shop, "status", "code_tools/104 - Delegate").status == 1
    assert kilnfmt(shop, "status", "code_tools/103 - Stock").status == 0


def test_a_clone_and_a_copy_bring_no_approval_but_a_link_is_the_same_checkout(shop, tmp_path):
    commit_all(shop)
    approve(shop)
    git(tmp_path, "clone", shop, "clone")
    shutil.copytree(shop, tmp_path / "copy")
    (tmp_path / "link").symlink_to(shop)
    assert set(states(tmp_path / "clone").values()) == set(states(tmp_path / "copy").values()) == {"new"}
    assert kilnfmt(tmp_path, "status", "link").status == 0
    assert git(shop, "status", "--porcelain", "--ignored").stdout == ""


def test_a_removal_is_reported_and_fails_nothing(shop):
    approve(shop)
    shutil.rmtree(shop / "code_tools/103 - Stock")
    assert unapproved(shop) == {("code_tool", "103"): "removed"}
    assert kilnfmt(shop, "status").status == 0
    approve(shop)
    assert unapproved(shop) == {}


def test_what_does_not_parse_is_untrusted_and_cannot_be_approved(shop):
    approve(shop)
    write_files(shop, {METADATA: "{", "code_tools/103 - Stock/tool.py": LOWER})
    result = kilnfmt(shop, "trust", "--all", "--yes")
    assert result.status == 1
    assert "cut off" in result.stdout
    assert unapproved(shop) == {("code_tool", None): "changed"}


def test_a_second_tool_under_an_approved_id_is_not_approved(shop):
    approve(shop)
    write_files(
        shutil.copytree(shop / "code_tools/101 - Shout", shop / "code_tools/.twin"), {"tool.py": LOWER}
    )
    artifacts = kilnfmt(shop, "status", "--format", "json").json["artifacts"]
    assert [a["state"] for a in artifacts if a["id"] == "101"] == ["changed", "trusted"]


def test_a_file_that_tests_could_import_needs_approval_with_them(shop):
    approve(shop)
    write_files(shop, {"code_tools/102 - Greet/conftest.py": "print(1)\n"})
    assert unapproved(shop) == {("tool_tests", "102"): "changed"}


def test_inline_code_is_what_gets_shown(shop):
    approve(shop)
    edit_json(shop / METADATA, code=LOWER)
    assert "+    return text.lower()" in kilnfmt(shop, "diff", "shout").stdout


def test_with_no_terminal_nothing_is_approved_without_yes(shop):
    result = kilnfmt(shop, "trust", "--all")
    assert result.status == 2
    assert "--yes" in result.stderr
    assert set(states(shop).values()) == {"new"}


def test_at_a_terminal_each_item_is_shown_and_asked_about(shop):
    result = kilnfmt_process(shop, "trust", answers="y\ny\ny\nn\n\ny\n")
    assert result.status == 1
    assert "+    return text.upper()" in result.stdout
    assert unapproved(shop) == {("code_tool", "102"): "new", ("tool_tests", "102"): "new"}


def test_a_function_name_means_the_live_tool_not_its_archived_copy(shop):
    write_tool(shop, "104", "shout", LOWER, is_archived=True)
    approve(shop, "shout")
    assert (states(shop)["code_tool", "101"], states(shop)["code_tool", "104"]) == ("trusted", "new")
