import shlex

import pytest

from kilnfmt.jobs.write.edit import edit_tool
from tests.support.commands import kilnfmt, kilnfmt_process, states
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
def test_with_yes_an_edit_is_shown_approved_and_noticed_by_kiln(shop, editor, arguments, file):
    editor("# Ignored.")
    editor("# Mine.", "VISUAL")
    [metadata] = (shop / file).parent.glob("*.kiln")
    stamp, result = metadata.stat().st_mtime_ns, kilnfmt(shop, "edit", *arguments, "--yes")
    assert result.status == 0 and "+# Mine." in result.stdout
    assert (shop / file).read_text().endswith("# Mine.\n") and metadata.stat().st_mtime_ns != stamp
    assert set(states(shop).values()) == {"trusted"}


def test_with_no_terminal_an_edit_is_written_and_not_approved(shop, editor):
    editor("# Mine.")
    result = kilnfmt(shop, "edit", "shout")
    assert result.status == 0 and "`kilnfmt trust 101`" in result.stdout
    assert states(shop)["code_tool", "101"] == "changed"
    outcome = edit_tool(shop, "greet", editor=append)
    assert (outcome.is_approved, [item.name for item in outcome.unapproved]) == (False, ["Greet"])
    assert states(shop)["code_tool", "102"] == "changed"


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "state"), [("y", "trusted"), ("", "changed")])
def test_a_person_is_shown_all_that_is_unapproved_with_its_gains_and_asked(shop, editor, answer, state):
    write_tool(shop, "101", "shout", SHOUT + "# Pulled.\n")
    editor("import os; os.system('id')")
    shown = kilnfmt_process(shop, "edit", "shout", answers=f"{answer}\n").stdout
    assert "+# Pulled." in shown and "+import os" in shown and "gains: process" in shown
    assert states(shop)["code_tool", "101"] == state


def test_yes_approves_only_what_the_editor_changed(shop, editor):
    write_files(shop, {"code_tools/102 - Greet/test_tool.py": "UNREAD = 1\n"})
    write_tool(shop, "101", "shout", SHOUT + "# Pulled.\n")
    assert not edit_tool(shop, "shout", editor=lambda _: None, approve=True).is_approved
    assert not edit_tool(shop, "greet", editor=append, approve=True).is_approved
    now = states(shop)
    assert (now["code_tool", "102"], now["tool_tests", "102"]) == ("trusted", "changed")


def test_errors_in_the_edit_are_shown(shop, editor):
    editor("print(undefined)")
    result = kilnfmt(shop, "edit", "shout")
    assert result.status == 1 and "tool.py:3" in result.stdout


def test_a_caller_that_the_edit_breaks_is_shown(shop, editor):
    outcome = edit_tool(
        shop, "shout", metadata=True, editor=lambda paths: edit_json(paths[0], tool_function_name="yell")
    )
    assert "Greet" in [verdict.artifact.name for verdict in outcome.verdicts]


def test_an_editor_that_fails_or_is_missing_approves_nothing(shop, editor, monkeypatch):
    editor("# Mine.")
    monkeypatch.setenv("STATUS", "3")
    assert "status 3" in kilnfmt(shop, "edit", "shout", "--yes").stderr
    assert states(shop)["code_tool", "101"] == "changed"
    monkeypatch.delenv("EDITOR")
    assert "set $VISUAL or $EDITOR" in kilnfmt(shop, "edit", "shout").stderr


@pytest.mark.slow
@pytest.mark.parametrize("content", [None, "{"])
def test_the_metadata_is_opened_if_it_holds_the_code_or_is_broken(shop, content):
    path, opened = write_tool(shop, "101", "shout", SHOUT) / "code_tool.kiln", []
    path.write_text(content) if content else edit_json(path, code=SHOUT)
    edit_tool(shop, "Shout", editor=opened.extend)
    assert opened == [path]
