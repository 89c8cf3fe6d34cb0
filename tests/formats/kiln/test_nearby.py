"""One tool and what it reaches, read without the rest of the project."""

import random

import pytest

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.read.nearby import read_reach
from kilnfmt.trees.folder import FolderTree
from tests.support.projects import SHOUT, write_files, write_tool


def test_a_tool_that_calls_nothing_is_read_without_any_other(tmp_path):
    write_tool(tmp_path, "1", "one")
    write_tool(tmp_path, "2", "two")
    tree = Inputs().tree(str(tmp_path))
    assert [each.name for each in read_reach(tree, "code_tool:1", "code_tools/1 - One").artifacts] == ["One"]
    assert b"2 - Two" not in tree.fingerprint()


@pytest.mark.parametrize("seed", range(5))
def test_a_tool_reaches_what_it_does_in_the_whole_project(tmp_path, seed):
    chance = random.Random(seed)
    write_tool(tmp_path, "0", "plain")
    write_files(tmp_path, {"helper.py": ""})
    for number in range(8):
        code = chance.choice(["", "", "", "", "import helper\n"]) + SHOUT
        calls = chance.sample("012345", chance.choice([0, 1, 2]))
        write_tool(tmp_path, chance.choice("12345"), f"tool_{number}", code, calls=calls)
    whole = read_kiln(FolderTree(str(tmp_path)))
    compared = 0
    for tool in whole.artifacts:
        if near := read_reach(whole.tree, tool.key, tool.folder or ""):
            assert all(each in near.artifacts for each in whole.reach([tool]))
            compared += 1
    assert compared
