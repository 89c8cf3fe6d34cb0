"""The writing jobs keep the editor's stubs current, for a program as for the command line."""

import ast

import pytest

import kilnfmt
from tests.support.commands import commit_all, git
from tests.support.projects import shop_project, write_files

STUB = "typings/kiln/tools.pyi"


def remove_spare(root):
    kilnfmt.remove_tool(root, "spare", force=True)


def edit_metadata(root):
    def editor(paths):
        paths[0].write_text(paths[0].read_text().replace("Spare.", "Something else."))

    kilnfmt.edit_tool(root, "spare", metadata=True, editor=editor)


def add_parameter(root):
    folder = kilnfmt.open_project(root).find("spare").folder
    write_files(folder, {"tool.py": "def run(text: str, times: int) -> str:\n    return text * times\n"})
    kilnfmt.sync_schema(root, "spare")


JOBS = {
    "new": lambda root: kilnfmt.new_tool(root, "another"),
    "rename": lambda root: kilnfmt.rename_tool(root, "spare", "extra"),
    "replace": lambda root: kilnfmt.replace_tool(root, "spare", "shout"),
    "archive": lambda root: kilnfmt.archive_tool(root, "spare"),
    "allow": lambda root: kilnfmt.allow_tool(root, "spare", "mcp::local::301::unlisted"),
    "remove": remove_spare,
    "edit": edit_metadata,
    "schema": add_parameter,
}


@pytest.fixture
def root(shop):
    kilnfmt.new_tool(shop, "spare")
    return shop


@pytest.mark.parametrize("job", JOBS)
def test_a_writing_job_refreshes_the_stubs_of_the_project_that_it_changes(root, job):
    kilnfmt.write_stubs(root)
    before = (root / STUB).read_text()
    JOBS[job](root)
    assert (root / STUB).read_text() != before
    assert kilnfmt.write_stubs(root).changed == []


def test_stubs_above_several_projects_are_refreshed_too(root):
    shop_project(root.parent / "other")
    kilnfmt.write_stubs(root.parent)
    kilnfmt.rename_tool(root.parent, "spare", "extra")
    assert "def extra(" in (root.parent / STUB).read_text()
    assert not (root / "typings").exists()


def test_a_job_that_only_compares_leaves_stale_stubs_alone(root):
    kilnfmt.write_stubs(root)
    stale = (root / STUB).read_text() + "# stale\n"
    write_files(root, {STUB: stale})
    kilnfmt.sync_schema(root, "spare", check=True)
    assert (root / STUB).read_text() == stale


def test_a_job_succeeds_though_a_file_of_the_users_is_in_the_way_of_the_stubs(root):
    kilnfmt.write_stubs(root)
    write_files(root, {STUB: "mine: int\n"})
    assert kilnfmt.rename_tool(root, "spare", "extra").function_name == "extra"
    assert (root / STUB).read_text() == "mine: int\n"


@pytest.mark.parametrize("committed", [False, True], ids=["ignored", "committed by an earlier release"])
def test_tools_added_on_two_branches_merge_without_a_conflict_in_the_stubs(root, committed):
    kilnfmt.write_stubs(root)
    git(root, "init", "-q")
    if committed:
        git(root, "add", "--force", "typings")
    commit_all(root)
    for name in ("refund_a", "refund_b"):
        git(root, "switch", "-qc", name, "main")
        kilnfmt.new_tool(root, name)
        commit_all(root)
    git(root, "merge", "--no-edit", "refund_a")
    if not committed:
        kilnfmt.write_stubs(root)
    defined = {getattr(node, "name", None) for node in ast.parse((root / STUB).read_text()).body}
    assert defined >= {"refund_a", "refund_b"}
    assert git(root, "status", "--porcelain").stdout == ""


@pytest.mark.slow
def test_install_gives_a_new_clone_the_stubs_that_git_ignores(root, tmp_path):
    kilnfmt.write_stubs(root)
    commit_all(root)
    git(tmp_path, "clone", "-q", root, "clone")
    assert not (tmp_path / "clone" / STUB).exists()
    kilnfmt.install_hooks(tmp_path / "clone")
    assert (tmp_path / "clone" / STUB).read_text() == (root / STUB).read_text()
