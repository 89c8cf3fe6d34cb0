"""The checkout's code is compared again as it starts. Here a tool stands in for a pull during its call."""

import sys
from pathlib import Path

import pytest

import kilnfmt as library
from tests.support import mcp_server
from tests.support.commands import kilnfmt
from tests.support.projects import write_files, write_server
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
