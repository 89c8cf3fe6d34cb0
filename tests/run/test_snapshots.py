import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.run.support import RUN
from kilnfmt.run.http_recording import Interaction
from kilnfmt.run.job import Exchange
from kilnfmt.run.snapshots import Snapshot, parse_snapshot, snapshot_text
from tests.support.commands import kilnfmt, states
from tests.support.oracle import kiln_project
from tests.support.projects import write_files
from tests.support.running import approve, tool_doing

pytestmark = pytest.mark.slow

STOCK = "code_tools/103 - Stock"
COUNTING = "from kiln import tools\n\n\ndef run(text):\n    return {}\n"


@pytest.fixture
def recorded(shop):
    approve(shop)
    flags = ["--args", '{"text": "a"}', "--stub", "count=one\ntwo", "--name", "first"]
    assert kilnfmt(shop, "snapshot", "stock", *flags).status == 0
    return shop / STOCK / "first.snapshot.json"


@pytest.mark.kiln
def test_the_file_is_versioned_and_leaves_the_tool_loadable_and_approved(shop, recorded):
    call = {"tool": "count", "arguments": {"sku": "a"}, "result": ["one", "two"]}
    expected = {"version": 1, "arguments": {"text": "a"}, "calls": [call], "http": []}
    expected["result"] = ["one", "two"]
    assert recorded.read_text() == json.dumps(expected, indent=2) + "\n"
    assert set(states(shop).values()) == {"trusted"}
    assert len(kiln_project(shop).code_tools()) == 3


def test_a_replay_needs_no_server(shop, recorded, mode):
    assert kilnfmt(shop, "test", "stock", *mode)[:2] == (0, "ok    Stock  1 passed\n1 passed in 1 tool.\n")


@pytest.mark.parametrize(
    ("expression", "line"),
    [
        ("tools.count(sku=text).replace('two', 'three')", '+    "three"'),
        ("tools.count(sku='b')", '+        "sku": "b"'),
        ("'one\\ntwo'", '+  "calls": [],'),
        ("[tools.count(sku=text) for _ in 'ab'][0]", "holds no such call"),
    ],
)
def test_changed_behaviour_fails_with_a_diff(shop, recorded, expression, line):
    write_files(shop / STOCK, {"tool.py": COUNTING.format(expression)})
    assert "not approved" in kilnfmt(shop, "test", "stock").stdout
    approve(shop)
    result = kilnfmt(shop, "test", "stock")
    assert result.status == 1 and line in result.stdout


def test_update_records_each_call_again(shop, recorded):
    assert kilnfmt(shop, "snapshot", "stock", "--update", "--stub", "count=new").status == 0
    assert json.loads(recorded.read_text())["result"] == "new"


def test_errors_listings_and_concurrent_calls_are_replayed(tmp_path):
    tool_doing(tmp_path, "return time.time_ns()", "2", "now")
    body = """
        replies = await asyncio.gather(*(async_tools.now(n=n) for n in range(3)))
        try:
            tools.divide(a=1, b=0)
        except tools.ToolCallError as error:
            return [replies, tools.now(), tools.now(), error.message, tools.list_tools()]
    """
    tool_doing(tmp_path, body, calls=["2", "kiln_tool::divide_numbers"], is_async=True)
    approve(tmp_path)
    assert "7 nested calls" in kilnfmt(tmp_path, "snapshot", "main").stdout
    assert kilnfmt(tmp_path, "test").status == 0


@pytest.mark.parametrize(
    "body", ["1 / 0", "try: tools.llm(prompt='', model='', provider='')\nexcept Exception: return 'hidden'"]
)
def test_a_call_that_proves_nothing_is_not_recorded(tmp_path, body):
    folder = tool_doing(tmp_path, body, calls=["kiln_tool::llm"])
    approve(tmp_path)
    assert kilnfmt(tmp_path, "snapshot", "main").status == 1
    assert not list(folder.glob("*.json"))


def test_a_name_cannot_lead_elsewhere(shop):
    assert "cannot name a snapshot" in kilnfmt(shop, "snapshot", "shout", "--name", "../x").stderr


@pytest.mark.parametrize(("text", "cause"), [('{"version": 3}', "newer kilnfmt"), ("{", "cut off")])
def test_a_file_that_cannot_be_read_fails_alone(shop, recorded, text, cause):
    write_files(shop / STOCK, {"bad.snapshot.json": text})
    result = kilnfmt(shop, "test", "stock")
    assert result.status == 1 and cause in result.stdout and "1 passed, 1 error" in result.stdout


@given(st.text(), st.text(), st.text(), st.binary())
def test_any_text_survives_the_file(result, reply, raw, data):
    http = [Interaction("PUT", raw, data, 200, reply, {"a": [raw]}, reply.encode())]
    error = {"error": "ToolTimeout", "message": reply, "raw": raw}
    calls = [Exchange("a", {"x": raw}, {"result": reply}), Exchange("b", {}, error)]
    snapshot = Snapshot({"text": reply}, calls, {"result": result}, http)
    assert parse_snapshot("", snapshot_text(snapshot).encode(), RUN.nested_errors) == snapshot


def test_a_damaged_file_is_read_or_refused():
    calls = [
        Exchange("a", {}, {"result": "1\n2"}),
        Exchange("b", {}, {"error": "ToolTimeout", "message": ""}),
    ]
    http = [
        Interaction("GET", "http://a.invalid", b"a\nb", 200, "OK", {"a": ["1", "2"], "b": ["1"]}, b"\xff")
    ]
    words = snapshot_text(Snapshot({}, calls, {"result": "r"}, http, ["A_KEY"], "t", {"a": 1})).split()
    chance, refused = random.Random(0), 0
    for _ in range(1000):
        damaged = list(words)
        damaged[chance.randrange(len(words))] = chance.choice(
            [*words, "null,", "[1]", "[],", "{}", "1.0,", "7"]
        )
        try:
            snapshot_text(parse_snapshot("s", " ".join(damaged).encode(), RUN.nested_errors))
        except KilnfmtError:
            refused += 1
    assert 500 < refused < 1000
