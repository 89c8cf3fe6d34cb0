"""The commit check in merges, and in clones that hold only part of the repository."""

import pytest

from tests.support.commands import commit_all, git
from tests.support.projects import edit_json, write_files, write_tool
from tests.support.received import calling
from tests.support.team import BROKEN, ROOMY, SHOUT_FILE, commit, install, is_stopped, make_team

pytestmark = pytest.mark.slow


def merge(team):
    return git(team.mine, "pull", "--no-rebase", "--no-edit", check=False)


@pytest.mark.parametrize("caller_is_mine", [True, False])
@pytest.mark.parametrize("options", [[], ["--pre-commit"]], ids=str)
def test_a_clean_merge_that_breaks_a_call_is_stopped(team, caller_is_mine, options):
    write_tool(team.theirs, "104", "lone")
    team.push({})
    git(team.mine, "pull")
    install(team.mine, *options)
    caller, callee = team if caller_is_mine else team[::-1]
    write_tool(caller, "105", "outer", calling("lone"), calls=["104"])
    edit_json(callee / "code_tools/104 - Lone/code_tool.kiln", tool_function_name="solo")
    commit_all(team.mine)
    team.push({})
    result = merge(team)
    assert (result.status, "105 - Outer" in result.output) == (1, True), result.output
    assert options or is_stopped(team.mine)


@pytest.mark.parametrize("conflicts", [False, True])
@pytest.mark.parametrize("fault_is_mine", [True, False])
def test_a_fault_that_a_parent_had_stops_no_merge(team, conflicts, fault_is_mine):
    install(team.mine)
    faulty, sound = team if fault_is_mine else team[::-1]
    write_files(faulty, {SHOUT_FILE: ROOMY.replace("TOP = 1", "TOP = undefined"), "notes.txt": "One\n"})
    write_files(sound, {SHOUT_FILE: ROOMY.replace("BOTTOM = 1", "BOTTOM = 2")})
    commit(sound, {"notes.txt": "Other\n"} if conflicts else {})
    commit_all(faulty)
    git(team.theirs, "push")
    assert merge(team).status == conflicts
    if conflicts:
        write_files(team.mine, {"code_tools/102 - Greet/tool.py": BROKEN})
        assert is_stopped(team.mine, "-a")
        git(team.mine, "checkout", "HEAD", "code_tools/102 - Greet")
        assert not is_stopped(team.mine, "-a")


@pytest.mark.parametrize("cone", ["kiln", "kiln/code_tools/101 - Shout"])
@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_partial_clone_commits_without_fetching_what_is_unrelated(tmp_path, cone, index):
    team = make_team(tmp_path, "kiln")
    team.push({"other/data.json": "{}", "other/script.py": "X = 1\n"})
    git(tmp_path / "origin.git", "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--sparse", f"file://{tmp_path}/origin.git", "sparse")
    git(root := tmp_path / "sparse", "sparse-checkout", "set", index, cone)
    install(root)
    assert is_stopped(write_files(root / "kiln", {SHOUT_FILE: BROKEN}), "-a")
    assert not is_stopped(write_files(root / "kiln", {SHOUT_FILE: f"{ROOMY}MORE = 1\n"}), "-a")
    missing = git(root, "rev-list", "--objects", "--missing=print", "HEAD").stdout
    assert f"?{git(root, 'rev-parse', 'HEAD:other/data.json').stdout}" in missing
