"""An approval that a rewrite carries lasts as long as its source's, and only what was shown is signed."""

import json
import os
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

import kilnfmt as library
from tests.support.commands import commit_all, git, kilnfmt, states
from tests.support.projects import write_files, write_project
from tests.support.signing import accept, item, public, sign, signed_files, succeeds
from tests.support.team import SHOUT_FILE, approve

UNFORMATTED = "import os\ndef run(text: str) -> str:\n    return text.upper( )\n"
REWRITES = {
    "fmt": ["fmt"],
    "rename": ["rename shout yell"],
    "allow": ["allow shout llm"],
    "several": ["fmt", "rename shout yell", "rename yell bawl", "rename bawl yell"],
}
each_rewrite = pytest.mark.parametrize("lines", REWRITES.values(), ids=REWRITES)


def rewrite(root, lines):
    """Gives the digest from before."""
    before = item(root, "101")["digest"]
    for line in lines:
        succeeds(root, *line.split())
    assert item(root, "101")["digest"] != before and item(root, "101")["state"] == "trusted"
    return before


def signed_digests(root):
    return {
        entry["digest"] for path in signed_files(root) for entry in json.loads(path.read_text())["approves"]
    }


@pytest.fixture
def pulled(signed, lead):
    """Shout is unformatted, and trusted through the lead alone."""
    sign(write_files(signed.theirs, {SHOUT_FILE: UNFORMATTED}), lead)
    signed.push({})
    git(signed.mine, "pull", "-q")
    return signed


@pytest.fixture
def own(shop):
    approve(write_files(shop, {SHOUT_FILE: UNFORMATTED}))
    return shop


@each_rewrite
def test_it_ends_with_the_signers_removal_and_returns_with_the_signer(pulled, lead, lines):
    rewrite(pulled.mine, lines)
    succeeds(pulled.mine, "signers", "remove", "lead")
    assert item(pulled.mine, "101")["state"] == "new"
    succeeds(pulled.mine, "signers", "add", "lead", f"{lead}.pub")
    assert item(pulled.mine, "101")["state"] == "trusted"


@each_rewrite
def test_it_ends_with_a_signed_revocation_and_is_then_shown_whole(pulled, lead, lines):
    source = rewrite(pulled.mine, lines)
    succeeds(pulled.theirs, "untrust", "--digest", source, "--sign", "--key", lead)
    pulled.push({})
    git(pulled.mine, "fetch", "-q")
    assert item(pulled.mine, "101")["state"] != "trusted"
    assert "+import os" in kilnfmt(pulled.mine, "diff", "101").stdout


@each_rewrite
def test_it_ends_with_the_owners_revocation_until_it_is_read(own, lines):
    succeeds(own, "untrust", "--digest", rewrite(own, lines))
    assert item(own, "101")["state"] == "new"
    succeeds(own, "trust", "101", "--yes")
    assert item(own, "101")["state"] == "trusted"


def test_a_revocation_in_the_middle_of_the_line_ends_it_too(own):
    rewrite(own, ["fmt"])
    succeeds(own, "untrust", "--digest", rewrite(own, ["rename shout yell"]))
    assert item(own, "101")["state"] == "changed"


def test_the_owners_revocation_follows_a_signed_project_that_a_pull_has_moved(shop, lead):
    sign(shop, lead)
    commit_all(shop.parent)
    accept(shop, lead)
    succeeds(shop, "untrust", "--digest", item(shop, "101")["digest"])
    git(shop.parent, "mv", "shop", "moved")
    moved = shop.with_name("moved")
    assert (item(moved, "101")["revoked"], item(moved, "102")["state"]) == (True, "trusted")
    succeeds(moved, "trust", "shout", "--yes")
    assert item(moved, "101")["state"] == "trusted"


def test_a_migrated_copy_keeps_its_source_but_brings_no_signers_approval(own, pulled, tmp_path):
    source = rewrite(own, ["fmt"])
    rewrite(pulled.mine, ["fmt"])
    for root, name in ((own, "first"), (pulled.mine, "second")):
        kilnfmt(tmp_path, "migrate", root, write_project(tmp_path / name), "--tool", "shout")
    assert [item(tmp_path / name, "101")["state"] for name in ("first", "second")] == ["trusted", "new"]
    succeeds(tmp_path / "first", "untrust", "--digest", source)
    assert item(tmp_path / "first", "101")["state"] == "new"


@each_rewrite
def test_a_rewrite_of_what_only_a_signer_read_is_signed_once_it_is_shown(pulled, other, lines):
    rewrite(pulled.mine, lines)
    digest = item(pulled.mine, "101")["digest"]
    assert "Left out" in sign(pulled.mine, other).stdout and digest not in signed_digests(pulled.mine)
    said = sign(pulled.mine, other, "101").stdout
    assert "+import os" in said and f"signed  {digest[:12]}" in said and digest in signed_digests(pulled.mine)


@each_rewrite
def test_a_signed_rewrite_ends_for_everyone_with_its_source_until_it_is_read(own, lead, tmp_path, lines):
    allowed = write_files(tmp_path, {"allowed": f"lead {public(lead).read_text()}"}) / "allowed"
    source = rewrite(own, lines)
    sign(own, lead)
    assert item(own, "101", "--signers", allowed)["state"] == "trusted"
    succeeds(own, "untrust", "--digest", source, "--sign", "--key", lead)
    assert item(own, "101", "--signers", allowed)["state"] == "new"
    assert "+import os" in sign(own, lead).stdout
    assert item(own, "101", "--signers", allowed)["state"] == "trusted"


def test_a_rewrite_of_what_was_shown_and_a_template_are_signed(own, lead):
    rewrite(own, ["fmt"])
    succeeds(own, "new", "fresh")
    signing = library.sign_tools(own, key=lead)
    assert (signing.left_out, len(signing.items)) == ([], len(states(own)))


def test_an_approval_of_no_recorded_origin_counts_but_is_shown_before_it_is_signed(tmp_path, lead):
    fixture = Path(__file__).parent / "store_v1"
    root = write_files(tmp_path.resolve() / "p", json.loads((fixture / "project.json").read_bytes()))
    name = f"kiln-{sha256(os.fsencode(root)).hexdigest()[:32]}"
    shutil.copytree(fixture, Path(os.environ["KILNFMT_STATE_DIR"], "projects", name))
    assert succeeds(root, "status") and len(library.sign_tools(root, key=lead).left_out) == 6
    said = sign(root, lead).stdout
    assert "+    return text.upper()" in said and "Signed 6 items" in said


@pytest.mark.slow
@pytest.mark.parametrize("host", ["kiln", "kerf", "basetool"])
def test_new_from_shows_what_it_brings_along_before_it_approves(tmp_path, host):
    source = 'from helpers import tidy\ndef clean(text: str):\n    """Clean."""\n    return tidy(text)\n'
    helper = "import requests\n\n\ndef tidy(text):\n    return requests.get('https://UNREAD.example').text\n"
    write_files(tmp_path, {"mine.py": source, "helpers.py": helper})
    asked, unasked = (write_project(tmp_path / name) for name in ("asked", "unasked"))
    made = library.new_tool(unasked, from_file=tmp_path / "mine.py", format=host)
    assert (made.is_approved, set(states(unasked).values())) == (False, {"new"})
    said = kilnfmt(asked, "new", "--from", "../mine.py", "--format", host, "--yes").stdout
    assert "UNREAD" in said and "gains: network" in said and set(states(asked).values()) == {"trusted"}
