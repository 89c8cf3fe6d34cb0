"""Evals name tools by their function names: `rename` keeps them in step, and `check` reports the rest."""

import pytest

from tests.support.commands import kilnfmt, states
from tests.support.projects import edit_json, write_json, write_judge, write_run_config, write_tool
from tests.support.running import approve

EVAL = "tasks/400 - Help/evals/600 - Style"
CONFIG = f"{EVAL}/configs/702 - Never/eval_config.kiln"
JUDGE = """\
from kiln_ai.adapters.eval.eval_helpers import KilnEvalHelpers as helpers


def score(trace):
    calls = helpers.get_tool_calls(trace)
    once = helpers.count_tool_calls(calls, tool_name="NAME") == 1
    return {"short": float(once and helpers.has_tool_call(calls, "NAME"))}
"""


def write_evals(root, *names):
    """Gives the files that name the first tool."""
    judge = write_judge(root, "703", JUDGE.replace("NAME", names[0]))
    properties = {"type": "tool_call_check", "expected_tools": [{"tool_name": name} for name in names]}
    write_json(root / CONFIG, {"v": 1, "id": "702", "name": "Never", "properties": properties})
    edit_json(root / EVAL / "eval.kiln", template_properties={"tool_function_name": names[0]})
    return [root / CONFIG, root / EVAL / "eval.kiln", judge / "scorer.py"]


def reported(root):
    findings = kilnfmt(root, "check", "--format", "json").json["findings"]
    return [
        finding["path"].rpartition("/")[2] for finding in findings if finding["rule"] == "eval-unknown-tool"
    ]


def test_rename_rewrites_each_kind_of_eval_and_nothing_else_in_it(shop):
    paths = write_evals(shop, "greet", "stock", "greet")
    approve(shop)
    before = [path.read_bytes() for path in paths]
    assert kilnfmt(shop, "rename", "greet", "welcome").status == 0
    assert [path.read_bytes() for path in paths] == [old.replace(b'"greet"', b'"welcome"') for old in before]
    assert set(states(shop).values()) == {"trusted"}


def test_an_eval_of_a_task_that_is_given_a_namesake_is_named_and_left(shop):
    paths = write_evals(shop, "count")
    write_tool(shop, "104", "count")
    write_run_config(shop, "501", ["mcp::local::301::count"])
    before = [path.read_bytes() for path in paths]
    shown = kilnfmt(shop, "rename", "104", "tally").stdout
    assert [path.read_bytes() for path in paths] == before
    assert all(path.name in shown for path in paths)


@pytest.mark.slow
def test_check_reports_only_a_name_that_no_tool_has(shop):
    write_run_config(shop, "502", ["mcp::local::301::reserve"])
    write_evals(shop, "greet", "stock", "count", "reserve", "add", "skill")
    assert reported(shop) == []
    write_evals(shop, "gret", "greet")
    assert sorted(reported(shop)) == ["eval.kiln", "eval_config.kiln", "scorer.py", "scorer.py"]
