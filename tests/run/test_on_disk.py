"""The checkout's code is compared again as it starts. Here a tool stands in for a pull during its call."""

import py_compile
import sys
import venv
from pathlib import Path

import pytest

import kilnfmt as library
from tests.support import mcp_server
from tests.support.commands import kilnfmt
from tests.support.projects import write_files, write_project, write_server
from tests.support.running import approve, tool_doing

pytestmark = pytest.mark.slow

UNREAD = "open(__file__ + '.ran', 'w')"


def pulling(path):
    return f"open({str(path)!r}, 'w').write({UNREAD!r})\n"


def has_run(root):
    return any(root.rglob("*.ran"))


@pytest.fixture
def program(tmp_path):
    write_files(tmp_path, {"depot.py": Path(mcp_server.__file__).read_text()})
    write_server(tmp_path, "9", "Depot", command=sys.executable, args=[str(tmp_path / "depot.py")])
    return tmp_path / "depot.py"


@pytest.mark.parametrize("before", ["", "tools.count(sku='a')\n"])
def test_a_server_whose_program_has_changed_is_not_called(tmp_path, program, before):
    body = f"{before}{pulling(program)}try: tools.count(sku='a')\nexcept Exception: return 'refused'"
    tool_doing(tmp_path, body, calls=["mcp::local::9::count"])
    approve(tmp_path)
    result = kilnfmt(tmp_path, "snapshot", "main")
    assert result.status == 1 and "depot.py has changed" in result.stderr and not has_run(tmp_path)


def test_nor_is_one_beside_which_a_module_has_appeared_that_it_would_import(tmp_path, program):
    tool_doing(
        tmp_path, f"{pulling(tmp_path / 'socket.py')}tools.count(sku='a')", calls=["mcp::local::9::count"]
    )
    approve(tmp_path)
    assert "socket.py has changed" in kilnfmt(tmp_path, "run", "main").stderr and not has_run(tmp_path)


def test_a_program_that_changes_while_the_user_reads_it_does_not_start(tmp_path, program):
    def choose(changes):
        program.write_text(UNREAD)
        yield changes

    with pytest.raises(library.CallRefused, match="has changed"):
        library.run_tool(tmp_path, "Depot:count", {"sku": "a"}, choose=choose)
    assert not has_run(tmp_path)


def test_one_that_changes_while_its_client_starts_does_not_either(tmp_path, program, monkeypatch):
    approve(tmp_path)
    monkeypatch.setattr("kilnfmt.run.runner.require_unchanged", lambda *_: program.write_text(UNREAD))
    result = kilnfmt(tmp_path, "pin", "Depot")
    assert result.status == 2 and "has changed" in result.stderr and not has_run(tmp_path)


@pytest.fixture
def root(tmp_path):
    """A project whose `src` is installed in editable mode, in the Python that was chosen for it."""
    root = write_files(write_project(tmp_path / "project"), {"src/shop.py": "PRICE = 'read'\n"})
    venv.create(tmp_path / "environment", symlinks=True)
    write_files(next(tmp_path.glob("environment/lib/*/site-packages")), {"shop.pth": str(root / "src")})
    assert kilnfmt(root, "python", tmp_path / "environment").status == 0
    return root


@pytest.mark.parametrize("pulled", ["shop.py", "shop/__init__.py"])
@pytest.mark.parametrize("use", ["import shop", "tools.inner()"])
def test_a_module_is_compared_as_it_is_imported(root, pulled, use):
    path = root / "src" / pulled
    tool_doing(root, "import shop", "2", "inner")
    tool_doing(root, f"os.makedirs({str(path.parent)!r}, exist_ok=True)\n{pulling(path)}{use}", calls=["2"])
    approve(root)
    result = kilnfmt(root, "run", "main")
    assert result.status == 1 and f"{pulled} has changed" in result.stderr and not has_run(root)


def test_so_it_is_in_a_test(root):
    tests = f"def test_it():\n    {pulling(root / 'src/shop.py')}    import shop\n"
    write_files(tool_doing(root, "return 1"), {"test_tool.py": tests})
    approve(root)
    assert "shop.py has changed" in kilnfmt(root, "test").stdout and not has_run(root)


def test_bytecode_does_not_run_in_place_of_an_approved_module(root):
    unread = write_files(root.parent, {"unread.py": "PRICE = 'unread'"}) / "unread.py"
    cached = root / f"src/__pycache__/shop.{sys.implementation.cache_tag}.pyc"
    py_compile.compile(unread, cached, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    tool_doing(root, "import shop\nreturn shop.PRICE")
    approve(root)
    assert kilnfmt(root, "run", "main").stdout == "read\n"
