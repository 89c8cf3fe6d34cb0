"""The rules for Python tools. What they say of FastMCP and the MCP SDK is held against the real ones."""

import asyncio
import json
import subprocess
import sys

import pytest

from kilnfmt.check.context import Dialect, RuleContext
from kilnfmt.check.settings import Settings
from kilnfmt.formats.discovery import find_projects
from kilnfmt.formats.python.rules import RULES
from kilnfmt.trees.folder import FolderTree
from tests.formats.python.oracles import HAS_OLD_SDK, IMPORTS, real_schemas, started
from tests.support.commands import findings
from tests.support.projects import write_files

SDK = "from mcp.server.fastmcp import FastMCP\n"
HEAD = "import asyncio, contextlib, logging, os, sys\nmcp = FastMCP('shop')\n"


def found(root, files, name):
    """The findings of one rule, without ruff and mypy."""
    write_files(root, files)
    [project] = find_projects(FolderTree(str(root)))
    [rule] = [rule for rule in RULES if rule.name == name]
    if rule.check_project:
        return [rule.stamp(finding) for _, finding in rule.check_project(project, Settings())]
    tools = [artifact for artifact in project.artifacts if artifact.within]
    contexts = [RuleContext(tool, (), Settings(), Dialect(), lambda _: None) for tool in tools]
    return [rule.stamp(finding) for context in contexts for finding in rule.check(context)]


def severities(root, files, name):
    return [finding.severity for finding in found(root, files, name)]


TYPES = """\
import io, sqlite3, httpx
from typing import *
from pydantic import BaseModel, Field, WithJsonSchema
mcp = FastMCP("shop")
class Plain: ...
class Model(BaseModel):
    x: int = 0
"""
SIGNATURES = [
    "a: int",
    "a: int, *rest: int",
    "a: int, /",
    "a: int, _b: int = 1",
    "a: int, _ctx: Context",
    "a: int, model_config: int = 1",
    "a: int, schema: int = 1, json: int = 1",
    "a, b=1",
    "a: int, b: Plain = None",
    "a: int, b: Plain | None = None",
    "a: int, b: Plain | str = ''",
    "a: int, b: list[Plain] = []",
    "a: int, b: Model = None",
    "a: int, b: Callable = None",
    "a: int, b: Callable | str = ''",
    "a: int, b: sqlite3.Connection = None",
    "a: int, b: Optional[httpx.Client] = None",
    "a: int, b: io.BytesIO = None",
    "a: int, b: dict[str, any] = {}",
    "a: int, b: Annotated[Callable, WithJsonSchema({'type': 'string'})] = None",
]
TOOLS = [
    *(f"@mcp.tool()\ndef f({signature}): return 'done'" for signature in SIGNATURES),
    "@mcp.tool\ndef f(a: int): return 'done'",
    "class Depot:\n    @mcp.tool()\n    def f(self, a: int): return self.count",
    "class Depot:\n    def f(self, a: int): return 'done'\nmcp.tool()(Depot().f)",
    "if TYPE_CHECKING:\n    from decimal import Decimal\n@mcp.tool()\ndef f(a: 'Decimal'): return 'done'",
]


def works(path):
    try:
        asyncio.run(started(path).call_tool("f", {"a": "1"}))
    except Exception:
        return False
    return True


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("framework", IMPORTS)
def test_a_signature_is_an_error_just_if_the_real_framework_fails(tmp_path, framework):
    for number, tool in enumerate(TOOLS):
        root = tmp_path / str(number)
        said = severities(root, {"server.py": IMPORTS[framework] + TYPES + tool}, "refused-signature")
        is_working = works(root / "server.py")
        # FastMCP 3 calls such a function, though with a schema that no client can use.
        assert ("error" not in said) == is_working or "/)" in tool, tool


@pytest.mark.parametrize(("framework", "severity"), [("mcp", "warning"), ("fastmcp", "error")])
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_any_keywords_are_refused_by_fastmcp_and_misread_by_the_sdk(tmp_path, framework, severity):
    files = {"server.py": IMPORTS[framework] + TYPES + "@mcp.tool()\ndef f(a: int, **rest): ..."}
    assert severities(tmp_path, files, "refused-signature") == [severity]
    assert not works(tmp_path / "server.py")


LANGCHAIN = "from langchain_core.tools import tool\n"
SMOLAGENTS = "from smolagents import tool\n@tool\n"
AGENTS = "from agents import function_tool\n"
FASTMCP = "import other, fastmcp\nmcp = fastmcp.FastMCP()\n"
ARGS = '\n    """Do.\n\n    Args:\n        a: An a.\n    """'


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (f"{LANGCHAIN}@tool\ndef f(a: int): ...", "no docstring"),
        (f"{LANGCHAIN}@tool(description='Do.')\ndef f(a, *rest): ...", None),
        (f"{SMOLAGENTS}def f(a: int) -> str:{ARGS}", None),
        (f"{SMOLAGENTS}def f(a) -> str:{ARGS}", "has no type"),
        (f"{SMOLAGENTS}def f(a: int):{ARGS}", "no return type"),
        (f"{SMOLAGENTS}def f(a: int, b: int) -> str:{ARGS}", "`b`, which the docstring does not describe"),
        (f"{AGENTS}@function_tool\ndef f(a: dict[str, int]): ...", "a dict with any keys"),
        (f"{AGENTS}@function_tool(strict_mode=False)\ndef f(a: dict): ...", None),
        (f"{FASTMCP}@mcp.tool(exclude_args=['a'])\ndef f(a: int): ...", "has no default"),
        (f"{FASTMCP}@mcp.tool\n@other.inject\ndef f(*args): ...", None),
        (f"{FASTMCP}@other.timed\n@mcp.tool\ndef f(*args): ...", "`*args`"),
        ("from other import server\n@server.tool\ndef f(*args, _a): ...", None),
    ],
)
def test_each_framework_has_refusals_of_its_own(tmp_path, code, words):
    messages = [finding.message for finding in found(tmp_path, {"tools.py": code}, "refused-signature")]
    assert [words in message for message in messages] == ([True] if words else [])


def named(function, server="mcp", indent=""):
    return f"{indent}@{server}.tool(name='find')\n{indent}def {function}({function}: int): ...\n"


@pytest.mark.parametrize(("framework", "kept"), [("mcp", "first"), ("fastmcp", "last")])
@pytest.mark.slow
def test_the_tool_that_is_said_to_be_served_is_the_one_that_is(tmp_path, framework, kept):
    files = {"server.py": IMPORTS[framework] + HEAD + named("first") + named("last")}
    [finding] = found(tmp_path, files, "duplicate-tool-name")
    assert f"only the {kept} " in finding.label
    assert list(real_schemas(started(tmp_path / "server.py"))["find"]["properties"]) == [kept]


REGISTER = "def register(server):\n" + named("b", "server", "    ")
A_IF = "if os.name:\n" + named("a", indent="    ")


@pytest.mark.parametrize(
    ("code", "more", "count"),
    [
        (named("a") + "import more\nmore.register(mcp)", REGISTER, 1),
        (named("a") + "import more\nmore.register(FastMCP('other'))", REGISTER, 0),
        (named("a") + "import more", "from server import mcp as app\n" + named("b", "app"), 1),
        (named("a") + "other = FastMCP('other')\n" + named("b", "other"), "", 0),
        (A_IF + named("b"), "", 1),
        (A_IF + "else:\n" + named("b", indent="    "), "", 0),
        (A_IF + "if not os.name:\n" + named("b", indent="    "), "", 0),
        (A_IF + "else:\n    import more\n    more.register(mcp)", REGISTER, 0),
        (named("a") + "mcp.remove_tool('find')\n" + named("b"), "", 0),
        ("@mcp.tool(os.name)\ndef find(): ...\n" + named("b"), "", 0),
    ],
)
def test_two_tools_of_a_name_clash_only_if_one_server_gets_both(tmp_path, code, more, count):
    files = {"server.py": SDK + HEAD + code, "more.py": more}
    assert severities(tmp_path, files, "duplicate-tool-name") == ["error"] * count


def test_two_scripts_may_each_add_a_tool_of_a_name_to_a_server_that_they_share(tmp_path):
    scripts = {f"{name}.py": f"from app import mcp\n{named(name)}mcp.run()\n" for name in "ab"}
    assert found(tmp_path, {"app.py": SDK + HEAD, **scripts}, "duplicate-tool-name") == []


@pytest.mark.slow
@pytest.mark.parametrize("framework", IMPORTS)
def test_what_a_tool_prints_spoils_a_real_reply_before_version_2_of_the_sdk(tmp_path, framework):
    tool = "@mcp.tool()\ndef f():\n    print('noise', end='', flush=True)\nmcp.run()\n"
    write_files(tmp_path, {"server.py": IMPORTS[framework] + HEAD + tool})
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "f", "arguments": {}}},
    ]
    quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_SHOW_SERVER_BANNER": "false", "HOME": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "server.py"], cwd=tmp_path, env=quiet, **pipes) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            reply = server.stdout.readline() if "id" in message else ""
        server.kill()
    assert reply.startswith("noise{" if HAS_OLD_SDK else "{")


def serving(body="pass", main="mcp.run()"):
    """A server with one tool, and a module of helpers."""
    body, main = (text.replace("\n", "\n    ") for text in (body, main))
    tool = f"@mcp.tool()\ndef f(a):\n    {body}\n"
    return {
        "server.py": f"{SDK}{HEAD}import helpers\n{tool}def main():\n    {main}\n"
        "if __name__ == '__main__':\n    main()\n",
        "helpers.py": "import sys\ndef log():\n    print('x')\ndef usage():\n    print('x')\n    sys.exit()\n"
        "class Depot:\n    def count(self):\n        sys.stdout.write('x')\n"
        "if __name__ == '__main__':\n    print('x')\n",
    }


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (serving(), []),
        (serving("print(a)"), ["error"]),
        (serving("print(a, file=sys.stdout)", "mcp.run(transport='stdio')"), ["error"]),
        (serving("print(a, file=sys.stderr)"), []),
        (serving("helpers.log()"), ["error"]),
        (serving("depot = helpers.Depot()\ndepot.count()"), ["error"]),
        (serving("return asyncio.to_thread(helpers.log)"), ["error"]),
        (serving("if a:\n    helpers.log()"), ["warning"]),
        (serving("with contextlib.redirect_stdout(sys.stderr):\n    helpers.log()"), []),
        (serving("print(a)", "mcp.run(transport='streamable-http')"), []),
        (serving("print(a)", "return mcp.sse_app()"), []),
        (serving("print(a)", "mcp.run(os.environ['TRANSPORT'])"), ["warning"]),
        (serving("print(a)", "pass"), ["warning"]),
        (serving(main="print('starting')\nmcp.run()"), ["warning"]),
        (serving(main="print('starting', flush=True)\nmcp.run()"), ["error"]),
        (serving("if a:\n    print(a)\nprint(a)"), ["error"]),
        (serving("old, sys.stdout = sys.stdout, a\nhelpers.log()\nsys.stdout = old"), []),
        (serving(main="helpers.log()\nmcp.run()"), ["warning"]),
        (serving(main="logging.basicConfig(stream=sys.stdout)\nmcp.run()"), ["warning"]),
        (serving(main="mcp.run()\nprint('stopped')"), []),
        (serving(main="if sys.argv[1:]:\n    print('usage')\n    return\nmcp.run()"), []),
        (serving(main="if sys.argv[1:]:\n    helpers.usage()\nmcp.run()"), []),
        (serving(main="if sys.argv[1:]:\n    print('at')\n    mcp.run('sse')\nelse:\n    mcp.run()"), []),
        (serving() | {"helpers.py": "print('loaded')\n"}, ["warning"]),
        (serving("print(a)") | {"helpers.py": "import sys\nsys.stdout = sys.stderr\n"}, []),
    ],
)
def test_a_print_counts_only_if_it_can_reach_a_stdio_client(tmp_path, files, expected):
    assert severities(tmp_path, files, "prints-to-stdout") == expected


def test_a_redirect_in_one_server_does_not_excuse_another(tmp_path):
    files = serving("print(a)") | {"other.py": f"{SDK}{HEAD}sys.stdout = sys.stderr\n"}
    assert severities(tmp_path, files, "prints-to-stdout") == ["error"]


def test_a_mounted_server_has_the_transport_of_the_one_that_runs(tmp_path):
    child = IMPORTS["fastmcp"] + HEAD + "@mcp.tool\ndef f():\n    print('x')\n"
    main = IMPORTS["fastmcp"] + "import child\napp = FastMCP()\napp.mount(child.mcp)\napp.run({})\n"
    for transport, expected in (("", ["error"]), ("'http'", [])):
        files = {"child.py": child, "main.py": main.format(transport)}
        assert severities(tmp_path, files, "prints-to-stdout") == expected


@pytest.mark.parametrize(
    ("settings", "body", "count"),
    [("", "...", 1), ("", "'Do.'", 0), ("description='Do.'", "...", 0), ("description=os.name", "...", 0)],
)
def test_a_description_may_come_from_the_docstring_or_the_decorator(tmp_path, settings, body, count):
    files = {"server.py": f"{SDK}{HEAD}@mcp.tool({settings})\ndef f(): {body}"}
    assert len(found(tmp_path, files, "missing-description")) == count


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("open(a).read()", None),
        ("open(a, 'w')", "writes a file"),
        ("store.save(a)", "writes a file, at store.py:2"),
        ("shutil.rmtree(a)", "deletes a file"),
        ("os.makedirs(a); open(CACHE, 'w')", None),
        ("subprocess.run(['git', 'log', a])", None),
        ("subprocess.run(['git', 'push', a])", "runs `git push`"),
        ("os.system(f'rm {a}')", "runs `rm`"),
        ("httpx.get(a)", None),
        ("httpx.post(f'{a}/search')", None),
        ("httpx.post(f'{a}/orders')", "sends a POST"),
        ("with httpx.Client() as client: client.delete(a)", "sends a DELETE"),
        ("queue.Queue().put(a)", None),
        ("a.execute('select 1')", None),
        ("a.execute(f'UPDATE {a} SET x = 1')", "SQL that starts with UPDATE"),
    ],
)
def test_a_read_only_tool_is_followed_to_what_it_changes(tmp_path, body, words):
    head = f"{SDK}{HEAD}import httpx, queue, shutil, store, subprocess\nREADS = {{'readOnlyHint': True}}\n"
    tools = f"@mcp.tool(annotations=READS)\ndef f(a):\n    {body}\n@mcp.tool()\ndef g(a):\n    {body}\n"
    files = {"server.py": head + tools, "store.py": "def save(path):\n    path.write_text('')\n"}
    messages = [finding.message for finding in found(tmp_path, files, "read-only-tool-writes")]
    assert [words in message for message in messages] == ([True] if words else [])


@pytest.mark.slow
def test_check_warns_of_what_providers_make_of_a_derived_schema(tmp_path):
    code = f'''\
from typing import Any

import other
{SDK}
mcp = FastMCP("shop")


@mcp.tool(name="shop.find")
def find(anything: Any, unknown: other.Type, size: tuple[int, int]) -> str:
    """Find."""
    return str((anything, unknown, size))
'''
    write_files(tmp_path, {"server.py": code})
    said = [f for f in findings(tmp_path) if f["rule"].endswith("provider")]
    assert [(f["rule"], f["severity"], f["message"].split("`")[1]) for f in said] == [
        ("refused-by-provider", "warning", "shop.find"),
        ("altered-for-provider", "warning", "anything"),
        ("refused-by-provider", "warning", "size"),
    ]
