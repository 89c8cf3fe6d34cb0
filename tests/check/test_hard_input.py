"""Damaged and pathological files: no traceback, no stall, and never a pass or an approval."""

import random
import resource
import socket

import pytest

from kilnfmt import limits
from kilnfmt.check.checkers import session as session
from kilnfmt.check.engine import check
from kilnfmt.formats.discovery import open_path
from kilnfmt.formats.kiln.rules import calls as kiln_calls
from kilnfmt.formats.registry import FORMATS
from tests.support.commands import errors, findings, kilnfmt, kilnfmt_process
from tests.support.damage import mutated
from tests.support.many import check_each
from tests.support.projects import SHOUT, files_of, schema, shop_project, write_files, write_tool

pytestmark = pytest.mark.slow

BROKEN = "def run(text: str) -> str:\n    return text - 1\n"


def what_runs(root):
    artifacts = [artifact for project in open_path(root).projects for artifact in project.artifacts]
    return {a.path: (a.behaviour, [s.text.replace("\r\n", "\n") for s in a.sources]) for a in artifacts}


def test_fuzzed_projects_are_checked_listed_and_never_wrongly_trusted(tmp_path):
    roots = [shop_project(tmp_path / str(seed)) for seed in range(80)]
    assert kilnfmt(tmp_path, "trust", "--all", "--yes").status == 0
    sound = what_runs(roots[0])
    for seed, root in enumerate(roots):
        chance, files = random.Random(seed), files_of(root)
        write_files(
            root, {path: mutated(path, files[path], chance) for path in chance.sample(sorted(files), 3)}
        )
    assert len(check_each(tmp_path)) > 50
    for root in roots:
        now = what_runs(root)
        for artifact in kilnfmt(root, "status", "--format", "json").json["artifacts"]:
            if artifact["state"] == "trusted":
                assert not artifact["problems"]
                assert now[artifact["path"]] == sound[artifact["path"]]
    for command in (["diff"], ["list"], ["graph"], ["review", "."], ["fmt"], ["check", "--fix"]):
        assert kilnfmt(tmp_path, *command).status in (0, 1), command


def test_files_past_the_limits_fail_under_a_memory_cap_and_hide_nothing(tmp_path):
    doubling = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": {}}
    write_tool(tmp_path, "1", "bomb", parameters=schema(text={"$ref": "#/$defs/d0"}) | {"$defs": doubling})
    write_tool(tmp_path, "2", "nested", f"def run(text):\n    return {'[' * 20_000}{']' * 20_000}\n")
    write_tool(tmp_path, "3", "chained", f"def run(text):\n    return {'1 if text else ' * 900}0\n")
    write_tool(tmp_path, "4", "large", SHOUT + "x = 1\n" * 400_000)
    write_tool(tmp_path, "5", "summed", f"def run(text):\n    return text{' + 1' * 15_000}\n")
    write_tool(tmp_path, "6", "broken", BROKEN, calls=["1"])

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    found = kilnfmt_process(tmp_path, "check", "--format", "json", preexec_fn=cap).json["findings"]
    assert {f["path"].split("/")[1][0] for f in found if f["severity"] == "error"} == set("123456")
    assert [f["rule"] for f in found if "Broken/tool.py" in f["path"]] == ["mypy:operator"]


def test_a_file_on_which_mypy_stalls_fails_alone(tmp_path, monkeypatch):
    # Reading the standard library for the first time must not be taken for the stall.
    assert errors(write_tool(tmp_path, "0", "warm")) == []
    monkeypatch.setattr(limits, "CHECKER_SECONDS", 6)
    write_tool(tmp_path, "1", "before", BROKEN)
    write_tool(tmp_path, "2", "slow", f"def run(text):\n    return {'dict(a=' * 30}text{')' * 30}\n")
    write_tool(tmp_path, "3", "after", BROKEN)
    assert errors(tmp_path) == ["mypy:operator", "check-failed", "mypy:operator"]


def test_a_mypy_that_cannot_run_at_all_is_no_pass(shop, monkeypatch):
    monkeypatch.setattr(session, "_WAITING_MYPY", "import a_mypy_that_is_gone")
    result = kilnfmt(shop, "check", "--no-cache")
    assert (result.status, result.stdout) == (2, "")
    assert "mypy crashed" in result.stderr


@pytest.mark.parametrize("command", [["check"], ["show", "remote"], ["review", "."]])
def test_a_remote_reference_is_never_fetched(tmp_path, command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        write_tool(
            tmp_path,
            "1",
            "remote",
            parameters=schema(text={"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/"}),
        )
        kilnfmt(tmp_path, *command)
        assert [finding["rule"] for finding in findings(tmp_path)] == ["unusable-schema"]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_rule_that_crashes_fails_its_tool_alone(shop, monkeypatch):
    monkeypatch.setattr(kiln_calls, "violations", lambda *_: 1 / 0)
    with session.CheckSession(FORMATS, use_cache=False) as own:
        verdicts = check(open_path(shop).projects, own)
    found = {verdict.artifact.id: finding for verdict in verdicts for finding in verdict.findings}
    assert {id: (finding.rule, finding.severity) for id, finding in found.items()} == {
        "102": ("check-failed", "error"),
        "701": ("check-failed", "error"),
    }
    assert "wrong-argument" in found["102"].message
