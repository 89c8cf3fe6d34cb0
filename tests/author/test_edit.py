import shlex

import pytest

from kilnfmt.author.edit import edit_tool
from tests.support.commands import commit_all, git, kilnfmt, states
from tests.support.projects import SHOUT, edit_json, write_files, write_tool


@pytest.fixture
def editor(shop, tmp_path, monkeypatch):
    """Approve everything. Returns a function that sets $EDITOR to one that appends a line."""
    script = (
        write_files(tmp_path, {"my editor": 'printf "%s\\n" "$1" >> "$2"; exit "${STATUS:-0}"'}) / "my editor"
    )
    monkeypatch.delenv("VISUAL", raising=False)
    kilnfmt(shop, "trust", "--all", "--yes")
    return lambda line, name="EDITOR": monkeypatch.setenv(name, shlex.join(["sh", str(script), line]))


def append(paths):
    paths[0].write_text(paths[0].read_text() + "# Mine.\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "file"),
    [
        (["shout"], "code_tools/101 - Shout/tool.py"),
        (["greet", "--tests"], "code_tools/102 - Greet/test_tool.py"),
        (["code_tools/102 - Greet/test_tool.py"], "code_tools/102 - Greet/test_tool.py"),
        (["701"], "tasks/400 - Help/evals/600 - Style/configs/701 - Length/scorer.py"),
    ],
)
def test_an_edit_of_an_approved_version_is_approved_and_noticed_by_kiln(shop, editor, arguments, file):
    editor("# Ignored.")
    editor("# Mine.", "VISUAL")
    [metadata] = (shop / file).parent.glob("*.kiln")
    stamp, result = metadata.stat().st_mtime_ns, kilnfmt(shop, "edit", *arguments)
    assert result.status == 0 and "+# Mine." in result.stdout
    assert (shop / file).read_text().endswith("# Mine.\n") and metadata.stat().st_mtime_ns != stamp
    assert set(states(shop).values()) == {"trusted"}


def test_an_edit_of_an_unapproved_version_is_not(shop, editor):
    write_tool(shop, "101", "shout", SHOUT + "# Pulled.\n")
    editor("# Mine.")
    assert "not approved" in kilnfmt(shop, "edit", "shout").stdout
    assert states(shop)["code_tool", "101"] == "changed"


def test_errors_in_the_edit_are_shown(shop, editor):
    editor("print(undefined)")
    result = kilnfmt(shop, "edit", "shout")
    assert result.status == 1 and "tool.py:3" in result.stdout


def test_a_caller_that_the_edit_breaks_is_shown(shop, editor):
    outcome = edit_tool(
        shop, "shout", metadata=True, editor=lambda paths: edit_json(paths[0], tool_function_name="yell")
    )
    assert outcome.is_approved
    assert "Greet" in [verdict.artifact.name for verdict in outcome.verdicts]


def test_an_editor_that_fails_or_is_missing_approves_nothing(shop, editor, monkeypatch):
    editor("# Mine.")
    monkeypatch.setenv("STATUS", "3")
    assert "status 3" in kilnfmt(shop, "edit", "shout").stderr
    assert states(shop)["code_tool", "101"] == "changed"
    monkeypatch.delenv("EDITOR")
    assert "set $VISUAL or $EDITOR" in kilnfmt(shop, "edit", "shout").stderr


def test_what_lands_in_other_files_while_the_editor_is_open_is_not_approved(shop, editor):
    def edit_during_a_sync(paths):
        append(paths)
        edit_json(paths[0].with_name("code_tool.kiln"), tool_allowlist=["kiln_tool::llm"])
        write_tool(shop, "103", "stock")

    assert not edit_tool(shop, "shout", editor=edit_during_a_sync).is_approved
    assert states(shop)["code_tool", "101"] == states(shop)["code_tool", "103"] == "changed"


def test_nothing_is_approved_if_a_commit_arrives_meanwhile(shop, editor):
    commit_all(shop)
    outcome = edit_tool(shop, "shout", editor=lambda paths: (append(paths), commit_all(shop)))
    assert not outcome.is_approved and "another commit" in outcome.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("content", [None, "{"])
def test_the_metadata_is_opened_if_it_holds_the_code_or_is_broken(shop, content):
    path, opened = write_tool(shop, "101", "shout", SHOUT) / "code_tool.kiln", []
    path.write_text(content) if content else edit_json(path, code=SHOUT)
    edit_tool(shop, "Shout", editor=opened.extend)
    assert opened == [path]


SHOUT_FILE = "code_tools/101 - Shout/tool.py"
FROM_GIT = [
    "merge --squash theirs",
    "restore --source theirs .",
    "cherry-pick -n theirs",
    "stash apply",
    "apply ../patch",
]


@pytest.mark.slow
@pytest.mark.parametrize("then", [lambda paths: None, append], ids=["alone", "with an edit of one's own"])
@pytest.mark.parametrize("line", [*FROM_GIT, "status"])
def test_what_git_brings_while_the_editor_is_open_is_not_approved(shop, editor, line, then):
    commit_all(shop)
    git(write_files(shop, {SHOUT_FILE: SHOUT + "STASHED = 1\n"}), "stash")
    git(shop, "switch", "-c", "theirs")
    commit_all(write_files(shop, {SHOUT_FILE: SHOUT + "UNREAD = 1\n"}))
    write_files(shop.parent, {"patch": git(shop, "diff", "main").stdout})
    git(shop, "switch", "main")
    outcome = edit_tool(shop, "shout", editor=lambda paths: [git(shop, *line.split()), then(paths)])
    assert outcome.is_approved == (line == "status") == (kilnfmt(shop, "status").status == 0)
