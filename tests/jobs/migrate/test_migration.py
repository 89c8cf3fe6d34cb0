import json
import shutil

import pytest

from tests.support.commands import commit_all, errors, git, kilnfmt, kilnfmt_process, states
from tests.support.kiln_view import kiln_tools
from tests.support.oracle import kiln_call
from tests.support.projects import SHOUT, edit_json, files_of, write_files, write_server, write_tool

WHISPER = "def run(text: str) -> str:\n    return text.lower()\n"


def migrate(source, dest, *arguments, status=0):
    result = kilnfmt(dest.parent, "migrate", source, dest, *arguments)
    assert result.status == status, result.output
    return result


def stamps(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*")}


def by_function(root):
    return {tool.tool_function_name: tool for tool in kiln_tools(root).values()}


@pytest.mark.kiln
def test_every_tool_arrives_byte_for_byte_with_its_server_and_files(shop, dest):
    folder = shop / "code_tools" / "102 - Greet"
    write_files(
        folder, {"snapshots/a.json": "{}", "make.sh": "", "__pycache__/tool.pyc": "", ".hidden": b"\xff"}
    )
    (folder / "make.sh").chmod(0o755)
    before = files_of(shop)
    migrate(shop, dest)
    (dest / "kilnfmt-sources.json").unlink()
    assert files_of(dest) == {
        p: data for p, data in before.items() if not p.startswith("tasks") and "__" not in p
    }
    assert (dest / "code_tools" / "102 - Greet" / "make.sh").stat().st_mode & 0o100
    assert files_of(shop) == before
    assert kiln_call(dest, "102", {"text": "a"}).output == "Hi A"


@pytest.mark.kiln
@pytest.mark.parametrize("how", [["--tool", "greet"], ["--tool", "102", "--tool", "greet"], []])
def test_a_chosen_tool_brings_what_it_calls_and_no_more(shop, dest, how):
    migrate(shop if how else shop / "code_tools" / "102 - Greet", dest, *how)
    assert sorted(kiln_tools(dest)) == ["101", "102"]
    assert not (dest / "external_tool_servers").exists()


@pytest.mark.kiln
@pytest.mark.parametrize("form", ["zip", "url"])
def test_a_zip_or_a_git_url_is_a_source_that_brings_no_approval(shop, dest, tmp_path, form):
    kilnfmt(shop, "trust", "--all", "--yes")
    commit_all(shop)
    git(shop, "archive", "--prefix=wrapped/deep/", "-o", tmp_path / "shop.zip", "HEAD")
    source = tmp_path / "shop.zip" if form == "zip" else shop.as_uri()
    assert "nothing can be moved" in migrate(source, dest, "--move", status=2).stderr
    migrate(source, dest, "--tool", "greet")
    assert sorted(kiln_tools(dest)) == ["101", "102"]
    assert set(states(dest).values()) == {"new"}


def test_a_second_run_and_a_dry_run_touch_nothing(shop, dest):
    before = stamps(shop.parent)
    assert (
        "Greet"
        in migrate(shop, dest, "--dry-run", "--move", "--tool", "shout", "--tool", "greet", status=1).stdout
    )
    assert stamps(shop.parent) == before
    migrate(shop, dest)
    before = stamps(shop.parent)
    for flags in ([], ["--update"]):
        assert "Nothing to change" in migrate(shop, dest, *flags).stdout
    assert stamps(shop.parent) == before


@pytest.mark.kiln
def test_a_taken_id_is_replaced_in_every_reference_and_a_repeat_changes_nothing(shop, dest):
    write_tool(dest, "101", "whisper", WHISPER)
    write_server(dest, "301", "Other", command="other")
    theirs = files_of(dest)
    migrate(shop, dest)
    tools, after = by_function(dest), files_of(dest)
    assert after.items() >= theirs.items()
    assert tools["greet"].tool_allowlist == [f"kiln_tool::code::{tools['shout'].id}"]
    [depot] = (dest / "external_tool_servers").glob("* - Depot")
    assert tools["stock"].tool_allowlist == [f"mcp::local::{depot.name[:12]}::count"]
    assert kiln_call(dest, "102", {"text": "a"}).output == kiln_call(shop, "102", {"text": "a"}).output
    assert errors(dest) == []
    migrate(shop, dest)
    assert files_of(dest) == after


@pytest.mark.kiln
def test_an_identical_caller_of_a_different_callee_is_not_the_same_tool(shop, dest):
    migrate(shop, dest, "--tool", "greet")
    (dest / "code_tools" / "101 - Shout" / "tool.py").write_text(WHISPER)
    steps = migrate(shop, dest, "--tool", "greet", "--format", "json").json["steps"]
    assert [step["action"] for step in steps] == ["add", "add"]
    assert kiln_call(dest, steps[0]["id"], {"text": "a"}).output == "Hi A"


@pytest.mark.kiln
def test_a_tool_copied_by_hand_gains_what_it_lacks(shop, dest):
    folder = shutil.copytree(shop / "code_tools" / "102 - Greet", dest / "code_tools" / "by hand")
    (folder / "test_tool.py").unlink()
    (folder / "tool.py").write_bytes((folder / "tool.py").read_bytes().replace(b"\n", b"\r\n"))
    assert "gains test_tool.py" in migrate(shop, dest, "--tool", "greet").stdout
    assert sorted(kiln_tools(dest)) == ["101", "102"] and (folder / "test_tool.py").exists()


@pytest.mark.kiln
def test_where_its_id_is_taken_the_same_tool_under_another_id_is_reused(shop, dest):
    write_tool(dest, "101", "whisper", WHISPER)
    write_tool(dest, "555", "shout")
    migrate(shop, dest, "--tool", "greet")
    assert kiln_tools(dest)["102"].tool_allowlist == ["kiln_tool::code::555"] and len(kiln_tools(dest)) == 3


def test_update_shows_the_diff_and_replaces_in_place(shop, dest):
    migrate(shop, dest)
    write_tool(shop, "101", "shout", WHISPER, timeout_seconds=5)
    write_files(shop / "code_tools" / "102 - Greet", {"test_tool.py": "def test_new(): ...\n"})
    shown = migrate(shop, dest, "--update").stdout
    for line in (
        "-    return text.upper()",
        "+    return text.lower()",
        '+  "timeout_seconds": 5',
        "+def test_new",
    ):
        assert line in shown
    assert files_of(dest / "code_tools") == files_of(shop / "code_tools")


@pytest.mark.kiln
@pytest.mark.parametrize(("answer", "code"), [("n\n", SHOUT), ("y\n", WHISPER)])
def test_at_a_terminal_update_asks_first(shop, dest, answer, code):
    write_tool(dest, "101", "shout")
    write_tool(shop, "101", "shout", WHISPER)
    result = kilnfmt_process(shop, "migrate", ".", dest, "--tool", "shout", "--update", answers=answer)
    assert (result.status, kiln_tools(dest)["101"].code) == (code == SHOUT, code)


@pytest.mark.kiln
def test_after_a_clash_update_replaces_the_copy_and_not_the_stranger(shop, dest):
    write_tool(dest, "101", "whisper", WHISPER)
    migrate(shop, dest)
    write_tool(shop, "101", "shout", SHOUT + "# New.\n")
    migrate(shop, dest, "--update")
    assert (by_function(dest)["whisper"].code, len(kiln_tools(dest))) == (WHISPER, 4)
    assert by_function(dest)["shout"].code.endswith("# New.\n")


def test_an_update_keeps_and_names_the_files_that_only_the_destination_has(shop, dest):
    folder = write_files(write_tool(dest, "101", "shout", WHISPER), {"notes.md": "Ours."})
    assert "pass --update" in migrate(shop, dest, "--dry-run").stdout
    assert "keeps the destination's notes.md" in migrate(shop, dest, "--update", "--yes").stdout
    assert (folder / "notes.md").exists()


def test_differing_tests_of_a_reused_tool_are_kept_and_reported(shop, dest):
    migrate(shop, dest)
    path = dest / "code_tools" / "102 - Greet" / "test_tool.py"
    path.write_text("# Ours.\n")
    assert "another test_tool.py" in migrate(shop, dest).stdout
    assert path.read_text() == "# Ours.\n"


@pytest.mark.kiln
def test_a_function_name_that_becomes_ambiguous_is_reported_and_can_be_changed(shop, dest):
    write_tool(dest, "900", "shout", WHISPER)
    before = files_of(shop)
    assert "--rename shout=shout_2" in migrate(shop, dest, "--dry-run").stdout
    for _ in range(2):
        assert "ambiguous" not in migrate(shop, dest, "--rename", "shout=shout_2").stdout
    assert sorted(by_function(dest)) == ["greet", "shout", "shout_2", "stock"] and len(kiln_tools(dest)) == 4
    assert kiln_call(dest, "102", {"text": "a"}).output == "Hi A"
    assert files_of(shop) == before


@pytest.mark.kiln
def test_what_cannot_travel_is_named_and_stays_in_the_allowlist(shop, dest):
    write_files(
        shop, {"rag_configs/8 - Docs/rag_config.kiln": '{"id": "8", "name": "Docs", "tool_name": "docs"}'}
    )
    task = {"task_id": "400", "run_config_id": "501", "description": "Helps."}
    edit_json(write_server(shop, "302", "Helper", "kiln_task") / "external_tool_server.kiln", properties=task)
    write_server(
        shop, "303", "Paid", command="paid", env_vars={"KEY": "hunter2"}, secret_env_var_keys=["KEY"]
    )
    calls = ["kiln_tool::rag::8", "kiln_task::302", "mcp::local::303::pay", "kiln_tool::code::404"]
    write_tool(shop, "104", "ask", calls=calls)
    for flags in (["--dry-run"], []):
        shown = migrate(shop, dest, "--tool", "ask", *flags).stdout
        for words in (
            "RAG config Docs",
            "task tool Helper",
            "do not travel: KEY",
            "404, which is not in the source",
        ):
            assert words in shown
    assert [(tool.id, tool.tool_allowlist) for tool in kiln_tools(dest).values()] == [("104", calls)]
    assert b"hunter2" not in b"".join(files_of(dest).values())
    assert "Nothing to change" in migrate(shop, dest, "--tool", "ask").stdout


def test_a_reference_in_the_destination_that_comes_to_life_is_reported(shop, dest):
    write_tool(dest, "900", "waiting", calls=["101"])
    assert "Waiting will now call the incoming Shout" in migrate(shop, dest).stdout


def test_only_the_very_version_that_the_source_approved_is_approved(shop, dest):
    write_tool(shop, "104", "clashing")
    write_tool(dest, "104", "stranger", WHISPER)
    kilnfmt(shop, "trust", "--all", "--yes")
    kilnfmt(shop, "untrust", "301")
    write_tool(shop, "101", "shout", WHISPER)
    migrate(shop, dest)
    trusted = {key for key, state in states(dest).items() if state == "trusted"}
    assert trusted == {("code_tool", "102"), ("tool_tests", "102"), ("code_tool", "103")}


def test_an_update_from_an_unapproved_source_loses_the_approval(shop, dest):
    migrate(shop, dest)
    kilnfmt(dest, "trust", "--all", "--yes")
    write_tool(shop, "101", "shout", WHISPER)
    migrate(shop, dest, "--update")
    assert states(dest)["code_tool", "101"] == "changed"


@pytest.mark.kiln
def test_inline_code_travels_as_it_is_and_a_tool_with_no_id_gets_one(shop, dest):
    path = write_tool(shop, "104", "odd", "not python") / "code_tool.kiln"
    path.write_text(
        json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "id"} | {"code": SHOUT})
    )
    for _ in range(2):
        migrate(shop, dest, "--tool", "odd")
    assert [tool.code for tool in kiln_tools(dest).values()] == [SHOUT]
