"""Every case is a file of one folder, which is checked once under each profile."""

import json
import random

import pytest

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.engine import check
from kilnfmt.check.settings import Settings
from kilnfmt.formats.discovery import find_projects
from kilnfmt.formats.n8n.review import REVIEW
from kilnfmt.formats.registry import FORMATS
from kilnfmt.review.languages import uses_in
from kilnfmt.trees.listed import MemoryTree
from tests.support.commands import commit_all, errors, findings, git, kilnfmt
from tests.support.n8n import AI, CITY, agent, link, node, workflow, write_workflow


def shape(required, **properties):
    described = {name: {"type": own} if isinstance(own, str) else own for name, own in properties.items()}
    return {"type": "object", "properties": described, "required": required}


ORDER = shape(
    ["n", "to", "op"], n="integer", to=CITY, op={"type": "string", "enum": ["a", "b"]}, note="string"
)
NO_RETURN, OBJECT, QUERY = "n8n-missing-return", "n8n-returned-object", "n8n-query-mismatch"
SCHEMA, NAME, TWICE = "n8n-invalid-schema", "n8n-invalid-name", "n8n-duplicate-name"
UNDEFINED, INPUT, MISREAD = "n8n-undefined-name", "n8n-wrong-input", "[n8n-misread-schema]"
OLD, REFUSED, DEFAULT = "[n8n-old-python]", "[n8n-refused-by-default]", "[n8n-default-code]"
CODE = "return query.trim()"


def py(code, schema=None):
    return node(code, schema, python=True)


def old(name, version=1.1, node_name="lookup"):
    return node(CODE, name=node_name, tool_name=name, version=version)


# A rule in brackets is a warning.
STOCK = [
    (node("return query.trim(;"), "n8n-syntax-error"),
    (node("=return {{ $json.a }} + 1"), "[n8n-syntax-error]"),
    (node("=return query"), ""),
    (node(""), NO_RETURN),
    (node("query.trim()"), NO_RETURN),
    (node("return\n  query"), NO_RETURN),
    (node("function main() { return query }\nmain()"), NO_RETURN),
    (node("for (const c of query) return c"), NO_RETURN),
    (node("try { return JSON.parse(query).a } catch (e) { console.log(e) }"), NO_RETURN),
    (node("switch (query.op) { case 'a': return 1 }", ORDER), NO_RETURN),
    (node("switch (query.op) { case 'a': case 'b': return 1 }", ORDER), ""),
    (node("const { op } = query; if (op === 'a') return 1; if ('b' == op) return 2", ORDER), ""),
    (node("if (query) return f(); else throw new Error('x');\nfunction f() { return 1 }"), ""),
    (node("function fail() { throw 1 }\nif (query) return 1; fail()"), ""),
    (node("while (true) { if (Math.random() < 0.5) return 1 }"), ""),
    (node("return { a: 1 }"), OBJECT),
    (node("const out = []; out.push(query); return out"), OBJECT),
    (node("let out; if (query) out = {}; else out = []; return out"), OBJECT),
    (node("return query ? 'a' : (null)"), OBJECT),
    (node("return query.split(',').sort()"), OBJECT),
    (node("return query.length > 3"), OBJECT),
    (node("const f = async () => ({ a: 1 }); return await f()"), OBJECT),
    (node("return new Map()"), OBJECT),
    (node("return new Date()"), ""),
    (node("return { toJSON: () => query }"), f"[{OBJECT}]"),
    (node("return query", CITY), OBJECT),
    (node("return query.to", ORDER), OBJECT),
    (node("let out = {}; out = JSON.stringify(out); return out"), ""),
    (node("return [query].map(a => { return { a } }).length"), ""),
    (node("return new Promise(done => done('a'))"), ""),
    (node("return query.split('').reverse().join('') + query[0] + query.length"), ""),
    (node("return query.city"), QUERY),
    (node("const { city } = query; return city"), QUERY),
    (node("const q = query; return q['city']"), QUERY),
    (node("return query.text || query"), f"[{QUERY}]"),
    (node("return typeof query === 'string' ? query : query.city"), ""),
    (node("query = JSON.parse(query); return query.city"), ""),
    (node("const query = { a: 'x' }; return query.a"), ""),
    (node("return [{}].map(query => query.a).join()"), ""),
    (node("return query.toLowerCase()", CITY), QUERY),
    (node("return query.ctiy", CITY), QUERY),
    (node("return query.ctiy", example='{"city": "Oslo"}'), QUERY),
    (node("return JSON.parse(query).city", CITY), QUERY),
    (node("return `Hi ${query}`", CITY), QUERY),
    (node("return query.to.zip", ORDER), QUERY),
    (node("const { n: count } = query; return count.trim()", ORDER), QUERY),
    (node("return query.other", CITY | {"additionalProperties": True}), ""),
    (node("const { to: { city }, note = '' } = query; return city.trim() + note.trim()", ORDER), ""),
    (node("return query.hasOwnProperty('n') + JSON.stringify(query)", ORDER), ""),
    (node("return query.note.trim()", ORDER), "n8n-optional-unchecked"),
    (node("return query.note ? query.note.trim() : query.note?.trim()", ORDER), ""),
    (node("return query.city.trim()", example='{"city": "Oslo"}', version=1.2), ""),
    (node("const words = []; return wrods.length"), "n8n-undefined-name"),
    (node("const { query } = query; return query"), "n8n-undefined-name"),
    (node("return zzz"), "[n8n-undefined-name]"),
    (node("out = $('A').item.json.a + DateTime.now() + items.length; return out"), ""),
    (node("return (await fetch(query)).text()"), UNDEFINED),
    (node("const host = (text) => new URL(text).host; return host(query)"), UNDEFINED),
    (node("return globalThis.crypto.randomUUID() + process.env.A"), f"{UNDEFINED} {UNDEFINED}"),
    (node("try { return crypto.randomUUID() } catch { return 1 }"), f"[{UNDEFINED}]"),
    (node("function unused() { return fetch(query) }\nreturn 1"), f"[{UNDEFINED}]"),
    (node("return typeof window === 'object' ? document.title : query"), f"[{UNDEFINED}]"),
    (node("return typeof performance === 'undefined' ? 0 : performance.now()"), ""),
    (node("return globalThis.crypto ? crypto.randomUUID() : query"), ""),
    (node("globalThis.fetch = String; const URL = 'a'; return fetch(URL)"), ""),
    (node("return $helpers.httpRequest({})"), f"[{UNDEFINED}]"),
    (node("return this.helpers.httpRequestWithAuthentication('a', {})"), f"[{UNDEFINED}]"),
    (node("return Buffer.from(await this.helpers.httpRequest({})).toString() + $now + $vars.a"), ""),
    (node("const crypto = require('crypto'); return crypto.randomUUID()"), REFUSED),
    (node("return $env.KEY"), REFUSED),
    (node("return Object.defineProperty({}, 'a', { value: 1 }).a"), REFUSED),
    (node("return `In ${$input.city}`"), INPUT),
    (node("const { city } = $input; return city"), INPUT),
    (node("const given = $input; return given['query']"), INPUT),
    (node("return $input.city ?? query"), f"[{INPUT}]"),
    (node("return $input.first.json.city"), f"[{INPUT}]"),
    (node("return $input.first().json.city + $input.item.json.city + $input.all().length"), ""),
    (node("return $fromAI('city') + $fromAI('day')"), f"[{INPUT}]"),
    (node("return \"{{ $fromAI('city') }}\""), f"[{INPUT}]"),
    (node("return `{{ name }} costs {{ $5 }}`.replace('{{ name }}', query)"), ""),
    (node(), DEFAULT),
    (
        node("// Example: convert the query\nreturn query.toUpperCase();", description="Finds a capital."),
        DEFAULT,
    ),
    (node(description="Puts text in upper case."), ""),
    (node(CODE, description=" "), "[n8n-no-description]"),
    (node(description="") | {"disabled": True}, ""),
    (node(CODE, name="7 day forecast"), f"[{NAME}]"),
    (old("7days", 1), f"[{NAME}]"),
    *(
        (node("return 1", example=f'{{"a": {a}}}'), MISREAD)
        for a in ("[]", "[[1]]", '[1, "a"]', "null", "{}")
    ),
    (node("return 1", example='{"a": [{"b": null}, {"b": 0}], "c": 0, "d": ""}'), ""),
    (node("return 1", shape([], a="array")), MISREAD),
    (node("return 1", shape([], a={"$ref": "#/$defs/a"}) | {"$defs": {"a": {"type": "string"}}}), MISREAD),
    (node("return 1", shape([], a={"oneOf": [{"type": "string"}, {"type": "number"}]})), MISREAD),
    (node("return 1", shape([], a={"type": "string", "nullable": True, "pattern": "(?<year>[0-9]+)"})), ""),
    (node("return 1", '{"type": "object",}'), SCHEMA),
    (node("return 1", ""), SCHEMA),
    (node("return 1", shape([], a="str")), SCHEMA),
    (node("return 1", {"type": "array"}), SCHEMA),
    (node("return 1", example="[1]"), SCHEMA),
    (node("return 1", example="{a: 1}"), SCHEMA),
    (node("return 1", shape(["b"], a="string")), f"[{SCHEMA}]"),
    (node("return query.city", example=json.dumps(CITY)), f"[{SCHEMA}]"),
    (node("return query.a.trim()", {"type": "object", "properties": {"a": {"required": True}}}), ""),
    (node("return query.a", "={{ $json.schema }}"), ""),
    (node(CODE, inputSchema="{"), "[n8n-ignored-schema]"),
    (node("return 1", language="typescript"), f"{DEFAULT} n8n-invalid-parameter"),
    (node(CODE, jscode="return 1"), "[n8n-invalid-parameter]"),
    *((old(name), NAME) for name in ("", "my tool", "my-tool", "1st", "é", "a" * 65)),
    (old("my tool", 1), NAME),
    (old("my-tool", 1), ""),
    (old("={{ $json.name }}"), ""),
    (old("my tool", 1.2), ""),
    (node(CODE, name="查找"), f"[{NAME}]"),
    (workflow(old("a"), old("a", node_name="other")), f"{TWICE} {TWICE}"),
    (workflow(node(CODE, name="a b"), node(CODE, name="a_b")), f"{TWICE} {TWICE}"),
    (workflow(node(CODE), node(CODE)), f"{TWICE} {TWICE}"),
    (workflow(old("a"), agent("a", "n8n-nodes-base.gmailTool")), TWICE),
    (workflow(old("a"), old("a", node_name="other") | {"disabled": True}), ""),
    (
        {
            "nodes": [agent(), agent("MCP", f"{AI}mcpTrigger"), old("a"), old("a", node_name="other")],
            "connections": {"lookup": link(), "other": link("MCP")},
        },
        "",
    ),
    ({"nodes": [node(CODE)]}, "[n8n-not-connected]"),
    ({"nodes": [node(CODE)], "connections": {"lookup": link("Gone")}}, "[n8n-not-connected]"),
    (workflow(node(CODE)) | {"connections": {"lookup": {"ai_tool": [[]]}}}, "[n8n-not-connected]"),
    (workflow(node(CODE)) | {"nodes": [node(CODE), agent(type="n8n-nodes-base.set")]}, "[n8n-not-connected]"),
    (py(None), DEFAULT),
    (py("return str([_query, _items])"), ""),
    (py('text = """a\nb"""\nif _query:\n\treturn text\nraise ValueError(text)'), ""),
    (py("return _query['to']['city'].upper() + _query.get('note', '')", ORDER), ""),
    (py("return (_query"), "syntax-error"),
    (py("return nope"), "ruff:F821"),
    (py("return _query + 1"), "mypy:operator"),
    (py("return _query['city']"), "mypy:index"),
    (py(""), NO_RETURN),
    (py("if _query:\n    return 1"), NO_RETURN),
    (py("def f():\n    return 1\nf()"), NO_RETURN),
    (py("return {'a': _query}"), OBJECT),
    (py("words = _query.split()\nreturn words"), OBJECT),
    (py("return _query", CITY), OBJECT),
    (py("return _query.lower()", CITY), QUERY),
    (py("return _query['ctiy']", CITY), QUERY),
    (py("return _query['note']", ORDER), "n8n-optional-unchecked"),
    (py("return _query['note'] if 'note' in _query else ''", ORDER), ""),
    (py("return {1}"), f"[{OBJECT}]"),
    (py("return query.strip()"), OLD),
    (py("return _query.city", CITY), OLD),
    (py("return _query.to_py()['city']", CITY), OLD),
    (py("return str(_input.all()) + str(_json)"), f"{OLD} {OLD}"),
    (py("async def f():\n    return 1\nreturn await f()"), OLD),
    (py("query = query.strip()\nreturn query"), OLD),
    (py("query = _query.strip()\nreturn query"), ""),
    (py("try:\n    text = _query\nexcept NameError:\n    text = query\nreturn text"), ""),
    (py("_query = _query.strip()\nreturn _query"), UNDEFINED),
    (py("global _query\n_query = _query.strip()\nreturn _query"), ""),
    (py("import json\nreturn json.dumps(_query)"), REFUSED),
    (py("from os import path\nreturn path.basename(_query)"), REFUSED),
    (py("try:\n    import re\nexcept ImportError:\n    return ''\nreturn re.escape(_query)"), REFUSED),
    (py("class A:\n    a = 1\nreturn A.a"), REFUSED),
    (py("return str(type(_query)) + str(hasattr(_query, 'a'))"), f"{REFUSED} {REFUSED}"),
    (py("return _query.__class__.__name__"), REFUSED),
    (py("type = _query\nreturn type"), ""),
]
SANDBOX = [
    (py("return _query"), "n8n-sandbox-python"),
    (node("return await query"), "n8n-sandbox-async"),
    (node("return Promise.resolve(query)"), "n8n-sandbox-async"),
    (node("const f = async () => 1; return 1"), "n8n-sandbox-async"),
    (node("return $json.then(String)"), "n8n-sandbox-async"),
    (node("console.error(query); return 1"), "n8n-sandbox-console"),
    (node("globalThis.console.log(query); return 1"), "n8n-sandbox-console"),
    (node("return this.helpers.httpRequest({})"), "n8n-sandbox-network"),
    (node("const { helpers } = this; return 1"), "n8n-sandbox-network"),
]
ONLY_IN_SANDBOX = [
    (node("fetch(query); return 1"), "n8n-sandbox-network"),
    (node("return require('crypto').randomUUID()"), "n8n-sandbox-require"),
    (node("import('fs'); return 1"), "n8n-sandbox-require"),
    (node("return new URL(query).host"), f"[{UNDEFINED}]"),
    (node("return { a: [query] }"), ""),
    (node("// await fetch()\nconst fetch = (a) => a; return fetch('console.log(require)')"), ""),
    (node("return undefined"), OBJECT),
]


def rules_by_case(cases, profile):
    documents = [case if "nodes" in case else workflow(case) for case, _ in cases]
    files = {f"{index}.json": json.dumps(each, indent=2).encode() for index, each in enumerate(documents)}
    found = [[] for _ in cases]
    with CheckSession(FORMATS) as session:
        verdicts = check(
            find_projects(MemoryTree(files)), session, Settings(options={"n8n-profile": profile})
        )
    for verdict in verdicts:
        for finding in verdict.findings:
            shown = finding.rule if finding.severity == "error" else f"[{finding.rule}]"
            found[int(finding.path.partition(".")[0])].append(shown)
    return [" ".join(rules) for rules in found]


@pytest.mark.parametrize(
    ("cases", "profile"),
    [
        (STOCK, "stock"),
        (SANDBOX + ONLY_IN_SANDBOX, "sandbox"),
        ([(case, "") for case, _ in SANDBOX], "stock"),
    ],
    ids=["stock", "sandbox", "stock allows what the sandbox forbids"],
)
def test_each_case_gives_exactly_its_rules(cases, profile):
    found = zip(cases, rules_by_case(cases, profile), strict=True)
    assert [
        (case.get("parameters", case), wanted, got) for (case, wanted), got in found if wanted != got
    ] == []


@pytest.mark.parametrize("tool", [node("const a = 'é';\n\nreturn {};"), py("a = 'é'\nprint(a)\nreturn {}")])
def test_a_finding_gives_the_node_and_its_line_in_the_file_and_in_the_code(tmp_path, tool):
    write_workflow(tmp_path, node(CODE, name="fine"), tool | {"name": "Weather"})
    (finding,) = findings(tmp_path)
    line = (tmp_path / "flow.json").read_text("utf-8").split("\n")[finding["line"] - 1]
    assert line[finding["column"] - 1 :].startswith("{}")
    assert (finding["artifact"], finding["code_line"]) == ("Weather", 3)


def test_the_profile_comes_from_the_flag_or_else_the_configuration(tmp_path):
    write_workflow(tmp_path, node("return await query"))
    assert (errors(tmp_path), errors(tmp_path, "--n8n-profile", "sandbox")) == ([], ["n8n-sandbox-async"])
    (tmp_path / "kilnfmt.toml").write_text('n8n-profile = "sandbox"\n')
    assert (errors(tmp_path), errors(tmp_path, "--n8n-profile", "stock")) == (["n8n-sandbox-async"], [])


def test_the_staged_workflow_is_checked_and_not_the_one_on_disk(tmp_path):
    commit_all(write_workflow(tmp_path / "flows", node()).parent)
    write_workflow(tmp_path / "flows", node("return {}"))
    git(tmp_path, "add", "-A")
    write_workflow(tmp_path / "flows", node())
    assert errors(tmp_path, "--staged") == [OBJECT]
    assert kilnfmt(tmp_path, "check").status == 0


@pytest.mark.slow
def test_no_damage_to_a_node_makes_a_rule_or_a_review_raise():
    chance = random.Random(11)
    scripts = [
        case["parameters"]["jsCode"] for case, _ in STOCK + SANDBOX if "jsCode" in case.get("parameters", {})
    ]
    values = [None, 1, "", "=", [], {}, [[]], {"type": []}, {"properties": {"a": 1}, "required": 1}, True]
    cases = []
    for _ in range(600):
        words = f"{chance.choice(scripts)} ; {chance.choice(scripts)}".split(" ")
        words[chance.randrange(len(words))] = chance.choice(["", "\0", "\ud800", "\r", "()", *words])
        uses_in("javascript", " ".join(words), REVIEW.names["javascript"])
        tool = node(" ".join(words), ORDER | {chance.choice([*ORDER, "x", "y", "z"]): chance.choice(values)})
        holder = chance.choice([tool, tool["parameters"], {"a": 1}])
        holder[chance.choice(sorted(holder))] = chance.choice(values)
        cases.append(({"nodes": [agent(), tool], "connections": {"lookup": link()}}, None))
    found = " ".join(rules_by_case(cases, "sandbox"))
    assert "n8n-syntax-error" in found
    assert "check-failed" not in found
