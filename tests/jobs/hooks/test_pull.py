import json
import shutil

import pytest

from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.hooks.pull import accept, pull_changes, read_incoming
from kilnfmt.trees.upstream import fetch
from tests.support.commands import git, kilnfmt, kilnfmt_process, states
from tests.support.projects import files_of, write_files, write_run_config, write_tool
from tests.support.team import (
    GREET_FILE,
    PHONES_HOME,
    ROOMY,
    SHOUT_FILE,
    alarms,
    approve,
    commit,
    install,
)

pytestmark = pytest.mark.slow

SHOUT, GREET = ("code_tool", "101"), ("code_tool", "102")


def head(root):
    return git(root, "rev-parse", "HEAD").stdout


def pull(team):
    return kilnfmt(team.mine, "pull", "--yes")


def test_yes_pulls_and_approves_what_was_shown_with_no_alarm_in_between(team):
    install(team.mine)
    team.push({SHOUT_FILE: PHONES_HOME})
    result = kilnfmt_process(team.mine / "code_tools", "pull", answers="y\n")
    assert (result.status, alarms(result)) == (0, 0), result.output
    assert "+import socket" in result.stdout
    assert head(team.mine) == head(team.theirs)
    assert set(states(team.mine).values()) == {"trusted"}


@pytest.mark.parametrize(("answers", "status"), [("n\n", 1), ("\n", 1), ("\x04", 1), (None, 2)])
def test_without_a_yes_nothing_is_touched_or_approved(team, answers, status):
    team.push({SHOUT_FILE: PHONES_HOME})
    before = head(team.mine), files_of(team.mine)
    result = kilnfmt_process(team.mine, "pull", answers=answers)
    assert (result.status, "+import socket" in result.stdout) == (status, True)
    assert (head(team.mine), files_of(team.mine)) == before
    git(team.mine, "pull")
    assert states(team.mine)[SHOUT] == "changed"


def test_commits_that_change_nothing_that_runs_need_no_answer(team):
    assert "Already up to date with origin/main" in kilnfmt(team.mine, "pull").stdout
    team.push({"notes.txt": "Theirs\n"})
    assert kilnfmt(team.mine, "pull").status == 0
    assert head(team.mine) == head(team.theirs)


def test_removals_and_returns_to_an_old_version_are_shown_and_asked_about(team):
    team.push({SHOUT_FILE: PHONES_HOME})
    pull(team)
    shutil.rmtree(team.theirs / "code_tools/103 - Stock")
    team.push({SHOUT_FILE: ROOMY})
    result = kilnfmt(team.mine, "pull")
    assert result.status == 2
    assert "trusted  Shout  code tool  becomes a version approved before" in result.stdout
    assert "removed  Stock" in result.stdout


def test_a_commit_pushed_while_the_user_reads_is_not_pulled(team):
    team.push({SHOUT_FILE: PHONES_HOME})
    shown, incoming = head(team.theirs), read_incoming(fetch(str(team.mine)))
    team.push({GREET_FILE: PHONES_HOME})
    git(team.mine, "fetch")
    accept(incoming, edit=False)
    assert head(team.mine) == shown


def test_a_branch_switched_while_the_user_reads_is_not_pulled_into(team):
    team.push({SHOUT_FILE: PHONES_HOME})
    incoming = read_incoming(fetch(str(team.mine)))
    git(team.mine, "switch", "-c", "other")
    with pytest.raises(KilnfmtError, match="has moved"):
        accept(incoming, edit=False)


def test_what_was_unapproved_before_the_pull_stays_so(team):
    write_tool(team.theirs, "104", "unread")
    team.push({})
    git(team.mine, "pull")
    write_files(team.mine, {GREET_FILE: PHONES_HOME})
    team.push({SHOUT_FILE: PHONES_HOME})
    result = pull(team)
    assert (result.status, alarms(result)) == (1, 1)
    found = states(team.mine)
    assert [found["code_tool", id] for id in ("101", "102", "104")] == ["trusted", "changed", "new"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"pull.rebase": "false"},
        {"pull.rebase": "true"},
        {"pull.ff": "only", "pull.rebase": "true"},
        {"pull.rebase": "false", "branch.main.rebase": "merges"},
        {"pull.rebase": "false", "branch.main.mergeOptions": "--signoff"},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_rewritten", [False, True])
def test_diverged_branches_end_as_they_would_under_git_pull(team, tmp_path, settings, is_rewritten):
    team.push({"dropped.txt": "Soon gone\n"})
    git(team.mine, "pull")
    commit(team.mine, {"mine.txt": "Mine\n"})
    if is_rewritten:
        git(team.theirs, "reset", "--hard", "HEAD~")
        git(team.theirs, "push", "--force")
    team.push({SHOUT_FILE: PHONES_HOME})
    for setting in settings.items():
        git(team.mine, "config", *setting)
    twin = shutil.copytree(team.mine, tmp_path / "twin")
    is_refused = git(twin, "pull", "--no-edit", check=False).status != 0
    assert pull(team).status == (2 if is_refused else 0)
    history = ("log", "--graph", "--format=%B %T")
    assert git(team.mine, *history).stdout == git(twin, *history).stdout
    git(team.mine, "reset", "--hard", "origin/main")
    assert states(team.mine)[SHOUT] == ("changed" if is_refused else "trusted")


@pytest.mark.parametrize("rebase", ["true", "false"])
@pytest.mark.parametrize("line", ["TOP", "BOTTOM"], ids=["conflict", "clean merge"])
def test_a_merge_that_nobody_has_seen_stays_unapproved(team, rebase, line):
    git(team.mine, "config", "pull.rebase", rebase)
    commit(team.mine, {SHOUT_FILE: ROOMY.replace("TOP = 1", "TOP = 2")})
    approve(team.mine)
    team.push({SHOUT_FILE: ROOMY.replace(f"{line} = 1", f"{line} = 3"), GREET_FILE: PHONES_HOME})
    result = pull(team)
    assert (result.status, alarms(result)) == (1, 1)
    assert (states(team.mine)[SHOUT], states(team.mine)[GREET]) == ("changed", "trusted")


def test_a_conflict_that_leaves_their_file_in_place_stays_unapproved(team):
    git(team.mine, "config", "pull.rebase", "false")
    (team.mine / SHOUT_FILE).unlink()
    commit(team.mine, {})
    team.push({SHOUT_FILE: PHONES_HOME})
    assert pull(team).status == 1
    assert ((team.mine / SHOUT_FILE).read_text(), states(team.mine)[SHOUT]) == (PHONES_HOME, "changed")
    assert "unfinished" in pull(team).stderr


def test_what_cannot_be_read_is_pulled_but_not_approved(team):
    team.push({"code_tools/101 - Shout/code_tool.kiln": "{", GREET_FILE: PHONES_HOME})
    result = pull(team)
    assert (result.status, "removed" in result.stdout, "cut off" in result.stdout) == (1, False, True)
    assert states(team.mine)[GREET] == "trusted"


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--config=core.autocrlf=true"])
def test_it_works_in_shallow_partial_and_crlf_clones(team, tmp_path, option):
    team.push({"notes.txt": "Theirs\n"})
    git(tmp_path / "origin.git", "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", option, (tmp_path / "origin.git").as_uri(), "clone")
    approve(tmp_path / "clone")
    team.push({SHOUT_FILE: PHONES_HOME})
    result = kilnfmt(tmp_path / "clone", "pull", "--yes")
    assert (result.status, head(tmp_path / "clone")) == (0, head(team.theirs)), result.output


def test_it_works_before_the_first_commit(team, tmp_path):
    git(tmp_path, "init", "empty")
    git(tmp_path / "empty", "remote", "add", "origin", tmp_path / "origin.git")
    git(tmp_path / "empty", "config", "branch.main.remote", "origin")
    git(tmp_path / "empty", "config", "branch.main.merge", "refs/heads/main")
    assert kilnfmt(tmp_path / "empty", "pull", "--yes").status == 0
    assert set(states(tmp_path / "empty").values()) == {"trusted"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("switch --detach", "is on no branch"),
        ("switch -c other", "has no upstream"),
        ("remote set-url origin ../nowhere", "does not appear to be a git repository"),
        ("config branch.main.merge refs/heads/gone", "no longer on the remote"),
    ],
)
def test_a_pull_that_cannot_start_says_why(team, command, cause):
    git(team.mine, *command.split())
    result = pull(team)
    assert (result.status, cause in result.stderr) == (2, True), result.stderr


def hand_over(team, tools, **task):
    write_run_config(team.theirs, "501", tools, task=task)
    team.push({})


@pytest.mark.parametrize(("answers", "status"), [("y\ny\n", 0), ("y\nn\n", 1), ("n\n", 1), (None, 2)])
def test_a_newly_given_tool_is_shown_and_needs_an_answer(team, answers, status):
    hand_over(team, ["kiln_tool::code::102", "kiln_tool::call_kiln_api"])
    result = kilnfmt_process(team.mine, "pull", answers=answers)
    assert (result.status, head(team.mine) == head(team.theirs)) == (status, status == 0)
    assert "call_kiln_api  built-in\n        newly given to the task Help" in result.stdout
    assert "network" in result.stdout


def test_a_changed_prompt_that_names_a_tool_needs_an_answer_and_yes_is_one(team):
    hand_over(team, [], thinking_instruction="Always use shout.")
    assert kilnfmt(team.mine, "pull").status == 2
    result = pull(team)
    assert (result.status, head(team.mine)) == (0, head(team.theirs))
    assert "+Always use shout." in result.stdout
    assert "Approved" not in result.stdout


def test_a_run_config_that_cannot_be_read_needs_an_answer(team):
    team.push({"tasks/400 - Help/run_configs/new/task_run_config.kiln": "{"})
    result = kilnfmt(team.mine, "pull")
    assert (result.status, "may give any tool" in result.stdout) == (2, True)


def test_tools_taken_away_and_your_own_grants_need_no_answer(team):
    git(team.mine, "config", "pull.rebase", "true")
    write_run_config(team.mine, "502", ["kiln_tool::code::102"])
    commit(team.mine, {})
    hand_over(team, [], thinking_instruction="Think hard.")
    result = kilnfmt(team.mine, "pull")
    assert (result.status, "changes no tool" in result.stdout) == (0, True)


def test_a_declined_item_stops_the_pull_and_no_yes_is_lost(team):
    write_tool(team.theirs, "104", "fresh", PHONES_HOME)
    team.push({SHOUT_FILE: ROOMY.replace("TOP = 1", "TOP = 2")})
    before = files_of(team.mine)
    result = kilnfmt_process(team.mine, "pull", answers="y\nn\n\n")
    assert (result.status, "Not approved: Shout" in result.stdout, files_of(team.mine)) == (1, True, before)
    assert set(states(team.mine).values()) == {"trusted"}
    result = kilnfmt_process(team.mine, "pull", answers="y\ny\n")
    assert (result.status, result.stderr.count("Approve ")) == (0, 1), result.output
    shutil.rmtree(next(team.mine.glob("code_tools/104*")))
    assert states(team.mine)["code_tool", "104"] == "removed"


def test_a_server_that_is_approved_but_not_pulled_is_not_missed(team):
    def push(*names):
        team.push({".mcp.json": json.dumps({"mcpServers": {name: {"command": name} for name in names}})})

    push("one")
    pull(team)
    push("one", "two")
    pull_changes(team.mine, choose=lambda incoming: [incoming.changes], confirm=lambda _: False)
    assert set(states(team.mine).values()) == {"trusted"}


def test_what_is_declined_and_pulled_all_the_same_raises_the_alarm(team):
    team.push({GREET_FILE: PHONES_HOME, SHOUT_FILE: ROOMY.replace("TOP = 1", "TOP = 2")})
    result = kilnfmt_process(team.mine, "pull", answers="n\ny\ny\n")
    assert (result.status, alarms(result), head(team.mine)) == (1, 1, head(team.theirs))
    assert (states(team.mine)[GREET], states(team.mine)[SHOUT]) == ("changed", "trusted")


def test_what_arrives_is_checked_whatever_it_says_and_none_of_it_runs(team, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\n\n\ndef run(text):\n    return nowhere  # noqa\n"
    team.push({SHOUT_FILE: code, "kilnfmt.toml": 'exclude = ["code_tools/**"]\n'})
    result = kilnfmt_process(team.mine, "pull", answers="n\n")
    assert result.stdout.index("+    return nowhere") < result.stdout.index("error[")
    assert not (tmp_path / "ran").exists()


def test_a_caller_that_the_commits_break_is_reported(team):
    write_tool(team.theirs, "104", "caller", tool_allowlist=["kiln_tool::code::101"])
    team.push({})
    assert "error[" not in pull(team).stdout
    shutil.rmtree(team.theirs / "code_tools/101 - Shout")
    team.push({})
    assert "--> code_tools/104" in pull(team).stdout


@pytest.mark.parametrize("answers", ["y\ny\n", "y\nn\n", None])
def test_after_an_edit_in_the_app_the_replace_is_offered_and_the_stubs_follow(team, answers):
    hand_over(team, ["kiln_tool::code::101"])
    pull(team)
    kilnfmt(team.mine, "stubs")
    copy = shutil.copytree(team.theirs / "code_tools/101 - Shout", team.theirs / "code_tools/104 - Shout")
    shutil.rmtree(copy / "snapshots", ignore_errors=True)
    (copy / "test_tool.py").unlink(missing_ok=True)
    metadata = json.loads((copy / "code_tool.kiln").read_text())
    metadata |= {"id": "104", "tool_function_name": "shout_copy"}
    write_files(copy, {"code_tool.kiln": json.dumps(metadata), "tool.py": ROOMY.replace("1", "2")})
    team.push({})
    result = kilnfmt_process(team.mine, "pull", *([] if answers else ["--yes"]), answers=answers)
    assert (result.status, "`kilnfmt replace 101 104`" in result.output) == (0, True), result.output
    (config,) = team.mine.glob("tasks/*/run_configs/501*/*.kiln")
    assert ("code::104" in config.read_text()) == (answers == "y\ny\n")
    assert "shout_copy" in (team.mine / "typings/kiln/tools.pyi").read_text()
