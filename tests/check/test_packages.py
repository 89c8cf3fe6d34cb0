"""The packages of the checkout's Python: read, never run. Running each line there confirms its label."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from kilnfmt.check.installed import installed_for
from tests.support.commands import commit_all, findings, git, kilnfmt, kilnfmt_process
from tests.support.projects import write_files, write_tool

CLIENT = """\
from depot._base import Service
class Client(Service):
    def __init__(self, token, timeout=5):
        self.parcels = Parcels()
    def send(self, text, *, urgent=False):
        return text
    def receipt(self) -> "Receipt":
        return Signed()
class Parcels:
    def count(self):
        return 0
class Receipt:
    pass
class Stamped:
    stamp = 1
class Signed(Receipt, Stamped):
    name = "A"
class Record:
    def __init__(self, **fields):
        for name, value in fields.items():
            setattr(self, name, value)
class Row(Record):
    pass
class Table:
    pass
for verb in ("get", "put"):
    setattr(Table, verb, lambda self: 1)
def renamed(function):
    return lambda **given: function(text=given["body"])
@renamed
def post(text):
    return text
"""
PACKAGES = {
    "depot/__init__.py": "from depot.client import Client, Row, Table, post\nimport depot.late\n",
    "depot/_base.py": "class Service:\n    def ping(self, times=1):\n        return times\n",
    "depot/client.py": CLIENT,
    "depot/late.py": "import depot.client\ndepot.client.Client.close = lambda self: None\n",
    "depot/made.py": "globals().update(RED=1)\n",
    "depot-1.0.dist-info/METADATA": "Name: depot\nVersion: 1.0\n",
    "single.py": "def twice(n):\n    return 2 * n\n",
    "space/one/__init__.py": "def first():\n    return 1\n",
    "stubbed/__init__.py": "class Box:\n    def open(self): ...\ndef extra(): ...\n",
    "stubbed-stubs/__init__.pyi": "class Box: ...\n",
    "ancient/__init__.py": "try:\n    from . import old\nexcept SyntaxError:\n    pass\ndef ok(): ...\n",
    "ancient/old.py": "print 'a'\n",
}
HEAD = "import depot, depot.made, single, space.one, stubbed\n"
FAILING = {
    "depot.Client(text).sent(text)": "attr-defined",
    "depot.Client(text).send(text, urgnt=True)": "call-arg",
    "depot.Client(text).ping(1, 2)": "call-arg",
    "depot.Client(key=text, token=text)": "call-arg",
    "depot.Client()": "call-arg",
    "depot.Client(text).parcels.total()": "attr-defined",
    "depot.Client(text).receipt().date": "attr-defined",
    "depot.Session()": "attr-defined",
    "try:\n        depot.Client(text).sent()\n    except ImportError:\n        pass": "attr-defined",
    "from depot import Session": "attr-defined",
    "import depot.servers": "import-not-found",
    "single.twice(number=1)": "call-arg",
    "space.one.second()": "attr-defined",
}
WORKING = [
    "depot.Client(text, timeout=1).send(text, urgent=True)",
    "depot.Client(text).receipt().name",
    "depot.Client(text).receipt().stamp",
    "depot.Client(text).close()",
    "depot.Row(size=1).size",
    "depot.Table().get()",
    "depot.post(body=text)",
    "depot.made.RED",
    "stubbed.Box().open(), stubbed.extra()",
    "hasattr(depot, 'Session') and depot.Session()",
    "try:\n        from depot import Session\n    except ImportError:\n        pass",
    "try:\n        import depot.servers\n    except ImportError:\n        pass",
]
SERVER = """\
from fastmcp import FastMCP
{head}
mcp = FastMCP("a")
@mcp.tool
def run(text: str):
    "Does a thing."
    {line}
"""


def environment(folder, packages=PACKAGES):
    venv.create(folder, symlinks=sys.platform != "win32")
    return write_files(Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)})), packages)


def tool(line, head=HEAD):
    return f"{head}def run(text):\n    {line}\n    return text\n"


def of_mypy(root, *arguments):
    found = (each for each in findings(root, *arguments) if each["rule"].startswith(("mypy", "check-")))
    return [(each["path"], each["severity"], each["rule"]) for each in found]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    environment(folder)
    return folder


@pytest.mark.parametrize("line", [*FAILING, *WORKING])
def test_the_label_is_what_python_does(shared, line):
    done = subprocess.run([shared / "bin/python", "-B", "-c", f"{tool(line)}run('a')"], capture_output=True)
    assert bool(done.returncode) == (line in FAILING)


@pytest.mark.slow
def test_only_what_fails_is_reported_in_kiln_and_in_a_server(shared, tmp_path, monkeypatch):
    expected = []
    for number, line in enumerate([*FAILING, *WORKING]):
        folder = write_tool(tmp_path / "kiln", str(number), f"t{number}", tool(line))
        write_files(tmp_path / "server", {f"s{number}.py": SERVER.format(head=HEAD, line=line)})
        if line in FAILING:
            paths = (folder / "tool.py", tmp_path / f"server/s{number}.py")
            expected += [
                (p.relative_to(tmp_path).as_posix(), "error", f"mypy:{FAILING[line]}") for p in paths
            ]
    assert of_mypy(tmp_path) == []
    monkeypatch.setenv("VIRTUAL_ENV", str(shared))
    assert sorted(of_mypy(tmp_path)) == sorted(expected)


@pytest.mark.slow
def test_nothing_is_run_and_an_upgrade_is_noticed(tmp_path):
    trap = f"import os; os.mkdir({str(tmp_path / 'ran')!r})\n"
    site = environment(tmp_path / "env", PACKAGES | {"a.pth": trap, "sitecustomize.py": trap})
    write_files(site, {"single.py": f"{trap}def twice(n): ...\n", "mypy_extensions.py": trap})
    python = tmp_path / "env/bin/python"
    write_tool(root := tmp_path / "project", "1", "main", tool("single.twice(n=1)", "import single\n"))
    commit_all(root)
    assert "Packages not checked: single." in kilnfmt_process(root, "check").stdout
    assert kilnfmt(root, "python", python).status == 0
    shutil.rmtree(tmp_path / "ran", ignore_errors=True)
    before = kilnfmt_process(root, "check")
    assert (before.status, "not checked" in before.stdout) == (0, False)
    review = kilnfmt(root, "review", ".", "--format", "json").json

    (site / "single.py").unlink()
    write_files(site, {"single.py": f"{trap}def twice(number): ...\n"})
    assert 'Unexpected keyword argument "n"' in kilnfmt_process(root, "check").stdout
    assert kilnfmt(root, "review", ".", "--format", "json").json == review
    write_tool(root, "2", "other", tool("single.thrice()", "import single\n"))
    git(root, "add", "-A")
    assert [rule for _, _, rule in of_mypy(root, "--staged")] == ["mypy:attr-defined"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_what_cannot_be_read_is_named_and_the_rest_is_checked(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(shared))
    head = "import ancient, absent.part, json, single, space.two\nfrom kiln import tools\n"
    write_tool(tmp_path, "1", "main", tool("ancient.ok(), single.thrice()", head))
    for _ in ("fresh", "cached"):
        result = kilnfmt(tmp_path, "check", "--format", "json").json
        assert result["unchecked_packages"] == ["absent", "ancient", "space.two"]
        assert [each["rule"] for each in result["findings"] if each["severity"] == "error"] == [
            "mypy:attr-defined"
        ]


def test_a_tool_that_imports_no_package_does_not_wait_for_any(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(shared))
    write_tool(tmp_path, "1", "main", tool("json.loads(text)", "import json\n"))
    assert findings(tmp_path) == []
    assert not list((Path.home() / "cache").glob("mypy-*"))


def test_a_module_of_a_skill_is_not_taken_for_an_installed_namesake(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(shared))
    skill = {
        "sums/SKILL.md": "---\nname: sums\ndescription: Does sums.\n---\nRun `scripts/main.py`.\n",
        "sums/scripts/main.py": "import single\nprint(single.thrice(1))\n",
        "sums/scripts/single.py": "def thrice(n):\n    return 3 * n\n",
    }
    result = kilnfmt(write_files(tmp_path, skill), "check")
    assert result.stdout == "Checked 1 item: all is well.\n"


def test_a_package_that_the_app_lacks_is_reported_once(tmp_path):
    for number in "123":
        write_tool(tmp_path, number, f"t{number}", tool("pandas.read_csv(text)", "import pandas\n"))
    (finding,) = findings(tmp_path)
    assert finding["message"].endswith("desktop app (here and in 2 other places)")


def test_an_environment_may_see_the_packages_of_its_base(tmp_path, monkeypatch):
    venv.create(tmp_path, system_site_packages=True, symlinks=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))
    asked = "import os, site; print(*map(os.path.realpath, filter(os.path.isdir, site.getsitepackages())))"
    real = subprocess.run([tmp_path / "bin/python", "-c", asked], capture_output=True, text=True).stdout
    assert set(installed_for(None).folders) == set(real.split())


def test_a_python_that_is_gone_leaves_the_packages_unchecked(tmp_path):
    environment(tmp_path / "env")
    write_tool(root := tmp_path / "project", "1", "main", tool("single.thrice()", "import single\n"))
    kilnfmt(root, "python", tmp_path / "env")
    shutil.rmtree(tmp_path / "env")
    result = kilnfmt(root, "check")
    assert (result.status, "Packages not checked: single." in result.stdout) == (0, True)
