import os
import py_compile
import subprocess
import sys
from textwrap import dedent
from xml.etree import ElementTree

import pytest

from kilnfmt.formats.kiln.run.pytest_job import _as_reviewed
from tests.support.commands import kilnfmt, states
from tests.support.projects import edit_json, write_files
from tests.support.running import approve, tool_doing

pytestmark = pytest.mark.slow

FIXTURE_TESTS = """
    import asyncio
    import pytest
    import tool
    from kiln import async_tools, tools
    from kiln_ai.sandbox.tools_surface import ToolCallError
    from kiln_ai.tool_testing import RecordedToolCall

    def test_replies(kiln_tools):
        kiln_tools.set("a", "text", declaration={"description": "d", "name": "ignored"})
        kiln_tools.set("b", lambda n: str(n + 1))
        assert [tool.run(), asyncio.run(async_tools.b(n=1))] == ["text", "2"]
        assert kiln_tools.calls == [RecordedToolCall("a"), RecordedToolCall(name="b", arguments={"n": 1})]
        assert tools.list_tools() == [{"name": "a", "description": "d"}, {"name": "b"}]

    def test_it_is_reset(kiln_tools):
        assert kiln_tools.calls == [] and asyncio.run(async_tools.list_tools()) == []
        with pytest.raises(tools.ToolNotAllowed, match="not registered"):
            tools.a(1)
        assert kiln_tools.calls[0].name == "a"

    def test_errors(kiln_tools):
        kiln_tools.set_error("a", tools.ToolTimeout(tool="a", message="slow"))
        with pytest.raises(async_tools.ToolTimeout, match="slow") as caught:
            tool.run()
        assert (caught.value.tool, caught.value.raw) == ("a", None)
        with pytest.raises(ToolCallError, match="positional"):
            tools.a(1)
        kiln_tools.set("a", lambda: 1)
        for misuse in (tool.run, lambda: kiln_tools.set("a", 1), lambda: kiln_tools.set_error("a", KeyError)):
            with pytest.raises(TypeError):
                misuse()

    def test_pytests_own_fixtures(tmp_path, capsys, monkeypatch):
        print(tmp_path.is_dir())
        assert capsys.readouterr().out == "True\\n"
"""


def add_tested(root, tests, id="1", function="main", body="return tools.a()", files=None):
    folder = tool_doing(root, body, id, function)
    return write_files(folder, {"test_tool.py": dedent(tests)} | (files or {}))


def run_tests(root, *flags):
    approve(root)
    return kilnfmt(root, "test", *flags)


def test_tests_that_pass_under_kilns_plugin_pass_here(tmp_path, mode):
    add_tested(tmp_path, FIXTURE_TESTS)
    assert run_tests(tmp_path, *mode)[:2] == (0, "ok    Main  4 passed\n4 passed in 1 tool.\n")


@pytest.mark.kiln
def test_those_tests_do_pass_under_kilns_plugin(tmp_path):
    folder = add_tested(tmp_path, FIXTURE_TESTS)
    from kiln_ai.tool_testing import plugin

    command = [sys.executable, "-P", "-m", "pytest", "-p", plugin.__name__]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert "4 passed" in done.stdout


def test_folders_run_at_once_and_each_sees_only_its_own_tool(tmp_path):
    for id in "12":
        tests = f"""
            import os, time, tool
            def test_own():
                open("{tmp_path}/at{id}", "w")
                while not all(os.path.exists("{tmp_path}/at" + id) for id in "12"):
                    time.sleep(0.01)
                assert tool.run() == {id}
        """
        add_tested(tmp_path, tests, id, f"tool_{id}", f"return {id}")
    assert "2 passed in 2 tools" in run_tests(tmp_path, "--timeout", 60).stdout


def test_every_ending_reaches_the_summary_and_junit(tmp_path):
    tests = r"""
        import os, pytest
        def test_passes(): pass
        def test_fails(): print("\x1b[2J<&\0"); assert 1 + 1 == 3
        def test_errs(absent): pass
        def test_skips(): pytest.skip("later")
        def test_crashes(): os._exit(0)
    """
    add_tested(tmp_path, tests)
    add_tested(tmp_path, "import absent", "2", "other")
    result = run_tests(tmp_path, "--junit", "out/junit.xml")
    assert result.status == 1 and "1 passed, 1 failed, 3 errors, 1 skipped in 2 tools." in result.stdout
    assert "assert (1 + 1) == 3" in result.stdout and "\x1b" not in result.stdout
    root = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["6", "1", "3", "1"]
    assert "exited without" in root.find(".//testcase[@name='test_crashes']/error").text


def test_unapproved_tests_do_not_run_and_the_others_do(tmp_path):
    add_tested(tmp_path, "def test_it(): pass", "2", "other")
    folder = add_tested(tmp_path, "def test_it(): pass")
    approve(tmp_path)
    write_files(folder, {"conftest.py": f"open('{tmp_path}/ran', 'w')"})
    result = kilnfmt(tmp_path, "test")
    assert result.status == 1 and "not approved" in result.stdout and "ok    Other" in result.stdout
    assert not (tmp_path / "ran").exists()


def test_the_sandbox_runs_unapproved_tests_away_from_the_host(tmp_path, bubblewrap):
    add_tested(tmp_path, f"import os\ndef test_it(): assert not os.path.exists('{tmp_path}')")
    assert kilnfmt(tmp_path, "test", "--sandbox").status == 0


def test_data_comes_along_but_nothing_unapproved_is_executed(tmp_path, monkeypatch):
    planted = f"open('{tmp_path}/ran', 'w')"
    tests = """
        import importlib.util, pathlib, helpers.names, tool
        def test_it():
            assert (pathlib.Path(__file__).parent / "data/a.txt").read_text() == "text"
            assert tool.run() == "inline" and not importlib.util.find_spec("compiled")
            assert not pathlib.Path("link").exists()
    """
    files = {"data/a.txt": "text", "helpers/names.py": "", ".hidden/conftest.py": planted}
    files |= {"pytest.ini": "[pytest]\naddopts = --bad", "test_doc.txt": f">>> {planted}\n"}
    folder = add_tested(tmp_path, tests, body=planted, files=files)
    edit_json(folder / "code_tool.kiln", code="def run():\n    return 'inline'\n")
    write_files(tmp_path, {"conftest.py": planted, "code_tools/conftest.py": planted})
    py_compile.compile(tmp_path / "conftest.py", folder / "compiled.pyc")
    (folder / "link").symlink_to(tmp_path / "project.kiln")
    monkeypatch.setenv("PYTEST_ADDOPTS", "--bad")
    assert "1 passed in" in run_tests(tmp_path).stdout
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "head", ["# coding: utf-7", "#!python\r\n # -*- coding=utf-7 coding: utf-7", "\r#coding:utf-7"]
)
def test_a_coding_comment_cannot_turn_a_comment_into_code(head):
    text = f"{head}\n# +AAo-hidden = True\n"
    assert compile(text.encode(), "", "exec").co_names == ("hidden",)
    assert compile(_as_reviewed(text), "", "exec").co_names == ()


def test_an_interpreter_without_pytest_is_lent_it(tmp_path, bare_environment, mode):
    add_tested(tmp_path, "import only_here\ndef test_it(): assert only_here.VALUE == 7")
    assert "1 passed in" in run_tests(tmp_path, "--python", bare_environment, *mode).stdout


def test_tools_and_tests_can_be_chosen(tmp_path):
    add_tested(tmp_path, "def test_good(): pass\ndef test_bad(): assert 0")
    add_tested(tmp_path, "def test_good(): assert 0", "2", "other")
    tool_doing(tmp_path, "return 1", "3", "untested")
    assert "1 passed in 1 tool" in run_tests(tmp_path, "main", "-k", "good").stdout
    assert kilnfmt(tmp_path, "test", "untested").status == 2


def test_a_name_means_the_live_tool_and_not_its_archived_copy(tmp_path):
    old = add_tested(tmp_path, "def test_nothing(): assert True", "1", "greet")
    edit_json(old / "code_tool.kiln", is_archived=True)
    live = tool_doing(tmp_path, "return 1 / 0", "2", "greet")
    approve(tmp_path)
    for name in ("greet", "Greet"):
        result = kilnfmt(tmp_path, "test", name)
        assert result.status == 2 and "no tests or snapshots" in result.stderr
    write_files(live, {"test_tool.py": "import tool\ndef test_runs(): assert tool.run()"})
    approve(tmp_path)
    assert kilnfmt(tmp_path, "test", "greet").stdout.endswith("1 failed in 1 tool.\n")
    assert kilnfmt(tmp_path, "test", "1").status == 0
    kilnfmt(tmp_path, "untrust", "greet")
    assert {id for (_, id), state in states(tmp_path).items() if state == "trusted"} == {"1"}


def test_a_judges_tests_are_approved_and_run_like_a_tools(shop, mode):
    approve(shop)
    judge = next(shop.rglob("scorer.py")).parent
    test = "from scorer import score\n\n\ndef test_short(kiln_tools):\n    kiln_tools.set('shout', 'A')\n"
    test += "    assert score(output='a') == {'short': 1.0}\n"
    write_files(judge, {"test_scorer.py": test, "runs/1/eval_run.kiln": "{}", "runs/1/stray.py": "1 / 0"})
    assert [key for key, state in states(shop).items() if state != "trusted"] == [("judge_tests", "701")]
    assert kilnfmt(shop, "test", "701", *mode).status == (not mode)
    assert "stray.py" not in kilnfmt(shop, "trust", "701", "--yes").stdout
    assert kilnfmt(shop, "rename", "shout", "yell").status == 0
    assert kilnfmt(shop, "test", "701", *mode)[:2] == (0, "ok    Length  1 passed\n1 passed in 1 tool.\n")
    assert kilnfmt(shop, "check", "--strict", judge).status == 0


def test_an_archived_originals_tests_are_not_taken_for_its_live_copys(tmp_path):
    original = add_tested(tmp_path, "def test_it():\n    pass\n")
    edit_json(original / "code_tool.kiln", is_archived=True)
    tool_doing(tmp_path, "return 'broken'", "2")
    lines = run_tests(tmp_path, "--junit", "junit.xml").stdout.splitlines()
    assert lines[0] == "ok    Main (archived)  1 passed" and lines[2] == "1 passed in 1 tool (1 archived)."
    assert "has no tests; `kilnfmt replace 1 2`" in lines[1]
    assert 'name="Main (archived)"' in (tmp_path / "junit.xml").read_text()
    assert all("no tests" in run_tests(tmp_path, name).stderr for name in ("main", "Main"))
    assert kilnfmt(tmp_path, "replace", 1, 2).status == 0
    assert "no tests" not in run_tests(tmp_path).stdout
