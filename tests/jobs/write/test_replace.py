import json
import re
import shlex
import shutil

import pytest

import kilnfmt as library
from kilnfmt.formats.kiln.write.writing import recover
from tests.support.commands import errors, findings, kilnfmt, states
from tests.support.faults import failing_write, is_killed_at_write
from tests.support.kiln_view import fresh_kiln_project
from tests.support.oracle import kiln_call
from tests.support.projects import edit_json, files_of, write_files, write_run_config, write_tool
from tests.support.signing import make_key, sign, succeeds
from tests.support.team import approve

OLD, NEW = "kiln_tool::code::101", "kiln_tool::code::104"
TEST = 'import tool\n\n\ndef test_shouts():\n    assert tool.run(text="a") == "A"\n'
SNAPSHOT = '{"version": 1, "arguments": {"text": "a"}, "calls": [], "result": "A"}\n'


def with_clone(shop, function):
    write_files(shop / "code_tools/101 - Shout", {"test_tool.py": TEST, "a.snapshot.json": SNAPSHOT})
    write_run_config(shop, "502", [OLD, "kiln_tool::code::102", NEW])
    approve(shop)
    return write_tool(shop, "104", function, "def run(text: str) -> str:\n    return str(text).upper()\n")


def naming(shop, entry):
    return sorted(path.split("/")[-2] for path, data in files_of(shop).items() if entry.encode() in data)


@pytest.mark.parametrize("function", ["shout", "shout_copy"])
def test_every_user_moves_and_only_the_successor_is_left_to_approve(shop, function):
    folder = with_clone(shop, function)
    assert "It is not approved" in succeeds(shop, "replace", "101", "104", "--yes").stdout
    assert (naming(shop, OLD), naming(shop, NEW)) == ([], ["102 - Greet", "502 - Agent", "701 - Length"])
    config = json.loads(next(shop.glob("tasks/*/run_configs/502*/*")).read_bytes())
    assert config["run_config_properties"]["tools_config"]["tools"] == [NEW, "kiln_tool::code::102"]
    assert (library.show_tool(shop, "101").archived, (folder / "a.snapshot.json").exists()) == (True, True)
    assert {key for key, state in states(shop).items() if state != "trusted"} == {("code_tool", "104")}
    assert [f["rule"] for f in findings(shop) if f["severity"] == "error" or "archived" in f["rule"]] == []
    approve(shop)
    assert succeeds(shop, "run", "greet", "--args", '{"text": "a"}').stdout == "Hi A\n"
    assert [suite.passed for suite in library.run_tests(shop, "104", "102")] == [True, True]
    assert "already" in succeeds(shop, "replace", "101", "104").stdout


def test_the_warning_gives_the_command_even_if_it_was_cached_without_a_successor(shop):
    edit_json(shop / "code_tools/101 - Shout/code_tool.kiln", is_archived=True)

    def hints():
        return {f["help"] for f in findings(shop) if f["rule"] == "archived-tool-in-use"}

    assert "`kilnfmt replace 101 NEW`" in hints().pop()
    with_clone(shop, "shout")
    [hint] = hints()
    succeeds(shop, *shlex.split(re.search("`kilnfmt (.*)`", hint)[1]))
    assert hints() == set()


def test_a_name_that_both_have_names_each_in_its_place(shop):
    edit_json(shop / "code_tools/101 - Shout/code_tool.kiln", is_archived=True)
    with_clone(shop, "shout")
    assert library.replace_tool(shop, "shout", "shout").id == "104"


def test_what_was_unapproved_stays_so_and_the_successors_own_files_stay(shop):
    folder = write_files(with_clone(shop, "shout"), {"a.snapshot.json": "{}"})
    for path in ("101 - Shout/test_tool.py", "102 - Greet/tool.py"):
        with (shop / "code_tools" / path).open("a") as stream:
            stream.write("UNREAD = 1\n")
    assert "is kept in place of" in succeeds(shop, "replace", "101", "104").stdout
    assert (states(shop)["code_tool", "102"], states(shop)["tool_tests", "104"]) == ("changed", "new")
    assert (folder / "a.snapshot.json").read_text() == "{}"


def test_a_successor_that_calls_the_original_is_not_made_to_call_itself(shop):
    code = "from kiln import tools\n\n\ndef run(text: str) -> str:\n    return tools.shout(text=text)\n"
    write_tool(shop, "104", "louder", code, calls=["101"])
    assert "still named by the code tool Louder" in succeeds(shop, "replace", "shout", "louder").stdout
    assert (naming(shop, OLD), errors(shop)) == (["104 - Louder"], [])


def test_callers_that_the_new_schema_breaks_are_reported(shop):
    write_tool(
        shop, "104", "shout", "def run() -> str:\n    return ''\n", {"type": "object", "properties": {}}
    )
    result = kilnfmt(shop, "replace", "101", "104")
    assert (result.status, "102 - Greet/tool.py" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("old", "new", "damage", "words"),
    [
        ("104", "104", {}, "cannot replace itself"),
        ("301", "104", {}, "another code tool"),
        ("101", "105", {}, "archived itself"),
        ("101", "104", {"tasks/400 - Help/run_configs/502 - Agent/task_run_config.kiln": f'["{OLD}'}, "502"),
        ("101", "104", {"code_tools/102 - Greet/tool.py": "tools.shout(:"}, "syntax"),
    ],
)
def test_a_refusal_changes_nothing(shop, old, new, damage, words):
    with_clone(shop, "shout_copy")
    write_tool(shop, "105", "retired", is_archived=True)
    before = files_of(write_files(shop, damage))
    result = kilnfmt(shop, "replace", old, new)
    assert (result.status, words in result.stderr, files_of(shop)) == (2, True, before)


@pytest.mark.slow
@pytest.mark.parametrize("function", ["shout", "shout_copy"])
def test_a_full_disk_leaves_all_or_nothing_and_a_kill_is_mended_by_running_it_again(shop, tmp_path, function):
    with_clone(shop, function)
    start = shutil.copytree(shop, tmp_path / "start")
    library.replace_tool(shop, "101", "104")
    done, failures, kills = files_of(shop), 0, 0

    def replace():
        library.replace_tool(shop, "101", "104")

    for number in range(1, 200):
        shutil.rmtree(shop)
        shutil.copytree(start, shop)
        with failing_write(number) as failed:
            status = kilnfmt(shop, "replace", "101", "104").status
        recover(shop)
        assert files_of(shop) in ([done] if status == 0 else [files_of(start), done])
        failures += status == 2
        if not failed:
            break
    for number in range(1, 200):
        shutil.rmtree(shop)
        shutil.copytree(start, shop)
        if not is_killed_at_write(number, replace, ["replace"]):
            break
        kills += 1
        replace()
        assert files_of(shop) == done
    assert (failures > 10, kills > 5) == (True, True)


@pytest.mark.kiln
def test_kiln_loads_a_replaced_and_signed_project_and_calls_the_successor(shop, tmp_path):
    write_files(with_clone(shop, "shout_copy"), {"tool.py": "def run(text: str) -> str:\n    return 'new'\n"})
    library.replace_tool(shop, "shout", "shout_copy")
    sign(shop, make_key(tmp_path / "key"))
    project = fresh_kiln_project(shop)
    [task] = project.tasks()
    assert [tool.id for tool in project.code_tools() if tool.is_archived] == ["101"]
    assert any(NEW in config.run_config_properties.tools_config.tools for config in task.run_configs())
    assert task.evals()[0].configs()[0].properties.tool_allowlist == [NEW]
    assert kiln_call(shop, "102", {"text": "a"}).output == "Hi new"


def test_each_prompt_that_has_the_old_name_is_named(shop):
    write_tool(shop, "104", "yell")
    edit_json(shop / "tasks/400 - Help/task.kiln", instruction="Use shout.")
    output = kilnfmt(shop, "replace", "shout", "yell").stdout
    assert "task.kiln:7: the instruction of the task Help still says `shout`" in output
