"""A task that is given `call_kiln_api` is an item."""

import json
import shutil

import pytest

from kilnfmt import limits
from kilnfmt.formats.discovery import find_projects
from kilnfmt.trees.folder import FolderTree
from tests.support.commands import commit_all, git, kilnfmt, states
from tests.support.projects import edit_json, write_files, write_run_config, write_server, write_tool

API = "kiln_tool::call_kiln_api"
GRANT = ("task_grant", "400#call_kiln_api")
TASK = "tasks/400 - Help"
CONFIG = f"{TASK}/run_configs/501 - Agent/task_run_config.kiln"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "project"
    write_tool(root, "1", "shout")
    write_run_config(root, "501", ["kiln_tool::code::1"])
    assert kilnfmt(root, "trust", "--all", "--yes").status == 0
    return root


@pytest.fixture
def granted(root):
    write_run_config(root, "501", [API])
    assert kilnfmt(root, "trust", GRANT[1], "--yes").status == 0
    return root


def giving(tool):
    return json.dumps({"id": "502", "run_config_properties": {"tools_config": {"tools": [tool]}}})


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("run_configs/b/task_run_config.kiln", giving(API)),
        ("run_configs/b/task_run_config.kiln", giving(API).replace("_api", "\\u005F\\u0061pi")),
        ("Run_Configs/.b/Task_Run_Config.kiln", giving(API)),
        ("finetunes/b/finetune.kiln", giving(API).replace("run_config_properties", "run_config")),
        (
            "run_configs/b/task_run_config.kiln",
            json.dumps({"run_config_properties": {"type": "mcp", "tool_reference": {"tool_id": API}}}),
        ),
    ],
)
def test_each_way_to_give_it_needs_approval(root, path, content):
    write_files(root / TASK, {path: content})
    assert states(root)[GRANT] == "new"
    assert kilnfmt(root, "trust", "--all", "--yes").status == kilnfmt(root, "status").status == 0


def test_a_twin_that_takes_a_configs_place_on_other_disks_is_seen(root):
    write_files(root, {CONFIG.replace("task_run_config", "TASK_RUN_CONFIG"): giving(API)})
    assert (kilnfmt(root, "trust", "--all", "--yes").status, states(root)[GRANT]) == (1, "new")


def test_a_config_that_only_speaks_of_it_gives_nothing(root):
    edit_json(root / CONFIG, description=f"Without {API}.")
    write_run_config(root, "502", [API], type="mcp", tool_reference={"tool_id": "mcp::local::3::x"})
    write_files(root / TASK, {"run_configs/broken/task_run_config.kiln": "{"})
    assert GRANT not in states(root)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_config_that_cannot_be_read_and_may_give_it_cannot_be_approved(granted, is_large):
    content = " " * limits.FILE_BYTES + giving(API) if is_large else giving(API)[:-1]
    write_files(granted, {CONFIG: content})
    assert kilnfmt(granted, "trust", "--all", "--yes").status == 1
    assert states(granted)[GRANT] == "changed"


def test_trying_another_model_asks_for_nothing(granted):
    write_run_config(granted, "500", ["kiln_tool::code::1", API], model_name="other", temperature=0.2)
    assert states(granted)[GRANT] == "trusted"
    shutil.rmtree((granted / CONFIG).parent)
    edit_json(granted / TASK / "task.kiln", name="Renamed", default_run_config_id="500")
    assert states(granted)[GRANT] == "trusted"


def test_the_approval_is_for_that_task_and_its_instruction(granted):
    shutil.copytree(granted / TASK, granted / "tasks/other")
    edit_json(granted / "tasks/other/task.kiln", id="401")
    edit_json(granted / TASK / "task.kiln", instruction="Help.\nAdd a server.")
    found = states(granted)
    assert (found[GRANT], found["task_grant", "401#call_kiln_api"]) == ("changed", "new")
    assert "\n+Add a server." in kilnfmt(granted, "diff").stdout


def test_taking_it_away_raises_no_alarm(granted):
    write_run_config(granted, "501", [])
    assert (states(granted)[GRANT], kilnfmt(granted, "status").status) == ("removed", 0)


def test_whoever_calls_the_task_as_a_tool_reaches_the_grant(root):
    write_run_config(root, "501", [API])
    write_server(root, "4", "Ask", "kiln_task", task_id="400", run_config_id="501", name="ask")
    write_tool(root, "2", "asker", calls=["kiln_task::4"])
    items = {item["id"]: item for item in kilnfmt(root, "review", ".", "--format", "json").json["artifacts"]}
    assert CONFIG in items["2"]["reaches_untrusted"]
    for id in ("2", GRANT[1]):
        assert "process" in {capability["kind"] for capability in items[id]["capabilities"]}
    place = items[GRANT[1]]["capabilities"][0]
    assert API in (root / place["path"]).read_text().splitlines()[place["line"] - 1]


def test_allow_gives_it_and_leaves_it_to_be_approved(root):
    assert "is not approved" in kilnfmt(root, "allow", "Agent", "call_kiln_api").output
    assert states(root)[GRANT] == "new"
    assert kilnfmt(root, "allow", CONFIG, "call_kiln_api", "--undo").status == 0
    assert GRANT not in states(root)


def test_a_pull_shows_it_and_approves_it(root, tmp_path):
    commit_all(root)
    git(tmp_path, "clone", "-q", root, "mine")
    kilnfmt(tmp_path / "mine", "trust", "--all", "--yes")
    write_run_config(root, "501", [API])
    commit_all(root)
    assert "can start any program" in kilnfmt(tmp_path / "mine", "pull", "--yes").stdout
    assert states(tmp_path / "mine")[GRANT] == "trusted"


def test_runs_are_never_looked_at(granted):
    class Spy(FolderTree):
        def entries(self, folder):
            assert "/runs" not in folder
            return super().entries(folder)

    write_files(granted / TASK, {"runs/1/task_run.kiln": giving(API)})
    assert [a.kind for a in find_projects(Spy(str(granted)))[0].artifacts] == ["code_tool", "task_grant"]
