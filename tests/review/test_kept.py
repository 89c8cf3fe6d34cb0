"""What code can do is worked out once for each version, and a kept answer equals a fresh one."""

import io
import os
import pickle
import pty
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from kilnfmt.core import workers
from kilnfmt.review import kept
from kilnfmt.review.languages import uses_in
from tests.support.commands import KILNFMT, commit_all, git, kilnfmt, kilnfmt_process
from tests.support.projects import edit_json, schema, write_files, write_tool

KEY = "9f8e7d6c5b4a39281706f5e4"
LINES = (
    "pass",
    "os.system('echo ' + text)",
    "open(text).read()",
    "requests.get('https://one.example.com', params={'q': text})",
    "requests.post('https://two.example.org', json=os.environ['GITHUB_TOKEN'])",
    "os.system(tools.tool_0(text=text))",
    "(",
)
SCHEMAS = (schema(text="string"), schema(text="integer"), schema(text={"type": "string", "enum": ["a"]}))


def code_with(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    return f"import os\nimport requests\nfrom kiln import tools\n\n\ndef run(text):\n{body}"


@pytest.fixture
def analysed(monkeypatch):
    """The texts that are really analysed."""
    texts = []

    def counted(language, text, *others):
        texts.append(text)
        return uses_in.__wrapped__(language, text, *others)

    monkeypatch.setattr(kept, "uses_in", counted)
    monkeypatch.setattr(kept, "_at_hand", {})
    return texts


def anew(root, *arguments):
    """As a new process would, with only the cache on disk to go by."""
    kept._at_hand.clear()
    return kilnfmt(root, *arguments)


def fresh(root, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        empty = root.parent / "empty"
        shutil.rmtree(empty / "results", ignore_errors=True)
        if not empty.exists():
            empty.mkdir()
            (empty / "mypy").symlink_to(Path(os.environ["KILNFMT_CACHE_DIR"], "mypy"))
        patch.setenv("KILNFMT_CACHE_DIR", str(empty))
        return anew(root, *arguments)


def edit(root, chance):
    number = chance.randrange(3)
    [folder] = root.glob(f"code_tools/{number} - *")
    match chance.choice(["code", "code", "schema", "calls", "approve", "withdraw"]):
        case "code":
            write_files(folder, {"tool.py": code_with(*chance.sample(LINES, 2))})
        case "schema":
            edit_json(folder / "code_tool.kiln", parameters_schema=chance.choice(SCHEMAS))
        case "calls":
            callee = f"kiln_tool::code::{chance.randrange(3)}"
            edit_json(folder / "code_tool.kiln", tool_allowlist=[callee])
        case "approve":
            kilnfmt(root, "trust", "--yes", f"tool_{number}")
        case "withdraw":
            kilnfmt(root, "untrust", "--all")


@pytest.fixture
def root(tmp_path):
    for number in range(3):
        write_tool(tmp_path / "shop", str(number), f"tool_{number}", code_with(LINES[number + 1]))
    commit_all(tmp_path / "shop")
    return tmp_path / "shop"


@pytest.mark.parametrize("seed", range(2))
def test_after_any_edits_a_kept_answer_equals_a_fresh_one(root, analysed, seed):
    chance = random.Random(seed)
    for _ in range(12):
        edit(root, chance)
        for command in ("status", "diff"):
            assert anew(root, command) == fresh(root, command)


@pytest.mark.slow
def test_after_any_edits_a_kept_review_equals_a_fresh_one(root, analysed):
    chance = random.Random(3)
    for _ in range(4):
        edit(root, chance)
        for base in ((), ("--base", "HEAD")):
            arguments = ("review", ".", "--format", "json", *base)
            assert anew(root, *arguments) == anew(root, *arguments) == fresh(root, *arguments)


def test_commands_and_copies_share_what_one_has_worked_out(root, analysed):
    anew(root, "status")
    assert len(analysed) == 3
    shutil.copytree(root, root.parent / "copy")
    for arguments in (["diff"], ["status", "../copy"], ["review", "HEAD"]):
        assert "tool" in anew(root, *arguments).stdout.lower()
    assert len(analysed) == 3


def test_a_review_of_a_change_reads_and_checks_only_what_that_bears_on(root, analysed):
    import kilnfmt as library

    write_files(root, {"code_tools/1 - Tool 1/tool.py": code_with("eval(text)")})
    totals = []
    library.review_source(root, base="HEAD", progress=lambda _, total: totals.append(total))
    assert sorted(analysed) == [code_with("eval(text)"), code_with(LINES[2])]
    assert set(totals) == {1}


def test_an_answer_is_not_kept_if_the_analysis_failed(root, analysed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("kilnfmt.review.flows.engine.Interpreter", None)
        assert "dynamic" in anew(root, "status").stdout
    assert "dynamic" not in anew(root, "status", ".").stdout


def test_only_its_user_can_read_what_the_cache_quotes(tmp_path, analysed):
    code = f"def run(text):\n    return open('/srv/{KEY}').read() + text\n"
    write_tool(tmp_path, "1", "load", code)
    assert KEY in anew(tmp_path, "review", ".").stdout
    files = list(Path(os.environ["KILNFMT_CACHE_DIR"], "results").iterdir())
    assert files
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


def test_an_entry_can_name_nothing_to_call():
    for named in (os.getpid, kept.read_ahead, workers.Path):
        with pytest.raises(pickle.UnpicklingError):
            kept._TupleUnpickler(io.BytesIO(pickle.dumps(named))).load()


def test_a_long_analysis_shows_progress_on_a_terminal_and_gives_the_same_on_all_cores(tmp_path):
    root = tmp_path / "shop"
    for number in range(8):
        write_tool(
            root, str(number), f"tool_{number}", code_with(LINES[number % 6]) + f"# {number}\n" * 20_000
        )
    screen, terminal = pty.openpty()
    done = subprocess.run([*KILNFMT, "status"], cwd=root, stdout=subprocess.PIPE, stderr=terminal, text=True)
    os.close(terminal)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    assert "Analysing 1 of 8..." in shown
    assert shown.endswith("\r\x1b[K")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "_MOST_PROCESSES", 1)
        assert done.stdout == fresh(root, "status").stdout


class TestARepeatedReview:
    @pytest.fixture
    def review(self, root, monkeypatch):
        """Gives the report, and whether it was given again without any work."""
        from kilnfmt.jobs.review import reviewing

        runs = []
        real = reviewing.review
        monkeypatch.setattr(reviewing, "review", lambda *given: runs.append(1) or real(*given))

        def run(source=".", cwd=root):
            runs.clear()
            return kilnfmt(cwd, "review", source, "--format", "json"), not runs

        return run

    def test_is_given_again_until_a_file_or_an_approval_changes(self, root, review):
        first, _ = review()
        assert review() == (first, True)
        kilnfmt(root, "trust", "--all", "--yes")
        assert all(item["approved"] for item in review()[0].json["artifacts"])
        write_files(root, {"start.sh": "#!/bin/sh\n"})
        assert [file["path"] for file in review()[0].json["not_read"]] == ["start.sh"]

    def test_ends_when_git_would_ignore_other_files(self, root, review):
        write_files(root, {"node_modules/left/index.js": ""})
        rules = write_files(root.parent, {"rules": ""}) / "rules"
        git(root, "config", "--global", "core.excludesFile", rules)
        assert review()[0].json["not_read"]
        rules.write_text("node_modules\n")
        assert not review()[0].json["not_read"]
        git(root, "add", "--force", "node_modules")
        assert review()[0].json["not_read"]

    def test_follows_no_link_out_of_the_source(self, root, review):
        outside = write_files(root.parent, {"private.py": f"def run(text):\n    open('/{KEY}')\n"})
        code = root / "code_tools/0 - Tool 0/tool.py"
        code.unlink()
        code.symlink_to(outside / "private.py")
        assert KEY not in review()[0].output + review()[0].output

    def test_warns_of_a_new_branch_with_the_name_of_the_folder(self, root, review):
        assert "both a path and a ref" not in review("code_tools")[0].output
        git(root, "branch", "code_tools")
        assert "both a path and a ref" in review("code_tools")[0].output


def test_a_change_to_one_server_follows_only_the_tools_that_run_with_it(tmp_path, monkeypatch):
    from kilnfmt.review.languages.python_program import LinkedProgram

    server = "from fastmcp import FastMCP\nimport work\nmcp = FastMCP()\n"
    server += "@mcp.tool\ndef {}(text: str):\n    work.go(text)\n"
    for name in ("one", "two"):
        write_files(tmp_path / name, {"server.py": server.format(name), "work.py": "def go(text): ...\n"})
    commit_all(tmp_path)
    write_files(tmp_path, {"two/work.py": "import os\ndef go(text):\n    os.system(text)\n"})
    followed = set()
    real = LinkedProgram.call
    monkeypatch.setattr(
        LinkedProgram,
        "call",
        lambda self, tool, runs: followed.add(tool.function.name) or real(self, tool, runs),
    )
    items = kilnfmt(tmp_path, "review", ".", "--base", "HEAD", "--format", "json").json["artifacts"]
    assert ["process" in item["gains"] for item in items if item["name"] == "two"] == [True]
    assert followed == {"two"}


def test_a_server_is_described_alike_on_one_core_and_on_all(tmp_path):
    head = (
        "import os, requests\nfrom fastmcp import FastMCP\nmcp = FastMCP()\nURL = 'https://example.com/a'\n"
    )
    lines = (*LINES[:5], "requests.get(URL)")
    tools = [f"@mcp.tool\ndef tool_{n}(text: str):\n    {lines[n % 6]}\n" for n in range(40)]
    root = write_files(tmp_path / "shop", {"server.py": head + "".join(tools) + "def spare(): eval('1')\n"})
    spread = kilnfmt_process(root, "review", ".", "--format", "json")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "_MOST_PROCESSES", 1)
        assert spread == fresh(root, "review", ".", "--format", "json")
