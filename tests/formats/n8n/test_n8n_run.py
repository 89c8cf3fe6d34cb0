import json

import pytest

from tests.support.commands import kilnfmt
from tests.support.n8n import CITY, in_node, node, write_workflow
from tests.support.programs import require

WRONG_TYPE = 'There was an error: "Wrong output type returned"\n'


@pytest.fixture
def run(tmp_path):
    def run(tool, arguments=None, *options):
        write_workflow(tmp_path, tool)
        assert kilnfmt(tmp_path, "trust", "--all", "--yes").status == 0
        given = [] if arguments is None else ["--args", json.dumps(arguments)]
        return kilnfmt(tmp_path, "run", "lookup", *given, *options)

    return run


def test_scripts_give_what_node_gives(run):
    calls = [
        ("return query.toUpperCase()", 'straße "\\ \0 😀'),
        ("const query = 'own'; return query // the end", "a"),
        ("total = 0; for (const n of query.split(',')) total += +n; return total", "0.1,0.2"),
        ("return 1e21 * query.length", "a"),
        ("await null; return Promise.all([query, 1]).then(String)", "a"),
        ("return btoa(query) + new Date(query).toISOString()", "2024-02-29T10:00:00+02:00"),
    ]
    expected = in_node(
        [(f"return String(await (async () => {{ {code}\n}})())", query) for code, query in calls]
    )
    assert [run(node(code), query).stdout for code, query in calls] == [
        f"{each['result']}\n" for each in expected
    ]


def test_an_unapproved_node_runs_only_in_the_sandbox(tmp_path):
    require("bwrap")
    write_workflow(tmp_path, node())
    refused = kilnfmt(tmp_path, "run", "lookup", "--args", "hi")
    assert (refused.status, refused.stdout) == (1, "")
    assert kilnfmt(tmp_path, "run", "lookup", "--args", "hi", "--sandbox")[:2] == (0, "HI\n")


@pytest.mark.parametrize("arguments", ["hi", {"query": "hi"}, {"input": "hi"}])
def test_a_node_with_no_schema_takes_one_string(run, arguments):
    assert run(node(), arguments)[:2] == (0, "HI\n")


def test_arguments_must_fit(run):
    for refused in (run(node(), {"city": "Oslo"}), run(node("return 1", CITY), {"city": 1})):
        assert (refused.status, refused.stdout) == (1, "")
        assert "--args" in refused.stderr


def test_the_schema_fills_in_defaults_and_drops_other_keys(run):
    schema = CITY | {"properties": CITY["properties"] | {"days": {"type": "integer", "default": 3}}}
    result = run(node("return JSON.stringify(query)", schema), {"city": "Oslo", "other": 1})
    assert result.stdout == '{"city":"Oslo","days":3}\n'


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        (node("throw new Error('no \"luck\"')"), 'There was an error: "no "luck" [line 1]"\n'),
        (node("await Promise.reject('plain')"), 'There was an error: ""plain""\n'),
        (node("return { a: 1 }"), WRONG_TYPE),
        (node("return true"), WRONG_TYPE),
        (node(""), WRONG_TYPE),
        (node("raise ValueError('no luck')", python=True), 'There was an error: "no luck"\n'),
        (node("return [1]", python=True), WRONG_TYPE),
    ],
)
def test_a_failure_is_printed_as_the_agent_would_get_it(run, tool, output):
    assert run(tool)[:2] == (1, output)


def test_the_console_goes_to_stderr(run):
    result = run(node("console.log('seen', { a: 1 }); console.error(2); return 'done'"))
    assert (result.stdout, result.stderr) == ("done\n", 'seen {"a":1}\n2\n')


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("for (;;) try { for (;;); } catch {}", "timed out after 1s"),
        ("for (;;) await 1", "timed out after 1s"),
        ("await new Promise(() => {})", "never settles"),
        ("return new Uint8Array(300 * 2 ** 20).length", "out of memory"),
        ("const f = () => 1 + f(); return f()", "stack size"),
    ],
)
def test_a_script_is_held_to_its_limits(run, code, said):
    result = run(node(code), None, *(["--timeout", "1"] if "timed" in said else []))
    assert result.status == 1
    assert said in result.stderr


def test_what_only_n8n_has_is_refused_by_name(run):
    needs = ("require('xlsx')", "$('Prices')", "$input", "DateTime", "this.helpers.httpRequest")
    result = run(node("console.log('ran');\n" + ".a; ".join(needs[:-1]) + f".a; {needs[-1]}()"))
    assert (result.status, result.stdout, "ran\n" in result.stderr) == (2, "", False)
    for need in needs:
        assert f"`{need}` (line 2)" in result.stderr
    assert "`_input` (line 1)" in run(node("return _input.all()", python=True)).stderr


def test_a_local_name_is_not_taken_for_one_of_n8n(run):
    assert run(node("const $ = (a) => a, items = [1]; return $('DateTime') + items")).stdout == "DateTime1\n"


def test_the_sandbox_profile_stringifies_objects_and_refuses_the_rest(run, tmp_path):
    assert run(node("return { a: [query] }"), "x", "--n8n-profile", "sandbox")[:2] == (0, '{"a":["x"]}\n')
    (tmp_path / "kilnfmt.toml").write_text('n8n-profile = "sandbox"\n')
    for tool, lacking in ((node("return await query"), "no `await`"), (node(python=True), "no Python")):
        result = run(tool)
        assert (result.status, lacking in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("return query['city'] + _query['city']", "OsloOslo"),
        ("return query.city + query.to_py()['city']", "OsloOslo"),
        ("import asyncio\nawait asyncio.sleep(0)\nreturn 6 / 2", "3"),
    ],
)
def test_python_runs_as_a_function_body(run, code, output):
    assert run(node(code, CITY, python=True), {"city": "Oslo"})[:2] == (0, f"{output}\n")


def test_python_that_n8n_2_would_refuse_runs_with_a_note(run):
    result = run(node("import json\nreturn json.dumps(query)", python=True), "a")
    assert result[:2] == (0, '"a"\n')
    assert "which has no `query`" in result.stderr
    assert "does not allow the import of `json`" in result.stderr
    assert run(node("return {_query}", python=True), "a")[:3] == (0, "{'a'}\n", "")
