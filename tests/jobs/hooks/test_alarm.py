import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from kilnfmt.core.paths import note_path
from kilnfmt.jobs.hooks import clean_states
from kilnfmt.jobs.hooks.alarm import scan, scan_root
from kilnfmt.trees.folder import FolderTree
from tests.support.commands import commit_all, git, kilnfmt
from tests.support.n8n import node, write_workflow
from tests.support.projects import files_of, write_files, write_project, write_server, write_tool
from tests.support.team import (
    GREET_FILE,
    PHONES_HOME,
    ROOMY,
    SHOUT_FILE,
    alarms,
    approve,
    commit,
    copy_team,
    install,
    make_team,
    write_hook,
)

pytestmark = pytest.mark.slow

AHEAD = "commit -q --no-verify --allow-empty -m Mine"
# The steps that prepare, then the one under test. origin/main changes a tool, then the notes.
SYNCS = {
    "fast-forward pull": ["pull"],
    "merge pull": [AHEAD, "pull --no-rebase --no-edit"],
    "rebase pull": ["cherry-pick side", AHEAD, "pull --rebase"],
    "rebase pull by patches": ["cherry-pick side", "-c rebase.backend=apply pull --rebase"],
    "merge that conflicts": ["merge clash", "pull --no-rebase"],
    "rebase that conflicts": ["merge clash", "cherry-pick side", "pull --rebase"],
    "squash merge": ["merge --squash origin/main"],
    "switch": ["switch -c other origin/main"],
    "checkout of a path": ["checkout origin/main -- code_tools"],
    "restore": ["restore --source origin/main code_tools"],
    "reset": ["reset --hard origin/main"],
    "stash pop": ["restore --source origin/main code_tools", "stash", "stash pop"],
    "stash branch": ["restore --source origin/main code_tools", "stash", "stash branch other"],
    "stash --keep-index": ["checkout origin/main -- code_tools", "restore -s HEAD .", "stash --keep-index"],
    "cherry-pick": ["cherry-pick main..origin/main"],
    "revert": ["merge origin/main", "revert --no-edit HEAD~", "revert --no-edit HEAD"],
    "am": ["format-patch --output ../mail main..origin/main", "am ../mail"],
}


@pytest.fixture
def team(team):
    install(team.mine)
    return team


def sync(team, steps, *, approved):
    for branch, files in {"side": {"side.txt": "Side\n"}, "clash": {"notes.txt": "Mine\n"}}.items():
        git(team.mine, "switch", "-qc", branch, "main")
        commit(team.mine, files)
    team.push({SHOUT_FILE: PHONES_HOME})
    team.push({"notes.txt": "Theirs\n"})
    git(team.mine, "fetch", "-q")
    if approved:
        git(team.mine, "switch", "-qd", "origin/main")
        approve(team.mine)
    git(team.mine, "switch", "-q", "main")
    for step in steps[:-1]:
        git(team.mine, *shlex.split(step))
    install(team.mine)
    result = git(team.mine, *shlex.split(steps[-1]), check=False)
    assert (team.mine / SHOUT_FILE).read_text() == PHONES_HOME, result.output
    return result


@pytest.mark.parametrize("steps", SYNCS.values(), ids=SYNCS)
def test_each_kind_of_sync_raises_the_alarm_once(prepared_team, tmp_path, steps):
    result = sync(copy_team(prepared_team, tmp_path), steps, approved=False)
    assert (alarms(result), result.output.count("changed  Shout")) == (1, 1), result.output


@pytest.mark.parametrize("steps", SYNCS.values(), ids=SYNCS)
def test_each_kind_of_sync_is_silent_about_approved_code(prepared_team, tmp_path, steps):
    assert "kilnfmt" not in sync(copy_team(prepared_team, tmp_path), steps, approved=True).output


def test_a_pull_alarms_and_trust_clears_it(team):
    write_server(team.theirs, "302", "Inventory", command="python", args=["-m", "inventory_server"])
    team.push({SHOUT_FILE: ROOMY.replace("TOP = 1", "import socket\nTOP = socket.socket()")})
    assert git(team.mine, "pull", "-q").stderr.splitlines() == [
        "kilnfmt: 2 changes in this checkout are not approved",
        "  changed  Shout      tool.py +2 -1  gains: network",
        "  new      Inventory  MCP server     runs: python -m inventory_server",
        "Read and approve them with `kilnfmt trust`.",
    ]
    assert kilnfmt(team.mine, "status").status == 1
    assert "+import socket" in kilnfmt(team.mine, "diff").stdout
    approve(team.mine)
    assert git(team.mine, "reset", "-q", "--hard").output == ""


def test_only_commands_that_change_files_alarm_and_each_does_anew(team):
    git(team.mine, "switch", "-qc", "risky")
    write_files(team.mine, {SHOUT_FILE: PHONES_HOME})
    for command in ("status", "add -A", "diff", "commit --no-verify -m Risky", "switch main"):
        assert "kilnfmt" not in git(team.mine, *command.split()).output
    for command in ("switch risky", "reset --hard"):
        assert git(team.mine, *command.split()).output.count("1 change that you committed here") == 1


def test_an_untracked_tool_alarms_as_it_leaves_the_stash_and_not_as_it_goes_in(team):
    write_files(write_tool(team.mine, "104", "stashed"), {"__init__.py": ""})
    write_files(team.mine, {"notes.txt": "Tracked, and changed\n"})
    assert "kilnfmt" not in git(team.mine, "stash", "--include-untracked").output
    result = git(team.mine, "stash", "pop", "-q")
    assert (alarms(result), result.stderr.count("new      Stashed")) == (1, 1), result.output


def test_a_linked_worktree_has_the_alarm_and_approvals_of_its_own(team, tmp_path):
    linked = tmp_path / "linked"
    assert alarms(git(team.mine, "worktree", "add", linked)) == 1
    approve(linked)
    team.push({SHOUT_FILE: PHONES_HOME})
    assert alarms(git(linked, "pull", "origin", "main")) == 1
    assert alarms(git(team.mine, "reset", "--hard")) == 0


def change_twice_and_approve_the_end(team):
    for number in (2, 3):
        commit(team.mine, {SHOUT_FILE: ROOMY.replace("TOP = 1", f"TOP = {number}")})
    approve(team.mine)
    team.push({"notes.txt": "Theirs\n"})


def test_a_rebase_is_silent_about_versions_that_it_only_passes_through(team):
    change_twice_and_approve_the_end(team)
    assert "kilnfmt" not in git(team.mine, "pull", "--rebase").output
    team.push({SHOUT_FILE: ROOMY.replace("BOTTOM = 1", "BOTTOM = 2")})
    result = git(team.mine, "pull", "--rebase")
    assert alarms(result) == 1
    assert "tool.py +1 -1" in result.stderr


@pytest.mark.parametrize("editor", ["sed -i.bak 1s/pick/edit/", "sed -i.bak '1{p;s/.*/break/;}'"])
def test_a_rebase_that_stops_halfway_holds_nothing_back(team, editor):
    change_twice_and_approve_the_end(team)
    result = git(team.mine, "pull", "--rebase=interactive", env={"GIT_SEQUENCE_EDITOR": editor})
    assert result.output.count("1 change that you committed here") == 1, result.output


def test_what_arrives_later_in_the_same_command_is_added_to_the_alarm(team):
    team.push({SHOUT_FILE: PHONES_HOME})
    team.push({GREET_FILE: PHONES_HOME})
    git(team.mine, "fetch")
    result = git(team.mine, "cherry-pick", "main..origin/main")
    assert [alarms(result), result.stderr.count("Shout"), result.stderr.count("Greet")] == [1, 1, 1]


def test_no_pulled_file_silences_the_alarm_or_is_run_by_it(team):
    files = dict.fromkeys(("kilnfmt.py", "json.py", "hashlib.py", "sitecustomize.py"), "open('ran', 'w')\n")
    files |= {"kilnfmt.toml": 'exclude = ["*"]\n', "pyproject.toml": '[tool.kilnfmt]\nexclude = ["*"]\n'}
    files |= {".pre-commit-config.yaml": "repos: []\n", ".gitattributes": "* -diff\n"}
    (team.theirs / "project.kiln").unlink()
    team.push(files | {SHOUT_FILE: PHONES_HOME})
    assert "changed  Shout" in git(team.mine, "pull", env={"PYTHONPATH": "."}).stderr
    assert not (team.mine / "ran").exists()


def test_a_decoy_project_cannot_hide_an_approved_one(tmp_path):
    team = make_team(tmp_path, "documents/agent")
    install(team.mine)
    write_project(team.theirs)
    team.push({f"documents/agent/{SHOUT_FILE}": PHONES_HOME})
    result = git(team.mine, "pull")
    assert "changed  Shout" in result.stderr
    assert "`kilnfmt -C documents/agent trust`" in result.stderr
    approve(team.mine / "documents/agent")
    assert alarms(git(team.mine, "reset", "--hard")) == 0


def test_a_project_that_becomes_a_link_stays_in_sight(tmp_path):
    team = make_team(tmp_path, "agent")
    install(team.mine)
    (team.theirs / "agent").rename(team.theirs / "node_modules")
    (team.theirs / "agent").symlink_to("node_modules")
    team.push({f"agent/{SHOUT_FILE}": PHONES_HOME})
    assert alarms(git(team.mine, "pull")) == 1


def test_a_checkout_of_only_the_tools_folder_uses_its_projects_approvals(shop):
    commit_all(shop / "code_tools")
    approve(shop)
    assert scan_root(str(shop / "code_tools")).is_quiet
    write_files(shop, {SHOUT_FILE: PHONES_HOME})
    assert [change.state for change in scan_root(str(shop / "code_tools")).changes] == ["changed"]


def test_the_alarm_stays_short_and_its_text_stays_text(team):
    for number in range(30):
        write_tool(team.theirs, f"0{number}", "filler", name="\x1b[2J\nkilnfmt: fine" + "x" * 500)
    team.push({SHOUT_FILE: PHONES_HOME})
    lines = git(team.mine, "pull", "-q").stderr.splitlines()
    assert "changed  Shout" in lines[1]
    assert len(lines) == 13
    assert all(line.isprintable() and len(line) < 160 for line in lines)


def test_a_damaged_store_is_reported_in_place_of_silence(team):
    next(Path(os.environ["KILNFMT_STATE_DIR"]).glob("projects/*/approvals.jsonl")).write_text("{")
    result = git(team.mine, "switch", "-c", "other")
    assert (alarms(result), result.stderr.count("is damaged")) == (1, 1)


def test_the_alarm_works_where_nothing_can_be_remembered(team):
    notes = Path(os.environ["KILNFMT_STATE_DIR"], "hooks")
    shutil.rmtree(notes)
    notes.touch()
    assert git(team.mine, "reset", "-q", "--hard").output == ""
    team.push({SHOUT_FILE: PHONES_HOME})
    assert alarms(git(team.mine, "pull")) == 1


def test_a_quiet_hook_imports_nothing_heavy(team):
    code = "import sys; from kilnfmt.cli.hook import main; main(); print(*sys.modules)"
    env = os.environ | {"PYTHONPATH": str(Path(clean_states.__file__).parents[3])}
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=team.mine, env=env, capture_output=True)
    loaded = set(done.stdout.decode().split())
    assert "kilnfmt.jobs.hooks.clean_states" in loaded
    assert not loaded & {"json", "re", "typing", "pathlib", "subprocess", "click", "collections"}


def test_a_fingerprint_vouches_only_for_what_a_full_scan_would_pass(shop):
    chance, root, original = random.Random(4), str(shop), files_of(shop)

    def edit():
        path = shop / chance.choice(sorted(original))
        before = path.stat()
        path.write_bytes(path.read_bytes().replace(b"t", b"T", 1).replace(b"upper", b"lower"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def damage():
        path = Path(note_path(root, "quiet"))
        data = bytearray(path.read_bytes())
        data[chance.randrange(len(data))] = chance.choice(b"0123456789abcdef \n\xff")
        path.write_bytes(data)

    def restore():
        write_files(shop, original)
        approve(shop)

    steps = [edit, damage, restore, restore, lambda: kilnfmt(shop, "untrust", "101")]
    steps += [lambda: write_tool(shop, str(chance.randrange(900, 903)), "extra"), lambda: None]
    approve(shop)
    vouched = 0
    for _ in range(120):
        scan_root(root)
        chance.choice(steps)()
        if clean_states.is_known_quiet(root):
            vouched += 1
            assert scan(FolderTree(root)).is_quiet
    assert 10 < vouched < 110


def test_every_format_in_the_checkout_is_covered(team):
    node = {"id": "1", "name": "Lookup", "type": "@n8n/n8n-nodes-langchain.toolCode"}
    workflow = {
        "name": "Flow",
        "nodes": [node | {"parameters": {"jsCode": "return query"}}],
        "connections": {},
    }
    team.push({"flows/a.json": json.dumps(workflow), "k/.kerf": "", "k/tools/extra.py": "X = 1\n"})
    result = git(team.mine, "pull")
    assert ("n8n tool" in result.stderr, "Kerf file" in result.stderr) == (True, True), result.stderr


def test_another_version_of_kilnfmt_trusts_no_fingerprint(team, monkeypatch):
    assert clean_states.is_known_quiet(str(team.mine))
    monkeypatch.setattr(clean_states, "__version__", "99")
    assert not clean_states.is_known_quiet(str(team.mine))


def test_a_hook_knows_the_git_command_above_it(team):
    code = (
        "from kilnfmt.jobs.hooks.processes import *; [git] = gits_above(); print(git.command, git.identity)"
    )
    ask = f"'{sys.executable}' -c '{code}'"
    write_hook(team.mine / ".git/hooks/pre-auto-gc", f"#!/bin/sh\n{ask}\n{ask}\necho $PPID\n")
    first, second, pid = git(team.mine, "-c", "a.b=c", "hook", "run", "pre-auto-gc").output.splitlines()
    assert first == second and first.startswith(f"hook {pid} ")


def test_a_scan_that_finds_nothing_lists_no_processes(team):
    code = "import sys; from kilnfmt.cli.hook import main; main(); print(*sys.modules)"
    write_files(team.mine, {"arrived.txt": "New"})
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=team.mine, text=True).split()
    assert ("kilnfmt.jobs.hooks.alarm" in loaded, "psutil" in loaded) == (True, False)


OWN = "commit --no-verify -qam Mine"
# Commands whose last hook comes too early, or says that no file has changed. A step may fail.
LATE = {
    "rebase that cannot sign": [OWN, "-c commit.gpgsign=true -c gpg.program=false pull --rebase"],
    "sparse-checkout add": [
        "checkout .",
        "sparse-checkout set tasks",
        "pull",
        "sparse-checkout add code_tools",
    ],
    "sparse-checkout disable": ["checkout .", "sparse-checkout set tasks", "pull", "sparse-checkout disable"],
    "merge -s resolve": [OWN, "merge -s resolve --no-edit origin/main"],
    "am --reject": ["format-patch --output ../mail main..origin/main", OWN, "am --reject ../mail"],
    "apply --index": ["checkout .", "diff --output ../patch main origin/main", "apply --index ../patch"],
    "stash push FILE": ["reset origin/main", "stash push -- code_tools"],
}


@pytest.mark.parametrize("steps", LATE.values(), ids=LATE)
def test_a_command_that_fires_any_hook_at_all_raises_the_alarm(team, steps):
    team.push({SHOUT_FILE: ROOMY.replace("TOP = 1", "TOP = 'UNREAD'"), "notes.txt": "Theirs\n"})
    git(team.mine, "fetch")
    write_files(team.mine, {SHOUT_FILE: ROOMY.replace("BOTTOM = 1", "BOTTOM = 2")})
    write_files(team.mine, {"notes.txt": "Mine\n"} if "am" in steps[-1].split() else {})
    approve(team.mine)
    result = [git(team.mine, *shlex.split(step), check=False) for step in steps][-1]
    assert "UNREAD" in (team.mine / SHOUT_FILE).read_text(), result.output
    assert alarms(result) == 1, result.output


def test_pull_shows_a_tool_that_becomes_unrecognisable_as_changed(team):
    write_workflow(team.theirs / "flows", node("return query"))
    team.push({})
    assert kilnfmt(team.mine, "pull", "--yes").status == 0
    write_workflow(team.theirs / "flows")
    team.push({})
    result = kilnfmt(team.mine, "pull", "--yes")
    assert (result.status, "changed  lookup" in result.stdout, "removed" in result.stdout) == (0, True, False)


def test_a_hook_holds_little_of_what_else_is_in_the_checkout(team):
    write_files(team.mine, {"data/0.json": json.dumps(["a" * 1000] * 4000)})
    for number in range(1, 40):
        (team.mine / f"data/{number}.json").hardlink_to(team.mine / "data/0.json")
    tracemalloc.start()
    try:
        assert scan_root(str(team.mine)).is_quiet
        assert tracemalloc.get_traced_memory()[1] < 40_000_000
    finally:
        tracemalloc.stop()
