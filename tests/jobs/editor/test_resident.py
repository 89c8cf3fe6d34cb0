"""The resident checker says what `check` says, and an edit costs it only what that bears on."""

import gc
import os
import random
import shutil
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from kilnfmt import KilnfmtError, check_tools, limits
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.jobs.editor.resident import Resident
from kilnfmt.trees.folder import FolderTree
from tests.jobs.check.test_commit_property import CALLER, CHANGES, Repository
from tests.support.commands import commit_all
from tests.support.other_hosts import EXAMPLES
from tests.support.projects import SHOUT, shop_project, write_files, write_json, write_tool

pytestmark = pytest.mark.slow

HISTORIES = int(os.environ.get("HISTORIES", "1"))
STEPS = 20
EDITS = int(os.environ.get("EDITS", "80"))
WRONG = "def run(text: str) -> str:\n    return text + 1\n"
CODE = [
    SHOUT,
    WRONG,
    "def run(text:\n",
    "def run(text, **more):\n    return {'a': text}\n",
    "def parts(text):\n    return text.split()\n\n\ndef run(text):\n    return parts(text).upper()\n",
    "def parts(text):\n    return text.strip('a')\n\n\ndef run(text):\n    return parts(text).upper()\n",
    "import xml.dom.minidom\n\n\ndef run(text):\n    return xml.dom.minidom.parse_string(text)\n",
    "import xml\n\n\ndef run(text):\n    return xml.dom.minidom.parseString(text).toxml()\n",
    "import yaml\n\n\ndef run(text):\n    return yaml.safe_lode(text)\n",
    "import sys\n\nsys.path.append('lib')\nimport extra\n\n\ndef run(text):\n    return extra.X\n",
    *map(CALLER.format, ["inner", "shout", "old", "other"]),
]
SWAPS = [("def ", "def x"), (": str", ": int"), ("return ", "return 1 + "), ('"', ""), ("name", "nome")]


class Workbench(Repository):
    """With every format, and more of the changes that are made by typing."""

    def __init__(self, top, chance):
        super().__init__(top, chance)
        shutil.copytree(EXAMPLES / "server", top / "server")
        write_json(
            top / ".mcp.json", {"mcpServers": {"s": {"command": "python", "args": ["server/server.py"]}}}
        )
        skill = "---\nname: tidy\ndescription: Tidy a text.\n---\nRun `scripts/tidy.py`.\n"
        write_files(top / ".claude/skills/tidy", {"SKILL.md": skill, "scripts/tidy.py": SHOUT})
        write_files(self.root / "code_tools/203 - Inner", {"a.snapshot.json": "{}"})
        commit_all(top)

    def type_code(self):
        write_files(self.tool(), {"tool.py": self.chance.choice(CODE)})

    def mistype(self):
        path = self.pick(self.chance.choice(["server/*.py", "**/*.json", "**/*.md", "**/*.py"]))
        path.write_text(path.read_text().replace(*self.chance.choice(SWAPS), 1))

    def rename_a_tool(self):
        (tool := self.tool()).rename(tool.with_name(f"{tool.name}x"))

    def link_code(self):
        target, link = self.tool() / "tool.py", self.tool() / "tool.py"
        if target != link and not target.is_symlink():
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(target, link.parent))

    def change(self):
        metadata = ["change_an_id", "rename_a_function", "archive", "change_a_schema", "change_an_allowlist"]
        typing = ["type_code", "type_code", "mistype", "mistype", "rename_a_tool", "link_code"]
        name = self.chance.choice(self.chance.choice([CHANGES, metadata, typing]))
        try:
            getattr(self, name)()
        except (IndexError, OSError):
            return None  # Nothing is left to pick from, or a link leads nowhere.
        return name


def files_in(top):
    paths = (path for path in top.rglob("*") if ".git" not in path.parts)
    return {p: os.readlink(p) if p.is_symlink() else p.is_file() and p.read_bytes() for p in paths}


def placed(findings):
    """One that holds for the whole project is shown at the first of the places that were checked."""
    return Counter(
        f._replace(path=os.path.abspath(f.path), artifact="") for f in findings if not f.is_general
    )


def answer(check, *arguments):
    try:
        return check(*arguments)
    except KilnfmtError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_what_it_has_said_adds_up_to_a_whole_check_after_any_edits(tmp_path_factory, monkeypatch, seed):
    top, other_cache = tmp_path_factory.mktemp("top"), tmp_path_factory.mktemp("cache")
    chance = random.Random(seed)
    bench = Workbench(top, chance)

    def whole_check():
        with monkeypatch.context() as patch:
            patch.setenv("KILNFMT_CACHE_DIR", str(other_cache))
            return answer(check_tools, top)

    with Resident(top) as resident:
        shown = placed(resident.findings())
        for step in range(STEPS):
            before = files_in(top)
            changes = [bench.change() for _ in range(chance.choice([1, 1, 2]))]
            after, expected = files_in(top), whole_check()
            changed = [path for path in before.keys() | after if before.get(path) != after.get(path)]
            typed = [p for p in changed if type(before.get(p)) is type(after.get(p)) is bytes]
            typed = typed if chance.random() < 0.5 else []
            for path in typed:
                path.write_bytes(before[path])
                resident.edit(path, after[path].decode())
            resident.notice(chance.choice([None, [path for path in changed if path not in typed]]))
            found = answer(resident.findings, [])
            if isinstance(expected, str):
                assert found == expected
            else:
                assert {finding.path for finding in placed(found)} <= found.covered
                shown = Counter(f for f in shown.elements() if f.path not in found.covered) + placed(found)
                assert shown == placed(expected), (step, changes)
            for path in typed:
                path.write_bytes(after[path])
                resident.edit(path, None)
        assert answer(resident.findings) == expected


@pytest.fixture
def code(tmp_path):
    return shop_project(tmp_path / "shop") / "code_tools/101 - Shout/tool.py"


@pytest.fixture
def resident(code):
    with Resident(code) as started:
        started.findings([code])
        assert rules_after(started, code, f"{SHOUT}\n") == []
        yield started


def rules_after(resident, path, text):
    resident.edit(path, text)
    return [finding.rule for finding in resident.findings([path])]


def the_mypy():
    (child,) = [each for each in psutil.Process().children() if "staying_mypy" in " ".join(each.cmdline())]
    return child


def test_an_edit_reads_only_its_tool_and_starts_no_mypy(code, resident, monkeypatch):
    write_tool(code.parents[2], "207", "unrelated")
    assert resident.poll()
    resident.findings([])
    read, plain_read, mypy = [], FolderTree.read, the_mypy()
    monkeypatch.setattr(FolderTree, "read", lambda tree, path: read.append(path) or plain_read(tree, path))
    monkeypatch.delattr(CheckSession, "start_mypy")
    assert rules_after(resident, code, WRONG) == ["mypy:operator"]
    assert rules_after(resident, code, CODE[6]) == ["mypy:attr-defined"]
    assert {path.split("/")[1] for path in read if path.startswith("code_tools/")} == {"101 - Shout"}
    assert (the_mypy(), resident.poll()) == (mypy, False)


def test_a_crash_of_mypy_costs_nothing_and_a_stall_one_check(code, resident, monkeypatch):
    code = write_tool(code.parents[2], "207", "alone") / "tool.py"  # With no caller, to be mypy's only file.
    resident.notice()
    resident.findings([])
    the_mypy().kill()
    assert rules_after(resident, code, WRONG) == ["mypy:operator"]
    assert rules_after(resident, code, SHOUT) == []
    the_mypy().send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "CHECKER_SECONDS", 0.2)
        patch.setattr("kilnfmt.check.checkers.processes._IDLE_SECONDS", 0.5)
        assert "check-failed" in rules_after(resident, code, WRONG)
    assert [finding.rule for finding in resident.findings([])] == ["mypy:operator"]


def test_memory_and_private_files_do_not_grow_with_edits(code, resident):
    def sizes(edits):
        for number in edits:
            rules_after(resident, code, f"import absent{number}\n\n\nclass C{number}(dict): ...\n\n\n{WRONG}")
        gc.collect()
        files = sum(len(names) for _, _, names in os.walk(the_mypy().cwd()))
        return len(gc.get_objects()), the_mypy().memory_info().rss, files

    before, after = sizes(range(20)), sizes(range(20, EDITS))
    assert all(late - early < room for early, late, room in zip(before, after, (500, 2e6, 30), strict=True))


def test_mypy_ends_when_the_checker_is_killed(code, tmp_path):
    script = (
        f"from {Resident.__module__} import *\nr = Resident({str(code)!r})\nr.findings()\nprint()\ninput()"
    )
    command = [sys.executable, "-uc", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as checker:
        checker.stdout.readline()
        children = checker.children()
        checker.kill()
    _, alive = psutil.wait_procs(children, timeout=5)
    assert children and all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
