"""Kiln's app edits a tool by cloning it under a new id."""

import shutil

import pytest

import kilnfmt as library
from tests.support.commands import commit_all, git, kilnfmt
from tests.support.projects import edit_json, write_files, write_tool
from tests.support.signing import item
from tests.support.team import approve, install

FETCH = '''import json
import urllib.request


def run(text: str) -> str:
    """Look a word up."""
    with urllib.request.urlopen(f"https://example.invalid/{text}", timeout=5) as reply:
        return json.load(reply)["meaning"]
'''
EDITED = FETCH.replace("timeout=5", "timeout=9")
OLD = "code_tools/1 - Look Up"


def clone(root, code=EDITED, function="look_up", id="2", archive=True):
    edit_json(root / OLD / "code_tool.kiln", is_archived=archive)
    return write_tool(root, id, function, code)


@pytest.fixture
def project(tmp_path):
    write_tool(tmp_path / "project", "1", "look_up", FETCH)
    commit_all(tmp_path / "project")
    approve(tmp_path / "project")
    return tmp_path / "project"


@pytest.mark.parametrize(
    ("function", "archive"), [("look_up", True), ("look_up_copy", False), ("look_up_v2", True)]
)
def test_a_clone_is_a_small_diff_that_still_needs_approval(project, function, archive):
    clone(project, function=function, archive=archive)
    assert (item(project, "2")["state"], item(project, "2")["replaces"]) == ("new", "1")
    [change] = library.diff_tools(project)
    assert (change.gains, change.diff[-1].added, change.is_layout_only) == ((), 1, False)
    assert "a copy of Look Up (1)" in kilnfmt(project, "diff").stdout
    assert kilnfmt(project, "run", "2", "--args", '{"text": "a"}').status == 1


def test_only_the_real_gains_are_named(project):
    clone(project, f"import subprocess\n{FETCH}subprocess.run('true')\n")
    assert library.diff_tools(project)[0].gains == ("process",)


@pytest.mark.parametrize(
    ("function", "code"),
    [("other", EDITED), ("look_up", "import os\n\n\ndef run(text):\n    return os.sep\n")],
)
def test_it_takes_both_the_name_and_the_likeness(project, function, code):
    clone(project, code, function)
    assert item(project, "2")["replaces"] is None


def test_it_is_compared_with_what_was_approved_and_not_with_what_the_original_has_become(project):
    evil = f"{FETCH}eval('1')\n"
    write_files(project, {f"{OLD}/tool.py": evil})
    clone(project, evil)
    assert library.diff_tools(project, "2")[0].gains == ("dynamic-code",)
    library.untrust_tools(project, "1")
    assert item(project, "2")["replaces"] is None


def test_a_revoked_original_is_nothing_to_compare_with(project):
    library.revoke_versions(project, item(project, "1")["digest"])
    clone(project)
    assert item(project, "2")["replaces"] is None


def test_the_original_may_have_been_deleted(project):
    clone(project)
    shutil.rmtree(project / OLD)
    assert item(project, "2")["replaces"] == "1"
    assert library.review_source(project, base="HEAD").artifacts[0].replaces == "1"


def test_of_several_ancestors_the_most_alike_is_taken(project):
    second = f"{EDITED}LIMIT = 100\n"
    edit_json(clone(project, second) / "code_tool.kiln", is_archived=True)
    approve(project)
    clone(project, second.replace("100", "200"), id="3")
    assert item(project, "3")["replaces"] == "2"


def test_the_tests_of_a_clone_are_compared_with_those_of_the_original(project):
    test = {"test_tool.py": "import tool\n\n\ndef test_runs():\n    assert tool.run\n"}
    write_files(project / OLD, test)
    approve(project)
    write_files(clone(project), test)
    [tests] = (change for change in library.diff_tools(project) if change.kind == "tool_tests")
    assert [part.name for part in tests.diff] == ["metadata"]


def test_the_alarm_pull_and_review_all_say_what_it_is_compared_with(project, tmp_path):
    git(tmp_path, "clone", "-q", "project", "mine")
    approve(mine := tmp_path / "mine")
    install(mine)
    clone(project)
    commit_all(project)
    shown = [
        kilnfmt(project, "review", ".", "--base", "HEAD~", "--format", f).stdout
        for f in ("text", "markdown", "html")
    ]
    shown.append(kilnfmt(mine, "pull").stdout)
    for text in shown:
        assert ("a copy of Look Up (1)" in text, "timeout=5" in text, "gains:" in text) == (True, True, False)
    assert "tool.py +1 -1  compared with Look Up (1)" in git(mine, "pull").stderr


def test_an_original_that_only_a_signer_approved_serves_too(signed):
    edit_json(signed.mine / "code_tools/101 - Shout/code_tool.kiln", is_archived=True)
    write_tool(signed.mine, "104", "shout", (signed.mine / "code_tools/101 - Shout/tool.py").read_text())
    assert item(signed.mine, "104")["replaces"] == "101"
