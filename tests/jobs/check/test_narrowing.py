"""The check of a commit leaves unrelated tools unread, and says what it would have said of the whole."""

import random
import shutil

import pytest

from kilnfmt import check_tools
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.formats.registry import FORMATS
from kilnfmt.jobs.check import narrowing
from kilnfmt.jobs.check.commit import StagedChange
from tests.support.commands import commit_all, git
from tests.support.projects import (
    SHOUT,
    edit_json,
    schema,
    shop_project,
    write_files,
    write_run_config,
    write_tool,
)

CALLER = "from kiln import tools\n\n\ndef run(text: str) -> str:\n    return tools.{}(text=text)\n"


@pytest.fixture(autouse=True)
def outlines_for_any_project(monkeypatch):
    monkeypatch.setattr(narrowing, "_WORTH_KEEPING", 1)


def folder(root, id):
    return next(root.glob(f"code_tools/{id} - *"))


def stage(root):
    git(root, "add", "-A")


def found(root, **options):
    findings = check_tools(root, staged=True, **options)
    return sorted((f.path, f.line, f.rule, f.message, f.hint) for f in findings)


def read_for(root):
    with CheckSession(FORMATS) as session:
        (project,) = StagedChange(str(root), (), session).projects
    return {artifact.id for artifact in project.artifacts}


@pytest.fixture
def root(tmp_path):
    """201 is alone, 202 calls 203, 204 calls 205, which is archived, and 206 keeps a helper module."""
    root = shop_project(tmp_path / "apps/shop")
    write_tool(root, "201", "alone")
    write_tool(root, "202", "outer", CALLER.format("inner"), calls=["203"])
    write_tool(root, "203", "inner")
    write_tool(root, "204", "loyal", CALLER.format("old"), calls=["205", "kiln_tool::add_numbers"])
    write_tool(root, "205", "old", is_archived=True)
    write_files(write_tool(root, "206", "keeper"), {"helpers.py": "X = 1\n"})
    write_tool(root, "207", "spare")
    commit_all(tmp_path)
    # The first check makes the outlines.
    write_files(root, {"README.md": "Tools\n"})
    stage(root)
    assert found(root) == []
    return root


def test_only_what_bears_on_the_change_is_read(root):
    write_files(folder(root, "203"), {"tool.py": "def run(text: str) -> str:\n    return text\n"})
    stage(root)
    assert {"202", "203"} <= read_for(root)
    assert read_for(root).isdisjoint({"201", "207"})


def test_a_change_to_a_task_leaves_unread_the_tools_that_call_only_tools(root):
    write_run_config(root, "502", ["kiln_tool::code::207"])
    stage(root)
    assert "207" in read_for(root)
    assert read_for(root).isdisjoint({"201", "202", "203"})


def test_the_caller_of_two_twins_is_read_when_one_goes(root, tmp_path):
    write_tool(root, "203", "other")
    commit_all(tmp_path)
    shutil.rmtree(root / "code_tools/203 - Inner")
    stage(root)
    assert "call-not-allowed" in [rule for _, _, rule, *_ in found(root)]


def test_a_tool_is_read_when_a_module_that_it_imports_arrives(root, tmp_path):
    write_tool(root, "208", "needy", f"import extra\n\nUSED = extra\n{SHOUT}")
    commit_all(tmp_path)
    write_files(root, {"lib/extra.py": "X = 1\n"})
    stage(root)
    assert not check_tools(root, staged=True).passed


def test_a_folder_that_changed_in_an_unchecked_commit_is_read_again(root, tmp_path):
    edit_json(folder(root, "201") / "code_tool.kiln", tool_allowlist=["kiln_tool::code::207"])
    commit_all(tmp_path)
    shutil.rmtree(folder(root, "207"))
    stage(root)
    assert "missing-tool" in [rule for _, _, rule, *_ in found(root)]


def test_the_findings_of_the_other_tools_stay_cached(root, tmp_path, monkeypatch):
    monkeypatch.setattr("kilnfmt.check.cache._SPARE_ENTRIES", 0)
    for number in range(300, 340):
        write_tool(root, str(number), f"tool_{number}")
    commit_all(tmp_path)
    check_tools(root)
    for text in ("A = 1\n", "A = 2\n"):
        write_files(
            folder(root, "201"), {"tool.py": f"{text}\n\ndef run(text: str) -> str:\n    return text\n"}
        )
        stage(root)
        check_tools(root, staged=True)
    pending = []
    check_tools(root, progress=lambda _, total: pending.append(total))
    assert max(pending, default=0) <= 3


def _edit(**changes):
    return lambda root, tool: edit_json(tool / "code_tool.kiln", **changes)


CHANGES = {
    "delete it": lambda root, tool: shutil.rmtree(tool),
    "delete its metadata": lambda root, tool: (tool / "code_tool.kiln").unlink(),
    "copy it": lambda root, tool: shutil.copytree(tool, tool.with_name("999 - Copy"), dirs_exist_ok=True),
    "give it a twin": lambda root, tool: shutil.copytree(
        tool, tool.with_name(tool.name.upper()), dirs_exist_ok=True
    ),
    "damage it": lambda root, tool: write_files(tool, {"code_tool.kiln": "{"}),
    "import a helper": lambda root, tool: write_files(
        tool, {"tool.py": "import helpers\n" + CALLER.format("x")}
    ),
    "take another's id": _edit(id="201"),
    "give it a new id": _edit(id="888"),
    "rename its function": _edit(tool_function_name="other"),
    "make it a successor": _edit(tool_function_name="old"),
    "archive it": _edit(is_archived=True),
    "change its schema": _edit(parameters_schema=schema(word="string")),
    "let it call others": _edit(tool_allowlist=["kiln_tool::code::202", "kiln_tool::code::205"]),
    "give it to a task": lambda root, tool: write_run_config(
        root, "502", [f"kiln_tool::code::{tool.name[:3]}"]
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_the_verdict_is_that_of_the_whole_project(root, change, monkeypatch):
    chance, before = random.Random(change), []
    for id in ["203", *chance.sample(["101", "102", "103", "201", "202", "204", "205", "206", "207"], 3)]:
        CHANGES[change](root, folder(root, id))
        stage(root)
        narrowed = found(root)
        with monkeypatch.context() as whole:
            whole.setattr(narrowing, "_tools_folders", lambda *_: ())
            assert narrowed == found(root)
        before += narrowed
        git(root, "reset", "-q", "--hard")
    assert before or change == "give it to a task"
