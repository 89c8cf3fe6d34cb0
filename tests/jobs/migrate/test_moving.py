import shutil

import pytest

from kilnfmt import KilnfmtError
from kilnfmt.jobs.migrate.migration import migrate_tools
from tests.support.commands import kilnfmt, states
from tests.support.kiln_view import kiln_tools
from tests.support.projects import SHOUT, write_files, write_run_config, write_tool


@pytest.mark.kiln
def test_a_move_takes_unshared_dependencies_and_leaves_shared_ones(shop, dest):
    write_run_config(shop, "501", [])
    kilnfmt(shop, "trust", "--all", "--yes")
    for _ in range(2):
        result = kilnfmt(shop, "migrate", ".", dest, "--tool", "greet", "--tool", "stock", "--move")
        assert result.status == 0
    assert (list(kiln_tools(shop)), sorted(kiln_tools(dest))) == (["101"], ["101", "102", "103"])
    assert not any((shop / "external_tool_servers").iterdir())
    assert set(states(shop).values()) == set(states(dest).values()) == {"trusted"}


@pytest.mark.kiln
@pytest.mark.parametrize(("tool", "user"), [("greet", "run config Agent"), ("shout", "code judge Length")])
def test_what_the_source_still_uses_is_copied_and_stays(shop, dest, tool, user):
    result = kilnfmt(shop, "migrate", ".", dest, "--tool", tool, "--move")
    assert result.status == 1 and user in result.stdout
    assert len(kiln_tools(shop)) == 3 and "101" in kiln_tools(dest)


@pytest.mark.kiln
def test_a_cycle_moves_whole_or_stays_whole(tmp_path, dest):
    source = tmp_path / "source"
    for id, callee in ("12", "21", "34", "43", "53"):
        write_tool(source, id, f"tool_{id}", calls=[callee])
    migration = migrate_tools(source, dest, tools=["1", "4"], move=True)
    assert (sorted(kiln_tools(source)), sorted(kiln_tools(dest))) == (list("345"), list("1234"))
    assert (len(migration.kept), len(migration.shared)) == (1, 1)


@pytest.mark.kiln
def test_a_file_that_does_not_parse_still_counts_as_a_user(shop, dest):
    write_files(write_run_config(shop, "501", []), {"task_run_config.kiln": '<<<<<<< "kiln_tool::code::102"'})
    assert "(unreadable)" in migrate_tools(shop, dest, tools=["greet"], move=True).kept[0].message
    assert "102" in kiln_tools(shop)


@pytest.mark.parametrize("lack", ["rag", "link", "tests", "notes"])
def test_a_tool_stays_while_its_copy_is_not_complete(shop, dest, lack):
    calls = ["kiln_tool::rag::8"] * (lack == "rag")
    folder = write_tool(shop, "104", "lone", calls=calls, description="Precious.")
    if lack == "link":
        (folder / "data").symlink_to(dest / "project.kiln")
    if lack == "tests":
        write_files(shutil.copytree(folder, dest / "code_tools" / "copy"), {"test_tool.py": "# Theirs."})
        write_files(folder, {"test_tool.py": "# Ours."})
    if lack == "notes":
        write_tool(dest, "104", "lone")
    migration = migrate_tools(shop, dest, tools=["lone"], move=True)
    assert "not complete" in migration.kept[0].message and folder.exists()


def test_a_tool_that_is_edited_while_the_plan_is_shown_is_not_removed(shop, dest):
    path = write_tool(shop, "104", "lone") / "tool.py"
    with pytest.raises(KilnfmtError, match="changed since it was read"):
        migrate_tools(shop, dest, tools=["lone"], move=True, confirm=lambda _: path.write_text("# Later."))
    assert path.read_text() == "# Later."


def save_data(shop, dest):
    write_files(shop / "code_tools/104 - Lone", {"later.csv": "Saved later"})


MEANWHILE = {
    "a file is saved": save_data,
    "a caller appears": lambda shop, dest: write_tool(shop, "105", "outer", calls=["104"]),
    "the copy is edited": lambda shop, dest: write_files(
        dest, {"code_tools/104 - Lone/tool.py": SHOUT + "# Other"}
    ),
    "the opposite move": lambda shop, dest: migrate_tools(dest, shop, move=True),
}


@pytest.mark.parametrize("happen", MEANWHILE.values(), ids=MEANWHILE)
def test_nothing_is_removed_on_a_plan_that_no_longer_holds(shop, dest, happen):
    write_tool(shop, "104", "lone")
    write_tool(dest, "104", "lone")
    with pytest.raises(KilnfmtError, match="changed since it was read"):
        migrate_tools(shop, dest, tools=["lone"], move=True, confirm=lambda _: [happen(shop, dest)])
    assert (shop / "code_tools/104 - Lone/tool.py").read_text() == SHOUT


def test_a_file_that_is_saved_under_the_locks_is_not_removed_either(shop, dest, monkeypatch):
    write_tool(shop, "104", "lone")
    monkeypatch.setattr("kilnfmt.jobs.migrate.writing.dismiss", lambda *_, **__: save_data(shop, dest))
    with pytest.raises(KilnfmtError, match="not finished"):
        migrate_tools(shop, dest, tools=["lone"], move=True)
    assert (shop / "code_tools/104 - Lone/later.csv").read_text() == "Saved later"
