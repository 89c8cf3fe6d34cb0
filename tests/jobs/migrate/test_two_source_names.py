"""One project may be on record under two names, such as two zips, each for some of its tools."""

import shutil

import pytest

from kilnfmt import migrate_tools, update_tools
from tests.support.projects import files_of, write_files

SHOUT = "code_tools/101 - Shout/tool.py"
GREET = "code_tools/102 - Greet/tool.py"


def append(root, path, line):
    write_files(root, {path: (root / path).read_text() + line})


@pytest.fixture
def mixed(shop, dest, tmp_path):
    """Greet is from `shop`, and Shout, which it calls, from a newer zip of that."""
    migrate_tools(shop, dest, tools=["greet"])
    newer = shutil.copytree(shop, tmp_path / "newer")
    append(newer, SHOUT, "MENDED = True\n")
    migrate_tools(shutil.make_archive(newer, "zip", newer), dest, tools=["shout"], update=True)
    return dest


def test_the_older_source_does_not_bring_its_callee_back(mixed):
    before = files_of(mixed)
    assert [update.is_current for update in update_tools(mixed, check=True)] == [True, True]
    update_tools(mixed)
    assert files_of(mixed) == before


def test_a_caller_is_updated_and_keeps_calling_the_newer_callee(shop, mixed):
    append(shop, GREET, "NEW = True\n")
    before = files_of(mixed)
    update_tools(mixed)
    changed = {str(path) for path, data in files_of(mixed).items() if data != before.get(path)}
    assert changed == {GREET, "kilnfmt-sources.json"}


def test_what_an_open_conflict_held_back_arrives_with_the_next_update(shop, dest, tmp_path):
    migrate_tools(shop, dest, tools=["greet"])
    resolved = (dest / SHOUT).read_text()
    append(dest, SHOUT, "<<<<<<< ours\n=======\n>>>>>>> theirs\n")
    newer = shutil.copytree(shop, tmp_path / "newer")
    append(newer, SHOUT, "MENDED = True\n")
    archive = shutil.make_archive(newer, "zip", newer)
    assert migrate_tools(archive, dest, tools=["greet"], update=True).conflicts
    write_files(dest, {SHOUT: resolved})
    update_tools(dest)
    assert (dest / SHOUT).read_text() == resolved + "MENDED = True\n"
