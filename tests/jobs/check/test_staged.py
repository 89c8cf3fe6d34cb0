"""`check --staged` judges what the commit would hold."""

import shlex
import shutil

import pytest

from tests.generated import ROOT
from tests.support.commands import KILNFMT, commit_all, errors, git, kilnfmt
from tests.support.projects import (
    SHOUT,
    edit_json,
    schema,
    shop_project,
    write_files,
    write_run_config,
    write_tool,
)

BROKEN = "def run(text: str) -> str:\n    return text - 1\n"
CODE, METADATA = "code_tools/101 - Shout/tool.py", "code_tools/101 - Shout/code_tool.kiln"


@pytest.fixture
def repo(shop):
    commit_all(shop)
    return shop


def test_the_index_is_judged_and_the_working_copy_is_not(repo):
    write_files(repo, {CODE: BROKEN})
    assert errors(repo, "--staged") == []
    git(repo, "add", CODE)
    write_files(repo, {CODE: SHOUT})
    assert errors(repo, "--staged") == ["mypy:operator"]


@pytest.mark.slow
@pytest.mark.parametrize("form", [["-a"], [CODE], ["--include", CODE]])
def test_a_commit_that_stages_for_itself_is_stopped(repo, form):
    write_files(
        repo,
        {".git/hooks/pre-commit": f"#!/bin/sh\nexec {shlex.join(KILNFMT)} check --staged\n", CODE: BROKEN},
    )
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    result = git(repo, "commit", "-m", "Break", *form, check=False)
    assert result.status == 1
    assert "mypy:operator" in result.output


def test_metadata_alone_is_judged_against_the_committed_code(repo):
    write_tool(repo, "104", "alone")
    commit_all(repo)
    edit_json(
        repo / "code_tools/104 - Alone/code_tool.kiln", parameters_schema=schema(text="string", more="string")
    )
    git(repo, "add", ".")
    assert errors(repo, "--staged") == ["property-not-accepted"]


def test_deleting_only_the_code_is_caught(repo):
    git(repo, "rm", "--cached", CODE)
    assert errors(repo, "--staged") == ["missing-file"]


def test_a_change_to_a_callee_checks_its_callers(repo):
    edit_json(repo / METADATA, tool_function_name="yell")
    git(repo, "add", ".")
    assert errors(repo, "--staged") == ["call-not-allowed", "call-not-allowed"]


@pytest.mark.parametrize(
    "folder", ["code_tools/101 - Shout", "code_tools/102 - Greet", "external_tool_servers"]
)
def test_deleting_what_others_name_is_caught(repo, folder):
    git(repo, "rm", "-r", folder)
    assert "missing-tool" in errors(repo, "--staged")


def test_a_copied_folder_is_caught(repo):
    shutil.copytree(repo / "code_tools/103 - Stock", repo / "code_tools/103 - Stock 2")
    git(repo, "add", ".")
    assert "duplicate-id" in errors(repo, "--staged")


@pytest.mark.slow
def test_what_was_broken_before_does_not_stop_other_work(repo):
    write_tool(repo, "104", "broken", BROKEN, calls=["999"])
    commit_all(repo)
    write_tool(repo, "105", "sound")
    write_files(repo, {"notes.txt": "a"})
    git(repo, "add", ".")
    assert kilnfmt(repo, "check", "--staged") == (0, "", "")
    assert errors(repo, "--pre-commit", "code_tools/104 - Broken/tool.py") == [
        "missing-tool",
        "mypy:operator",
    ]


def test_the_first_commit_and_a_project_in_a_subfolder_work(tmp_path):
    git(tmp_path, "init")
    assert kilnfmt(tmp_path, "check", "--staged") == (0, "", "")
    write_files(shop_project(tmp_path / "café/shop"), {CODE: BROKEN})
    git(tmp_path, "add", ".")
    assert (
        errors(tmp_path, "--staged") == errors(tmp_path / "café/shop/tasks", "--staged") == ["mypy:operator"]
    )
    assert errors(tmp_path, "--staged", "café/shop/code_tools/103 - Stock") == []


def test_an_unstaged_configuration_has_no_say(repo):
    write_files(repo, {CODE: BROKEN, "kilnfmt.toml": 'ignore = ["mypy"]\n'})
    git(repo, "add", CODE)
    assert errors(repo, "--staged") == ["mypy:operator"]
    git(repo, "add", "kilnfmt.toml")
    assert errors(repo, "--staged") == []


def test_a_file_that_is_only_intended_is_not_in_the_commit(repo):
    folder = write_tool(repo, "104", "draft")
    git(repo, "add", folder / "code_tool.kiln")
    git(repo, "add", "--intent-to-add", folder / "tool.py")
    assert errors(repo, "--staged") == ["missing-file"]


def test_a_staged_link_is_followed_inside_the_index(repo):
    write_files(repo, {"shared.txt": SHOUT})
    (repo / CODE).unlink()
    (repo / CODE).symlink_to("../../shared.txt")
    commit_all(repo)
    write_files(repo, {"shared.txt": BROKEN})
    git(repo, "add", ".")
    assert errors(repo, "--staged") == ["mypy:operator"]


def test_the_repositorys_own_settings_start_no_program(repo, tmp_path):
    write_files(repo, {CODE: BROKEN})
    git(repo, "add", ".")
    git(repo, "config", "core.fsmonitor", f"touch {tmp_path}/ran; false")
    assert errors(repo, "--staged") == ["mypy:operator"]
    assert not (tmp_path / "ran").exists()


def test_outside_a_repository_it_says_so(shop):
    result = kilnfmt(shop, "check", "--staged")
    assert result.status == 2
    assert "git init" in result.stderr


def test_deleting_what_a_link_leads_to_is_caught(repo):
    (repo / CODE).rename(repo / "shared.txt")
    (repo / CODE).symlink_to("../../shared.txt")
    commit_all(repo)
    git(repo, "rm", "shared.txt")
    assert errors(repo, "--staged") == ["unreadable-file"]


def test_deleting_a_file_that_grants_something_is_caught(tmp_path):
    shutil.copytree(ROOT / "examples/basetool", tmp_path, dirs_exist_ok=True)
    tool = next(tmp_path.glob("*.py"))
    tool.write_text(f"import requests\n{tool.read_text()}\n\nPAGE = requests.get('https://a.invalid')\n")
    tool.with_suffix(".toml").write_text("network = true\n")
    commit_all(tmp_path)
    assert errors(tmp_path) == []
    git(tmp_path, "rm", tool.with_suffix(".toml"))
    assert errors(tmp_path, "--staged") == errors(tmp_path) != []


def test_an_error_that_the_commit_causes_in_an_untouched_file_is_caught(tmp_path):
    shutil.copytree(ROOT / "examples/kerf", tmp_path, dirs_exist_ok=True)
    commit_all(tmp_path)
    git(tmp_path, "rm", "tools/redact.py")
    assert errors(tmp_path, "--staged") == errors(tmp_path) != []
    commit_all(tmp_path)
    write_files(tmp_path, {"notes.txt": "a"})
    git(tmp_path, "add", ".")
    assert errors(tmp_path, "--staged") == []


UNDEFINED = f"{SHOUT}\n\nprint(absent)\n"


@pytest.fixture
def faulty(repo):
    """A repository whose last commit has an error in Shout."""
    commit_all(write_files(repo, {CODE: UNDEFINED}))
    return repo


def staged(root, files, *arguments):
    git(write_files(root, files), "add", "-A")
    return kilnfmt(root, "check", "--staged", *arguments)


@pytest.mark.parametrize("flag", [[], ["--strict"]])
def test_an_older_error_in_a_changed_file_is_only_counted(faulty, flag):
    result = staged(faulty, {CODE: f"# Moved down.\n{UNDEFINED}"}, *flag)
    assert result.status == 0
    assert result.stdout.endswith("nothing new, besides 1 older error, which `kilnfmt check` shows.\n")
    assert errors(faulty, "--pre-commit", CODE) == []


def test_of_two_errors_in_the_same_words_the_new_one_is_shown(faulty):
    result = staged(faulty, {CODE: f"FIRST = absent\n{UNDEFINED}"})
    assert (result.status, "FIRST" in result.stdout, "print(absent)" in result.stdout) == (1, True, False)


def test_mending_one_error_does_not_pay_for_another(faulty):
    assert staged(faulty, {CODE: UNDEFINED.replace("absent", "missing")}).status == 1


def test_an_error_that_moves_to_another_tool_is_new(faulty):
    write_tool(faulty, "104", "other", UNDEFINED)
    assert staged(faulty, {CODE: SHOUT}).status == 1


def test_a_renamed_function_takes_its_older_errors_along(repo):
    caller = repo / "code_tools/102 - Greet/tool.py"
    caller.write_text(caller.read_text().replace("shout(text=", "shout(word="))
    commit_all(repo)
    assert kilnfmt(repo, "rename", "shout", "--function", "yell", "--yes").status == 0
    assert "tools.yell(word=" in caller.read_text()
    assert staged(repo, {}).status == 0


def test_a_renamed_file_takes_its_older_errors_along(tmp_path):
    shutil.copytree(ROOT / "examples/basetool", tmp_path, dirs_exist_ok=True)
    with (tmp_path / "reading_time.py").open("a") as code:
        code.write("print(absent)\n")
    commit_all(tmp_path)
    (tmp_path / "sub").mkdir()
    git(tmp_path, "mv", "reading_time.py", "sub/minutes.py")
    assert errors(tmp_path) != errors(tmp_path, "--staged") == []


def test_removing_one_of_three_twins_is_no_new_error(repo):
    for name in ("103 - Stock 2", "103 - Stock 3"):
        shutil.copytree(repo / "code_tools/103 - Stock", repo / "code_tools" / name)
    commit_all(repo)
    git(repo, "rm", "-r", "code_tools/103 - Stock")
    assert errors(repo, "--staged") == []


def test_an_error_that_hits_one_run_config_fewer_is_older(repo):
    write_tool(repo, "104", "many", "def run(text):\n    return text\n", schema(text="array"))
    for id in ("502", "503"):
        write_run_config(repo, id, ["kiln_tool::code::104"])
    commit_all(repo)
    write_run_config(repo, "503", [])
    assert staged(repo, {}).status == 0
    assert errors(repo) == ["refused-by-provider"]


@pytest.mark.parametrize("name", ["kilnfmt.toml", "pyproject.toml"])
def test_settings_above_the_project_answer_for_what_they_bring_to_light(tmp_path, name):
    start = "[tool.kilnfmt]\n" if name == "pyproject.toml" else ""
    write_files(shop_project(tmp_path / "apps/shop"), {CODE: UNDEFINED})
    commit_all(write_files(tmp_path, {name: f'{start}warn = ["ruff", "mypy"]\n'}))
    assert staged(tmp_path, {name: start}).status == 1
    commit_all(tmp_path)
    assert staged(tmp_path, {name: f'{start}ignore = ["no-timeout"]\n'}).status == 0


def test_turning_on_strict_answers_for_the_older_warnings(repo):
    commit_all(write_files(repo, {CODE: f"import os\n{SHOUT}"}))
    assert staged(repo, {"kilnfmt.toml": "strict = true"}).status == 1
    commit_all(repo)
    assert staged(repo, {CODE: f"# Moved down.\nimport os\n{SHOUT}"}).status == 0


def test_mending_the_settings_is_not_stopped_by_an_older_error(faulty):
    commit_all(write_files(faulty, {"kilnfmt.toml": "strikt = false"}))
    assert staged(faulty, {"kilnfmt.toml": "strict = false"}).status == 0


def test_a_file_that_becomes_a_folder_is_compared(faulty):
    commit_all(write_files(faulty, {"notes": "a", "old/deep/notes": "b"}))
    git(faulty, "rm", "-r", "notes", "old")
    assert staged(faulty, {"notes/today": "a", "old": "b", CODE: f"\n{UNDEFINED}"}).status == 0
