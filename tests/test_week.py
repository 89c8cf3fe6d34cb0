"""docs/week.md, with an analyst who has only kiln-ai and libgit2."""

import os
import sys
from pathlib import Path

import pytest

from tests.generated import ROOT
from tests.support.kiln_app import KilnApp, git_daemon
from tests.support.manual import assert_as_shown, blocks, steps_in


@pytest.mark.kiln
def test_the_apps_user_saves_all_week_and_runs_only_what_is_signed(monkeypatch):
    from kiln_ai.datamodel import Task
    from kiln_ai.datamodel.code_tool import CodeTool

    home = Path.home()
    (home / "kilnfmt").symlink_to(ROOT)
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")
    pending = blocks(ROOT / "docs/week.md", "console")

    def go_on(*expected):
        """Run the next block. The analyst then gets these answers from the tools, and can still save."""
        assert_as_shown(list(steps_in(pending.pop(0))), home)
        if expected:
            assert app.answers(text=" hi ") == sorted(expected)
            assert app.save(Task(name=f"Task {len(pending)}", instruction="Reply.", parent=app.sync()))

    go_on()
    go_on()
    with git_daemon(home) as url:
        app = KilnApp(f"{url}/server.git", home / "analyst")
        go_on(" hi ")
        go_on(" hi ")  # The change is not signed.
        go_on("hi")

        [original] = (project := app.sync()).code_tools()
        kept = original.model_dump(include={"tool_description", "parameters_schema"})
        code = original.code.replace("strip()", "strip().upper()")
        copy = CodeTool(name="Reply copy", tool_function_name="reply_copy", code=code, parent=project, **kept)
        assert not app.save(copy)
        assert app.answers(text=" hi ") == ["hi"]
        go_on("hi", "HI")

        go_on("hi", "HI")
        assert app.sync().external_tool_servers() == []
        go_on("hi", "HI")
        assert len(app.sync().external_tool_servers()) == 1

        go_on("hi")  # The copy is revoked.
        go_on("hi")
        assert (pending, len(app.sync().tasks())) == ([], 8)
