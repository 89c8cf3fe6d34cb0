"""`update`: merge what a source has changed into the tools that came from it."""

import json
import random
import shutil

import pytest

from tests.support.commands import commit_all, errors, git, kilnfmt, kilnfmt_process, states
from tests.support.oracle import kiln_call
from tests.support.projects import edit_json, files_of, schema, write_files, write_project, write_tool
from tests.support.running import approve
from tests.support.team import ROOMY

SHOUT, GREET, RECORD = "code_tools/101 - Shout", "code_tools/102 - Greet", "kilnfmt-sources.json"
CODE, METADATA = f"{SHOUT}/tool.py", f"{SHOUT}/code_tool.kiln"


@pytest.fixture
def dest(shop, tmp_path):
    write_files(shop, {CODE: ROOMY, f"{SHOUT}/data.bin": b"\0one", f"{SHOUT}/notes.txt": "one\n"})
    root = write_project(tmp_path / "dest")
    assert kilnfmt(root, "migrate", shop, ".", "--tool", "greet").status == 0
    approve(root)
    return root


def change(root, old, new, path=CODE):
    content = (root / path).read_bytes()
    assert old.encode() in content
    (root / path).write_bytes(content.replace(old.encode(), new.encode()))


def fields(root, path=METADATA):
    return json.loads((root / path).read_bytes())


def edit_record(root, edit):
    record = fields(root, RECORD)
    for item in record["items"].values():
        edit(item)
    (root / RECORD).write_text(json.dumps(record))


def test_check_says_what_is_outdated_and_writes_nothing(shop, dest):
    change(dest, "BOTTOM = 1", "BOTTOM = 2")
    assert kilnfmt(dest, "update", "--check")[:2] == (0, "Nothing new in ../shop.\n")
    change(shop, "TOP = 1", "TOP = 2")
    before, result = files_of(dest), kilnfmt(dest, "update", "--check")
    assert (result.status, files_of(dest)) == (1, before) and "+TOP = 2" in result.stdout
    assert "Greet " not in result.stdout.split("warning")[0]
    assert (kilnfmt(dest, "update").status, files_of(dest)) == (2, before)
    assert (kilnfmt_process(dest, "update", answers="n\n").status, files_of(dest)) == (1, before)


@pytest.mark.parametrize("record", ["current", "of hashes alone"])
def test_both_sides_edits_are_kept_in_a_teammates_clone_and_nothing_is_approved(shop, dest, record):
    if record != "current":
        edit_record(dest, lambda item: item.update(texts={}))
    commit_all(dest)
    git(dest, "clone", "-c", "core.autocrlf=true", ".", clone := dest.with_name("clone"))
    change(clone, "BOTTOM = 1", "BOTTOM = 2")
    edit_json(clone / METADATA, timeout_seconds=5)
    change(shop, "TOP = 1", "TOP = 2")
    edit_json(shop / METADATA, tool_description="New.")
    write_files(shop, {f"{SHOUT}/added.txt": "new"})
    (shop / SHOUT / "notes.txt").unlink()
    for root in (shop, clone):
        approve(root)
    assert kilnfmt(clone, "update", "--yes").status == 0
    assert (clone / CODE).read_bytes() == ROOMY.replace("= 1", "= 2").replace("\n", "\r\n").encode()
    assert (fields(clone)["timeout_seconds"], fields(clone)["tool_description"]) == (5, "New.")
    assert sorted(files_of(clone / SHOUT)) == ["added.txt", "code_tool.kiln", "data.bin", "tool.py"]
    assert [key for key, state in states(clone).items() if state != "trusted"] == [("code_tool", "101")]
    before = files_of(clone)
    assert (kilnfmt(clone, "update", "--yes").status, files_of(clone)) == (0, before)


def test_what_the_source_has_approved_arrives_unapproved(shop, dest):
    change(shop, "TOP = 1", "TOP = 2")
    approve(shop)
    assert "Not approved there: 1 item" in kilnfmt(dest, "update", "greet", "--yes").stdout


def test_a_schema_is_merged_by_key(shop, dest):
    for root, name in ((shop, "a"), (dest, "b")):
        edit_json(root / METADATA, parameters_schema=schema(["text"], text="string", **{name: "string"}))
    assert kilnfmt(dest, "update", "--yes").status == 0
    assert fields(dest)["parameters_schema"]["properties"].keys() == {"text", "a", "b"}


@pytest.mark.parametrize(
    ("path", "old"), [(CODE, "TOP"), (METADATA, "Does Shout"), (f"{SHOUT}/data.bin", "one")]
)
def test_a_conflict_stays_one_until_it_is_resolved(shop, dest, path, old):
    change(shop, old, f"{old}_theirs", path)
    change(dest, old, f"{old}_mine", path)
    change(shop, "Hi ", "Ho ", f"{GREET}/tool.py")
    mine = (dest / path).read_bytes()
    for flags in (["--yes"], ["--yes"], ["--check"]):
        result = kilnfmt(dest, "update", *flags)
        assert result.status == 1 and f"conflict: {path}" in result.stdout
    both = b"".join(files_of(dest / SHOUT).values())
    assert (both.count(b"_mine"), both.count(b"_theirs")) == (1, 1) and "Ho " in (
        dest / GREET / "tool.py"
    ).read_text()
    (dest / path).write_bytes(mine)
    (dest / f"{path}.theirs").unlink(missing_ok=True)
    assert (kilnfmt(dest, "update", "--yes").status, (dest / path).read_bytes()) == (0, mine)


@pytest.mark.kiln
@pytest.mark.parametrize("function", ["shout", "shout_copy"])
@pytest.mark.parametrize("original", ["archived", "replaced", "deleted"])
def test_an_edit_made_by_cloning_is_followed_under_the_same_id(shop, dest, function, original):
    clone = write_tool(shop, "900", function, ROOMY.replace("upper", "title"), name="Copy of Shout")
    edit_json(shop / METADATA, is_archived=True)
    if original != "archived":
        assert kilnfmt(shop, "replace", "101", "900").status == 0
    if original == "deleted":
        shutil.rmtree(shop / SHOUT)
    change(dest, "BOTTOM = 1", "BOTTOM = 2")
    assert "source's clone 900" in kilnfmt(dest, "update", "--yes").stdout
    assert sorted(path.name for path in dest.glob("code_tools/*")) == ["101 - Shout", "102 - Greet"]
    assert (fields(dest)["name"], fields(dest)["is_archived"], errors(dest)) == ("Shout", False, [])
    assert kiln_call(dest, "102", {"text": "ab"}).output == "Hi Ab" and (dest / SHOUT / "data.bin").exists()
    change(clone, "TOP = 1", "TOP = 2", "tool.py")
    assert kilnfmt(dest, "update", "--yes").status == 0
    assert ((dest / CODE).read_text().count("= 2"), fields(dest)["tool_function_name"]) == (2, "shout")


def test_only_what_the_named_tools_need_comes_along(shop, dest):
    write_tool(dest, "104", "stranger")
    write_tool(shop, "104", "helper")
    write_tool(shop, "105", "unrelated")
    edit_json(shop / METADATA, tool_allowlist=["kiln_tool::code::104", "mcp::local::301::count"])
    change(shop, "Hi ", "Ho ", f"{GREET}/tool.py")
    assert kilnfmt(dest, "update", "shout", "--yes").status == 0
    listed = kilnfmt(dest, "list", "--format", "json").json["artifacts"]
    assert {item["name"] for item in listed} == {"Shout", "Greet", "Stranger", "Helper", "Depot"}
    assert (
        "Helper" in kilnfmt(dest, "show", "shout").stdout and "Hi " in (dest / GREET / "tool.py").read_text()
    )
    (server,) = shop.glob("external*/*/*.kiln")
    change(shop, '"depot"', '"depot2"', server)
    change(dest, '"python"', '"python3"', server.relative_to(shop))
    assert kilnfmt(dest, "update", "--yes").status == 0
    settings = fields(dest, server.relative_to(shop))["properties"]
    assert (settings["command"], settings["args"]) == ("python3", ["-m", "depot2"])


def test_a_callee_that_was_removed_here_stays_removed(shop, dest):
    kilnfmt(dest, "allow", "greet", "--undo", "shout")
    assert kilnfmt(dest, "remove", "shout", "--force").status == 0
    change(shop, "Hi ", "Ho ", f"{GREET}/tool.py")
    assert kilnfmt(dest, "update", "--yes").status == 0 and not (dest / SHOUT).exists()


@pytest.mark.parametrize("record", ["current", "of hashes alone"])
def test_a_rename_made_by_migrate_is_kept(shop, tmp_path, record):
    dest = write_project(tmp_path / "dest")
    kilnfmt(dest, "migrate", shop, ".", "--tool", "greet", "--rename", "shout=yell")
    if record != "current":
        edit_record(dest, lambda item: item.update(texts={}))
    assert kilnfmt(dest, "update", "--check").status == 0
    change(shop, "Hi ", "Ho ", f"{GREET}/tool.py")
    assert kilnfmt(dest, "update", "--yes").status == 0
    assert '"Ho " + tools.yell' in (dest / GREET / "tool.py").read_text()


def test_a_rename_in_the_source_arrives_though_the_record_has_only_hashes(shop, dest):
    edit_record(dest, lambda item: item.update(texts={}))
    edit_json(shop / METADATA, tool_function_name="yell")
    assert kilnfmt(dest, "update", "--yes").status == 0
    assert fields(dest)["tool_function_name"] == "yell"


def test_a_url_is_named_and_fetched_only_with_consent(shop, dest):
    change(shop, "TOP = 1", "TOP = 2")
    commit_all(shop)
    edit_record(dest, lambda item: item.update(source=shop.as_uri()))
    for flags in ([], ["--check"]):
        result = kilnfmt(dest, "update", *flags)
        assert (
            result.status == 2 and f"{shop.as_uri()}, which {RECORD} names, was not fetched" in result.stderr
        )
    result = kilnfmt_process(dest, "update", answers="y\ny\n")
    assert f"{shop.as_uri()}. Fetch it?" in result.stderr and "TOP = 2" in (dest / CODE).read_text()


def test_a_source_that_is_gone_or_broken_is_no_pass_and_stops_no_other(shop, dest, tmp_path):
    write_tool(tmp_path / "other", "1", "other")
    kilnfmt(dest, "migrate", tmp_path / "other", ".")
    shutil.rmtree(tmp_path / "other")
    change(shop, "TOP = 1", "TOP = 2")
    result = kilnfmt(dest, "update", "--yes")
    assert result.status == 2 and "../other is not on this machine" in result.stderr
    for path, broken in ((CODE, "def run(:"), (METADATA, "{")):
        write_files(shop, {path: broken})
        result = kilnfmt(dest, "update", "shout", "--yes")
        assert result.status == 1 and "TOP = 2" in (dest / CODE).read_text(), result.output


def test_a_tool_that_was_not_migrated_is_refused(shop):
    assert "No tool here" in kilnfmt(shop, "update", "--check").stdout
    assert "does not say where `shout`" in kilnfmt(shop, "update", "shout").stderr


def test_a_record_cannot_lead_out_of_a_tools_folder_and_damage_gives_no_crash(shop, dest):
    change(shop, "TOP = 1", "TOP = 2")
    change(dest, "BOTTOM = 1", "BOTTOM = 2")
    sound, chance = (dest / RECORD).read_text(), random.Random(3)
    for _ in range(60):
        (dest / RECORD).write_text(sound)
        junk = chance.choice([None, 1, [], {}, "", "\ud800", {"tool.py": 1}, {"code_tool.kiln": "[]"}])
        edit_record(dest, lambda item, junk=junk: item.update({chance.choice(list(item)): junk}))
        assert kilnfmt(dest, "update", "--check").status in (0, 1, 2)
    (dest / RECORD).write_text(sound)
    edit_record(dest, lambda item: item["files"].update({"../../project.kiln": ""}))
    assert "not a record" in kilnfmt(dest, "update", "--yes").stderr
