"""`new --server`: an entry that Kiln starts in any clone, and that holds no secret."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import kilnfmt
from tests.support.commands import errors, git, kilnfmt_process
from tests.support.commands import kilnfmt as command
from tests.support.oracle import kiln_project
from tests.support.projects import edit_json, files_of, write_files, write_project

# It answers a call with the folder that it was started from, and leaves a mark there.
SERVER = """\
import json
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
(HERE / "started").touch()
for request in map(json.loads, sys.stdin):
    result = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "serverInfo": {"name": "depot", "version": "1"},
        "tools": [{"name": "where", "inputSchema": {"type": "object", "properties": {}}}],
        "content": [{"type": "text", "text": str(HERE)}],
    }
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
KEY = "q7Zp4" + "Lm9Xc2Vb8Nr5Tk1"


@pytest.fixture
def root():
    root = Path.home() / "team"
    write_project(root)
    git(root, "init")
    return write_files(root, {"servers/x.py": SERVER})


def entry_file(root):
    (path,) = root.glob("external_tool_servers/*/*.kiln")
    return path


def made(root, server, *flags, cwd=""):
    result = command(root / cwd, "new", "Depot", "--server", server, *flags)
    assert result.status == 0, result.output
    return json.loads(entry_file(root).read_text())["properties"]


def list_in_kiln(*roots):
    settings = {"projects": [str(root / "project.kiln") for root in roots], "user_id": "me"}
    write_files(Path.home(), {".kiln_ai/settings.yaml": yaml.dump(settings)})


def launch(properties):
    return subprocess.run(
        [properties["command"], *properties["args"]],
        env=os.environ | properties["env_vars"],
        input="",
        capture_output=True,
        text=True,
    )


def where_kiln_starts_it(root):
    from kiln_ai.tools.mcp_server_tool import MCPServerTool
    from kiln_ai.tools.mcp_session_manager import mcp_session_scope

    async def call():
        async with mcp_session_scope():
            return await MCPServerTool(kiln_project(root).external_tool_servers()[0], "where").run()

    return Path(asyncio.run(call()).output)


@pytest.mark.kiln
@pytest.mark.parametrize("server", ["python3 servers/x.py", "python3 -m servers.x"])
def test_kiln_starts_the_script_of_a_teammates_clone(root, server, tmp_path, monkeypatch):
    made(root, server)
    assert where_kiln_starts_it(root) == root
    monkeypatch.setenv("HOME", str(tmp_path))
    clone = shutil.copytree(root, tmp_path / "Kiln Projects/.git-projects/100 - Project")
    list_in_kiln(clone)
    assert where_kiln_starts_it(clone) == clone


@pytest.mark.kiln
def test_the_guard_and_run_start_the_clone_that_was_approved(root, tmp_path, monkeypatch):
    from kilnfmt.formats.kiln.guard import _entries

    made(root, "python3 servers/x.py", "--yes")
    list_in_kiln(shutil.copytree(root, tmp_path / "unread"))
    for entry in _entries():
        monkeypatch.setattr(entry.owner, entry.name, getattr(entry.owner, entry.name))
    kilnfmt.guard()
    assert where_kiln_starts_it(root) == root
    assert command(root, "run", "Depot:where").stdout.strip() == str(root)


@pytest.mark.kiln
@pytest.mark.parametrize("server", ["MODE=1 python3 servers/x.py", "https://mcp.example.com/mcp"])
def test_kiln_saves_the_entry_byte_for_byte(root, server):
    made(root, server, "--secret", "Token", "--description", "Café")
    written = entry_file(root).read_bytes()
    (entry,) = kiln_project(root).external_tool_servers()
    entry.path = None
    entry.parent = kiln_project(root)
    entry.save_to_file()
    assert entry_file(root).read_bytes() == written


@pytest.mark.parametrize(
    "name", ["plain", "it's: #1 - a", "long name " * 12 + "x", 'Zoë "é" 项目 ' * 12 + "x"]
)
def test_the_launcher_reads_any_path_as_kiln_writes_it(root, name, tmp_path):
    properties = made(root, "python3 servers/x.py")
    assert " ".join(properties["args"]).split() == properties["args"], "the app splits at spaces"
    other = write_files(tmp_path / "other", {"project.kiln": '{"id": "1000"}'})
    clone = shutil.copytree(root, tmp_path / name)
    list_in_kiln(tmp_path / "gone", other, clone)
    assert launch(properties).returncode == 0
    assert (clone / "started").exists() and not (root / "started").exists()


def test_a_project_that_kiln_does_not_know_gets_the_next_step(root, tmp_path):
    properties = made(root, "python3 servers/x.py")
    shutil.move(root, tmp_path / "moved")
    assert "Kiln has no project 100: import it" in launch(properties).stderr


@pytest.mark.parametrize(
    ("cwd", "server", "words", "search"),
    [
        ("servers", "python3 x.py --data=.", "python3 servers/x.py --data=servers", None),
        ("", "python3 $HOME/team/servers/x.py", "python3 servers/x.py", None),
        ("servers", "python3 -m x", "python3 -m x", "./servers"),
        ("", "uv run servers/x.py", "uv run servers/x.py", None),
    ],
)
def test_the_script_is_named_from_the_project_and_needs_approval(root, cwd, server, words, search):
    properties = made(root, server, cwd=cwd)
    assert (properties["args"][3:], properties["env_vars"].get("PYTHONPATH")) == (words.split(), search)
    assert str(Path.home()) not in entry_file(root).read_text()
    assert [item.name for item in kilnfmt.trust_status(root) if item.state == "new"] == [
        "Depot",
        "servers/x.py",
    ]
    assert command(root, "pin", "Depot").status == 1
    assert not (root / "started").exists()


def test_code_to_which_an_altered_launcher_leads_needs_approval(root):
    properties = made(root, "python3 servers/x.py")
    write_files(root, {"deep/down/servers/x.py": SERVER})
    properties["env_vars"] |= {"KILNFMT_PROJECT_ID": "7", "KILNFMT_PROJECT_FOLDER": "~/team/deep/down"}
    edit_json(entry_file(root), properties=properties)
    assert "deep/down/servers/x.py" in [item.name for item in kilnfmt.trust_status(root)]
    assert "server-path" in str(errors(root))
    assert "is unaltered" in command(root, "diff").stdout
    properties["env_vars"]["KILNFMT_LAUNCHER"] += "; print(1)"
    edit_json(entry_file(root), properties=properties)
    assert "is unaltered" not in command(root, "diff").stdout
    assert "code on the command line" in command(root, "review", ".").stdout


def test_a_command_that_needs_no_file_of_the_project_is_written_as_it_is(root):
    properties = made(root, "npx -y servers@1.2.0 --max-tokens 500")
    assert [properties["command"], *properties["args"]] == [
        "npx",
        "-y",
        "servers@1.2.0",
        "--max-tokens",
        "500",
    ]
    assert properties["env_vars"] == {}


@pytest.mark.slow
def test_a_path_in_the_home_folder_is_named_from_kilns_folder(root):
    write_files(Path.home(), {"gated/servers/x.py": SERVER})
    assert made(root, f"{sys.executable} ~/gated/servers/x.py", "--yes")["args"] == [
        "../../../gated/servers/x.py"
    ]
    assert command(root, "run", "Depot:where").stdout.strip() == str(Path.home() / "gated")


def test_a_secret_variable_is_saved_by_name(root):
    result = command(root, "new", "Depot", "--server", f"API_KEY={KEY} DB=$DB MODE=fast depot", "--yes")
    properties = json.loads(entry_file(root).read_text())["properties"]
    assert (properties["secret_env_var_keys"], properties["env_vars"]) == (
        ["API_KEY", "DB"],
        {"MODE": "fast"},
    )
    assert KEY not in result.output + entry_file(root).read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([f"depot --api-key {KEY}"], "a secret"),
        ([f"depot --token={KEY}"], "a secret"),
        ([f"depot postgres://app:{KEY}@db/shop"], "a secret"),
        ([f"docker run -e TOKEN={KEY} depot"], "a secret"),
        ([f"npx mcp-remote https://a.example --header 'Authorization: Bearer {KEY}'"], "a secret"),
        ([f"https://a.example/mcp?x=1&key={KEY}"], "a secret"),
        ([f"https://a.example/s/{KEY}/mcp"], "a secret"),
        ([f"https://me:{KEY}@a.example/mcp"], "a secret"),
        (["https://a.example/mcp?token=letmein"], "a secret"),
        (["depot postgres://me:pw@db/shop"], "a secret"),
        (["https://a.example/mcp --verbose"], "has a space"),
        (["depot", "--secret", f"TOKEN={KEY}"], "name alone"),
        (["depot", "--secret", KEY], "name alone"),
        (["depot", "--description", f"token={KEY}"], "a secret"),
        ([f"depot '{KEY}"], "not closed"),
        (["depot --token $TOKEN"], "no shell"),
        (["cd servers && python3 x.py"], "no shell"),
        (["python3 servers/y.py"], "servers/y.py"),
        (["ftp://a.example"], "http://"),
        ([" "], "no command"),
    ],
)
def test_what_is_refused_is_neither_written_nor_repeated(root, arguments, cause):
    before = files_of(root)
    result = command(root, "new", "Depot", "--server", *arguments)
    assert result.status == 2 and cause in result.stderr
    assert KEY not in result.output and files_of(root) == before


def test_a_name_that_is_taken_is_refused(root):
    kilnfmt.new_server(root, "Depot", "depot")
    with pytest.raises(kilnfmt.KilnfmtError, match="already a server Depot"):
        kilnfmt.new_server(root, "depot", "https://a.example")


@pytest.mark.slow
@pytest.mark.parametrize(("answers", "is_pinned"), [("y\ny\n", True), ("y\nn\n", False), ("n\ny\n", False)])
def test_it_starts_only_once_approved_and_asked_for(root, answers, is_pinned):
    result = kilnfmt_process(root, "new", "Depot", "--server", "python3 servers/x.py", answers=answers)
    assert result.status == 0, result.output
    assert (root / "started").exists() == entry_file(root).with_name("tools.pin.json").exists() == is_pinned
