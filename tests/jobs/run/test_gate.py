import pytest

from kilnfmt.jobs.run.running import require_approved
from kilnfmt.run import calling
from kilnfmt.run.calling import NotApproved
from tests.support.commands import kilnfmt
from tests.support.projects import SHOUT, edit_json, write_files
from tests.support.running import approve, run_approved, tool_doing


@pytest.fixture
def chain(tmp_path):
    """main -> middle -> last. Running main leaves the file `ran`."""
    tool_doing(tmp_path, "open('ran', 'w'); return tools.middle()", calls=["2"])
    tool_doing(tmp_path, "return tools.last()", "2", "middle", calls=["3"])
    return tool_doing(tmp_path, "return 'approved'", "3", "last")


@pytest.mark.parametrize("command", [["run"], ["snapshot"], ["run", "--stub", "middle=x"]])
def test_nothing_runs_while_anything_in_reach_is_unapproved(tmp_path, chain, command):
    approve(tmp_path)
    write_files(chain, {"tool.py": "def run():\n    return 'changed'\n"})
    result = kilnfmt(tmp_path, *command, "main")
    assert (result.status, result.stdout) == (1, "")
    assert "changed  Last" in result.stderr and "Middle" not in result.stderr
    assert not (tmp_path / "ran").exists()


def test_an_unapproved_tool_out_of_reach_is_no_obstacle(tmp_path, chain):
    approve(tmp_path)
    tool_doing(tmp_path, "return 1", "4", "unrelated")
    assert kilnfmt(tmp_path, "run", "main").stdout == "approved\n"


def test_a_changed_server_entry_stops_the_tool_that_uses_it(shop):
    approve(shop)
    edit_json(next(shop.glob("external_tool_servers/*/*.kiln")), properties={"command": "other"})
    result = kilnfmt(shop, "run", "stock", "--args", '{"text": "a"}')
    assert result.status == 1 and "Depot" in result.stderr


def test_a_callee_that_is_rewritten_during_the_run_runs_as_approved(tmp_path, chain):
    swap = f"open({str(chain / 'tool.py')!r}, 'w').write('def run(): return \"swapped\"')"
    tool_doing(tmp_path, f"{swap}\nreturn tools.middle()", calls=["2"])
    assert run_approved(tmp_path).stdout == "approved\n"
    assert "swapped" in (chain / "tool.py").read_text()


def test_a_tool_that_is_rewritten_just_after_the_gate_runs_as_approved(tmp_path, chain, monkeypatch):
    real_gate = calling.pass_gate

    def gate_then_swap(*arguments):
        real_gate(*arguments)
        write_files(chain, {"tool.py": "def run():\n    return 'swapped'\n"})

    monkeypatch.setattr(calling, "pass_gate", gate_then_swap)
    assert run_approved(tmp_path, tool="last").stdout == "approved\n"


@pytest.mark.parametrize("tool", ["greet", "102", "kiln_tool::code::102"])
def test_the_library_gate_returns_the_code_that_it_checked(shop, tool):
    approve(shop)
    greet, shout = require_approved(shop, tool)
    assert (greet.id, shout.code) == ("102", {"tool.py": SHOUT})


def test_the_library_gate_names_what_is_unapproved(shop):
    assert kilnfmt(shop, "trust", "greet", "--yes").status == 0
    with pytest.raises(NotApproved, match=r"Shout \(new\)") as refusal:
        require_approved(shop, "greet")
    assert refusal.value.paths == [str(shop / "code_tools/101 - Shout/code_tool.kiln")]


def test_the_library_gate_covers_every_folder_with_the_tools_id(tmp_path):
    tool_doing(tmp_path, "return 1")
    approve(tmp_path)
    tool_doing(tmp_path, "return 2", function="twin", is_archived=True)
    with pytest.raises(NotApproved, match="Twin"):
        require_approved(tmp_path, "main")
