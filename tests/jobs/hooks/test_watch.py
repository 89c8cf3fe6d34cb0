import os
import queue
import shutil
import signal
import subprocess
from contextlib import contextmanager
from threading import Thread

import pygit2
import pytest

from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.hooks import watch
from tests.support.commands import KILNFMT, kilnfmt
from tests.support.projects import edit_json, write_files, write_tool
from tests.support.team import GREET_FILE, PHONES_HOME, SHOUT_FILE, approve

pytestmark = pytest.mark.slow

# Well under the interval at which `watch` reads everything anyway, so only a file event can meet it.
PATIENCE = 30


@contextmanager
def watching(root, *options):
    """Yields a function that returns the output up to a line with the given text."""
    write_files(root, {GREET_FILE: "# Unapproved, so that the first alarm tells when the watch has begun.\n"})
    process = subprocess.Popen(
        [*KILNFMT, "watch", *options],
        cwd=root,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    lines = queue.Queue()
    Thread(target=lambda: [lines.put(line) for line in process.stdout], daemon=True).start()

    def until(text):
        seen = [lines.get(timeout=PATIENCE)]
        while text not in seen[-1]:
            seen.append(lines.get(timeout=PATIENCE))
        return "".join(seen)

    try:
        until("Greet")
        approve(root)
        until("all is well again")
        yield until
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
    finally:
        process.kill()


@pytest.mark.parametrize("options", [(), ("--poll",)], ids=["events", "polling"])
def test_a_libgit2_sync_raises_the_alarm(team, options):
    team.push({SHOUT_FILE: PHONES_HOME})
    with watching(team.mine, *options) as until:
        repository = pygit2.Repository(team.mine)
        repository.remotes["origin"].fetch()
        repository.reset(repository.revparse_single("origin/main").id, pygit2.enums.ResetMode.HARD)
        assert "changed  Shout" in until("gains: network")


def test_it_follows_new_folders_links_withdrawals_and_a_fresh_clone(shop, tmp_path):
    with watching(shop) as until:
        folder = write_tool(shop / "nested", "900", "later")
        until("Later")
        approve(shop)
        until("all is well again")
        write_files(tmp_path, {"outside.py": (folder / "tool.py").read_bytes()})
        (folder / "link").symlink_to(tmp_path / "outside.py")
        os.replace(folder / "link", folder / "tool.py")
        kilnfmt(shop, "untrust", "103")
        assert "1 change" in until("Stock")
        write_files(tmp_path, {"outside.py": PHONES_HOME})
        until("changed  Later")
        shop.rename(tmp_path / "old")
        until("does not exist")
        write_files(shutil.copytree(tmp_path / "old", shop), {SHOUT_FILE: PHONES_HOME})
        until("changed  Shout")


def test_the_notification_gets_the_alarm_as_data(shop):
    with watching(shop, "--notify", 'cat; echo "$KILNFMT_ALARM" | sed "s/^/env: /"') as until:
        edit_json(shop / "code_tools/101 - Shout/code_tool.kiln", name="$(touch ran)", timeout_seconds=5)
        assert until("env:   changed  $(touch ran)").count("$(touch ran)") == 3
    assert not (shop / "ran").exists()


def test_an_alarm_is_not_repeated_until_something_else_needs_approval(shop, monkeypatch):
    def scans(root, poll, stop):
        for files in ({}, {SHOUT_FILE: "A = 1\n"}, {"notes.txt": "x"}, {SHOUT_FILE: "A = 2\n"}):
            yield watch._scan(watch._TracedTree(str(write_files(shop, files))))

    approve(shop)
    monkeypatch.setattr(watch, "_scans", scans)
    codes = [alarm.changes[0].artifact.sources[0].text for alarm in watch.alarms(str(shop))]
    assert codes == ["A = 1\n", "A = 2\n"]


def test_run_files_are_not_watched(shop):
    write_files(shop, {f"tasks/400 - Help/runs/{n}/task_run.kiln": "{}" for n in range(3)})
    tree = watch._TracedTree(str(shop))
    watch._scan(tree)
    assert str(shop / "code_tools/101 - Shout") in tree.folders
    assert not [folder for folder in tree.folders if "/runs" in folder]


def test_a_failed_notification_is_reported():
    with pytest.raises(KilnfmtError, match="exit status 3"):
        watch.notify("exit 3", "alarm")


def test_a_folder_with_no_project_is_refused(tmp_path):
    result = kilnfmt(tmp_path, "watch")
    assert (result.status, "no project found" in result.stderr) == (2, True)
