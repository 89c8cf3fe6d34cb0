import json
import random
import shutil
import zipfile

import pytest

from kilnfmt.jobs.migrate import source as source_module
from tests.support.commands import kilnfmt
from tests.support.kiln_view import kiln_tools
from tests.support.projects import edit_json, files_of, shop_project, write_files, write_project, write_tool

DAMAGE = {
    "cut off": lambda folder: (folder / "code_tool.kiln").write_text('{"v": 1'),
    "tool.py is missing": lambda folder: (folder / "tool.py").unlink(),
    "syntax error": lambda folder: (folder / "tool.py").write_text("def run(:"),
    "newer Kiln": lambda folder: edit_json(folder / "code_tool.kiln", v=2),
    "share the id": lambda folder: shutil.copytree(folder, folder.with_name("twin")),
}


@pytest.mark.kiln
@pytest.mark.parametrize("cause", DAMAGE)
def test_a_broken_tool_holds_back_its_callers_and_no_others(shop, dest, cause):
    DAMAGE[cause](shop / "code_tools" / "101 - Shout")
    named = kilnfmt(shop, "migrate", ".", dest, "--tool", "greet", "--tool", "stock")
    assert (named.status, cause in named.stderr, kiln_tools(dest)) == (2, True, {})
    whole = kilnfmt(shop, "migrate", ".", dest)
    assert (whole.status, cause in whole.stdout, list(kiln_tools(dest))) == (1, True, ["103"])
    assert "Greet needs Shout" in whole.stdout


@pytest.mark.kiln
def test_a_broken_tool_in_the_destination_keeps_its_id_until_an_update_mends_it(shop, dest):
    DAMAGE["cut off"](write_tool(dest, "101", "shout"))
    plan = kilnfmt(shop, "migrate", ".", dest, "--tool", "shout", "--dry-run").stdout
    assert "was 101, which is taken" in plan and "cut off" in plan
    assert kilnfmt(shop, "migrate", ".", dest, "--tool", "shout", "--update", "--yes").status == 0
    assert list(kiln_tools(dest)) == ["101"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["shop", "shop/code_tools"], "are one project"),
        (["shop", "."], "holds no project.kiln"),
        (["shop", "nowhere"], "does not exist"),
        (["nowhere", "dest"], "does not exist"),
        ([".", "dest"], "holds 2 Kiln projects"),
        (["shop", "dest", "--tool", "gret"], "did you mean `greet`"),
        (["shop", "dest", "--tool", "701"], "belongs to a task"),
        (["shop", "dest", "--rename", "shout"], "OLD=NEW"),
        (["shop", "dest", "--rename", "shout=class"], "keyword"),
    ],
)
def test_bad_usage_is_explained_and_writes_nothing(shop, dest, arguments, cause):
    before = files_of(shop.parent)
    result = kilnfmt(shop.parent, "migrate", *arguments)
    assert (result.status, files_of(shop.parent)) == (2, before) and cause in result.stderr


def test_no_id_or_file_name_leads_out_of_the_destination(shop, dest, tmp_path):
    edit_json(shop / "code_tools" / "103 - Stock" / "code_tool.kiln", id="../../\x1b[2Jout")
    write_files(shop / "code_tools" / "103 - Stock", {"..\\..\\up": "", "C:up": "", ".GIT./config": ""})
    before = files_of(tmp_path)
    result = kilnfmt(shop, "migrate", ".", dest, "--tool", "stock")
    assert result.stdout.count("left behind") == 3 and "\x1b" not in result.stdout
    assert sorted(path.rpartition("/")[0] for path in files_of(tmp_path).keys() - before.keys()) == [
        "dest",
        *["dest/code_tools/[2Jout - Stock"] * 2,
        "dest/external_tool_servers/301 - Depot",
    ]


def test_a_zip_member_cannot_climb_out(shop, dest, tmp_path):
    with zipfile.ZipFile(tmp_path / "shop.zip", "w") as archive:
        for path, data in files_of(shop).items():
            archive.writestr(path, data)
        archive.writestr("code_tools/101 - Shout/../../../climbed", "x")
    kilnfmt(tmp_path, "migrate", "shop.zip", dest)
    assert not list(tmp_path.parent.glob("climbed")) + list(tmp_path.rglob("climbed"))


def test_no_link_is_followed_out_of_the_source(dest, tmp_path):
    shop = shop_project(tmp_path / "repository" / "shop")
    secret = write_files(shop.parent, {"private.py": "def run(): 'private'"}) / "private.py"
    (shop / "code_tools" / "101 - Shout" / "data").symlink_to(secret)
    (shop / "code_tools" / "101 - Shout" / "loop").symlink_to(".")
    (shop / "code_tools" / "101 - Shout" / "inside").symlink_to("../../project.kiln")
    (shop / "code_tools" / "103 - Stock" / "tool.py").unlink()
    (shop / "code_tools" / "103 - Stock" / "tool.py").symlink_to(secret)
    result = kilnfmt(tmp_path, "migrate", "repository", dest)
    assert result.stdout.count("leads out of the project") == 2
    assert b"private" not in b"".join(files_of(dest).values())
    assert (dest / "code_tools" / "101 - Shout" / "inside").read_bytes() == (
        shop / "project.kiln"
    ).read_bytes()
    assert not any(path.is_symlink() for path in dest.rglob("*"))


@pytest.mark.parametrize("link", ["code_tools", "code_tools/101 - Shout", "code_tools/101 - Shout/tool.py"])
def test_no_link_is_followed_out_of_the_destination(shop, dest, tmp_path, link):
    write_tool(dest, "101", "shout", "def run(): ...")
    (outside := tmp_path / "outside").mkdir()
    (dest / link).symlink_to(shutil.move(dest / link, outside))
    before = files_of(outside)
    result = kilnfmt(shop, "migrate", ".", dest, "--update", "--yes")
    assert (result.status, files_of(outside)) == (2, before) and "leads out of the project" in result.stderr


def test_more_than_fits_in_memory_is_refused(shop, dest, monkeypatch):
    monkeypatch.setattr(source_module, "TOTAL_BYTES", 1000)
    assert "a few tools at a time" in kilnfmt(shop, "migrate", ".", dest).stderr


@pytest.mark.kiln
def test_damaged_metadata_on_either_side_never_crashes_or_spreads(tmp_path):
    chance = random.Random(3)
    keys = ["id", "name", "tool_allowlist", "tool_function_name", "properties", "type", "code", "description"]
    values = [None, 1, "", "101", "\ud800", [], [{}], ["kiln_task::301"], {}, {"secret_env_var_keys": ["A"]}]
    for number in range(80):
        source, dest = (shop_project(tmp_path / f"{name}{number}") for name in "ab")
        damaged = chance.choice([source, dest])
        path = chance.choice(sorted(damaged.glob("*s/*/[ce]*.kiln")))
        text = path.read_text()[:-2] + f', "{chance.choice(keys)}": {json.dumps(chance.choice(values))}}}'
        path.write_text(text)
        dest = write_project(tmp_path / f"c{number}") if damaged is source and number % 2 else dest
        kilnfmt(source, "migrate", ".", dest, *chance.choice([[], ["--update"], ["--move"]]))
        assert damaged is not source or kiln_tools(dest)
