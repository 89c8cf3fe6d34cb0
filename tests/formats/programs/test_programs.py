"""The programs in a checkout that MCP server entries start."""

import json

import pytest

from tests.support.commands import commit_all, findings, kilnfmt, states
from tests.support.other_hosts import write_kerf
from tests.support.projects import files_of, write_files, write_project, write_server
from tests.support.received import zipped
from tests.support.team import approve

CODE = {
    "servers/extra.py": "import helper\nfrom lib import deep\n",
    "servers/helper.py": "",
    "servers/unrelated.py": "",
    "lib/__init__.py": "",
    "lib/deep.py": "from . import deeper\n",
    "lib/deeper.py": "",
    "src/pack/__init__.py": "",
    "src/pack/__main__.py": "from .core import main\n",
    "src/pack/core.py": "",
    "bin/serve": "#!/bin/sh\n",
    "bin/plain": "print(1)\n",
    "web/index.js": "const a = require('./routes');\nimport b from './b.mjs';\n",
    "web/routes/index.js": "",
    "web/b.mjs": "",
    "data.json": "{}",
    ".venv/bin/python": "",
}
EXTRA = ["servers/extra.py", "servers/helper.py", "lib/__init__.py", "lib/deep.py", "lib/deeper.py"]
PACK = ["src/pack/__main__.py", "src/pack/__init__.py", "src/pack/core.py"]
# A command line, and the files whose change must be noticed.
STARTS = [
    (["python3", "-u", "servers/extra.py", "data.json"], EXTRA),
    (["python", "ROOT/servers/extra.py"], EXTRA),
    (["py", ".\\Servers\\extra.py"], EXTRA),
    ([".venv/bin/python", "-m", "servers.extra"], [name for name in EXTRA if name != "servers/helper.py"]),
    (["uv", "--directory", "servers", "run", "extra.py"], EXTRA),
    (["sh", "-c", "cd servers && exec python extra.py"], EXTRA),
    (["python", "-um", "pack"], PACK),
    (["python", "-mpack.core"], PACK[1:]),
    (["python", "src/pack"], PACK),
    (["./bin/serve"], ["bin/serve"]),
    (["env", "A=1", "bin/serve"], ["bin/serve"]),
    (["python", "bin/plain"], ["bin/plain"]),
    (["node", "web"], ["web/index.js", "web/routes/index.js", "web/b.mjs"]),
    (["npx", "some-server", "data.json", "servers", "../outside.py", "/etc/passwd"], []),
]


def add_server(project, root, words, **properties):
    command, *args = (word.replace("ROOT", str(root)) for word in words)
    write_server(write_project(project), "9", "Extra", command=command, args=args, **properties)


@pytest.mark.parametrize(("words", "watched"), STARTS, ids=[" ".join(words) for words, _ in STARTS])
def test_exactly_the_code_that_a_command_starts_is_watched(tmp_path, words, watched):
    root = write_files(tmp_path / "repository", CODE | {"../outside.py": ""})
    add_server(root, root, words)
    approve(root)
    noticed = []
    for name, text in CODE.items():
        write_files(root, {name: text + "\n# UNREAD\n"})
        noticed += [name] * kilnfmt(root, "status").status
        write_files(root, {name: text})
    assert sorted(noticed) == sorted(watched)


def test_the_server_keeps_its_digest_and_reaches_its_program(tmp_path):
    add_server(tmp_path, tmp_path, ["python", "-m", "extra"], env_vars={"PYTHONPATH": "servers"})
    approve(tmp_path)
    server, program = kilnfmt(write_files(tmp_path, CODE), "status", "--format", "json").json["artifacts"]
    assert (server["state"], server["reaches_untrusted"]) == ("trusted", ["servers/extra.py"])
    assert (program["kind"], program["id"], program["state"]) == ("server_program", "servers/extra.py", "new")


def test_a_program_above_the_project_is_one_item_from_wherever_one_looks(tmp_path):
    add_server(tmp_path / "agents/shop", tmp_path, ["python", "servers/extra.py"])
    commit_all(write_files(tmp_path, CODE))
    approve(tmp_path / "agents/shop")
    assert states(tmp_path)["server_program", "../../servers/extra.py"] == "trusted"
    write_files(tmp_path, {"lib/deeper.py": "UNREAD = 1\n"})
    assert all("+UNREAD" in kilnfmt(folder, "diff").stdout for folder in (tmp_path, tmp_path / "agents/shop"))


def test_kerfs_servers_have_programs_too_in_the_folder_that_they_name(tmp_path):
    servers = {"mcpServers": {"a": {"command": "python", "args": ["extra.py"], "cwd": "servers"}}}
    write_kerf(write_files(tmp_path, CODE), **{"mcp.json": json.dumps(servers)})
    assert states(tmp_path)["server_program", "servers/extra.py"] == "new"


def test_it_is_reviewed_but_neither_checked_nor_formatted_nor_migrated(tmp_path):
    root = write_files(tmp_path / "a", {"serve.py": "import os,nowhere\nos.system( undefined )\n"})
    add_server(root, root, ["python", "serve.py"])
    assert "os.system" in kilnfmt(tmp_path, "review", zipped(root, tmp_path / "a.zip")).stdout
    code = files_of(root)["serve.py"]
    assert (kilnfmt(root, "fmt").status, files_of(root)["serve.py"]) == (0, code)
    assert [finding for finding in findings(root) if finding["path"] == "serve.py"] == []
    result = kilnfmt(root, "migrate", ".", write_project(tmp_path / "b"), "--tool", "9")
    assert (result.status, "serve.py, which the destination does not have" in result.stdout) == (1, True)


def test_a_binary_is_approved_by_its_hash(tmp_path):
    add_server(write_files(tmp_path, {"bin/serve": b"\x7fELF\xff1"}), tmp_path, ["bin/serve"])
    approve(tmp_path)
    assert (
        states(write_files(tmp_path, {"bin/serve": b"\x7fELF\xff2"}))["server_program", "bin/serve"]
        == "changed"
    )
