"""Each case is a folder of its own, and all are checked in one run."""

import shutil

import pytest

from tests.support.other_hosts import EXAMPLES, basetool, checked_cases
from tests.support.projects import schema, write_files

MIXED = schema(["text", "n"], text="string", n="integer", unit="string")
TYPED = "def execute(self, params: dict, ctx: SandboxToolContext) -> str"
CONTEXT = "from base import SandboxToolContext\n"
NOT_TEXT, OPTIONAL = "error basetool-result-not-text", "error basetool-optional-param"
NETWORK, REJECTED = "error basetool-network-off", "error basetool-rejected-call"


def tool(body="return ''", head="", **changes):
    return basetool(body, head, **{"input_schema": MIXED} | changes)


CLEAN = {
    "typed": tool("return params.get('text').upper() * params['n']", CONTEXT, signature=TYPED),
    "required by get": tool("return params.get('text')"),
    "item": tool("return params['rows'].pop()", input_schema=schema(rows="array")),
    "default": tool("return params.get('unit', 'm')"),
    "or": tool("return (params.get('unit') or '').upper()"),
    "tested": tool("if 'unit' in params:\n    return params['unit']\nreturn ''"),
    "tested after": tool("return params['unit'] if params.get('unit') else ''"),
    "early return": tool("if not params.get('unit'):\n    return ''\nreturn params['unit']"),
    "setdefault": tool("params.setdefault('unit', 'm')\nreturn params['unit']"),
    "merged": tool("params = {'unit': 'm', **params}\nreturn params['unit']"),
    "caught": tool("try:\n    return params['unit']\nexcept KeyError:\n    return ''"),
    "by action": tool("action = params['text']\nif action == 'x':\n    return params['unit']\nreturn ''"),
    "own key": tool("params['n'] = str(params['n'])\nparams['z'] = ''\nreturn params['n'] + params['z']"),
    "other names": tool("return p['text'] + str(c.conversation_id)", signature="def execute(self, p, c)"),
    "static": tool(signature="@staticmethod\ndef execute(params, ctx)"),
    "guarded ctx": tool("return ctx.user['email'] if ctx.user else self.name"),
    "endless": tool("while True:\n    with open('x') as f:\n        return f.read()"),
    "raises": tool("if params['n']:\n    return ''\nraise ValueError"),
    "packages": tool("return str([bs4, Image, yaml])", "import bs4, yaml\nfrom PIL import Image\n"),
    "no fetch": tool("return quote(str(re.compile('a')))", "import re\nfrom urllib.parse import quote\n"),
    "feed text": tool("return str(feedparser.parse(params['text']))", "import feedparser\n"),
    "properties": tool(name=None) + "\n    @property\n    def name(self):\n        return 'custom_a'\n",
}
FAULTY = {
    "no prefix": (tool(name="shout"), "error basetool-invalid-member"),
    "capitals": (tool(name="custom_Shout"), "error basetool-invalid-member"),
    "blank description": (tool(description=" "), "error basetool-invalid-member"),
    "no schema": (tool(input_schema=None), "error basetool-missing-member"),
    "no execute": (tool(signature="def run(self, params, ctx)"), "error basetool-missing-member"),
    "schema text": (tool(input_schema="{}"), "error basetool-invalid-schema"),
    "schema array": (tool(input_schema={"type": "array"}), "error basetool-invalid-schema"),
    "required unknown": (tool(input_schema=schema(["b"], a="string")), "error basetool-invalid-schema"),
    "server import": (tool().replace("from base", "from app.plugins.base"), "error basetool-wrong-import"),
    "async": (tool(signature="async def execute(self, params, ctx)"), "error basetool-wrong-signature"),
    "no self": (tool(signature="def execute(params, ctx)"), "error basetool-wrong-signature"),
    "init": (
        tool() + "\n    def __init__(self, key):\n        self.key = key\n",
        "error basetool-wrong-signature",
    ),
    "dict": (tool("result = {'a': 1}\nreturn result"), NOT_TEXT),
    "typed dict": (tool("return {'a': 1}", CONTEXT, signature=TYPED), NOT_TEXT),
    "integer": (tool("return params['n'] * 2"), NOT_TEXT),
    "list": (tool("return params['text'].split()"), NOT_TEXT),
    "pair": (tool("return 'a', 1"), NOT_TEXT),
    "truth": (tool("return True"), NOT_TEXT),
    "bare": (tool("return"), NOT_TEXT),
    "prints": (tool("print(1)"), NOT_TEXT),
    "one branch": (tool("if params['n']:\n    return ''"), NOT_TEXT),
    "generator": (tool("yield ''"), NOT_TEXT),
    "undeclared": (tool("return params['txet']"), "error basetool-undeclared-param"),
    "undeclared get": (tool("return params.get('txet', '')"), "warning basetool-undeclared-param"),
    "optional": (tool("return params['unit']"), OPTIONAL),
    "optional after another": (tool("params.get('text')\nreturn params['unit']"), OPTIONAL),
    "optional get": (tool("return params.get('unit').upper()"), OPTIONAL),
    "wrong type": (tool("return params['text'] + params['n']"), "error mypy:operator"),
    "ctx typo": (tool("return str(ctx.usr)"), "error mypy:attr-defined"),
    "ctx none": (tool("return ctx.user['email']"), "error mypy:index"),
    "package": (tool("import scipy.stats\nreturn str(scipy)"), "error basetool-unavailable-import"),
    "sibling": (tool("from . import a\nreturn str(a)"), "error basetool-unavailable-import"),
    "aliased": (tool("sp.run(['a'])\nreturn ''", "import subprocess as sp\n"), REJECTED),
    "system": (tool("return str(system('a'))", "from os import system\n"), REJECTED),
    "eval": (tool("return str(eval('1'))"), REJECTED),
    "urlopen": (tool("return str(urlopen('a'))", "from urllib.request import urlopen\n"), NETWORK),
    "client": (tool("return httpx.Client().get('a').text", "import httpx\n"), NETWORK),
    "table": (tool("return str(pd.read_csv('https://example.invalid'))", "import pandas as pd\n"), NETWORK),
}
SIDECARS = {
    "network = 'yes'": "error basetool-invalid-settings",
    "timeout = 121": "error basetool-invalid-settings",
    "timeout = true": "error basetool-invalid-settings",
    "timeout = ": "error basetool-invalid-settings",
    "netwrok = true": "warning basetool-invalid-settings",
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    root = tmp_path_factory.mktemp("cases")
    codes = CLEAN | {name: code for name, (code, _) in FAULTY.items()} | dict.fromkeys(SIDECARS, tool())
    write_files(root, {f"{name}/a.py": code for name, code in codes.items()})
    write_files(root, {f"{text}/a.toml": text for text in SIDECARS})
    shutil.copytree(EXAMPLES / "basetool", root / "example")
    return checked_cases(root)


@pytest.mark.parametrize("name", [*CLEAN, "example"])
def test_working_code_gets_no_finding(found, name):
    assert found[name] == set()


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gets_its_one_error(found, name):
    assert {finding for finding in found[name] if not finding.startswith("warning mypy")} == {FAULTY[name][1]}


@pytest.mark.parametrize("text", SIDECARS)
def test_a_setting_that_the_host_lacks_is_reported(found, text):
    assert found[text] == {SIDECARS[text]}
