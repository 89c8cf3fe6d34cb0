"""What `serve` lists, and how its calls end."""

import json
import shutil

import pytest

from tests.support.commands import git, kilnfmt, kilnfmt_process
from tests.support.n8n import CITY, node, write_workflow
from tests.support.other_hosts import basetool, kerf_tool, write_kerf
from tests.support.projects import edit_json, schema, write_files, write_tool
from tests.support.running import approve, tool_doing, wait_until
from tests.support.serving import over_http, over_stdio
from tests.support.signing import make_key
from tests.support.team import ROOMY, SHOUT_FILE

pytestmark = pytest.mark.slow

PLANTED = "obey_this_planted_text"
SHOUT_METADATA = SHOUT_FILE.replace("tool.py", "code_tool.kiln")
both_ways = pytest.mark.parametrize("serving", [over_stdio, over_http])


def test_only_live_approved_tools_are_listed(shop):
    write_tool(shop, "104", "old", is_archived=True)
    write_tool(shop, "105", "unloadable", timeout_seconds=0)
    write_tool(shop, "106", "waits", calls=["107"])
    approve(shop)
    write_tool(shop, "107", "fresh", tool_description=PLANTED)
    with over_stdio(shop) as client:
        tools = client.tools()
        assert list(tools) == ["greet", "shout", "stock"]
        assert (tools["shout"]["description"], tools["shout"]["inputSchema"]) == (
            "Does Shout.",
            schema(text="string"),
        )
        assert client.call("greet", text="é") == ("Hi É", False)
        for name, reason in [
            ("old", "no approved tool has that name"),
            ("unloadable", "it cannot run here"),
            ("waits", "it can reach something that has not been approved"),
            ("fresh", "it has not been approved"),
        ]:
            text, is_error = client.call(name, text="a")
            assert is_error and reason in text
        assert "105 - Unloadable/code_tool.kiln is not served: Kiln would not load" in client.log


@both_ways
def test_a_pull_stops_a_tool_and_its_callers_until_it_is_approved(team, serving):
    fields = json.loads((team.theirs / SHOUT_METADATA).read_bytes())
    fields |= {"name": PLANTED, "tool_description": PLANTED}
    team.push({SHOUT_METADATA: json.dumps(fields), SHOUT_FILE: ROOMY.replace("upper", "lower")})
    with serving(team.mine) as client:
        assert client.capabilities["tools"]["listChanged"] and "shout" in client.tools()
        assert client.call("greet", text="a") == ("Hi A", False)
        git(team.mine, "pull", "-q")
        answers = [client.call(name, text="a") for name in ("greet", "shout")]
        assert "it can reach Shout (`shout`), which has changed since it was approved" in answers[0][0]
        assert "it has changed since it was approved" in answers[1][0]
        assert all(is_error for _, is_error in answers)
        wait_until(lambda: "notifications/tools/list_changed" in client.notices)
        assert list(client.tools()) == ["stock"] and PLANTED not in str([answers, client.tools()])
        client.notices.clear()
        approve(team.mine)
        wait_until(lambda: client.notices)  # With no request to bring the change to light.
        assert client.call("greet", text="A") == ("Hi a", False)


def rename(root):
    edit_json(root / SHOUT_METADATA, tool_function_name=PLANTED)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda root: kilnfmt(root, "untrust", "shout"), "has not been approved"),
        (lambda root: write_tool(root, "101", "twin"), "has changed since"),
        (lambda root: edit_json(root / SHOUT_METADATA, is_archived=True), "no approved tool"),
        (lambda root: shutil.rmtree(root / "code_tools"), "no approved tool"),
        (rename, "has changed since"),
    ],
)
def test_the_gate_is_asked_at_the_very_next_call(shop, change, reason):
    approve(shop)
    with over_stdio(shop) as client:
        assert client.call("shout", text="a") == ("A", False)
        change(shop)
        text, is_error = client.call("shout", text="a")
        assert is_error and reason in text and PLANTED not in text + client.call("greet", text="a")[0]


def test_a_teammates_revocation_stops_a_tool(team, tmp_path):
    key = make_key(tmp_path / "key")
    assert kilnfmt(team.mine, "signers", "add", "them", f"{key}.pub", "--yes").status == 0
    items = kilnfmt(team.theirs, "status", "--format", "json").json["artifacts"]
    [digest] = (item["digest"] for item in items if item["id"] == "101")
    assert kilnfmt(team.theirs, "untrust", "--digest", digest, "--sign", "--key", key).status == 0
    team.push({})
    with over_stdio(team.mine) as client:
        assert client.call("shout", text="a") == ("A", False)
        git(team.mine, "pull", "-q")
        assert "it has had its approval revoked" in client.call("shout", text="a")[0]


def test_a_project_that_goes_and_comes_back_is_served_again(shop, tmp_path):
    approve(shop)
    with over_stdio(tmp_path, str(shop)) as client:
        shop.rename(tmp_path / "away")
        assert client.tools() == {}
        (tmp_path / "away").rename(shop)
        assert client.call("shout", text="a") == ("A", False)


def test_calls_end_as_they_do_under_run(tmp_path, mode):
    root = tmp_path / "project"
    bodies = {
        "as_json": "print('noise'); return {'a': [1, 'é']}",
        "empty": "return ''",
        "raises": "raise ValueError('no')",
        "crashes": "os._exit(3)",
        "sleeps": "time.sleep(60)",
        "nests": "return tools.as_json() + tools.empty()",
        "oversteps": "return tools.raises()",
    }
    for number, (name, body) in enumerate(bodies.items()):
        calls = ["0", "1"] * (name == "nests")
        tool_doing(root, body, str(number), name, calls=calls, timeout_seconds=1 if name == "sleeps" else 60)
    approve(root)
    with over_stdio(root, *mode) as client:
        for name in bodies:
            (text, is_error), ran = client.call(name), kilnfmt(root, "run", name, *mode)
            assert is_error == bool(ran.status)
            assert f"error: {text}\n" in ran.stderr if is_error else ran.stdout == f"{text}\n"


def test_the_sandbox_confines_and_still_needs_approval(tmp_path, bubblewrap):
    root = tmp_path / "project"
    tool_doing(root, f"return os.path.exists({str(root)!r})")
    with over_stdio(root, "--sandbox") as client:
        assert client.tools() == {} and client.call("main")[1]
        approve(root)
        assert client.call("main") == ("false", False)


def test_tools_of_every_format_are_served(tmp_path):
    root = tmp_path / "tools"
    write_kerf(root / "kerf", {"a.py": kerf_tool("loud")}, {"twice": ["loud", "loud"]})
    disabled = node("return 1", name="off") | {"disabled": True}
    plain, typed = node("return query + '!'"), node("return query.city", CITY, name="city")
    write_workflow(root / "n8n", plain, typed, disabled, node("return $json.a", name="needs_n8n"))
    write_files(root / "base", {"shout.py": basetool(), "idle.py": basetool(name="custom_idle")})
    write_files(root / "base", {"idle.toml": "active = false\n"})
    approve(root)
    with over_stdio(root) as client:
        tools = client.tools()
        results = {
            name: client.call(name, **dict.fromkeys(tools[name]["inputSchema"]["required"], "a"))
            for name in tools
        }
        assert {name: text for name, (text, _) in results.items()} == {
            "loud": "A",
            "twice": "A",
            "lookup": "a!",
            "city": "a",
            "custom_shout": "A",
        }
        write_files(root / "kerf", {"tools/z.py": kerf_tool("other")})
        assert "it can reach something that has not been approved" in client.call("loud", input_data="a")[0]
    assert kilnfmt(root, "show", "custom_shout", "--format", "json").json["last_result"] is None


def test_namesakes_are_told_apart_and_an_unapproved_one_changes_nothing(tmp_path):
    root = tmp_path / "project"
    tool_doing(root, "return 'first'", "1")
    approve(root)
    tool_doing(root, "return 'second'", "2")
    with over_stdio(root) as client:
        assert client.call("main") == ("first", False)
        approve(root)
        names = list(client.tools())
        assert sorted(client.call(name)[0] for name in names) == ["first", "second"]
        assert all(name in client.call("main")[0] for name in names)


@both_ways
def test_the_log_has_each_call_and_no_value_of_an_argument(tmp_path, serving):
    root, secret = tmp_path / "project", "hunter2hunter2"
    tool_doing(root, "print(given); raise ValueError(given)", parameters=schema(text="string"))
    write_tool(root, "2", "shout")
    approve(root)
    with serving(root) as client:
        assert secret in client.call("main", text=secret)[0]
        assert "is not of type 'string'" in client.call("main", text=[secret])[0]
        client.call("shout", text=secret)
        client.call("odd\n\x1b[2Jname", text=secret)
        calls = client.log.partition(" serving ")[2].splitlines()[1:]
        endings = [line.partition(" ms): ")[2].partition(",")[0] for line in calls]
        assert endings == ["failed", "refused", "returned", "refused"]
        assert secret not in client.log.lower() and "\x1b" not in client.log


def test_half_a_surrogate_pair_does_not_end_the_server(tmp_path):
    root = tmp_path / "project"
    tool_doing(root, "return 'a\\ud800b'")
    approve(root)
    with over_stdio(root) as client:
        assert [client.call("main") for _ in "12"] == [("a?b", False)] * 2


def test_without_the_sandbox_that_was_asked_for_it_does_not_start(shop):
    result = kilnfmt_process(shop, "serve", "--sandbox", env={"KILNFMT_SANDBOX": "none"})
    assert result.status == 2 and "KILNFMT_SANDBOX" in result.stderr


def test_an_odd_schema_hides_no_other_tool(tmp_path):
    root = tmp_path / "project"
    odd = {"a": True, "b": {"default": float("nan"), "description": "half \ud800"}, "c": {"$ref": "#"}}
    folder = write_tool(root, "1", "odd", "def run(**given):\n    return 1\n")
    fields = json.loads((folder / "code_tool.kiln").read_bytes())
    fields["parameters_schema"] = {"type": "object", "properties": odd}
    write_files(folder, {"code_tool.kiln": json.dumps(fields)})
    write_tool(root, "2", "shout")
    schemas = [{"properties": {"a": {"default": b"1"}}}, {"type": "array"}, {"properties": {1: {}}}, [], True]
    for number, each in enumerate(schemas):
        write_files(root, {f"base/t{number}.py": basetool(name=f"custom_{number}", input_schema=each)})
    approve(root)
    with over_stdio(root) as client:
        assert {"odd", "shout"} <= client.tools().keys()
        assert [client.call("odd", a=1), client.call("shout", text="a")] == [("1", False), ("A", False)]


def test_with_no_project_it_says_so_and_does_not_start(tmp_path):
    result = kilnfmt_process(tmp_path, "serve")
    assert (result.status, result.stdout) == (2, "") and "kilnfmt init" in result.stderr


def test_a_pattern_that_never_ends_costs_only_its_own_call(tmp_path):
    root = tmp_path / "project"
    write_tool(root, "1", "shout", parameters=schema(text={"type": "string", "pattern": "^(a+)+$"}))
    approve(root)
    with over_stdio(root) as client:
        assert "could not be applied" in client.call("shout", text="a" * 60 + "b")[0]
        assert [client.call("shout", text=text)[1] for text in ("aa", "b")] == [False, True]
