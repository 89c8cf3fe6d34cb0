"""The library as a program uses it: from any folder, in threads, many times, and in silence."""

import contextlib
import gc
import os
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import kilnfmt
from tests.support.commands import commit_all
from tests.support.commands import kilnfmt as command
from tests.support.projects import SHOUT, write_files, write_project, write_tool
from tests.support.team import PHONES_HOME, SHOUT_FILE

# Python warns of this escape whenever it compiles the code.
NOISY = 'def run(text: str) -> str:\n    print("noise")\n    return text + "\\d"\n'


def as_json(value):
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return list(map(as_json, value))
    return value


def assert_same(values, documents):
    """Each key of each JSON object is an attribute of the value at its place."""
    assert len(values) == len(documents) > 0
    for value, document in zip(values, documents, strict=True):
        for key, expected in document.items():
            if expected and isinstance(expected, list) and isinstance(expected[0], dict):
                assert_same(getattr(value, key), expected)
            elif key != "version":
                assert as_json(getattr(value, key)) == expected, key


def test_values_have_the_keys_of_the_commands_json(shop, tmp_path):
    kilnfmt.trust_tools(shop, everything=True)
    write_files(shop, {SHOUT_FILE: f'import os\n\nURL = "https://example.com"\n{PHONES_HOME}'})
    with contextlib.chdir(tmp_path):
        values = kilnfmt.check_tools("shop"), kilnfmt.trust_status("shop"), kilnfmt.review_source("shop")
    assert_same(values[0], command(tmp_path, "check", "shop", "--format", "json").json["findings"])
    assert_same(values[1], command(tmp_path, "status", "shop", "--format", "json").json["artifacts"])
    assert_same([values[2]], [command(tmp_path, "review", "shop", "--format", "json").json])
    with contextlib.chdir(shop):
        details = kilnfmt.show_tool(None, "greet")
    assert_same([details], [command(shop, "show", "greet", "--format", "json").json])
    assert details.reaches_untrusted == [SHOUT_FILE.replace("tool.py", "code_tool.kiln")]


def every_job(folder):
    root = write_project(folder / "project")
    write_tool(root, "1", "noisy", NOISY)
    commit_all(root)
    dest = write_project(folder / "dest")
    return [
        [finding.rule for finding in kilnfmt.check_tools(root)],
        len(kilnfmt.format_tools(root, dry_run=True).changed),
        [item.risk for item in kilnfmt.review_source(root).artifacts],
        [change.state for change in kilnfmt.diff_tools(root)],
        len(kilnfmt.trust_tools(root, everything=True).approved),
        kilnfmt.run_tool(root, "noisy", {"text": "a"}).output,
        [recording.trouble for recording in kilnfmt.snapshot_tool(root, "noisy", {"text": "a"})],
        [suite.passed for suite in kilnfmt.run_tests(root)],
        len(kilnfmt.export_tool(root, "noisy", to="kerf", output=folder / "kerf").paths),
        len(kilnfmt.import_tools(folder / "kerf", dest).imported),
        kilnfmt.new_tool(root, "fresh").is_approved,
        kilnfmt.migrate_tools(root, dest, tools=["fresh"]).is_done,
        kilnfmt.install_hooks(root)[-1][:9],
        kilnfmt.scan_checkout(root).is_quiet,
        kilnfmt.uninstall_hooks(root)[-1][:7],
        [node.label for node in kilnfmt.call_graph(root, tool="noisy")],
    ]


@pytest.mark.slow
def test_jobs_run_side_by_side_in_threads_and_leave_no_trace(tmp_path, capfd):
    expected = [["ruff:W605"], 0, ["low"], ["new"], 1, "a\\d", [None], [True], 3, 1, True, True]
    expected += ["Installed", True, "Removed", ["noisy"]]
    process = psutil.Process()
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        before = os.getcwd(), dict(os.environ), process.children(), threading.active_count()
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(every_job, [tmp_path / str(number) for number in range(3)]))
    assert results == [expected] * 3
    assert (os.getcwd(), dict(os.environ), process.children(), threading.active_count()) == before
    assert (capfd.readouterr(), [str(warning.message) for warning in warned]) == (("", ""), [])


def test_a_later_call_sees_later_files_and_keeps_nothing_alive(shop):
    kilnfmt.trust_tools(shop, everything=True)
    write_files(shop, {SHOUT_FILE: PHONES_HOME})
    [change] = kilnfmt.diff_tools(shop)
    assert change.gains == ("network",)
    held = weakref.ref(change.status)
    del change
    gc.collect()
    assert held() is None
    write_files(shop, {SHOUT_FILE: SHOUT})
    assert kilnfmt.diff_tools(shop) == []
    assert kilnfmt.trust_status(shop) == kilnfmt.trust_status(shop)


def test_trust_approves_the_version_that_was_shown_and_only_what_was_accepted(shop):
    def choose(changes):
        write_files(shop, {SHOUT_FILE: PHONES_HOME})
        yield [change for change in changes if change.id == "101"]

    approval = kilnfmt.trust_tools(shop, "101", "103", choose=choose)
    assert ({change.id for change in approval.approved}, [c.id for c in approval.left]) == ({"101"}, ["103"])
    assert kilnfmt.show_tool(shop, "101").state == "changed"
    with pytest.raises(kilnfmt.UnknownDigest):
        kilnfmt.trust_tools(shop, digests=[approval.approved[0].digest])


def test_an_empty_list_of_digests_approves_nothing(shop):
    assert kilnfmt.trust_tools(shop, digests=[]).approved == []
    assert {item.state for item in kilnfmt.trust_status(shop)} == {"new"}


def test_a_path_inside_a_project_narrows_what_is_approved_and_withdrawn(shop):
    folder = shop / "code_tools/103 - Stock"
    assert [change.id for change in kilnfmt.trust_tools(folder, everything=True).approved] == ["103"]
    kilnfmt.trust_tools(shop, everything=True)
    assert [item.id for item in kilnfmt.untrust_tools(folder, everything=True)] == ["103"]
    assert [change.id for change in kilnfmt.diff_tools(shop)] == ["103"]


def test_writing_need_not_approve(shop):
    kilnfmt.trust_tools(shop, everything=True)
    made = kilnfmt.new_tool(shop, "fresh", approve=False)
    edited = kilnfmt.edit_tool(
        shop, "101", editor=lambda paths: paths[0].write_text(PHONES_HOME), approve=False
    )
    assert (made.is_approved, edited.is_approved, (made.folder / "tool.py").exists()) == (False, False, True)
    states = sorted((change.function_name, change.state) for change in kilnfmt.diff_tools(shop))
    assert states == [("fresh", "new"), ("fresh", "new"), ("shout", "changed")]


def test_a_pull_that_is_declined_changes_nothing_and_one_that_is_not_prints_nothing(team, capfd):
    team.push({SHOUT_FILE: PHONES_HOME})
    capfd.readouterr()
    assert kilnfmt.pull_changes(team.mine, confirm=lambda _: False).state == "declined"
    assert (team.mine / SHOUT_FILE).read_text() != PHONES_HOME
    pull = kilnfmt.pull_changes(team.mine, confirm=lambda incoming: incoming.changes[0].gains == ("network",))
    assert (pull, capfd.readouterr()) == (("origin/main", "pulled", 1), ("", ""))


def test_a_watch_in_a_thread_can_be_stopped(shop):
    stop = threading.Event()
    alarms = kilnfmt.watch_folder(shop, stop=stop)
    with ThreadPoolExecutor(1) as pool:
        assert not pool.submit(next, alarms).result().is_quiet
        rest = pool.submit(list, alarms)
        stop.set()
        assert rest.result() == []


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda root: kilnfmt.run_tool(root, "shout", {"text": {1}}), "not JSON"),
        (lambda root: kilnfmt.check_tools(root, options={"n8n-profile": "x"}), "stock or sandbox"),
        (lambda root: kilnfmt.check_tools(root, staged=True, fix=True), "working copy"),
        (lambda root: kilnfmt.untrust_tools(root), "name some tools"),
        (lambda root: kilnfmt.trust_tools(root), "everything=True"),
        (lambda root: kilnfmt.trust_tools(root, digests=["ab"]), "at least 32"),
        (lambda root: kilnfmt.trust_status(root / "nowhere"), "does not exist"),
    ],
)
def test_a_wrong_call_raises_an_error_that_says_what_to_do(shop, call, words):
    with pytest.raises(kilnfmt.KilnfmtError, match=words):
        call(shop)
