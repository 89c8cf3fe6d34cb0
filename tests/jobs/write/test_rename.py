import pytest

from kilnfmt.jobs.write.rename import rename_tool
from tests.support.commands import errors, kilnfmt, states
from tests.support.faults import is_killed_at_write
from tests.support.kiln_view import kiln_tools
from tests.support.oracle import kiln_call
from tests.support.projects import (
    SHOUT,
    edit_json,
    files_of,
    shop_project,
    write_files,
    write_skill,
    write_tool,
)

CALLER = """\
import kiln.tools
from kiln import async_tools as later, tools\r
from kiln.tools import {imported}

async def run(text):
    '''Calls shout.'''
    t = tools
    "é価", await later.{name}(text=text), kiln.tools.{name}, t.{name}, tools.shout_twice
    return f"{{tools.{name}(text=text)}}" + shout(text=text) + getattr(tools, '{name}')(text=text)

def other(tools):
    return tools.shout, "shout"
"""


@pytest.mark.kiln
def test_a_display_name_moves_the_folder_and_keeps_the_approval(shop):
    kilnfmt(shop, "trust", "--all", "--yes")
    assert kilnfmt(shop, "rename", "greet", "Café: Hello").status == 0
    tool = kiln_tools(shop)["102"]
    assert (tool.name, tool.tool_function_name) == ("Cafe\u0301 Hello", "greet")
    assert tool.path.parent.name == str(tool.build_child_dirname())
    assert tool.path.with_name("test_tool.py").exists() and set(states(shop).values()) == {"trusted"}


@pytest.mark.kiln
def test_a_function_name_is_changed_in_callers_their_tests_and_judges(shop):
    kilnfmt(shop, "trust", "--all", "--yes")
    kilnfmt(shop, "untrust", "701")
    bystander = write_tool(shop, "104", "own", "from kiln import tools\ndef run(text): return tools.shout")
    metadata = shop / "code_tools" / "102 - Greet" / "code_tool.kiln"
    before, stamp = files_of(bystander), metadata.stat().st_mtime_ns
    assert kilnfmt(shop, "rename", "shout", "yell").status == 0
    assert (files_of(bystander), kiln_tools(shop)["101"].name) == (before, "Yell")
    assert metadata.stat().st_mtime_ns != stamp
    kilnfmt(shop, "remove", "own", "--force")
    assert b"shout" not in b"".join(data for path, data in files_of(shop).items() if path.endswith(".py"))
    assert kiln_call(shop, "102", {"text": "a"}).output == "Hi A" and errors(shop) == []
    assert [key for key, state in states(shop).items() if state != "trusted"] == [("code_judge", "701")]


@pytest.mark.kiln
@pytest.mark.parametrize("inline", [False, True])
def test_every_way_of_calling_is_rewritten_and_nothing_else(shop, inline):
    code = CALLER.format(name="shout", imported="shout")
    folder = write_files(
        write_tool(shop, "104", "many", calls=["101"]), {"snapshots/a.json": '{"shout": "A"}'}
    )
    edit_json(folder / "code_tool.kiln", code=code) if inline else write_files(folder, {"tool.py": code})
    notes = rename_tool(shop, "shout", function="yell").notes
    assert kiln_tools(shop)["104"].code == CALLER.format(name="yell", imported="yell as shout")
    assert len(notes) == 2 and ":12 still says" in notes[0] and "a.json still says" in notes[1]


def test_in_tests_only_what_names_a_tool_is_rewritten(shop):
    test = 'def test(kiln_tools):\n    kiln_tools.set_error(name="{0}", exc=OSError("shout"))\n'
    test += '    assert [call.name for call in kiln_tools.calls] == ["{0}"]\n'
    folder = write_files(shop / "code_tools" / "102 - Greet", {"test_tool.py": test.format("shout")})
    rename_tool(shop, "shout", function="yell")
    assert (folder / "test_tool.py").read_text() == test.format("yell")


@pytest.mark.slow
def test_a_callers_snapshot_still_replays(shop):
    kilnfmt(shop, "trust", "--all", "--yes")
    assert kilnfmt(shop, "snapshot", "greet", "--args", '{"text": "shout"}').status == 0
    assert rename_tool(shop, "shout", function="yell").notes == []
    assert kilnfmt(shop, "test", "greet").status == 0


def test_calls_that_two_namesakes_share_are_left_to_a_person(shop):
    write_tool(shop, "104", "shout")
    greet = shop / "code_tools" / "102 - Greet"
    edit_json(greet / "code_tool.kiln", tool_allowlist=["kiln_tool::code::101", "kiln_tool::code::104"])
    before = files_of(greet)
    assert rename_tool(shop, "104", function="yell").notes and files_of(greet) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give one new"),
        (["stock"], "already called"),
        (["--function", "Yell"], "lower-case"),
        (["add"], "may already call"),
        (["yell"], "syntax error"),
        (["///"], "1 to 120"),
    ],
)
def test_a_rename_that_would_break_something_changes_nothing(shop, arguments, cause):
    write_tool(shop, "104", "adds", SHOUT + "shout(", calls=["101", "kiln_tool::add_numbers"])
    before, result = files_of(shop), kilnfmt(shop, "rename", "shout", *arguments)
    assert (result.status, files_of(shop)) == (2, before) and cause in result.output


@pytest.mark.kiln
def test_after_a_kill_the_same_command_finishes(shop, tmp_path):
    rename_tool(shop, "101", name="Yell", function="yell")
    for number in range(1, 100, 2):
        root = shop_project(tmp_path / str(number))
        if not is_killed_at_write(number, lambda: rename_tool(root, "101", name="Yell", function="yell")):  # noqa: B023
            break
        kiln_tools(root)
        rename_tool(root, "101", name="Yell", function="yell")
        assert files_of(root) == files_of(shop)
    assert number > 20


def test_prompts_and_skills_that_use_the_old_name_are_reported_and_left(shop):
    edit_json(shop / "tasks/400 - Help/task.kiln", instruction="Call shout. No shouting.")
    write_files(write_skill(shop, "8", "tone"), {"SKILL.md": "No shouting.\nUse `shout`.\n"})
    before, notes = files_of(shop), kilnfmt(shop, "rename", "shout", "yell").stdout.split("note: ")[1:]
    paths = ["tasks/400 - Help/task.kiln", "skills/8 - tone/SKILL.md"]
    assert [note.split(": ")[0] for note in notes] == [f"{paths[0]}:7", f"{paths[1]}:2"]
    assert all(files_of(shop)[path] == before[path] for path in paths)
    assert "note:" not in kilnfmt(shop, "rename", "yell", "--name", "Loud").stdout
