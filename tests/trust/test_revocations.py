"""Retiring one version, for yourself and for a team, and the gate for CI."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.generated import ROOT
from tests.support.commands import commit_all, git, kilnfmt, states
from tests.support.projects import write_files
from tests.support.signing import accept, item, public, sign, signed_files, succeeds
from tests.support.team import PHONES_HOME, ROOMY, SHOUT_FILE, alarms, approve, install


def revoke(root, key=None):
    options = ["--sign", "--key", key] if key else []
    return succeeds(root, "untrust", "--digest", item(root, "101")["digest"][:32], "--yes", *options)


def standing(root, *options):
    found = item(root, "101", *options)
    return found["state"] == "trusted", found["revoked"]


def test_retiring_one_version_leaves_the_others(shop):
    good = (shop / SHOUT_FILE).read_text()
    approve(shop)
    approve(write_files(shop, {SHOUT_FILE: PHONES_HOME}))
    revoke(shop)
    assert (item(shop, "101")["state"], standing(shop)) == ("changed", (False, True))
    diff = kilnfmt(shop, "diff").stdout
    assert ("revoked by you" in diff, "+import socket" in diff) == (True, True)
    assert standing(write_files(shop, {SHOUT_FILE: good})) == (True, False)


def test_you_can_overrule_a_signer_and_then_yourself(signed):
    revoke(signed.mine)
    assert standing(signed.mine) == (False, True)
    approve(signed.mine)
    assert standing(signed.mine) == (True, False)


def test_no_rewrite_leads_back_to_a_retired_version(shop):
    approve(shop)
    revoke(shop)
    approve(write_files(shop, {SHOUT_FILE: (shop / SHOUT_FILE).read_text().replace("text: str", "text:str")}))
    succeeds(shop, "fmt")
    assert standing(shop) == (False, True)


def test_a_digest_that_was_never_here_is_revoked_only_for_others(shop, lead):
    assert kilnfmt(shop, "untrust", "--digest", "a" * 64).status == 1
    assert (
        "nothing here has had"
        in succeeds(shop, "untrust", "--digest", "a" * 64, "--sign", "--key", lead).stdout
    )
    assert len(signed_files(shop)) == 1


def test_a_signed_revocation_outranks_your_approval_and_raises_the_alarm(team, lead):
    accept(team.mine, lead)
    install(team.mine)
    assert alarms(git(team.mine, "reset", "--hard")) == 0
    revoke(team.theirs, lead)
    team.push({})
    assert "revoked by lead" in git(team.mine, "pull").stderr
    result = kilnfmt(team.mine, "trust", "--all", "--yes")
    assert (result.status, "cannot be approved" in result.stdout) == (1, True)
    assert standing(team.mine) == (False, True)
    assert kilnfmt(team.mine, "run", "greet", "--args", '{"text": "a"}').status == 1
    approve(write_files(team.mine, {SHOUT_FILE: PHONES_HOME}))
    assert standing(team.mine) == (True, False)


def test_a_revocation_counts_only_while_its_key_is_accepted(team, lead, other):
    accept(team.mine, other)
    revoke(team.theirs, lead)
    team.push({})
    git(team.mine, "pull")
    assert standing(team.mine) == (True, False)
    accept(team.mine, lead)
    assert standing(team.mine) == (False, True)
    succeeds(team.mine, "signers", "remove", "lead")
    assert standing(team.mine) == (True, False)


def test_a_revocation_outlives_its_file_and_the_history(signed, lead):
    revoke(signed.theirs, lead)
    shutil.copytree(signed.theirs / ".kilnfmt/revocations", signed.mine / ".kilnfmt/revocations")
    assert standing(signed.mine) == (False, True)
    shutil.rmtree(signed.mine / ".kilnfmt/revocations")
    shutil.rmtree(os.path.join(os.environ["KILNFMT_STATE_DIR"], "hooks"))
    succeeds(signed.mine, "untrust", "--all")
    assert standing(signed.mine) == (False, True)


@pytest.fixture
def allowed(tmp_path, lead):
    return (
        write_files(tmp_path, {"allowed": f"# The team\nlead@example.invalid {public(lead).read_text()}"})
        / "allowed"
    )


def test_a_revocation_that_came_and_went_between_two_pulls_counts(signed, lead, allowed):
    install(signed.mine)
    for _ in range(2):
        succeeds(signed.mine, "status")
        assert alarms(git(signed.mine, "reset", "--hard")) == 0
    revoke(signed.theirs, lead)
    signed.push({})
    git(signed.theirs, "rm", "-rq", ".kilnfmt/revocations")
    signed.push({})
    assert "revoked by lead" in git(signed.mine, "pull").stderr
    git(allowed.parent, "clone", "-q", "origin.git", "fresh")
    assert standing(allowed.parent / "fresh", "--signers", allowed) == (False, True)


def test_a_revocation_counts_once_it_is_fetched_though_no_file_has_changed(signed, lead):
    for _ in range(2):
        assert standing(signed.mine) == (True, False)
    revoke(signed.theirs, lead)
    signed.push({})
    git(signed.mine, "fetch")
    assert standing(signed.mine) == (False, True)


def test_a_new_comment_does_not_pass_revoked_code_off_as_read(team, lead):
    accept(team.mine, lead)
    revoke(team.theirs, lead)
    team.push({SHOUT_FILE: f"{ROOMY}# Harmless.\n"})
    git(team.mine, "pull")
    diff = kilnfmt(team.mine, "diff").stdout
    assert ("+TOP = 1" in diff, "only comments" in diff) == (True, False)


def test_an_approval_that_was_deleted_among_the_revocations_does_not_live_on(signed):
    git(signed.theirs, "mv", ".kilnfmt/approvals", ".kilnfmt/revocations")
    signed.push({})
    git(signed.theirs, "rm", "-rq", ".kilnfmt")
    signed.push({})
    git(signed.mine, "pull")
    assert set(states(signed.mine).values()) == {"new"}


@pytest.mark.parametrize(
    "hiding",
    [
        "mkdir .kilnfmt/revocations/old && mv .kilnfmt/revocations/*.json .kilnfmt/revocations/old",
        "mv .kilnfmt aside && mv aside/revocations .kilnfmt && git add -A && git commit -qm Aside"
        " && rm -r .kilnfmt && mv aside .kilnfmt",
        "rm -r .kilnfmt/revocations && mkdir moved && mv .kilnfmt code_tools ext* tasks project.kiln moved",
    ],
    ids=["in a subfolder", "under another name", "by moving the project"],
)
def test_no_later_commit_hides_a_revocation_from_the_gate(signed, lead, allowed, hiding):
    revoke(signed.theirs, lead)
    signed.push({})
    subprocess.run(hiding, shell=True, cwd=signed.theirs, check=True)
    signed.push({})
    git(allowed.parent, "clone", "-q", "origin.git", "fresh")
    git(allowed.parent / "fresh", "config", "log.follow", "true")
    assert standing(allowed.parent, "fresh", "--signers", allowed) == (False, True)


def test_the_gate_serves_every_format_from_any_folder(tmp_path, lead, allowed):
    commit_all(root := shutil.copytree(ROOT / "examples", tmp_path / "root"))
    assert kilnfmt(tmp_path, "status", "root", "--signers", allowed).status == 1
    sign(root, lead)
    assert succeeds(tmp_path, "status", "root", "--signers", allowed).stderr == ""


def test_the_gate_counts_signatures_and_nothing_on_this_machine(signed, other, allowed):
    succeeds(signed.mine, "status", "--signers", allowed)
    assert item(signed.mine, "101", "--signers", allowed)["approved_by"] == ["lead@example.invalid"]
    accept(signed.mine, other)
    sign(write_files(signed.mine, {SHOUT_FILE: PHONES_HOME}), other)
    succeeds(signed.mine, "status")
    result = kilnfmt(signed.mine, "status", "--signers", allowed)
    assert (result.status, "unknown key" in result.stdout, "gains: network" in result.stdout) == (
        1,
        True,
        True,
    )
    allowed.write_text(
        f"{allowed.read_text()}other {public(other).read_text()}", encoding="utf-8-sig", newline="\r\n"
    )
    succeeds(signed.mine, "status", "--signers", allowed)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ('namespaces="git,kilnfmt"', 0),
        ('namespaces="git"', 1),
        ('valid-before="20200101"', 1),
        ("cert-authority", 1),
    ],
)
def test_the_gate_obeys_a_lines_options(signed, lead, allowed, options, status):
    allowed.write_text(f"lead {options} {public(lead).read_text()}")
    assert kilnfmt(signed.mine, "status", "--signers", allowed).status == status


@pytest.mark.parametrize(
    ("text", "words"), [("\n", "no signer"), ("ssh-ed25519 AAAAC3 me", "not an allowed_signers")]
)
def test_a_file_that_lists_no_signer_is_no_pass(signed, allowed, text, words):
    allowed.write_text(text)
    result = kilnfmt(signed.mine, "status", "--signers", allowed)
    assert (result.status, words in result.stderr) == (2, True)


def test_a_history_that_cannot_be_searched_is_no_pass_and_the_hint_mends_it(signed, lead, allowed):
    revoke(signed.theirs, lead)
    signed.push({})
    git(signed.theirs, "rm", "-rq", ".kilnfmt/revocations")
    signed.push({})
    origin, partial = allowed.parent / "origin.git", allowed.parent / "partial"
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(origin, "clone", "-q", "--filter=blob:none", origin.as_uri(), partial)
    accept(partial, lead)
    for options in ([], ["--signers", allowed]):
        result = kilnfmt(partial, "status", *options)
        assert ("Not approved: 6 of 6" in result.stdout, "cannot search" in result.stderr) == (True, True)
    git(partial, *shlex.split(re.search("`git (.*)`", result.stderr)[1]))
    assert (standing(partial), item(partial, "102")["state"]) == ((False, True), "trusted")
