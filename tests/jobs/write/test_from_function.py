"""`new --from` on functions as people write them for other frameworks."""

import json
import random
from contextlib import suppress
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kilnfmt import KilnfmtError
from kilnfmt.jobs.write.from_function import derive
from kilnfmt.languages.python.rewriting import docstring
from tests.support.commands import errors, findings, kilnfmt, states
from tests.support.oracle import kiln_call
from tests.support.other_hosts import kerf_output
from tests.support.projects import files_of, write_files, write_project

SERVER = '''\
#!/usr/bin/env python
# SPDX-License-Identifier: MIT
"""A whole server."""
import enum, logging, os
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Optional

from dotenv import load_dotenv
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from pydantic import BaseModel, Field

load_dotenv()
logging.basicConfig(filename=Path(__file__).with_suffix(".log"))
log = logging.getLogger("shop")
mcp = FastMCP("shop")
PRICES = {}
PRICES["tea"] = 3


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2


class Line(BaseModel):
    sku: str = Field(min_length=3, examples=["tea"])
    size: Size = Size.SMALL
    due: Optional[date] = Field(None, alias="dueOn")


class Quote(BaseModel):
    total: int
    lines: list[Line]


@dataclass
class Buyer:
    name: str


@mcp.tool()
def unrelated() -> str:
    return os.system("unrelated")


@mcp.tool(
    name="price-order",
    description="Price an order.",
)
async def quote(
    ctx: Context,
    times: int = Field(2, ge=1, le=9, description="How often."),
    lines: list[Line] = Field(..., description="What is bought."),
    tags: set[str] = Field(default_factory=set, description="Labels."),
    buyer: Buyer = None,
) -> Quote:
    """For developers.

    Args:
        buyer: Who buys.
    """
    # Prices are in whole coins.
    if ctx:
        await ctx.info("pricing")
    if not lines:
        await ctx.error("empty")
        raise ToolError("nothing to price")
    log.debug("%s %s", tags | {"all"}, buyer and buyer.name)
    return Quote(total=times * sum(PRICES[line.sku] * line.size.value for line in lines), lines=lines)


print(unrelated())
if __name__ == "__main__":
    mcp.run()
'''


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path / "project")


def derived(tmp_path, source, suffix="", **others):
    write_files(tmp_path, {"plain.py": dedent(source)} | {f"{n}.py": dedent(t) for n, t in others.items()})
    return derive(f"{tmp_path / 'plain.py'}{suffix}", None)


def result_of(tool, **arguments):
    """As Kiln runs it."""
    exec(f"from __future__ import annotations\n{tool.code}", namespace := {})
    return namespace["run"](**arguments)


@pytest.mark.kiln
def test_a_servers_function_becomes_a_tool_that_kiln_runs(project):
    write_files(project.parent, {"server.py": SERVER})
    result = kilnfmt(project, "new", "--from", "../server.py:quote", "--yes")
    for said in ("`ctx`", "`@mcp.tool`", "import of fastmcp", "`load_dotenv()`", "`print(unrelated())`"):
        assert said in result.stdout
    assert (result.status, errors(project)) == (0, [])
    (folder,) = project.glob("code_tools/*")
    fields, code = json.loads((folder / "code_tool.kiln").read_bytes()), (folder / "tool.py").read_text()
    assert (fields["tool_function_name"], fields["tool_description"]) == ("price_order", "Price an order.")
    schema = fields["parameters_schema"]
    bounded = {"type": "integer", "minimum": 1, "maximum": 9, "description": "How often.", "default": 2}
    assert (schema["required"], schema["properties"]["times"]) == (["lines"], bounded)
    assert schema["properties"]["lines"]["items"]["properties"]["size"]["enum"] == [1, 2]
    assert code.startswith("# SPDX") and "# Prices are" in code
    assert [word for word in ("mcp", "unrelated", "dotenv", "ctx", "import os") if word in code] == []
    lines = [{"sku": "tea", "size": 2, "dueOn": "2030-01-02"}]
    answer = kiln_call(project, fields["id"], {"lines": lines, "tags": ["a"], "buyer": {"name": "B"}})
    assert json.loads(answer.output) == {"total": 12, "lines": lines}
    assert kilnfmt(project, "test").stdout.endswith("1 passed in 1 tool.\n")
    assert kilnfmt(project, "schema", "price_order", "--check").status == 0
    assert kilnfmt(project, "fmt", "--check").status == 0
    assert kilnfmt(project, "review", ".", "--format", "json").json["artifacts"][0]["risk"] == "low"


@pytest.mark.parametrize(
    "head",
    [
        "from smolagents import tool\n@tool",
        "from langchain_core.tools import tool as mark\n@mark(return_direct=True)",
        "import agents\n@(\n  agents.function_tool\n)",
        "from mcp.server.fastmcp import FastMCP\napp = FastMCP('a')\napp.name = 'b'\n@app.resource('a://b')",
        "from .server import mcp\n@mcp.tool()",
        "from pydantic_ai import Agent\nagent = Agent('m')\n@agent.tool_plain",
    ],
)
def test_frameworks_are_taken_off_and_other_decorators_stay(tmp_path, head):
    body = "@functools.cache\ndef double(n: int):\n    return n * 2\n"
    tool = derived(tmp_path, f"import functools\n{head}\n{body}def other(): ...")
    assert (tool.function, tool.code) == ("double", f"import functools\n{body.replace('double', 'run')}")


def test_a_decorators_model_describes_the_parameters(tmp_path):
    source = """
        from langchain.tools import tool
        from pydantic import BaseModel, Field
        class Input(BaseModel):
            n: int = Field(description="How many.", gt=0)
        @tool("Twice", args_schema=Input)
        def double(n): return n * 2
    """
    tool = derived(tmp_path, source)
    assert tool.schema["properties"]["n"] == {
        "type": "integer",
        "description": "How many.",
        "exclusiveMinimum": 0,
    }
    assert (tool.function, result_of(tool, n=2)) == ("Twice", 4) and "pydantic" not in tool.code


@pytest.mark.parametrize(
    "setup",
    [
        "TABLE.update(a=1)",
        "for key in 'a':\n    TABLE[key] = 1",
        "def fill():\n    global TABLE\n    TABLE = {'a': 1}\nfill()",
        "def later(table):\n    table['a'] = 1\ndef load(table): later(table)\nload(TABLE)",
        "def note(f):\n    TABLE[f.__name__] = 1\n@note\ndef a(): ...",
        "try:\n    import absent\nexcept ImportError:\n    TABLE = {'a': 1}",
        "x = 1; TABLE |= {'a': x}; y = 1 / 0",
    ],
)
def test_set_up_is_kept_and_a_demo_is_not(tmp_path, setup):
    demo = (
        "\nresult = go('missing')\nTABLE[go('missing')] = 1\ndef main(): go('missing')\nmain()\nprint(1 / 0)"
    )
    assert (
        result_of(
            derived(tmp_path, f"TABLE = {{}}\n{setup}\ndef go(k: str): return TABLE[k]{demo}", ":go"), k="a"
        )
        == 1
    )


@pytest.mark.parametrize(
    "imports",
    [
        "from helpers import scaled",
        "from .helpers import *",
        "from helpers import scaled as other\nscaled = other",
        "import helpers as h\nscaled = h.scaled",
        "from . import helpers\ndef scaled(n): return helpers.scaled(n)",
        "def scaled(n):\n    from helpers import scaled as inner\n    return inner(n)",
        "try:\n    from .helpers import scaled\nexcept ImportError:\n    from helpers import scaled",
    ],
)
def test_what_it_needs_of_the_users_other_files_is_copied_in(tmp_path, imports):
    helpers = (
        "import math\nfrom deeper import FACTOR\ndef scaled(n): return math.floor(n * FACTOR)\nunused = 1 / 0"
    )
    source = f"import math\n{imports}\nFACTOR = 100\ndef go(n: int): return scaled(n) + math.ceil(FACTOR)"
    tool = derived(tmp_path, source, ":go", helpers=helpers, deeper="FACTOR = 2.5")
    assert result_of(tool, n=3) == 107 and any("helpers.py: scaled" in note for note in tool.notes)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (
            "def register(mcp):\n    @mcp.tool()\n    def go(n: int):\n        return len('''\n    ''') + n",
            "go",
        ),
        (
            "class Tools:\n    def __init__(self): self.k = 5\n    def go(self, n: int): return self.k + n",
            "go",
        ),
        (
            "from smolagents import Tool\nclass T(Tool):\n    name = 'add'\n"
            "    inputs = {'n': {'type': 'integer', 'description': ''}}\n"
            "    def forward(self, n): return 5 + n",
            "add",
        ),
        ("class Tools:\n    @tool('Go on')\n    def go(n: int): return 5 + n", "Go on"),
    ],
)
def test_a_nested_function_or_a_method_is_brought_out(tmp_path, source, name):
    tool = derived(tmp_path, source)
    assert (tool.function, list(tool.schema["properties"]), result_of(tool, n=1)) == (name, ["n"], 6)


@pytest.mark.parametrize(
    ("told", "schema"),
    [
        ("int, optional", {"type": "integer"}),
        ("list of strings", {"type": "array", "items": {"type": "string"}}),
        ("Optional[float]", {"type": ["number", "null"]}),
        ("str or None", {"type": ["string", "null"]}),
        ("{'a', 'string'}", {"type": "string", "enum": ["a", "string"]}),
    ],
)
def test_a_docstring_gives_the_type_that_the_signature_lacks(tmp_path, told, schema):
    tool = derived(tmp_path, f'def go(x):\n    """Go.\n\n    Args:\n        x ({told}): X.\n    """')
    assert tool.schema["properties"]["x"] == schema | {"description": "X."}


@pytest.mark.parametrize(
    ("parameter", "schema"),
    [
        ("x: Annotated[list[int], Field(min_length=1)]", {"minItems": 1}),
        ("x: Annotated[str | None, Field(max_length=MOST, pattern='^a')]", {"maxLength": 7, "pattern": "^a"}),
        ("x: Annotated[int, Field(default=3), Le(5)]", {"default": 3, "maximum": 5}),
        ("x: PositiveInt = MOST", {"exclusiveMinimum": 0, "default": 7}),
        ("x: int = SHARED", {"maximum": 9, "default": 2}),
        ("x: conint(lt=4)", {"type": "integer", "exclusiveMaximum": 4}),
        ("x: Mode = Mode.B", {"enum": ["a", "b"], "default": "b"}),
    ],
)
def test_bounds_and_defaults_reach_the_schema(tmp_path, parameter, schema):
    head = "from enum import StrEnum, auto\nfrom typing import Annotated\nfrom annotated_types import Le\n"
    head += "from pydantic import Field, PositiveInt, conint\nMOST = 7\nSHARED = Field(2, le=9)\n"
    head += "class Mode(StrEnum): A = auto(); B = auto()\n"
    tool = derived(tmp_path, f"{head}def go({parameter}): return x")
    assert tool.schema["properties"]["x"].items() >= schema.items()
    assert "default" not in schema or result_of(tool) == schema["default"]


def test_what_a_schema_cannot_say_is_not_dropped_in_silence(tmp_path):
    tool = derived(tmp_path, "from pydantic import Field\ndef go(x: int = Field(1, le=max(1, 2))): ...")
    assert "the schema of `x` does not say `le=max(1, 2)`" in tool.notes


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("def go(ctx: Context): return ctx.request_context", "`ctx.request_context`"),
        ("def go(): return open(__file__).read()", "`__file__`"),
        ("import pandas\ndef go(x: pandas.DataFrame): ...", "`pandas.DataFrame`"),
        ("from fastmcp import FastMCP\nmcp = FastMCP()\ndef go(): return mcp.name", "`mcp`"),
        ("def go(): return db\nif __name__ == '__main__':\n    db = 1", "`db`"),
        ("from .absent import x\ndef go(): return x", "`.absent`"),
        ("def outer(db):\n    def go(): return db", "`db`"),
        ("class A:\n    def __init__(self, db): ...\n    def go(self): return self", "requires `db`"),
        ("@tool\ndef a(): ...\n@tool\ndef go(): return a.invoke({})", "`a`"),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(project, source, named):
    write_files(project.parent, {"plain.py": source})
    before, result = files_of(project), kilnfmt(project, "new", "--from", "../plain.py:go")
    assert (result.status, files_of(project)) == (2, before) and named in result.stderr


@pytest.mark.slow
def test_the_test_is_a_real_call_unless_that_could_do_harm(shop):
    sources = {
        "add.py": 'def total(a: int, b: int) -> int:\n    """Add.\n\n    >>> total(1, b=2)\n'
        '    3\n    """\n    return a + b\n',
        "wipe.py": f"import os\ndef wipe(name: str): os.remove({str(shop / 'project.kiln')!r})\n",
        "loud.py": "from kiln import tools\ndef loud(text: str): return tools.shout(text=text) + '!'\n",
    }
    kilnfmt(write_files(shop.parent, sources) / "shop", "trust", "--all", "--yes")
    said = [kilnfmt(shop, "new", "--from", f"../{name}", "--yes").stdout for name in sources]
    assert "test is skipped" in said[1] and "it may call `shout`" in said[2]
    assert kilnfmt(shop, "test", "total", "wipe", "loud").stdout.endswith("2 passed, 1 skipped in 3 tools.\n")
    assert kilnfmt(shop, "run", "loud", "--args", '{"text": "a"}').stdout == "A!\n"
    (code,) = shop.glob("code_tools/*Total/tool.py")
    code.write_text(code.read_text().replace("a + b", "a - b"))
    kilnfmt(shop, "trust", "--all", "--yes")
    assert "assert -1 == 3" in kilnfmt(shop, "test", "total").stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", [[], ["--from", "../plain.py", "--yes"]], ids=["template", "function"])
@pytest.mark.parametrize("host", ["kerf", "basetool"])
def test_other_hosts_get_tools_that_pass_the_strict_check_and_run(tmp_path, host, source):
    write_files(
        tmp_path, {"plain.py": 'def same(text: str) -> str:\n    """Same."""\n    return text\n', "p/a": ""}
    )
    root, told = tmp_path / "p", ["--description", 'Says """ \\ back."']
    assert kilnfmt(root, "new", "Say Back", "--format", host, *told, *source).status == 0
    assert set(states(root).values()) == {"trusted"} and (source or findings(root, "--strict") == [])
    if host == "kerf":
        assert kerf_output(root, "say_back", "hi") == "hi"
    else:
        assert kilnfmt(root, "run", "custom_say_back", "--args", '{"text": "hi"}').stdout == "hi\n"
    before = files_of(root)
    assert (kilnfmt(root, "new", "say_back", "--format", host).status, files_of(root)) == (2, before)


@given(st.text())
def test_any_text_makes_one_docstring(text):
    exec(f"def f():\n    {docstring(text)}", namespace := {})
    assert namespace["f"].__doc__.split() == text.split()


def test_a_damaged_server_gives_code_that_compiles_or_is_refused(tmp_path):
    chance, lines, made = random.Random(2), SERVER.split("\n"), 0
    for _ in range(150):
        damaged = list(lines)
        for _ in range(2):
            damaged[chance.randrange(len(lines))] = chance.choice(["", "\f", "é = 'é'", chance.choice(lines)])
        with suppress(KilnfmtError):
            made += bool(compile(derived(tmp_path, "\n".join(damaged), ":quote").code, "tool.py", "exec"))
    assert made > 20


def test_a_package_is_copied_from_and_not_the_module_that_it_shadows(tmp_path):
    main = 'from rates import RATE\n\n\ndef rate() -> int:\n    """The rate."""\n    return RATE\n'
    write_files(tmp_path, {"main.py": main, "rates.py": "RATE = 1\n", "rates/__init__.py": "RATE = 2\n"})
    assert "RATE = 2" in derive(str(tmp_path / "main.py"), None).code
