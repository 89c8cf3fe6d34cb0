"""`check --fix` and `fmt`."""

import codecs
import json
import os

import pytest

from tests.generated import ROOT
from tests.support.commands import errors, findings, kilnfmt, states
from tests.support.oracle import kiln_project
from tests.support.projects import SHOUT, edit_json, files_of, schema, write_files, write_tool

pytestmark = pytest.mark.slow

CODE, METADATA = "code_tools/101 - Shout/tool.py", "code_tools/101 - Shout/code_tool.kiln"
UNTIDY = "def run( text:str )->str :\n  return text.upper( )"


@pytest.mark.parametrize("file", [CODE, METADATA, "project.kiln"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_fix_restores_the_encoding_and_with_it_the_approval(shop, file, encoding):
    kilnfmt(shop, "trust", "--all", "--yes")
    before = files_of(shop)
    write_files(shop, {file: before[file].decode().encode(encoding)})
    assert errors(shop, "--fix") == []
    assert files_of(shop) == before
    assert kilnfmt(shop, "status").status == 0


@pytest.mark.parametrize("data", [bytes(64), b"#\0 Not UTF-16.\nx = 1\n "], ids=["all", "one"])
def test_fix_leaves_a_file_alone_that_zero_bytes_have_damaged(shop, data):
    write_files(shop, {CODE: data})
    assert errors(shop, "--fix") == ["bad-encoding"]
    assert (shop / CODE).read_bytes() == data


@pytest.mark.kiln
def test_fix_mends_one_refusal_after_another(shop):
    edit_json(shop / METADATA, name="Café", tool_allowlist=["kiln_tool::add_numbers"] * 2, description="a,}")
    write_files(shop, {METADATA: codecs.BOM_UTF8 + (shop / METADATA).read_bytes()[:-2] + b",\n}"})
    assert errors(shop, "--fix") == []
    [tool] = [tool for tool in kiln_project(shop).code_tools() if tool.id == "101"]
    assert (tool.name, tool.tool_allowlist, tool.description) == (
        "Cafe\u0301",
        ["kiln_tool::add_numbers"],
        "a,}",
    )


@pytest.mark.parametrize(
    ("head", "is_removed"),
    [
        ("import os\n", True),
        ("from kiln import tools\n", True),
        ("import yaml\n", False),
        ("import readline\n", False),
        ("import os  # noqa: F401\n", False),
        ("import os\nHOME = eval('os').name\n", False),
        ("try:\n    import tomllib\nexcept ImportError:\n    pass\n", False),
    ],
)
def test_fix_removes_only_imports_that_do_nothing(shop, head, is_removed):
    write_files(shop, {CODE: f"{head}\n\n{SHOUT}"})
    kilnfmt(shop, "check", "--fix")
    assert (shop / CODE).read_text() == (SHOUT if is_removed else f"{head}\n\n{SHOUT}")


@pytest.mark.parametrize(
    ("command", "code"), [(["fmt"], UNTIDY), (["check", "--fix"], f"import os\n{SHOUT}")]
)
def test_trust_is_carried_only_from_a_trusted_version(shop, command, code):
    other = write_tool(shop, "104", "other", code)
    write_files(shop, {CODE: code})
    kilnfmt(shop, "trust", "shout", "--yes")
    os.utime(shop / METADATA, (0, 0))
    assert kilnfmt(shop, *command).status == 0
    assert (shop / CODE).read_text() == (other / "tool.py").read_text() == SHOUT
    assert (states(shop)["code_tool", "101"], states(shop)["code_tool", "104"]) == ("trusted", "new")
    assert (shop / METADATA).stat().st_mtime > 0


@pytest.mark.kiln
def test_fmt_writes_what_kiln_writes_and_is_idempotent(shop):
    edit_json(shop / METADATA, parameters_schema=schema(text={"type": "string", "x-step": [0.00001, 1e-7]}))
    for path in shop.rglob("*.kiln"):
        data = {
            key: value for key, value in json.loads(path.read_bytes()).items() if value not in (None, False)
        }
        if path.name in ("code_tool.kiln", "project.kiln", "eval_config.kiln", "external_tool_server.kiln"):
            path.write_text(json.dumps(dict(reversed(data.items()))))
    before = files_of(shop)
    assert kilnfmt(shop, "fmt", "--check").status == 1
    assert files_of(shop) == before
    assert kilnfmt(shop, "fmt").status == 0
    formatted = files_of(shop)
    assert kilnfmt(shop, "fmt", "--check").status == 0
    project = kiln_project(shop)
    judges = project.tasks()[0].evals()[0].configs()
    for model in (project, *project.code_tools(), *project.external_tool_servers(), *judges):
        model.save_to_file()
    assert files_of(shop) == formatted != before


def test_fmt_keeps_unknown_keys_line_ends_and_a_missing_date(shop):
    data = json.loads((shop / METADATA).read_bytes()) | {"later": {"a": 1}}
    del data["created_at"]
    write_files(
        shop, {METADATA: json.dumps(data, indent=4).replace("\n", "\r\n"), CODE: UNTIDY.replace("\n", "\r\n")}
    )
    kilnfmt(shop, "fmt")
    assert (shop / METADATA).read_bytes() == json.dumps(data, indent=2).replace("\n", "\r\n").encode()
    assert (shop / CODE).read_bytes() == SHOUT.replace("\n", "\r\n").encode()


def test_fmt_names_what_it_cannot_format_and_does_the_rest(shop):
    write_files(shop, {CODE: UNTIDY, "code_tools/103 - Stock/tool.py": "def run(:"})
    edit_json(shop / "code_tools/102 - Greet/code_tool.kiln", timeout_seconds=0)
    result = kilnfmt(shop, "fmt")
    assert result.status == 1
    assert "103 - Stock/tool.py was left alone" in result.stderr
    assert "timeout_seconds" in result.stderr
    assert (shop / CODE).read_text() == SHOUT


def test_nothing_is_written_through_a_link_out_of_the_project(shop, tmp_path):
    write_files(tmp_path, {"outside.py": f"import os\n{UNTIDY}"})
    (shop / CODE).unlink()
    (shop / CODE).symlink_to(tmp_path / "outside.py")
    assert "leads out of the project" in kilnfmt(shop, "fmt").stderr
    assert [finding["rule"] for finding in findings(shop, "--fix")] == ["ruff:F401"]
    assert (tmp_path / "outside.py").read_text() == f"import os\n{UNTIDY}"


def test_a_fix_approves_no_node_that_shares_a_file_with_an_approved_one(tmp_path):
    workflow = (ROOT / "examples/n8n/shop.json").read_bytes()
    write_files(tmp_path, {"flow.json": workflow, "other.json": workflow.rstrip()[:-1] + b",}"})
    first = kilnfmt(tmp_path, "status", "--format", "json").json["artifacts"][0]
    kilnfmt(tmp_path, "trust", first["id"], "--yes")
    assert "Fixed other.json" in kilnfmt(tmp_path, "check", "--fix").stderr
    assert list(states(tmp_path).values()).count("trusted") == 1 < len(states(tmp_path)) - 1


WIDE = f"def run(text):\n\treturn {{'{'a' * 45}': text, '{'b' * 45}': text}}\n"
STYLE = "line-length = 130\n[{}format]\nquote-style = 'single'\nindent-style = 'tab'\n"


@pytest.mark.parametrize(
    "settings",
    [
        {"pyproject.toml": "[tool.ruff]\n" + STYLE.format("tool.ruff.")},
        {
            ".ruff.toml": STYLE.format("").encode("utf-8-sig"),
            "pyproject.toml": "[tool.ruff]\nline-length = 60",
        },
        {"ruff.toml": "cache-dir = 'made'\n" + STYLE.format(""), "shop/pyproject.toml": "[project]"},
        {"shop/ruff.toml": "extend = '../ci/base.toml'", "ci/base.toml": STYLE.format("")},
    ],
)
def test_fmt_obeys_the_settings_that_ruff_would(shop, settings):
    write_files(shop.parent, {**settings, ".git/HEAD": ""})
    write_files(shop, {CODE: WIDE.replace("\t", "    ").replace("'", '"')})
    assert kilnfmt(shop, "fmt").status == 0
    assert (shop / CODE).read_text() == WIDE
    assert not list(shop.parent.rglob("made"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("line-length = 'wide'", "line-length"),
        ("extend = '../base.toml'", "extends"),
        ("a = ", "not valid TOML"),
    ],
)
def test_fmt_names_a_ruff_setting_that_it_cannot_obey(shop, settings, cause):
    write_files(shop, {"ruff.toml": settings, ".git/HEAD": "", "../base.toml": ""})
    result = kilnfmt(shop, "fmt")
    assert result.status == 2 and cause in result.stderr


@pytest.mark.parametrize(
    "change",
    [
        {f"shop/{CODE}": UNTIDY},
        {"base.toml": "[format]\nindent-style = 'tab'"},
        {"ruff.toml": "indent-width = 2"},
        {"shop/code_tools/ruff.toml": "indent-width = 2"},
    ],
)
def test_a_repeated_fmt_check_sees_a_change_to_the_code_or_to_any_of_ruffs_settings(shop, change):
    write_files(shop.parent, {".git/HEAD": "", "ruff.toml": "extend = 'base.toml'", "base.toml": ""})
    assert kilnfmt(shop, "fmt").status == 0
    first, repeated = kilnfmt(shop, "fmt", "--check"), kilnfmt(shop, "fmt", "--check")
    assert (first.status, repeated.status, repeated.stdout) == (0, 0, first.stdout)
    write_files(shop.parent, change)
    assert kilnfmt(shop, "fmt", "--check").status == 1


def test_fmt_names_each_time_the_code_that_only_the_compiler_refuses_and_leaves_it(shop):
    write_files(shop, {CODE: "return  1\n"})
    for flags in (["--check"], ["--check"], []):
        result = kilnfmt(shop, "fmt", *flags)
        assert result.status == 1 and "was left alone: the code has a syntax error" in result.stderr
    assert (shop / CODE).read_text() == "return  1\n"
