"""The manual says what the product does: its commands and its Python are run, and its links followed."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from kilnfmt import __all__ as public_names
from kilnfmt.check.settings import DEFAULT_PYTHON
from tests.generated import ROOT, generated
from tests.support.manual import assert_as_shown, blocks, steps
from tests.support.programs import require

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def pages_with(language):
    apart = ("rules.md", "week.md")  # Each has tests of its own.
    return [pytest.param(p, id=p.name) for p in PAGES if blocks(p, language) and p.name not in apart]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("console"))
def test_the_commands_do_what_the_page_shows(page, scratch):
    if any("--sandbox" in command for command, _, _ in steps(page)):
        require("bwrap")
    assert_as_shown(list(steps(page)), scratch)


@pytest.mark.parametrize("page", [page for page in PAGES if page.name == "library.md"], ids=["library.md"])
def test_the_librarys_examples_run_and_cover_every_public_name(page, scratch):
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=scratch, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert [name for name in public_names if name not in page.read_text(encoding="utf-8")] == []


def test_the_first_tool_page_ends_with_a_committed_and_tested_tool_that_wraps_another():
    commands = "\n".join(command for command, _, _ in steps(ROOT / "docs/start.md"))
    assert re.search(r"kilnfmt init.*tools\.\w+\(.*kilnfmt test.*git commit", commands, re.DOTALL)


def test_each_jobs_guide_runs_the_commands_that_the_readme_gives_for_it():
    table = PAGES[0].read_text(encoding="utf-8").split("\n## ")[0]
    jobs = re.findall(r"^\| \[.*?\]\((docs/.*?)\)(.*\n(?:\| \|.*\n)*)", table, re.MULTILINE)
    assert len(jobs) == 3
    for guide, rows in jobs:
        run = "\n".join(command for command, _, _ in steps(ROOT / guide))
        assert [command for command in re.findall(r"`(kilnfmt \w+)", rows) if command not in run] == []


def test_the_readme_installs_under_the_python_of_kilns_app():
    assert "uv tool install --python {}.{} ".format(*DEFAULT_PYTHON) in PAGES[0].read_text(encoding="utf-8")


def test_the_worked_example_is_the_toy_format_as_it_is_tested():
    shown, toy = blocks(ROOT / "docs/architecture.md", "python"), ROOT / "tests/formats/toy.py"
    assert shown
    assert [block for block in shown if block not in toy.read_text(encoding="utf-8")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    sections = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", prose)
    assert [(to, name) for to, name in sections if name not in anchors(page.parent / (to or page.name))] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text(encoding="utf-8")
    ] == []


@pytest.mark.parametrize("name", generated())
def test_generated_files_are_current(name):
    assert (ROOT / name).read_text(encoding="utf-8") == generated()[name], "run `python -m tests.generated`"
