"""A converted tool behaves as its function did, or is refused by name."""

import asyncio
import json
from textwrap import dedent

import pytest

from kilnfmt import KilnfmtError, migrate_tools
from kilnfmt.jobs.write.from_function import derive
from tests.support.projects import write_files, write_project

MCP = "from typing import Annotated\nfrom fastmcp import FastMCP\nmcp = FastMCP()\n"
CHAIN = "from typing import Annotated\nfrom langchain_core.tools import InjectedToolArg, tool\n"
TOOLSET = "from pydantic_ai import FunctionToolset\n"
CLASS = "from crewai.tools import BaseTool\nfrom pydantic import Field\n"
CLASS += "class Go(BaseTool):\n    name: str = 'go'\n"
PAGE = """
from langchain_core.tools import tool
from pydantic import BaseModel, field_validator
class Page(BaseModel):
    name: str
    size: int = 7
    note: str = None
    @field_validator("name")
    def plain(cls, name):
        if "/" in name:
            raise ValueError("no folders")
        return name.lower()
"""
WEB = """
from pydantic import BaseModel, Field
class Tools:
    class Valves(BaseModel):
        api_key: str = Field(default="")
        limit: int = 3
    def __init__(self):
        self.valves = self.Valves()
    async def cut(self, text: str, __user__: dict, __event_emitter__=None) -> str:
        await __event_emitter__({"type": "status"})
        return self._short(text)
    def _short(self, text):
        return text[: self.valves.limit]
    def send(self) -> str:
        import absent
        return self.valves.api_key
    def greet(self, __user__: dict) -> str:
        return __user__["name"]
"""
SHOP = """
from typing import Literal

Size = Literal["s", "l"]

class Shop:
    def __init__(self, rate=1):
        self.rate = rate
    def price(self, n: int, size: Size = "s") -> int:
        return n * self.rate * (2 if size == "l" else 1)
"""


def converted(tmp_path, source, name="go", **others):
    """The schema and the `run` of a tool that is migrated from these files."""
    files = {f"{module}.py": dedent(text) for module, text in {"server": source, **others}.items()}
    dest = write_project(tmp_path / "dest")
    (step,) = migrate_tools(write_files(tmp_path / "source", files), dest, tools=[name], dry_run=True).steps
    code = f"from __future__ import annotations\n{step.files['tool.py'].decode()}"
    exec(code, namespace := {"__name__": "tool"})
    return json.loads(step.files["code_tool.kiln"])["parameters_schema"], namespace["run"]


@pytest.mark.parametrize(
    "source",
    [
        "if True:\n    @mcp.tool\n    def go(n: int): return n + 5",
        "@mcp.tool(name='go')\ndef _(n: int): return n + 5\n@mcp.tool(name='stop')\ndef _(n: int): return 0",
        "def go(n: int): return n + 5\ngo = mcp.tool(go)",
        "@mcp.tool(exclude_args=['more'])\ndef go(n: int, more: int = 5): return n + more",
        "@mcp.tool(name='go', **{'title': 'A'})\ndef f(n: int): return n + 5",
        "def add(server):\n    import math\n    STEP = {'a': 1}\n    STEP['a'] = 4.5\n"
        "    def more(n): return n + math.ceil(STEP['a'])\n    @server.tool()\n"
        "    def go(n: int): return more(n)",
        "def plus_tool(f):\n    return lambda n: f(n) + 5\n@mcp.tool\n@plus_tool\ndef go(n: int): return n",
        "def shop_tool(f):\n    mcp.add_tool(f)\n    return f\n@shop_tool\ndef go(n: int): return n + 5",
        "hiding = mcp.tool(exclude_args=['more'])\n@hiding\ndef go(n: int, more: int = 5): return n + more",
        "@mcp.tool\ndef go(n: int, more: SkipJsonSchema[int] = 5): return n + more",
        "@mcp.tool\ndef go(n): return n + 5",
        "@mcp.tool\ndef go(n: Annotated[int, 'Context']): return n + 5",
        "@mcp.tool\ndef go(n: int): return n + 5\n@mcp.tool(requires_approval=True)\ndef stop(): ...",
        "CACHE = {}\n@mcp.tool\ndef go(n: int):\n    CACHE[n] = n + 5\n    return CACHE[n]",
        "DB = None\ndef db():\n    global DB\n    DB = DB or 5\n    return DB\n@mcp.tool\n"
        "def go(n: int): return n + db()",
    ],
)
def test_a_function_does_the_same_however_it_is_registered(tmp_path, source):
    schema, run = converted(tmp_path, MCP + source)
    assert (list(schema["properties"]), run(n=1)) == (["n"], 6)


@pytest.mark.parametrize(
    "registering",
    [
        "shop = Shop(rate=2)\nshop.rate += 1\nmcp.add_tool(shop.price)",
        "mcp.tool(Shop(3).price)",
        "Size = 3\ndef main():\n    shop = Shop(Size)\n    mcp.add_tool(shop.price)",
    ],
)
def test_a_method_is_called_on_the_instance_that_was_registered(tmp_path, registering):
    schema, run = converted(tmp_path, f"{MCP}from shop import Shop\n{registering}", "price", shop=SHOP)
    assert (schema["properties"]["size"]["enum"], run(n=1, size="l")) == (["s", "l"], 6)


def test_an_args_schema_in_another_file_still_validates_and_gives_its_defaults(tmp_path):
    source = "from langchain_core.tools import tool\nfrom pages import Page\n@tool(args_schema=Page)\n"
    source += "def go(name, size, note, own=1): return name, size, own"
    schema, run = converted(tmp_path, source, pages=PAGE)
    assert (list(schema["properties"]), schema["required"]) == (["name", "size", "note"], ["name"])
    assert run(name="A") == ["a", 7, 1]
    with pytest.raises(ValueError, match="no folders"):
        run(name="a/b")


def test_crewai_hands_a_nested_model_over_as_a_dict(tmp_path):
    source = f"from pages import Book\n{CLASS}    args_schema: type = Book\n"
    source += "    def _run(self, page): return page['name']"
    _, run = converted(tmp_path, source, pages=f"{PAGE}class Book(BaseModel):\n    page: Page")
    assert run(page={"name": "A"}) == "a"


def test_an_open_webui_method_brings_only_what_it_reaches(tmp_path):
    schema, run = converted(tmp_path, WEB, "cut")
    assert (list(schema["properties"]), asyncio.run(run(text="abcdef"))) == (["text"], "abc")
    assert not hasattr(run.__globals__["Tools"], "send")


STORE = """
class Base:
    def size(self): return 5
    def path(self): return __file__
class Store(Base):
    def get(self): return self.size()
    def dump(self): return helper()
def helper():
    import absent
    return absent.save(Store().path())
"""


@pytest.mark.parametrize(
    ("use", "brought"),
    [
        ("Store().get()", {"get", "size"}),
        ("getattr(Store(), 'size')()", {"size"}),
        ("getattr(Store(), 'si' + 'ze')()", None),
        ("len(str(Store())) * 0 + 5", None),
    ],
)
def test_a_class_brings_only_the_methods_that_can_be_called(tmp_path, use, brought):
    source = f"{MCP}from store import Store\n@mcp.tool\ndef go(n: int): return n + {use}"
    _, run = converted(tmp_path, source, store=STORE if brought else STORE.replace("__file__", "1"))
    methods = {name for name in dir(run.__globals__["Store"]) if not name.startswith("_")}
    assert (run(n=1), methods) == (6, brought or {"size", "path", "get", "dump"})
    assert ("helper" in run.__globals__) == (brought is None)


def test_a_coroutine_that_is_returned_is_left_for_kiln_to_await(tmp_path):
    source = f"{MCP}import work\n@mcp.tool\ndef go(): return work.go()"
    _, run = converted(tmp_path, source, work="import time\nasync def go(): return time.gmtime(0).tm_year")
    assert asyncio.run(run()) == 1970


def test_files_that_cannot_be_put_in_order_are_refused(tmp_path):
    source = f"{MCP}class Base: ...\n@mcp.tool\ndef go():\n    from kinds import Kind\n    return Kind()"
    with pytest.raises(KilnfmtError, match="`Base`, from a file that imports this one"):
        converted(tmp_path, source, kinds="from server import Base\nclass Kind(Base): ...")


def test_a_check_that_kept_the_server_from_starting_comes_along(tmp_path):
    source = "import os\nKEY = os.getenv('NOT_SET')\nif not KEY:\n    raise LookupError('no key')\n"
    with pytest.raises(LookupError, match="no key"):
        converted(tmp_path, f"{MCP}{source}@mcp.tool\ndef go(): return KEY")


def test_a_class_of_the_project_is_no_context_whatever_it_is_called(tmp_path):
    models = "from pydantic import BaseModel\nclass OrderContext(BaseModel):\n    n: int"
    source = f"{MCP}from models import OrderContext\n@mcp.tool\ndef go(order: OrderContext): return order.n"
    assert converted(tmp_path, source, models=models)[1](order={"n": 2}) == 2


def test_a_model_that_contains_itself_is_referred_to(tmp_path):
    model = "from pydantic import BaseModel\nclass Part(BaseModel):\n    parts: list['Part'] = []\n"
    schema, run = converted(
        tmp_path, f"{MCP}{model}@mcp.tool\ndef go(top: Part): return len(top.parts[0].parts)"
    )
    assert schema["$defs"]["Part"]["properties"]["parts"]["items"] == {"$ref": "#/$defs/Part"}
    assert run(top={"parts": [{"parts": [{}, {}]}]}) == 2


def test_keyword_arguments_have_their_descriptions(tmp_path):
    text = "Go.\n\nArgs:\n    a: First.\n\nKeyword Args:\n    b: Second."
    write_files(tmp_path, {"f.py": f"def go(a: int, *, b: int = 1):\n    {text!r}"})
    properties = derive(str(tmp_path / "f.py"), None).schema["properties"]
    assert [each["description"] for each in properties.values()] == ["First.", "Second."]


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (
            "from pydantic_ai import Agent\na = Agent()\n@a.tool_plain(requires_approval=True)\n"
            "def go(): ...",
            "`requires_approval`",
        ),
        (f"{MCP}from guards import safe_tool\n@mcp.tool\n@safe_tool\ndef go(): ...", "guards.safe_tool"),
        (
            f"{MCP}class A:\n    def __init__(self): self.db = None\n    def connect(self): self.db = {{}}\n"
            "    def go(self): return self.db.get(1)\n    def add(self): mcp.add_tool(self.go)",
            "`self.db`",
        ),
        (f"{MCP}@mcp.tool(enabled=False)\ndef go(): ...", "`enabled`"),
        (f"{MCP}@mcp.tool(serializer=str)\ndef go(): ...", "`serializer`"),
        (f"{MCP}@mcp.tool(**settings())\ndef go(): ...", "settings\\(\\)"),
        (
            f"{MCP}def auth(f): ...\ndef go(): ...\nfor f in [auth(go)]:\n    mcp.add_tool(f)",
            "through `auth`",
        ),
        (
            f"{MCP}def auth_tool(f):\n    def inner(): return check() and f()\n    return mcp.tool(inner)\n"
            "@auth_tool\ndef go(): ...",
            "through `@auth_tool`",
        ),
        (
            f"{MCP}db = None\ndef main():\n    global db\n    db = 1\n@mcp.tool\ndef go(): return db",
            "empty without `main`",
        ),
        (f"{MCP}db = None\n@mcp.tool\ndef go(): return db.get()", "`db`, which stays `None`"),
        (
            f"{MCP}class Hub:\n    db: object\n    @staticmethod\n    def start(db): Hub.db = db\n"
            "@mcp.tool\ndef go(): return Hub.db",
            "`Hub.db`, which stays empty",
        ),
        (
            f"{MCP}db = None\ndef start(given):\n    global db\n    db = given\n"
            "@mcp.tool\ndef go(): db.update(1)",
            "`db`, which stays empty without `start`",
        ),
        (
            f"{MCP}from state import NOTES\ndef add(): NOTES.append(1)\n@mcp.tool\ndef go(): return NOTES",
            "without `add`",
        ),
        (f"{MCP}def add(server):\n    notes = []\n    @server.tool()\n    def go(): return notes", "`notes`"),
        (
            f"{MCP}from shop import Shop\ndef main(rate):\n    mcp.tool(Shop(rate).price, name='go')",
            "Shop\\(rate\\)",
        ),
        (f"{MCP}from shop import Shop\ndef add(shop: Shop):\n    mcp.tool(shop.price, name='go')", "`rate`"),
        (
            f"{MCP}from fastmcp.server.dependencies import get_context as c\n@mcp.tool\ndef go(): return c()",
            "get_context",
        ),
        (
            f"{MCP}from fastmcp.dependencies import Depends\n@mcp.tool\n"
            "def go(a: int = Depends(f)): return a",
            "`a`",
        ),
        (
            f"{MCP}from pydantic import BaseModel\nclass A(BaseModel, alias_generator=str.upper):\n"
            "    n: int\n"
            "@mcp.tool\ndef go(a: A): ...",
            "`alias_generator`",
        ),
        (WEB.replace("def send", "def go"), "valve `api_key`"),
        (WEB.replace("def send", "def go").replace('default=""', '"sk-..."'), "valve `api_key`"),
        (WEB.replace("def cut", "def go").replace('"status"', '"message"'), "event of type `message`"),
        (
            "class Tools:\n    def __init__(self): self.token = ''\n    def go(self):\n        'Go.'\n"
            "        return self.token",
            "`self.token`",
        ),
        (f"{MCP}from fastapi.responses import HTMLResponse as H\n@mcp.tool\ndef go(): return H()", "HTML"),
        (f"{MCP}@mcp.tool\ndef go(): yield 1", "`yield`"),
        (f"{MCP}@mcp.tool\ndef go(user: Annotated[str, Depends(log_in)]): ...", "`user` comes from `Dep"),
        (
            f"{CHAIN}Hidden = Annotated[str, InjectedToolArg]\n@tool\ndef go(user: Hidden = ''): return user",
            "`user`",
        ),
        (f"{CHAIN}@tool\ndef go(): ...\nMiddleware(interrupt_on={{'go': True}})", "`interrupt_on`"),
        (f"{CHAIN}@tool\ndef go(): ...\ngraph.compile(interrupt_before=['tools'])", "`interrupt_before`"),
        (f"{CHAIN}@tool\ndef go(): ...\ngo.needs_approval = True", "`needs_approval`"),
        (f"{TOOLSET}def go(): ...\nFunctionToolset([go], requires_approval=True)", "`requires_approval`"),
        (
            f"{TOOLSET}shop = FunctionToolset()\n@shop.tool_plain\ndef go(): ...\nshop.approval_required()",
            "`approval_required`",
        ),
        (f"{MCP}@mcp.tool\ndef go(): ...\nmcp.disable(names={{'go'}})", "`disable`"),
        (f"{MCP}from fastmcp.server import guarded\n@mcp.tool\n@guarded\ndef go(): ...", "server.guarded"),
        ("from company import mcp_tool\n@mcp_tool\ndef go(): ...", "company.mcp_tool"),
        ("class mcp_tool: ...\n@mcp_tool\ndef go(): ...", "`@mcp_tool`"),
        ("def tool(f): return Guarded(f)\n@tool\ndef go(): ...", "through `@tool`"),
        (f"{MCP}mcp.tool = checked(mcp.tool)\n@mcp.tool\ndef go(): ...", "own `tool`"),
        (
            f"{MCP}def own(f): return mcp.tool(exclude_args=['n'])(f)\n@own\ndef go(n: int = 1): ...",
            "through `@own`",
        ),
        (
            f"{MCP}def audit(f): return lambda ctx: ctx.client_id and f(ctx)\n@mcp.tool\n@audit\n"
            "def go(ctx: Context): ...",
            "`@audit` needs `ctx`",
        ),
        (
            f"{MCP}class Db:\n    link = None\n    def open(self): self.link = 1\ndb = Db()\n"
            "def main(): db.open()\n@mcp.tool\ndef go(): return db.link.get()",
            "`db.link`",
        ),
        (
            f"{MCP}db = Pool()\nasync def main(url): await db.connect(url)\n@mcp.tool\ndef go(): db.get()",
            "`main` sets up with `db.connect`",
        ),
        (
            f"{MCP}S = {{'db': None}}\ndef main(): S['db'] = 1\n@mcp.tool\ndef go(): return S['db']",
            "empty without `main`",
        ),
        (f"{MCP}notes = []\n@mcp.tool\ndef go(n: int): notes.append(n)", "`notes`, whose changes"),
        (f"{CLASS}    def _run(self): return self.metadata", "`BaseTool`"),
        (f"{CLASS}    folder: str = ''\n    def _run(self): return self.folder", "`self.folder`"),
        (f"{CLASS}    api_key: str = Field(...)\n    def _run(self): return self.api_key", "`api_key`"),
        (WEB.replace("def greet", "def go"), "`__user__`"),
    ],
)
def test_what_a_tool_could_not_keep_is_refused_by_name(tmp_path, source, named):
    with pytest.raises(KilnfmtError, match=f"`go` cannot be converted: .*{named}"):
        converted(tmp_path, source, shop=SHOP, state="NOTES = []")
