"""Small tools, model-labelled as faulty or working. test_cases.py confirms each label in the real kiln-ai."""
# ruff: noqa: E501

from textwrap import dedent
from typing import NamedTuple

from tests.support.projects import schema, write_files, write_tool

LOOKUP = schema(
    ["key"],
    key="string",
    limit={"type": "integer", "minimum": 1},
    mode={"type": "string", "enum": ["fast", "full"]},
    tags={"type": "array", "items": {"type": "string"}},
    where=schema(["field"], field="string", equals="number"),
)
STRINGS = {"type": "array", "items": {"type": "string"}}
INTEGERS = {"type": "array", "items": {"type": "integer"}}
USER = schema(["name"], name="string", age="integer")
TOOLS = "from kiln import tools\n"
ASYNC = "import asyncio\nfrom kiln import async_tools\n"


class Case(NamedTuple):
    rule: str | None
    """The finding that it must get, or None if it works and must get no error."""
    code: str
    parameters: dict | None = None
    arguments: dict | None = None
    callee: str = "def run(key, **rest):\n    return {'key': key, 'count': 2}\n"

    def write(self, root):
        write_tool(root, "2", "lookup", self.callee, LOOKUP)
        folder = write_tool(
            root, "1", "main", dedent(self.code), self.parameters, ["2", "kiln_tool::add_numbers"]
        )
        write_files(folder, {"helpers.py": "X = 1\n", "words.txt": "a"})


def body(rule, *lines, head="", signature="def run(text):"):
    return Case(rule, f"{head}{signature}\n" + "".join(f"    {line}\n" for line in lines))


def typed(rule, parameter, type, value, result="return str(x)", head="", required=None):
    code = f"{head}def run({parameter}):\n    {result}\n"
    return Case(rule, code, schema(required, x=type), {} if value is ... else {"x": value})


def call(rule, *lines, head=TOOLS):
    return body(rule, *lines, head=head)


def awaiting(rule, *lines, head=ASYNC):
    return body(rule, *lines, head=head, signature="async def run(text):")


MISMATCH, RESULT, WRONG = "schema-type-mismatch", "unserialisable-result", "wrong-argument"
TYPED_DICT = "from typing import TypedDict\nclass User(TypedDict):\n    name: str\n    age: int\n"
DATACLASS = "from dataclasses import asdict, dataclass\n@dataclass\nclass Row:\n    text: str\n"
LOGGED = "def logged(f):\n    def inner(*args, **kwargs):\n        print(kwargs)\n        return f(*args, **kwargs)\n    return inner\n"

FAULTS = {
    "misspelt method": body("mypy:attr-defined", "return text.uper()"),
    "misspelt library function": body("mypy:attr-defined", "return json.dump_s(text)", head="import json\n"),
    "missing library submodule": body(
        "mypy:import-not-found", "return urllib.x", head="import urllib.nope\n"
    ),
    "too few arguments to a helper": body("mypy:call-arg", "return f(text)", head="def f(a, b): return a\n"),
    "match may be none": body("mypy:union-attr", "return re.match('z', text).group()", head="import re\n"),
    "local read before it is set": body("ruff:F821", "n = n + 1", "return n"),
    "percent format lacks a value": body("ruff:F507", "return '%s %s' % (text,)"),
    "string is called": body("mypy:operator", "return text()"),
    "number is iterated": body("mypy:attr-defined", "return [c for c in len(text)]"),
    "list is used as a string": body("mypy:attr-defined", "words = text.split()", "return words.lower()"),
    "name is missing despite a star import": body(
        "mypy:name-defined", "return nope", head="from math import *\n"
    ),
    "helper is not awaited": awaiting(RESULT, "return f()", head="async def f() -> str: return ''\n"),
    "null for a string": typed(MISMATCH, "x: str", {"type": ["string", "null"]}, None, "return x.strip()"),
    "null by anyOf": typed(
        MISMATCH, "x: str", {"anyOf": [{"type": "string"}, {"type": "null"}]}, None, "return x[0]"
    ),
    "null for a bare parameter": typed(
        "mypy:union-attr", "x", {"type": ["string", "null"]}, None, "return x.strip()"
    ),
    "fraction for an int": typed(MISMATCH, "x: int", "number", 1.5, "return list(range(x))"),
    "fraction for a bare count": typed("mypy:call-overload", "x", "number", 1.5, "return list(range(x))"),
    "enum is wider than the literal": typed(
        MISMATCH,
        "x: Literal['a']",
        {"enum": ["a", "b"]},
        "b",
        "return {'a': 1}[x]",
        "from typing import Literal\n",
    ),
    "string for an enum class": typed(
        MISMATCH,
        "x: M",
        {"enum": ["a"]},
        "a",
        "return x.value",
        "import enum\nclass M(enum.Enum):\n    A = 'a'\n",
    ),
    "string for a date": typed(
        MISMATCH, "x: date", "string", "2026", "return x.year", "from datetime import date\n"
    ),
    "strings for numbers": typed(MISMATCH, "x: list[int]", STRINGS, ["a"], "return sum(x)"),
    "array for a string": typed(MISMATCH, "x: str", STRINGS, ["a"], "return x.strip()"),
    "array for a set": typed(MISMATCH, "x: set[str]", STRINGS, ["a"], "return len(x | {'b'})"),
    "object for a list": typed(MISMATCH, "x: list", "object", {}, "return x.index(1)"),
    "object for a dataclass": typed(
        MISMATCH, "x: Row", schema(text="string"), {"text": ""}, "return x.text", DATACLASS
    ),
    "nested key may be absent": typed(MISMATCH, "x: User", USER, {"name": ""}, "return x['age']", TYPED_DICT),
    "nested value has another type": typed(
        MISMATCH, "x: dict[str, int]", USER, {"name": ""}, "return sum(x.values())"
    ),
    "bare nested value is misused": typed("mypy:operator", "x", USER, {"name": ""}, "return x['name'] + 1"),
    "bare item is misused": typed("mypy:attr-defined", "x", INTEGERS, [1], "return [n.strip() for n in x]"),
    "bare object is read by attribute": typed("mypy:attr-defined", "x", USER, {"name": ""}, "return x.name"),
    "none default is not handled": typed(
        "mypy:union-attr", "x=None", "string", ..., "return x.strip()", required=[]
    ),
    "schema default is relied on": typed(
        "optional-without-default", "*, x", {"type": "integer", "default": 1}, ..., required=[]
    ),
    "list for a cached function": typed(
        MISMATCH, "x", STRINGS, ["a"], head="from functools import cache\n@cache\n"
    ),
    "type comes through a ref": Case(
        MISMATCH,
        "def run(x: int):\n    return x + 1\n",
        schema(x={"$ref": "#/$defs/A"})
        | {"$defs": {"A": {"allOf": [{"$ref": "#/$defs/B"}]}, "B": {"type": "string"}}},
        {"x": "a"},
    ),
    "ref leads nowhere": typed("unusable-schema", "x", {"$ref": "#/$defs/Gone"}, 1),
    "only star args": Case("property-not-accepted", "def run(*args):\n    return 1\n"),
    "hyphen in a property": Case(
        "property-not-accepted", "def run(a_b=1):\n    return 1\n", schema(**{"a-b": "integer"}), {"a-b": 1}
    ),
    "required but not listed": Case(
        "property-not-accepted",
        "def run():\n    return 1\n",
        {"type": "object", "properties": {}, "required": ["text"]},
    ),
    "property is called self": Case(
        "reserved-name", "def run(**kw):\n    return 1\n", schema(self="string"), {"self": ""}
    ),
    "forwarding decorator hides nothing": body(
        "property-not-accepted", "return 1", head=f"{LOGGED}@logged\n", signature="def run():"
    ),
    "run becomes a value": Case("entry-point-rebound", "def run(text):\n    return text\nrun = run('a')\n"),
    "run is imported over": Case(
        "entry-point-rebound", "def run(text):\n    return text\nfrom asyncio import run\n"
    ),
    "run is deleted": Case("entry-point-rebound", "def run(text):\n    return text\ndel run\n"),
    "run is defined twice": Case(
        "entry-point-rebound", "def run(text):\n    return text\ndef run():\n    return 1\n"
    ),
    "async generator": awaiting("entry-point-yields", "yield text", head=""),
    "tuple result": body(RESULT, "return text, 1"),
    "tuple result from a call": body(RESULT, "return text.partition(' ')"),
    "tuple result from a helper": body(RESULT, "return f(text)", head="def f(t):\n    return t, t\n"),
    "set result in a variable": body(RESULT, "seen = set()", "seen.add(text)", "return seen"),
    "generator result": body(RESULT, "return (c for c in text)"),
    "map result": body(RESULT, "return map(str.upper, text)"),
    "keys result": body(RESULT, "return {text: 1}.keys()"),
    "date in a dict": body(RESULT, "return {'on': date.today(), 'n': 1}", head="from datetime import date\n"),
    "date in a typed dict result": body(
        RESULT,
        "return {'on': [date.today()]}",
        head="from datetime import date\n",
        signature="def run(text) -> dict:",
    ),
    "date stored later": body(
        RESULT, "r = {'n': 1}", "r['on'] = date.today()", "return r", head="from datetime import date\n"
    ),
    "decimal appended": body(
        RESULT, "r = []", "r.append({'d': Decimal(1)})", "return r", head="from decimal import Decimal\n"
    ),
    "dataclass result": body(RESULT, "return [Row(t) for t in text]", head=DATACLASS),
    "enum result": body(RESULT, "return M.A", head="import enum\nclass M(enum.Enum):\n    A = 1\n"),
    "string enum result": body(
        RESULT, "return M.A", head="import enum\nclass M(str, enum.Enum):\n    A = 'a'\n"
    ),
    "numbers are joined": body("mypy:misc", "return ', '.join(len(word) for word in text)"),
    "sorted dates": body(RESULT, "return sorted([date.today()])", head="from datetime import date\n"),
    "path result": body(RESULT, "return Path(text)", head="from pathlib import Path\n"),
    "tuple key": body(RESULT, "return {(text, 1): 2}"),
    "bytes in one branch": body(
        RESULT, "return base64.b64encode(b'a') if text else ''", head="import base64\n"
    ),
    "aliased module, name not allowed": call(
        "call-not-allowed", "return t.look(key=text)", head="from kiln import tools as t\n"
    ),
    "dotted import, name not allowed": call(
        "call-not-allowed", "return kiln.tools.look()", head="import kiln.tools\n"
    ),
    "imported name not allowed": call(
        "call-not-allowed", "return go()", head="from kiln.tools import look as go\n"
    ),
    "literal getattr not allowed": call("call-not-allowed", "return getattr(tools, 'look')()"),
    "alias called positionally": call("positional-argument", "f = tools.lookup", "return f(text)"),
    "misspelt keyword": call("unknown-argument", "return tools.lookup(key=text, limt=1)"),
    "misspelt keyword in a splat": call(
        "unknown-argument", "a = {'key': text, 'limt': 1}", "return tools.lookup(**a)"
    ),
    "built-in lacks an argument": call("missing-argument", "return tools.add(a=1)"),
    "string to a built-in": call(WRONG, "return tools.add(a=text, b=1)"),
    "reply passed on as a number": call(WRONG, "return tools.add(a=tools.add(a=1, b=1), b=1)"),
    "value outside the enum": call(WRONG, "return tools.lookup(key=text, mode='slow')"),
    "value below the minimum": call(WRONG, "return tools.lookup(key=text, limit=0)"),
    "boolean for an integer": call(WRONG, "return tools.lookup(key=text, limit=True)"),
    "none for an optional": call(WRONG, "return tools.lookup(key=text, limit=None)"),
    "string for an array": call(WRONG, "return tools.lookup(key=text, tags=text)"),
    "set for an array": call(WRONG, "return tools.lookup(key=text, tags=set(text))"),
    "numbers for strings": call(WRONG, "return tools.lookup(key=text, tags=[len(text)])"),
    "nested key is missing": call(WRONG, "return tools.lookup(key=text, where={'equals': 1})"),
    "reply is asked for a key": call("reply-is-text", "r = tools.lookup(key=text)", "return r.get('key')"),
    "reply is added to": call("reply-is-text", "return tools.add(a=1, b=2) + 1"),
    "reply is compared": call("reply-is-text", "return tools.add(a=1, b=2) > 2"),
    "reply is formatted as a number": call("reply-is-text", "return f'{tools.add(a=1, b=2):.2f}'"),
    "replies are summed": call("mypy:misc", "return sum([tools.add(a=1, b=2) for _ in text])"),
    "awaited reply is indexed": awaiting(
        "reply-is-text", "return (await async_tools.lookup(key=text))['key']"
    ),
    "await is missing": awaiting("missing-await", "r = async_tools.lookup(key=text)", "return r.upper()"),
    "coroutines are returned": awaiting(RESULT, "return [async_tools.lookup(key=t) for t in text]"),
    "sync calls are gathered": awaiting(
        "needless-await", "return await asyncio.gather(tools.lookup(key=text))", head=ASYNC + TOOLS
    ),
    "no such part of kiln": call("mypy:attr-defined", "return 1", head="from kiln import tool\n"),
    "set up only as a script": Case(
        "never-defined", "def run(text):\n    return N\nif __name__ == '__main__':\n    N = 1\n"
    ),
    "imported only for types": body(
        "never-defined",
        "return str(Decimal(1))",
        head="from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from decimal import Decimal\n",
    ),
    "class variable of a dataclass": body(
        "unresolved-annotation",
        "return 1",
        head=f"from typing import ClassVar\n{DATACLASS}    ALL: ClassVar[list] = []\n",
    ),
    "init variable of a dataclass": body(
        "unresolved-annotation",
        "return Row(text, 1).text",
        head=f"from dataclasses import InitVar\n{DATACLASS}    n: InitVar[int]\n    def __post_init__(self, n): ...\n",
    ),
    "hints of a class": body(
        "unresolved-annotation",
        "return list(get_type_hints(A))",
        head="from typing import Any, get_type_hints\nclass A:\n    a: Any\n",
    ),
    "star import of tools": call(
        "mypy:name-defined", "return lookup(key=text)", head="from kiln.tools import *\n"
    ),
    "relative import": body("sibling-import", "return X", head="from .helpers import X\n"),
    "sibling import in the body": body("sibling-import", "import helpers", "return helpers.X"),
    "file beside the tool": body("own-folder", "return open('words.txt').read()"),
    "input": body("not-in-worker", "return input()"),
    "exit": body("not-in-worker", "sys.exit(0)", head="import sys\n"),
    "process pool": body(
        "not-in-worker", "return Pool(1).map(len, [text])", head="from multiprocessing import Pool\n"
    ),
    "event loop in an event loop": awaiting("not-in-worker", "return asyncio.run(asyncio.sleep(0))"),
}

WORKING = {
    "dict gains other types": body(
        None, "r = {'n': 0}", "r['items'] = []", "r['items'].append(text)", "return r"
    ),
    "dict of mixed values": body(
        None, "r = {'n': 1, 'a': [], 's': ''}", "r['a'].append(r['n'] + 1)", "return r"
    ),
    "dict made by a call": body(
        None, "r = dict(n=1)", "r.update(s=text)", "r['t'] = r['s'].upper()", "return r"
    ),
    "settings of ints and floats": body(
        None, "return list(range(C['n']))", head="C = {'n': 2, 'rate': 0.5}\n"
    ),
    "list of mixed values": body(None, "r = []", "r.append(1)", "r.append(text)", "return r[1].upper()"),
    "rows of mixed values": body(
        None, "for r in [{'a': 1, 'b': 'x'}]:", "    return r['b'].upper() * r['a']"
    ),
    "int total becomes a float": body(
        None, "total = 0", "for _ in text:", "    total += 0.5", "return total"
    ),
    "zeros become floats": body(None, "r = [0] * 2", "r[0] = 0.5", "return r"),
    "annotated parameter is reused": body(
        None, "text = text.split()", "text.sort()", "return text", signature="def run(text: str):"
    ),
    "branches give two types": body(None, "if text:", "    v = 1", "else:", "    v = 'none'", "return v"),
    "best so far": body(
        None,
        "best = None",
        "for w in text.split():",
        "    if best is None or w > best:",
        "        best = w",
        "return best",
    ),
    "global is filled lazily": body(
        None, "load()", "return _T['a']", head="_T = None\ndef load():\n    global _T\n    _T = {'a': 1}\n"
    ),
    "attribute is filled later": body(
        None,
        "b = Box()",
        "b.value = text",
        "b.extra = 1",
        "return b.value.upper()",
        head="class Box:\n    def __init__(self):\n        self.value = None\n",
    ),
    "attribute changes type": body(
        None,
        "return Box().grow()",
        head="class Box:\n    def __init__(self):\n        self.v = 1\n    def grow(self):\n        self.v = [self.v]\n        return self.v[0]\n",
    ),
    "required keyword is fetched with get": body(
        None, "return kw.get('text').upper()", signature="def run(**kw):"
    ),
    "two conditions agree": body(
        None, "w = None", "if text:", "    w = text[0]", "if text:", "    return w.upper()"
    ),
    "lists of two types are added": body(None, "return text.split() + [1]"),
    "function attribute": body(None, "run.calls = 1", "return run.calls"),
    "counters": body(
        None,
        "d = defaultdict(list)",
        "d[text].append(1)",
        "return [d, Counter(text), Counter(text).most_common(1)]",
        head="from collections import Counter, defaultdict\n",
    ),
    "tuples inside the result": body(None, "return {'pair': (1, 2), 'all': list(zip(text, text))}"),
    "date is converted in place": body(
        None,
        "r = {'on': date.today()}",
        "r['on'] = r['on'].isoformat()",
        "return r",
        head="from datetime import date\n",
    ),
    "sets are converted in a loop": body(
        None, "r = {'a': set(text)}", "for k in r:", "    r[k] = sorted(r[k])", "return r"
    ),
    "inferred sets are converted": body(
        None, "r = {c: {c} for c in text}", "for k in r:", "    r[k] = sorted(r[k])", "return r"
    ),
    "dataclass is converted": body(None, "return asdict(Row(text))", head=DATACLASS),
    "string enum inside the result": body(
        None, "return [M.A]", head="import enum\nclass M(str, enum.Enum):\n    A = 'a'\n"
    ),
    "named tuple inside the result": body(
        None, "return [P(1)]", head="from typing import NamedTuple\nclass P(NamedTuple):\n    x: int\n"
    ),
    "string that names a type": body(None, "kind = 'set'", "return kind"),
    "decorator converts the result": body(
        None, "return {1}", head="def listed(f):\n    return lambda **kw: list(f(**kw))\n@listed\n"
    ),
    "decorator supplies an argument": body(
        None,
        "return db",
        head="def with_db(f):\n    def inner(**kw):\n        return f(db=1, **kw)\n    return inner\n@with_db\n",
        signature="def run(text, db):",
    ),
    "run is wrapped by hand": Case(None, f"{LOGGED}def run(text):\n    return text\nrun = logged(run)\n"),
    "run is also a local name": body(
        None, "return [run for run in text]", head="def f():\n    run = 1\n    return run\n"
    ),
    "main block": Case(
        None,
        "import sys\ndef run(text):\n    return text\nif __name__ == '__main__':\n    print(run(input()), __file__)\n    sys.exit(0)\n",
    ),
    "annotation is never imported": body(
        None, "return [text]", signature="def run(text: Text) -> List[str]:"
    ),
    "annotation is no type": body(None, "return text", signature="def run(text: any) -> 'the text':"),
    "annotation is imported only for types": body(
        None,
        "return text",
        head="import typing\nif typing.TYPE_CHECKING:\n    from typing import Text\n",
        signature="def run(text: Text):",
    ),
    "constant of a dataclass": body(
        None, "return Row.MOST", head=f"from typing import ClassVar\n{DATACLASS}    MOST: ClassVar[int] = 3\n"
    ),
    "future import": body(None, "return text", head='"""Doc."""\nfrom __future__ import annotations\n'),
    "comments that look like directives": body(
        None,
        "n = 1  # type: how many",
        "return n",
        head="# coding: nonsense\n# mypy: disallow-untyped-defs\n",
    ),
    "builtins are shadowed": Case(
        None,
        "def run(list, str=''):\n    return len(list) + len(str)\n",
        schema(["list"], list=STRINGS, str="string"),
        {"list": []},
    ),
    "wide characters before an edit": body(None, "é = {'價': 1, '格': text}; return ['☕', é['格'].upper()]"),
    "attribute error is expected": body(
        None, "try:", "    return text.decode()", "except AttributeError:", "    return text"
    ),
    "other platform": body(None, "if os.name == 'nt':", "    os.startfile(text)", head="import os\n"),
    "exit on bad input": body(None, "if not text:", "    sys.exit(1)", "return text", head="import sys\n"),
    "file is guarded": body(None, "try:", "    return __file__", "except NameError:", "    return ''"),
    "if chain covers the enum": Case(
        None,
        "def run(x: str) -> int:\n    if x == 'a':\n        return 1\n",
        schema(x={"enum": ["a"]}),
        {"x": "a"},
    ),
    "none default that is never used": typed(None, "x: str = None", "string", "a", "return x.strip()"),
    "bare none default that is never used": typed(None, "x=None", "string", "a", "return x.strip()"),
    "none default is replaced": typed(
        None, "x=None", STRINGS, ..., "x = x or []; return x + ['a']", required=[]
    ),
    "default has another type": typed(None, "x=''", "integer", 1, required=[]),
    "nullable is annotated": typed(None, "x: 'str | None'", {"type": ["string", "null"]}, None),
    "integers for floats": typed(None, "x: list[float]", INTEGERS, [1]),
    "array for a sequence": typed(
        None, "x: Sequence[str]", STRINGS, ["a"], head="from typing import Sequence\n"
    ),
    "array for a tuple": typed(None, "x: tuple[int, int]", INTEGERS, [1, 2], "a, b = x; return a + b"),
    "enum for a literal": typed(
        None, "x: Literal['a', 'b']", {"enum": ["a", "b"]}, "a", head="from typing import Literal\n"
    ),
    "enum for a string": typed(None, "x: str", {"type": "string", "enum": ["a"]}, "a"),
    "whole numbers in a number enum": typed(None, "x: int", {"type": "number", "enum": [1, 2]}, 1),
    "free object for a typed dict": typed(None, "x: User", "object", {}, head=TYPED_DICT),
    "typed dict lists fewer keys": typed(
        None,
        "x: User",
        schema(name="string", age="integer", city="string"),
        {"name": "", "age": 1, "city": ""},
        head=TYPED_DICT,
    ),
    "object for a mixed dict": typed(None, "x: dict[str, str | int]", USER, {"name": ""}),
    "no type in the schema": typed(None, "x: int", {}, 1),
    "union is narrowed": typed(
        None, "x", {"type": ["string", "integer"]}, 1, "return x.strip() if isinstance(x, str) else x + 1"
    ),
    "bare object is changed": typed(
        None, "x", USER, {"name": "1"}, "x['name'] = int(x['name']); x['n'] = []; return x['name'] + 1"
    ),
    "bare object is passed on": typed(
        None,
        "x",
        USER,
        {"name": "a"},
        "return f(x) + x['name'] + x.get('z', '')",
        "def f(d: dict[str, str]) -> str: return ''\n",
    ),
    "bare list is passed on": typed(
        None, "x", INTEGERS, [1], "return f(x)", "def f(v: list[float]) -> float: return sum(v)\n"
    ),
    "bare number is used as a float": typed(None, "x", "number", 2, "return round(x / 3, 2)"),
    "recursive schema": Case(
        None,
        "def run(x: dict):\n    return x\n",
        schema(x={"$ref": "#/$defs/N"}) | {"$defs": {"N": schema([], next={"$ref": "#/$defs/N"})}},
        {"x": {"next": {}}},
    ),
    "required through allOf": Case(
        None,
        "def run(text):\n    return text\n",
        schema([], text="string") | {"allOf": [{"required": ["text"]}]},
    ),
    "open schema": Case(
        None,
        "def run(text):\n    return text\n",
        {"type": "object", "properties": {"text": {}}, "required": ["text"]},
    ),
    "spare parameter with a default": body(
        None, "return text", signature="def run(text, *rest, debug=False):"
    ),
    "dotted import": call(None, "return kiln.tools.lookup(key=text)", head="import kiln.tools\n"),
    "package import": call(None, "return kiln.tools.lookup(key=text)", head="import kiln\n"),
    "computed name": call(None, "return getattr(tools, 'look' + 'up')(key=text)"),
    "spare keyword to a built-in": call(None, "return tools.add(a=1, b=2, note=text)"),
    "tools are listed": call(None, "return [t['name'] for t in tools.list_tools()]"),
    "tools is a local name": body(None, "tools = {'a': 1}", "return tools.get('a')"),
    "missing tool is expected": call(
        None, "try:", "    return tools.other()", "except tools.ToolNotAllowed as e:", "    return e.tool"
    ),
    "splat is built up": call(None, "a = {'limit': 1}", "a['key'] = text", "return tools.lookup(**a)"),
    "tuple for an array": call(
        None, "return tools.lookup(key=text, tags=tuple(text), limit=2, where={'field': text})"
    ),
    "partial": call(
        None,
        "return list(ThreadPoolExecutor().map(lambda t: partial(tools.lookup, limit=1)(key=t), 'a'))",
        head=f"{TOOLS}from functools import partial\nfrom concurrent.futures import ThreadPoolExecutor\n",
    ),
    "reply is parsed": call(
        None,
        "r = tools.lookup(key=text)",
        "r = json.loads(r)",
        "return r['count'] + 1",
        head=f"import json\n{TOOLS}",
    ),
    "reply is used as text": call(None, "r = tools.lookup(key=text)", "return r[:3] + r * 2 + '%s' % r"),
    "task is awaited later": awaiting(
        None, "t = async_tools.lookup(key=text)", "return await asyncio.wait_for(t, 30)"
    ),
    "sync call in async code": awaiting(
        None, "return await asyncio.to_thread(tools.lookup, key=text)", head=ASYNC + TOOLS
    ),
    "plain def returns a coroutine": call(None, "return async_tools.lookup(key=text)", head=ASYNC),
}
