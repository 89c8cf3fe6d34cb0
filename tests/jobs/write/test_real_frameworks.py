"""Each function is called through its real framework and, converted, through the real kiln-ai."""

import asyncio
import json
import os
import random
import runpy
import sys

import pytest

from kilnfmt import migrate_tools
from tests.support.oracle import kiln_call
from tests.support.projects import write_files, write_project

pytestmark = [pytest.mark.slow, pytest.mark.kiln]

CALLS = int(os.environ.get("CALLS", 4))
FAILED = "the call fails"
TEXTS = ("tea", " Tea ", "a/b", "../c", "", "CAFÉ")

SHARED = """
import functools
from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

Size = Literal["s", "l"]
MOST = len("1234")

def no_folders(name):
    if "/" in name:
        raise ValueError("no folders")
    return name.upper()

Name = Annotated[str, AfterValidator(no_folders)]

class Line(BaseModel):
    n: int
    size: Size = "l"

def staff_tool(function):
    @functools.wraps(function)
    def checked(**arguments):
        if function.__name__ == "refund" and arguments["line"].n > 4:
            raise PermissionError("ask a manager")
        return function(**arguments)
    return checked

class Rates:
    def of(self, size):
        return 2 if size == "l" else 1
    def reload(self):
        return open(__file__)

class Shop(Rates):
    def __init__(self, rate=1):
        self.rate = rate
    def price(self, n: int, size: Size = "s") -> int:
        "Price it."
        return n * self.rate * self.of(size)

def label(
    name: Name,
    word: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)],
    weight: float,
    n: Annotated[int, Field(le=MOST * 2)] = 1,
) -> dict:
    "Label it."
    return {"text": f"{name} {word} {weight} {n}", "due": date(2030, 1, 2)}

@staff_tool
def refund(line: Line) -> str:
    "Refund it."
    return f"{line.n} {line.size}"
"""
SERVER = """
from shared import Field, Line, Shop, label, refund
mcp = FastMCP()
mcp.add_tool(Shop(rate=3).price)
mcp.add_tool(label)
mcp.add_tool(refund)

def register(server):
    def doubled(line):
        return line.model_copy(update={"n": line.n * 2})

    @server.tool(name="double")
    async def twice(ctx: Context, line: Line, n: int = Field(4, ge=0)) -> Line:
        return doubled(line) if n % 2 else line

register(mcp)
"""
SDK = f"from mcp.server.fastmcp import Context, FastMCP\n{SERVER}"
FASTMCP = """
from fastmcp import Context, FastMCP
from shared import label, refund
mcp = FastMCP()
mcp.add_tool(label)
mcp.add_tool(refund)

@mcp.tool(exclude_args=["role"])
def look(ctx: Context, item: str, role: str = "guest"):
    return {item: role}
"""
LANGCHAIN = """
from langchain_core.tools import BaseTool, tool
from pydantic import BaseModel, Field, field_validator
from shared import Line, no_folders

class Page(BaseModel):
    name: str
    zoom: float = Field(1.5, gt=0)
    line: Line | None = None
    @field_validator("name")
    def plain(cls, name):
        return no_folders(name)

@tool
def page(name, zoom, line, user="guest", callbacks=None):
    "Open a page."
    return f"{name} {zoom} {line and line.size} {user}"

page.args_schema = Page
page.name = "open_page"

class Repeat(BaseTool):
    name: str = "repeat"
    description: str = "Say it again."
    glue: str = Field("-")
    def _run(self, text: str, times: int = 2):
        return self._joined([text] * times)
    def _joined(self, parts):
        return self.glue.join(parts)

TOOLS = {each.name: each for each in (page, Repeat())}
"""


def of_sdk(module):
    server = module["mcp"]

    def call(name, arguments):
        result = asyncio.run(server.call_tool(name, arguments))
        return (result[0] if isinstance(result, tuple) else result)[0].text

    return {tool.name: tool.inputSchema for tool in asyncio.run(server.list_tools())}, call


def of_fastmcp(module):
    server = module["mcp"]
    schemas = {tool.name: tool.parameters for tool in asyncio.run(server.list_tools())}
    return schemas, lambda name, arguments: asyncio.run(server.call_tool(name, arguments)).content[0].text


def of_langchain(module):
    tools = module["TOOLS"]
    schemas = {name: tool.tool_call_schema.model_json_schema() for name, tool in tools.items()}
    return schemas, lambda name, arguments: tools[name].invoke(arguments)


def drawn(schema, chance):
    if "anyOf" in schema:
        return drawn(chance.choice(schema["anyOf"]), chance)
    if "enum" in schema:
        return chance.choice(schema["enum"])
    kind = chance.choice(schema["type"]) if isinstance(schema["type"], list) else schema["type"]
    if kind == "object":
        wanted = [key for key in schema["properties"] if key in schema["required"] or chance.random() < 0.7]
        return {key: drawn(schema["properties"][key], chance) for key in wanted}
    return chance.choice({"string": TEXTS, "integer": range(12), "number": (1, 2, 2.5), "null": [None]}[kind])


def parsed(text):
    return json.loads(text) if text.startswith("{") else text


def original_answer(call, name, arguments):
    try:
        return parsed(call(name, arguments))
    except Exception:
        return FAILED


@pytest.mark.filterwarnings("ignore:The `exclude_args`")
@pytest.mark.parametrize(
    ("source", "started"),
    [(SDK, of_sdk), (FASTMCP, of_fastmcp), (LANGCHAIN, of_langchain)],
    ids=["mcp", "fastmcp", "langchain"],
)
def test_kiln_offers_and_answers_as_the_real_framework_does(tmp_path, monkeypatch, source, started):
    folder = write_files(tmp_path / "source", {"server.py": source, "shared.py": SHARED})
    dest = write_project(tmp_path / "dest")
    steps = migrate_tools(folder, dest).steps
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
    monkeypatch.syspath_prepend(folder)
    schemas, call = started(runpy.run_path(folder / "server.py"))
    del sys.modules["shared"]
    assert len(steps) == len(schemas)
    chance = random.Random(1)
    failed = set()
    for step in steps:
        fields = json.loads(step.files["code_tool.kiln"])
        name, schema = fields["tool_function_name"], fields["parameters_schema"]
        assert list(schema["properties"]) == list(schemas[name]["properties"])
        assert schema["required"] == schemas[name]["required"]
        for _ in range(CALLS):
            arguments = drawn(schema, chance)
            expected = original_answer(call, name, arguments)
            answer = kiln_call(dest, step.id, arguments)
            assert (FAILED if answer.is_error else parsed(answer.output)) == expected, (name, arguments)
            failed.add(expected == FAILED)
    assert failed == {True, False}
