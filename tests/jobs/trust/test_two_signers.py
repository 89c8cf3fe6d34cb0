"""With `--signatures 2`, nobody passes a change alone."""

import re
import shutil
import subprocess

import pytest

import kilnfmt as library
from tests.support.commands import commit_all, git, kilnfmt
from tests.support.n8n import node, write_workflow
from tests.support.projects import edit_json, write_tool
from tests.support.signing import accept, item, make_key, public, sign, signed_files, succeeds

FIRST = "def run(text: str) -> str:\n    first = 1\n" + "    text += ' '\n" * 9 + "    return text\n"
HIDDEN = FIRST.replace("first = 1", "hidden = 2")
COSMETIC = HIDDEN.replace("return text", "return text[:]")


@pytest.fixture
def repo(tmp_path, lead):
    write_tool(root := tmp_path / "repo", "101", "shout", FIRST)
    commit_all(root)
    sign(root, lead)
    commit_all(root)
    return root


@pytest.fixture
def allowed(tmp_path, lead, other):
    return listing(tmp_path, "lead {0}\nother {1}", lead, other)


def listing(folder, text, *keys):
    (folder / "allowed").write_text(text.format(*(public(key).read_text().strip() for key in keys)))
    return folder / "allowed"


def gate(root, allowed, *options):
    return kilnfmt(root, "status", "--signers", allowed, "--signatures", 2, *options)


def signers(root, allowed):
    [found] = library.trust_status(root, signers=allowed, signatures=2)
    assert (found.state == "trusted") == (len(found.signed_by) >= 2)
    return found.signed_by


def clone(repo):
    git(repo.parent, "clone", "-q", repo, "second")
    return repo.with_name("second")


def certify(key, authority, names):
    subprocess.run(["ssh-keygen", "-q", "-s", authority, "-I", "id", "-n", names, public(key)], check=True)
    return key.with_name(f"{key.name}-cert.pub")


def test_the_gate_says_who_has_signed_and_its_advice_adds_the_second(repo, lead, other, allowed):
    shutil.copy(signed_files(repo)[0], repo / ".kilnfmt/approvals/copy.json")
    short = gate(repo, allowed)
    assert (short.status, "1 of 2 signatures: lead" in short.stdout) == (1, True)
    document = gate(repo, allowed, "--format", "json").json
    [tool] = document["artifacts"]
    assert (document["signatures_needed"], tool["signed_by"], tool["approved_by"]) == (2, ["lead"], [])
    accept(second := clone(repo), lead)
    advice = re.search(r"`kilnfmt (trust .*)`", short.stdout)[1].split()
    assert "no terminal" in kilnfmt(second, *advice, "--key", other).stderr
    shown = succeeds(second, *advice, "--key", other, "--yes").stdout
    assert "+    first = 1" in shown and "your signature covers every line" in shown
    passed = gate(second, allowed)
    assert (passed.status, "each by at least 2 signers" in passed.stdout) == (0, True)


def test_signatures_from_two_branches_merge_and_one_revocation_ends_them(repo, lead, other, allowed):
    git(repo, "switch", "-qc", "side", "HEAD~")
    sign(repo, other)
    commit_all(repo)
    git(repo, "merge", "-q", "--no-edit", "main")
    assert signers(repo, allowed) == ["lead", "other"]
    succeeds(repo, "untrust", "shout", "--sign", "--key", other)
    result = gate(repo, allowed)
    assert (result.status, "revoked by other" in result.stdout, "signatures" in result.stdout) == (
        1,
        True,
        False,
    )


def test_keys_that_may_be_in_one_pair_of_hands_count_once(repo, lead, other, tmp_path):
    spare = make_key(tmp_path / "spare")
    sign(repo, other)
    for text, count in {
        "ann {0}\nbo {0}": 1,
        "ann,bo {0}": 1,
        "ann {0}\nann {1}": 1,
        "ann {0}\nANN {1}": 1,
        "ann {0}\nbo,ann {1}": 1,
        "ann {0}\nbo {1}\nann,bo {2}": 1,
        'ann {0}\nbo {1}\nann namespaces="git" {1}': 1,
        'ann {0}\nbo {1}\nann valid-before="20200101" {1}': 1,
        'ann {0}\nbo namespaces="git" {1}': 1,
        "*@a.invalid {0}\nann@a.invalid {1}": 1,
        "* {0}\n?* {1}": 1,
        "ann {0}\nbo {1}\n* {2}": 2,
        'x namespaces="git" {0}\n"Ann A" {0}\n"Ann B" {1}': 2,
    }.items():
        assert len(signers(repo, listing(tmp_path, text, lead, other, spare))) == count, text


@pytest.mark.parametrize(
    ("names", "also", "count"),
    [("bo", "", 2), ("ann", "", 1), ("bo,ann", "", 1), ("bo", "boss {0}", 1), ("bo", "bo {1}", 1)],
)
def test_certificates_count_by_the_names_in_them(repo, lead, other, tmp_path, names, also, count):
    authority = make_key(tmp_path / "authority")
    shutil.rmtree(repo / ".kilnfmt")
    sign(repo, certify(lead, authority, "ann"))
    sign(repo, certify(other, authority, names))
    allowed = listing(tmp_path, "ann,bo cert-authority {0}\n" + also, authority, lead)
    assert len(signers(repo, allowed)) == count


def test_a_rewrite_and_a_callee_each_need_their_own_signatures(repo, lead, other, allowed):
    sign(repo, other)
    succeeds(repo, "rename", "shout", "--function", "yell")
    assert signers(repo, allowed) == []
    sign(repo, lead)
    assert signers(repo, allowed) == ["lead"]
    write_tool(repo, "102", "caller", calls=["101"])
    sign(repo, lead)
    sign(repo, other, "caller")
    caller = item(repo, "102", "--signers", allowed, "--signatures", 2)
    assert (caller["state"], len(caller["reaches_untrusted"])) == ("trusted", 1)


@pytest.mark.parametrize("approves_first", [False, True])
def test_lines_that_only_their_author_has_signed_are_shown_to_the_next_signer(
    repo, lead, other, approves_first
):
    sign(second := clone(repo), other)
    accept(second, lead)
    for code in (HIDDEN, COSMETIC):
        next(repo.glob("code_tools/*/tool.py")).write_text(code)
        if code == HIDDEN:
            sign(repo, lead)
        commit_all(repo)
        git(second, "pull", "-q")
        kilnfmt(second, "status")
    if approves_first:
        assert "hidden" not in succeeds(second, "trust", "--all", "--yes").stdout
        assert library.sign_tools(second, key=other).signed == 0
    shown = sign(second, other).stdout
    assert "-    first = 1\n+    hidden = 2" in shown and "Signed 1 item" in shown


def test_one_signer_dismisses_neither_a_removal_nor_a_change_of_id(repo, lead, other, allowed):
    write_workflow(repo / "flows", node("return query"))
    sign(repo, lead)
    commit_all(repo)
    write_workflow(repo / "flows")
    edit_json(repo / "project.kiln", id="999")
    sign(repo, lead)
    commit_all(repo)
    result = gate(second := clone(repo), allowed)
    assert result.stdout.count("         1 of 2 signatures: lead") == 2
    assert "`id 999` (1 of 2 signatures: lead)" in result.stderr
    sign(second, other)
    assert gate(second, allowed).status == 1
    succeeds(second, *re.search(r"`kilnfmt (untrust .*)`", result.stdout)[1].split(), "--key", other)
    commit_all(second)
    assert gate(second, allowed).status == 0


def test_a_number_that_cannot_be_met_is_named(repo, allowed):
    for number in ("0", "-1", "two", "1.5"):
        result = kilnfmt(repo, "status", "--signers", allowed, "--signatures", number)
        assert (result.status, "--signatures" in result.stderr) == (2, True)
    assert "goes with --signers" in kilnfmt(repo, "status", "--signatures", 2).stderr
    result = kilnfmt(repo, "status", "--signers", allowed, "--signatures", 3)
    assert (result.status, "has 2 different signers" in result.stderr) == (1, True)
    for options in ({"signatures": 2}, *({"signers": allowed, "signatures": n} for n in (0, "2", True))):
        with pytest.raises(library.KilnfmtError, match="signatures"):
            library.trust_status(repo, **options)
