"""A commit shows what stops it, and counts the rest."""

import pytest

from tests.support.commands import commit_all, git, kilnfmt
from tests.support.projects import SHOUT, write_files, write_project, write_tool

UNTIDY = f"import os\nimport re\n\n\n{SHOUT}"
BROKEN = UNTIDY.replace("text.upper()", "text - 1")


@pytest.fixture
def repo(tmp_path):
    commit_all(root := write_project(tmp_path / "repo"))
    assert kilnfmt(root, "install").status == 0
    return root


def commit(repo, code):
    write_tool(repo, "1", "shout", code)
    git(repo, "add", "-A")
    return git(repo, "commit", "-qm", "Add a tool", check=False)


def test_a_stopped_commit_shows_its_errors_and_counts_its_warnings(repo):
    done = commit(repo, BROKEN)
    assert done.status == 1
    assert "error[mypy:operator]" in done.output
    assert [line for line in done.output.splitlines() if "warning" in line] == [
        "Checked 1 item: 1 error and 2 warnings. `kilnfmt check` shows the warnings."
    ]
    assert kilnfmt(repo, "check", "--pre-commit").stdout == done.output
    for arguments in ([], ["--staged"]):
        assert kilnfmt(repo, "check", *arguments).stdout.count("warning[ruff:F401]") == 2


def test_a_commit_with_only_warnings_is_made_with_one_line(repo):
    done = commit(repo, UNTIDY)
    assert (done.status, done.output) == (
        0,
        "Checked 1 item: 2 warnings. `kilnfmt check` shows the warnings.\n",
    )


def test_warnings_are_shown_when_they_stop_the_commit(repo):
    write_files(repo, {"kilnfmt.toml": "strict = true"})
    done = commit(repo, UNTIDY)
    assert (done.status, done.output.count("warning[ruff:F401]")) == (1, 2)
    assert done.output.endswith("Checked 1 item: 2 warnings.\n")
