"""`init` and `stubs`, with the real kiln-ai, pyright, mypy, ty and pyrefly."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from kilnfmt import init_project
from tests.support.commands import git, kilnfmt, kilnfmt_process, states
from tests.support.oracle import kiln_project
from tests.support.other_hosts import EXAMPLES
from tests.support.programs import require
from tests.support.projects import edit_json, files_of, schema, write_files, write_json, write_tool
from tests.support.team import BROKEN

RECIPE = ".github/workflows/kilnfmt-check.yml"


@pytest.mark.kiln
@pytest.mark.parametrize(("flags", "name"), [([], "Cafe\u0301 v1 2"), (["--name", "Shop"], "Shop")])
def test_kiln_loads_a_new_project_and_would_save_the_same_bytes(tmp_path, flags, name):
    root = tmp_path / "a" / "Café v1.2"
    result = kilnfmt(tmp_path, "init", root, *flags)
    assert result.status == 0 and "Not set up: the git hooks" in result.stdout
    before, project = files_of(root), kiln_project(root)
    project.save_to_file()
    assert (project.name, files_of(root), list(before)) == (name, before, ["project.kiln"])


@pytest.mark.slow
def test_all_that_is_offered_works_and_a_second_run_changes_nothing(tmp_path, bubblewrap):
    assert kilnfmt(tmp_path, "init", "--yes").status == 0
    before = files_of(tmp_path)
    assert (kilnfmt(tmp_path, "init", "--yes").status, files_of(tmp_path)) == (0, before)
    kilnfmt(tmp_path, "new", "echo")
    git(tmp_path, "add", "-A")
    git(tmp_path, "commit", "-m", "Start")
    git(tmp_path, "clone", ".", clone := tmp_path.with_name(f"{tmp_path.name}-ci"))
    steps = YAML(typ="safe").load(clone / RECIPE)["jobs"]["check"]["steps"]
    commands = [step["run"].split()[1:] for step in steps if step.get("run", "").startswith("kilnfmt ")]
    assert [(words[0], kilnfmt(clone, *words).status) for words in commands] == [("check", 0), ("test", 0)]
    next(tmp_path.glob("code_tools/*/tool.py")).write_text(BROKEN)
    assert "syntax-error" in git(tmp_path, "commit", "-am", "Break", check=False).output


def test_a_terminal_is_asked_about_each_and_an_existing_project_is_not_touched(shop):
    before = files_of(shop)
    result = kilnfmt_process(shop / "code_tools", "init", "--name", "Other", answers="n\nn\ny\n")
    assert "keeps its name" in result.stdout and not (shop / ".git").exists()
    assert (shop / RECIPE).exists()
    assert {name: data for name, data in files_of(shop).items() if not name.startswith(".github/")} == before
    assert set(states(shop).values()) == {"new"}


def test_another_hosts_project_gets_no_kiln_project_and_gitlab_gets_its_own_recipe(tmp_path):
    root = write_files(shutil.copytree(EXAMPLES / "kerf", tmp_path / "p"), {".gitlab-ci.yml": "mine: {}\n"})
    assert "include: .gitlab/kilnfmt-check.yml" in kilnfmt(root, "init", "--yes").stdout
    assert (root / ".gitlab-ci.yml").read_text() == "mine: {}\n" and not (root / "project.kiln").exists()


@pytest.mark.parametrize(
    "command", ["check", "status", "list", "new a", "run a", "stubs", "schema a", "dev a"]
)
def test_a_command_that_finds_no_project_names_init(tmp_path, command):
    result = kilnfmt(tmp_path, *command.split())
    assert result.status == 2 and "kilnfmt init" in result.stderr


USES = """\
from kiln import async_tools, tools


async def run(text: str) -> str:
    tools.shout(text=text).upper()
    tools.list(str=[1], order="new", nested={"a": text})
    print(tools.count(sku="a"), tools.add(a=1, b=2.5), tools.twin(a=1), tools.twin(b=""))
    tools.odd(**{"a-b": 1})
    try:
        return await async_tools.shout(text=text)
    except tools.ToolCallError as error:
        print(error.message, tools.list_tools()[0]["name"])
    tools.shuot(text=text)  # wrong
    tools.shout(text=1)  # wrong
    tools.shout()  # wrong
    tools.shout(text)  # wrong
    tools.list(str="1")  # wrong
    tools.list(str=[], order="odd")  # wrong
    tools.count(sku=1)  # wrong
    tools.old(text=text)  # wrong
    return async_tools.shout(text=text)  # wrong
"""


def lines_refused(checker, root, file):
    if checker == "mypy":
        done = subprocess.run(
            [sys.executable, "-m", "mypy", "--cache-dir=/dev/null", file],
            cwd=root,
            capture_output=True,
            text=True,
        )
        assert "typings" not in "".join(re.findall(r"(?m)^.*: error:", done.stdout)), done.stdout
        return set(map(int, re.findall(r":(\d+): error", done.stdout)))
    if checker in ("ty", "pyrefly"):
        style = "concise" if checker == "ty" else "min-text"
        command = [require(checker), "check", "--output-format", style, file]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        return set(map(int, re.findall(r"\.py:(\d+):\d", done.stdout)))
    done = subprocess.run(
        [require("pyright"), "--outputjson", file, "typings"], cwd=root, capture_output=True
    )
    return {each["range"]["start"]["line"] + 1 for each in json.loads(done.stdout)["generalDiagnostics"]}


@pytest.mark.slow
@pytest.mark.parametrize("checker", ["pyright", "mypy", "ty", "pyrefly"])
def test_a_checker_run_by_hand_knows_each_tool_and_its_arguments(shop, checker):
    numbers, order = {"type": "array", "items": {"type": "number"}}, {"enum": ["new", "old"]}
    hostile = '"""\nimport os\\'
    write_tool(
        shop,
        "1",
        "list",
        parameters=schema(["str"], str=numbers, order=order, nested="object"),
        tool_description=hostile,
    )
    write_tool(shop, "2", "twin", parameters=schema(a="integer"))
    write_tool(shop, "3", "twin", parameters=schema(b="string"))
    write_tool(shop, "4", "odd", parameters=schema(**{"a-b": "integer", "class": "string"}))
    write_tool(shop, "5", "old", is_archived=True)
    (write_tool(shop, "6", "broken") / "code_tool.kiln").write_text("{")
    pinned = [{"name": name, "inputSchema": schema(sku="string")} for name in ("count", "a-b")]
    write_json(next(shop.glob("external*/*")) / "tools.pin.json", {"version": 1, "tools": pinned})
    file = write_tool(shop, "7", "user", USES) / "tool.py"
    assert kilnfmt(shop, "stubs").status == 0
    wrong = {number for number, line in enumerate(USES.split("\n"), 1) if line.endswith("# wrong")}
    assert lines_refused(checker, shop, file) == wrong


@pytest.mark.parametrize("checker", ["ty", "pyrefly"])
def test_init_gives_a_later_checker_its_settings_and_a_test_finds_its_own_tool(tmp_path, checker):
    kilnfmt(tmp_path, "init")
    kilnfmt(tmp_path, "stubs")
    (tmp_path / f"{checker}.toml").unlink()
    init_project(tmp_path, confirm=lambda question: "typings/" in question)
    kilnfmt(tmp_path, "new", "one")
    tests = "import tool\nfrom kiln import tools\n\ntool.run(count=1)\ntool.run(text=tools.one(text=''))\n"
    folder = write_tool(tmp_path, "2", "two", "def run(count: int) -> int:\n    return count\n")
    assert lines_refused(
        checker, tmp_path, write_files(folder, {"test_tool.py": tests}) / "test_tool.py"
    ) == {5}


@pytest.mark.slow
@pytest.mark.parametrize("checker", ["pyright", "mypy"])
def test_a_checker_knows_base(tmp_path, checker):
    root = shutil.copytree(EXAMPLES / "basetool", tmp_path / "p")
    kilnfmt(root, "stubs")
    assert lines_refused(checker, root, "reading_time.py") == set()
    file = root / "reading_time.py"
    file.write_text(file.read_text().replace('params["text"]', "ctx.usr"))
    assert len(lines_refused(checker, root, file)) == 1


def test_writing_commands_keep_the_stubs_current_but_only_where_there_are_some(shop):
    kilnfmt(shop, "new", "first")
    assert not (shop / "typings").exists()
    kilnfmt(shop, "stubs")
    kilnfmt(shop, "rename", "first", "second")
    assert "def second(" in (shop / "typings/kiln/tools.pyi").read_text()
    assert kilnfmt(shop, "stubs").stdout == "The stubs are up to date.\n"
    edit_json(next(shop.glob("code_tools/101*/*.kiln")), tool_description="Other.")
    before = files_of(shop)
    assert (kilnfmt(shop, "schema", "shout", "--check").status, files_of(shop)) == (0, before)


def test_nothing_of_the_users_is_replaced(shop, tmp_path):
    write_files(shop, {"pyproject.toml": "[tool.mypy]\n[tool.pyright]\n"})
    assert kilnfmt(shop, "stubs").stdout.count("is left as it is") == 2
    assert not list(shop.glob("*.ini")) + list(shop.glob("*.json"))
    write_files(shop, {"typings/kiln/tools.pyi": "mine: int\n"})
    assert "was not written by kilnfmt" in kilnfmt(shop, "stubs").stderr
    shutil.rmtree(shop / "typings")
    (tmp_path / "outside").mkdir()
    (shop / "typings").symlink_to(tmp_path / "outside")
    assert (kilnfmt(shop, "stubs").status, files_of(tmp_path / "outside")) == (2, {})
