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


def py(code, schema=None):
    return node(code, schema, python=True)


def old(name, version=1.1, node_name="lookup"):
    return node(name=node_name, tool_name=name, version=version)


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
    (node("return new Date()"), OBJECT),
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
    (node("return query.toUpperCase()", CITY), QUERY),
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
    (node(inputSchema="{"), "[n8n-ignored-schema]"),
    (node("return 1", language="typescript"), "n8n-invalid-parameter"),
    (node(jscode="return 1"), "[n8n-invalid-parameter]"),
    *((old(name), NAME) for name in ("", "my tool", "my-tool", "1st", "é", "a" * 65)),
    (old("my tool", 1), NAME),
    (old("my-tool", 1), ""),
    (old("={{ $json.name }}"), ""),
    (old("my tool", 1.2), ""),
    (node(name="查找"), f"[{NAME}]"),
    (workflow(old("a"), old("a", node_name="other")), f"{TWICE} {TWICE}"),
    (workflow(node(name="a b"), node(name="a_b")), f"{TWICE} {TWICE}"),
    (workflow(node(), node()), f"{TWICE} {TWICE}"),
    (workflow(old("a"), agent("a", "n8n-nodes-base.gmailTool")), TWICE),
    (workflow(old("a"), old("a", node_name="other") | {"disabled": True}), ""),
    (
        {
            "nodes": [agent(), agent("MCP", f"{AI}mcpTrigger"), old("a"), old("a", node_name="other")],
            "connections": {"lookup": link(), "other": link("MCP")},
        },
        "",
    ),
    ({"nodes": [node()]}, "[n8n-not-connected]"),
    ({"nodes": [node()], "connections": {"lookup": link("Gone")}}, "[n8n-not-connected]"),
    (workflow(node()) | {"connections": {"lookup": {"ai_tool": [[]]}}}, "[n8n-not-connected]"),
    (workflow(node()) | {"nodes": [node(), agent(type="n8n-nodes-base.set")]}, "[n8n-not-connected]"),
    (py(None), ""),
    (py("import json\nreturn json.dumps([_query, _input.all(), await _('A')])"), ""),
    (py('text = """a\nb"""\nif query:\n\treturn text\nraise ValueError(text)'), ""),
    (py("import json\nquery = json.loads(query)\nreturn query['a']"), ""),
    (py("return query['to']['city'].upper() + query.op + query.get('note', '')", ORDER), ""),
    (py("return (query"), "syntax-error"),
    (py("return nope"), "ruff:F821"),
    (py("return query + 1"), "mypy:operator"),
    (py("return query['city']"), "mypy:index"),
    (py(""), NO_RETURN),
    (py("if query:\n    return 1"), NO_RETURN),
    (py("def f():\n    return 1\nf()"), NO_RETURN),
    (py("return {'a': query}"), OBJECT),
    (py("words = query.split()\nreturn words"), OBJECT),
    (py("return query", CITY), OBJECT),
    (py("return query.upper()", CITY), QUERY),
    (py("return _query['ctiy']", CITY), QUERY),
    (py("return query['note']", ORDER), "n8n-optional-unchecked"),
    (py("return query['note'] if 'note' in query else ''", ORDER), ""),
]
SANDBOX = [
    (py(None), "n8n-sandbox-python"),
    (node("return await query"), "n8n-sandbox-async"),
    (node("return Promise.resolve(query)"), "n8n-sandbox-async"),
    (node("const f = async () => 1; return 1"), "n8n-sandbox-async"),
    (node("return $input.then(String)"), "n8n-sandbox-async"),
    (node("console.error(query); return 1"), "n8n-sandbox-console"),
    (node("globalThis.console.log(query); return 1"), "n8n-sandbox-console"),
    (node("fetch(query); return 1"), "n8n-sandbox-network"),
    (node("return this.helpers.httpRequest({})"), "n8n-sandbox-network"),
    (node("const { helpers } = this; return 1"), "n8n-sandbox-network"),
    (node("return require('crypto').randomUUID()"), "n8n-sandbox-require"),
    (node("import('fs'); return 1"), "n8n-sandbox-require"),
]
ONLY_IN_SANDBOX = [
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
    write_workflow(tmp_path, node(name="fine"), tool | {"name": "Weather"})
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
