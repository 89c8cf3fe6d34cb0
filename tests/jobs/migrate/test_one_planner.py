"""What `update` and `migrate --update` have in common, and when the second may overwrite."""

import itertools
import json
import shutil
from functools import partial

import pytest

from kilnfmt import KilnfmtError, migrate_tools, update_tools
from tests.support.commands import errors, kilnfmt, kilnfmt_process, states
from tests.support.faults import is_killed_at_write
from tests.support.projects import edit_json, files_of, write_files, write_json, write_project, write_tool
from tests.support.running import approve
from tests.support.team import ROOMY

SHOUT, GREET = "code_tools/101 - Shout", "code_tools/102 - Greet"
CODE, METADATA = f"{SHOUT}/tool.py", f"{SHOUT}/code_tool.kiln"
CALLER = "from kiln import tools\n\n\ndef run(text: str) -> str:\n    return tools.shout(text=text)\n"


@pytest.fixture
def dest(shop, tmp_path):
    write_files(shop, {CODE: ROOMY, f"{SHOUT}/data/notes.txt": "one\n"})
    migrate_tools(shop, root := write_project(tmp_path / "dest"), tools=["greet"])
    return root


@pytest.fixture(params=["update", "migrate"])
def update(request, shop, dest):
    line = (
        ["update", "--yes"]
        if request.param == "update"
        else ["migrate", shop, ".", "--tool", "greet", "--update"]
    )
    return partial(kilnfmt, dest, *line)


def change(root, old, new, path=CODE):
    text = (root / path).read_text()
    assert old in text
    (root / path).write_text(text.replace(old, new))


def folders(root):
    return sorted(path.name for path in root.glob("code_tools/*"))


@pytest.mark.parametrize("original", ["edited", "archived", "deleted"])
def test_a_newer_zip_under_another_name_is_merged_and_its_clone_followed(shop, dest, tmp_path, original):
    change(dest, "BOTTOM = 1", "BOTTOM = 2")
    if original == "edited":
        change(shop, "TOP = 1", "TOP = 2")
    else:
        write_tool(shop, "900", "shout", ROOMY.replace("TOP = 1", "TOP = 2"), name="Copy of Shout")
        edit_json(shop / METADATA, is_archived=True)
    if original == "deleted":
        kilnfmt(shop, "replace", "101", "900")
        shutil.rmtree(shop / SHOUT)
    newer = shutil.make_archive(tmp_path / "shop-2", "zip", shop)
    for said in ("1 updated", "Nothing to change"):
        result = kilnfmt(dest, "migrate", newer, ".", "--update")
        assert result.status == 0 and said in result.stdout, result.output
    assert (dest / CODE).read_text() == ROOMY.replace("= 1", "= 2")
    assert folders(dest) == ["101 - Shout", "102 - Greet", "103 - Stock"]
    assert kilnfmt(dest, "update", "--check")[:2] == (0, "Nothing new in ../shop-2.zip.\n")


@pytest.mark.parametrize("has_record", [True, False])
def test_a_stranger_with_the_same_id_is_overwritten_only_on_a_yes(dest, tmp_path, has_record):
    if not has_record:
        (dest / "kilnfmt-sources.json").unlink()
    write_tool(other := tmp_path / "other", "101", "invoice")
    before, line = files_of(dest), ["migrate", other, ".", "--update"]
    for flags in ([], ["--format", "json"]):
        assert "no terminal" in kilnfmt(dest, *line, *flags).stderr
    with pytest.raises(KilnfmtError, match="no record ties Invoice"):
        migrate_tools(other, dest, update=True)
    assert kilnfmt_process(dest, *line, "--format", "json", answers="n\n").status == 1
    assert files_of(dest) == before
    assert kilnfmt(dest, *line, "--yes").status == 0 and "invoice" in (dest / METADATA).read_text()


def test_a_conflict_gives_exit_1_and_the_preview_still_names_the_gain(shop, dest, update):
    change(shop, "TOP = 1", "import subprocess\nsubprocess.run(['ls'])")
    change(dest, "TOP = 1", "TOP = 3")
    result = update()
    assert result.status == 1 and f"conflict: {CODE}" in result.stdout and "gains: process" in result.stdout


def test_the_preview_names_only_what_is_gained(shop, dest, update):
    change(shop, "TOP = 1", "import socket\nsocket.socket()")
    assert "gains: network" in update().stdout
    change(shop, "BOTTOM = 1", "BOTTOM = 2")
    assert "gains" not in update().stdout


@pytest.mark.parametrize("name", ["added.txt", "data.bin.theirs", "tool.py"])
def test_a_file_that_is_saved_while_it_asks_is_not_overwritten(shop, dest, name):
    write_files(shop / SHOUT, {"added.txt": "theirs", "data.bin": b"\0theirs"})
    write_files(dest / SHOUT, {"data.bin": b"\0ours"})
    change(shop, "TOP = 1", "TOP = 2")

    def save(_):
        return write_files(dest / SHOUT, {name: "# My work."})

    assert "has changed since" in update_tools(dest, confirm=save)[0].trouble.message
    assert (dest / SHOUT / name).read_text() == "# My work."


@pytest.mark.parametrize("place", ["data", "data/notes.txt"])
def test_the_copy_of_what_cannot_be_read_stays_and_is_merged_later(shop, dest, tmp_path, update, place):
    (shop / SHOUT / place).rename(tmp_path / "aside")
    (shop / SHOUT / place).symlink_to(tmp_path / "aside")
    result = update()
    assert result.status == 1 and "cannot be read in the source" in result.stdout
    assert (dest / SHOUT / "data/notes.txt").read_text() == "one\n"
    (shop / SHOUT / place).unlink()
    (tmp_path / "aside").rename(shop / SHOUT / place)
    write_files(shop / SHOUT, {"data/notes.txt": "two\n"})
    assert update().status == 0 and (dest / SHOUT / "data/notes.txt").read_text() == "two\n"


@pytest.mark.slow
def test_local_callers_and_evals_follow_a_rename_and_only_they_stay_approved(shop, dest, update):
    mine = write_tool(dest, "7", "mine", CALLER, calls=["101"])
    check = {"type": "tool_call_check", "expected_tools": [{"tool_name": "shout"}]}
    write_json(dest / "tasks/t/evals/e/eval.kiln", {"id": "6"})
    config = write_json(dest / "tasks/t/evals/e/configs/c/eval_config.kiln", {"properties": check})
    write_files(
        dest / GREET, {"test_more.py": 'def test_it(kiln_tools):\n    kiln_tools.set("shout", "A")\n'}
    )
    approve(dest)
    kilnfmt(shop, "rename", "shout", "yell")
    result = update()
    assert result.status == 0 and "+    return tools.yell(text=text)" in result.stdout
    for path in (mine / "tool.py", config / "eval_config.kiln", dest / GREET / "test_more.py"):
        assert "yell" in path.read_text() and "shout" not in path.read_text()
    assert [key for key, state in states(dest).items() if state == "trusted"] == [("code_tool", "7")]
    assert errors(dest) == []


def test_a_rename_that_a_local_caller_cannot_follow_writes_nothing(shop, dest, update):
    write_tool(dest, "8", "yell")
    write_tool(dest, "7", "mine", CALLER, calls=["101", "8"])
    kilnfmt(shop, "rename", "shout", "yell")
    before, result = files_of(dest), update()
    assert (result.status, files_of(dest)) == (2, before) and "is to be called `yell`" in result.stderr


def test_a_call_that_arrives_follows_a_rename_made_here(shop, dest, update):
    kilnfmt(dest, "rename", "shout", "yell")
    write_tool(shop, "104", "helper", CALLER, calls=["101"])
    kilnfmt(shop, "allow", "greet", "helper")
    assert update().status == 0
    assert "tools.yell(" in (dest / "code_tools/104 - Helper/tool.py").read_text()
    assert kilnfmt(dest, "update", "--check").status == 0


def test_inline_code_here_does_not_hide_the_sources_change(shop, dest, update):
    edit_json(dest / METADATA, code=ROOMY.replace("BOTTOM = 1", "BOTTOM = 2"))
    change(shop, "TOP = 1", "TOP = 2")
    assert update().status == 0
    assert (dest / CODE).read_text() == ROOMY.replace("= 1", "= 2")
    assert "code" not in json.loads((dest / METADATA).read_text())


def with_much_to_update(folder):
    source, dest = folder / "source", write_project(folder / "dest")
    write_files(write_tool(source, "1", "shout", ROOMY), {"old.txt": "old", "both.txt": "one\n"})
    write_tool(dest, "1", "stranger")
    [step] = migrate_tools(source, dest).steps
    write_tool(dest, "7", "mine", CALLER, calls=[step.id])
    write_files(dest / step.folder, {"both.txt": "ours\n"})
    tool = source / "code_tools/1 - Shout"
    write_tool(source, "7", "helper", calls=["1"])
    edit_json(tool / "code_tool.kiln", tool_function_name="yell", tool_allowlist=["kiln_tool::code::7"])
    write_files(tool, {"tool.py": ROOMY + "# New.\n", "both.txt": "theirs\n", "new.txt": "new"})
    (tool / "old.txt").unlink()
    return dest


@pytest.mark.slow
def test_after_a_kill_at_any_rename_a_rerun_gives_what_one_run_would(tmp_path):
    update_tools(whole := with_much_to_update(tmp_path / "whole"))
    for number in itertools.count(1):
        dest = with_much_to_update(tmp_path / str(number))
        if not is_killed_at_write(number, partial(update_tools, dest), calls=["replace"]):
            break
        update_tools(dest)
        assert files_of(dest) == files_of(whole), number
    assert number > 10


def test_what_is_saved_between_a_kill_and_the_rerun_is_kept(shop, dest):
    change(shop, "TOP = 1", "TOP = 2")
    for number in itertools.count(1):
        assert is_killed_at_write(number, partial(update_tools, dest), calls=["replace"])
        if "TOP = 2" in (dest / CODE).read_text():
            break
    change(dest, "BOTTOM = 1", "BOTTOM = 2")
    assert update_tools(dest)[0].is_current and (dest / CODE).read_text() == ROOMY.replace("= 1", "= 2")
