"""The CI recipes, and the source of kilnfmt that `init` writes into them."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML

from kilnfmt.jobs.editor import recipes
from kilnfmt.jobs.hooks.own_wheel import WHEEL_NAME
from tests.support.commands import commit_all, git, kilnfmt
from tests.support.programs import require
from tests.support.projects import write_files
from tests.support.signing import public, sign
from tests.support.team import PHONES_HOME, SHOUT_FILE, commit

COMMIT = "a" * 40
GIT = {"vcs_info": {"vcs": "git", "commit_id": COMMIT, "requested_revision": "main"}}
WHEEL = f"./.github/{WHEEL_NAME}"


def installed_from(monkeypatch, record):
    text = record and json.dumps(record)
    monkeypatch.setattr(recipes, "distribution", lambda _: SimpleNamespace(read_text=lambda _: text))


def steps_of(root, name):
    [job] = YAML(typ="safe").load(root / f".github/workflows/kilnfmt-{name}.yml")["jobs"].values()
    return job["steps"]


def source_in(root, name="check"):
    [step] = [step for step in steps_of(root, name) if step.get("run", "").startswith("pip install")]
    return step["env"]["KILNFMT_SOURCE"]


@pytest.mark.parametrize(
    ("record", "source"),
    [
        (None, WHEEL),
        ({"url": "https://me:hunter2@a.example/k.git", **GIT}, f"git+https://a.example/k.git@{COMMIT}"),
        ({"url": "https://hunter2@a.example:8443/k", **GIT}, f"git+https://a.example:8443/k@{COMMIT}"),
        ({"url": "ssh://git@a.example/k", **GIT}, f"git+ssh://git@a.example/k@{COMMIT}"),
        (
            {"url": "https://a.example/k", "subdirectory": "in", **GIT},
            f"git+https://a.example/k@{COMMIT}#subdirectory=in",
        ),
        (
            {"url": 'https://a.example/${{x}}".whl', "archive_info": {"hashes": {"sha256": "00"}}},
            "https://a.example/%24%7B%7Bx%7D%7D%22.whl#sha256=00",
        ),
        ({"url": "https://a.example/k.whl?token=hunter2", "archive_info": {}}, WHEEL),
        ({"url": "http://localhost:3000/k", **GIT}, WHEEL),
        ({"url": "file:///gone/k", **GIT}, WHEEL),
        ({"url": "file:///gone/k", "dir_info": {}}, WHEEL),
    ],
)
def test_each_recipe_installs_what_this_kilnfmt_came_from(tmp_path, monkeypatch, record, source):
    installed_from(monkeypatch, record)
    result = kilnfmt(tmp_path, "init", "--recipe=check", "--recipe=gate", "--recipe=review")
    assert [source_in(tmp_path, name) for name in recipes.GITHUB_RECIPES] == [source] * 3
    assert (tmp_path / WHEEL).exists() == (source == WHEEL)
    assert result.stdout.count("CI ") == 1 and "hunter2" not in result.output


def test_a_clone_stands_for_its_origin_only_while_it_holds_a_commit_from_there(team, tmp_path, monkeypatch):
    def source(name):
        kilnfmt(tmp_path, "init", name, "--recipe=check")
        return source_in(tmp_path / name)

    installed_from(monkeypatch, {"url": team.mine.as_uri(), "dir_info": {}})
    git(team.mine, "remote", "set-url", "origin", "https://me:hunter2@a.example/k")
    assert source("clean") == f"git+https://a.example/k@{git(team.mine, 'rev-parse', 'HEAD').stdout.strip()}"
    write_files(team.mine, {"notes.txt": "Edited"})
    assert source("edited") == WHEEL
    commit_all(team.mine)
    assert source("unpushed") == WHEEL


def test_gitlab_gets_the_source_too(tmp_path, monkeypatch):
    installed_from(monkeypatch, {"url": "file:///gone/k", "dir_info": {}})
    kilnfmt(write_files(tmp_path, {".gitlab-ci.yml": "mine: {}\n"}), "init", "--yes")
    jobs = YAML(typ="safe").load(tmp_path / ".gitlab/kilnfmt-check.yml")
    assert (tmp_path / jobs[".kilnfmt"]["variables"]["KILNFMT_SOURCE"]).is_file()


@pytest.mark.installs
def test_the_wheel_installs_a_kilnfmt_that_has_its_recipes(tmp_path, monkeypatch):
    installed_from(monkeypatch, {"url": "file:///gone/k", "dir_info": {}})
    kilnfmt(tmp_path, "init", "--recipe=check")
    install = [require("uv"), "pip", "install", "-q", "--python", sys.executable, "--no-deps", "--target=t"]
    subprocess.run([*install, source_in(tmp_path)], cwd=tmp_path, check=True)
    env = os.environ | {"PYTHONPATH": str(tmp_path / "t")}
    subprocess.run(["t/bin/kilnfmt", "init", "p", "--recipe=gate"], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "p" / WHEEL).read_bytes() == (tmp_path / WHEEL).read_bytes()


@pytest.mark.slow
def test_the_gate_takes_its_keys_from_the_base_and_counts_signers(signed, lead, other, tmp_path):
    def passes(signatures=1):
        env = {"KEYS_FROM": base, "SIGNATURES": str(signatures), "RUNNER_TEMP": str(tmp_path)}
        env["PATH"] = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(["bash", "-e", "-c", step["run"]], cwd=root, env=os.environ | env)
        return {0: True, 1: False}[done.returncode]

    root = signed.mine
    kilnfmt(root, "init", "--recipe=gate")
    step = steps_of(root, "gate")[-1]
    commit(root, {".github/allowed_signers": f"lead {public(lead).read_text()}"})
    base = git(root, "rev-parse", "HEAD").stdout.strip()
    assert (passes(), passes(signatures=2)) == (True, False)
    commit(root, {SHOUT_FILE: PHONES_HOME, ".github/allowed_signers": f"other {public(other).read_text()}"})
    sign(root, other)
    commit_all(root)
    assert not passes()
    sign(root, lead)
    commit_all(root)
    assert passes()
