import shutil

import pytest

from kilnfmt import KilnfmtError, open_project, remove_tool
from kilnfmt.core.locks import editing_synced_clones
from tests.support.commands import commit_all, git, kilnfmt, states
from tests.support.kiln_view import fresh_kiln_project, kiln_tools
from tests.support.projects import files_of, shop_project, write_files, write_run_config, write_tool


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
    before, result = files_of(shop), kilnfmt(shop, "remove", name, "--force")
    assert (result.status, files_of(shop)) == (2, before) and user in result.stderr


def test_a_tool_goes_with_its_tests_and_raises_no_alarm(shop):
    write_run_config(shop, "501", [])
    kilnfmt(shop, "trust", "--all", "--yes")
    commit_all(shop)
    assert kilnfmt(shop.parent, "remove", "shop/code_tools/102 - Greet").status == 0
    assert sorted(path.name for path in (shop / "code_tools").iterdir()) == ["101 - Shout", "103 - Stock"]
    assert set(states(shop).values()) == {"trusted"}


def test_a_broken_tool_can_be_removed_only_if_nothing_names_its_folders_id(shop):
    for folder in (write_tool(shop, "104", "lone"), shop / "code_tools" / "101 - Shout"):
        (folder / "code_tool.kiln").write_text("{")
    commit_all(shop)
    assert [kilnfmt(shop, "remove", name).status for name in ("Lone", "Shout")] == [0, 2]


@pytest.mark.kiln
def test_one_of_two_folders_with_one_id_can_be_removed(shop):
    shutil.copytree(shop / "code_tools" / "101 - Shout", shop / "code_tools" / "twin")
    commit_all(shop)
    assert kilnfmt(shop, "remove", "code_tools/twin").status == 0
    assert len(kiln_tools(shop)) == 3


@pytest.mark.parametrize("name", ["701", "code_tools/102 - Greet/test_tool.py"])
def test_only_a_tool_or_a_server_is_removed(shop, name):
    assert "is not a code tool or a tool server" in kilnfmt(shop, "remove", name).stderr


LONE = "code_tools/104 - Lone"


def delete(root, name, **options):
    project = open_project(root)
    project.delete(project.find(name), **options)


@pytest.mark.parametrize("remove", [remove_tool, delete])
@pytest.mark.parametrize("state", ["untracked", "ignored", "edited", "staged", "no commit", "no checkout"])
def test_what_git_could_not_bring_back_goes_only_by_force(shop, remove, state):
    write_tool(shop, "104", "lone")
    name = "tool.py" if state in ("edited", "staged") else "data/.env"
    write_files(shop, {".gitignore": ".env\n" if state == "ignored" else ""})
    if state == "no commit":
        git(shop, "init", "-q")
    elif state != "no checkout":
        commit_all(shop)
    write_files(shop / LONE, {name: "def run():\n    return 'a day of work'\n"})
    if state == "staged":
        git(shop, "add", "-A")
    before = files_of(shop)
    with pytest.raises(KilnfmtError, match=f"git cannot bring back: .*{name}"):
        remove(shop, "lone")
    assert files_of(shop) == before
    remove(shop, "lone", force=True)
    assert not (shop / LONE).exists()


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_caches_and_gits_own_line_ends_are_no_loss(shop, hashes):
    write_tool(shop, "104", "lone")
    git(shop.parent, "init", "-q", f"--object-format={hashes}")
    commit_all(shop.parent)
    code = (shop / LONE / "tool.py").read_bytes().replace(b"\n", b"\r\n")
    write_files(shop / LONE, {"tool.py": code, "__pycache__/tool.pyc": "x"})
    assert kilnfmt(shop, "remove", "lone").status == 0 and not (shop / LONE).exists()


def test_the_library_breaks_no_reference_and_no_link_even_by_force(shop):
    with pytest.raises(KilnfmtError, match="still used by the code tool Greet"):
        delete(shop, "shout", force=True)
    (shop / "shared.py").symlink_to(write_tool(shop, "104", "lone") / "tool.py")
    with pytest.raises(KilnfmtError, match="break the links"):
        delete(shop, "lone", force=True)


def test_the_library_too_leaves_kilns_own_clone_alone(tmp_path):
    project = open_project(shop_project(tmp_path / ".git-projects/shop"))
    tool = project.find("shout")
    tool.timeout_seconds = 5
    with pytest.raises(KilnfmtError, match="discards edits"):
        project.save(tool)
    with editing_synced_clones():
        project.save(tool)
    assert project.find("shout").timeout_seconds == 5
