"""Hold kilnfmt's facts about n8n 2 against the real node and JavaScript runner.

Set N8N_FOLDER to a folder in which n8n is installed, as docs/n8n.md describes. Without it, only the test
that holds `run` to the same calls takes place.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from kilnfmt import run_tool
from kilnfmt.formats.n8n.facts import N8N_2
from kilnfmt.formats.n8n.node import DEFAULTS
from kilnfmt.formats.n8n.validation import FORMATS
from kilnfmt.formats.n8n.workflows import tool_name
from kilnfmt.run.job import CallRefused
from tests.support.commands import kilnfmt
from tests.support.n8n import CITY, node, write_workflow
from tests.support.programs import require

FOLDER = os.environ.get("N8N_FOLDER")
needs_n8n = pytest.mark.skipif(not FOLDER, reason="N8N_FOLDER names no installation of n8n")

REFUSED = None
ECHO = "return JSON.stringify(query.a)"
SAMPLES = {
    "email": (["a.b+c@example.org"], ["a@b", "a..b@example.org", "é@example.org"]),
    "uri": (["https://example.org/a b", "mailto:a"], ["example.org", "http://", "http://a b"]),
    "uuid": (["123E4567-e89b-02d3-a456-426614174000"], ["123e4567e89b12d3a456426614174000"]),
    "date": (["2024-02-29"], ["2023-02-29", "20240229"]),
    "time": (["23:59", "10:00:00.5"], ["24:00", "10:00:00Z"]),
    "date-time": (["2024-02-29T10:00Z", "2024-02-29T10:00:00+0200"], ["2024-02-29T10:00:00"]),
    "duration": (["P1DT2.5H"], ["P", "1 day"]),
    "ip": (["192.0.2.1", "2001:db8::1"], ["192.0.2"]),
    "ipv4": (["192.0.2.1"], ["2001:db8::1"]),
    "ipv6": (["2001:db8::1"], ["192.0.2.1"]),
    "binary": (["YQ=="], ["YQ"]),
    "hostname": (["not enforced!"], []),
}


def failing(code, message):
    return node(code), "hi", f'There was an error: "{message}"'


def taking(tool, accepted, refused=()):
    """Values of the property `a`, which come back as they are or are refused."""
    calls = [(tool, {"a": each}, json.dumps(each, separators=(",", ":"))) for each in accepted]
    return calls + [(tool, {"a": each}, REFUSED) for each in refused]


def shaped(own, **more):
    return node(ECHO, {"type": "object", "properties": {"a": own}, "required": ["a"], **more})


def like(value, version=1.3):
    return node(ECHO, example=json.dumps({"a": value}), version=version)


CALLS = [
    (node(), "hi", "HI"),
    (node("return new Date(0)"), "hi", "1970-01-01T00:00:00.000Z"),
    (node("return typeof performance + typeof queueMicrotask"), "hi", "undefinedundefined"),
    (node("return String(Object.defineProperty({ a: 1 }, 'a', { value: 2 }).a)"), "hi", "undefined"),
    failing("return NaN", "Wrong output type returned"),
    failing("return null", "Wrong output type returned"),
    failing("\nreturn new URL(query).host", "URL is not defined [line 2]"),
    failing("throw new Error('one: two\\nthree')", "one: two [line 1]"),
    failing("throw new Error()", "Unknown error [line 1]"),
    failing("function f() {\n  throw new TypeError('no');\n}\nf();", "no [line 2]"),
    failing("[1].map(() => {\n  throw new Error('no');\n});", "no [line 1]"),
    failing("class E extends Error {}\n\nthrow new E('no');", "no [line 3]"),
    failing("throw 'plain'", '"plain"'),
    failing("throw { message: 'no' }", "no"),
    *(
        call
        for name, samples in SAMPLES.items()
        for call in taking(shaped({"type": "string", "format": name}), *samples)
    ),
    *taking(shaped({"type": "string", "nullable": True}), ["x", None], [1]),
    *taking(shaped({"enum": ["x", "y"], "nullable": True}), [None], ["z"]),
    *taking(shaped({"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}), [None], ["soon"]),
    *taking(shaped({"type": "array", "items": {"type": "number"}, "uniqueItems": True}), [[1, 1]], [["1"]]),
    *taking(shaped({"$ref": "#/$defs/n"}, **{"$defs": {"n": {"type": "number"}}}), ["x"]),
    *taking(shaped({"type": "number"}, required=["a", "unlisted"]), [1]),
    (shaped(CITY | {"properties": {"city": {"default": "Oslo"}}}), {"a": {"b": 1}}, '{"city":"Oslo"}'),
    (shaped(CITY | {"nullable": True}), {"a": {"city": "Oslo", "b": 1}}, '{"city":"Oslo"}'),
    *taking(like([1, "x"]), [["y"]], [[1], [True]]),
    *taking(like([1, "x", "y"]), [[]], [[1], ["x"]]),
    *taking(like([{"b": 1}, "x"]), [[{"c": 1}, "y"]], [[1]]),
    *taking(like([[1]]), [[["x"]]], [[1]]),
    *taking(like([]), [[1, "x"]]),
    *taking(like(None), [None], ["x"]),
    *taking(like([{"b": 1}, {"b": "x"}]), [[{"b": "y"}, {"b": 2}]], [[{"b": None}]]),
    *taking(like([{"b": 1, "c": 1}, {"b": 1}]), [], [[{"b": 1}]]),
    *taking(like([{"b": 1, "c": 1}, {"b": 1}], 1.2), [[{"b": 1}]], [[{"c": 1}]]),
    (like({}), {"a": {"b": 1}}, "{}"),
]


def in_n8n(calls):
    # The flags with which n8n starts its runner.
    flags = ["--disallow-code-generation-from-strings", "--disable-proto=delete"]
    command = [require("node"), *flags, Path(__file__).with_name("real_n8n.js"), FOLDER]
    done = subprocess.run(command, input=json.dumps(calls).encode(), capture_output=True, check=True)
    return json.loads(done.stdout)


def outputs(*scripts):
    return [
        outcome["output"]
        for outcome in in_n8n([(node(script, CITY), {"city": "Oslo"}) for script in scripts])
    ]


def differences(given):
    return [
        (tool["parameters"], sent, got)
        for (tool, sent, wanted), got in zip(CALLS, given, strict=True)
        if got != wanted
    ]


@pytest.mark.slow
def test_run_answers_each_call_as_listed(tmp_path):
    write_workflow(tmp_path, *(tool | {"id": f"{n}", "name": f"t{n}"} for n, (tool, *_) in enumerate(CALLS)))
    assert kilnfmt(tmp_path, "trust", "--all", "--yes").status == 0

    def answer(number, arguments):
        try:
            return run_tool(tmp_path, f"t{number}", arguments).output
        except CallRefused:
            return REFUSED

    assert differences(answer(number, arguments) for number, (_, arguments, _) in enumerate(CALLS)) == []


def test_each_enforced_format_has_a_check_and_samples():
    assert N8N_2.formats == FORMATS.keys() == {name for name, (_, refused) in SAMPLES.items() if refused}


@needs_n8n
def test_n8n_answers_each_call_as_listed():
    assert differences(outcome.get("output") for outcome in in_n8n([call[:2] for call in CALLS])) == []


@needs_n8n
def test_n8n_has_exactly_the_listed_globals():
    (listed,) = outputs("return Object.getOwnPropertyNames(globalThis).join(' ')")
    found = set(listed.split()) - {"undefined", "__isExecutionContext"} | {"arguments"}
    assert found == N8N_2.portable | N8N_2.provided
    assert found.isdisjoint(N8N_2.absent)


@needs_n8n
def test_only_the_listed_helpers_and_members_of_input_work():
    helpers, members, other = outputs(
        """const works = (name) => { try { return helpers[name]() } catch { return false } };
        return Object.keys(helpers).filter(works).join(' ')""",
        "return Object.keys($input).join(' ')",
        "return typeof $input.city + typeof $input.query",
    )
    assert (set(helpers.split()), set(members.split())) == (N8N_2.helpers, N8N_2.input_members)
    assert other == "undefinedundefined"


@needs_n8n
def test_from_ai_asks_the_model_for_nothing():
    for outcome in in_n8n([(node(f"return {name}('city')"), "hi") for name in N8N_2.from_ai]):
        assert list(outcome["shown"]["properties"]) == ["input"]
        assert "No execution data available" in outcome["output"]


@needs_n8n
def test_what_is_held_back_throws_or_does_nothing():
    uses = {
        "require": ("require('path')", "is disallowed"),
        "import": ("await import('path')", "dynamic import"),
        "$env": ("$env.HOME", "denied"),
        "$evaluateExpression": ("$evaluateExpression('{{ 1 }}')", "secure mode"),
    }
    assert uses.keys() == N8N_2.refused
    for (_, said), output in zip(uses.values(), outputs(*(use for use, _ in uses.values())), strict=True):
        assert said in output
    assert set(outputs(*(f"return String({name})" for name in N8N_2.disabled))) == {
        "() => ({})",
        "() => false",
    }


@needs_n8n
def test_names_and_defaults_are_n8ns():
    tools = [node(name=name) for name in ("7 day forecast", "a.b  é-c", "查找", "a" * 63 + " b")]
    assert [each["name"] for each in in_n8n([(tool, "a") for tool in tools])] == list(map(tool_name, tools))
    old = [(node(tool_name=name, version=1.1), "a") for name in ("a_1", "1a", "a-b", "")]
    assert [outcome["issues"] is None for outcome in in_n8n(old)] == [True, False, False, False]
    bare = [{"specifyInputSchema": True}, {"specifyInputSchema": True, "schemaType": "manual"}]
    example, manual, python = (
        outcome["parameters"] for outcome in in_n8n([(node(**own), {}) for own in (*bare, {"python": True})])
    )
    assert json.loads(example["jsonSchemaExample"]) == json.loads(DEFAULTS["jsonSchemaExample"])
    assert json.loads(manual["inputSchema"]) == json.loads(DEFAULTS["inputSchema"])
    assert example["jsCode"].endswith(DEFAULTS["jsCode"])
    assert python["pythonCode"].endswith("return _query.upper()")


@needs_n8n
@pytest.mark.parametrize(
    ("tool", "shown"),
    [
        (shaped({"$ref": "#/$defs/n"}, **{"$defs": {"n": {"type": "number"}}}), {}),
        (shaped({"oneOf": [{"type": "string"}, {"type": "number"}]}), {}),
        (shaped({"type": "array", "items": {}}), {"type": "array"}),
        (like([]), {"type": "array"}),
    ],
)
def test_the_model_is_shown_less_than_the_schema_says(tool, shown):
    assert in_n8n([(tool, {})])[0]["shown"]["properties"]["a"] == shown
