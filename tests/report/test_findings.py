"""Whatever a project's files hold stays text in every format."""

import gzip
import json
import re
from urllib.parse import unquote

import jsonschema
import pytest

from kilnfmt.core.finding import Finding
from kilnfmt.jobs.check.explain import explain_reported, list_rules
from kilnfmt.report.machine.ci import findings_sarif
from tests.generated import ROOT
from tests.support.commands import git, kilnfmt
from tests.support.projects import schema, write_tool

HOSTILE = "a\n::error::b\x1b[2J\u202e%0A,: ##[c] [d](e)"


@pytest.fixture
def project(tmp_path):
    code = f"import os\ndef run():\n    return 1 - ''  # {HOSTILE[2:]}\n"
    write_tool(tmp_path, "1", "shout", code, schema(**{HOSTILE: "string"})).rename(
        tmp_path / "code_tools" / HOSTILE
    )
    return tmp_path


def test_text_holds_no_control_character(project):
    text = kilnfmt(project, "check").stdout
    assert text.replace("\n", "").isprintable()
    assert "\\x1b[2J\\u202e" in text
    assert "\n::error" not in text


def test_json_has_the_fixed_keys_and_the_exact_path(project):
    report = kilnfmt(project, "check", "--format", "json").json
    assert report["version"] == 1
    for finding in report["findings"]:
        assert finding.keys() >= {"rule", "severity", "path", "line", "column", "message"}
        assert (project / finding["path"]).is_file()


def test_each_annotation_is_one_escaped_line(project):
    lines = kilnfmt(project, "check", "--format", "github").stdout.splitlines()
    assert len(lines) == len(kilnfmt(project, "check", "--format", "json").json["findings"])
    for line in lines:
        assert re.fullmatch(r"::(error|warning) file=[^,:]+,line=\d+,col=\d+,title=[^,:]+::.+", line)
        assert line.isprintable()
        assert "##[" not in line
        assert "%250A" in line


def test_sarif_validates_and_names_its_rules(project):
    log = kilnfmt(project, "check", "--format", "sarif").json
    jsonschema.validate(
        log, json.loads(gzip.decompress((ROOT / "tests/data/sarif-2.1.0.schema.json.gz").read_bytes()))
    )
    [run] = log["runs"]
    assert {"ruff:F401", "mypy:operator", "property-not-accepted"} <= {
        result["ruleId"] for result in run["results"]
    }
    for result in run["results"]:
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
        assert (
            project / unquote(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])
        ).is_file()


def test_sarif_describes_every_rule_as_github_requires(project):
    [run] = kilnfmt(project, "check", "--format", "sarif").json["runs"]
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    assert rules["ruff:F401"]["shortDescription"]["text"] == "Checks for unused imports."
    assert "Why is this bad?" in rules["ruff:F401"]["help"]["text"]
    assert "operator" in rules["mypy:operator"]["shortDescription"]["text"]
    assert "Before, in" in rules["property-not-accepted"]["help"]["text"]

    names = [*(rule.name for rule in list_rules()), *rules, "ruff:X999", "mypy:unheard-of"]
    found = [Finding("a", 1, 1, "b", rule=name) for name in names]
    [run] = json.loads(findings_sarif(found, explain_reported(names)))["runs"]
    for rule in run["tool"]["driver"]["rules"]:
        assert 0 < len(rule["shortDescription"]["text"]) <= len(rule["fullDescription"]["text"]) <= 1000
        assert rule["help"]["text"]


def test_annotations_put_errors_first(project):
    lines = kilnfmt(project, "check", "--format", "github").stdout.splitlines()
    levels = [line.split()[0] for line in lines]
    assert levels == sorted(levels)
    assert (levels[0], levels[-1]) == ("::error", "::warning")


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        'KEY = "sk-" "x"; K = "sk-abcdefghijklmnopqrstuvwxyz012345"',
        'password = "hunter2hunter2"',
        'H = {"Authorization": "Bearer abcdefghijklmnopqrstuvwxyz012345"}',
        'URL = "https://user:hunter2hunter2@db.invalid/"',
    ],
)
def test_a_secret_is_reported_but_not_repeated(tmp_path, line):
    write_tool(tmp_path, "1", "shout", f"{line}\ndef run(text):\n    return text\n")
    text = kilnfmt(tmp_path, "check").stdout
    assert "warning[secret]" in text
    assert "hunter2" not in text
    assert "xyz012345" not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        'API_KEY = "<your key>"; token = "word"; secret_name = "SHOP_KEY_2"',
        'WELCOME = "\u2764\ufe0f \U0001f468\u200d\U0001f469\u200d\U0001f467 1\ufe0f\u20e3"',
        'WISH = "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645"',
    ],
)
def test_placeholders_emoji_and_other_scripts_raise_no_warning(tmp_path, line):
    write_tool(tmp_path, "1", "shout", f"{line}\ndef run(text):\n    return text\n")
    assert kilnfmt(tmp_path, "check", "--strict").status == 0


@pytest.mark.parametrize("start", [".", "repository/agent", "repository/agent/code_tools"])
def test_ci_formats_name_files_from_the_top_of_the_repository(tmp_path, start):
    agent = tmp_path / "repository/agent"
    tool = write_tool(agent, "1", "one", "def run(:\n").relative_to(agent.parent).as_posix()
    git(agent.parent, "init", "-q")
    assert f" file={tool}/tool.py," in kilnfmt(tmp_path / start, "check", agent, "--format=github").stdout
    [result] = kilnfmt(tmp_path / start, "check", agent, "--format=sarif").json["runs"][0]["results"]
    assert unquote(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == f"{tool}/tool.py"


def test_junit_names_files_from_the_top_of_the_repository(tmp_path):
    git(tmp_path, "init", "-q")
    kilnfmt(tmp_path, "init", "agent")
    kilnfmt(tmp_path / "agent", "new", "one")
    kilnfmt(tmp_path / "agent", "test", "--junit", tmp_path / "tests.xml")
    [file] = re.findall(r' file="(.*?)"', (tmp_path / "tests.xml").read_text())
    assert (tmp_path / file).is_file()
