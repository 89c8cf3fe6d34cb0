"""`kilnfmt check` as a user meets it."""

import codecs
import os

import pytest

from tests.support.commands import errors, findings, git, kilnfmt, kilnfmt_process
from tests.support.projects import SHOUT, edit_json, files_of, schema, write_files, write_judge, write_tool

BROKEN = "def run(text: str) -> str:\n    return text - 1\n"
SHOUT_FOLDER = "code_tools/101 - Shout"


def test_a_sound_project_has_no_finding(shop):
    assert kilnfmt(shop, "check", "--strict") == (0, "Checked 6 items: all is well.\n", "")


def test_a_finding_gives_the_place_the_effect_and_the_remedy(tmp_path):
    code = "def run(query: str, limit: int) -> list[str]:\n    return [query] * limit\n"
    write_tool(tmp_path, "1", "search", code, schema(["query"], query="string", limit="integer"))
    assert kilnfmt(tmp_path, "check").stdout == (
        "error[optional-without-default]: `limit` is optional in the schema, but run() requires it\n"
        "  --> code_tools/1 - Search/tool.py:1:21\n"
        "   |\n"
        " 1 | def run(query: str, limit: int) -> list[str]:\n"
        "   |                     ^^^^^^^^^^ the call fails whenever the model leaves this out\n"
        '   = help: give it a default, or add "limit" to "required" in code_tool.kiln:23; '
        "or run `kilnfmt schema search`\n"
        "\n"
        "Checked 1 item: 1 error.\n"
    )


@pytest.mark.slow
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_places_are_true_whatever_was_added_for_the_checkers(tmp_path, newline):
    lines = [
        "from kiln import tools",
        "def run(text):",
        "    d = {'é☕': 1, 2: text}; return [text.nope, gone, d, tools]",
    ]
    write_files(write_tool(tmp_path, "1", "shout"), {"tool.py": newline.join(lines)})
    assert [(f["line"], f["column"]) for f in findings(tmp_path)] == [(3, lines[2].index("gone") + 1)]
    write_files(tmp_path / "code_tools/1 - Shout", {"tool.py": newline.join(lines).replace("gone", "1")})
    assert [(f["line"], f["column"]) for f in findings(tmp_path)] == [(3, lines[2].index("text.nope") + 1)]


def test_a_finding_in_metadata_points_at_its_line(tmp_path):
    folder = write_tool(tmp_path, "1", "shout", parameters=schema(text="str"))
    [finding] = findings(tmp_path)
    line = (folder / "code_tool.kiln").read_text().splitlines()[finding["line"] - 1]
    assert line[finding["column"] - 1 :] == '"str"'
    assert finding["help"] == 'write "string"'


def test_inline_code_is_what_gets_checked(tmp_path):
    folder = write_tool(tmp_path, "1", "shout")
    edit_json(folder / "code_tool.kiln", code=BROKEN)
    found = {finding["rule"]: finding for finding in findings(tmp_path, severity="error")}
    assert found.keys() == {"inline-code", "mypy:operator"}
    line = (folder / "code_tool.kiln").read_text().splitlines()[found["mypy:operator"]["line"] - 1]
    assert line[found["mypy:operator"]["column"] - 1 :].startswith("text - 1")
    assert found["mypy:operator"]["code_line"] == 2


def test_judges_are_checked_too(shop):
    write_judge(shop, "701", "def score(output):\n    return {'short': output.size}\n")
    assert errors(shop) == ["mypy:attr-defined"]


def link(path, target):
    path.unlink()
    path.symlink_to(target)


def pipe(path):
    path.unlink()
    os.mkfifo(path)


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


DAMAGE = {
    "conflict": (
        rewrite(lambda data: b"<<<<<<< HEAD\n" + data + b"\n=======\n>>>>>>> b\n"),
        "conflict markers",
    ),
    "bom": (rewrite(lambda data: codecs.BOM_UTF8 + data), "BOM"),
    "utf-16": (rewrite(lambda data: data.decode().encode("utf-16")), "UTF-16"),
    "utf-16 without a mark": (rewrite(lambda data: data.decode().encode("utf-16-le")), "UTF-16"),
    "latin-1": (rewrite(lambda data: data.replace(b"text", b"t\xe9xt")), "not valid UTF-8"),
    "dangling link": (lambda path: link(path, "nowhere"), "dangling link"),
    "link loop": (lambda path: link(path, path.name), "link"),
    "pipe": (pipe, "not a regular file"),
    "huge": (lambda path: os.truncate(path, 2**34), "larger than"),
}
ONLY_METADATA = {
    "cut off": (rewrite(lambda data: data[:100]), "cut off"),
    "empty": (rewrite(lambda data: b""), "empty"),
    "a list": (rewrite(lambda data: b"[]"), "not an object"),
    "newer": (lambda path: edit_json(path, v=2), "newer Kiln"),
    "deep": (rewrite(lambda data: b"[" * 100_000), "levels deep"),
    "long number": (rewrite(lambda data: b"1" * 5000), "too many digits"),
}
ONLY_CODE = {
    "missing": (lambda path: path.unlink(), "missing"),
    "nul": (rewrite(lambda data: data + b"\0"), "null"),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        pytest.param(file, *case, id=f"{file} {name}")
        for file, own in (("tool.py", ONLY_CODE), ("code_tool.kiln", ONLY_METADATA))
        for name, case in (DAMAGE | own).items()
    ],
)
def test_a_damaged_file_is_named_with_its_cause_and_hides_nothing(shop, file, damage, cause):
    write_files(shop, {"code_tools/103 - Stock/tool.py": BROKEN})
    damage(shop / SHOUT_FOLDER / file)
    found = findings(shop, severity="error")
    assert [finding["path"] for finding in found] == [
        f"{SHOUT_FOLDER}/{file}",
        "code_tools/103 - Stock/tool.py",
    ]
    assert cause in found[0]["message"]
    assert found[0]["help"]


def test_hidden_and_linked_folders_are_tools_but_dangling_ones_are_errors(shop, tmp_path):
    write_tool(tmp_path / "other", "8", "linked", BROKEN).rename(tmp_path / "elsewhere")
    (shop / "code_tools/8 - Linked").symlink_to(tmp_path / "elsewhere")
    write_tool(shop, "9", "hidden", BROKEN).rename(shop / "code_tools/.hidden")
    (shop / "code_tools/gone").symlink_to("nowhere")
    assert sorted(errors(shop)) == ["mypy:operator", "mypy:operator", "unreadable-file"]


@pytest.mark.parametrize(("path", "cause"), [(".", "no project found"), ("nothing", "does not exist")])
def test_a_path_with_no_project_is_a_failure_not_a_pass(tmp_path, path, cause):
    result = kilnfmt(tmp_path, "check", path)
    assert (result.status, result.stdout) == (2, "")
    assert cause in result.stderr


def test_tools_without_their_project_file_are_still_checked(shop):
    (shop / "project.kiln").unlink()
    write_files(shop, {f"{SHOUT_FOLDER}/tool.py": BROKEN})
    assert sorted(errors(shop)) == ["missing-file", "mypy:operator"]


def test_a_path_narrows_the_check_and_results_are_relative_to_here(shop):
    write_files(shop, {f"{SHOUT_FOLDER}/tool.py": BROKEN})
    assert errors(shop, "code_tools/103 - Stock") == []
    assert errors(shop, "code_tools/103 - Stock", f"{SHOUT_FOLDER}/code_tool.kiln", ".") == ["mypy:operator"]
    assert [f["path"] for f in findings(shop / "code_tools/103 - Stock")] == ["../101 - Shout/tool.py"]
    assert [f["path"] for f in findings(shop.parent)] == [f"shop/{SHOUT_FOLDER}/tool.py"]
    assert kilnfmt(shop.parent, "-C", "shop", "check").status == 1


def test_warnings_fail_only_under_strict(shop):
    write_files(shop, {f"{SHOUT_FOLDER}/tool.py": f"import os\n{SHOUT}"})
    assert (kilnfmt(shop, "check").status, kilnfmt(shop, "check", "--strict").status) == (0, 1)


def test_a_broken_test_cannot_fail_its_tool(shop):
    write_files(shop, {"code_tools/102 - Greet/test_tool.py": "def test(:\n"})
    assert [(f["rule"], f["severity"]) for f in findings(shop)] == [("syntax-error", "warning")]


def test_checking_runs_nothing_and_obeys_no_checker_settings(shop, tmp_path):
    witness = tmp_path / "ran"
    trap = f"open({str(witness)!r}, 'w')\n"
    files = dict.fromkeys(
        ["mypy.py", "ruff.py", "kilnfmt.py", "plugin.py", "sitecustomize.py", "json.py"], trap
    )
    files |= dict.fromkeys(
        ["mypy.ini", ".mypy.ini", "setup.cfg"], "[mypy]\nplugins = plugin.py\nignore_errors = True\n"
    )
    files["pyproject.toml"] = '[tool.mypy]\nplugins = ["plugin.py"]\n[tool.ruff]\nexclude = ["*"]\n'
    files["ruff.toml"] = 'exclude = ["*"]\n'
    write_files(shop, files)
    code = f"{trap}\ndef run(text: str) -> str:\n    print(gone)\n    return text - 1\n"
    write_files(
        shop / SHOUT_FOLDER, files | {"tool.py": code, "tool.pyi": "def run(text: str) -> str: ...\n"}
    )
    before = files_of(shop)
    for folder in (shop, shop / SHOUT_FOLDER):
        environment = {
            "MYPYPATH": str(shop),
            "MYPY_CONFIG_FILE": str(shop / "mypy.ini"),
            "RUFF_OUTPUT_FILE": "x",
        }
        result = kilnfmt_process(folder, "check", "--format", "json", env=environment)
        assert [f["rule"] for f in result.json["findings"] if f["severity"] == "error"] == [
            "ruff:F821",
            "mypy:operator",
        ]
    assert not witness.exists()
    assert files_of(shop) == before


def test_run_files_are_never_looked_at(shop, monkeypatch):
    write_files(shop, {"tasks/400 - Help/runs/1/task_run.kiln": "{", "documents/a/notes.json": "{"})
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(str(path)) or scandir(path))
    assert errors(shop) == []
    inside = [path for path in listed if path.startswith(str(shop))]
    assert inside
    assert not [path for path in inside if "/runs" in path or "documents" in path]


def test_a_tool_can_be_named_as_in_other_commands(shop):
    git(shop, "init")
    write_files(shop, {"code_tools/101 - Shout/tool.py": "def run(text):\n    return lost\n"})
    git(shop, "add", ".")
    for flags in ([], ["--staged"]):
        assert [kilnfmt(shop, "check", *flags, name).status for name in ("shout", "101", "stock")] == [
            1,
            1,
            0,
        ]
    assert "did you mean `shout`?" in kilnfmt(shop, "check", "shuot").stderr
