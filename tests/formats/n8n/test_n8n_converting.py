"""Imports are run in the real kiln-ai and compared with Node. Exports are run as n8n's runners wrap them."""

import builtins
import json
import subprocess
import textwrap

import pytest

from kilnfmt.formats.n8n.convert import TEXT_SCHEMA
from kilnfmt.formats.n8n.facts import N8N_2
from kilnfmt.formats.n8n.wrapping import around_script
from tests.generated import ROOT
from tests.support.commands import findings, kilnfmt, states
from tests.support.n8n import CITY, in_node, node, write_workflow
from tests.support.oracle import kiln_call, kiln_project
from tests.support.projects import edit_json, files_of, schema, write_project, write_tool

NASTY = '={{ $env.A }} "quoted" \'\'\' """ \\ \n`${x}` é'
DAYS = CITY | {"properties": CITY["properties"] | {"for-days": {"type": "integer", "default": 3}}}
SCRIPTS = {
    "plain": node(
        "// A \\n stays.\nreturn query.split(/\\s+/).length / 4", name="plain", description=NASTY[1:]
    ),
    "quotes": node("await 1;\r\nreturn `\"\"\" ''' \\\\ ${query}` + '\u2028'", name="quotes"),
    "shaped": node("return JSON.stringify(query)", DAYS, name="shaped"),
}
MODULE = '''
"""Everything that differs between a module and a function's body."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass

calls: int = 0
TEMPLATE = """{}
  and "more"
"""


def query(text: str) -> Reply:
    global calls
    calls += 1
    return Reply(f"""{text}
{calls}""")


@dataclass
class Reply:
    text: str


async def run(text: str, times: int = 2) -> dict[str, list[str]]:
    await asyncio.sleep(0)
    return {"é": [TEMPLATE.format(query(text).text) for _ in range(times)]}


if __name__ == "__main__":
    raise SystemExit(1)
'''


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path / "kiln")


def imported(project, *tools):
    result = kilnfmt(project, "import", write_workflow(project.parent / "flows", *tools), ".")
    assert result.status == 0, result.output
    return result, {tool.tool_function_name: tool for tool in kiln_project(project).code_tools()}


def exported(project, name):
    path = project.parent / "out" / f"{name}.json"
    result = kilnfmt(project, "export", name, "--format", "n8n", "--output", path)
    assert result.status == 0, result.output
    return json.loads(path.read_bytes())["nodes"][0]["parameters"]


def as_n8n_runs(body, input_name, arguments, built_ins=builtins):
    namespace = {input_name: arguments, "__name__": "__main__", "__builtins__": built_ins}
    exec(f"def body():\n{textwrap.indent(body, '    ')}", namespace)
    return namespace["body"]()


@pytest.mark.kiln
def test_scripts_give_in_kiln_what_they_give_in_node_and_come_back_unchanged(project):
    result, tools = imported(project, *SCRIPTS.values())
    assert "cannot run in Kiln's desktop app" in result.output
    assert findings(project, severity="error") == []
    assert set(states(project).values()) == {"new"}
    assert tools["plain"].tool_description == NASTY[1:]
    queries = {"plain": "a b c", "quotes": 'é"', "shaped": {"for-days": 3, "city": "Oslo"}}
    expected = in_node([(SCRIPTS[name]["parameters"]["jsCode"], query) for name, query in queries.items()])
    for (name, query), outcome in zip(queries.items(), expected, strict=True):
        arguments = {"city": "Oslo"} if name == "shaped" else {"query": query}
        assert kiln_call(project, tools[name].id, arguments).output == str(outcome["result"])
        assert exported(project, name) == SCRIPTS[name]["parameters"]


@pytest.mark.kiln
def test_a_thrown_error_fails_the_kiln_tool(project):
    _, tools = imported(project, node("throw new Error('no luck')"))
    result = kiln_call(project, tools["lookup"].id, {"query": "a"})
    assert (result.is_error, "no luck" in result.output) == (True, True)


@pytest.mark.kiln
def test_a_python_node_gives_the_same_in_kiln(project):
    body = 'import json\n\ntext = """a\n b"""\nreturn json.dumps([text, _query["city"], query["for-days"]])'
    _, tools = imported(
        project, node(body, DAYS, python=True), node("return len(query) / 1", name="n", python=True)
    )
    assert kiln_call(project, tools["lookup"].id, {"city": "Oslo"}).output == '["a\\n b", "Oslo", 3]'
    assert kiln_call(project, tools["n"].id, {"query": "abc"}).output == "3"


@pytest.mark.kiln
def test_a_kiln_tool_gives_the_same_as_a_python_node_and_once_it_is_back(project, tmp_path):
    parameters = schema(["text"], text="string", times="integer")
    write_tool(project, "1", "repeat", MODULE, parameters, tool_description=NASTY)
    expected = kiln_call(project, "1", {"text": "x"}).output
    written = exported(project, "repeat")
    assert not written["description"].startswith("=")
    assert {finding["rule"] for finding in findings(tmp_path / "out")} == {"n8n-refused-by-default"}
    for input_name in ("query", "_query"):
        assert as_n8n_runs(written["pythonCode"], input_name, {"text": "x"}) == expected
    back = write_project(tmp_path / "back")
    assert kilnfmt(back, "import", tmp_path / "out", ".").status == 0
    (tool,) = kiln_project(back).code_tools()
    assert (tool.tool_description, tool.parameters_schema) == (NASTY, parameters)
    assert kiln_call(back, tool.id, {"text": "x"}).output == expected


@pytest.mark.parametrize("returns", ["", " -> str"])
def test_a_tool_with_no_import_needs_nothing_that_n8n_2_refuses(project, tmp_path, returns):
    value = {"é": [1, -2.5e-9, None, True, ('"\\\n\x01',), float("-inf")], 3: {}, None: False}
    result = "text" if returns else repr(value).replace("-inf", "-1e999")
    write_tool(project, "1", "echo", f"def run(text: str){returns}:\n    return {result}\n")
    body = exported(project, "echo")["pythonCode"]
    assert findings(tmp_path / "out") == []
    refused = N8N_2.python_denied | {"__import__"}
    allowed = {name: each for name, each in vars(builtins).items() if name not in refused}
    expected = "x" if returns else json.dumps(value, ensure_ascii=False)
    assert as_n8n_runs(body, "_query", {"text": "x"}, allowed) == expected
    assert kilnfmt(write_project(tmp_path / "back"), "import", tmp_path / "out", ".").status == 0
    assert "isinstance" not in next((tmp_path / "back").rglob("tool.py")).read_text("utf-8")


def test_an_export_says_what_an_administrator_must_allow(project, tmp_path):
    parameters = schema(["text"], text={"type": "string", "format": "email"})
    write_tool(
        project, "1", "quote", "import re\n\n\ndef run(text):\n    return re.escape(text)\n", parameters
    )
    said = kilnfmt(project, "export", "quote", "--format", "n8n", "--output", tmp_path / "out.json").output
    assert "allows the import of `re`." in said
    assert "enforces the format `email`" in said


@pytest.mark.kiln
def test_a_nullable_property_takes_null_in_kiln_too(project):
    shape = schema(["a"], a={"type": "string", "nullable": True})
    _, tools = imported(project, node("return String(query.a)", shape))
    assert tools["lookup"].parameters_schema["properties"]["a"]["type"] == ["string", "null"]
    assert kiln_call(project, tools["lookup"].id, {"a": None}).output == "null"


def test_a_script_that_the_first_release_imported_is_still_exported_as_a_script(project, tmp_path):
    command = ["git", "-C", ROOT, "show", "d9cec34:kilnfmt/formats/n8n/runtime.py"]
    earlier = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    if not earlier:
        pytest.skip("this clone lacks the first release")
    runtime = earlier[earlier.index("def run_script") : earlier.index("def as_text")]
    code = around_script("return query", None, False).partition("def run_script")[0] + runtime
    write_tool(project, "1", "echo", code, TEXT_SCHEMA)
    assert exported(project, "echo")["jsCode"] == "return query"


def test_a_plain_tool_comes_back_as_it_was(project, tmp_path):
    code = (write_tool(project, "1", "shout") / "tool.py").read_text()
    exported(project, "shout")
    assert kilnfmt(write_project(tmp_path / "back"), "import", tmp_path / "out", ".").status == 0
    assert next((tmp_path / "back").rglob("tool.py")).read_text() == code


@pytest.mark.kiln
def test_edits_made_in_kiln_survive_the_export(project):
    _, tools = imported(project, node("return query", name="a"), node("return query", name="b"))
    code = tools["a"].path.with_name("tool.py")
    code.write_text(code.read_text().replace("run_script(SCRIPT, query)", "run_script(SCRIPT, query[:3])"))
    assert "query[:3]" in exported(project, "a")["pythonCode"]
    edit_json(tools["b"].path, parameters_schema=schema(query={"type": "string", "enum": ["x"]}))
    written = exported(project, "b")
    assert "enum" in written["inputSchema"]
    assert in_node([(written["jsCode"], {"query": "x"})]) == [{"result": "x"}]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "named"),
    [
        (node("return $('Prices').item.json.a"), "$('Prices')"),
        (node("return require('fs').readFileSync(query)"), "require('fs')"),
        (node("return new Date(query).toLocaleDateString('de')"), "toLocaleDateString"),
        (node("return query", description="={{ $now }}"), "`description`"),
        (node("return query.context", schema(context="string")), "`context`"),
        (node("return new URL(query).host"), "`URL`"),
        (node("return query.trim(;"), "does not compile"),
        (node("return _input.all()", python=True), "_input"),
        (node("return query.city", CITY, python=True), ".city"),
    ],
)
def test_what_kiln_cannot_keep_is_refused_by_name_with_nothing_written(project, tool, named):
    before = files_of(project)
    result = kilnfmt(
        project, "import", write_workflow(project.parent / "flows", node(name="fine"), tool), "."
    )
    assert (result.status != 0, named in result.stderr, files_of(project)) == (True, True, before)


def test_what_a_function_body_cannot_hold_is_refused(project, tmp_path):
    write_tool(project, "1", "shout", "from math import *\n\n\ndef run(text):\n    return pi\n")
    result = kilnfmt(project, "export", "shout", "--format", "n8n", "--output", tmp_path / "out.json")
    assert ("import *" in result.stderr, (tmp_path / "out.json").exists()) == (True, False)
