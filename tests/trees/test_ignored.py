import subprocess

import pytest

from kilnfmt.trees.ignored import ignored_in_folder, ignored_in_tree
from kilnfmt.trees.listed import MemoryTree

PATHS = ["tool/.env", "tool/tool.py", "tool/keys/a.pem", ":odd/.env", "tool/*"]
IGNORED = {"tool/.env", "tool/keys/a.pem", ":odd/.env"}


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project/tool").mkdir(parents=True)
    (tmp_path / "project/.gitignore").write_bytes(b"\xef\xbb\xbf.env\r\n")
    (tmp_path / "project/tool/.gitignore").write_text("keys/\n")
    return tmp_path / "project"


@pytest.mark.parametrize("top", [".", "..", None])
def test_the_rules_count_with_or_without_a_checkout(folder, top):
    if top:
        git(folder / top, "init")
    assert ignored_in_folder(folder, PATHS) == IGNORED
    assert ignored_in_folder(folder, ["tool/tool.py"]) == set()


def test_the_rules_of_a_zip_count():
    tree = MemoryTree({".gitignore": b".env\n", "tool/.gitignore": b"keys/\n"})
    assert ignored_in_tree(tree, PATHS) == IGNORED


def test_a_tracked_file_is_not_ignored(folder):
    git(folder, "init")
    (folder / "tool/.env").write_text("A=1\n")
    git(folder, "add", "--force", "tool/.env")
    assert ignored_in_folder(folder, ["tool/.env", ".env"]) == {".env"}


def test_a_checkout_that_ignores_the_whole_folder_has_no_say(folder):
    git(folder.parent, "init")
    (folder.parent / ".gitignore").write_text("project/\n")
    assert ignored_in_folder(folder, PATHS) == IGNORED


def test_a_nested_checkout_and_a_linked_folder_are_asked_where_they_are(folder):
    git(folder, "init")
    git(folder / "tool", "init")
    (folder / "link").symlink_to("tool")
    assert ignored_in_folder(folder, ["tool/.env", "link/keys/a.pem", ".env"]) == {"link/keys/a.pem", ".env"}


def test_the_rules_still_count_where_git_cannot_open_the_repository(folder):
    (folder / ".git").write_text("gitdir: ../gone\n")
    assert ignored_in_folder(folder, PATHS) == IGNORED


def test_a_received_config_starts_nothing_and_hides_no_rule(folder, tmp_path):
    git(folder, "init")
    git(folder, "config", "core.fsmonitor", f"touch '{tmp_path}/ran'")
    git(folder, "config", "core.worktree", str(tmp_path))
    assert ignored_in_folder(folder, PATHS) == IGNORED
    assert not (tmp_path / "ran").exists()
