"""Which Python a tool runs in, which secrets it gets, and what a terminal is offered."""

import shutil
import sys
from unittest import mock

import pexpect
import pytest

from tests.support.commands import KILNFMT, commit_all, kilnfmt, states
from tests.support.projects import files_of, write_files
from tests.support.running import approve, tool_doing

pytestmark = pytest.mark.slow


@pytest.fixture
def needy(tmp_path):
    folder = tool_doing(tmp_path / "checkout/project", "import only_here\nreturn only_here.VALUE")
    write_files(folder, {"test_tool.py": "import tool\ndef test_it(): assert tool.run() == 7"})
    commit_all(tmp_path / "checkout")
    approve(root := tmp_path / "checkout/project")
    return root


@pytest.mark.parametrize("command", ["run", "test"])
def test_a_missing_module_says_how_to_choose_a_python(needy, command):
    result = kilnfmt(needy, command, "main")
    assert result.status == 1 and "no module `only_here`" in result.output
    assert "kilnfmt python PATH" in result.output


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_the_activated_environment_is_used(needy, bare_environment, monkeypatch, variable, mode):
    monkeypatch.setenv(variable, str(bare_environment))
    assert kilnfmt(needy, "run", "main", *mode).stdout == "7\n"
    assert kilnfmt(needy, "test", *mode).status == 0
    assert kilnfmt(needy, "run", "main", "--python", sys.executable, *mode).status == 1


def test_a_python_is_chosen_once_for_one_checkout_outside_its_files(needy, bare_environment, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    before = files_of(needy.parent), (needy.parent / ".git/config").read_text()
    assert "chosen for this checkout" in kilnfmt(needy, "python", bare_environment).stdout
    assert (files_of(needy.parent), (needy.parent / ".git/config").read_text()) == before
    assert (kilnfmt(needy.parent, "run", "main").stdout, kilnfmt(needy, "test").status) == ("7\n", 0)
    copy = shutil.copytree(needy.parent, needy.parent.with_name("copy"))
    assert "activated" in kilnfmt(copy, "python").stdout
    assert "activated" in kilnfmt(needy, "python", "--unset").stdout


def test_a_chosen_python_that_has_gone_is_named(needy, tmp_path):
    (tmp_path / "python").symlink_to(sys.executable)
    kilnfmt(needy, "python", tmp_path / "python")
    (tmp_path / "python").unlink()
    result = kilnfmt(needy, "run", "main")
    assert result.status == 2 and "is gone" in result.stderr and "--unset" in result.stderr


def test_the_sandbox_gets_only_the_variables_that_are_named(tmp_path, monkeypatch, bubblewrap):
    monkeypatch.setenv("ONE", "first secret")
    monkeypatch.setenv("TWO", "second secret")
    tool_doing(tmp_path, "return dict(os.environ)", "2", "inner")
    tool_doing(tmp_path, "return [os.environ['ONE'], json.loads(tools.inner())]", calls=["2"])
    result = kilnfmt(tmp_path, "run", "main", "--sandbox", "--env", "ONE")
    own = dict.fromkeys(["HOME", "LANG", "PATH", "USER"], mock.ANY)
    assert result.json == ["first secret", own | {"ONE": "first secret"}]


@pytest.mark.parametrize("given", ["UNSET", "UNSET=hunter2"])
def test_a_variable_that_is_not_set_is_refused_and_no_value_is_echoed(shop, given):
    result = kilnfmt(shop, "run", "shout", "--sandbox", "--env", given)
    assert result.status == 2 and "UNSET" in result.stderr and "hunter2" not in result.stderr


@pytest.mark.parametrize("answer", ["y", "n"])
@pytest.mark.parametrize(
    "command", [["run", "greet", "--args", '{"text": "a"}'], ["test"]], ids=["run", "test"]
)
def test_a_terminal_is_offered_the_change_and_only_what_was_shown_runs(shop, command, answer):
    approve(shop)
    path = next(shop.glob("code_tools/101*/tool.py"))
    path.write_text("def run(text):\n    return 'shown'\n")
    child = pexpect.spawn(KILNFMT[0], [*KILNFMT[1:], *command], cwd=shop, encoding="utf-8", timeout=120)
    child.expect("Approve 1 item shown above")
    assert "return 'shown'" in child.before
    path.write_text("def run(text):\n    return 'swapped'\n")
    child.sendline(answer)
    output = child.read()
    child.close()
    assert child.exitstatus == (answer == "n")
    assert ("not approved" if answer == "n" else "Hi shown" if command[1:] else "1 passed") in output
    assert states(shop)["code_tool", "101"] == "changed"
