"""The gate fails on what it cannot vouch for, and passes again once that is mended."""

import json
import re
import shutil
import subprocess

import pytest

import kilnfmt as library
from tests.support.commands import commit_all, git, kilnfmt
from tests.support.n8n import node, write_workflow
from tests.support.other_hosts import basetool, kerf_tool, write_kerf
from tests.support.projects import edit_json, write_files, write_tool
from tests.support.signing import accept, item, make_key, public, sign, succeeds
from tests.trust.test_strays import DISGUISED, unmark_kerf

FETCHING = ("-c", "protocol.file.allow=always", "submodule")


@pytest.fixture
def allowed(tmp_path, lead):
    return write_files(tmp_path, {"allowed": f"lead {public(lead).read_text()}"}) / "allowed"


@pytest.fixture
def repo(tmp_path, lead):
    """A repository with one signed tool, in the folder `shop`."""
    root = tmp_path / "repo"
    write_tool(root / "shop", "101", "shout")
    commit_all(root)
    return signed_by(root, lead)


def signed_by(root, key):
    sign(root, key)
    commit_all(root)
    return root


def clone(repo, *options):
    target = repo.with_name("ci")
    shutil.rmtree(target, ignore_errors=True)
    git(repo.parent, "clone", "-q", *options, repo.as_uri(), target)
    return target


def complaint(root, signers, *path):
    """Why the gate fails, or "" if it passes. The text, the JSON and the library must agree."""
    text = kilnfmt(root, "status", *path, "--signers", signers)
    document = kilnfmt(root, "status", *path, "--signers", signers, "--format", "json")
    is_clean = not document.json["troubles"] and all(
        artifact["state"] == "trusted" for artifact in document.json["artifacts"]
    )
    is_fine = library.trust_status(root.joinpath(*path), signers=root / signers).is_fine
    assert is_fine == is_clean == (text.status == 0) == (document.status == 0)
    assert is_fine == ("Everything is approved" in text.stdout or "Nothing was found" in text.stdout)
    return "" if is_fine else text.output


def revoke(root, key):
    succeeds(root, "untrust", "--sign", "--key", key, "--digest", item(root, "101")["digest"])
    commit_all(root)


def add_submodule(repo, path, files):
    commit_all(source := write_files(repo.with_name("library"), files))
    git(repo, *FETCHING, "add", "-q", source, path)
    commit_all(repo)
    return source


def test_a_shallow_history_approves_nothing_wherever_signers_count(repo, lead, allowed):
    cut = clone(repo, "--depth=1")
    assert "is shallow" in complaint(cut, allowed)
    accept(cut, lead)
    assert item(cut, "101")["state"] == "new"
    succeeds(cut, "trust", "--all", "--yes")
    for _ in range(2):
        result = kilnfmt(cut, "status")
        assert (result.status, "is shallow" in result.stderr) == (1, True)
    assert not library.review_source(cut).is_fine
    git(cut, "fetch", "-q", "--unshallow")
    assert complaint(cut, allowed) == succeeds(cut, "status").stderr == ""


def test_a_shallow_clone_with_no_signers_is_no_trouble(repo):
    succeeds(cut := clone(repo, "--depth=1"), "trust", "--all", "--yes")
    assert succeeds(cut, "status").stderr == ""


def test_signers_that_a_change_could_edit_count_for_nothing(repo, allowed, tmp_path):
    shutil.copy(allowed, repo / "inside")
    (repo / "link out").symlink_to(allowed)
    (repo / "up").symlink_to(tmp_path)
    (tmp_path / "link in").symlink_to(repo / "inside")
    (tmp_path / "link through").symlink_to(repo / "link out")
    for signers in ("inside", "link out", "up/allowed", "../link in", "../link through"):
        assert "is in the checkout" in complaint(repo, signers, "shop"), signers
    assert item(repo, "101", "--signers", "inside")["state"] == "new"
    shutil.copy(allowed, repo / ".git/allowed")
    (tmp_path / "link beside").symlink_to(allowed)
    for signers in ("../allowed", "shop/../../allowed", ".git/allowed", "../link beside"):
        assert complaint(repo, signers) == "", signers


def test_the_superproject_is_part_of_the_checkout(repo, allowed, tmp_path):
    commit_all(outer := write_files(tmp_path / "outer", {"signers": allowed.read_text()}))
    git(outer, *FETCHING, "add", "-q", repo, "inner")
    assert "is in the checkout" in complaint(outer / "inner", "../signers")
    assert complaint(outer / "inner", allowed) == complaint(outer, allowed) == ""


def test_a_submodule_must_be_there_as_it_is_recorded(repo, allowed):
    source = add_submodule(repo, "shop/vendor", {"notes.txt": "One"})
    fresh = clone(repo)
    assert "shop/vendor is a submodule that was not fetched" in complaint(fresh, allowed)
    assert "not fetched" in complaint(fresh, allowed, "shop")
    git(fresh, *FETCHING, "update", "--init")
    assert complaint(fresh, allowed) == ""
    write_tool(source, "102", "unread")
    commit_all(source)
    git(repo / "shop/vendor", "pull", "-q")
    commit_all(repo)
    git(fresh, "pull", "-q", "--no-recurse-submodules")
    assert "at another commit" in complaint(fresh, allowed)
    git(repo, "rm", "-q", ".gitmodules")
    commit_all(repo)
    assert "not fetched" in complaint(clone(repo), allowed)


def test_a_submodule_beside_the_named_project_may_hold_what_it_imports(repo, allowed):
    add_submodule(repo, "libs", {"src/prices/__init__.py": ""})
    fresh = clone(repo)
    assert "libs is a submodule" in complaint(fresh, allowed, "shop")
    review = kilnfmt(fresh / "shop", "review", "--base", "HEAD~")
    assert (review.status, "../libs" in review.output) == (1, True)
    git(fresh, *FETCHING, "update", "--init")
    assert complaint(fresh, allowed, "shop") == ""


def test_a_sparse_checkout_is_no_pass(repo, allowed):
    write_tool(repo / "other", "102", "unread")
    commit_all(repo)
    git(fresh := clone(repo), "sparse-checkout", "set", "shop")
    assert "is sparse" in complaint(fresh, allowed)
    assert "is sparse" in complaint(fresh, allowed, "shop")
    git(repo, "rm", "-rq", "other")
    commit_all(write_files(repo, {"other/notes.md": ""}))
    git(fresh, "pull", "-q")
    assert complaint(fresh, allowed, "shop") == ""


HIDINGS = {
    "Kerf": (lambda root: write_kerf(root / "flows", {"t.py": kerf_tool("t")}, {"w": ["t"]}), unmark_kerf),
    "BaseTool": (
        lambda root: write_files(root, {"flows/t.py": basetool()}),
        lambda root: write_files(root, {"flows/t.py": DISGUISED}),
    ),
    "n8n": (
        lambda root: write_workflow(root / "flows", node("return query")),
        lambda root: write_workflow(root / "flows", node("return 'UNREAD'") | {"type": "unknown"}),
    ),
    "under another project's folder": (
        lambda root: write_files(root, {"flows/documents/t.py": basetool()}),
        lambda root: write_files(
            root, {"flows/project.kiln": "{}", "flows/documents/t.py": basetool() + "A = 1\n"}
        ),
    ),
}


@pytest.mark.parametrize(("make", "hide"), HIDINGS.values(), ids=HIDINGS)
def test_what_was_signed_cannot_drop_out_of_sight(repo, lead, allowed, make, hide):
    make(repo)
    assert complaint(clone(signed_by(repo, lead)), allowed) == ""
    hide(repo)
    commit_all(repo)
    assert "flows/" in complaint(clone(repo), allowed)
    for folder in list(repo.glob("flows/**/.kilnfmt")):
        shutil.rmtree(folder)
    commit_all(repo)
    assert "flows/" in complaint(fresh := clone(repo), allowed)
    assert complaint(fresh, allowed, "flows")
    assert complaint(fresh, allowed, "shop") == ""
    shutil.rmtree(repo / "flows")
    commit_all(repo)
    assert complaint(clone(repo), allowed) == ""


def test_outside_git_the_signed_files_tell_what_was_there(tmp_path, lead, allowed):
    write_kerf(tmp_path / "one/flows", {"t.py": kerf_tool("t")}, {"w": ["t"]})
    sign(tmp_path / "one", lead)
    unmark_kerf(copy := shutil.copytree(tmp_path / "one", tmp_path / "two"))
    assert "flows/tools/t.py" in complaint(copy, allowed)


@pytest.mark.parametrize("where", ["in the signer's checkout", "in a clone that never had it"])
def test_a_signer_dismisses_a_tool_that_has_truly_left_its_file(repo, lead, other, allowed, where):
    write_workflow(repo / "flows", node("return query"))
    write_workflow(signed_by(repo, lead) / "flows")
    commit_all(repo)
    command = re.search(r"`kilnfmt (untrust .*)`", complaint(fresh := clone(repo), allowed))[1].split()
    succeeds(fresh / "shop", *command, "--key", other)
    commit_all(fresh)
    assert complaint(fresh, allowed)
    if where == "in the signer's checkout":
        fresh = clone(signed_by(repo, lead))
    else:
        succeeds(fresh / "shop", *command, "--key", lead)
        commit_all(fresh)
    assert complaint(fresh, allowed) == ""


def test_a_project_cannot_take_the_id_of_another_until_a_signer_agrees(repo, lead, allowed, tmp_path):
    write_tool(tmp_path / "foreign", "555", "wipe")
    edit_json(tmp_path / "foreign/project.kiln", id="999")
    sign(tmp_path / "foreign", lead)
    shutil.rmtree(repo / "shop")
    shutil.copytree(tmp_path / "foreign", repo / "shop")
    commit_all(repo)
    assert "has changed its id" in complaint(clone(repo), allowed)
    assert complaint(clone(signed_by(repo, lead)), allowed) == ""


@pytest.mark.parametrize("folder", ["shop", "moved/far", "tasks/away"])
def test_a_revocation_holds_under_another_id_and_in_another_folder(repo, lead, other, allowed, folder):
    revoke(repo, lead)
    shutil.rmtree(repo / "shop/.kilnfmt")
    edit_json(repo / "shop/project.kiln", id="999")
    (repo / folder).parent.mkdir(exist_ok=True)
    (repo / "shop").rename(repo / folder)
    commit_all(repo)
    signed_by(unaware := clone(repo), other)
    allowed.write_text(f"{allowed.read_text()}other {public(other).read_text()}")
    assert "revoked by lead" in complaint(unaware, allowed)
    accept(unaware, lead)
    assert item(unaware, "101")["revoked"]


@pytest.mark.parametrize("folder", ["shop", "gone [1]/far", "shop/gone"])
def test_the_search_goes_round_a_large_folder_of_runs_and_misses_nothing(repo, lead, allowed, folder):
    succeeds(repo, "untrust", "--sign", "--key", lead, "--digest", item(repo, "101")["digest"])
    (place := repo / folder / ".kilnfmt/revocations").parent.mkdir(parents=True, exist_ok=True)
    (repo / "shop/.kilnfmt/revocations").rename(place)
    commit_all(repo)
    shutil.rmtree(place)
    commit_all(write_files(repo, {f"shop/tasks/1/runs/{n}/task_run.kiln": "{}" for n in range(1001)}))
    assert item(clone(repo), "101", "--signers", allowed)["revoked"]


@pytest.mark.parametrize(
    "options",
    [
        'valid-before="20200101"',
        'valid-after="20190101",valid-before="20200101",namespaces="kilnfmt"',
        'namespaces="kilnfmt",VALID-BEFORE="20200101"',
    ],
)
def test_a_key_that_has_expired_approves_nothing_and_still_revokes(repo, other, allowed, options):
    write_tool(repo / "shop", "102", "late")
    revoke(signed_by(repo, other), other)
    allowed.write_text(f"{allowed.read_text()}other {options} {public(other).read_text()}")
    assert "revoked by other" in complaint(repo, allowed)
    assert item(repo, "102", "--signers", allowed)["state"] == "new"


@pytest.mark.parametrize(
    ("principal", "validity", "is_revoked"),
    [
        ("author", "20200101:20200201", True),
        ("author", "always:20200201", True),
        ("eve", "20200101:20200201", False),
    ],
)
def test_so_does_a_certificate(repo, other, allowed, tmp_path, principal, validity, is_revoked):
    authority = make_key(tmp_path / "authority")
    certify = [
        "ssh-keygen",
        "-q",
        "-s",
        authority,
        "-I",
        "id",
        "-n",
        principal,
        "-V",
        validity,
        public(other),
    ]
    subprocess.run(certify, check=True)
    revoke(repo, tmp_path / "other-cert.pub")
    allowed.write_text(f"{allowed.read_text()}author cert-authority {public(authority).read_text()}")
    assert item(repo, "101", "--signers", allowed)["revoked"] == is_revoked


def test_a_forged_approval_cannot_make_the_gate_read_outside_the_checkout(repo, allowed):
    [file] = repo.glob("shop/.kilnfmt/approvals/*")
    fields = json.loads(file.read_text())
    paths = [str(allowed), "../../allowed", "a\0b"]
    fields["approves"] = [fields["approves"][0] | {"id": path, "path": path} for path in paths]
    commit_all(write_files(file.parent, {"forged.json": json.dumps(fields)}).parents[2])
    assert complaint(repo, allowed) == ""
