import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.hooks.pre_commit import CONFIG, ENTRY, with_entry, without_entry
from tests.support.commands import commit_all, git, kilnfmt
from tests.support.programs import require
from tests.support.projects import write_files
from tests.support.team import PHONES_HOME, SHOUT_FILE, alarms, install, write_hook

SOURCE = Path(__file__).parents[3]
BIN = Path(sys.executable).parent
BROKEN = {SHOUT_FILE: "def run(:\n"}
OTHER = "{repo: local, hooks: [{id: other, name: other, entry: 'true', language: system}]}"
COMMENTED = """\
# Top
repos:
-   repo: local   # Beside
    hooks:
    -   id: other
        name: "other"
        entry: 'true'
        language: system
        # Inside

# Before the next key
fail_fast: false
"""
CONFIGS = {
    "commented": COMMENTED,
    "crlf": COMMENTED.replace("\n", "\r\n"),
    "indented": f"# Licence\n---\nfail_fast: false\nrepos:\n    - {OTHER}  # Beside\n",
    "empty list": "repos: []  # None yet\nfail_fast: false\n",
}


@pytest.fixture
def root(team):
    return team.mine


def run(root, framework, *arguments, env=None):
    command = [BIN / framework, *arguments]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, env=os.environ | (env or {}))


def load(text):
    return YAML(typ="safe").load(text)


@pytest.mark.parametrize("text", CONFIGS.values(), ids=CONFIGS)
def test_the_entry_goes_in_and_out_and_no_other_byte_moves(text):
    edited = with_entry(text)
    assert load(edited) == load(text) | {"repos": load(text)["repos"] + load(ENTRY)}
    assert with_entry(edited) == edited
    assert without_entry(edited) == text


@pytest.mark.parametrize(
    "text",
    [
        "# Note",
        "# Note\nrepos:\n",
        "# Note\nfail_fast: true",
        f"# Note\nrepos: [{OTHER}]\n",
        f"# Note\nrepos:\n- {OTHER}\n...\n",
    ],
)
def test_other_layouts_get_the_entry_and_keep_their_comments(text):
    edited = with_entry(text)
    assert (edited.startswith("# Note\n"), load(edited)["repos"][-1:]) == (True, load(ENTRY))
    assert "kilnfmt" not in without_entry(edited)


@pytest.mark.slow
def test_a_damaged_config_gets_the_entry_or_a_message():
    chance, outcomes = random.Random(2), set()
    for _ in range(250):
        text = list(chance.choice(list(CONFIGS.values())))
        for _ in range(chance.randint(1, 3)):
            text[chance.randrange(len(text))] = chance.choice([*"\n :-[]{}#&*!|>'\"\t\0\x85?", "", "<<: "])
        try:
            assert YAML().load(with_entry("".join(text)))["repos"][-1] == load(ENTRY)[0]
            outcomes.add("added")
        except KilnfmtError as error:
            assert CONFIG in error.message
            outcomes.add("refused")
    assert len(outcomes) == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_becomes_utf_8_and_keeps_its_line_ends(root, encoding):
    install(write_files(root, {CONFIG: CONFIGS["crlf"].encode(encoding)}), "--pre-commit")
    assert (root / CONFIG).read_bytes() == with_entry(COMMENTED).replace("\n", "\r\n").encode()


def test_an_invalid_config_is_left_alone(root):
    write_files(root, {CONFIG: "repos:\n  - [\n"})
    result = kilnfmt(root, "install", "--pre-commit")
    assert (result.status, f"{CONFIG}:3: not valid YAML" in result.stderr) == (2, True)
    assert (root / CONFIG).read_text() == "repos:\n  - [\n"


def test_uninstall_removes_the_entry_only_in_the_clone_that_added_it(root):
    for text in (COMMENTED, with_entry(COMMENTED)):
        install(write_files(root, {CONFIG: text}), "--pre-commit")
        kilnfmt(root, "uninstall")
        assert (root / CONFIG).read_text() == text


def test_the_local_entry_selects_files_as_the_published_hook_does():
    published, local = load((SOURCE / ".pre-commit-hooks.yaml").read_text())[0], load(ENTRY)[0]["hooks"][0]
    assert {key for key in local if local[key] != published[key]} == {"entry", "language"}


@pytest.mark.slow
@pytest.mark.parametrize("framework", ["pre-commit", "prek"])
def test_the_written_entry_stops_a_broken_commit(root, framework):
    assert "pre-commit install" in install(root, "--pre-commit").stdout
    commit_all(root)
    assert run(root, framework, "install").returncode == 0
    git(root, "rm", SHOUT_FILE)
    # The same git as before: under a new one, prek registers its hook in a way that an old one ignores.
    bare = f"{Path(shutil.which('git')).parent}{os.pathsep}{os.defpath}"
    result = git(root, "commit", "-m", "Try", check=False, env={"PATH": bare})
    assert (result.status, result.output.count("error[missing-file]")) == (1, 1), result.output
    git(root, "reset", "--hard")
    # A teammate who has not run `kilnfmt install`, or CI, has only PATH.
    git(root, "config", "--unset", "kilnfmt.program")
    path = {"PATH": f"{BIN}{os.pathsep}{os.defpath}"}
    assert run(root, framework, "run", "--all-files", env=path).returncode == 0
    commit_all(write_files(root, BROKEN))
    assert "tool.py:1" in run(root, framework, "run", "--all-files", env=path).stdout


@pytest.mark.slow
@pytest.mark.parametrize("framework", ["pre-commit", "prek"])
@pytest.mark.parametrize("order", ["kf", "fkfk"])
def test_a_framework_installed_before_or_after_runs_beside_the_hooks(team, framework, order):
    team.push({CONFIG: COMMENTED})
    git(team.mine, "pull")
    write_hook(team.mine / ".git/hooks/post-checkout", "#!/bin/sh\necho earliest\n")
    for step in order:
        if step == "k":
            install(team.mine)
        else:
            assert (
                run(team.mine, framework, "install", "-t", "pre-commit", "-t", "post-checkout").returncode
                == 0
            )
    result = git(write_files(team.mine, BROKEN), "commit", "-am", "Try", check=False)
    assert (result.status, result.output.count("error["), "Passed" in result.output) == (1, 1, True)
    git(team.mine, "reset", "--hard")
    team.push({CONFIG: "{{", SHOUT_FILE: PHONES_HOME})
    git(team.mine, "fetch")
    result = git(team.mine, "restore", "--source=origin/main", ".", check=False)
    assert (alarms(result), result.output.count("earliest")) == (1, 1)
    kilnfmt(team.mine, "uninstall")
    result = git(team.mine, "switch", "-c", "other", check=False)
    assert (alarms(result), result.output.count("earliest")) == (0, 1)


@pytest.mark.parametrize("framework", ["pre-commit", "prek"])
@pytest.mark.installs
def test_try_repo_builds_the_published_hook_and_runs_it(root, tmp_path, framework):
    published = tmp_path / "published"
    for name in ("kilnfmt", "hooks"):
        shutil.copytree(SOURCE / name, published / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(SOURCE / name, published)
    commit_all(published)
    git(write_files(root, BROKEN), "add", "-A")
    # prek installs with the uv beside this Python. Compiling every dependency would take pip a minute.
    env = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "PIP_COMPILE": "0"}
    result = run(root, framework, "try-repo", published, env=env)
    assert (result.returncode, "tool.py:1" in result.stdout) == (1, True), result.stdout + result.stderr


@pytest.mark.installs
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="this Python reads the syntax itself")
def test_syntax_of_the_apps_python_is_checked_under_a_newer_one(root, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    if subprocess.run([require("uv"), "python", "find", "--system", ">=3.13"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Python 3.13 or later")
    install(root, "--pre-commit")
    # uv would fail on these settings, if it read the checkout's.
    commit_all(write_files(root, {"uv.toml": "no-index = true\n"}))
    code = "type Text = str\n\n\ndef run(text: Text) -> str:\n    return text\n"
    with_uv = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    git(write_files(root, {SHOUT_FILE: code}), "add", "-A")
    assert "there is no uv" in run(root, "pre-commit", "run", env={"PATH": os.defpath}).stdout
    result = run(root, "pre-commit", "run", env=with_uv)
    assert result.returncode == 0, result.stdout
    git(write_files(root, {SHOUT_FILE: code.replace("return text", "return absent")}), "add", "-A")
    result = run(root, "pre-commit", "run", env=with_uv)
    assert (result.returncode, "`absent`" in result.stdout) == (1, True), result.stdout
