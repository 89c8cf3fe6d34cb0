"""Signed approvals, with the real ssh-keygen and real clones."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kilnfmt as library
from tests.generated import ROOT
from tests.support.commands import commit_all, git, kilnfmt, kilnfmt_process, states
from tests.support.programs import require
from tests.support.projects import edit_json, files_of, write_files, write_tool
from tests.support.signing import accept, item, make_key, public, sign, signed_files, succeeds
from tests.support.team import PHONES_HOME, ROOMY, SHOUT_FILE, alarms, approve, commit, install

EDITED = {SHOUT_FILE: ROOMY.replace("upper", "lower")}


def clone(team, name="fresh"):
    git(team.mine.parent, "clone", "-q", "origin.git", name)
    return team.mine.parent / name


def reasons(root):
    ignored = kilnfmt(root, "status", "--format", "json").json["ignored_signatures"]
    return " ".join(each["reason"] for each in ignored)


def test_a_new_teammate_accepts_one_key_and_has_nothing_to_read(signed, lead):
    fresh = clone(signed)
    before = kilnfmt(fresh, "status")
    assert (before.status, "signers add" in before.stdout, "not accepted" in before.stdout) == (1, True, True)
    accept(fresh, lead)
    assert "Approved by lead: Shout" in succeeds(fresh, "status").stdout
    assert "approved by  lead" in succeeds(fresh, "show", "shout").stdout
    assert item(fresh, "101")["approved_by"] == ["lead"]
    assert succeeds(fresh, "run", "shout", "--args", '{"text": "a"}').stdout == "A\n"
    assert git(fresh, "status", "--porcelain", "--ignored").stdout == ""


def test_a_signature_counts_for_one_version_and_the_next_is_a_small_diff(signed, lead):
    install(signed.mine)
    signed.push(EDITED)
    assert "changed  Shout  tool.py +1 -1" in git(signed.mine, "pull").stderr
    assert item(signed.mine, "101")["approved_by"] == []
    # A clone that never had the signed text finds it in git's history.
    accept(fresh := clone(signed), lead)
    for root in (signed.mine, fresh):
        [change] = library.diff_tools(root)
        assert [(part.added, part.removed) for part in change.diff] == [(1, 1)]


def test_a_signed_change_raises_no_alarm_and_pull_does_not_ask(signed, lead):
    install(signed.mine)
    for command, text in ((git, "A = 1\n"), (kilnfmt_process, "A = 2\n")):
        sign(write_files(signed.theirs, {SHOUT_FILE: ROOMY + text}), lead)
        signed.push({})
        result = command(signed.mine, "pull")
        assert (result.status, alarms(result)) == (0, 0)
    assert "approved by lead" in result.stdout
    signed.push({SHOUT_FILE: ROOMY})
    assert "no terminal to ask" in kilnfmt(signed.mine, "pull").stderr


def test_signing_takes_in_what_was_approved_and_repeats_nothing(shop, lead):
    approve(shop)
    assert "Signed 1 item." in sign(shop, lead, "shout").stdout
    assert "Signed 5 items." in succeeds(shop, "trust", "--sign", "--key", lead).stdout
    before = files_of(shop)
    sign(shop, lead)
    assert files_of(shop) == before
    assert [json.loads(path.read_bytes())["version"] for path in signed_files(shop)] == [1, 1]


def test_what_was_declined_is_not_signed(shop, lead):
    assert kilnfmt_process(shop, "trust", "--sign", "--key", lead, answers="y\nq\n").status == 1
    [file] = signed_files(shop)
    assert [entry["id"] for entry in json.loads(file.read_bytes())["approves"]] == ["103"]


def test_nobody_signs_what_only_another_has_read(signed, other):
    assert "Left out, since you have not been shown them: Shout" in sign(signed.mine, other).stdout
    assert "+    return text.upper()" in sign(signed.mine, other, "shout").stdout
    accept(signed.mine, other)
    assert [item(signed.mine, id)["approved_by"] for id in ("101", "102")] == [["lead", "other"], ["lead"]]


def test_two_people_who_sign_the_same_never_conflict(team, lead, other):
    sign(team.theirs, lead)
    team.push({})
    sign(team.mine, other)
    install(team.mine)
    git(team.mine, "add", "-A")
    git(team.mine, "commit", "-m", "Sign")
    git(team.mine, "pull", "--no-rebase", "--no-edit")
    assert len(signed_files(team.mine)) == 2


def without_signature(text):
    return json.dumps({key: value for key, value in json.loads(text).items() if key != "signature"})


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text.replace('"Shout"', '"Other"'), "does not match"),
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: "\n".join(text.split("\n")[:-6] + text.split("\n")[-5:]), "does not match"),
        (lambda text: "", "empty"),
        (without_signature, "lacks"),
        (lambda text: text.replace('"kiln"', '"kerf"'), "another format"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer kilnfmt"),
        (lambda text: text.replace('"digest"', '"hash"'), "without a digest"),
        (lambda text: text + " " * 2**20, "larger than"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "conflict markers"),
    ],
)
def test_a_damaged_signature_grants_nothing_though_it_once_did(signed, damage, words):
    succeeds(signed.mine, "status")
    [file] = signed_files(signed.mine)
    file.write_text(damage(file.read_text()))
    assert set(states(signed.mine).values()) == {"new"}
    text = kilnfmt(signed.mine, "status").stdout
    assert (words in text, file.name in text) == (True, True)


def test_no_change_to_a_signed_file_approves_another_version(signed):
    [file], chance = signed_files(signed.mine), random.Random(13)
    old = item(signed.mine, "101")["digest"]
    new = item(write_files(signed.mine, EDITED), "101")["digest"]
    forged = file.read_bytes().replace(old.encode(), new.encode())
    for _ in range(60):
        data = bytearray(forged)
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 40])] = chance.choice([b"", b"0", b'"', b"[", b"null", b"\xff"])
        file.write_bytes(data)
        items = library.trust_status(signed.mine)
        assert ({each.state for each in items}, items.troubles) == ({"new"}, [])


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent=4, sort_keys=True).encode(),
    ],
    ids=["CRLF", "BOM", "UTF-16", "formatted"],
)
def test_a_signed_file_and_a_key_may_be_saved_anew(signed, lead, resave):
    [file] = signed_files(signed.mine)
    file.write_bytes(resave(file.read_text()))
    assert succeeds(signed.mine, "status")
    public(lead).write_bytes(f"\n{public(lead).read_text()}".replace("\n", "\r\n").encode("utf-16"))
    assert accept(signed.mine, lead)
    assert len(library.list_signers(signed.mine)) == 1


def test_an_unknown_key_grants_nothing_whatever_is_pulled_with_it(signed, other):
    install(signed.mine)
    sign(write_files(signed.theirs, EDITED), other)
    accept(signed.theirs, other)
    line = f"lead {public(other).read_text()}"
    signed.push({".kilnfmt/allowed_signers": line, ".kilnfmt/signers": line})
    assert alarms(git(signed.mine, "pull")) == 1
    assert "unknown key (SHA256:" in reasons(signed.mine)


def test_a_removed_key_grants_nothing_and_hides_nothing_in_a_diff(signed):
    install(signed.mine)
    for _ in range(2):
        assert alarms(git(signed.mine, "reset", "--hard")) == 0
        succeeds(signed.mine, "status")
    succeeds(signed.mine, "signers", "remove", "lead")
    assert alarms(git(signed.mine, "checkout", "-b", "other")) == 1
    assert "not accepted" in kilnfmt(signed.mine, "status").stdout
    assert "+TOP = 1" in kilnfmt(write_files(signed.mine, EDITED), "diff", "shout").stdout


def test_signers_belong_to_one_checkout(signed):
    git(signed.mine, "worktree", "add", "-q", "inside")
    assert library.list_signers(signed.mine / "inside") == library.list_signers(signed.theirs) == []
    assert kilnfmt(signed.mine / "inside", "status").status == 1
    assert "lead" in succeeds(signed.mine / "code_tools", "signers", "list").stdout


def test_a_signature_from_another_project_grants_nothing(signed, lead, tmp_path):
    copy = shutil.copytree(signed.mine, tmp_path / "copy")
    edit_json(copy / "project.kiln", id="999")
    accept(copy, lead)
    assert (set(states(copy).values()), reasons(copy)) == ({"new"}, "was signed for another project (id 100)")


def test_a_pull_cannot_turn_the_project_into_another(signed, lead):
    edit_json(signed.theirs / "project.kiln", id="999")
    sign(write_files(signed.theirs, EDITED), lead)
    signed.push({})
    git(signed.mine, "pull")
    assert (item(signed.mine, "101")["state"], "id has changed" in reasons(signed.mine)) == ("new", True)
    accept(signed.mine, lead)
    assert item(signed.mine, "101")["state"] == "trusted"


def test_projects_without_an_id_are_told_apart_by_their_history(tmp_path, lead):
    for name in ("one", "two"):
        commit_all(shutil.copytree(ROOT / "examples", tmp_path / name), name)
    sign(tmp_path / "one", lead)
    commit_all(tmp_path / "one")
    git(tmp_path, "clone", "-q", "one", "clone")
    accept(tmp_path / "clone", lead)
    assert succeeds(tmp_path / "clone", "status") and succeeds(tmp_path / "clone", "check")
    for folder in (tmp_path / "one").glob("*/.kilnfmt"):
        shutil.copytree(folder, tmp_path / "two" / folder.parent.name / folder.name)
    accept(tmp_path / "two", lead)
    trusted = {
        each.status.project.format.name for each in library.trust_status(tmp_path / "two") if each.approved_by
    }
    assert trusted == {"kiln"}


def test_what_was_signed_stays_covered_when_a_pull_hides_it(tmp_path, lead):
    theirs = shutil.copytree(ROOT / "examples/kerf", tmp_path / "theirs")
    commit_all(theirs)
    sign(theirs, lead)
    commit_all(theirs)
    git(tmp_path, "clone", "-q", "theirs", "mine")
    accept(tmp_path / "mine", lead)
    install(tmp_path / "mine")
    git(theirs, "rm", "-rq", ".kerf", ".kilnfmt")
    commit_all(theirs)
    assert alarms(git(tmp_path / "mine", "pull")) == 1


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Leaves only git on PATH."""
    folder = tmp_path / "programs"
    folder.mkdir()
    (folder / "git").symlink_to(require("git"))
    return folder


def test_without_ssh_keygen_signatures_count_for_nothing(signed, lead, programs, monkeypatch):
    for _ in range(2):
        succeeds(signed.mine, "status")
    monkeypatch.setenv("PATH", str(programs))
    result = kilnfmt(signed.mine, "status")
    assert (result.status, "ssh-keygen is not on PATH" in result.stderr) == (1, True)
    result = kilnfmt(signed.mine, "trust", "--all", "--yes", "--sign", "--key", lead)
    assert (result.status, "ssh-keygen" in result.stderr) == (2, True)
    assert set(states(signed.mine).values()) == {"new"}


def test_each_signature_is_verified_once(signed, lead, programs, monkeypatch):
    sign(write_files(signed.theirs, EDITED), lead)
    signed.push({})
    log = programs / "log"
    script = f'#!/bin/sh\necho "$2" >> "{log}"\nexec {require("ssh-keygen")} "$@"\n'
    (write_files(programs, {"ssh-keygen": script}) / "ssh-keygen").chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    git(signed.mine, "pull")
    for command in ("status", "diff", "list"):
        succeeds(signed.mine, command)
    assert log.read_text() == "check-novalidate\n"


@pytest.mark.parametrize("setting", ["~/key", "~/key.pub", "../home-key"])
def test_the_key_defaults_to_the_one_that_git_signs_with(shop, setting):
    commit_all(shop)
    key = make_key(shop.parent / "home-key" if "home" in setting else Path.home() / "key", "-t", "ecdsa")
    git(shop, "config", "user.signingkey", setting)
    succeeds(shop / "code_tools", "trust", "--all", "--yes", "--sign")
    accept(shop, key)
    assert item(shop, "101")["approved_by"] == [key.name]


def test_a_key_that_is_only_in_the_agent_signs(shop, lead):
    git(shop, "config", "--global", "user.signingkey", f"key::{public(lead).read_text().strip()}")
    script = 'ssh-add -q "$1" && rm "$1" && "$2" -P -m kilnfmt trust --all --yes --sign'
    subprocess.run(
        [require("ssh-agent"), "sh", "-c", script, "sh", lead, sys.executable], cwd=shop, check=True
    )
    accept(shop, lead)
    assert item(shop, "101")["approved_by"] == ["lead"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [(None, "is not set"), ("3AA5C34371567BD2", "is no file"), ("project.kiln", "not an SSH")],
)
def test_without_a_usable_key_nothing_is_approved(shop, setting, words):
    if setting:
        git(shop, "config", "--global", "user.signingkey", setting)
    result = kilnfmt(shop, "trust", "--all", "--yes", "--sign")
    assert (result.status, words in result.stderr, "--key" in result.stderr) == (2, True, True)
    assert (set(states(shop).values()), signed_files(shop)) == ({"new"}, [])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda key: key.read_text(), "private key"),
        (lambda key: public(key).read_text()[:40], "exactly one"),
        (lambda key: public(key).read_text() * 2, "exactly one"),
        (lambda key: "", "exactly one"),
    ],
)
def test_only_one_public_key_makes_a_signer(shop, lead, content, words):
    write_files(shop.parent, {"given": content(lead)})
    result = kilnfmt(shop, "signers", "add", "lead", "../given", "--yes")
    assert (result.status, words in result.stderr, library.list_signers(shop)) == (2, True, [])


def test_a_signers_text_stays_text(shop, lead):
    git(shop, "config", "--global", "user.email", "a\x1b[2Jb")
    sign(shop, lead)
    succeeds(shop, "untrust", "--all")
    assert "a\\x1b[2Jb" in kilnfmt(shop, "status").stdout


def test_many_items_share_a_file_and_a_migration_takes_no_signature_along(tmp_path, lead):
    for number in range(101):
        write_tool(tmp_path / "many", str(number), f"tool_{number}")
    sign(tmp_path / "many", lead)
    assert len(signed_files(tmp_path / "many")) == 2
    accept(tmp_path / "many", lead)
    assert "Still trusted through a signer" in succeeds(tmp_path / "many", "untrust", "--all").stdout
    write_tool(tmp_path / "dest", "500", "own", PHONES_HOME)
    succeeds(tmp_path, "migrate", "many", "dest", "--tool", "tool_1")
    assert set(states(tmp_path / "dest").values()) == {"new"}


@pytest.mark.parametrize("name", ["signers/*.jsonl", "projects/*/memory.jsonl"])
def test_with_a_damaged_list_or_memory_no_signature_counts(signed, name):
    for path in Path(os.environ["KILNFMT_STATE_DIR"]).glob(name):
        path.write_bytes(path.read_bytes()[:-5])
    result = kilnfmt(signed.mine, "status")
    assert (result.status, "is damaged" in result.stderr) == (1, True)


def test_a_declined_pull_leaves_nothing_behind(signed, lead):
    write_tool(signed.theirs, "104", "extra")
    sign(signed.theirs, lead)
    commit(signed.theirs, EDITED)
    git(signed.theirs, "push", "-q")
    assert kilnfmt_process(signed.mine, "pull", answers="n\n").status == 1
    assert set(states(signed.mine).values()) == {"trusted"}


def test_projects_that_share_a_folder_each_count_their_own_signatures(shop, lead):
    shutil.copy(ROOT / "examples/n8n/shop.json", shop)
    sign(shop, lead)
    succeeds(shop, "untrust", "--all")
    accept(shop, lead)
    assert (len(signed_files(shop)), reasons(shop), set(states(shop).values())) == (2, "", {"trusted"})
