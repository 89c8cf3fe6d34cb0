import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from hashlib import sha256
from itertools import count
from pathlib import Path

import pytest

from kilnfmt.formats.discovery import open_path
from kilnfmt.trust.status import Status
from kilnfmt.trust.store import SHOWN, Store, stores_within
from tests.support.commands import KILNFMT, kilnfmt, kilnfmt_process, states
from tests.support.programs import require
from tests.support.projects import files_of, write_files, write_tool

SHOUT = ("code_tool", "101")
CHANGE = {"code_tools/101 - Shout/tool.py": "def run(text: str) -> str:\n    return text\n"}


def status_of(root):
    return Status(open_path(root).projects[0])


def store_folder(root):
    return Path(status_of(root).store.folder)


def trust(root):
    return kilnfmt(root, "trust", "--all", "--yes")


@pytest.mark.slow
def test_twenty_trust_commands_at_once_lose_no_approval(tmp_path):
    ids = [str(number) for number in range(200, 220)]
    for id in ids:
        write_tool(tmp_path, id, f"tool_{id}")
    processes = [
        subprocess.Popen([*KILNFMT, "trust", "--yes", id], cwd=tmp_path, stdout=subprocess.DEVNULL)
        for id in ids
    ]
    assert [process.wait() for process in processes] == [0] * 20
    status = status_of(tmp_path)
    assert [entry.state for entry in status.items] == ["trusted"] * 20
    assert all(entry.approved_version for entry in status.items)


def is_killed_at(line, action):
    """Do `action` in a child process that is killed once the store's code has run this many lines."""
    lines = count()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.endswith(("store.py", "writing.py")):
            return None
        if next(lines) == line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    if not (child := os.fork()):
        try:
            sys.settrace(trace)
            action()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("job", ["approve", "revoke"])
def test_a_kill_at_any_line_leaves_the_store_as_before_or_as_after(tmp_path, job):
    root = write_tool(tmp_path, "101", "shout").parents[1]
    trust(root)
    status, folder, seen = status_of(write_files(root, CHANGE)), store_folder(root), set()
    before, store = files_of(folder), status.store
    jobs = {
        "approve": lambda: store.approve(status.project.artifacts, SHOWN),
        "revoke": lambda: store.revoke(list(store.records)),
    }
    for line in count():
        write_files(folder, before)
        was_killed, after = is_killed_at(line, jobs[job]), status_of(root)
        (entry,) = after.items
        assert after.store.trouble is None
        assert entry.state == "new" or entry.approved_version
        seen.add(entry.state)
        if not was_killed:
            break
    assert seen == {"changed", "trusted" if job == "approve" else "new"}
    assert not list(folder.glob("*.tmp"))


def test_a_read_only_home_can_still_be_asked_but_not_told(shop):
    trust(shop)
    home = os.environ["HOME"]
    read_only = [require("bwrap"), "--dev-bind", "/", "/", "--ro-bind", home, home, *KILNFMT]
    assert subprocess.run([*read_only, "status"], cwd=shop).returncode == 0
    write_files(shop, CHANGE)
    done = subprocess.run([*read_only, "trust", "--yes"], cwd=shop, capture_output=True, text=True)
    assert (done.returncode, "Approved" in done.stdout) == (2, False)
    assert "Read-only file system" in done.stderr and "KILNFMT_STATE_DIR" in done.stderr


def test_a_disk_that_fills_up_costs_no_earlier_approval(shop):
    trust(shop)
    before = files_of(store_folder(shop))
    result = kilnfmt_process(
        write_files(shop, CHANGE),
        *("trust", "--yes"),
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)),
    )
    assert (result.status, "free space" in result.stderr, "Approved" in result.stdout) == (2, True, False)
    assert files_of(store_folder(shop)) == before


def test_a_damaged_store_trusts_nothing_says_so_and_is_kept(shop):
    trust(shop)
    path = store_folder(shop) / "approvals.jsonl"
    path.write_bytes(damaged := path.read_bytes()[:-9])
    result = kilnfmt(shop, "status")
    assert (result.status, "is damaged" in result.stderr, set(states(shop).values())) == (1, True, {"new"})
    assert trust(shop).status == kilnfmt(shop, "status").status == 0
    assert [kept.read_bytes() for kept in path.parent.glob("approvals.jsonl.damaged-*")] == [damaged]


def test_no_damage_makes_the_store_say_anything_new(shop):
    trust(shop)
    project, folder, chance = status_of(shop).project, store_folder(shop), random.Random(8)
    original, records, troubles = files_of(folder), Store(project).records, 0
    versions = {record.digests[0]: Store(project).version(record.digests[0]) for record in records.values()}
    for _ in range(400):
        name = chance.choice(["approvals.jsonl", "versions.jsonl"])
        data = bytearray(original[name])
        at = chance.randrange(chance.choice([20, len(data)]))
        data[at : at + chance.choice([0, 1, 1, 9999])] = chance.choice(
            [b"", b"0", b'"', b"[", b"\n", b"\xff"]
        )
        write_files(folder, original | {name: bytes(data)})
        store = Store(project)
        assert store.records == ({} if store.trouble else records)
        assert all(store.version(digest) in (None, version) for digest, version in versions.items())
        assert stores_within(shop).keys() <= {folder.name}
        troubles += bool(store.trouble)
    assert troubles > 100


def test_lost_text_keeps_the_approvals_and_shows_the_whole_tool(shop):
    trust(shop)
    (store_folder(shop) / "versions.jsonl").write_bytes(b"\0")
    assert kilnfmt(shop, "status").status == 0
    assert "+def run" in kilnfmt(write_files(shop, CHANGE), "diff").stdout


def test_a_store_from_a_newer_kilnfmt_is_neither_believed_nor_overwritten(shop):
    trust(shop)
    path = store_folder(shop) / "approvals.jsonl"
    path.write_bytes(path.read_bytes().replace(b'"version": 2', b'"version": 3'))
    before, result = files_of(path.parent), trust(shop)
    assert (result.status, "upgrade kilnfmt" in result.stderr, states(shop)[SHOUT]) == (2, True, "new")
    assert files_of(path.parent) == before


def test_a_version_1_store_still_opens(tmp_path):
    """The fixture is frozen. If this fails, every user's approvals would be lost by an upgrade."""
    fixture = Path(__file__).parent / "store_v1"
    root = write_files(tmp_path.resolve(), json.loads((fixture / "project.json").read_bytes()))
    name = f"kiln-{sha256(os.fsencode(root)).hexdigest()[:32]}"
    shutil.copytree(fixture, Path(os.environ["KILNFMT_STATE_DIR"], "projects", name))
    assert list(states(root).values()) == ["trusted"] * 6
    assert "-    return text.upper()" in kilnfmt(write_files(root, CHANGE), "diff").stdout
    assert trust(root).status == 0
    assert list(states(root).values()) == ["trusted"] * 6
