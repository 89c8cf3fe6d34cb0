"""`check` finds a secret in the files that kilnfmt itself has written, and quotes none."""

import json

import pytest

from kilnfmt import check_tools
from tests.support.commands import commit_all, git, kilnfmt
from tests.support.other_hosts import write_kerf
from tests.support.projects import write_files, write_server, write_tool

pytestmark = pytest.mark.slow

KEY = "Zq7Xk29fA1b2C3d4"
SNAPSHOT = {"version": 1, "arguments": {}, "calls": [], "result": json.dumps({"access_token": KEY})}
FILES = {
    "code_tools/1 - Shout/a.snapshot.json": SNAPSHOT,
    "external_tool_servers/9 - Depot/tools.pin.json": {
        "version": 1,
        "instructions": f"token={KEY}",
        "tools": [],
    },
    "kilnfmt-sources.json": {"version": 1, "items": {"a": {"texts": {".env": f"SHOP={KEY}\n"}}}},
}


def secrets(root):
    return [(finding.path, finding.line) for finding in check_tools(root) if finding.rule == "secret"]


@pytest.mark.parametrize("path", FILES)
def test_one_in_a_stored_file_is_reported_and_stops_its_commit(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    write_tool(tmp_path, "1", "shout")
    write_server(tmp_path, "9", "Depot", command="depot", args=[])
    commit_all(tmp_path)
    assert "all is well" in kilnfmt(tmp_path, "check").stdout
    write_files(tmp_path, {path: "\n" + json.dumps(FILES[path])})
    result = kilnfmt(tmp_path, "check")
    assert secrets(tmp_path) == [(path, 2)] and "[secret]" in result.stdout and KEY not in result.output
    git(tmp_path, "add", "-A")
    assert kilnfmt(tmp_path, "check", "--staged").status == 1


def test_a_snapshot_on_the_shelf_and_an_env_file_count_unless_git_ignores_that(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_kerf(tmp_path)
    snapshot = "snapshots/kerf/a/a.snapshot.json"
    write_files(
        tmp_path, {snapshot: json.dumps(SNAPSHOT), "tools/.env": f"SHOP_KEY={KEY}\n", ".gitignore": ".env"}
    )
    commit_all(tmp_path)
    assert secrets(tmp_path) == [(snapshot, 1)] and ".env" not in kilnfmt(tmp_path, "check").stdout
    write_files(tmp_path, {".gitignore": ""})
    assert "tools/.env:1" in kilnfmt(tmp_path, "check").stdout


def test_no_finding_quotes_a_secret_on_its_line(tmp_path):
    lines = [
        f'    return missing(password="{KEY}", token="{KEY[::-1]}"){" " * n}# {"a" * n}' for n in (0, 200)
    ]
    write_tool(tmp_path, "1", "shout", "def run(text):\n" + "\n".join(lines) + "\n")
    text = kilnfmt(tmp_path, "check").stdout
    assert "F821" in text and text.count("[secret]") == 4 and KEY[:6] not in text and KEY[:-7:-1] not in text


def test_no_finding_quotes_a_secret_from_the_schema_of_a_callee(tmp_path):
    token = "ghp_" + KEY * 2 + "abcd"
    parameters = {"type": "object", "properties": {"text": {"type": "string", "enum": [token]}}}
    write_tool(tmp_path, "1", "shout", parameters=parameters)
    code = "from kiln import tools\n\n\ndef run(text):\n    return tools.shout(text='other')\n"
    write_tool(tmp_path, "2", "relay", code, calls=["1"])
    text = kilnfmt(tmp_path, "check").stdout
    assert "[wrong-argument]" in text and KEY not in text
