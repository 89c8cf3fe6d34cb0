import json
import os
import shutil

import pytest
from pydantic import ValidationError

from kilnfmt import CodeTool, KilnfmtError, KilnProject, open_project
from tests.support.kiln_view import kiln_tools
from tests.support.projects import (
    SHOUT,
    edit_json,
    files_of,
    schema,
    write_project,
    write_run_config,
    write_tool,
)

FIELDS = {
    "name": "Whisper",
    "tool_function_name": "whisper",
    "tool_description": "Lower the case.",
    "parameters_schema": schema(text="string"),
    "code": "def run(text):\n    return text.lower()\n",
}


def test_a_project_opens_from_any_path_inside_it(shop):
    project = open_project(shop / "code_tools" / "101 - Shout" / "tool.py")
    assert project.root == shop
    assert [tool.id for tool in project.tools()] == ["101", "102", "103"]


def test_a_folder_that_is_no_project_is_refused(tmp_path):
    with pytest.raises(KilnfmtError, match=r"holds no project\.kiln"):
        open_project(tmp_path)


@pytest.mark.parametrize("name", ["101", "shout", "Shout", "code_tools/101 - Shout"])
def test_a_tool_is_found_by_id_name_or_path(shop, name):
    assert KilnProject(shop).find(name).code == SHOUT


def test_a_live_tool_wins_over_its_archived_copy(shop):
    write_tool(shop, "099", "shout", is_archived=True)
    assert KilnProject(shop).find("shout").id == "101"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "tool.py").unlink(), "tool.py is missing"),
        (lambda folder: (folder / "tool.py").write_text("def go(): ..."), "must define `run`"),
        (lambda folder: (folder / "code_tool.kiln").write_text("{"), "cut off"),
        (lambda folder: (folder / "code_tool.kiln").write_text('{"name": "A"}'), "is missing"),
        (lambda folder: edit_json(folder / "code_tool.kiln", v=2), "newer Kiln"),
    ],
)
def test_one_broken_tool_does_not_hide_the_others(shop, damage, cause):
    damage(shop / "code_tools" / "101 - Shout")
    tools, errors = KilnProject(shop).load_tools()
    assert [tool.id for tool in tools] == ["102", "103"]
    assert [cause in error.message and "101 - Shout" in error.message for error in errors] == [True]
    with pytest.raises(KilnfmtError, match=cause):
        KilnProject(shop).tools()


@pytest.mark.kiln
def test_a_created_tool_is_stored_where_kiln_would_put_it(shop):
    tool = KilnProject(shop).create(**FIELDS)
    loaded = kiln_tools(shop)[tool.id]
    assert (loaded.code, loaded.path.parent) == (FIELDS["code"], tool.folder)
    assert tool.folder.name == str(loaded.build_child_dirname())


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"name": "a/b"}, ValidationError),
        ({"code": "x = 1"}, ValidationError),
        ({"id": "101"}, KilnfmtError),
        ({"id": None}, KilnfmtError),
        ({"parameters_schema": schema(**{"from": "string"})}, KilnfmtError),
        ({"parameters_schema": schema(n={"default": float("inf")})}, KilnfmtError),
        ({"parameters_schema": schema(n={"default": {1, 2}})}, KilnfmtError),
        ({"tool_description": "\ud800"}, ValidationError),
        ({"descriptoin": "A typo."}, TypeError),
    ],
)
def test_a_tool_that_kiln_would_refuse_or_alter_is_not_created(shop, change, error):
    before = files_of(shop)
    with pytest.raises(error):
        KilnProject(shop).create(**FIELDS | change)
    assert files_of(shop) == before


def test_an_id_cannot_lead_out_of_the_project(shop):
    tool = KilnProject(shop).create(**FIELDS, id="../../../out")
    assert tool.folder.parent == shop / "code_tools"


def test_a_folder_that_is_in_the_way_is_left_alone(shop):
    (shop / "code_tools" / "7 - Whisper" / "notes").mkdir(parents=True)
    assert KilnProject(shop).create(**FIELDS, id="7").folder.name == "7 - Whisper (2)"


def test_a_change_made_in_place_is_checked_on_saving(shop):
    project = KilnProject(shop)
    tool = project.find("shout")
    tool.tool_allowlist.append("nonsense")
    with pytest.raises(KilnfmtError, match="not a tool id"):
        project.save(tool)


@pytest.mark.kiln
def test_new_code_touches_the_kiln_file_by_which_kiln_caches(shop):
    project, metadata = KilnProject(shop), shop / "code_tools" / "101 - Shout" / "code_tool.kiln"
    before, stamp, tool = metadata.read_bytes(), metadata.stat().st_mtime_ns, project.find("shout")
    tool.code = FIELDS["code"]
    project.save(tool)
    assert kiln_tools(shop)["101"].code == FIELDS["code"]
    assert metadata.read_bytes() == before and metadata.stat().st_mtime_ns != stamp


def test_a_change_keeps_line_ends_unknown_keys_and_permissions(shop):
    path = write_tool(shop, "104", "odd", owner={"team": "a"}) / "code_tool.kiln"
    path.write_bytes(before := path.read_bytes().replace(b"\n", b"\r\n"))
    path.chmod(0o600)
    tool = KilnProject(shop).find("odd")
    tool.timeout_seconds = 61
    KilnProject(shop).save(tool)
    assert path.read_bytes() == before.replace(b": 60", b": 61")
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.kiln
def test_inline_code_is_what_loads_and_stays_inline(shop):
    folder = shop / "code_tools" / "101 - Shout"
    edit_json(folder / "code_tool.kiln", code=FIELDS["code"])
    tool = KilnProject(shop).find("shout")
    assert tool.code == FIELDS["code"]
    tool.code += "# more\n"
    KilnProject(shop).save(tool)
    assert (kiln_tools(shop)["101"].code, (folder / "tool.py").read_text()) == (tool.code, SHOUT)


@pytest.mark.kiln
def test_a_tool_that_changed_on_disk_is_neither_overwritten_nor_deleted(shop):
    project = KilnProject(shop)
    tool = project.find("shout")
    (tool.folder / "tool.py").write_text(FIELDS["code"])
    tool.timeout_seconds = 5
    for action in (project.save, project.delete):
        with pytest.raises(KilnfmtError, match="changed since it was read"):
            action(tool)
    assert kiln_tools(shop)["101"].timeout_seconds == 60


@pytest.mark.kiln
def test_a_new_id_or_another_project_makes_a_copy(shop, tmp_path):
    tool = KilnProject(shop).find("shout")
    tool.id = "199"
    KilnProject(shop).save(tool)
    KilnProject(write_project(tmp_path / "other")).save(tool)
    assert {"101", "199"} <= kiln_tools(shop).keys()
    assert list(kiln_tools(tmp_path / "other")) == ["199"]


@pytest.mark.kiln
def test_a_tool_with_no_id_is_saved_in_place(shop):
    path = shop / "code_tools" / "101 - Shout" / "code_tool.kiln"
    path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "id"}))
    tool = KilnProject(shop).find("shout")
    for tool.code in (FIELDS["code"], SHOUT):
        KilnProject(shop).save(tool)
    assert len(kiln_tools(shop)) == 3


def test_deleting_removes_the_folder(shop):
    project = KilnProject(shop)
    write_run_config(shop, "501", [])
    project.delete(tool := project.find("greet"), force=True)
    assert (sorted(os.listdir(shop / "code_tools")), tool.folder) == (["101 - Shout", "103 - Stock"], None)
    with pytest.raises(KilnfmtError, match="is not stored"):
        project.delete(CodeTool(**FIELDS))


def test_nothing_is_written_or_deleted_through_a_link_out_of_the_project(shop, tmp_path):
    folder = shop / "code_tools" / "101 - Shout"
    folder.symlink_to(outside := shutil.move(folder, tmp_path / "outside"))
    project, before = KilnProject(shop), files_of(outside)
    tool = project.find("shout")
    tool.code = FIELDS["code"]
    with pytest.raises(KilnfmtError, match="leads out of the project"):
        project.save(tool)
    for caller in ("tasks", "code_tools/102 - Greet"):
        shutil.rmtree(shop / caller)
    project.delete(tool)
    assert (files_of(outside), os.path.lexists(folder)) == (before, False)
