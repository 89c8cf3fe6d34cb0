import random
import sysconfig
from pathlib import Path

import pytest

from kilnfmt.formats.kiln.review import REVIEW
from kilnfmt.languages.library import KINDS
from kilnfmt.review.facts import FACTS
from kilnfmt.review.languages import CODE_CHARACTERS, uses_in

CAPABLE = {
    "network": [
        "import socket\nsocket.create_connection(a)",
        "import requests as r\nr.get(u)",
        "from urllib.request import urlopen as fetch\nfetch(u)",
        "from urllib import request\nrequest.urlopen(u)",
        "import urllib.request\nurllib.request.urlopen(u)",
        "import urllib.parse\nurllib.request.urlopen(u)",
        "from http import client as c\nc.HTTPSConnection(h)",
        "from socket import *\ncreate_connection(a)",
        "import asyncio\nawait asyncio.open_connection(h, 1)",
        "import asyncio\nasyncio.get_event_loop().create_connection(f)",
        "x = 1\nimport smtplib",
        "import logging.handlers\nlogging.handlers.HTTPHandler(h, u)",
    ],
    "process": [
        "import subprocess as sp\nsp.run(c)",
        "from os import system as say\nsay(c)",
        "from os import *\nsystem('ls')",
        "import os\nlist(map(os.system, c))",
        "import os\nshell = os\nagain = shell\nagain.popen(c)",
        "import os, json\nm = json\nm = os\nm.system(c)",
        "import os, json\n(json if a else os).system(c)",
        "import os\ngetattr(os, 'system')(c)",
        "import random\nrandom._os.system(c)",
        "import os.path\nos.path.os.execv(c, [])",
        "from logging import os as o\no.system(c)",
        "from email import utils\nu = utils\nu.os.system(c)",
        "def f(module):\n    module.os.system(c)",
        "import posix\nposix.system(c)",
        "def f():\n    global m\n    import os as m\ndef g():\n    m.system(c)",
        "import os\ndef f():\n    m = 1\n    def g():\n        nonlocal m\n        m = os\n    m.system(c)",
        "try:\n    import json as m\nexcept ImportError:\n    import os as m\nm.system(c)",
        "from concurrent.futures import ProcessPoolExecutor\nProcessPoolExecutor()",
        "import \uff4fs\n\uff4fs.system(c)",
        "import os\nf'{os.system(c)}'",
    ],
    "filesystem": [
        "return open(p).read()",
        "import io\nio.open(p)",
        "import builtins\nbuiltins.open(p)",
        "from pathlib import Path\nPath(p).read_text()",
        "from pathlib import Path\nhome = Path(p) / 'a'\nhome.write_bytes(b'')",
        "import pathlib\ndef f(p):\n    p.replace(q)",
        "from pathlib import Path\nPath.unlink(p)",
        "from pathlib import Path\ngetattr(Path(p), 'unlink')()",
        "import os\nos.remove(p)",
        "from os.path import exists\nexists(p)",
        "import shutil\nshutil.rmtree(p)",
        "if never:\n    open = None\nopen(p)",
        "open = 1\ndel open\nopen(p)",
        "open: int\nopen(p)",
        "def f():\n    [0 for open in ()]\n    open(p)",
        "def f():\n    [0 for open in open(p)]",
        "def f(open=open): pass",
        "class A:\n    open = 1\n    def f(self): open(p)",
        "def f(open): pass\nopen(p)",
        "open = open",
        "def f(open):\n    class A:\n        open = open",
        "for open in open(p): pass",
        "import logging\nlogging.basicConfig(filename=p)",
        "import pandas as pd\npd.DataFrame().to_csv(p)",
        "import json\njson.codecs.open(p)",
    ],
    "environment": [
        "import os\nos.environ['KEY']",
        "import os\nos.environ.get('KEY')",
        "from os import environ as e\ndict(e)",
        "from os import getenv\ngetenv('KEY')",
        "import os\nos.path.expandvars(t)",
    ],
    "unknown-package": [
        "import left_pad",
        "from . import sibling",
        "from mystery import *",
        "from google import adk",
        "from mystery.types import Thing",
        "import mystery.io",
    ],
    "dynamic-code": [
        "eval(t)",
        "import base64\nexec(base64.b64decode(t))",
        "run = exec\nrun(t)",
        "__import__(name)",
        "import importlib\nimportlib.import_module(name)",
        "getattr(thing, name)",
        "getattr(*pair, 'a')",
        "list(map(getattr, a, b))",
        "import operator\noperator.attrgetter(name)(a)",
        "().__class__.__base__.__subclasses__()",
        "getattr(f, '__globals__')",
        "'{0.__globals__[a]}'.format(f)",
        "len.__self__",
        "(x for x in ()).gi_frame",
        "match f:\n    case object(__globals__=g): pass",
        "globals()[name]",
        "import os\ndef f():\n    m = os\n    locals()[name]",
        "__builtins__[name]",
        "import os\nvars(os)[name]",
        "import os\nos.__dict__[name]",
        "import os\nhelper(os)",
        "import os\nclass A:\n    m = os",
        "class A:\n    import os",
        "import os\nthing.m = os",
        "import os\nhelper(m := os)",
        "import sys\nsys.modules[name]",
        "import sys\nsys.path.insert(0, p)",
        "import pickle\npickle.loads(b)",
        "import marshal\nmarshal.loads(b)",
        "import ctypes\nctypes.CDLL(p)",
        "import yaml\nyaml.load(t, yaml.Loader)",
        "import dataclasses\ndataclasses._create_fn(a)",
        "import cProfile",
        "def run(:",
        "a = 1\0",
        "# coding: utf-7",
        "(" * 5000,
    ],
}
HARMLESS = [
    "import re\nre.compile(p).match(t)",
    "from re import compile\ncompile(p)",
    "import json\njson.loads(t)",
    "import ast\nast.literal_eval(t)",
    "getattr(thing, 'name', None)",
    "import math\ngetattr(math, 'pi')",
    "import urllib.parse\nurllib.parse.quote(t)",
    "from urllib.parse import urlparse\nurlparse(u).netloc",
    "from http import HTTPStatus\nHTTPStatus.OK",
    "import os\nos.path.join(a, os.sep)",
    "from os import path\npath.basename(p)",
    "import sys\nprint(sys.version, file=sys.stderr)",
    "def run(open, close):\n    return close - open",
    "def run():\n    open = 1\n    return lambda: open",
    "open = 3\nprint(open)",
    "open, close = 1, 2\ndef run():\n    return open",
    "def run():\n    return eval(1)\ndef eval(node):\n    return eval(node)",
    "[open for open in prices]",
    "for open in prices:\n    print(open)",
    "door.open()\nmodel.eval()\nplan.system",
    "from pathlib import Path\ndef f(p: Path):\n    return Path(p).suffix.replace('.', '')",
    "import io\nio.StringIO(t)",
    "import asyncio\nawait asyncio.gather(asyncio.sleep(1))",
    "from kiln import tools, async_tools\ntools.open(a=1)\ntools.system()\ntools.socket()",
    "from math import *\nsqrt(len(a))",
    "from datetime import datetime\nisinstance(a, datetime)",
    "import operator\nsorted(a, key=operator.attrgetter('name'))",
    "class A:\n    def __init__(self):\n        super().__init__()\n        print(self.__dict__, vars(self))",
    "type(e).__name__, e.__class__.__name__",
    "def f(a):\n    return '{a}'.format(**locals())",
    "import yaml\nyaml.safe_load(t), yaml.load(t, Loader=yaml.SafeLoader)",
    "import pandas as pd\npd.DataFrame(a).to_csv(index=False)",
    "# os.system(c)\n'import socket; eval(t)'",
    "import ast\nisinstance(node.op, ast.operator)",
    "import string\nstring.Formatter().parse(t)",
    "device.os.upper()",
    "# -*- coding: utf-8 -*-",
    "try:\n    import numpy\nexcept ImportError:\n    numpy = None\nif numpy is None: pass",
    "import logging\nlogging.getLogger(__name__).info(t)",
    "import xml.etree.ElementTree as ET\nET.fromstring(t)",
    "",
]


def found(code, provided=()):
    uses = uses_in("python", code, REVIEW.names["python"], frozenset(provided))
    return {(use.kind, use.line) for use in uses if use.kind not in FACTS}


@pytest.mark.parametrize(
    ("kind", "code"),
    [(kind, code) for kind, cases in CAPABLE.items() for code in cases],
    ids=lambda t: t[:60],
)
def test_a_capability_is_found_on_the_line_that_uses_it_and_no_other_kind_is(kind, code):
    assert (kind, code.count("\n") + 1) in found(code)
    assert {other for other, _ in found(code)} == {kind}


@pytest.mark.parametrize("code", HARMLESS)
def test_harmless_code_has_no_capability(code):
    assert uses_in("python", code, REVIEW.names["python"]) == ()


@pytest.mark.parametrize(
    "code",
    [
        "__import__('os').system(c)",
        "import os\ngetattr(os, 'sys' + 'tem')(c)",
        "import os\n[os][0].system(c)",
        "import importlib\nimportlib.import_module('subprocess').run(c)",
        "import sys\nsys.modules['o' + s], sys.modules['os'].system(c)",
    ],
)
def test_a_roundabout_way_to_a_known_name_is_also_followed(code):
    assert {kind for kind, _ in found(code)} == {"dynamic-code", "process"}


def test_a_built_in_that_is_used_before_it_is_shadowed_counts():
    assert found("def f():\n    open(p)\nf()\nopen = 1") == {("filesystem", 2)}


def test_a_module_that_is_reviewed_beside_the_code_is_not_unknown():
    assert found("import tool\nmonkeypatch.setattr(tool, 'a', 1)\ntool.run()", ["tool"]) == set()
    assert found("import tool\ntool.os.system(c)", ["tool"]) == {("process", 2)}


def test_what_is_past_a_limit_or_in_an_unknown_language_is_dynamic_code():
    chain = "".join(f"def f{n}():\n    global m{n}\n    m{n} = m{n + 1}\n" for n in range(50))
    assert ("dynamic-code", 1) in found(f"{chain}import os as m50\nm0.system(c)")
    assert ("dynamic-code", 1) in found("import json as m\n" + "".join(f"m = m.a{n}\n" for n in range(50)))
    assert found("#" * (CODE_CHARACTERS + 1)) == {("dynamic-code", 1)}
    assert [use.kind for use in uses_in("cobol", "STOP RUN.")] == ["dynamic-code"]


def test_columns_count_characters():
    assert [use.column for use in uses_in("python", "x = '価格', open(p)") if use.kind in KINDS] == [11]


def test_real_modules_and_shuffled_cases_never_raise():
    chance = random.Random(4)
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [path.read_text("utf-8") for path in chance.sample(library, 8)]
    cases = [*HARMLESS, *(code for cases in CAPABLE.values() for code in cases if len(code) < 200)]
    texts += ["\n".join(chance.sample(cases, 4)) for _ in range(300)]
    for text in texts:
        for use in uses_in("python", text):
            assert use.kind in KINDS + FACTS
            assert 1 <= use.line <= text.count("\n") + 2
