import os
import shutil
import subprocess
import sys

import pygit2
import pytest

from tests.support.commands import git, kilnfmt
from tests.support.projects import edit_json, files_of, write_files
from tests.support.team import (
    BROKEN,
    PHONES_HOME,
    ROOMY,
    SHOUT_FILE,
    alarms,
    approve,
    assert_guarded,
    commit,
    install,
    is_stopped,
    make_team,
    write_hook,
)

pytestmark = pytest.mark.slow

METADATA = "code_tools/101 - Shout/code_tool.kiln"


def set_up(root):
    """All that an install could change."""
    return {path: data for path, data in files_of(root).items() if not path.startswith(("objects", "index"))}


def test_what_is_staged_is_judged_and_not_the_working_copy(team):
    root = team.mine
    install(root)
    git(write_files(root, {SHOUT_FILE: BROKEN}), "add", "-A")
    write_files(root, {SHOUT_FILE: f"{ROOMY}MORE = 1\n"})
    assert is_stopped(root)
    assert not is_stopped(root, SHOUT_FILE)
    git(write_files(root, {SHOUT_FILE: ROOMY}), "add", "-A")
    write_files(root, {SHOUT_FILE: BROKEN})
    assert is_stopped(root, "-a")
    assert is_stopped(root, SHOUT_FILE)
    assert not is_stopped(root)


def test_broken_metadata_alone_or_a_deleted_tool_py_stops_a_commit(team):
    install(team.mine)
    edit_json(team.mine / METADATA, timeout_seconds=0)
    assert is_stopped(team.mine, "-a")
    git(team.mine, "reset", "--hard")
    git(team.mine, "rm", SHOUT_FILE)
    assert is_stopped(team.mine)


def test_it_guards_a_project_in_a_subfolder_under_a_bare_path(tmp_path):
    root = make_team(tmp_path, "agents/shop").mine
    install(root / "agents/shop/code_tools")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    assert_guarded(root, "agents/shop", env={"PATH": str(tmp_path / "bin")})


def test_an_install_from_a_linked_worktree_guards_every_worktree(team, tmp_path):
    git(team.mine, "worktree", "add", tmp_path / "linked")
    approve(tmp_path / "linked")
    install(tmp_path / "linked")
    assert_guarded(tmp_path / "linked")
    assert_guarded(team.mine)


def test_it_installs_before_the_first_commit_and_approves_nothing(shop):
    assert kilnfmt(shop, "install").status == 2
    git(shop, "init")
    assert "Not approved yet: 6 items" in install(shop).stdout
    git(shop, "add", "-A")
    assert not is_stopped(shop)
    assert kilnfmt(shop, "status").status == 1


@pytest.mark.parametrize("kind", ["default", "untracked", "outside", "tracked", "linked", "global"])
def test_any_hook_folder_keeps_its_hooks_and_is_left_as_it_was(team, tmp_path, kind):
    root = team.mine
    folder = {
        "default": root / ".git/hooks",
        "outside": tmp_path / "hooks",
        "global": tmp_path / "hooks",
    }.get(kind, root / "my [hooks]")
    for hook in ("post-checkout", "commit-msg"):
        write_hook(folder / hook, '#!/bin/sh\necho "earlier ${0##*/}"\n')
    if kind == "linked":
        shutil.rmtree(root / ".git/hooks")
        (root / ".git/hooks").symlink_to("../my [hooks]")
    elif kind != "default":
        value = folder.name if folder.parent == root else folder
        git(root, "config", "--global" if kind == "global" else "--local", "core.hooksPath", value)
    if kind in ("tracked", "linked"):
        commit(root, {})
    before = set_up(root / ".git"), set_up(folder), sorted(folder.parent.iterdir())
    install(root)
    once = set_up(root / ".git"), set_up(folder)
    install(root)
    assert (set_up(root / ".git"), set_up(folder)) == once
    assert (once[1] == before[1]) == (kind != "default")
    assert kilnfmt(root, "uninstall").status == 0
    assert (set_up(root / ".git"), set_up(folder), sorted(folder.parent.iterdir())) == before
    assert "not installed" in kilnfmt(root, "uninstall").stdout

    install(root)
    assert_guarded(root)
    assert git(root, "switch", "-qc", "other").output == "earlier post-checkout\n"
    git(root, "add", "-A")
    assert git(root, "commit", "-q", "--allow-empty", "-m", "Fine").stderr.endswith("earlier commit-msg\n")
    assert git(root, "grep", "kilnfmt", check=False).output == ""
    kilnfmt(root, "uninstall")
    assert set_up(folder) == before[1]
    assert not list(folder.parent.glob("*kilnfmt*"))


def test_a_global_hook_folder_does_not_guard_other_repositories(team, tmp_path):
    git(team.mine, "config", "--global", "core.hooksPath", tmp_path / "hooks")
    install(team.mine)
    assert (alarms(git(team.theirs, "reset", "--hard")), (tmp_path / "hooks").exists()) == (0, False)
    assert_guarded(team.mine)


def test_a_tracked_hook_folder_cannot_be_used_to_silence_the_alarm(team, tmp_path):
    write_hook(team.theirs / ".githooks/post-checkout", "#!/bin/sh\n")
    team.push({})
    git(team.mine, "pull")
    git(team.mine, "config", "core.hooksPath", ".githooks")
    install(team.mine)
    git(team.mine, "config", "core.hooksPath", ".githooks")  # As husky does at each `npm install`.
    write_hook(team.theirs / ".githooks/post-index-change", "#!/bin/sh\n")
    write_hook(team.theirs / ".githooks/post-merge", "#!/bin/sh\necho added later\n")
    team.push({SHOUT_FILE: PHONES_HOME})
    result = git(team.mine, "pull")
    assert (alarms(result), "added later" in result.stderr) == (1, True)
    assert alarms(git(team.mine, "worktree", "add", tmp_path / "linked")) == 1
    assert alarms(git(team.mine.rename(tmp_path / "moved"), "reset", "--hard")) == 1


EARLIER = {
    "no shebang": "cat >/dev/null; echo ran $3; exit 3\n",
    "python": f"#!{sys.executable}\nimport sys\nprint('ran', sys.argv[3])\nsys.exit(3)\n",
    "by its name": '#!/bin/sh\n[ "$(basename "$0")" = post-checkout ] && echo ran $3; exit 3\n',
    "by its folder": '#!/bin/sh\n. "$(dirname "$0")/_/helper.sh"\n',
    "by the way up": '#!/bin/sh\n. "$(dirname "$0")/../../scripts/helper.sh"\n',
    "link": '#!/bin/sh\n. "$(dirname "$(readlink -f "$0")")/helper.sh"\n',
}


@pytest.mark.parametrize("kind", EARLIER)
def test_an_earlier_hook_runs_as_it_did_and_its_exit_status_counts(team, kind):
    hooks = team.mine / ".git/hooks"
    write_hook(team.mine / "scripts/hook" if kind == "link" else hooks / "post-checkout", EARLIER[kind])
    if kind == "link":
        (hooks / "post-checkout").symlink_to("../../scripts/hook")
    install(team.mine)
    helper = "echo ran $3; exit 3\n"
    write_files(
        team.mine, {".git/hooks/_/helper.sh": helper, "scripts/helper.sh": helper, SHOUT_FILE: BROKEN}
    )
    result = git(team.mine, "switch", "-qc", "other", check=False)
    assert (result.status != 0, result.stderr.split("\n")[0], alarms(result)) == (True, "ran 1", 1)


def test_an_earlier_commit_hook_reads_its_input_and_can_refuse(team):
    hook = team.mine / ".git/hooks/pre-commit"
    write_hook(hook, "#!/bin/sh\ncat; exit 7\n")
    install(team.mine)
    done = subprocess.run([hook], cwd=team.mine, input=b"input", capture_output=True)
    assert (done.returncode, done.stdout) == (7, b"input")


def test_a_disabled_hook_stays_disabled(team):
    write_files(team.mine, {".git/hooks/pre-commit": "#!/bin/sh\nexit 1\n"})
    install(team.mine)
    assert not is_stopped(team.mine, "--allow-empty")


def test_no_edit_or_overwritten_hook_is_lost(team):
    hook = team.mine / ".git/hooks/post-checkout"
    for text in ("first", "second"):
        write_hook(hook, f"#!/bin/sh\necho {text}\n")
        install(team.mine)
    hook.write_text(hook.read_text() + "echo third\n")
    assert "had been edited" in kilnfmt(team.mine, "uninstall").stdout
    assert hook.read_text() == "#!/bin/sh\necho second\n"
    kept = b"".join(files_of(team.mine / ".git").values())
    assert b"echo first" in kept and b"echo third" in kept


@pytest.fixture
def python(tmp_path, monkeypatch):
    """An interpreter that can be taken away, at a path that needs quoting."""
    path = tmp_path / "it's 100%A $(here)" / "python"
    write_hook(path, f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    monkeypatch.setattr(sys, "executable", str(path))
    return path


@pytest.mark.parametrize("gone", ["interpreter", "package"])
def test_hooks_say_loudly_that_kilnfmt_has_gone(team, python, gone):
    install(team.mine)
    assert_guarded(team.mine)
    python.write_text(python.read_text().replace('"$@"', '-S "$@"'))
    if gone == "interpreter":
        python.unlink()
    team.push({SHOUT_FILE: PHONES_HOME})
    assert "UNAPPROVED CODE MAY HAVE ARRIVED UNSEEN: kilnfmt is gone" in git(team.mine, "pull").stderr
    result = git(team.mine, "commit", "--allow-empty", "-m", "Try", check=False)
    assert (result.status, "NOT CHECKED" in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def diverge(team, mine, theirs):
    for root, changes in ((team.mine, mine), (team.theirs, theirs)):
        edit_json(root / METADATA, **changes)
    commit(team.mine, {})
    team.push({})


def test_metadata_merges_by_key_and_nothing_tracked_changes(team, python):
    install(team.mine)
    assert git(team.mine, "status", "--porcelain", "--ignored").stdout == ""
    diverge(team, {"tool_allowlist": ["kiln_tool::add_numbers"]}, {"tool_allowlist": ["kiln_tool::llm"]})
    git(team.mine, "pull", "--no-rebase", "--no-edit")
    assert all(name in (team.mine / METADATA).read_text() for name in ("add_numbers", "llm"))


@pytest.mark.parametrize(("key", "status"), [("description", 0), ("timeout_seconds", 1)])
def test_without_the_interpreter_metadata_merges_as_text(team, python, key, status):
    install(team.mine)
    python.unlink()
    diverge(team, {"timeout_seconds": 11}, {key: 22})
    assert git(team.mine, "pull", "--no-rebase", "--no-edit", "--no-verify", check=False).status == status
    text = (team.mine / METADATA).read_text()
    assert (": 11," in text, ": 22," in text, "<<<<<<<" in text) == (True, True, bool(status))


def test_libgit2_which_runs_no_driver_still_merges_as_text(team):
    install(team.mine)
    diverge(team, {"timeout_seconds": 11}, {"description": "Theirs"})
    git(team.mine, "fetch")
    repository = pygit2.Repository(os.fspath(team.mine))
    repository.merge(repository.revparse_single("origin/main").id)
    assert repository.index.conflicts is None
