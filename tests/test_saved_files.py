"""Each file that kilnfmt reads beside the tools, as people save it again and as accidents damage it."""

import json
import os
import random
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from kilnfmt import KilnfmtError, limits
from kilnfmt.jobs.build.conversation import Conversation, Draft, Message, save_conversation
from kilnfmt.jobs.build.dialogue import draft_in
from kilnfmt.jobs.build.endpoint import Endpoint
from kilnfmt.jobs.migrate import record
from kilnfmt.jobs.write.from_function import derive
from kilnfmt.run.http_recording import Interaction
from kilnfmt.run.job import Exchange
from kilnfmt.run.snapshots import Snapshot, snapshot_text
from tests.support.commands import commit_all, errors, kilnfmt, states
from tests.support.damage import RESAVED, mutated
from tests.support.models import Raw, answer, completion, scripted_model
from tests.support.n8n import node, workflow
from tests.support.other_hosts import basetool, kerf_tool
from tests.support.projects import (
    edit_json,
    schema,
    write_files,
    write_json,
    write_project,
    write_server,
    write_skill,
)
from tests.support.running import approve, tool_doing
from tests.support.signing import accept, make_key, public, sign, signed_files, succeeds

pytestmark = pytest.mark.slow

FUNCTION = '''\
from pydantic import Field

UNIT = "°C"


def warm(city: str, days: int = Field(1, le=9)) -> str:
    """Say how warm it is.

    Args:
        city: Such as "Málaga".
    """
    return f"{city}: {days * 7} {UNIT}"
'''


class Input(NamedTuple):
    path: Path
    commands: list[list[object]]
    """Those that read it, from the project."""


def state_file(pattern):
    [path] = Path(os.environ["KILNFMT_STATE_DIR"]).glob(pattern)
    return path


def pin(shop):
    tool = {"name": "count", "description": "Hów many.", "inputSchema": schema(at="integer", sku="string")}
    path = shop / "external_tool_servers/301 - Depot/tools.pin.json"
    write_json(path, {"version": 1, "instructions": "Count.", "tools": [tool]})
    return Input(path, [["check", "--format", "json"], ["show", "stock"]])


def signature(shop):
    sign(shop, key := make_key(shop.parent / "lead"))
    succeeds(shop, "untrust", "--all")
    accept(shop, key)
    return Input(signed_files(shop)[0], [["status"]])


def allowed_signers(shop):
    sign(shop, key := make_key(shop.parent / "lead"))
    path = shop.parent / "allowed_signers"
    path.write_text(f"# Our team\nlead@example.org {public(key).read_text()}")
    return Input(path, [["status", "--signers", path]])


def public_key(shop):
    path = public(make_key(shop.parent / "lead"))
    accept(shop, shop.parent / "lead")
    return Input(path, [["signers", "add", "lead", path]])


def snapshot(shop):
    folder = tool_doing(shop, "return tools.shout(text='é')", calls=["101"])
    approve(shop)
    call = Exchange("shout", {"text": "é"}, {"result": "É\n!"})
    taken = Snapshot({}, [call], {"result": "É\n!"}, [], ["A_KEY"])
    return replayed(folder, taken)


def tape(shop, url):
    body = f"import urllib.request\nreturn urllib.request.urlopen({url!r}).read().decode()"
    folder = tool_doing(shop, body)
    approve(shop)
    request = Interaction("GET", url, b"", 200, "OK", {"a": ["1"]}, "é\n".encode())
    taken = Snapshot({}, [], {"result": "é\n"}, [request])
    return replayed(folder, taken)


def replayed(folder, taken):
    path = write_files(folder, {"a.snapshot.json": snapshot_text(taken)}) / "a.snapshot.json"
    return Input(path, [["test", "main"]])


def origins(shop):
    tool_doing(source := write_project(shop.parent / "source"), "return 'é'")
    succeeds(shop, "migrate", source, ".")
    tool_doing(source, "return 'è'")
    return Input(
        shop / "kilnfmt-sources.json", [["update", "--check"], ["migrate", source, ".", "--dry-run"]]
    )


def conversation(shop):
    fields = {"project": str(shop), "format": "kiln", "model": "m", "base_url": "http://model.invalid/v1"}
    said = [Message(role="user", content="Count.")]
    save_conversation(Conversation(description="Count cafés.", messages=said, **fields))
    return Input(state_file("conversations/*.json"), [["build", "--list"]])


def chosen_python(shop):
    succeeds(shop, "python", os.path.realpath(sys.executable))
    return Input(state_file("pythons/*.jsonl"), [["python"]])


def last_result(shop):
    approve(write_files(shop, {"custom/a.py": basetool()}))
    succeeds(shop, "run", "custom_shout", "--args", '{"text": "a"}')
    return Input(state_file("results/*.jsonl"), [["show", "custom_shout"]])


def run_config(shop):
    [path] = shop.glob("tasks/*/run_configs/*/*.kiln")
    commit_all(shop)
    return Input(path, [["review", ".", "--base", "HEAD", "--format", "json"], ["graph"]])


def prompt(shop):
    commit_all(shop)
    path = shop / "tasks/400 - Help/prompts/1 - Brief/prompt.kiln"
    write_json(path, {"v": 1, "id": "1", "name": "Brief", "prompt": "Use shout.", "model_type": "prompt"})
    return Input(path, [["review", ".", "--base", "HEAD"]])


def skill(shop):
    commit_all(shop)
    path = write_files(write_skill(shop, "1", "brief"), {"SKILL.md": "# Brief\n\nUse shout.\n"}) / "SKILL.md"
    return Input(path, [["review", ".", "--base", "HEAD"]])


def program(shop):
    write_server(shop, "302", "Weather", command="python", args=["weather.py"])
    approve(write_files(shop, {"weather.py": FUNCTION}))
    return Input(shop / "weather.py", [["status"]])


def function(shop):
    path = write_files(shop.parent, {"weather.py": FUNCTION}) / "weather.py"
    commands = [["new", "--from", path], ["remove", "warm", "--force"]]
    return Input(path, commands)


def outcome(shop, given, data):
    given.path.write_bytes(data)
    return [kilnfmt(shop, *command) for command in given.commands]


def require_explained(shop, given, cases):
    """The helper that runs each command fails on a traceback."""
    sound = given.path.read_bytes()
    before = outcome(shop, given, sound)
    damaged = (mutated(given.path.name, sound, random.Random(seed)) for seed in range(cases))
    outcomes = [outcome(shop, given, data)[0] for data in damaged]
    assert any(result != before[0] for result in outcomes)
    for result in (result for result in outcomes if result.status == 2):
        assert given.path.name in result.stderr and "help: " in result.stderr


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with scripted_model() as server:
        yield server


@pytest.mark.parametrize(
    "make", [pin, signature, allowed_signers, public_key, snapshot, origins, conversation]
)
def test_a_file_that_only_kilnfmt_reads_means_the_same_however_it_is_saved(shop, make):
    given = make(shop)
    text = given.path.read_text("utf-8")

    def seen(data):
        return [(result.status, result.output) for result in outcome(shop, given, data)]

    expected = seen(text.encode())
    assert 2 not in dict(expected)
    assert {name: seen(save(text)) for name, save in RESAVED.items()} == dict.fromkeys(RESAVED, expected)


@pytest.mark.parametrize("save", RESAVED.values(), ids=RESAVED)
def test_a_function_gives_the_same_tool_however_it_is_saved(shop, save):
    path = function(shop).path
    expected = derive(str(path), None)
    path.write_bytes(save(FUNCTION))
    assert derive(str(path), None) == expected


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (run_config, "task_run_config.kiln is saved as UTF-16"),
        (prompt, "prompt.kiln is saved as UTF-16"),
        (skill, "SKILL.md is not saved as UTF-8"),
        (program, "weather.py is saved as UTF-16"),
        (chosen_python, "cannot be read: it is damaged"),
    ],
)
def test_any_other_file_is_named_with_the_cause(shop, make, words):
    given = make(shop)
    result = outcome(shop, given, RESAVED["PowerShell"](given.path.read_text("utf-8")))[0]
    assert result.status != 0 and words in result.output


@pytest.mark.parametrize(
    ("make", "cases"),
    [
        *[(make, 15) for make in (signature, allowed_signers, public_key, origins, program)],
        *[(make, 30) for make in (conversation, chosen_python, last_result)],
        *[(make, 3) for make in (pin, run_config)],
    ],
)
def test_a_damaged_file_is_read_or_explained(shop, make, cases):
    require_explained(shop, make(shop), cases)


def test_a_damaged_tape_is_replayed_or_explained(shop, server):
    require_explained(shop, tape(shop, server.url), 3)


def test_a_damaged_reply_gives_a_draft_or_is_explained(server):
    endpoint, sound, drafts = Endpoint("m", server.url, 10), completion(answer()).body.encode(), set()
    for seed in range(8):
        server.script = [Raw(200, mutated("a.json", sound, random.Random(seed)).decode(errors="replace"))]
        try:
            drafts.add(draft_in(endpoint.reply("", []).text, Draft()))
        except KilnfmtError as error:
            assert server.url in error.message and error.hint
    assert drafts


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_reply_gives_the_same_draft_with_any_line_ends(end):
    assert draft_in(answer().replace("\n", end), Draft()) == draft_in(answer(), Draft())


@pytest.mark.parametrize("make", [pin, run_config])
def test_an_unreadable_file_keeps_no_tool_from_being_checked(shop, make):
    make(shop).path.write_bytes(b"\xe9")
    write_files(shop, {"code_tools/101 - Shout/tool.py": "def run(text: str) -> str:\n    return txt\n"})
    assert {"bad-encoding", "ruff:F821"} <= set(errors(shop))


def test_a_mistyped_key_among_the_allowed_signers_is_named(shop):
    given = allowed_signers(shop)
    sound = given.path.read_bytes()
    [result] = outcome(shop, given, sound.replace(b"AAAAC3", b"AAAAC"))
    assert result.status == 2 and "`lead@example.org ssh-ed25519" in result.stderr
    assert outcome(shop, given, sound.replace(b" ssh-", b' namespaces="git,kilnfmt"\tssh-'))[0].status == 0


def test_a_key_from_putty_is_told_how_to_be_converted(shop):
    saved = b"---- BEGIN SSH2 PUBLIC KEY ----\r\nAAAAC3\r\n---- END SSH2 PUBLIC KEY ----\r\n"
    assert "ssh-keygen -i" in outcome(shop, public_key(shop), saved)[0].stderr


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00"])
def test_a_conversation_with_an_impossible_time_is_named(shop, time):
    edit_json(conversation(shop).path, updated=time)
    assert "is damaged: `updated`" in kilnfmt(shop, "build", "--list").stderr


def test_a_damaged_entry_of_the_record_is_named(shop):
    given = origins(shop)
    damaged = given.path.read_bytes().replace(b'"source_id": "1"', b'"source_id": 0')
    assert "its entry for code_tool:1 is damaged" in outcome(shop, given, damaged)[0].stderr


def test_a_record_that_would_pass_its_limit_is_written_without_the_texts(shop, monkeypatch):
    path, whole = origins(shop).path, record.read_origins(shop)
    monkeypatch.setattr(record, "_MOST_BYTES", path.stat().st_size - 1)
    path.write_bytes(record.serialised(whole))
    assert record.read_origins(shop) == {key: origin._replace(texts={}) for key, origin in whole.items()}


def test_a_program_past_its_limit_is_not_approved(shop, monkeypatch):
    program(shop)
    monkeypatch.setattr(limits, "PROGRAM_BYTES", 100)
    result = kilnfmt(shop, "status")
    assert result.status == 1 and "the program holds more than" in result.stdout


def test_a_workflow_in_utf16_does_not_hide_the_tools_of_a_kerf_project_with_no_marker(tmp_path):
    chain = json.dumps({"tool_chain": [{"tool": "loud"}]})
    write_files(tmp_path, {"tools/loud.py": kerf_tool("loud"), "workflows/a.json": chain.encode("utf-16")})
    assert ("kerf_file", "tools/loud.py") in states(tmp_path)


def test_an_n8n_workflow_in_utf16_that_is_too_large_stays_in_sight(tmp_path, monkeypatch):
    write_files(tmp_path, {"flow.json": json.dumps(workflow(node("return query"))).encode("utf-16")})
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    assert states(tmp_path) == {("n8n_tool", None): "new"}
