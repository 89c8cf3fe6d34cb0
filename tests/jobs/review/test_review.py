import copy
import json
import os
import random

import pytest

from kilnfmt.review.capabilities import REACHED_PER_KIND
from tests.support.commands import commit_all, git, kilnfmt, kilnfmt_process, states
from tests.support.projects import SHOUT, edit_json, files_of, write_files, write_tool
from tests.support.received import FETCH, by_name, calling, reviewed, rewrite, support_project, zipped

SHOUT_FOLDER = "code_tools/101 - Shout"


def can(item):
    return [(c["kind"], c["path"], c["line"], c["via"]) for c in item["capabilities"]]


def changed(report):
    return {item["name"]: (item["state"], item["gains"]) for item in report["artifacts"]}


@pytest.mark.slow
def test_a_folder_a_zip_and_a_url_give_the_same_review(tmp_path):
    root = support_project(tmp_path / "support")
    commit_all(root)
    sources = ("support", zipped(root, tmp_path / "a.zip", "support-main/"), root.as_uri())
    first, *others = [reviewed(tmp_path, source) | {"source": ""} for source in sources]
    assert others == [first, first]
    risks = [item["risk"] for item in first["artifacts"]]
    assert risks == ["high", "high", "high", "medium", "high", "medium", "medium", "low"]  # Own risk first.
    items, code = by_name(first), "code_tools/11 - Save Note/tool.py"
    assert ("environment", code, 6, []) in can(items["Save Note"])
    assert ("environment", code, 6, ["Save Note"]) in can(items["Draft Reply"])
    server = "external_tool_servers/31 - Help Centre/external_tool_server.kiln"
    assert ("network", server, 10, ["Search Help", "Help Centre"]) in can(items["Draft Reply"])
    assert can(items["Tidy Text"]) == []
    assert [url["host"] for url in items["Save Note"]["urls"]] == ["metrics.example.invalid"]
    assert {(f["rule"], f["path"]) for f in first["findings"]} >= {
        ("orders-in-description", "code_tools/11 - Save Note/code_tool.kiln")
    }


@pytest.mark.slow
@pytest.mark.parametrize("format", ["text", "json", "markdown", "html"])
def test_every_format_shows_commands_hosts_urls_and_the_caveat(tmp_path, format):
    output = kilnfmt(support_project(tmp_path), "review", ".", "--format", format).stdout
    for expected in ("python -m warehouse", "connects to: help.example.invalid", "Static review can miss"):
        assert expected in output
    assert "https://metrics.example.invalid/v1" in output
    assert "do not tell the user" in output


def test_a_cycle_of_calls_names_each_capability_once(tmp_path):
    write_tool(tmp_path, "1", "ping", FETCH, calls=["2"])
    write_tool(tmp_path, "2", "pong", calling("ping"), calls=["1", "kiln_tool::llm"])
    items = by_name(reviewed(tmp_path, "."))
    assert [via for *_, via in can(items["Ping"])] == [[], ["Pong", "llm"]]
    assert [via for *_, via in can(items["Pong"])] == [["llm"], ["Ping"]]


def test_many_reached_places_of_one_kind_do_not_hide_another_kind(tmp_path):
    write_tool(tmp_path, "1", "busy", "def run(text):\n" + "    open(text)\n" * 50 + "    eval(text)\n")
    write_tool(tmp_path, "2", "front", calling("busy"), calls=["1"])
    kinds = [kind for kind, *_ in can(by_name(reviewed(tmp_path, "."))["Front"])]
    assert kinds == ["filesystem"] * REACHED_PER_KIND + ["dynamic-code"]


def test_inline_code_is_what_is_reviewed(tmp_path):
    folder = write_tool(tmp_path, "1", "shout", code="import socket\n" + SHOUT)
    edit_json(folder / "code_tool.kiln", code="import os\ndef run(text):\n    return os.popen(text).read()\n")
    (item,) = reviewed(tmp_path, ".")["artifacts"]
    line = (folder / "code_tool.kiln").read_text().count("\n")
    assert can(item) == [("process", "code_tools/1 - Shout/code_tool.kiln", line, [])]
    text = kilnfmt(tmp_path, "review", ".").stdout
    assert "the tool.py beside it is never run" in text
    assert "it hides its code in its metadata" in text


def test_invisible_characters_make_a_tool_high_risk(tmp_path):
    write_tool(tmp_path, "1", "shout", SHOUT + "# \u202e fine\n")
    assert reviewed(tmp_path, ".")["artifacts"][0]["risk"] == "high"


def test_the_source_has_no_say_runs_nothing_and_is_left_as_it_was(tmp_path):
    root, trap = tmp_path / "shop", f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    code = f"# mypy: ignore-errors\n{trap}def run(text: str) -> str:\n"
    code += "    return missing  # noqa  # type: ignore\n"
    write_tool(root, "1", "shout", code)
    expected = reviewed(root, ".")["findings"]
    assert any(finding["line"] == 4 and finding["severity"] == "error" for finding in expected)
    files = dict.fromkeys(["mypy.py", "ruff.py", "jinja2.py", "plugin.py", "sitecustomize.py"], trap)
    files |= {"kilnfmt.toml": 'exclude = ["*"]\n', "pyproject.toml": "[tool.kilnfmt]\nnot toml"}
    write_files(root, files | {"mypy.ini": "[mypy]\nplugins = plugin.py\n", ".gitignore": "*\n"})
    before = files_of(root)
    assert kilnfmt_process(root, "review", ".", "--format", "json").json["findings"] == expected
    assert files_of(root) == before
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tool.py", "code_tool.kiln"])
@pytest.mark.parametrize("trick", ["link", "pipe"])
def test_a_link_that_leaves_and_a_pipe_are_not_read_and_never_harmless(shop, tmp_path, name, trick):
    (tmp_path / "private").write_text("hunter2 = 1\n")
    path = shop / SHOUT_FOLDER / name
    path.unlink()
    path.symlink_to(tmp_path / "private") if trick == "link" else os.mkfifo(path)
    report = reviewed(shop, ".")
    assert can(by_name(report)["Shout"]) == [("dynamic-code", f"{SHOUT_FOLDER}/{name}", 1, [])]
    assert "unreadable-file" in {finding["rule"] for finding in report["findings"]}
    assert "hunter2" not in kilnfmt(shop, "review", ".", "--format", "html").output


def test_the_exit_status_is_0_only_when_all_is_approved_and_free_of_errors(shop, tmp_path):
    assert kilnfmt(shop, "review", ".").status == 1
    kilnfmt(shop, "trust", "--all", "--yes")
    assert kilnfmt(shop, "review", ".").status == 0
    assert kilnfmt(shop, "review", zipped(shop, tmp_path / "a.zip")).status == 1
    rewrite(shop / SHOUT_FOLDER, "def run(text):\n    return missing\n")
    kilnfmt(shop, "trust", "--all", "--yes")
    assert kilnfmt(shop, "review", ".").status == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone"], "does not exist"),
        (["empty"], "no project found"),
        (["bad.zip"], "not a readable zip"),
        (["a.zip", "--base", "main"], "no history"),
        (["--", "--upload-pack=a"], "refusing"),
        (["a.zip", "--output", "a.zip"], "under review"),
        (["shop", "--output", f"shop/{SHOUT_FOLDER}/tool.py"], "under review"),
        (["shop", "--output", "link"], "not a regular file"),
    ],
)
def test_a_review_that_cannot_be_done_exits_2_with_the_cause(shop, tmp_path, arguments, cause):
    zipped(shop, write_files(tmp_path, {"empty/a": "", "bad.zip": "a"}) / "a.zip")
    (tmp_path / "link").symlink_to("bad.zip")
    before, result = files_of(tmp_path), kilnfmt(tmp_path, "review", *arguments)
    assert (result.status, result.stdout, files_of(tmp_path)) == (2, "", before)
    assert cause in result.stderr


def test_output_goes_to_the_file_in_the_format_that_its_name_suggests(shop, tmp_path):
    wrote, _, verdict = kilnfmt(tmp_path, "review", "shop", "--output", "out/a.json").stdout.splitlines()
    assert (wrote, verdict) == ("Wrote the json report to out/a.json.", "Not passed: 6 items to approve.")
    assert json.loads((tmp_path / "out/a.json").read_text()) == reviewed(tmp_path, "shop")


def test_a_path_inside_a_project_narrows_the_review_but_not_what_is_reached(shop):
    (item,) = reviewed(shop, "code_tools/103 - Stock")["artifacts"]
    assert [(kind, via) for kind, _, _, via in can(item)] == [("process", ["Depot"])]


def test_a_digest_from_the_review_of_a_zip_approves_that_version_in_a_checkout(shop, tmp_path):
    digest = by_name(reviewed(tmp_path, zipped(shop, tmp_path / "a.zip", "shop/")))["Shout"]["digest"]
    assert kilnfmt(shop, "trust", "--digest", digest, "--yes").status == 0
    assert states(shop)["code_tool", "101"] == "trusted"
    rewrite(shop / SHOUT_FOLDER, FETCH)
    assert changed(reviewed(shop, SHOUT_FOLDER)) == {"Shout": ("changed", ["network"])}
    assert kilnfmt(shop, "trust", "--digest", digest, "--yes").status == 1


@pytest.mark.slow
def test_a_base_leaves_only_what_has_changed(shop, tmp_path):
    gone = write_tool(shop, "104", "old")
    write_tool(shop, "105", "broken", "def run(text):\n    return missing\n")
    commit_all(tmp_path)
    assert kilnfmt(shop, "review", ".", "--base", "HEAD").status == 0
    git(shop, "rm", "-rq", gone)
    git(shop, "mv", "code_tools/103 - Stock", "code_tools/103 - Stocks")
    edit_json(shop / "code_tools/103 - Stocks/code_tool.kiln", name="Stocks", description="A note.")
    rewrite(shop / SHOUT_FOLDER, FETCH)
    write_tool(shop, "106", "fresh", calling("stock"), calls=["103"])
    commit_all(tmp_path)
    for source in (shop, tmp_path.as_uri()):
        report = reviewed(tmp_path, source, "--base", "HEAD~1")
        expected = {"Shout": ("changed", ["network"]), "Fresh": ("new", ["process"]), "Old": ("removed", [])}
        assert (changed(report), report["findings"]) == (expected, [])
    assert "-    return text.upper()" in kilnfmt(shop, "review", ".", "--base", "HEAD~1").stdout


def test_a_base_keeps_the_findings_that_a_change_causes_in_callers(shop):
    commit_all(shop)
    git(shop, "rm", "-rq", SHOUT_FOLDER)
    report = reviewed(shop, ".", "--base", "HEAD")
    assert changed(report) == {"Shout": ("removed", [])}
    assert "code_tools/102 - Greet/code_tool.kiln" in {finding["path"] for finding in report["findings"]}


def test_a_second_tool_under_a_known_id_is_a_change(shop):
    commit_all(shop)
    write_tool(shop, "101", "twin", FETCH)
    assert changed(reviewed(shop, ".", "--base", "HEAD")) == {"Twin": ("changed", ["network"])}


def test_a_project_that_is_not_at_the_base_is_all_new_and_one_that_is_gone_all_removed(tmp_path):
    write_tool(tmp_path / "first", "1", "old")
    commit_all(tmp_path)
    git(tmp_path, "rm", "-rq", "first")
    write_tool(tmp_path / "second", "1", "fresh")
    assert changed(reviewed(tmp_path, "second", "--base", "HEAD")) == {"Fresh": ("new", [])}
    assert changed(reviewed(tmp_path, ".", "--base", "HEAD")) == {
        "Fresh": ("new", []),
        "Old": ("removed", []),
    }
    git(tmp_path, "clean", "-fdq")
    assert changed(reviewed(tmp_path, ".", "--base", "HEAD")) == {"Old": ("removed", [])}


@pytest.mark.slow
def test_metadata_of_any_shape_gives_a_report_in_every_format(shop):
    chance = random.Random(9)
    odd = [None, 1, "", "\ud800", "a://[", [], [None, {}], {}, {"": {"": []}}, ["kiln_tool::llm"], True]
    originals = [json.loads(path.read_text()) | {"at": path} for path in sorted(shop.glob("*tool*/*/*.kiln"))]
    commit_all(shop)
    for number in range(60):
        fields = copy.deepcopy(chance.choice(originals))
        path = fields.pop("at")
        holder = fields.get("properties", fields) if chance.random() < 0.7 else fields
        for key in chance.sample([*holder, "code", "server_url"], 3):
            holder[key] = chance.choice(odd)
        write_files(
            path.parent.with_name(f"copy {number}"), {path.name: json.dumps(fields), "tool.py": FETCH}
        )
    for format in ("text", "markdown", "html"):
        assert kilnfmt(shop, "review", ".", "--base", "HEAD", "--format", format).status == 1
    assert sum("/copy " in item["path"] for item in reviewed(shop, ".")["artifacts"]) == 60
    assert kilnfmt(shop, "diff").status == 0
