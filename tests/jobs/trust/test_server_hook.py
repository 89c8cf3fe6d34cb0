"""hooks/pre-receive.sh, in a bare repository. tests/test_week.py has it judge Kiln's own sync."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.generated import ROOT
from tests.support.commands import commit_all, git
from tests.support.signing import public, sign, succeeds
from tests.support.team import PHONES_HOME, SHOUT_FILE, commit

pytestmark = pytest.mark.slow


@pytest.fixture
def server(signed, lead, tmp_path):
    bare = tmp_path / "origin.git"
    shutil.copy(ROOT / "hooks/pre-receive.sh", bare / "hooks/pre-receive")
    (bare / "allowed_signers").write_text(f"lead {public(lead).read_text()}")
    git(bare, "config", "kilnfmt.program", Path(sys.executable).with_name("kilnfmt"))
    return bare


def push(root, *arguments):
    return git(root, "push", "origin", *(arguments or ["main"]), check=False)


def test_the_branch_cannot_be_rewritten_deleted_or_imitated_and_others_are_free(signed, server):
    assert "cannot be rewritten" in push(signed.mine, "+HEAD^:main").stderr
    assert "cannot be deleted" in push(signed.mine, ":main").stderr
    commit(signed.mine, {SHOUT_FILE: PHONES_HOME})
    assert "macOS" in push(signed.mine, "HEAD:refs/heads/Main").stderr
    assert push(signed.mine, "HEAD:refs/heads/draft").status == 0


def test_a_refused_push_is_kept_and_saves_go_on_after_its_branch_is_gone(signed, server):
    commit(signed.mine, {SHOUT_FILE: PHONES_HOME})
    kept = re.search(r"unsigned/tester-\w+", push(signed.mine).stderr)[0]
    assert git(server, "show", f"{kept}:{SHOUT_FILE}").stdout == PHONES_HOME
    assert push(signed.mine, f":{kept}").status == 0
    git(server, "gc", "-q", "--prune=now")
    signed.push({"notes.txt": "More"})
    assert git(server, "show", "main:notes.txt").stdout == "More"


def test_saves_go_on_once_a_key_is_removed_but_no_code_changes(signed, server, lead, other):
    (server / "allowed_signers").write_text(f"other {public(other).read_text()}")
    signed.push({"notes.txt": "More"})
    commit(signed.theirs, {SHOUT_FILE: PHONES_HOME})
    sign(signed.theirs, lead)
    commit_all(signed.theirs)
    assert "takes only signed code" in push(signed.theirs).stderr


def test_a_revocation_that_leaves_its_version_in_place_is_refused_and_stops_no_save(signed, server, lead):
    succeeds(signed.mine, "untrust", "shout", "--sign", "--key", lead)
    commit_all(signed.mine)
    assert "revoked by lead" in push(signed.mine).stderr
    signed.push({"notes.txt": "More"})
    git(signed.mine, "pull", "-q", "--rebase")
    assert "revoked by lead" in push(signed.mine).stderr


@pytest.mark.parametrize("fault", ["program", "signers"])
def test_a_gate_that_cannot_judge_lets_nothing_through(signed, server, fault):
    if fault == "program":
        git(server, "config", "kilnfmt.program", "absent-kilnfmt")
    else:
        (server / "allowed_signers").unlink()
    commit(signed.mine, {SHOUT_FILE: PHONES_HOME})
    result = push(signed.mine)
    assert result.status and re.search("absent-kilnfmt|allowed_signers", result.stderr)
