"""`build`, against a scripted model. The last test asks a real one, if it is told of one."""

import json
import os
import re
import sys
from pathlib import Path

import pexpect
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kilnfmt as library
from kilnfmt.core.wording import fenced
from kilnfmt.jobs.build.conversation import Draft
from kilnfmt.jobs.build.dialogue import draft_in
from tests.support.commands import KILNFMT, errors, kilnfmt, states
from tests.support.models import COUNT, COUNT_TESTS, SILENCE, Raw, answer, completion, scripted_model
from tests.support.oracle import kiln_call
from tests.support.projects import files_of, write_files, write_tool
from tests.support.running import approve

pytestmark = pytest.mark.slow

KEY = "sk-0123456789abcdefghij"
WRONG = COUNT.replace("sum(", "1 + sum(")
CALLER = 'from kiln import tools\n\n\ndef run(text: str) -> str:\n    """Shout twice."""\n'
CALLER += "    return tools.shout(text=text) * 2\n"
CALLER_TESTS = 'import tool\n\n\ndef test_it(kiln_tools):\n    kiln_tools.set("shout", "A")\n'
CALLER_TESTS += '    assert tool.run(text="a") == "AA"\n'
# Read now, as each test's own environment has none of kilnfmt's variables.
REAL_MODEL, REAL_URL = os.environ.get("KILNFMT_TEST_MODEL"), os.environ.get("KILNFMT_TEST_BASE_URL")


@pytest.fixture
def model(monkeypatch, bubblewrap):
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with scripted_model() as server:
        yield server


@pytest.fixture
def build(shop, model):
    approve(shop)

    def run(*script, flags=(), root=shop):
        model.script = list(script) or model.script
        return kilnfmt(root, "build", "Count words", *model.flags, "--yes", *flags)

    return run


def last_said(model):
    return model.requests[-1]["messages"][-1]["content"]


def stored():
    return list(Path(os.environ["KILNFMT_STATE_DIR"], "conversations").iterdir())


def test_a_reply_may_come_in_parts(build, shop):
    text = answer()
    parts = [{"type": "text", "text": half} for half in (text[:50], text[50:])]
    assert build(completion([{"type": "thinking", "thinking": "Hm."}, *parts])).status == 0
    assert library.open_project(shop).find("word_count").code == COUNT


def test_a_draft_that_passes_is_saved_and_is_not_approved(build, shop, model):
    result = build()
    assert result.status == 0, result.output
    assert result.stdout.index(f"sent to scripted at {model.url}") < result.stdout.index("Asking the model")
    assert all(
        part in result.stdout for part in ("def run(", '"least"', "capabilities", "It is not approved")
    )
    tool = library.open_project(shop).find("word_count")
    assert (tool.code, (tool.folder / "test_tool.py").read_text()) == (COUNT, COUNT_TESTS)
    assert (tool.tool_description, tool.parameters_schema["required"]) == (
        "Count the words of a text.",
        ["text"],
    )
    assert {state for (_, id), state in states(shop).items() if id == tool.id} == {"new"}
    assert errors(tool.folder, tool.folder) == [] and "tools" not in model.requests[0]
    assert re.search(r"complete .* Count words", kilnfmt(shop, "build", "--list").stdout)


@pytest.mark.kiln
def test_kiln_runs_what_was_built_under_the_name_that_was_asked_for(build, shop):
    own_name = (text.replace("run(", "count_words(") for text in (COUNT, COUNT_TESTS))
    assert build(answer(*own_name), flags=["--name", "tally"]).status == 0
    assert (
        kiln_call(shop, library.open_project(shop).find("tally").id, {"text": "a bc", "least": 2}).output
        == "1"
    )


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (answer(WRONG), "assert 3 == 2"),
        (answer(COUNT.replace("text.split", "txt.split")), "txt"),
        (answer(COUNT.replace("least for", "nope for").replace("())", "())  # noqa # type: ignore")), "nope"),
        (answer("def run(:\n"), "tool.py:1"),
        (answer("def run(text):\n    return 2\n"), "`text` has no annotation"),
        (answer("class Tool:\n    def run(self): ...\n"), "no function `run`"),
        (answer(tests=""), "no block of Python with tests of it"),
        (answer(tests="def test_nothing():\n    assert True\n"), "`import tool`"),
        (
            answer(
                tests=f"import pytest\n{COUNT_TESTS}".replace("    assert", "    pytest.skip()\n    assert")
            ),
            "no test has run",
        ),
        (answer(tests=f"import os\n{COUNT_TESTS}os._exit(0)\n"), "exited without"),
        (answer(CALLER.replace("shout", "absent"), CALLER_TESTS), "`absent` is not among"),
        (completion(answer(), "length"), "cut off"),
        ("Which words do you mean?", "Decide for yourself"),
        (completion(None), "two blocks"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_fails_goes_back_to_the_model_and_nothing_is_written(build, shop, model, reply, told):
    before = files_of(shop)
    result = build(reply, "No.", flags=["--rounds", "2"])
    assert (result.status, len(model.requests), files_of(shop)) == (1, 2, before)
    assert told in last_said(model) and "build --resume" in result.stdout


def test_a_conversation_that_never_passed_can_be_resumed_from_anywhere(build, shop, model, tmp_path):
    assert build(answer(WRONG)).status == 1 and len(model.requests) == 5
    id = re.match(r"(\w+) +in progress", kilnfmt(shop, "build", "--list").stdout)[1]
    [path] = stored()
    assert (json.loads(path.read_bytes())["version"], path.stat().st_mode & 0o777) == (1, 0o600)
    model.script = [answer(tests="")]
    assert kilnfmt(tmp_path, "build", "--resume", id, "Add nothing", "--yes").status == 0
    messages = model.requests[-1]["messages"]
    assert [message["role"] for message in messages] == ["system", *["user", "assistant"] * 5, "user"]
    assert messages[1]["content"].endswith("Count words") and last_said(model).endswith("Add nothing")
    assert library.open_project(shop).find("word_count").code == COUNT
    again = kilnfmt(shop, "build", "--resume", id, "--yes")
    assert again.status == 2 and "is complete" in again.stderr


def test_a_draft_runs_only_in_the_sandbox(build, model, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    escapes = f"""import os, contextlib, urllib.request
with contextlib.suppress(OSError):
    open({str(tmp_path / "escaped")!r}, "w").close()
with contextlib.suppress(OSError):
    urllib.request.urlopen({model.url!r}, timeout=5)
assert "OPENAI_API_KEY" not in os.environ
"""
    assert build(answer(tests=COUNT_TESTS + escapes)).status == 0
    assert (model.visits, (tmp_path / "escaped").exists()) == (0, False)


def test_with_no_sandbox_nothing_is_sent(build, model, monkeypatch):
    monkeypatch.setenv("KILNFMT_SANDBOX", "none")
    assert (build().status, model.requests) == (2, [])


def test_the_network_needs_more_than_yes(build, shop, model):
    code = 'import urllib.request\n\n\ndef run() -> str:\n    """Fetch."""\n'
    code += f"    return urllib.request.urlopen({model.url!r}, timeout=5).read().decode()\n"
    reply = answer(code, 'import tool\n\n\ndef test_it():\n    assert tool.run() == "seen"\n')
    result = build(reply, flags=["--rounds", "2"])
    assert (result.status, model.visits) == (1, 0) and "--network" in result.stdout
    assert "has not allowed it to use the network (127.0.0.1" in last_said(model)
    resumed = kilnfmt(shop, "build", "--resume", stored()[0].stem, "--yes", "--network")
    assert (resumed.status, model.visits, len(model.requests)) == (0, 1, 2)


def test_an_allowlist_entry_needs_more_than_yes(build, shop, model):
    assert build(answer(CALLER, CALLER_TESTS), flags=["--rounds", "1"]).status == 1
    assert build(flags=["--allow", "shuot"]).stderr.count("did you mean `shout`") == 1
    assert build(flags=["--allow", "shout", "--allow", "greet"]).status == 0
    assert library.open_project(shop).find("word_count").tool_allowlist == ["kiln_tool::code::101"]


def test_the_model_is_told_of_approved_tools_and_gets_no_code(build, shop, model):
    write_tool(shop, "104", "fresh", tool_description="planted")
    build("No.", flags=["--rounds", "1"])
    told = model.requests[0]["messages"][0]["content"]
    assert "- shout: Does Shout. Takes text: string (required)" in told and "- llm:" in told
    assert not any(word in told for word in ("fresh", "planted", "text.upper"))


def test_a_name_that_is_taken(build, shop, model):
    assert (build(flags=["--name", "shout"]).status, model.requests) == (2, [])
    assert "called `shout_2`" in build(answer(name="shout")).stdout
    assert "called `count_words`" in build(answer(name=None)).stdout


def test_a_basetool_is_saved_where_there_is_no_project(build, model, tmp_path):
    (root := tmp_path / "host").mkdir()
    assert (
        build(answer(CALLER, CALLER_TESTS), answer(), flags=["--format", "basetool"], root=root).status == 0
    )
    assert (
        "`shout` is not among" in last_said(model)
        and "BaseTool" in model.requests[0]["messages"][0]["content"]
    )
    assert (sorted(files_of(root)), states(root)) == (
        ["word_count.py", "word_count.toml"],
        {("basetool", "word_count.py"): "new"},
    )
    assert kilnfmt(root, "run", "custom_word_count", "--args", '{"text": "a b"}', "--sandbox").stdout == "2\n"


def test_the_key_is_sent_and_is_neither_stored_nor_shown(build, shop, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/")
    model.script = [f"Is {KEY} yours?", Raw(401, json.dumps({"error": {"message": f"Bad key {KEY}"}}))]
    result = kilnfmt(shop, "build", f"Use {KEY}", *model.flags, "--yes")
    assert result.status == 2 and "OPENAI_API_KEY" in result.stderr and "build --resume" in result.stdout
    assert set(model.keys) == {f"Bearer {KEY}"} and KEY not in result.output + stored()[0].read_text()


@pytest.fixture
def credentials(model, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Api-Key: {KEY}\nAuthorization: Bearer {KEY}")


@pytest.mark.parametrize("own", ["", "http://127.0.0.1:1/v1", "https://127.0.0.1:{}/v1", "http://["])
def test_another_server_gets_no_credentials(build, model, credentials, monkeypatch, own):
    monkeypatch.setenv("OPENAI_BASE_URL", own.format(model.server_port))
    result = build(Raw(401))
    assert model.keys == ["Bearer none"] and KEY not in model.heard
    assert "the key in" not in result.output and f"OPENAI_BASE_URL to {model.url}" in result.stderr


def test_neither_a_redirect_nor_a_resumed_conversation_carries_them_off(
    build, shop, model, credentials, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    with scripted_model() as other:
        other.script = [Raw(404)]
        build(Raw(307, location=f"{other.url}/chat/completions"))
        kilnfmt(shop, "build", "--resume", stored()[0].stem, "--yes", *other.flags)
    assert KEY in model.heard and len(other.requests) == 2 and KEY not in other.heard
    monkeypatch.delenv("OPENAI_BASE_URL")
    model.script, model.heard = [Raw(404)], ""
    kilnfmt(shop, "build", "--resume", stored()[0].stem, "--yes", *model.flags)
    assert model.heard and KEY not in model.heard


def test_rate_limits_errors_and_timeouts_are_tried_again(build, model):
    assert build(Raw(429), Raw(503), SILENCE, answer(), flags=["--request-timeout", "2"]).status == 0
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    ("step", "requests", "cause"),
    [
        (Raw(429), 5, "check your quota"),
        (Raw(404), 1, "check --model"),
        (Raw(200, "<html>", "text/html"), 1, "not a chat completion"),
        (Raw(200, "{"), 1, "not a chat completion"),
        (Raw(200, '{"choices": []}'), 1, "not a chat completion"),
        (completion(["a"]), 1, "not a chat completion"),
        (Raw(200, '{"error": {"message": "too busy"}}'), 1, "with an error: too busy"),
        (Raw(200, '{"choices": [{"error": "cut off"}]}'), 1, "with an error: cut off"),
        (completion([{"type": "refusal", "refusal": "Never."}]), 1, "has declined: Never."),
        (completion(None, refusal="I will not."), 1, "has declined: I will not."),
        (completion(answer(), "content_filter"), 1, "content filter"),
    ],
)
def test_a_server_that_fails_is_named(build, model, step, requests, cause):
    result = build(step)
    assert (result.status, len(model.requests)) == (2, requests) and cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Count", "--model", "m", "--yes"], "no provider is chosen"),
        (["Count", "--base-url", "URL", "--yes"], "no model is chosen"),
        ([" ", "--model", "m", "--base-url", "URL", "--yes"], "give a DESCRIPTION"),
        (["Count", "--model", "m", "--base-url", "URL"], "pass --yes"),
        (["Count", "--model", "m", "--base-url", "localhost:1", "--yes"], "not a web address"),
        (["Count", "--model", "m", "--base-url", "URL?key=1", "--yes"], "would be stored"),
        (["--resume", "../../x"], "no conversation has the id"),
    ],
)
def test_bad_usage_sends_nothing(shop, model, arguments, cause):
    result = kilnfmt(shop, "build", *(word.replace("URL", model.url) for word in arguments))
    assert (result.status, model.requests) == (2, []) and cause in result.stderr


def test_a_damaged_or_newer_conversation_is_named_and_hides_no_other(build, shop):
    build("No.", flags=["--rounds", "1"])
    [path] = stored()
    others = {"aaaaaaaa.json": "{", "bbbbbbbb.json": '{"version": 2}', "cccccccc.json": '{"version": 1}'}
    write_files(path.parent, others)
    result = kilnfmt(shop, "build", "--list")
    assert path.stem in result.stdout and all(name in result.stderr for name in others)
    assert "a newer kilnfmt" in kilnfmt(shop, "build", "--resume", "bbbbbbbb").stderr


def test_what_the_model_writes_stays_text(build):
    code = COUNT.replace("Count the", "\x1b[2JCount the")
    result = build(
        "\x1b]0;title\x07",
        answer(code, COUNT_TESTS + "print(chr(27))\nassert 0, chr(27)\n"),
        flags=["--rounds", "2"],
    )
    assert result.status == 1 and "\x1b" not in result.output


def test_at_a_terminal_the_user_answers_edits_asks_consents_saves_and_approves(shop, model, tmp_path):
    approve(shop)
    model.script = ["Words or letters?", answer(), answer(CALLER, CALLER_TESTS)]
    editor = f"{sys.executable} -c \"import sys; open(sys.argv[1], 'a').write('MINE = 1')\""
    command = [*KILNFMT[1:], "build", "Count words", *model.flags]
    env = os.environ | {"VISUAL": editor, "PAGER": "cat"}
    child = pexpect.spawn(KILNFMT[0], command, cwd=shop, env=env, encoding="utf-8", timeout=120)
    for prompt, typed, requests in [
        ("Send it", "y", 0),
        ("Your answer", "Words", 1),
        ("What now", "e", 2),
        ("(?s)MINE = 1.*What now", "c", 2),
        ("What should change", "Shout instead", 2),
        ("May this draft call `shout`", "y", 3),
        ("What now", "s", 3),
        ("Approve 2 items", "y", 3),
    ]:
        child.expect(prompt)
        assert len(model.requests) == requests
        child.sendline(typed)
    child.expect(pexpect.EOF)
    child.close()
    assert child.exitstatus == 0 and set(states(shop).values()) == {"trusted"}
    assert model.requests[1]["messages"][-1]["content"] == "Words"
    assert "MINE = 1" in last_said(model) and last_said(model).endswith("Shout instead")
    assert kilnfmt(shop, "run", "word_count", "--args", '{"text": "a"}').stdout == "AA\n"


def test_a_draft_that_fails_cannot_be_saved_and_a_bad_save_in_the_editor_loses_nothing(shop, model):
    class Stubborn(library.BuildUser):
        steps = iter(["edit", "edit", "save"])
        saves = iter([b"\xff\xfe\xfd", b"\xef\xbb\xbf" + WRONG.replace("\n", "\r\n").encode()])

        def decides(self, trial):
            return next(self.steps), ""

        def edits(self, paths):
            assert paths[0].read_text() == COUNT
            paths[0].write_bytes(next(self.saves))

    built = library.build_tool(shop, "Count", model="m", base_url=model.url, user=Stubborn())
    assert (built.outcome, built.trial.code, built.conversation.state) == (None, WRONG, "in progress")


@pytest.mark.parametrize(
    "reply",
    [
        answer().replace("\n", "\r\n"),
        answer().replace("```python", "```"),
        answer().replace("```python", "~~~Python tool.py").replace("```", "~~~"),
        answer(COUNT_TESTS, COUNT),
        answer(WRONG) + "Or rather:\n" + answer(),
        f"<think>\n```python\n{WRONG}</think>{answer()}",
        answer().replace("Name: word_count", "**Name:** `word_count`"),
        answer() + "Use it so:\n```python\nimport tool\nprint(tool.run('a'))\n```\n```sh\npytest\n```",
        "1. Like this:\n" + "".join(f"   {line}".rstrip(" ") for line in answer().splitlines(True)),
    ],
    ids=range(9),
)
def test_a_draft_is_found_however_a_model_lays_it_out(reply):
    assert draft_in(reply, Draft()) == Draft(code=COUNT, tests=COUNT_TESTS, name="word_count")


@given(st.text("`~ \n#<>ab", max_size=30))
def test_any_code_comes_back_from_its_fence(text):
    code = f"def run():\n{text}\n"
    assert draft_in(fenced(code, "python"), Draft()).code == code


@pytest.mark.skipif(not (REAL_MODEL and REAL_URL), reason="set KILNFMT_TEST_MODEL and KILNFMT_TEST_BASE_URL")
def test_with_a_real_model_a_tool_is_saved_only_if_it_passes(shop, bubblewrap):
    before = files_of(shop)
    built = library.build_tool(
        shop, "Count the words of a text.", model=REAL_MODEL, base_url=REAL_URL, rounds=3
    )
    assert built.conversation.messages[1].role == "assistant"
    assert (
        (files_of(shop) != before) == bool(built.trial and built.trial.passed) == (built.outcome is not None)
    )
    assert "trusted" not in states(shop).values()
    if built.outcome:
        assert kilnfmt(shop, "test", built.outcome.id, "--sandbox").status == 0
