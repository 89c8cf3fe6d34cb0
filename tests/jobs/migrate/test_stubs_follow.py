"""Tools that arrive or leave show in the editor's stubs, for a program as for the command line."""

import pytest

import kilnfmt
from tests.support.projects import edit_json, write_files

STUB = "typings/kiln/tools.pyi"


@pytest.fixture(autouse=True)
def stubs(dest):
    kilnfmt.write_stubs(dest)


def test_migrate_and_update_refresh_the_stubs(shop, dest):
    kilnfmt.migrate_tools(shop, dest, tools=["shout"])
    assert "def shout(" in (dest / STUB).read_text()
    edit_json(shop / "code_tools/101 - Shout/code_tool.kiln", tool_function_name="yell")
    kilnfmt.update_tools(dest)
    assert "def yell(" in (dest / STUB).read_text()


def test_a_move_refreshes_the_stubs_of_both_projects(shop, dest):
    kilnfmt.new_tool(shop, "spare")
    kilnfmt.write_stubs(shop)
    kilnfmt.migrate_tools(shop, dest, tools=["spare"], move=True)
    assert "def spare(" in (dest / STUB).read_text()
    assert "def spare(" not in (shop / STUB).read_text()


def test_import_refreshes_the_stubs(dest, tmp_path):
    code = 'def register(manager):\n    manager.register_tool("echo", lambda text, params: text)\n'
    source = write_files(tmp_path / "kerf", {".kerf": "", "tools/echo.py": code})
    assert not kilnfmt.import_tools(source, dest).refusals
    assert "def echo(" in (dest / STUB).read_text()
