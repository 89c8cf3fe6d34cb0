"""What holds for every writing command: links, kills, and Kiln's own clone."""

import itertools
import os
import re
from unittest import mock

import pytest

from tests.support.commands import kilnfmt, states
from tests.support.faults import is_killed_at_write
from tests.support.other_hosts import kerf_tool, write_kerf
from tests.support.projects import SHOUT, files_of, shop_project, write_files, write_project, write_tool
from tests.support.team import approve

LONE = "code_tools/104 - Lone"
LINKS = {
    "code": ("code_tools/105 - Twin/tool.py", "../104 - Lone/tool.py"),
    "absolute": ("code_tools/105 - Twin/tool.py", f"ROOT/{LONE}/tool.py"),
    "to the folder": ("docs/lone", f"../{LONE}/"),
    "from the destination": ("../dest/shared.py", f"../shop/{LONE}/tool.py"),
}


def link(shop, path, target):
    write_tool(shop, "104", "lone")
    write_tool(shop, "105", "twin")
    write_project(shop.parent / "dest")
    (shop / path).parent.mkdir(exist_ok=True)
    (shop / path).unlink(missing_ok=True)
    (shop / path).symlink_to(target.replace("ROOT", str(shop)))
    (shop.parent / ".git").mkdir()
    approve(shop)


@pytest.mark.parametrize(("path", "target"), LINKS.values(), ids=LINKS)
def test_links_follow_a_rename(shop, path, target):
    link(shop, path, target)
    (shop / LONE / "own.txt").symlink_to("../104 - Lone/tool.py")
    assert kilnfmt(shop, "rename", "lone", "solo").status == 0
    assert (shop / path).exists() and os.readlink(shop / path).count("104 - Solo") == 1
    assert (shop / "code_tools/104 - Solo/own.txt").read_text() == SHOUT
    assert set(states(shop).values()) == {"trusted"}


@pytest.mark.parametrize("line", ["remove lone", "migrate . ../dest --move --tool lone"])
@pytest.mark.parametrize(("path", "target"), LINKS.values(), ids=LINKS)
def test_a_folder_that_a_link_leads_into_stays(shop, path, target, line):
    link(shop, path, target)
    result = kilnfmt(shop, *line.split())
    assert (result.status > 0, os.path.basename(path) in result.output, (shop / path).exists()) == (
        True,
        True,
        True,
    )


def test_a_link_that_moves_too_holds_nothing_back(shop):
    link(shop, *LINKS["code"])
    assert kilnfmt(shop, "migrate", ".", "../dest", "--move", "--tool", "lone", "--tool", "twin").status == 0
    assert (shop.parent / "dest/code_tools/105 - Twin/tool.py").read_text() == SHOUT


WRITING = [
    "rename shout yell",
    "rename lone solo",
    "allow lone add",
    "archive lone",
    "remove twin",
    "new fresh",
    "fmt",
    "migrate . ../dest --tool twin --move",
    "migrate . ../dest --tool greet --update",
    pytest.param("import ../flows .", marks=pytest.mark.slow),
    pytest.param("export lone --format kerf --output ../out", marks=pytest.mark.slow),
]


def workspace(folder):
    shop = shop_project(folder / "shop")
    link(shop, *LINKS["code"])
    write_kerf(folder / "flows", {f"{name}.py": kerf_tool(name) for name in ("one", "two")})
    kilnfmt(shop, "migrate", ".", "../dest", "--tool", "greet")
    write_files(shop, {"code_tools/101 - Shout/tool.py": SHOUT + "X  =  1\n"})
    path = shop / "code_tools/101 - Shout/code_tool.kiln"
    path.write_text(path.read_text().replace("Does", "Now does"))
    approve(shop)
    return shop


def result_of(folder):
    """All paths and trust states, whatever ids and dates were made up."""
    paths = sorted(re.sub(r"\d{12}", "ID", str(path.relative_to(folder))) for path in folder.rglob("*"))
    contents = {
        re.sub(r"\d{12}", "ID", p): d
        for p, d in files_of(folder).items()
        if not re.search(r"\d{12}.*kiln", p)
    }
    return paths, contents, [sorted(states(folder / name).values()) for name in ("shop", "dest")]


@pytest.mark.slow
@pytest.mark.parametrize("line", WRITING)
def test_a_rerun_finishes_a_command_that_was_killed_at_any_rename(tmp_path, line):
    if line.startswith("remove"):
        line += " --force"  # Nothing here is committed.
    assert kilnfmt(workspace(tmp_path / "whole"), *line.split()).status == 0
    expected = result_of(tmp_path / "whole")
    for number in itertools.count(1):
        shop = workspace(tmp_path / str(number))
        if not is_killed_at_write(number, lambda shop=shop: kilnfmt(shop, *line.split()), calls=["replace"]):
            break
        result = kilnfmt(shop, *line.split())
        assert (result.status, result_of(shop.parent)) == (0, expected), (number, result.output)
    assert number > 1


@pytest.mark.parametrize("line", ["rename lone solo", "new fresh", "fmt"])
def test_a_rerun_clears_up_after_a_kill_that_came_at_the_very_end(tmp_path, line):
    kilnfmt(workspace(tmp_path / "whole"), *line.split())
    shop = workspace(tmp_path / "killed")
    with mock.patch("kilnfmt.core.transaction.Transaction._close"):
        kilnfmt(shop, *line.split())
    assert list(shop.rglob(".kilnfmt-*"))
    assert (kilnfmt(shop, *line.split()).status, result_of(shop.parent)) == (0, result_of(tmp_path / "whole"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", [*WRITING, "edit lone", "check --fix", """snapshot lone --args {"text":"a"}"""]
)
def test_kilns_own_clone_is_written_only_by_force(tmp_path, monkeypatch, line):
    monkeypatch.setenv("VISUAL", "true")
    shop = workspace(tmp_path / "Kiln Projects/.git-projects")
    write_files(shop, {"code_tools/103 - Stock/tool.py": f"import os\n{SHOUT}"})
    before, result = files_of(tmp_path), kilnfmt(shop, *line.split())
    assert (result.status, "discards edits" in result.stderr, files_of(tmp_path)) == (2, True, before)
    assert kilnfmt(shop, *line.split(), "--force").status == 0
