import shutil

import pytest

from tests.support.commands import kilnfmt, states
from tests.support.kiln_view import fresh_kiln_project, kiln_tools
from tests.support.projects import files_of, write_run_config, write_tool


@pytest.mark.kiln
def test_archiving_says_who_still_runs_it_and_can_be_undone(shop):
    before = files_of(shop)
    assert "still runs for the code tool Greet" in kilnfmt(shop, "archive", "shout").stdout
    kilnfmt(shop, "archive", "Depot")
    assert "already archived" in kilnfmt(shop, "archive", "shout").stdout
    assert kiln_tools(shop)["101"].is_archived
    assert fresh_kiln_project(shop).external_tool_servers()[0].properties["is_archived"]
    for name in ("shout", "Depot"):
        kilnfmt(shop, "archive", name, "--undo")
    assert files_of(shop) == before


@pytest.mark.kiln
def test_undo_picks_the_archived_one_of_two_namesakes(shop):
    write_tool(shop, "104", "shout", is_archived=True)
    assert "also called `shout`" in kilnfmt(shop, "archive", "shout", "--undo").stdout
    assert not kiln_tools(shop)["104"].is_archived


@pytest.mark.parametrize(
    ("name", "user"),
    [
        ("shout", "code tool Greet, the code judge Length"),
        ("greet", "run config Agent"),
        ("Depot", "tool Stock"),
    ],
)
def test_removal_is_refused_while_anything_refers_to_it(shop, name, user):
    before, result = files_of(shop), kilnfmt(shop, "remove", name)
    assert (result.status, files_of(shop)) == (2, before) and user in result.stderr


def test_a_tool_goes_with_its_tests_and_raises_no_alarm(shop):
    write_run_config(shop, "501", [])
    kilnfmt(shop, "trust", "--all", "--yes")
    assert kilnfmt(shop.parent, "remove", "shop/code_tools/102 - Greet").status == 0
    assert sorted(path.name for path in (shop / "code_tools").iterdir()) == ["101 - Shout", "103 - Stock"]
    assert set(states(shop).values()) == {"trusted"}


def test_a_broken_tool_can_be_removed_only_if_nothing_names_its_folders_id(shop):
    for folder in (write_tool(shop, "104", "lone"), shop / "code_tools" / "101 - Shout"):
        (folder / "code_tool.kiln").write_text("{")
    assert [kilnfmt(shop, "remove", name).status for name in ("Lone", "Shout")] == [0, 2]


@pytest.mark.kiln
def test_one_of_two_folders_with_one_id_can_be_removed(shop):
    shutil.copytree(shop / "code_tools" / "101 - Shout", shop / "code_tools" / "twin")
    assert kilnfmt(shop, "remove", "code_tools/twin").status == 0
    assert len(kiln_tools(shop)) == 3


@pytest.mark.parametrize("name", ["701", "code_tools/102 - Greet/test_tool.py"])
def test_only_a_tool_or_a_server_is_removed(shop, name):
    assert "is not a code tool or a tool server" in kilnfmt(shop, "remove", name).stderr
