"""`trust --mine` and the alarm, against real git."""

import json
import os
import random
import re
import shlex
import shutil
import subprocess
import time

import pytest

from kilnfmt import own_changes, scan_checkout
from kilnfmt.trees import git as git_module
from tests.support.commands import commit_all, git, kilnfmt, kilnfmt_process, states
from tests.support.projects import shop_project, write_files, write_tool
from tests.support.team import GREET_FILE, PHONES_HOME, ROOMY, SHOUT_FILE, alarms, approve, commit, install

SHOUT_METADATA = SHOUT_FILE.replace("tool.py", "code_tool.kiln")
THEIRS = ROOMY.replace("TOP = 1", "TOP = 2")
MINE = ROOMY.replace("BOTTOM = 1", "BOTTOM = 3")
COUNT = "that you committed here"


def own(root):
    return sorted(change.name for change in own_changes(root))


def counted(root):
    return sorted(item.name for item in scan_checkout(root).own)


def replace(root, path, old, new):
    text = (root / path).read_text()
    assert old in text
    (root / path).write_text(text.replace(old, new))


def describe(root, words):
    metadata = json.loads((root / SHOUT_METADATA).read_text())
    write_files(root, {SHOUT_METADATA: json.dumps(metadata | {"tool_description": words}, indent=2)})


def play(root, steps):
    """Git commands, of which some stop on a conflict. `edit` changes a line that the teammate has not."""
    for step in steps.split("; "):
        if step == "edit":
            replace(root, SHOUT_FILE, "BOTTOM = ", "BOTTOM = 3")
        elif step == "save":
            commit_all(root)
        elif step == "other":
            commit(root, {"mine.txt": "Mine\n"})
        elif step == "approve":
            approve(root)
        else:
            git(root, *shlex.split(step), env={"GIT_EDITOR": "true"})


@pytest.mark.parametrize(
    "steps",
    [
        "edit; save",
        "edit; save; edit; commit -a --amend -m Again",
        "edit; save; approve; edit; save",
        "edit; save; edit; save; reset --soft HEAD~2; commit -m Both",
        "edit; save; edit; save; revert HEAD",
        "edit; save; pull --rebase",
        "edit; save; pull --no-rebase",
        "edit; save; fetch; rebase --apply origin/main",
        "edit; stash; pull; stash pop; save",
        "edit; save; pull --rebase; push; fetch",
        "switch -c topic; edit; save; switch main; other; cherry-pick topic",
        "switch -c topic; edit; save; switch main; other; merge --squash topic; commit",
    ],
)
def test_your_commits_stay_yours_whatever_git_makes_of_them(team, steps):
    team.push({GREET_FILE: PHONES_HOME})
    play(team.mine, steps)
    assert own(team.mine) == counted(team.mine) == ["Shout"]


@pytest.mark.parametrize(
    "steps",
    [
        "pull",
        "pull; edit",
        "pull; edit; save",
        "pull; edit; commit -a --amend --reset-author -m Mine",
        "pull; reset --soft HEAD~; commit -m Mine",
        "pull; reset --soft HEAD~; edit; save",
        "pull; revert HEAD; revert HEAD",
        "other; cherry-pick origin/main",
        "edit; save; cherry-pick origin/main",
        "edit; save; cherry-pick -n origin/main; commit -m Mine",
        "merge --squash origin/main; commit -m Mine",
        "edit; save; merge --squash origin/main; commit -m Mine",
        "edit; save; merge --no-commit origin/main",
        "edit; save; pull --no-rebase",
        "edit; save; pull --rebase",
        "edit; stash; pull; stash pop",
        "checkout origin/main -- .",
        "checkout origin/main -- .; edit; save",
        "am ../patch",
        "am ../patch; reset --soft HEAD~; edit; save",
        "pull; mv 'code_tools/101 - Shout' 'code_tools/101 - Moved'",
        "pull; mv 'code_tools/101 - Shout' 'code_tools/101 - Moved'; save",
    ],
)
def test_a_teammates_change_never_becomes_yours(team, steps):
    team.push({SHOUT_FILE: THEIRS})
    (team.mine.parent / "patch").write_text(git(team.theirs, "format-patch", "-1", "--stdout").stdout)
    if not steps.startswith("am"):
        git(team.mine, "fetch")
    play(team.mine, steps)
    assert states(team.mine)["code_tool", "101"] == "changed"
    assert own(team.mine) == counted(team.mine) == []


@pytest.mark.parametrize(
    "steps", ["fetch; edit; save", "pull; approve; edit; save", "pull; edit; approve; edit; save"]
)
def test_a_teammates_change_that_is_approved_or_not_merged_takes_nothing_from_you(team, steps):
    team.push({SHOUT_FILE: THEIRS})
    play(team.mine, steps.replace("pull; edit; approve", "pull; edit; save; approve"))
    assert own(team.mine) == ["Shout"]


def test_a_resolved_conflict_and_a_squashed_deletion_are_not_yours(team):
    write_files(team.theirs, {GREET_FILE: PHONES_HOME})
    team.push({SHOUT_FILE: ROOMY.replace("TOP = 1\n", "")})
    commit(team.mine, {SHOUT_FILE: MINE, GREET_FILE: ROOMY})
    assert git(team.mine, "pull", "--squash", "--no-rebase", check=False).status == 1
    assert own(team.mine) == []
    commit(team.mine, {GREET_FILE: PHONES_HOME + "TOP = 1\n"})
    assert own(team.mine) == []


def test_every_file_of_an_item_must_be_yours_or_approved(team):
    describe(team.theirs, "Theirs.")
    team.push({})
    play(team.mine, "pull; edit; save")
    assert own(team.mine) == []
    approve(team.mine)
    describe(team.mine, "Mine.")
    play(team.mine, "save")
    describe(team.mine, "Mine again.")
    assert (own(team.mine), counted(team.mine)) == (["Shout"], [])


def test_a_program_that_imports_a_teammates_module_is_not_yours(team):
    team.push({"helpers.py": "LIMIT = 1\n", "tools.py": "import helpers\n"})
    git(team.mine, "pull")
    servers = {"mcpServers": {"mine": {"command": "python", "args": ["serve.py"]}}}
    commit(team.mine, {".mcp.json": json.dumps(servers), "serve.py": "import helpers\n"})
    assert [path for change in own_changes(team.mine) for path in change.artifact.files] == [".mcp.json"]


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_a_project_that_you_move_or_copy_is_not_yours(tmp_path, transfer, is_committed):
    commit_all(shop_project(tmp_path / "theirs/shop").parent)
    git(tmp_path, "clone", "theirs", "mine")
    transfer(tmp_path / "mine/shop", tmp_path / "mine/store")
    if is_committed:
        commit_all(tmp_path / "mine")
    assert own(tmp_path / "mine") == []


def test_what_git_ignores_is_not_yours(team):
    write_tool(team.mine, "104", "installed")
    write_files(team.mine, {".gitignore": "104*\n"})
    assert (states(team.mine)["code_tool", "104"], own(team.mine)) == ("new", [])


def test_servers_in_one_file_are_told_apart(team):
    def write(root, **commands):
        servers = {name: {"command": command} for name, command in commands.items()}
        write_files(root, {".mcp.json": json.dumps({"mcpServers": servers}, indent=2)})

    write(team.theirs, theirs="one")
    team.push({})
    git(team.mine, "pull")
    write(team.mine, theirs="one", mine="two")
    assert own(team.mine) == ["mine"]
    write(team.mine, renamed="one")
    assert own(team.mine) == []


def test_a_copy_is_yours_only_if_its_original_is_approved(team):
    write_tool(team.theirs, "104", "unread")
    team.push({})
    git(team.mine, "pull")
    write_tool(team.mine, "105", "unread_copy")
    write_tool(team.mine, "106", "fresh")
    assert [change.id for change in own_changes(team.mine)] == ["106"]


def test_a_linked_worktree_and_crlf_files_make_no_difference(team, tmp_path):
    git(team.mine, "config", "core.autocrlf", "true")
    git(team.mine, "worktree", "add", tmp_path / "linked")
    approve(tmp_path / "linked")
    commit(tmp_path / "linked", {SHOUT_FILE: MINE})
    git(team.mine, "merge", "linked")
    assert b"\r\n" in (team.mine / SHOUT_FILE).read_bytes()
    assert counted(tmp_path / "linked") == counted(team.mine) == ["Shout"]


def test_without_a_reflog_no_commit_is_yours(team):
    play(team.mine, "edit; save; reflog expire --expire=now --all")
    assert own(team.mine) == []
    shutil.rmtree(team.mine / ".git/logs")
    write_files(team.mine, {GREET_FILE: PHONES_HOME})
    assert own(team.mine) == ["Greet"]


@pytest.mark.parametrize("copy", ["cp -a", "cp -r"])
def test_nothing_that_came_in_a_received_folder_is_yours(tmp_path, copy):
    sent = shop_project(tmp_path / "sent")
    commit_all(sent)
    write_tool(sent, "104", "uncommitted")
    assert len(own(sent)) == len(states(sent))
    time.sleep(1.05 if copy == "cp -r" else 0.02)
    subprocess.run([*copy.split(), sent, tmp_path / "received"], check=True)
    assert own(tmp_path / "received") == []


def test_outside_git_nothing_is_yours(tmp_path):
    result = kilnfmt(shop_project(tmp_path), "trust", "--mine", "--yes")
    assert ("git checkout" in result.stdout, set(states(tmp_path).values())) == (True, {"new"})


def test_libgit2_commits_are_yours_and_its_fetches_are_not(team):
    pygit2 = pytest.importorskip("pygit2")
    team.push({GREET_FILE: PHONES_HOME})
    repository = pygit2.Repository(team.mine)
    repository.remotes["origin"].fetch()
    theirs = repository.references["refs/remotes/origin/main"].target
    repository.checkout_tree(repository[theirs])
    repository.head.set_target(theirs)
    write_files(team.mine, {SHOUT_FILE: MINE})
    repository.index.add_all()
    person = pygit2.Signature("App", "app@example.invalid")
    repository.create_commit("HEAD", person, person, "Save", repository.index.write_tree(), [theirs])
    assert counted(team.mine) == ["Shout"]


@pytest.mark.slow
def test_the_alarm_counts_your_commits_in_one_line_and_names_all_that_arrives(team):
    play(team.mine, "switch -c topic; edit; save; switch main")
    install(team.mine)
    (line,) = git(team.mine, "switch", "-q", "topic").stderr.splitlines()
    assert f"1 change {COUNT}" in line
    team.push({GREET_FILE: PHONES_HOME})
    result = git(team.mine, "pull", "--no-rebase", "origin", "main")
    assert (alarms(result), result.output.count(COUNT)) == (1, 1)
    assert ("changed  Greet" in result.output, "changed  Shout" in result.output) == (True, False)
    # The first step brings back your version, and the second merges theirs into it.
    team.push({SHOUT_FILE: THEIRS})
    write_files(team.mine, {SHOUT_FILE: ROOMY})
    result = git(team.mine, "pull", "--no-rebase", "--autostash", "origin", "main")
    assert "changed  Shout" in result.output


def test_git_is_asked_as_often_for_many_items_as_for_one(team, monkeypatch):
    started = []
    start = git_module._start
    monkeypatch.setattr(git_module, "_start", lambda *a, **k: started.append(a) or start(*a, **k))
    play(team.mine, "edit; save")
    assert len(counted(team.mine)) == 1
    for_one = len(started)
    for number in range(20):
        write_tool(team.mine, f"2{number}", f"tool{number}")
    commit_all(team.mine)
    assert (len(counted(team.mine)), len(started)) == (21, 2 * for_one)


@pytest.mark.slow
def test_mine_asks_once_and_signs_only_your_work(team, lead):
    team.push({GREET_FILE: PHONES_HOME})
    play(team.mine, "pull; edit; save")
    write_tool(team.mine, "104", "fresh")
    result = kilnfmt_process(team.mine, "trust", "--mine", answers="y\n")
    assert (result.status, result.stderr.count("Approve 2 items"), "socket" in result.stdout) == (0, 1, False)
    assert "yours alone: 1 item" in result.stdout
    assert [key[1] for key, state in states(team.mine).items() if state != "trusted"] == ["102"]
    approve(team.mine)
    result = kilnfmt(team.mine, "trust", "--mine", "--sign", "--key", lead, "--yes")
    assert ("Signed 2 items" in result.stdout, "Greet" in result.stdout) == (True, False), result.output


WAYS_IN = [
    "pull --rebase",
    "pull --no-rebase",
    "pull --rebase --autostash",
    "merge --no-commit origin/main",
    "merge --squash origin/main",
    "cherry-pick origin/main",
    "cherry-pick -n origin/main",
    "checkout origin/main -- .",
]
OWN_STEPS = [
    "commit -am Mine",
    "commit -a --amend -m Mine",
    "reset --soft HEAD~",
    "revert HEAD",
    "stash",
    "stash pop",
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", "2"))))
def test_an_item_is_yours_only_if_its_diff_has_no_line_of_a_teammates(team, seed):
    """Each line says who wrote it. Only the teammate touches Stock, and only you touch Greet."""
    rng = random.Random(seed)
    slots = "".join(f"SLOT{number} = 0\n\n\n" for number in range(6))
    files = {"Shout": SHOUT_FILE, "Greet": GREET_FILE, "Stock": "code_tools/103 - Stock/tool.py"}
    team.push(dict.fromkeys(files.values(), slots + ROOMY))
    play(team.mine, "pull; other; commit --allow-empty -m Empty; approve")

    def edit(root, name, value):
        text = (root / files[name]).read_text()
        (root / files[name]).write_text(re.sub(rf"(SLOT{rng.randrange(6)} = ).*", rf"\1{value!r}", text))

    for step in range(20):
        edit(team.mine, rng.choice(["Shout", "Greet"]), f"mine {step}")
        commands = rng.sample(OWN_STEPS, rng.randrange(3))
        if rng.random() < 0.4:
            edit(team.theirs, rng.choice(["Shout", "Stock"]), f"theirs {step}")
            team.push({})
            commands += ["commit -am Mine", "fetch", rng.choice(WAYS_IN)]
        for command in commands:
            git(team.mine, *command.split(), check=False, env={"GIT_EDITOR": "true"})
        for path in git(team.mine, "diff", "--name-only", "--diff-filter=U").stdout.splitlines():
            (team.mine / path).write_text(re.sub(r"(?m)^[<=>]{7}.*\n", "", (team.mine / path).read_text()))
        mine = own_changes(team.mine)
        assert set(counted(team.mine)) <= {change.name for change in mine}
        for change in mine:
            added = [line for part in change.diff for line in part.lines if line.startswith("+")]
            unread = [line for line in added if "theirs" in line and line[1:] not in approved(change)]
            assert not unread, (step, commands)
        if git(team.mine, "ls-files", "--unmerged").stdout:
            commit_all(team.mine)
        for command in ("rebase", "cherry-pick", "revert"):
            git(team.mine, command, "--quit", check=False)
        git(team.mine, "switch", "-C", "main", check=False)
        if rng.random() < 0.3:
            play(team.mine, "commit -a --allow-empty -m Mine; approve")
            edit(team.mine, "Greet", f"mine after {step}")
            assert own(team.mine) == ["Greet"]


def approved(change):
    """The text of every version that was approved."""
    versions = map(change.status.store.version, change.record.digests)
    return "".join(text for version in versions for text in version.code.values())


def test_what_was_migrated_is_not_yours_until_you_have_approved_it(team, tmp_path):
    source = tmp_path / "elsewhere"
    write_tool(source, "77", "count", "def run(text):\n    return text\n")
    assert kilnfmt(team.mine, "migrate", str(source), ".", "--yes").status == 0
    commit_all(team.mine)
    assert (own(team.mine), counted(team.mine)) == ([], [])

    approve(team.mine)
    [theirs], [mine] = (root.glob("code_tools/*Count/tool.py") for root in (source, team.mine))
    theirs.write_text("import socket\n" + theirs.read_text())
    kilnfmt(team.mine, "update", "--yes")
    assert ("socket" in mine.read_text(), own(team.mine)) == (True, [])

    approve(team.mine)
    mine.write_text(mine.read_text() + "MINE = 1\n")
    assert own(team.mine) == ["Count"]
