"""The host's Python decides what is a syntax error, whichever Python runs kilnfmt."""

import pytest

from kilnfmt.languages.python.parsing import SyntaxFault, parse_python
from kilnfmt.languages.python.standard import RUNNING
from tests.support.commands import findings, kilnfmt
from tests.support.projects import SHOUT, write_files, write_project, write_tool

NEWER = {
    "type Text = str": (3, 12),
    "def same[T](a: T) -> T: return a": (3, 12),
    'A = f"{"a"}"': (3, 12),
    "A = f\"{'\\n'.join('ab')}\"": (3, 12),
    'A = f"{1!r }"': (3, 12),
    'A = f"{1:{1:{1}}}"': (3, 12),
    "class Box[T = int]: pass": (3, 13),
    'A = t"{1}"': (3, 14),
}
ALIASED = f"type Text = str\n\n\n{SHOUT}"
only_on_3_11 = pytest.mark.skipif(RUNNING > (3, 11), reason="this Python reads the syntax")


@pytest.mark.parametrize(("code", "needs"), NEWER.items())
def test_newer_syntax_is_read_or_said_to_need_its_python(code, needs):
    assert getattr(parse_python(code), "needs", "read") == (needs if needs > RUNNING else "read")


@pytest.mark.parametrize("code", NEWER)
@pytest.mark.parametrize("wrong", ["def f(:", "return 1", "a = = 1"])
def test_a_real_error_is_found_on_either_side_of_newer_syntax(code, wrong):
    fault = parse_python(f"{code}\n{wrong}\n")
    assert (fault.line, fault.needs) == (2, None)
    fault = parse_python(f"{wrong}\n{code}\n")
    assert (fault.line, fault.needs) == (1, None)


@pytest.mark.parametrize("code", ['f"{a"', 'f"{}"', 'f"{*a}"', "print 'a'", "a = 1\0", "a = '\ud800' 1"])
def test_what_no_python_takes_is_a_syntax_error(code):
    fault = parse_python(code)
    assert isinstance(fault, SyntaxFault)
    assert fault.needs is None


def test_an_error_far_below_newer_syntax_is_found():
    assert parse_python("type A = int\n" + "a = 1\n" * 20_000 + "a = = 1").line == 20_002


def test_a_functions_body_may_return_beside_newer_syntax():
    parsed = parse_python("type A = int\nreturn await a", as_body="async def f():")
    assert getattr(parsed, "needs", (3, 12)) == (3, 12)


def test_syntax_of_the_default_python_is_checked_or_fails_as_unchecked(tmp_path):
    write_tool(tmp_path, "1", "shout", ALIASED)
    write_files(tmp_path, {"kilnfmt.toml": 'warn = ["check-failed"]'})
    found = [(f["rule"], f["severity"], "python3.12" in f["help"]) for f in findings(tmp_path)]
    assert found == [("check-failed", "error", True)] * (RUNNING < (3, 12))


@pytest.mark.parametrize(
    ("code", "settings", "words"),
    [
        ('A = t"{1}"', "", "came with Python 3.14, and the code is to run on 3.13"),
        ("type A = int", 'python-version = "3.11"', "came with Python 3.12, and the code is to run on 3.11"),
        ('A = f"{"a"}"', 'python-version = "3.11"', "came with Python 3.12, and the code is to run on 3.11"),
        ("A = {}[*'a']", 'python-version = "3.10"', "came with Python 3.11, and the code is to run on 3.10"),
    ],
)
def test_syntax_that_the_host_lacks_is_an_error_that_names_the_versions(tmp_path, code, settings, words):
    write_tool(tmp_path, "1", "shout", f"{SHOUT}{code}\n")
    write_files(tmp_path, {"kilnfmt.toml": settings})
    [finding] = findings(tmp_path, severity="error")
    assert (finding["rule"], finding["line"]) == ("syntax-error", 3)
    assert words in finding["message"]


def test_each_project_is_linted_for_its_own_python(tmp_path):
    code = "def run(text: str) -> str:\n    return str(PythonFinalizationError)\n"
    for name in ("new", "old"):
        write_tool(tmp_path / name, "1", "shout", code)
    write_files(tmp_path, {"old/kilnfmt.toml": 'python-version = "3.12"'})
    assert [f["path"][:3] for f in findings(tmp_path) if f["rule"] == "ruff:F821"] == ["old"]


def test_fmt_writes_the_hosts_syntax_as_far_as_it_can_read_it_back(tmp_path):
    code = "def run(text):\n  try:\n    return int(text)\n  except (TypeError, ValueError):\n    return 0\n"
    path = write_tool(tmp_path, "1", "shout", code) / "tool.py"
    assert kilnfmt(tmp_path, "fmt").status == 0
    assert "    except (TypeError, ValueError):" in path.read_text()
    write_files(tmp_path, {"kilnfmt.toml": 'python-version = "3.14"'})
    assert kilnfmt(tmp_path, "fmt").status == 0
    assert ("except TypeError, ValueError:" in path.read_text()) == (RUNNING >= (3, 14))


@only_on_3_11
@pytest.mark.parametrize(
    "command",
    [
        "check source",
        "fmt source",
        "review source",
        "migrate source dest",
        "-C source export shout --format kerf --output ../shout.py",
        "-C source run shout --args {}",
        "-C dest new shout --from ../function.py",
        "import kerf dest",
        "check kerf",
        "check basetool",
    ],
)
def test_no_command_calls_newer_syntax_an_error(tmp_path, command):
    write_tool(tmp_path / "source", "1", "shout", ALIASED)
    write_project(tmp_path / "dest")
    kilnfmt(tmp_path / "source", "trust", "--all", "--yes")
    files = {
        "function.py": ALIASED,
        "kerf/.kerf": "",
        "kerf/tools/a.py": f"{ALIASED}def register(manager):\n    manager.register_tool('a', run)\n",
        "basetool/a.py": f"from base import BaseTool\n{ALIASED}class A(BaseTool): pass\n",
    }
    output = " ".join(kilnfmt(write_files(tmp_path, files), *command.split()).output.split())
    assert "needs a newer Python" in output
    assert "syntax error" not in output.replace("syntax-error", "syntax error")
