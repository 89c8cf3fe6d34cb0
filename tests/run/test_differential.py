"""The same tool, run by kiln-ai and by kilnfmt, must give the same result or the same error."""

import asyncio
import os
import sys

import pytest

from tests.support import mcp_server
from tests.support.oracle import kiln_call, kiln_project
from tests.support.projects import schema, write_server, write_tool
from tests.support.running import ANY_ARGUMENTS, run_approved, tool_doing

pytestmark = pytest.mark.kiln

ARITHMETIC = [f"kiln_tool::{name}_numbers" for name in ("add", "subtract", "multiply", "divide")]
BODIES = [
    "return {'é': [1.0, 1e-7, None, True, (1, 2), float('nan')], 3: '☕'}",
    "return None",
    "return ''",
    "import http; return http.HTTPMethod.GET",
    "return (1, 2)",
    "return {'when': __import__('datetime').date.min}",
    "loop = []; loop.append(loop); return loop",
    "return asyncio.sleep(0, 'awaited')",
    "def typed(a: Undefined): pass\nreturn [typed.__annotations__, __name__, '__file__' in globals()]",
    "raise KeyError('k')",
    "sys.exit(4)",
    "os._exit(0)",
    "os.kill(os.getpid(), 9)",
    "input()",
    "import inspect; return inspect.getsource(run)",
    "import multiprocessing; multiprocessing.Process(target=print).start()",
    "import kiln.other",
    "return tools._private",
]
ATTEMPT_EACH = """
    from concurrent.futures import ThreadPoolExecutor
    replies = []
    for call in given["calls"]:
        try:
            replies.append(eval(call))
        except (tools.ToolNotAllowed, tools.ToolTimeout, tools.ToolCallError) as error:
            replies.append([type(error).__name__, error.tool, error.message, error.raw, str(error)])
    return replies
"""


@pytest.mark.parametrize("body", BODIES)
def test_results_and_failures_agree(tmp_path, body):
    tool_doing(tmp_path, body)
    theirs, ours = kiln_call(tmp_path, "1", {}), run_approved(tmp_path)
    if theirs.is_error:
        assert ours.status == 1 and f"error: {theirs.output.splitlines()[0]}\n" in ours.stderr
    else:
        assert ours[:2] == (0, f"{theirs.output}\n")


@pytest.mark.parametrize("body", ["sys.stdout.buffer.write(b'x')", "class Text(str): pass\nreturn Text()"])
def test_failures_that_are_worded_differently_agree(tmp_path, body):
    tool_doing(tmp_path, body)
    assert kiln_call(tmp_path, "1", {}).is_error and run_approved(tmp_path).status == 1


def agree_on(root, calls):
    ours = run_approved(root, calls=calls)
    assert ours.stdout == kiln_call(root, "1", {"calls": calls}).output + "\n"
    return ours.stdout


def test_nested_calls_agree(tmp_path):
    write_tool(tmp_path, "2", "shout")
    write_tool(tmp_path, "3", "fails", "def run():\n    raise ValueError('boom')\n", ANY_ARGUMENTS)
    tool_doing(tmp_path, "time.sleep(30)", "4", "slow", timeout_seconds=1)
    tool_doing(tmp_path, "os._exit(3)", "5", "crashes")
    tool_doing(tmp_path, "return given", "6", "twin", parameters=schema([], n={"pattern": "^a"}))
    tool_doing(tmp_path, "return 1", "7", "double")
    tool_doing(tmp_path, "return 2", "8", "double")
    tool_doing(tmp_path, ATTEMPT_EACH, calls=[*"2345678", "404", *ARITHMETIC])
    calls = [
        *("tools.shout(text='é')", "tools.shout('a')", "tools.shout()", "tools.shout(text=1)"),
        *("tools.shout(text={1})", "tools.shout(text='a', more=1)", "tools.unknown()", "tools.double()"),
        *("tools.fails()", "tools.slow()", "tools.crashes()", "tools.fails(context=1)"),
        *("tools.twin(n='ab')", "tools.twin(n='b')", "tools.twin(n={1: (2,)})"),
        *("tools.add(a=1, b=2)", "tools.subtract(a=0.3, b=0.1)", "tools.multiply(a=10**20, b=2.0)"),
        *("tools.divide(a=4, b=2)", "tools.divide(a=1, b=0.0)", "tools.add(a=True, b=1)"),
        *("tools.add(a=1, b=2, c=3)", "tools.divide(a=10**400, b=1)"),
        "asyncio.run(async_tools.shout(text='a'))",
        "list(ThreadPoolExecutor().map(lambda n: tools.add(a=n, b=n), range(50)))",
        "[tool for tool in tools.list_tools() if tool['parameters_schema']]",
        "[tool['name'] for tool in asyncio.run(async_tools.list_tools())]",
    ]
    assert agree_on(tmp_path, calls).startswith('["É", ')


def test_a_cycle_stops_at_the_same_depth(tmp_path):
    body = "try:\n    return tools.{}() + '.'\nexcept tools.ToolCallError as error:\n    return error.raw"
    tool_doing(tmp_path, body.format("other"), calls=["2"])
    tool_doing(tmp_path, body.format("main"), "2", "other", calls=["1"])
    assert agree_on(tmp_path, []).endswith("cycle.........\n")


def test_mcp_calls_agree(tmp_path):
    environment = {"PATH": os.defpath}
    write_server(
        tmp_path, "9", "Depot", command=sys.executable, args=[mcp_server.__file__], env_vars=environment
    )
    names = ["count", "exists", "fail", "two_blocks", "absent"]
    tool_doing(tmp_path, ATTEMPT_EACH, calls=[f"mcp::local::9::{name}" for name in names])
    calls = ["tools.count(sku='é')", "tools.exists(path='/')", "tools.count('a')", "tools.list_tools()"]
    calls += [f"tools.{name}()" for name in names]

    async def in_an_agent_run():
        from kiln_ai.tools.mcp_session_manager import mcp_session_scope
        from kiln_ai.tools.tool_registry import tool_from_id_and_project

        tool = tool_from_id_and_project("kiln_tool::code::1", project=kiln_project(tmp_path))
        async with mcp_session_scope():
            # The session must be opened by the task that closes it.
            await tool_from_id_and_project(
                "mcp::local::9::count", project=kiln_project(tmp_path)
            ).description()
            return await tool.run(None, calls=calls)

    assert run_approved(tmp_path, calls=calls).stdout == asyncio.run(in_an_agent_run()).output + "\n"
