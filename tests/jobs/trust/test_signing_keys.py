"""Signing by git's settings, and the digests that name what is signed or revoked."""

import json
import re

import pytest

from tests.support.commands import commit_all, git, kilnfmt, states
from tests.support.projects import write_files, write_tool
from tests.support.signing import item, public, sign, signed_files, succeeds

# As a password manager's: it holds the key itself, and knows only the arguments that git gives.
MANAGER = """#!/bin/sh
[ "$1 $2 $3 $5 $7 $#" = "-Y sign -n -f -U 8" ] || exit 9
exec ssh-keygen -q -Y sign -n "$4" -f '{key}' "$8"
"""


@pytest.fixture
def repo(tmp_path):
    write_tool(root := tmp_path / "repo", "101", "shout")
    commit_all(root)
    return root


def script(folder, text):
    (path := folder / "the manager").write_text(text)
    path.chmod(0o755)
    return path


def sign_by_settings(root):
    return kilnfmt(root, "trust", "--all", "--yes", "--sign")


@pytest.mark.parametrize("scope", ["global", "included", "environment"])
def test_the_users_program_signs_with_the_key_that_their_command_names(
    repo, lead, tmp_path, monkeypatch, scope
):
    chosen = {
        "gpg.ssh.program": script(tmp_path, MANAGER.format(key=lead)),
        "gpg.ssh.defaultKeyCommand": f"sed 's/^/key::/' '{public(lead)}' '{public(lead)}'",
    }
    git(repo, "config", "--global", "includeIf.gitdir:repo/.path", tmp_path / "included")
    for number, (name, value) in enumerate(chosen.items()):
        if scope == "environment":
            monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", name)
            monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", str(value))
            monkeypatch.setenv("GIT_CONFIG_COUNT", str(number + 1))
        else:
            git(
                repo,
                "config",
                "--global" if scope == "global" else f"--file={tmp_path}/included",
                name,
                value,
            )
    assert "Signed 1 item" in sign_by_settings(repo).stdout
    write_files(tmp_path, {"allowed": f"lead {public(lead).read_text()}"})
    succeeds(repo, "status", "--signers", tmp_path / "allowed")


@pytest.mark.parametrize("where", [".git/config", "included"])
def test_a_program_that_the_repository_names_never_runs(repo, lead, tmp_path, where):
    trap = script(tmp_path, f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    git(repo, "config", "include.path", "../included")
    git(repo, "config", "--file", where, "gpg.ssh.program", trap)
    git(repo, "config", "--file", where, "gpg.ssh.defaultKeyCommand", f"'{trap}'")
    assert "there is no key" in sign_by_settings(repo).stderr
    sign(repo, lead)
    succeeds(repo, "status")
    assert not (tmp_path / "ran").exists()


def test_a_program_or_command_that_fails_is_named_and_nothing_is_written(repo, lead, other, tmp_path):
    for command, words in {"false": "exit 1", "echo no": "no SSH public key", "a '": "quotation"}.items():
        git(repo, "config", "--global", "gpg.ssh.defaultKeyCommand", command)
        assert words in sign_by_settings(repo).stderr
    git(repo, "config", "--global", "user.signingkey", public(lead).read_text().strip())
    for folder, text, words in (
        (tmp_path, "#!/bin/sh\necho locked >&2; exit 1\n", "gave no signature: locked"),
        (tmp_path, "#!/bin/sh\n", "gave no signature"),
        (tmp_path, '#!/bin/sh\necho junk > "$8.sig"\n', "is no signature for kilnfmt"),
        (tmp_path, MANAGER.format(key=other), "is no signature for kilnfmt"),
        (repo, MANAGER.format(key=lead), "no program outside the checkout"),
    ):
        git(repo, "config", "--global", "gpg.ssh.program", script(folder, text))
        assert words in sign_by_settings(repo).stderr
    assert signed_files(repo) == []


def test_your_own_key_is_not_unknown_and_only_you_can_say_which_it_is(repo, lead):
    sign(repo, lead)
    write_tool(repo, "102", "whisper")
    assert "Signature ignored" not in kilnfmt(repo, "status").stdout
    commit_all(repo)
    for name, scope, words in (("sent", "--local", "an unknown key"), ("mine", "--global", "your own key")):
        git(repo.parent, "clone", "-q", repo, name)
        git(
            copy := repo.with_name(name), "config", scope, "user.signingkey", public(lead).read_text().strip()
        )
        assert words in kilnfmt(copy, "status").stdout
        assert set(states(copy).values()) == {"new"}
    [file] = signed_files(copy)
    file.write_text(file.read_text().replace("Shout", "Forged"))
    assert "your own key" not in kilnfmt(copy, "status").stdout


def test_a_short_digest_revokes_and_signs_what_was_read_but_approves_nothing(repo, lead, other):
    short = item(repo, "101")["digest"][:12]
    refused = kilnfmt(repo, "trust", "--yes", "--digest", short)
    assert (refused.status, "too short to approve" in refused.stderr) == (2, True)
    assert f"signed  {short}" in sign(repo, lead).stdout
    assert "Signed 1 item" in succeeds(repo, "trust", "--sign", "--key", other, "--digest", short).stdout
    succeeds(repo, "untrust", "--digest", short)
    assert item(repo, "101")["revoked"]


def test_revoking_a_tool_by_name_spares_its_tests(repo, lead):
    write_files(repo, {"code_tools/101 - Shout/test_tool.py": "def test_it():\n    pass\n"})
    sign(repo, lead)
    digest = item(repo, "101")["digest"]
    succeeds(repo, "untrust", "shout", "--sign", "--key", lead)
    [file] = repo.glob(".kilnfmt/revocations/*")
    assert [entry["digest"] for entry in json.loads(file.read_text())["revokes"]] == [digest]
    assert kilnfmt(repo, "untrust", "--all", "--sign", "--key", lead).status == 2


def test_the_digest_of_a_tool_inside_a_file_revokes_that_file(tmp_path):
    code = "from fastmcp import FastMCP\n\nmcp = FastMCP()\n@mcp.tool\ndef add(a: int):\n    return a\n"
    commit_all(root := write_files(tmp_path / "repo", {"server.py": code}))
    succeeds(root, "trust", "--all", "--yes")
    succeeds(
        root, "untrust", "--digest", re.search(r"digest +(\w+)", succeeds(root, "show", "add").stdout)[1]
    )
    assert "revoked by you" in kilnfmt(root, "status").stdout
