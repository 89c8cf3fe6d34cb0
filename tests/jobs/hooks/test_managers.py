"""kilnfmt beside the real husky, lefthook and git-lfs, installed in either order."""

import os
import subprocess

import pytest

from tests.support.commands import git, kilnfmt
from tests.support.programs import require
from tests.support.projects import write_files
from tests.support.team import (
    PHONES_HOME,
    SHOUT_FILE,
    alarms,
    assert_guarded,
    commit,
    install,
    write_hook,
)

pytestmark = pytest.mark.slow

ORDERS = ["km", "mk", "kmkm"]


def run(root, program, *arguments):
    done = subprocess.run([require(program), *arguments], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def set_up(root, order, *manager):
    for step in order:
        install(root) if step == "k" else run(root, *manager)


def commit_output(root):
    git(write_files(root, {"notes.txt": os.urandom(8).hex()}), "add", "notes.txt")
    return git(root, "commit", "-m", "Fine").output


@pytest.mark.parametrize("order", ORDERS)
def test_husky(team, order):
    root = write_files(team.mine, {"package.json": "{}"})
    set_up(root, order, "husky")
    write_files(root, {f".husky/{hook}": f"echo husky ran {hook}\n" for hook in ("pre-commit", "commit-msg")})
    assert commit_output(root).count("husky ran") == 2
    assert_guarded(root)
    git(root, "clean", "-fdx", "-e", "package.json")
    assert_guarded(root)
    run(root, "husky")
    write_files(root, {".husky/pre-commit": "echo husky ran\n"})
    assert "kilnfmt" not in kilnfmt(root, "status").stderr
    kilnfmt(root, "uninstall")
    assert commit_output(root).count("husky ran") == 1
    assert git(root, "config", "core.hooksPath").stdout == ".husky/_\n"


def lefthook_config(*hooks):
    return {
        "lefthook.yml": "".join(f"{h}:\n  commands:\n    a:\n      run: echo lefthook ran\n" for h in hooks)
    }


@pytest.fixture
def lefthook(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{os.path.dirname(require('lefthook'))}")


@pytest.mark.parametrize("order", ORDERS)
def test_lefthook_and_its_self_repair(team, lefthook, order):
    root, hooks = team.mine, ["pre-commit"]
    commit(root, lefthook_config(*hooks))
    set_up(root, order, "lefthook", "install")
    for added in ("commit-msg", "post-checkout", "post-index-change"):
        assert_guarded(root)
        assert "lefthook ran" in commit_output(root)
        hooks.append(added)
        commit(root, lefthook_config(*hooks))
        commit_output(root)
    assert_guarded(root)
    kilnfmt(root, "uninstall")
    assert "lefthook ran" in commit_output(root)
    assert not [path for path in (root / ".git").rglob("*") if "kilnfmt" in path.name or ".old" in path.name]


def test_lefthook_that_takes_every_hook_at_once(team, lefthook):
    team.push(
        lefthook_config(
            "pre-commit", "pre-merge-commit", "post-checkout", "post-index-change", "post-applypatch"
        )
    )
    install(team.mine)
    git(team.mine, "pull")
    git(team.mine, "reset", "--hard")
    run(team.mine, "lefthook", "install")
    team.push({SHOUT_FILE: PHONES_HOME})
    assert alarms(git(team.mine, "pull")) == 1


@pytest.mark.parametrize("hooks_path", [None, ".githooks"])
@pytest.mark.parametrize("order", ORDERS)
def test_lfs(team, order, hooks_path):
    root = team.mine
    if hooks_path:
        git(root, "config", "core.hooksPath", hooks_path)
    set_up(root, order, "git-lfs", "install", "--local")
    run(root, "git-lfs", "track", "--lockable", "*.bin")
    commit(root, {"data.bin": "Large"})
    assert_guarded(root)
    git(root, "push", "-q")
    assert list((root.parent / "origin.git/lfs/objects").rglob("*/*/*"))
    (root / "data.bin").chmod(0o644)
    team.theirs.joinpath(SHOUT_FILE).write_text(PHONES_HOME)
    commit(team.theirs, {})
    git(root, "fetch", team.theirs)
    # Only post-checkout sees this. LFS's part of that hook makes lockable files read-only.
    assert alarms(git(root, "restore", "--source=FETCH_HEAD", SHOUT_FILE)) == 1
    assert not (root / "data.bin").stat().st_mode & 0o200


def test_an_untracked_hook_folder_is_out_of_reach_of_clean_and_pull(team):
    git(team.mine, "config", "core.hooksPath", ".githooks")
    install(team.mine)
    git(team.mine, "clean", "-fdx")
    write_hook(team.theirs / ".githooks/post-index-change", "#!/bin/sh\n")
    team.push({SHOUT_FILE: PHONES_HOME})
    assert alarms(git(team.mine, "pull")) == 1


def test_a_hook_folder_that_is_named_later_or_no_longer_gets_its_turn(team):
    for folder in (".git/hooks", "mine"):
        write_hook(team.mine / folder / "pre-commit", f"#!/bin/sh\necho from {folder}\n")
    install(team.mine)
    for setting, folder in (
        (["core.hooksPath", "mine"], "mine"),
        (["--unset", "core.hooksPath"], ".git/hooks"),
    ):
        git(team.mine, "config", *setting)
        for _ in range(2):
            assert [line for line in commit_output(team.mine).split("\n") if "from" in line] == [
                f"from {folder}"
            ]
        assert_guarded(team.mine)


def test_a_push_into_the_checkout_still_meets_its_hooks(team):
    write_hook(team.mine / ".git/hooks/pre-receive", "#!/bin/sh\necho refused here\nexit 1\n")
    install(team.mine)
    assert "refused here" in git(team.theirs, "push", team.mine, "main:other", check=False).stderr


LOSSES = {
    "deleted": lambda root: (root / ".git/hooks/post-index-change").unlink(),
    "disabled": lambda root: (root / ".git/hooks/pre-commit").chmod(0o644),
    "overwritten": lambda root: write_hook(root / ".git/hooks/post-checkout", "#!/bin/sh\n"),
    "outranked": lambda root: (config := root / ".git/config").write_text(
        config.read_text() + "[core]\nhooksPath = elsewhere\n"
    ),
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_every_command_says_when_hooks_are_gone_all_the_same(team, tmp_path, lose):
    install(team.mine)
    assert kilnfmt(team.mine, "status").stderr == ""
    lose(team.mine)
    for folder, *arguments in (
        *((team.mine, command) for command in ("status", "status", "check", "list", "diff", "fmt")),
        (tmp_path, "-C", team.mine, "graph"),
        (tmp_path, "status", team.mine),
    ):
        result = kilnfmt(folder, *arguments)
        assert (result.status, result.stderr.count("run `kilnfmt install`")) == (0, 1), arguments
    install(team.mine)
    assert kilnfmt(team.mine, "status").stderr == ""
    assert_guarded(team.mine)
