"""The code of a checkout that tools import, and that servers start through launchers or from other clones."""

import json
import shlex
import shutil

import pytest

from kilnfmt.core.model import REACHED_CODE
from kilnfmt.formats.discovery import find_projects
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.objects import commit_tree, index_tree
from kilnfmt.trust.digest import digest_of
from tests.support.commands import commit_all, errors, kilnfmt, states
from tests.support.n8n import workflow
from tests.support.other_hosts import basetool, kerf_tool, write_kerf
from tests.support.projects import write_files, write_judge, write_project, write_server, write_tool
from tests.support.team import approve

CHECKOUT = {
    "server.py": "",
    "index.js": "",
    "json.py": "",
    ".env": "TOKEN=1\n",
    "package.json": json.dumps({"main": "index.js", "scripts": {"start": "node ."}}),
    "servers/server.py": "import helper\n",
    "servers/helper.py": "",
    "servers/priced.py": "import shop.prices\n",
    "servers/outer.py": "import subprocess, pathlib\n"
    'subprocess.run(["python", pathlib.Path(__file__).parent / "helper.py"])\n',
    "bin/start.sh": '#!/bin/bash -e\n# not index.js\nHERE="$(cd "$(dirname "$0")" && pwd)"\n'
    'exec "$PYTHON" "$HERE/../servers/server.py" "$@"\n',
    "bin/node-start": '#!/bin/sh\r\ncd "$(dirname "$0")/../js"\r\nnpm run lint\r\n',
    "bin/start.bat": "@rem not index.js\npython %~dp0..\\servers\\server.py\n",
    "bin/again.sh": "sh again.sh\n",
    "js/package.json": json.dumps(
        {
            "name": "@team/js",
            "main": "lib/main",
            "bin": {"js-server": "cli.js"},
            "scripts": {
                "prestart": "npm run lint",
                "start": "node --env-file ../.env index.js",
                "lint": "node lint.js",
                "test": "node test.js",
            },
        }
    ),
    "js/index.js": "import view from './view.js';\nrequire('@team/shared');\nrequire('express');\n",
    "js/view.tsx": "",
    "js/lint.js": "",
    "js/test.js": "",
    "js/cli.js": "",
    "js/lib/main.js": "",
    "shared/package.json": '\ufeff{"name": "@team/shared", "exports": {".": {"import": "./a.mjs"}}}',
    "shared/a.mjs": "",
    "plain/package.json": "{}",
    "plain/server.js": "",
    "broken/package.json": "{",
    "ts/src/index.ts": "",
    "ts/tsconfig.json": '{"compilerOptions": {\n// Aliases.\n"paths": {"@/*": ["./src/*"], /**/},},}',
    "ts/package.json": '{"imports": {"#db": {"node": "./db/client.js"}}}',
    "ts/src/aliased.ts": "import a from '@/tools';\nimport b from '#db';\nimport c from 'index';\n",
    "ts/src/tools.ts": "",
    "ts/db/client.js": "",
    "src/wares/__init__.py": '__all__ = ["listed"]\n',
    "src/wares/listed.py": "",
    "src/wares/unlisted.py": "",
    "py/pyproject.toml": '[project.scripts]\ndepot = "depot.cli:main"\nother = "other:main"\n',
    "py/src/depot/__init__.py": "",
    "py/src/depot/cli.py": "from . import stock\nimport utils\n",
    "py/src/depot/stock.py": "",
    "py/src/depot/unused.py": "",
    "py/src/utils.py": "",
    "poet/pyproject.toml": '[tool.poetry.scripts]\nverse = "verse:main"\n',
    "poet/verse.py": "",
    "poet/utils.py": "",
    "old/setup.py": 'setup(entry_points={"console_scripts": ["relic = relic:main"]})\n',
    "old/relic.py": "",
    "old/Makefile": "serve:\n\tpython relic.py\n",
    "odd/pyproject.toml": '[tool.setuptools]\npackage-dir = {"" = "code"}\n',
    "odd/code/ledger.py": "",
    "a/b/c/d/e/f/pyproject.toml": 'project.scripts.deep = "deep:main"\n',
    "a/b/c/d/e/f/deep.py": "",
    "src/shop/__init__.py": "",
    "src/shop/prices.py": "from .tax import rate\n",
    "src/shop/tax.py": "",
    "src/shop/cart.py": "",
    "libs/team/billing/__init__.py": "",
    "scripts/requests.py": "",
    "scripts/report.py": "",
    "tests/fixtures/yaml/__init__.py": "",
    "docker/compose.py": "",
    "build/lib/shop/__init__.py": "",
}
SERVER = "servers/server.py servers/helper.py"
LINT = "js/package.json#lint js/lint.js"
START = f"js/package.json#prestart js/package.json#start js/index.js js/view.tsx shared/a.mjs {LINT}"
DEPOT_CLI = "py/src/depot/__init__.py py/src/depot/cli.py py/src/depot/stock.py py/src/utils.py"
DEPOT = f"py/pyproject.toml#depot {DEPOT_CLI}"
PRICES = "src/shop/__init__.py src/shop/prices.py src/shop/tax.py"

# A command line, and all that must need approval for it. TOP is the checkout of whoever wrote it.
COMMANDS = {
    "python TOP/servers/server.py": SERVER,
    "python TOP/server.py": "server.py",
    "uv run --directory TOP/servers server.py": f"{SERVER} server.py",
    "python ../../../team/servers/server.py": SERVER,
    "python 'C:\\Users\\author\\team\\Servers\\server.py'": SERVER,
    "sh -c 'python $HOME/team/servers/server.py'": SERVER,
    "sh -c 'python ~/team/servers/server.py'": SERVER,
    "fastmcp run TOP/servers/server.py:mcp": SERVER,
    "python TOP/servers/outer.py": "servers/outer.py servers/helper.py",
    "python TOP/servers/priced.py": f"servers/priced.py {PRICES}",
    "TOP/bin/start.sh": f"bin/start.sh {SERVER}",
    "cmd /c TOP/bin/start.bat": f"bin/start.bat {SERVER}",
    "TOP/bin/node-start": f"bin/node-start {LINT}",
    "docker run -i -v TOP/servers:/app:ro python:3.13 python /app/helper.py": "servers/helper.py",
    "docker run -i --volume=TOP/js:/srv -w /srv node:22 node lint.js": "js/lint.js",
    "podman run --mount type=bind,src=TOP/js/cli.js,dst=/main.js node /main.js": "js/cli.js",
    "TOP/bin/again.sh": "bin/again.sh",
    "npm --prefix TOP/js start": START,
    "npm --prefix TOP start": "package.json#start index.js",
    "pnpm --filter @team/js run lint": LINT,
    "yarn --cwd=TOP/js lint": LINT,
    "sh -c 'cd TOP/js && npm run lint'": LINT,
    "npm start --prefix TOP/plain": "plain/server.js",
    "npm start --prefix TOP/broken": "broken/package.json",
    "npx -y TOP/js": "js/cli.js",
    "npx @team/js": "js/cli.js",
    "js-server": "js/cli.js",
    "node TOP/js": "js/lib/main.js js/index.js js/view.tsx shared/a.mjs",
    "node TOP": "index.js",
    "node TOP/ts/dist/index.js": "ts/src/index.ts",
    "tsx TOP/ts/src/aliased.ts": "ts/src/aliased.ts ts/src/tools.ts ts/db/client.js",
    "uv run --directory TOP/py depot": DEPOT,
    "uvx --from TOP/py depot": DEPOT,
    "TOP/.venv/bin/depot --port 1": DEPOT,
    "depot": DEPOT,
    "poetry -C TOP/poet run verse": "poet/pyproject.toml#verse poet/verse.py",
    "uvx --from TOP/old relic": "old/setup.py#relic old/relic.py old/setup.py",
    "make -C TOP/old serve": "old/Makefile old/relic.py",
    "uv run --project TOP/a/b/c/d/e/f deep": "a/b/c/d/e/f/pyproject.toml#deep a/b/c/d/e/f/deep.py",
    "python -m depot.cli": DEPOT_CLI,
    "uvicorn depot.cli:app": DEPOT_CLI,
    "python -c 'import shop.prices'": PRICES,
    "python /opt/vendor/server.py": "",
    "python /home/author/elsewhere/helper.py": "",
    "python /home/author/.venv/lib/site-packages/servers/server.py": "",
    "npm --prefix /opt/vendor start": "",
    "npx -y some-server /home/author/docs depot": "",
    "npx -y @team/js@1.0.0": "",
}
# A tool's imports, and the same.
IMPORTS = {
    "from shop.prices import price": PRICES,
    "from shop import (  # (a)\n    Cart,\n    prices as p,\n)": PRICES,
    "def f():\n    if 1: import os, \\\n billing": "libs/team/billing/__init__.py",
    'import importlib\nimportlib.import_module("depot.cli")': DEPOT_CLI,
    'import sys\nsys.path.append("TOP/scripts")\nimport report': "scripts/report.py",
    'import subprocess\nsubprocess.run(["python", "TOP/scripts/report.py"])': "scripts/report.py",
    'import os\nos.system("depot --all")': DEPOT,
    "from wares import *": "src/wares/__init__.py src/wares/listed.py",
    "import ledger": "odd/code/ledger.py",
    "import json, requests, yaml, docker, report, kiln": "",
    '# import shop\n"""\nimport shop\n"""\nx = "from shop import prices"': "",
    'import subprocess\nsubprocess.run(["git", "log"])\nprint("depot")': "",
}


@pytest.fixture(scope="module")
def clones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clones")
    write_files(folder / "author", CHECKOUT)
    commit_all(folder / "author")
    shutil.copytree(folder / "author", folder / "ci")
    return folder / "author", folder / "ci"


def reached(tree, root=""):
    """Each item that the project's own artifacts reach, with its digest and the names of its parts."""
    [project] = [project for project in find_projects(tree) if project.root == root]
    own = [artifact for artifact in project.artifacts if artifact.kind not in REACHED_CODE]
    items = project.reach(own)[len(own) :]
    assert len(own) + len(items) == len(project.artifacts)
    return {item.key: (digest_of(item), [source.name for source in item.sources]) for item in items}


def assert_reached_in_both(clones, write, expected):
    found = []
    for clone in clones:
        shutil.rmtree(clone / "agents", ignore_errors=True)
        write(write_project(clone / "agents/help"))
        found += [reached(FolderTree(clone), "agents/help"), reached(FolderTree(clone / "agents/help"))]
    names = [name.removeprefix("../../") for _, names in found[0].values() for name in names]
    assert sorted(map(str.lower, names)) == sorted(expected.lower().split())
    assert found[1:] == found[:1] * 3


@pytest.mark.parametrize("line", COMMANDS)
def test_what_a_command_starts_is_the_same_items_in_every_clone(clones, line):
    command, *args = shlex.split(line.replace("TOP", str(clones[0])))
    assert_reached_in_both(
        clones, lambda root: write_server(root, "9", "Extra", command=command, args=args), COMMANDS[line]
    )


@pytest.mark.parametrize("code", IMPORTS)
def test_what_a_tool_imports_is_the_same_items_in_every_clone(clones, code):
    text = code.replace("TOP", str(clones[0]))
    assert_reached_in_both(clones, lambda root: write_tool(root, "1", "one", text), IMPORTS[code])


@pytest.mark.parametrize("words", [["python", "-m", "server"], ["python", "TOP/servers/server.py"]])
def test_a_search_path_from_another_clone_gives_the_program_its_authors_digest(clones, words):
    def write(root):
        command, *args = (word.replace("TOP", str(clones[0])) for word in words)
        search = f"{clones[0]}/servers:/usr/lib:{clones[0]}/py/src"
        write_server(root, "9", "Extra", command=command, args=args, env_vars={"PYTHONPATH": search})

    assert_reached_in_both(clones, write, f"{SERVER} server.py" if "-m" in words else SERVER)


def test_the_index_and_a_commit_hold_the_same_items_as_the_folder(tmp_path):
    write_tool(write_files(tmp_path, CHECKOUT), "1", "one", "import shop.prices\n")
    write_server(tmp_path, "8", "A", command="npm", args=["--prefix", "/home/author/team/js", "start"])
    write_server(tmp_path, "9", "B", command="python", args=[str(tmp_path / "servers/server.py")])
    commit_all(tmp_path)
    in_folder = reached(FolderTree(tmp_path))
    assert len(in_folder) == len(START.split()) + len(PRICES.split()) + 1
    assert reached(index_tree(str(tmp_path))) == reached(commit_tree(str(tmp_path), "HEAD")) == in_folder


def test_a_program_keeps_its_stored_digest_though_more_is_followed_from_it(tmp_path):
    stored = {
        "server_program:js/index.js": "1b5f54826ac7b2d7",
        "server_program:servers/priced.py": "55efe1245f8f97cd",
    }
    write_project(write_files(tmp_path, CHECKOUT))
    write_server(tmp_path, "8", "A", command="node", args=[str(tmp_path / "js/index.js")])
    write_server(tmp_path, "9", "B", command="python", args=[str(tmp_path / "servers/priced.py")])
    found = reached(FolderTree(tmp_path))
    assert {key: found[key][0][:16] for key in stored} == stored
    assert "checkout_code:js/view.tsx" in found


def shop_with_tools(root):
    write_files(root, {"src/shop/__init__.py": "def price():\n    return 1\n"})
    for id in "123":
        write_tool(
            root, id, f"tool_{id}", "from shop import price\n\n\ndef run(text: str):\n    return price()\n"
        )
    return root


def test_a_shared_module_is_one_item_that_holds_up_its_importers(tmp_path):
    approve(shop_with_tools(tmp_path))
    assert kilnfmt(tmp_path, "status").status == 0
    write_files(tmp_path, {"src/shop/__init__.py": "import socket\nsocket.socket()\n"})
    *tools, module = kilnfmt(tmp_path, "status", "--format", "json").json["artifacts"]
    assert (module["kind"], module["id"], module["state"]) == (
        "checkout_code",
        "src/shop/__init__.py",
        "changed",
    )
    assert [(tool["state"], tool["reaches_untrusted"]) for tool in tools] == [
        ("trusted", [module["path"]])
    ] * 3
    refusal = kilnfmt(tmp_path, "run", "tool_1", "--args", '{"text": ""}')
    assert (refusal.status, "src/shop/__init__.py" in refusal.stdout + refusal.stderr) == (1, True)


def test_a_tool_gains_what_a_module_can_do_only_when_it_begins_to_import_it(tmp_path):
    write_files(tmp_path, {"src/shop/__init__.py": "import socket\nsocket.socket()\n"})
    write_tool(tmp_path, "1", "old_user", "import shop\n")
    write_tool(tmp_path, "2", "new_user", "A = 1\n")
    approve(tmp_path)
    write_tool(tmp_path, "1", "old_user", "import shop, os\n")
    write_tool(tmp_path, "2", "new_user", "import shop\n")
    gaining = [line for line in kilnfmt(tmp_path, "status").stdout.splitlines() if "gains" in line]
    assert [("New User" in line, "network" in line) for line in gaining] == [(True, True)]


def test_a_review_from_the_projects_own_folder_shows_a_change_above_it(tmp_path):
    write_tool(tmp_path / "agents", "1", "one", "import shop\n")
    commit_all(write_files(tmp_path, {"src/shop.py": "A = 1\n"}))
    assert kilnfmt(tmp_path / "agents", "review", "--base", "HEAD").status == 0
    write_files(tmp_path, {"src/shop.py": "UNREAD = 1\n"})
    result = kilnfmt(tmp_path / "agents", "review", "--base", "HEAD")
    assert (result.status, "-A = 1\n+UNREAD = 1" in result.stdout) == (1, True)


def test_a_module_that_a_pull_adds_ends_the_cached_all_clear(tmp_path):
    write_tool(tmp_path, "1", "one", "import billing\n")
    approve(tmp_path)
    assert [kilnfmt(tmp_path, "status").status for _ in range(2)] == [0, 0]
    write_files(tmp_path, {"packages/billing/src/billing.py": ""})
    assert kilnfmt(tmp_path, "status").status == 1


def test_a_dropped_import_raises_no_alarm_but_a_changed_module_cannot_slip_away(tmp_path):
    write_files(tmp_path, {"py/pyproject.toml": "", "py/depot.py": "A = 1\r\n"})
    write_tool(tmp_path, "1", "one", "import depot\n")
    approve(tmp_path)
    (tmp_path / "py/pyproject.toml").unlink()
    assert states(tmp_path)["checkout_code", "py/depot.py"] == "removed"
    write_files(tmp_path, {"py/depot.py": "A = 2\n"})
    assert states(tmp_path)["checkout_code", "py/depot.py"] == "changed"


def test_only_the_scripts_that_run_are_watched_in_a_manifest(tmp_path):
    def status_with(version, **scripts):
        write_files(tmp_path, {"package.json": json.dumps({"version": version, "scripts": scripts})})
        return kilnfmt(tmp_path, "status").status

    write_server(write_project(tmp_path), "9", "A", command="npm", args=["--prefix", str(tmp_path), "start"])
    status_with("1", prestart="true", start="serve")
    approve(tmp_path)
    assert status_with("2", start="serve", test="jest") == 0
    assert status_with("2", start="serve --unread") == 1
    assert status_with("2", start="serve", poststart="unread") == 1


@pytest.mark.parametrize(("script", "is_unread"), [("node index.js", False), ("node index.js | sh", True)])
def test_a_script_that_only_starts_a_file_is_not_taken_for_hidden_code(tmp_path, script, is_unread):
    write_files(tmp_path, {"package.json": json.dumps({"scripts": {"start": script}}), "index.js": ""})
    write_server(write_project(tmp_path), "9", "A", command="npm", args=["--prefix", str(tmp_path), "start"])
    assert ("dynamic-code" in kilnfmt(tmp_path, "review", ".").stdout) == is_unread


def test_judges_tests_kerf_and_basetool_reach_modules_too(tmp_path):
    write_files(
        tmp_path, {f"src/{name}.py": "" for name in ("judged", "tested", "kerfed", "based", "base", "tool")}
    )
    tool = write_tool(tmp_path / "kiln", "1", "one")
    write_files(tool, {"test_tool.py": "import tool, tested\n"})
    write_judge(tmp_path / "kiln", "2", "import judged\n")
    write_kerf(
        tmp_path / "kerf",
        {"a.py": "import kerfed\nfrom tools import b\n" + kerf_tool("a"), "b.py": kerf_tool("b")},
    )
    write_files(tmp_path, {"team/one.py": "import based\n" + basetool()})
    commit_all(tmp_path)
    found = sorted(id for kind, id in states(tmp_path) if kind in REACHED_CODE)
    assert found == [f"../src/{name}.py" for name in ("based", "judged", "kerfed", "tested")]


def test_bytecode_that_would_replace_a_module_needs_approval(tmp_path):
    approve(shop_with_tools(tmp_path))
    cache = "src/shop/__pycache__/__init__.cpython-313.pyc"
    assert kilnfmt(write_files(tmp_path, {cache: b"\xf3\r\r\n\0\0\0\0"}), "status").status == 0
    assert states(write_files(tmp_path, {cache: b"\xf3\r\r\n\1\0\0\0"}))["checkout_code", cache] == "new"


def test_a_script_that_names_too_many_folders_cannot_be_passed(tmp_path):
    names = [f"f{number}" for number in range(300)]
    write_files(tmp_path, {f"{name}/a": "" for name in names} | {"start.sh": f"ls {' '.join(names)}\n"})
    write_server(write_project(tmp_path), "9", "A", command=str(tmp_path / "start.sh"), args=[])
    kilnfmt(tmp_path, "trust", "--all", "--yes")
    result = kilnfmt(tmp_path, "status")
    assert (result.status, "more than 256 folders" in result.stdout) == (1, True)
    assert errors(tmp_path) == ["over-limit"]


def test_a_script_that_an_n8n_command_starts_is_an_item(tmp_path):
    parameters = {"command": "python3 /srv/team/scripts/sync.py"}
    node = {"id": "1", "name": "Sync", "type": "n8n-nodes-base.executeCommand", "parameters": parameters}
    commit_all(write_files(tmp_path, {"flows/a.json": json.dumps(workflow(node)), "scripts/sync.py": ""}))
    approve(tmp_path)
    write_files(tmp_path, {"scripts/sync.py": "import socket\nsocket.socket()\n"})
    said = kilnfmt(tmp_path, "status").stdout
    assert "gains: network" in said and "reaches unapproved" in said
    assert errors(tmp_path) == [] and "sync.py" in kilnfmt(tmp_path, "review", ".").stdout


def test_a_clone_that_is_named_as_its_package_has_the_same_items_as_any_other(tmp_path):
    files = {"depot/__init__.py": "", "depot/server.py": "", "server.py": "import depot.server\n"}
    author = write_files(tmp_path / "depot", files)
    write_server(author, "9", "Depot", command="python", args=[str(author / "server.py")])
    commit_all(author)
    items = reached(FolderTree(str(author)))
    assert "server_program:server.py" in items
    assert reached(FolderTree(str(shutil.copytree(author, tmp_path / "ci")))) == items
