"""A commit that adds a secret is stopped, and told how to allow it. One that was there stops nothing."""

import json
import re

import pytest

from tests.support.commands import commit_all, git, kilnfmt
from tests.support.projects import SHOUT, edit_json, shop_project, write_files, write_server

FIRST, SECOND = "sk-" + "9f8e7d6c5b4a3210fedcba98", "sk-" + "1a2b3c4d5e6f7a8b9c0d1e2f"
TOOL = "shop/code_tools/101 - Shout"
CODE = f"{TOOL}/tool.py"


def in_code(*keys):
    return "".join(f'KEY_{number} = "{key}"\n' for number, key in enumerate(keys)) + SHOUT


def writing(path, text):
    return lambda top, *keys: write_files(top, {path: text(*keys)})


def in_json(*keys):
    return json.dumps({"version": 1, "tools": [], "texts": {"a": " ".join(keys)}}, indent=1)


def editing(path, field):
    return lambda top, *keys: edit_json(top / path, **{field: f"Use {' or '.join(keys)}"})


PLACES = {
    "code": writing(CODE, in_code),
    "one line": writing(CODE, lambda *keys: f"KEYS = {list(keys)}\n{SHOUT}"),
    "tests": writing(f"{TOOL}/test_tool.py", in_code),
    "a module": writing("shop/lib/helpers.py", in_code),
    "a server's program": writing("servers/depot.py", in_code),
    "a .env file": writing("shop/.env", lambda *keys: "".join(f"API_KEY={key}\n" for key in keys)),
    "a description": editing(f"{TOOL}/code_tool.kiln", "tool_description"),
    "a note": editing(f"{TOOL}/code_tool.kiln", "description"),
    "a task": editing("shop/tasks/400 - Help/task.kiln", "instruction"),
    "a server": lambda top, *keys: write_server(
        top / "shop",
        "302",
        "Far",
        "remote_mcp",
        server_url="https://a.invalid",
        headers=dict(enumerate(keys)),
    ),
    "a snapshot": writing(f"{TOOL}/first.snapshot.json", in_json),
    "a record": writing("shop/kilnfmt-sources.json", in_json),
}


@pytest.fixture
def top(tmp_path):
    shop = shop_project(tmp_path / "shop")
    write_server(shop, "301", "Depot", command="python", args=[str(tmp_path / "servers/depot.py")])
    commit_all(write_files(tmp_path, {"servers/depot.py": "PORT = 1\n"}))
    return tmp_path


def staged(top, *flags):
    git(top, "add", "-A")
    result = kilnfmt(top, "check", "--staged", *flags)
    assert FIRST not in result.output and SECOND not in result.output
    assert result.status == ("error[secret]" in result.stdout), result.output
    return result


@pytest.mark.parametrize("place", PLACES)
def test_a_new_secret_is_stopped_and_an_older_one_is_not(top, place):
    PLACES[place](top, FIRST)
    assert staged(top).stdout.count("error[secret]") == 1
    commit_all(top)
    PLACES[place](top, SECOND, FIRST)
    assert staged(top).stdout.count("error[secret]") == 1
    PLACES[place](top, SECOND)
    assert staged(top).status == 1
    PLACES[place](top, SECOND, FIRST)
    commit_all(top)
    PLACES[place](top, FIRST)
    assert staged(top, "--strict").status == 0


@pytest.mark.parametrize("path", [CODE, f"{TOOL}/test_tool.py", "shop/lib/helpers.py", "servers/depot.py"])
def test_the_comment_that_is_shown_allows_it(top, path):
    shown = staged(write_files(top, {path: f"\n{in_code(FIRST)}"})).stdout
    assert f"{path}:2:" in shown
    [comment] = re.findall("end the line with `(.*)`", shown)
    assert staged(write_files(top, {path: f'KEY = "{FIRST}"  {comment}\n{SHOUT}'})).status == 0


@pytest.mark.parametrize("place", ["a server", "a task", "a snapshot", "a record"])
def test_in_json_the_setting_that_is_shown_allows_that_value_alone(top, place):
    PLACES[place](top, FIRST)
    [setting] = re.findall("add `(.*)` to kilnfmt.toml", staged(top).stdout)
    assert staged(write_files(top, {"kilnfmt.toml": setting})).status == 0
    assert "[secret]" not in kilnfmt(top, "check").stdout
    PLACES[place](top, FIRST, SECOND)
    assert staged(top).status == 1


def test_a_secret_may_move_but_not_be_copied(top):
    commit_all(write_files(top, {CODE: in_code(FIRST)}))
    assert "helpers.py" in staged(write_files(top, {"shop/helpers.py": in_code(FIRST)})).stdout
    assert staged(write_files(top, {CODE: SHOUT})).status == 0


def test_taking_the_comment_away_adds_no_secret(top):
    commit_all(write_files(top, {CODE: f"# kilnfmt: ignore[secret]\n{in_code(FIRST)}"}))
    assert staged(write_files(top, {CODE: in_code(FIRST)})).status == 0


@pytest.mark.parametrize("setting", ['warn = ["secret"]', 'ignore = ["secret"]', 'exclude = ["shop"]'])
def test_the_settings_can_let_it_through(top, setting):
    assert staged(write_files(top, {CODE: in_code(FIRST), "kilnfmt.toml": setting})).status == 0


def test_the_first_commit_is_searched_and_what_is_no_project_is_not(tmp_path):
    git(tmp_path, "init")
    shop_project(tmp_path / "shop")
    assert staged(write_files(tmp_path, {"app/main.py": in_code(FIRST)})).status == 0
    assert staged(write_files(tmp_path, {CODE: in_code(FIRST)})).status == 1


def test_a_merge_is_not_stopped_for_a_secret_that_it_brings(top):
    git(top, "checkout", "-b", "side")
    commit_all(write_files(top, {CODE: in_code(FIRST)}))
    git(top, "checkout", "main")
    git(top, "merge", "--no-ff", "--no-commit", "side")
    assert staged(top).status == 0
    assert staged(write_files(top, {CODE: in_code(FIRST, SECOND)})).status == 1
