"""Tools of the kinds that real code shows, model-labelled. test_cases.py confirms each label in kiln-ai."""
# ruff: noqa: E501

from tests.check.cases import ASYNC, INTEGERS, RESULT, TOOLS, Case, awaiting, body, call, typed
from tests.support.projects import schema

USER = schema(["name"], name="string", age="integer") | {"additionalProperties": False}
USERS = {"type": "array", "items": USER}
NAMED = {"name": "a"}
UNIT = {"type": "string", "enum": ["m", "km", "mi"]}
JSON = f"import json\n{TOOLS}"
DATE = "import json\nfrom datetime import date\n"
HTTPX = "import httpx\nMOCK = httpx.MockTransport(lambda request: httpx.Response(200, json={'n': 1}))\ndef get():\n    return httpx.Client(transport=MOCK).get('http://mock.invalid/')\n"
REQUESTS = "import requests\n"
MODEL = "from typing import Optional\nfrom pydantic import BaseModel, Field\nclass Note(BaseModel):\n    text: str\n"
OPTIONAL = f"{MODEL}    tag: Optional[str] = None\n"
KEY, ABSENT, WORKER, UNRESOLVED = "unknown-key", "optional-key", "not-in-worker", "unresolved-annotation"


def user(rule, *lines, head="", annotation=": dict"):
    return typed(rule, f"x{annotation}", USER, NAMED, "\n    ".join(lines), head)


def users(rule, *lines, head="", annotation=": list[dict]"):
    return typed(rule, f"x{annotation}", USERS, [NAMED], "\n    ".join(lines), head)


def unit(rule, *lines, head=""):
    return typed(rule, "x: str", UNIT, "mi", "\n    ".join(lines), head)


def optional(rule, *lines, head=""):
    return typed(rule, "x: str | None = None", "string", ..., "\n    ".join(lines), head, [])


def replying(rule, callee, *lines):
    return call(rule, *lines, head=JSON)._replace(
        callee=f"import json\ndef run(key, **rest):\n    {callee}\n"
    )


FAULTS = {
    "helper adds to a text": body("mypy:arg-type", "return f(text)", head="def f(n: int): return n + 1\n"),
    "helper counts to a text": body(
        "mypy:arg-type", "return f(n=text)", head="def f(n: int): return [*range(n)]\n"
    ),
    "helper strips a number": body(
        "mypy:arg-type", "return f(len(text))", head="def f(t: str): return t.strip()\n"
    ),
    "nested key is misspelt": user(KEY, "return x['nmae']"),
    "key is misspelt in a loop": users(KEY, "for u in x:", "    return u['nmae']"),
    "key is misspelt in a second loop": users(
        KEY, "for u in x:", "    print(u)", "for i, u in enumerate(x):", "    return u['nmae']"
    ),
    "key is misspelt in a helper": users(
        KEY, "return [f(u) for u in x]", head="def f(u: dict): return u['nmae']\n"
    ),
    "key is misspelt in a sort": users(KEY, "return sorted(x, key=lambda u: u['nmae'])"),
    "key is misspelt as it is copied": user(KEY, "r = {}", "r['nmae'] = x['nmae']", "return r"),
    "object is indexed": user(KEY, "return x[0]"),
    "keyword is misspelt": body(KEY, "return kw['txt']", signature="def run(**kw):"),
    "own key is misspelt": body(KEY, "r = {'words': 1}", "return r['word']"),
    "optional key is required": user(ABSENT, "return x['age']"),
    "optional key of an item is required": users(ABSENT, "return sum(u['age'] for u in x)"),
    "loose dict hides a type": user("mypy:operator", "return x['name'] + 1"),
    "loose list hides a type": typed("mypy:attr-defined", "x: list", INTEGERS, [1], "return x[0].strip()"),
    "any hides a type": typed(
        "mypy:attr-defined", "x: Any", "integer", 1, "return x.strip()", "from typing import Any\n"
    ),
    "keyword has another type": body("mypy:operator", "return kw['text'] + 1", signature="def run(**kw):"),
    "bare helper misuses its argument": body(
        "mypy:attr-defined", "return f(text)", head="def f(t): return t.uper()\n"
    ),
    "result of a bare helper is misused": body(
        "mypy:attr-defined", "return f(text).lower()", head="def f(t): return t.split()\n"
    ),
    "table lacks a value of the enum": unit("unhandled-value", "return T[x]", head="T = {'m': 1, 'km': 2}\n"),
    "absent argument is used at once": optional("mypy:union-attr", "return x.strip()"),
    "match in a variable may be none": body(
        "mypy:union-attr", "m = re.search('z', text)", "return m.group()", head="import re\n"
    ),
    "reply has no such key": call(KEY, "return json.loads(tools.lookup(key=text))['cuont']", head=JSON),
    "dumped reply has no such key": replying(
        KEY,
        "return json.dumps({'a': {'b': 1}})",
        "r = json.loads(tools.lookup(key=text))",
        "return r['a']['c']",
    ),
    "reply is a list": replying(
        "mypy:call-overload", "return [{'a': 1}]", "return json.loads(tools.lookup(key=text))['a']"
    ),
    "value of a reply has another type": call(
        "mypy:attr-defined", "return json.loads(tools.lookup(key=text))['count'].strip()", head=JSON
    ),
    "reply is prose": replying(
        "reply-is-text", "return f'Found {key}'", "return json.loads(tools.lookup(key=text))"
    ),
    "date lies deep in the result": body(
        RESULT, "r = {'rows': []}", "r['rows'].append({'on': date.today()})", "return r", head=DATE
    ),
    "date is in rows that are counted": body(
        RESULT, "r = []", "r.append(date.today())", "return {'n': len(r), 'rows': r}", head=DATE
    ),
    "date is dumped": body(RESULT, "return json.dumps({'on': date.today()}, indent=1)", head=DATE),
    "date is a key": body(RESULT, "r = {}", "r[date.today()] = r.get(text, 0) + 1", "return r", head=DATE),
    "groups are sets": body(
        RESULT,
        "r = defaultdict(set)",
        "r[text].add(1)",
        "return dict(r)",
        head="from collections import defaultdict\n",
    ),
    "helper dumps a date": body(
        RESULT, "return f({'on': date.today()})", head=f"{DATE}def f(r): return json.dumps(r)\n"
    ),
    "result of a bare helper is unpacked": body(
        "mypy:misc", "a, b = f()", "return a", head="def f(): return 1, 2, 3\n"
    ),
    "async generator is looped over": awaiting(
        "missing-await", "return [n for n in f()]", head="async def f(): yield 1\n"
    ),
    "module is called": body("mypy:operator", "return datetime(2026, 1, 1).year", head="import datetime\n"),
    "function is reached through a registry": body(
        "ruff:F821",
        "return ALL[0]()",
        head="ALL = []\ndef listed(f):\n    ALL.append(f)\n@listed\ndef other():\n    return missing\n",
    ),
    "key is misspelt after zip": users(KEY, "return [u['nmae'] for u, n in zip(x, 'a')]"),
    "optional key is added to": user(ABSENT, "x['age'] += 1", "return x"),
    "enum class lacks a value": unit(
        "unhandled-value", "return U(x).name", head="import enum\nclass U(enum.Enum):\n    M = 'm'\n"
    ),
    "constructor starts a loop in a loop": awaiting(
        WORKER,
        "return C().n",
        head=f"{ASYNC}class C:\n    def __init__(self):\n        self.n = asyncio.run(asyncio.sleep(0))\n",
    ),
    "sum in brackets is complex": body(RESULT, "return [(1 + cmath.sqrt(2)) / 2]", head="import cmath\n"),
    "method is called by its base": body(
        "ruff:F821",
        "return json.dumps({1}, cls=E)",
        head="import json\nclass E(json.JSONEncoder):\n    def default(self, o): return missing\n",
    ),
    "model is returned": body(RESULT, "return Note(text=text)", head=MODEL),
    "response is returned": body(RESULT, "return {'reply': get()}", head=HTTPX),
    "own coroutine is not awaited": awaiting(
        "missing-await", "r = f()", "return r['a']", head="async def f(): return {'a': 1}\n"
    ),
    "plain helper is awaited": awaiting(
        "mypy:misc", "return await f(text)", head="def f(t): return t.strip()\n"
    ),
    "json is awaited": awaiting("needless-await", "return await get().json()", head=HTTPX),
    "pattern is invalid": body(
        "invalid-regex", "return re.findall(P, text)", head="import re\nP = '(?<name>a)'\n"
    ),
    "look-behind has no fixed width": body(
        "invalid-regex", "return re.split('(?<=a+)', text)", head="import re\n"
    ),
    "group does not exist": body(
        "invalid-regex", "if m := re.match('a', text):", "    return m.group(1)", head="import re\n"
    ),
    "exit is raised": body(WORKER, "raise SystemExit(1)"),
    "input is asked for in a helper": body(
        WORKER, "return ask()", head="import builtins\ndef ask(): return builtins.input()\n"
    ),
    "loop is run in a loop": awaiting(
        WORKER, "return asyncio.get_event_loop().run_until_complete(asyncio.sleep(0))"
    ),
    "helper starts a loop in a loop": awaiting(
        WORKER, "return f()", head=f"{ASYNC}def f(): return asyncio.run(asyncio.sleep(0))\n"
    ),
    "task is made with no loop": body(
        WORKER, "asyncio.create_task(asyncio.sleep(0))", "return 1", head=ASYNC
    ),
    "global is set only by main": Case(
        "never-defined", "def main():\n    global N\n    N = 1\ndef run(text):\n    return N\n"
    ),
    "model names an import": body(UNRESOLVED, "return Note(text=text).text", head=OPTIONAL),
    "model inherits such a field": body(
        UNRESOLVED,
        "return Memo.model_validate({'text': text}).text",
        head=f"{OPTIONAL}class Memo(Note): ...\n",
    ),
    "model is made by a call": body(
        WORKER, "return str(create_model('M'))", head="from pydantic import create_model\n"
    ),
    "model is given a positional": body("mypy:call-arg", "return Note(text).text", head=MODEL),
    "model lacks a field": body("mypy:call-arg", "return Note().text", head=MODEL),
    "model is indexed": body("mypy:index", "return Note(text=text)['text']", head=MODEL),
    "httpx is used as requests": body("mypy:attr-defined", "return get().ok", head=HTTPX),
    "httpx is given a keyword of requests": body(
        "mypy:call-arg", "return httpx.get(text, allow_redirects=True).text", head=HTTPX
    ),
    "json is not called": body("mypy:index", "return requests.Response().json['a']", head=REQUESTS),
    "requests has no such function": body("mypy:attr-defined", "return requests.fetch(text)", head=REQUESTS),
    "yaml is given no loader": body("mypy:call-arg", "return yaml.load(text)", head="import yaml\n"),
    "class is taken for its module": body(
        "mypy:attr-defined", "return str(datetime.datetime.now())", head="from datetime import datetime\n"
    ),
    "text is hashed": body("mypy:arg-type", "return hashlib.md5(text).hexdigest()", head="import hashlib\n"),
}

# These run, at least with the arguments given here, and each must get its warning.
DOUBTS = {
    "helper takes a path for a text": body(
        "mypy:arg-type",
        "return f(Path(text))",
        head="from pathlib import Path\ndef f(t: str): return Path(t).suffix\n",
    ),
    "helper shows a number for a text": body(
        "mypy:arg-type", "return f(1)", head="def f(t: str): return f'{t}!'\n"
    ),
    "helper is given a built-in": body(
        "mypy:arg-type", "return f(divmod)", head="def f(t: str): return f'{t}!'\n"
    ),
    "helper never returns what it says": body(
        "mypy:return-value", "return f()", head="def f() -> str: return 1\n"
    ),
    "run hands on a result that is wrongly annotated": body(
        "mypy:return-value",
        "return f()",
        head="import json\ndef f() -> dict: return json.loads('[]')\n",
        signature="def run(text) -> list:",
    ),
    "value rests on a stale annotation": body(
        "mypy:arg-type",
        "return g(f(text))",
        head="import json\ndef f(t) -> int: return json.loads('\"a\"')\ndef g(t: str): return t.strip()\n",
    ),
    "variable does not hold what it says": body("mypy:assignment", "n: int = text", "return n"),
    "unknown key is fetched with get": user(KEY, "return x.get('zip', '')"),
    "optional key is required under a test": user(ABSENT, "return x['age'] if x['name'] == 'b' else 0"),
    "value is misspelt": unit("impossible-value", "return x == 'KM'"),
    "value is misspelt in a match": unit(
        "impossible-value", "match x.lower():", "    case 'mile' | 'm':", "        return 1", "return 0"
    ),
    "value has no branch": unit(
        "unhandled-value", "if x == 'm':", "    return 1", "elif x == 'km':", "    return 2"
    ),
    "value is called unknown": unit(
        "unhandled-value",
        "if x == 'm':",
        "    return 1",
        "if x == 'km':",
        "    return 2",
        "return 'Unknown unit'",
    ),
    "default differs": typed("default-mismatch", "x=1", {"type": "integer", "default": 2}, ..., required=[]),
    "default that replaces none differs": typed(
        "default-mismatch", "x=None", {"type": "integer", "default": 2}, ..., "return x or 1", required=[]
    ),
    "nested default differs": typed(
        "default-mismatch", "x", schema([], n={"type": "integer", "default": 2}), {}, "return x.get('n', 1)"
    ),
    "parameter is ignored": body("unused-parameter", "return 1"),
    "parameter is overwritten": body("unused-parameter", "text = 'a'", "return text"),
    "keyword is ignored": body("unused-parameter", "return 1", signature="def run(**kw):"),
    "parameter is not offered": body(
        "parameter-not-in-schema", "return text * n", signature="def run(text, n=2):"
    ),
    "absent argument is used under a test": optional(
        "mypy:union-attr", "return x.strip() if len('') else ''"
    ),
    "one path returns another type": body(
        "mypy:return-value", "if text:", "    return {}", "return 'Error'", signature="def run(text) -> dict:"
    ),
    "result is only printed": body("no-result", "print(text)"),
    "handler returns nothing": body(
        "no-result", "try:", "    return int(text)", "except ValueError:", "    print(text)"
    ),
    "helper returns nothing on one path": body(
        "ruff:RET503", "return f(text)", head="def f(t):\n    if t:\n        return 1\n"
    ),
    "result of sort is returned": body("in-place-result", "return text.split().sort()"),
    "result of update is returned": body("in-place-result", "r = {'a': text}", "return r.update(b=1)"),
    "absent argument is handed to a helper": optional(
        "mypy:union-attr", "return f(x, '')", head="def f(v, t): return t and v.strip()\n"
    ),
    "object is looped over as pairs": typed("mypy:str-unpack", "x", "object", {}, "return [k for k, v in x]"),
    "result is written to a stream": body(
        "no-result", "return yaml.safe_dump(text, io.StringIO())", head="import io, yaml\n"
    ),
    "value is outside the literal": typed(
        "impossible-value",
        "x: Literal['m', 'km', 'mi']",
        UNIT,
        "m",
        "return x == 'M'",
        "from typing import Literal\n",
    ),
    "variable is set on one path": body("mypy:possibly-undefined", "if text:", "    n = 1", "return n"),
    "text is compared with a number": body("mypy:comparison-overlap", "return text == 1"),
    "f is missing": body("ruff:RUF027", "return 'Said {text}'"),
    "history is kept": body("state-between-calls", "SEEN.append(text)", "return SEEN", head="SEEN = []\n"),
    "calls are counted": body(
        "state-between-calls", "global N", "N = N + 1", "return [N, text]", head="N = 0\n"
    ),
    "request has no timeout": body("ruff:S113", "return text or requests.get(text).text", head=REQUESTS),
    "session has no timeout": body(
        "no-timeout", "s = requests.Session()", "return text or s.get(text).text", head=REQUESTS
    ),
    "sleep blocks": awaiting("ruff:ASYNC251", "time.sleep(0)", "return text", head="import time\n"),
    "call of a tool blocks": awaiting("blocking-call", "return tools.lookup(key=text)", head=TOOLS),
    "standard input is read": body(WORKER, "return text + sys.stdin.read()", head="import sys\n"),
    "fault lies in a function that is never called": body(
        "mypy:attr-defined", "return text", head="def f(t: str): return t.uper()\n"
    ),
}

# These get no finding at all.
SOUND = {
    "name is annotated in two branches": body(
        None,
        "if not text:",
        "    n: dict[str, int] = {}",
        "    return n",
        "n: dict[str, list] = {}",
        "n.setdefault(text, []).append(1)",
        "return n",
    ),
    "parameter is annotated again": body(
        None, "text: int = len(text)", "return text + 1", signature="def run(text: str):"
    ),
    "inner model has a default by position": body(
        None,
        "return A().Note().text + text",
        head="from pydantic import BaseModel, Field\nclass A:\n    class Note(BaseModel):\n        text: str = Field('a')\n",
    ),
    "setting may be unset": body(
        None, "return [f(KEY), text]", head="import os\nKEY = os.getenv('K')\ndef f(k: str): return k\n"
    ),
    "placeholder is filled in time": body(
        None, "found = None", "for word in text.split():", "    found = word", "return found.upper()"
    ),
    "callback is tested and called": body(None, "if f:", "    f()", "return text", head="def f(): pass\n"),
    "method is out of reach": body(
        None,
        "return [A().used(), text]",
        head="class A:\n    def used(self): return 1\n    def other(self): return 'a' + 1\n",
    ),
    "override has other parameters": body(
        None,
        "return B().f(len(text))",
        head="class A:\n    def f(self) -> int: return 1\nclass B(A):\n    def f(self, n: int) -> int: return n\n",
    ),
    "optional key is tested": user(None, "return x['age'] + 1 if 'age' in x else 0"),
    "optional key is fetched twice": user(None, "return x.get('age') + 1 if x.get('age') else 0"),
    "required key is fetched with get": user(None, "return x.get('name').upper()"),
    "key is added first": user(None, "x['id'] = 1", "return x['id']"),
    "key is added by a helper": users(
        None, "fill(x[0], 'id')", "return x[0]['id']", head="def fill(u, k):\n    u[k] = 1\n"
    ),
    "key is added by a method": user(
        None,
        "F().fill(x)",
        "return x['id']",
        head="class F:\n    def fill(self, u):\n        u.update(id=1)\n",
    ),
    "key is added through another name": user(None, "y = x", "y |= {'id': 1}", "return x['id']"),
    "key is added through a list": user(
        None,
        "rows = [{'id': 0}]",
        "rows.append(x)",
        "for row in rows:",
        "    row['id'] = 1",
        "return x['id']",
    ),
    "default is set first": user(None, "x.setdefault('age', 0)", "return x['age']"),
    "absence is caught by the caller": user(
        None,
        "try:",
        "    return f(x)",
        "except KeyError:",
        "    return 0",
        head="def f(u): return u['age']\n",
    ),
    "inner dict is filled later": body(
        None, "inner = {'a': 1}", "r = {'in': inner}", "inner[text] = 2", "return r['in']['a b']"
    ),
    "type is tested first": user(
        None, "return f(x) if isinstance(x, str) else x['name']", head="def f(t): return t.strip()\n"
    ),
    "variable is reused for another record": user(
        None,
        "for u in [x]:",
        "    print(u['name'])",
        "for u in [{'id': 1}]:",
        "    print(u['id'])",
        "return 1",
    ),
    "last value takes the else": unit(
        None, "if x == 'm':", "    return 1", "elif x == 'km':", "    return 2", "return 3"
    ),
    "one value gets something more": unit(None, "r = [1]", "if x == 'm':", "    r.append(2)", "return r"),
    "value is normalised first": unit(None, "return x.upper() == 'KM'"),
    "reply gains a key": replying(
        None, "r = {'a': 1}; r[key] = 2; return r", "return json.loads(tools.lookup(key=text))['a b']"
    ),
    "reply is text that holds json": replying(
        None, "return '{\"a\": 1}'", "return json.loads(tools.lookup(key=text))['a']"
    ),
    "reply has two forms": replying(
        None, "return {'a': 1} if key else {'error': 1}", "return json.loads(tools.lookup(key=text))['a']"
    ),
    "dumps is told what to do": body(None, "return json.dumps([date.today(), text], default=str)", head=DATE),
    "rows are converted in place": body(
        None, "r = [{'on': date.today()}]", "for row in r:", "    row['on'] = text", "return r", head=DATE
    ),
    "main asks for input": Case(
        None,
        "import sys\ndef run(text):\n    return text\ndef ask():\n    return input()\ndef main():\n    sys.exit(run(ask()))\nif __name__ == '__main__':\n    main()\n",
    ),
    "loop is started in a thread": awaiting(
        None,
        "return await asyncio.to_thread(f, text)",
        head=f"{ASYNC}def f(t): return asyncio.run(asyncio.sleep(0, t))\n",
    ),
    "verbose pattern has a comment": body(
        None, "return re.findall('a # (', text, re.I | re.X)", head="import re\n"
    ),
    "model is rebuilt": body(None, "return Note(text=text).text", head=f"{OPTIONAL}Note.model_rebuild()\n"),
    "model has only built-ins": body(
        None,
        "return Note(text=text).model_dump()",
        head=f"{MODEL.partition(chr(10))[2]}    tags: list[str] | None = Field(default=None)\n",
    ),
    "library is used well": body(
        None,
        "return [get().json()['n'], yaml.safe_load(text), requests.utils.quote(text)]",
        head=f"import yaml\n{REQUESTS}{HTTPX}",
    ),
    "platform is tested elsewhere": body(
        None,
        "if ON_WINDOWS:",
        "    os.startfile(text and 'notes.txt')",
        "return 1",
        head="import os, platform\nON_WINDOWS = platform.system() == 'Windows'\n",
    ),
    "gathered results are a list": awaiting(None, "return await asyncio.gather(asyncio.sleep(0, text))"),
    "nested date is replaced": body(
        None, "r = {'a': {'on': date.today()}}", "r['a']['on'] = text", "return r", head=DATE
    ),
    "reply is a dict or a list": replying(
        None, "return {'a': 1} if key else []", "return json.loads(tools.lookup(key=text))['a']"
    ),
    "table is asked first": unit(None, "return T[x] if x in T else 0", head="T = {'m': 1}\n"),
    "value is dealt with before the table": unit(
        None, "if x == 'mi':", "    return 0", "return T[x]", head="T = {'m': 1, 'km': 2}\n"
    ),
    "coroutine is handed to a helper": body(
        None,
        "return go(f(text))",
        head=f"{ASYNC}async def f(t): return t\ndef go(c): return asyncio.run(c)\n",
    ),
    "input is fed": body(None, "sys.stdin = io.StringIO(text)", "return input()", head="import io, sys\n"),
    "groups are converted in place": body(
        None,
        "r = defaultdict(set)",
        "r[text].add(1)",
        "for k in list('a b'.split('.')):",
        "    r[k] = sorted(r[k])",
        "return r",
        head="from collections import defaultdict\n",
    ),
    "other function is only registered": body(
        None,
        "return text",
        head="import unittest.mock\napp = unittest.mock.Mock()\n@app.tool()\ndef other():\n    return input()\n",
    ),
    "string enum is a key": body(
        None, "return {U.M: text}", head="import enum\nclass U(enum.StrEnum):\n    M = 'm'\n"
    ),
    "models are rebuilt in a loop": body(
        None,
        "return Note(text=text).text",
        head=f"{OPTIONAL}for model in [Note]:\n    model.model_rebuild()\n",
    ),
    "tree grows through another name": body(
        None, "root = {'n': 0}", "node = root", "node = node.setdefault(text, {'n': 0})", "return node['n']"
    ),
    "test class is never used": body(
        None,
        "return text",
        head="import unittest\ndef ask(): return input()\nclass T(unittest.TestCase):\n    def test_it(self): ask()\n",
    ),
    "client is set up once": body(
        None, "global T", "if T is None:", "    T = text", "return T", head="T = None\n"
    ),
}

# mypy cannot prove these, so a warning is the most that they may get.
UNPROVEN = {
    "pipe is never none": body(
        None,
        "with Popen(['cat'], stdin=PIPE, text=True) as p:",
        "    p.stdin.write('')",
        head="from subprocess import PIPE, Popen\n",
    ),
    "record holds mixed values": body(
        None, "return R['title'].lower() + text", head="R: dict[str, str | int] = {'title': 'a', 'n': 1}\n"
    ),
    "number in a mixed record is added to": body(
        None, "R['n'] += 1.5", head="R: dict[str, str | float] = {'title': 'a', 'n': 1}\n"
    ),
    "helper checks for none": optional(
        None,
        "if not given(x):",
        "    return ''",
        "return x.strip()",
        head="def given(v): return v is not None\n",
    ),
    "match is certain": body(None, "return re.match(r'\\s*', text).group()", head="import re\n"),
    "failure is caught": body(
        None,
        "try:",
        "    return re.match('z', text).group()",
        "except Exception:",
        "    return ''",
        head="import re\n",
    ),
    "member is not in the stubs": body(None, "return imaplib.IMAP4_PORT", head="import imaplib\n"),
    "submodule comes with another": body(
        None, "return urllib.parse.quote(text)", head="import urllib, http.client\n"
    ),
    "dict is of a subclass": body(
        None, "return f(Bag())", head="class Bag(dict):\n    title = ''\ndef f(d: dict): return d.title\n"
    ),
    "import has a fallback": body(
        None,
        "return dumps(text)",
        head="from typing import Any\ntry:\n    from json import dumps\nexcept ImportError:\n    dumps = Any\n",
    ),
    "model converts its values": body(
        None,
        "return Note(text=text, n='1', spare=1).n",
        head=f"{MODEL}    n: int\n    tag: str = Field('')\n",
    ),
    "port is text": body(
        None,
        "return str(HTTPConnection('mock.invalid', '80').port)",
        head="from http.client import HTTPConnection\n",
    ),
    "class is written by its decorator": body(
        None,
        "return P(text).x",
        head="def made(c):\n    c.__init__ = lambda self, x: vars(self).update(x=x)\n    return c\n@made\nclass P: ...\n",
    ),
    "name is for another python": body(
        None, "return isinstance(text, str if PY3 else unicode)", head="PY3 = True\n"
    ),
    "import is a fallback": body(
        None,
        "return 1",
        head="try:\n    from collections.abc import Set\nexcept ImportError:\n    from collections import Set\n",
    ),
    "fields are listed the old way": body(None, "return list(Note.__fields__.keys())", head=MODEL),
    "method is also called run": body(
        None, "return text", head="import sys\nclass Job:\n    def run(self):\n        sys.exit(1)\n"
    ),
    "record holds lists and dicts": body(
        None, "return R['a']['b']", head="R: dict[str, list | dict] = {'a': {'b': 1}}\n"
    ),
    "record holds text and bytes": body(
        None, "return R['a'].replace(text, '')", head="R: dict[str, str | bytes] = {'a': ''}\n"
    ),
    "mixed values are added up": body(
        None, "R['n'] += R['n']", head="R: dict[str, str | float] = {'n': 1}\n"
    ),
    "helper has a branch for other callers": body(
        None, "return f(text, False)", head="def f(v, many):\n    return v.pop() if many else v\n"
    ),
    "helper is told not to ask": body(
        None, "return f(text, False)", head="def f(t, ask):\n    return input() if ask else t\n"
    ),
    "name is read after the last return": body(
        None, "try:", "    return text", "finally:", "    print()", "return result"
    ),
    "module is given a method": body(None, "sys.modules[__name__].__call__ = run", head="import sys\n"),
    "handler is certain to be found": body(None, "f = T.get('a')", "return f(text)", head="T = {'a': len}\n"),
    "helper's caller picks the result": body(
        None, "return f(True)", head=f"{DATE}def f(as_text):\n    return '' if as_text else date.today()\n"
    ),
    "client gives what it likes": body(
        None,
        "return Api().get(text)['n']",
        head=f"{REQUESTS}class Api(requests.Session):\n    def request(self, *a, **k): return {{'n': 1}}\n",
    ),
    "none is returned for a dict": body(None, "return None", signature="def run(text) -> dict:"),
}
