"""One body against one schema gets the same verdict in a Kiln tool, a BaseTool and n8n's Python."""

import re
from textwrap import indent
from typing import NamedTuple

import pytest

from tests.support.many import check_each
from tests.support.n8n import node, write_workflow
from tests.support.other_hosts import basetool
from tests.support.projects import schema, write_files, write_tool

USER = schema(["name"], name="string", title="string") | {"additionalProperties": False}
SCHEMA = schema(
    user=USER,
    users={"type": "array", "items": USER},
    unit={"type": "string", "enum": ["m", "km"]},
    n="integer",
    team=schema(lead=USER),
    limit={"anyOf": [{"type": "integer"}, {"type": "null"}]},
    side={"type": "string", "enum": ["", "left"]},
)
NAMES = "|".join(SCHEMA["properties"])
KEY, OPTIONAL, TYPE = "error unknown-key", "error optional-key", "error mypy:operator"
LIKELY_KEY, IMPOSSIBLE = "warning unknown-key", "warning impossible-value"
UNHANDLED, NO_BRANCH = "error unhandled-value", "warning unhandled-value"
IN_N8N = {"unknown-key": "n8n-query-mismatch", "optional-key": "n8n-optional-unchecked"}
BESIDE_THE_POINT = ("unused-parameter", "undescribed-parameter", "n8n-old-python", "n8n-refused-by-default")


class Case(NamedTuple):
    body: str
    finding: str = ""
    mistake: str = ""
    correction: str = ""
    helper: str = ""
    """The body of a function `helper(u)`."""


def misspelt(body, finding=KEY, helper=""):
    return Case(body, finding, "nmae", "name", helper)


FAULTS = {
    "misspelt key": misspelt('return user["nmae"]'),
    "optional key": Case('return user["title"]', OPTIONAL, '["title"]', '.get("title", "")'),
    "key of an item": misspelt('return ",".join(u["nmae"] for u in users)'),
    "table lacks a value": Case('return {"m": "metre"}[unit]', UNHANDLED, '"}', '", "km": "kilometre"}'),
    "impossible value": Case('return "a" if unit == "KM" else "b"', IMPOSSIBLE, "KM", "km"),
    "text plus number": Case('return "n=" + n', TYPE, "+ n", "+ str(n)"),
    "text minus number": Case('return str(user["name"] - 1)', TYPE, "- 1", "* 1"),
    "key in a helper": misspelt("return helper(user)", helper='return u["nmae"]'),
    "second alias": misspelt('who = user\nreturn who["nmae"]'),
    "unpacked": misspelt('who, count = user, n\nreturn who["nmae"] * count'),
    "get": misspelt('return user.get("nmae", "")', LIKELY_KEY),
    "in": misspelt('return str("nmae" in user)', LIKELY_KEY),
    "loop": misspelt(
        'out = []\nfor i, u in enumerate(users):\n    out.append(u["nmae"] * i)\nreturn str(out)'
    ),
    "first item": misspelt('return users[0]["nmae"]'),
    "sort key": misspelt('return str(sorted(users, key=lambda u: u["nmae"]))'),
    "nested": misspelt('return team["lead"]["nmae"]'),
    "in an f-string": misspelt("return f\"{user['nmae']}!\""),
    "beside a store into something else": misspelt(
        'for row in map(dict, [{}]):\n    row[unit] = 1\nreturn user["nmae"]'
    ),
    "from a helper": misspelt('return helper(users)["nmae"]', helper="return u[0]"),
    "optional in a loop": Case('return ",".join(u["title"] for u in users)', OPTIONAL, "title", "name"),
    "optional in a helper": Case("return helper(user)", OPTIONAL, "title", "name", 'return u["title"]'),
    "optional in a helper behind a test": Case(
        'return helper(user) if n else ""', "warning optional-key", "title", "name", 'return u["title"]'
    ),
    "type in a helper": Case("return helper(n)", TYPE, "+ u", "+ str(u)", 'return "n=" + u'),
    "type of an item": Case('return str([u["name"] / 2 for u in users])', TYPE, "/", "*"),
    "table in a helper": Case("return helper(unit)", UNHANDLED, '"}', '", "km": ""}', 'return {"m": ""}[u]'),
    "impossible case": Case(
        'match unit:\n    case "m" | "km" | "KM":\n        return "a"\nreturn "b"', IMPOSSIBLE, ' | "KM"'
    ),
    "missing case": Case(
        'match unit:\n    case "m":\n        return "a"\n    case _:\n        raise ValueError(unit)',
        NO_BRANCH,
        '"m"',
        '"m" | "km"',
    ),
    "deleted": misspelt('del user["nmae"]\nreturn ""'),
    "after insisting on a dict": misspelt(
        'if not isinstance(user, dict):\n    return ""\nreturn user["nmae"]'
    ),
    "beside an index of the items": misspelt(
        'index = dict()\nfor u in users:\n    index[u["nmae"]] = u\nreturn str(index)'
    ),
    "null plus number": Case("return str(limit + 1)", TYPE, "limit", "(limit or 0)"),
    "own dict": misspelt('own = {"name": unit}\nreturn own["nmae"]'),
}
WORKING = {
    "tested": Case('return user["title"] if "title" in user else ""'),
    "tested by a helper": Case('return user["title"] if helper(user) else ""', helper='return "title" in u'),
    "caught": Case(
        'try:\n    return helper(user)\nexcept KeyError:\n    return ""', helper='return u["title"]'
    ),
    "added": Case('user["age"] = 1\nreturn str(user["age"])'),
    "added by a helper": Case('helper(user)\nreturn str(user["age"])', helper='u["age"] = 1'),
    "added through a list": Case('for u in (user, {}):\n    u["age"] = 1\nreturn str(user["age"])'),
    "added in an earlier round": Case(
        'for i in range(2):\n    if i:\n        return str(user["age"])\n    user["age"] = 1\nreturn ""'
    ),
    "added to one that was picked": Case(
        'first = next(iter(users))\nfirst["age"] = 1\nreturn str(users[0]["age"])'
    ),
    "added through an index": Case(
        'index = {}\nindex[0] = user\nindex[0]["age"] = 1\nreturn str(user["age"])'
    ),
    "merged in place": Case('team["lead"] |= {"age": 1}\nreturn str(team["lead"]["age"])'),
    "null is tested": Case('return "" if limit is None else str(limit + 1)'),
    "part of a choice": Case('return {"m": "", "k": ""}[unit[:1]]'),
    "empty choice is replaced": Case('return {"left": ""}[side or "left"]'),
    "empty choice is tested": Case('return {"left": ""}[side] if side else ""'),
    "a table for each choice": Case('table = {"m": ""} if unit == "m" else {"km": ""}\nreturn table[unit]'),
    "one helper for two enums": Case(
        'return {"M": "", "KM": ""}[helper(unit)] + helper(side)', helper="return u.upper()"
    ),
    "unused default of another type": Case(
        'def show(text, mark=0):\n    return text + str(mark)\nreturn show("a", unit)'
    ),
    "filled in": Case('user.setdefault("title", "")\nreturn user["title"]'),
    "converted": Case('user["name"] = len(user["name"])\nreturn str(user["name"] - 1)'),
    "type is tested": Case(
        "count = n\nif isinstance(count, str):\n    return count.strip()\nreturn str(count)"
    ),
    "type is matched": Case(
        'count = n\nmatch count:\n    case str():\n        return count.strip()\nreturn ""'
    ),
    "table is searched": Case('table = {"m": ""}\nif unit in table:\n    return table[unit]\nreturn ""'),
    "refuses other values": Case(
        'if unit == "m":\n    return "a"\nif unit == "km":\n    return "b"\nraise ValueError(unit)'
    ),
}


def corrected(case):
    body, helper = (text.replace(case.mistake, case.correction) for text in (case.body, case.helper))
    return Case(body, helper=helper)


CASES = FAULTS | WORKING | {f"{name}, corrected": corrected(case) for name, case in FAULTS.items()}


def function(signature, body):
    return f"def {signature}:\n{indent(body, '    ')}\n\n" if body else ""


def in_place(body, read):
    """With `read`, such as `params["{}"]`, wherever the body names an argument."""
    return re.sub(rf'(?<!")\b({NAMES})\b(?!=)', lambda name: read.format(name[0]), body)


def aliased(body, read):
    names = dict.fromkeys(re.findall(rf"\b(?:{NAMES})\b", body))
    return "".join(f"{name} = {read.format(name)}\n" for name in names) + body


def kiln(folder, case):
    run = function(f"run({', '.join(SCHEMA['properties'])})", case.body)
    write_tool(folder, "1", "main", function("helper(u)", case.helper) + run, SCHEMA)


def basetool_in_place(folder, case):
    code = basetool(
        in_place(case.body, "params['{}']"), function("helper(u)", case.helper), input_schema=SCHEMA
    )
    write_files(folder, {"a.py": code})


def basetool_with_methods(folder, case):
    work = aliased(case.body, 'given.get("{}")').replace("helper(", "self.helper(")
    methods = function("work(self, given)", work) + function("helper(self, u)", case.helper)
    code = basetool("return self.work(params)", input_schema=SCHEMA)
    write_files(folder, {"a.py": f"{code}\n{indent(methods, '    ')}"})


def n8n(folder, case, body):
    write_workflow(folder, node(function("helper(u)", case.helper) + body, SCHEMA, python=True))


HOSTS = {
    "kiln": kiln,
    "basetool": basetool_in_place,
    "basetool with methods": basetool_with_methods,
    "n8n": lambda folder, case: n8n(folder, case, in_place(case.body, "_query['{}']")),
    "n8n with aliases": lambda folder, case: n8n(folder, case, aliased(case.body, 'query["{}"]')),
    "n8n with a proxy": lambda folder, case: n8n(folder, case, aliased(case.body, "query.{}")),
}


def body_of(code, schema=None, **more):
    return lambda folder: write_workflow(folder, node(code, schema, python=True, **more))


def execute(body, schema=SCHEMA, members=""):
    return lambda folder: write_files(folder, {"a.py": basetool(body, input_schema=schema) + members})


WITH_DEFAULT = schema([], n={"type": "integer", "default": 1})
EITHER = schema([], a="string", b="string") | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
BY_UNIT = 'if params["unit"] == "m":\n    return self.title(params)\nreturn ""'
TITLE = '    def title(self, params):\n        return params["title"]\n'
TABLE = '    UNITS = {"m": "metre"}\n'
OWN_WAYS = {
    "n8n fills in a default": (body_of('return _query["n"] + 1', WITH_DEFAULT), []),
    "a BaseTool does not": (
        execute('return str(params["n"])', WITH_DEFAULT),
        ["error basetool-optional-param"],
    ),
    "a comprehension's `for` comes first": (
        execute('most = params["limit"]\nreturn str([most + i for i in range(most or 0)])'),
        [],
    ),
    "n8n drops other keys": (
        body_of('return _query["zip"]', schema(a="string")),
        ["error n8n-query-mismatch"],
    ),
    "an example's number may be whole": (body_of('return "a" * _query["n"]', example='{"n": 3}'), []),
    "an example's keys are sent": (body_of('return _query["a"]', example='{"a": ""}', version=1.2), []),
    "text is parsed": (body_of('import json\nreturn json.loads(_query)["a"]'), []),
    "a proxy's parts": (body_of('return query["user"].name + str(query.users.length)', SCHEMA), []),
    "a proxy is converted": (body_of('return query.to_py()["nmae"]', SCHEMA), ["error n8n-query-mismatch"]),
    "a number's attribute": (body_of('return _query["n"].upper()', SCHEMA), ["error n8n-query-mismatch"]),
    "params under another name": (
        execute('p = params\nreturn p["txt"]'),
        ["error basetool-undeclared-param"],
    ),
    "read before it is set": (
        execute('text = params["txt"]\nparams.update(age=1)\nreturn text'),
        ["error basetool-undeclared-param"],
    ),
    "a part is read before it is set": (
        body_of('text = _query["user"]["title"]\n_query["user"]["title"] = ""\nreturn text', SCHEMA),
        ["error n8n-optional-unchecked"],
    ),
    "tested and then read": (
        execute('return params["txt"] if "txt" in params else ""'),
        ["warning basetool-undeclared-param"],
    ),
    "one key or the other": (execute('return params["a"] if "a" in params else params["b"]', EITHER), []),
    "a method for one choice": (execute(BY_UNIT, schema(["unit"], unit="string", title="string"), TITLE), []),
    "a table in the class": (execute('return self.UNITS[params["unit"]]', members=TABLE), [UNHANDLED]),
    "which is searched first": (
        execute(
            'unit = params["unit"]\nreturn self.UNITS[unit] if unit in self.UNITS else ""', members=TABLE
        ),
        [],
    ),
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    root = tmp_path_factory.mktemp("hosts")
    for host, write in HOSTS.items():
        for name, case in CASES.items():
            write(root / f"{host} - {name}", case)
    for name, (write, _) in OWN_WAYS.items():
        write(root / f"own - {name}")
    return check_each(root)


def verdict(found, host, name):
    findings = found[f"{host} - {name}"]
    return [f"{f['severity']} {f['rule']}" for f in findings if f["rule"] not in BESIDE_THE_POINT]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_reported_once_on_every_host(found, host, name):
    severity, rule = FAULTS[name].finding.split()
    if host.startswith("n8n") and name != "own dict":
        rule = IN_N8N.get(rule, rule)
    assert verdict(found, host, name) == [f"{severity} {rule}"]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("name", [name for name in CASES if name not in FAULTS])
def test_working_code_passes_on_every_host(found, host, name):
    assert verdict(found, host, name) == []


@pytest.mark.parametrize("name", OWN_WAYS)
def test_what_only_one_host_does_is_taken_into_account(found, name):
    assert verdict(found, "own", name) == OWN_WAYS[name][1]
