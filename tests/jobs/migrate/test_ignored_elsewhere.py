"""Beside `migrate`, no command carries what git ignores to where it would be committed."""

import stat

import pytest

from tests.support.commands import commit_all, git, kilnfmt
from tests.support.other_hosts import kerf_tool, write_kerf
from tests.support.projects import write_files, write_project, write_server, write_tool
from tests.support.signing import succeeds

PRIVATE = "made-up-4f9a1c7e2b"
FOLDER = "code_tools/1 - One"


@pytest.fixture
def root(tmp_path):
    write_tool(tmp_path / "root", "1", "one")
    commit_all(tmp_path / "root")
    return tmp_path / "root"


def would_commit_it(root):
    git(root, "add", "-A")
    return git(root, "grep", "--cached", PRIVATE, check=False).status == 0


@pytest.mark.slow
def test_replace_leaves_an_ignored_file_and_keeps_modes(root):
    successor = write_tool(root, "2", "two")
    write_files(root / FOLDER, {".gitignore": "token.txt\n", "token.txt": PRIVATE, "helper.sh": ""})
    (root / FOLDER / "helper.sh").chmod(0o750)
    assert "git ignores" in succeeds(root, "replace", "1", "2").stdout and not would_commit_it(root)
    assert stat.S_IMODE((successor / "helper.sh").stat().st_mode) == 0o750


@pytest.mark.parametrize(
    ("file", "rule", "moves"),
    [
        (".gitignore", f"/{FOLDER}/a.txt", False),
        (".gitignore", "a.txt", True),
        (f"{FOLDER}/.gitignore", "a.txt", True),
    ],
)
def test_rename_moves_no_file_out_from_under_its_rule(root, file, rule, moves):
    write_files(root, {file: rule, f"{FOLDER}/a.txt": PRIVATE})
    succeeds(root, "rename", "one", "uno")
    assert (would_commit_it(root), (root / "code_tools/1 - Uno").exists()) == (False, moves)


def test_new_from_copies_nothing_from_an_ignored_module(root):
    function = 'from local import LOGIN\n\n\ndef look() -> str:\n    """Look."""\n    return LOGIN\n'
    write_files(root, {".gitignore": "local.py\n", "local.py": f"LOGIN = {PRIVATE!r}\n", "f.py": function})
    result = kilnfmt(root, "new", "--from", "f.py")
    assert (result.status, "git ignores" in result.stderr, would_commit_it(root)) == (2, True, False)


def test_import_refuses_an_ignored_tool(root, tmp_path):
    write_kerf(source := tmp_path / "kerf", {"t.py": f"LOGIN = {PRIVATE!r}\n{kerf_tool('t')}"}, {"w": ["t"]})
    commit_all(write_files(source, {".gitignore": "tools/t.py\n"}))
    assert "git ignores tools/t.py" in kilnfmt(root, "import", source, ".").output
    assert not would_commit_it(root)


def test_update_deletes_no_ignore_rules(root, tmp_path):
    commit_all(write_files(root, {f"{FOLDER}/.gitignore": ".env\n"}))
    succeeds(root, "migrate", ".", dest := write_project(tmp_path / "dest"))
    commit_all(write_files(dest, {f"{FOLDER}/.env": PRIVATE}))
    git(root, "mv", f"{FOLDER}/.gitignore", ".gitignore")
    assert "has deleted .gitignore" in kilnfmt(dest, "update", "--yes").output
    assert not would_commit_it(dest)


def test_a_move_keeps_the_program_that_the_copy_still_starts(root, tmp_path):
    program = root / "external_tool_servers/9 - Depot/main.py"
    write_server(root, "9", "Depot", command="python", args=[str(program)])
    program.write_text("")
    write_tool(root, "2", "two", tool_allowlist=["mcp::local::9::look"])
    commit_all(root)
    result = kilnfmt(root, "migrate", ".", write_project(tmp_path / "dest"), "--move")
    assert "still starts the source's main.py" in result.output and program.exists()
