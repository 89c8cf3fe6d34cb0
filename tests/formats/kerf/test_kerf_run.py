import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kilnfmt.formats.kerf.inside import built_ins as kerf_builtins
from tests.support.commands import kilnfmt
from tests.support.other_hosts import EXAMPLES, kerf_output, kerf_tool, real_kerf, write_kerf
from tests.support.programs import require
from tests.support.projects import files_of, write_files

PIECES = ["<p>", "</p>", "<", "&amp;", "&", " ", "\n", "a", "É", "{", '{"a": 1}', "[1]", "<!--", "x " * 260]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
PARAMS = st.fixed_dictionaries(
    {},
    optional={
        "max_length": st.integers(-3, 9),
        "threshold": st.integers(0, 9),
        "routes": st.sampled_from([{"short_text": "s", "long_text": "l"}, {"long_text": ""}]),
        "pattern": st.sampled_from(["A", "^a", "a.", "("]),
        "replacement": st.sampled_from(["-", r"\g<0>!"]),
        "flags": st.sampled_from(["i", "ms", "iix", ["i"]]),
    },
)


def approved(root):
    assert kilnfmt(root, "trust", "--all", "--yes").status == 0
    return root


def ending(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return type(error)


@settings(max_examples=300)
@given(TEXTS | st.sampled_from([{"a": 1}, ["["], 3]), PARAMS)
def test_the_built_ins_answer_and_fail_as_the_real_ones_do(value, params):
    from kerf import builtins

    for name, tool in kerf_builtins.TOOLS.items():
        assert ending(tool, value, params) == ending(getattr(builtins, name), value, params), name
    for name, condition in kerf_builtins.CONDITIONS.items():
        assert condition({"last_output": value}) == getattr(builtins, name)({"last_output": value}), name


@pytest.mark.slow
def test_chains_give_what_the_real_kerf_gives(tmp_path):
    root = shutil.copytree(EXAMPLES / "kerf", tmp_path / "p")
    wrapper = """
        from pathlib import Path

        def register(manager):
            first = manager.tools["lowercase"]
            mark = (Path(__file__).parent / "mark.txt").read_text()
            for name in ["lowercase", "made-" + "up"]:
                manager.register_tool(name, lambda text, params: first(text, params) + mark)
            manager.register_condition("changed", lambda context: context["input"] != context["last_output"])
    """
    tools = {
        "z.py": wrapper,
        "mark.txt": "!",
        "broken.py": "1 / 0",
        "none.py": "",
        "_off.py": kerf_tool("uppercase", "1 / 0"),
    }
    chain = [
        "normalize_text",
        {"tool": "made-up", "condition": "changed"},
        "uppercase",
        "lowercase",
        "count_tokens",
    ]
    approved(write_kerf(root, tools, {"mixed": chain, "empty": []}))
    for text in ("<b>Mail</b>  Ann@example.invalid", "É"):
        for workflow in ("tidy", "mixed", "empty"):
            expected, result = (
                kerf_output(root, workflow, text),
                kilnfmt(root, "run", workflow, "--args", text),
            )
            assert (
                result.stdout
                == f"{expected if isinstance(expected, str) else json.dumps(expected, ensure_ascii=False)}\n"
            )
            assert "tools/broken.py is skipped: ZeroDivisionError" in result.stderr
    assert kilnfmt(root, "run", "made-up", "--args", "A").stdout == "a!\n"
    assert kilnfmt(root, "run", "made-down", "--args", "A").status == 1


def test_a_workflow_with_a_model_step_stops_before_it_and_writes_nothing(tmp_path):
    real_kerf(tmp_path, "init")
    before = files_of(approved(tmp_path))
    result = kilnfmt(tmp_path, "run", "digest", "--args", '{"input": "<p>a   b</p>"}')
    assert (result.status, result.stdout, files_of(tmp_path)) == (0, "a b\n", before)
    assert "no model is called" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("plain text", ["plain text", {}]),
        ('"quoted"', ["quoted", {}]),
        ('{"input": "a", "params": {"n": 1}}', ["a", {"n": 1}]),
        ('{"input_data": [1], "n": 1}', [[1], {"n": 1}]),
        ('{"other": 1}', [{"other": 1}, {}]),
    ],
)
def test_args_is_the_input_or_holds_the_input_and_params(tmp_path, arguments, expected):
    root = approved(write_kerf(tmp_path, {"a.py": kerf_tool("echo-it", "return input_data, params")}))
    assert kilnfmt(root, "run", "echo-it", "--args", arguments).json == expected


def test_a_path_runs_the_files_only_tool(tmp_path):
    two = kerf_tool("one") + "    manager.register_tool('two', work)\n"
    root = approved(write_kerf(tmp_path, {"a.py": kerf_tool("shout"), "b.py": two, "_c.py": ""}))
    assert kilnfmt(root, "run", "tools/a.py", "--args", "a").stdout == "A\n"
    assert "registers one, two" in kilnfmt(root, "run", "tools/b.py").stderr
    assert "does not load" in kilnfmt(root, "run", "tools/_c.py").stderr


def test_nothing_runs_while_any_file_in_tools_is_unapproved(tmp_path):
    root = approved(write_kerf(tmp_path, {"a.py": kerf_tool("shout")}, {"plain": ["lowercase"]}))
    write_files(root, {"tools/b.py": f"open({str(root / 'ran')!r}, 'w')\n"})
    for name in ("shout", "plain"):
        result = kilnfmt(root, "run", name, "--args", "a")
        assert (result.status, result.stdout) == (1, "")
        assert "tools/b.py" in result.stderr
    require("bwrap")
    assert kilnfmt(root, "run", "shout", "--args", "a", "--sandbox").stdout == "A\n"
    assert not (root / "ran").exists()


@pytest.mark.parametrize(
    ("workflow", "said"),
    [
        (["fail"], 'File "tools/a.py", line 2'),
        ([{"tool": "absent", "condition": "has_html"}], "no tool called `absent`"),
        ({"fallback": "ignore"}, "not a fallback"),
    ],
)
def test_a_chain_fails_where_it_does_in_kerf(tmp_path, workflow, said):
    root = approved(write_kerf(tmp_path, {"a.py": kerf_tool("fail", "return int('x')")}, {"w": workflow}))
    with pytest.raises(ValueError):
        kerf_output(root, "w", "a")
    result = kilnfmt(root, "run", "w", "--args", "a")
    assert (result.status, result.stdout) == (1, "")
    assert said in result.stderr
