import functools
import http.server
import os
import subprocess
import tempfile
import threading

import pytest

from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import open_source, select_in
from kilnfmt.trees import remote
from tests.support.commands import commit_all, git
from tests.support.projects import write_files


@pytest.fixture
def history(shop):
    """`note` is "old" at the tag v1, "new" on main and "side" on a branch."""
    commit_all(write_files(shop, {"note": "old"}))
    git(shop, "tag", "v1")
    git(shop, "switch", "-qc", "side")
    commit_all(write_files(shop, {"note": "side"}))
    git(shop, "switch", "-q", "main")
    commit_all(write_files(shop, {"note": "new"}))
    return shop


def notes(source, base=None):
    with open_source(str(source), base=base) as opened:
        assert select_in(opened).projects
        return [tree.read("note").decode() for tree in (opened.tree, opened.base) if tree]


@pytest.mark.parametrize("base", ["v1", "HEAD~1", "origin/side~1"])
def test_a_url_and_a_folder_can_be_read_at_a_base(history, base):
    assert notes(history.as_uri(), base) == ["new", "old"]
    assert notes(history, base.removeprefix("origin/")) == ["new", "old"]


def test_a_url_may_name_a_ref(history):
    assert notes(f"{history.as_uri()}#side") == ["side"]


def test_a_url_is_no_checkout_and_leaves_nothing_behind(history, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(write_files(tmp_path / "scratch", {"a": ""})))
    with open_source(history.as_uri()) as source:
        assert select_in(source).projects[0].location is None
        assert not list((tmp_path / "scratch").rglob("tool.py"))
    assert os.listdir(tmp_path / "scratch") == ["a"]


def test_a_bare_repository_is_read_even_if_its_head_names_no_branch(history, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "-b", "master", "bare.git")
    with pytest.raises(KilnfmtError, match="no commits"):
        notes(tmp_path / "bare.git")
    git(history, "push", "-q", tmp_path / "bare.git", "main")
    git(tmp_path, "config", "--global", "safe.bareRepository", "explicit")
    assert notes(tmp_path / "bare.git") == ["new"]


def test_a_bare_repository_may_keep_its_refs_in_a_reftable(history, tmp_path):
    if git(
        tmp_path, "clone", "-q", "--bare", "--ref-format=reftable", history, "bare.git", check=False
    ).status:
        pytest.skip("needs git 2.45")
    assert notes(tmp_path / "bare.git") == ["new"]


def test_http_works_and_credentials_are_never_shown(history):
    git(history, "update-server-info")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=history)
    git(history, "config", "--global", "http.proxy", "")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        try:
            with open_source(f"http://me:hunter2@{address}/.git") as source:
                assert (source.name, source.tree.read("note")) == (f"http://{address}/.git", b"new")
            with pytest.raises(KilnfmtError, match="not found") as refusal:
                notes(f"http://me:hunter2@{address}/gone.git")
        finally:
            server.shutdown()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "--upload-pack=touch ran",
        "ext::sh -c touch% ran",
        "fd::0",
        "helper://a",
        "ssh://-oProxyCommand=touch ran/a",
        "me@-oProxyCommand=touch ran:a",
        "file:///a\nb",
    ],
)
def test_a_url_that_could_start_a_program_never_reaches_git(url, monkeypatch):
    monkeypatch.setattr(remote, "_git", lambda *_: pytest.fail("git was started"))
    with pytest.raises(KilnfmtError, match="refusing"):
        notes(url)


def test_an_unreachable_remote_or_a_bad_ref_names_the_cause(history, tmp_path):
    with pytest.raises(KilnfmtError, match="does not appear to be a git repository"):
        notes((tmp_path / "gone").as_uri())
    for source in (history, history.as_uri()):
        for ref in ("nope", "--output=ran", ""):
            with pytest.raises(KilnfmtError, match=f"'{ref}' names no commit"):
                notes(source, ref)


def test_a_base_needs_a_repository(shop):
    with pytest.raises(KilnfmtError, match="not a git repository"):
        notes(shop, "HEAD")


def test_programs_named_by_a_received_config_never_run(history, tmp_path):
    trap = write_files(tmp_path, {"trap": f"#!/bin/sh\ntouch '{tmp_path}/ran'\nexit 1\n"}) / "trap"
    trap.chmod(0o755)
    write_files(history, {".gitattributes": "* filter=x diff=x\n", ".git/refs/heads/lost": "1" * 40 + "\n"})
    keys = "core.fsmonitor core.pager core.sshCommand core.alternateRefsCommand diff.external diff.x.textconv"
    keys += " filter.x.clean filter.x.smudge uploadpack.packObjectsHook remote.origin.uploadpack"
    for key in keys.split():
        git(history, "config", key, trap)
    git(history, "config", "remote.origin.url", tmp_path)
    git(history, "config", "remote.origin.promisor", "true")
    assert notes(history, "v1") == ["new", "old"]
    for source in (history, history.as_uri()):
        with pytest.raises(KilnfmtError):
            notes(source, "lost")
    (history / ".git/refs/heads/lost").unlink()
    assert notes(history.as_uri(), "v1") == ["new", "old"]
    assert not (tmp_path / "ran").exists()


def test_a_pipe_is_refused_as_a_source_and_inside_a_received_repository(history, tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "pipe.zip")
    with pytest.raises(KilnfmtError, match="is a pipe"):
        notes(tmp_path / "pipe.zip")
    git(history, "config", "include.path", tmp_path / "pipe.zip")
    assert notes(history) == ["new"]
    monkeypatch.setattr(remote, "LOOKUP_SECONDS", 0.3)
    with pytest.raises(KilnfmtError, match="no answer"):
        notes(history, "v1")


def test_a_small_repository_that_lists_a_billion_files_is_refused(history, monkeypatch):
    entry = f"100644 blob {git(history, 'rev-parse', 'HEAD:note').stdout.strip()}"
    for _ in range(9):
        listing = "".join(f"{entry}\t{name}\n" for name in range(10))
        made = subprocess.run(["git", "mktree"], cwd=history, input=listing, capture_output=True, text=True)
        entry = f"040000 tree {made.stdout.strip()}"
    git(history, "tag", "bomb", git(history, "commit-tree", "-m", "Many", entry.split()[2]).stdout.strip())
    monkeypatch.setattr(remote, "LISTING_BYTES", 1 << 20)
    for source, base in ((f"{history.as_uri()}#bomb", None), (history, "bomb")):
        with pytest.raises(KilnfmtError, match="too many files"):
            notes(source, base)
