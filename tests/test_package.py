"""kilnfmt works when it is installed away from its checkout."""

import ast
import re
import shutil
import sys

import pytest

import kilnfmt
from tests.generated import ROOT
from tests.support.commands import commit_all, git
from tests.support.installing import install_into, run
from tests.support.projects import write_files


@pytest.mark.installs
@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_installed_copy_does_the_main_job(tmp_path, source):
    copy = tmp_path / "copy"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist", "tests"))
    if source == "wheel":
        run(sys.executable, "-m", "build", "--installer=uv", "--outdir", tmp_path, copy, cwd=tmp_path)
        [requirement] = tmp_path.glob("*.whl")
    else:
        commit_all(copy)
        requirement = f"git+{copy.as_uri()}"
    programs = install_into(tmp_path / "environment", requirement)
    project = shutil.move(copy / "examples", tmp_path / "examples")
    shutil.rmtree(copy)

    (tmp_path / "typed.py").write_text("import kilnfmt\n\nreveal_type(kilnfmt.check_tools().passed)\n")
    assert 'bool"' in run(programs / "mypy", "--strict", "typed.py", cwd=tmp_path)
    assert "all is well" in run(programs / "kilnfmt", "check", cwd=project)
    commit_all(project)
    for command in (["install"], ["trust", "--all", "--yes"], ["review", ".", "--format", "html"]):
        run(programs / "kilnfmt", *command, cwd=project)
    write_files(
        tmp_path, {"double.py": 'def double(n: int) -> int:\n    """Double a number."""\n    return n * 2\n'}
    )
    run(programs / "kilnfmt", "new", "--from", tmp_path / "double.py", "--yes", cwd=project / "helpdesk")
    assert run(programs / "kilnfmt", "run", "double", "--args", '{"n": 4}', cwd=project) == "8\n"
    next(project.glob("helpdesk/code_tools/*Keywords/tool.py")).write_text("def run(:")
    assert "syntax-error" in git(project, "commit", "-am", "Break", check=False).output


def test_every_public_name_exists_and_none_is_loaded_on_import():
    assert all(getattr(kilnfmt, name).__name__ == name for name in kilnfmt.__all__)
    code = "import sys; known = set(sys.modules); import kilnfmt; print(*set(sys.modules) - known)"
    assert run(sys.executable, "-c", code, cwd=ROOT) == "kilnfmt\n"


def test_a_program_finds_the_names_that_a_type_checker_does():
    stub = ast.parse((ROOT / "kilnfmt/__init__.pyi").read_text("utf-8"))
    exported = [node.asname for node in ast.walk(stub) if isinstance(node, ast.alias)]
    starred = {}
    exec("from kilnfmt import *", starred)
    assert kilnfmt.__all__ == sorted(exported) == sorted(starred.keys() - {"__builtins__"})
    assert set(dir(kilnfmt)) == {*exported, "__version__"}
    assert not hasattr(kilnfmt, "no_such_name")


def test_the_manual_shows_every_public_name():
    manual = (ROOT / "docs/library.md").read_text("utf-8")
    assert set(kilnfmt.__all__) - set(re.findall(r"(?:`|kilnfmt\.)(\w+)", manual)) == set()


def test_importing_the_version_or_a_submodule_loads_nothing_else():
    code = "import sys; known = set(sys.modules); from kilnfmt import __version__, errors\n"
    code += "print(*sorted(set(sys.modules) - known))"
    assert run(sys.executable, "-c", code, cwd=ROOT) == "kilnfmt kilnfmt.errors\n"


def test_no_public_name_needs_an_optional_package():
    code = "import sys; from kilnfmt import *; print({'mcp', 'openai', 'markdown_it'} & set(sys.modules))"
    assert run(sys.executable, "-c", code, cwd=ROOT) == "set()\n"
