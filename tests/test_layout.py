"""What import-linter cannot see: circles between modules, strings, and who may do what."""

import ast
import graphlib
import re
from functools import cache

import pytest

from tests.generated import ROOT


@cache
def sources():
    paths = (ROOT / "kilnfmt").rglob("*.py")
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path.read_text(
            "utf-8"
        )
        for path in paths
    }


def modules_with(pattern):
    return sorted(
        name.removeprefix("kilnfmt.") for name, text in sources().items() if re.search(pattern, text)
    )


def imports_of(text):
    """Those inside functions and for type checkers count too."""
    for node in ast.walk(ast.parse(text)):
        for alias in node.names if isinstance(node, ast.ImportFrom) and not node.level else ():
            yield f"{node.module}.{alias.name}" if f"{node.module}.{alias.name}" in sources() else node.module


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(imports_of(text)) for name, text in sources().items() if name != "kilnfmt"}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("kilnfmt.core.model") < order.index("kilnfmt.check.engine")


def test_no_engine_or_report_names_a_format():
    named = modules_with(r"(?i)kiln(?!fmt)|kerf|n8n|basetool|code_tool|code_judge|tool_tests")
    engines = ("check.", "review.", "run.", "convert.", "report.", "trust.", "languages.", "core.")
    assert "formats.registry" in named
    assert [name for name in named if name.startswith(engines)] == []


@pytest.mark.parametrize(
    ("pattern", "modules"),
    [
        (r"\.(approve|revoke)\(", ["trust.policy"]),
        (r'\["git", |from git import', ["trees.git"]),
        (r"\bFileLock\(", ["core.locks", "trust.files"]),
        # The first for its public names, and the others for what is sent to a child process.
        (
            r"(?m)^ *from (importlib import .*import_module|pkgutil)",
            ["kilnfmt", "run.inside.boot", "run.inside.worker"],
        ),
    ],
    ids=["change approvals", "start git", "lock a project", "import by name"],
)
def test_only_these_modules_may(pattern, modules):
    assert modules_with(pattern) == modules


def test_each_file_that_the_architecture_names_exists():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    named = re.findall(r"`((?:[a-z_0-9]+/)*(?:[a-z_]+/|[a-z_]+\.pyi?))`", page)
    paths = [*(ROOT / "kilnfmt").rglob("*.py*"), *(ROOT / "tests").rglob("*.py"), *ROOT.glob("*/*")]
    files = "\n".join(f"/{path.relative_to(ROOT).as_posix()}" for path in paths)
    assert len(named) > 40
    assert [name for name in named if f"/{name}" not in files] == []


def test_only_the_command_line_and_the_reports_print():
    printing = [
        name
        for name, text in sources().items()
        if any(isinstance(node, ast.Name) and node.id == "print" for node in ast.walk(ast.parse(text)))
    ]
    in_children = [name for name in printing if ".inside." in name or name.endswith("mypy_plugin")]
    assert {name.split(".")[1] for name in printing if name not in in_children} == {"cli", "report"}
