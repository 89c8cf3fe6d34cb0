import itertools
import shutil

import pytest

from kilnfmt import KilnfmtError, KilnProject
from kilnfmt.formats.kiln.write.writing import changing, recover
from tests.support.faults import failing_write, is_killed_at_write
from tests.support.kiln_view import kiln_tools, kiln_versions
from tests.support.projects import files_of, schema, shop_project


def change_code_and_schema(root):
    project = KilnProject(root)
    tool = project.find("shout")
    tool.code, tool.parameters_schema = "def run(word):\n    return word\n", schema(word="string")
    project.save(tool)


def remove_two(root):
    with changing(root) as change:
        change.remove(["code_tools/103 - Stock", "external_tool_servers/301 - Depot"])


@pytest.mark.kiln
def test_a_kill_never_leaves_new_code_with_an_old_schema(shop, tmp_path):
    old = kiln_versions(shop)
    change_code_and_schema(shop)
    for number in itertools.count(1):
        root = shop_project(tmp_path / str(number))
        if not is_killed_at_write(number, lambda: change_code_and_schema(root)):  # noqa: B023
            break
        assert kiln_versions(root) in (old, kiln_versions(shop))
    assert number > 10


def test_a_failed_write_is_undone(shop, tmp_path):
    old, refused = files_of(shop), 0
    change_code_and_schema(shop)
    for number in itertools.count(1):
        root = shop_project(tmp_path / str(number))
        try:
            with failing_write(number) as failed:
                change_code_and_schema(root)
        except KilnfmtError as error:
            assert "No space left" in error.message
            refused += files_of(root) == old
        recover(root)
        assert files_of(root) in (old, files_of(shop))
        if not failed:
            break
    assert refused > 10


@pytest.mark.kiln
def test_a_removal_that_is_killed_is_recovered_to_all_or_none(shop, tmp_path):
    old, outcomes = files_of(shop), []
    remove_two(shop)
    for number in itertools.count(1):
        root = shop_project(tmp_path / str(number))
        if not is_killed_at_write(number, lambda: remove_two(root)):  # noqa: B023
            break
        kiln_tools(root)
        recover(root)
        outcomes.append([old, files_of(shop)].index(files_of(root)))
    assert outcomes == sorted(outcomes) and set(outcomes) == {0, 1}


@pytest.mark.kiln
def test_a_staging_folder_from_another_checkout_brings_back_no_tool(tmp_path):
    for number in itertools.count(1):
        root = shop_project(tmp_path / str(number))
        assert is_killed_at_write(number, lambda: remove_two(root))  # noqa: B023
        if "103" not in kiln_tools(root):
            break
    copy = shutil.copytree(root, tmp_path / "copy")
    assert not recover(copy) and "103" not in kiln_tools(copy)
    assert recover(root) and "103" in kiln_tools(root)


def test_an_error_before_the_end_of_the_block_writes_nothing(shop):
    before = sorted(shop.rglob("*"))
    with pytest.raises(KeyboardInterrupt), changing(shop) as change:
        change.add("code_tools/new", {"deep/file": b""})
        raise KeyboardInterrupt
    assert sorted(shop.rglob("*")) == before
