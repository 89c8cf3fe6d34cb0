"""Each case is a project of its own, and each verdict is held against the real Kerf."""

import json
import shutil
import sys

import pytest

from tests.support.commands import commit_all, errors, findings, git, kilnfmt
from tests.support.other_hosts import EXAMPLES, checked_cases, kerf_output, kerf_tool, real_kerf, write_kerf
from tests.support.projects import write_files

WORK = "def work(input_data, params):\n    return input_data.upper()\n"
TOOL = kerf_tool("shout")
UNREAD = {"warning kerf-unreadable-registration", "warning kerf-unknown-name"}
DATACLASS = "import dataclasses\n@dataclasses.dataclass\nclass A:\n    a: int\n"


def registering(*lines):
    return WORK + "def register(manager):\n" + "".join(f"    {line}\n" for line in lines)


# The file tools/a.py, in a project whose workflow calls `shout`.
FILES = {
    "plain": (TOOL, set()),
    "bom": ("\ufeff" + TOOL, set()),
    "defaults": (kerf_tool("shout", parameters="input_data, params=None, extra=1"), set()),
    "starred": (kerf_tool("shout", parameters="input_data, *rest"), set()),
    "keywords": (registering("manager.register_tool(func=work, name='shout')"), set()),
    "constant": ("NAME = 'shout'\n" + registering("manager.register_tool(NAME, work)"), set()),
    "lambda": (registering("manager.register_tool('shout', lambda d, p: d.upper())"), set()),
    "nested": (
        registering("def work2(a, b): return work(a, b)", "manager.register_tool('shout', work2)"),
        set(),
    ),
    "partial": (
        "from functools import partial\n" + registering("manager.register_tool('shout', partial(work))"),
        set(),
    ),
    "decorated": (
        "def two(f): return lambda a, b: f(a)\n@two\n" + kerf_tool("shout", parameters="input_data"),
        set(),
    ),
    "branches": (
        registering(
            "if work.__doc__: manager.register_tool('shout', work)",
            "else: manager.register_tool('shout', work)",
        ),
        set(),
    ),
    "optional import": (
        "try:\n    import _helpers\n    print(_helpers)\nexcept ImportError:\n    pass\n" + TOOL,
        set(),
    ),
    "dataclass": (DATACLASS + TOOL, set()),
    "loop": (registering("for n in ['shout']: manager.register_tool(n, work)"), UNREAD),
    "helper": (registering("add(manager)") + "def add(m): m.register_tool('shout', work)\n", UNREAD),
    "table": (registering("manager.tools['shout'] = work"), UNREAD),
    "under if": ("if True:\n" + "".join(f"    {line}\n" for line in TOOL.splitlines()), UNREAD),
    "no register": (WORK, {"error kerf-no-register", "error kerf-unknown-name"}),
    "one parameter": (kerf_tool("shout", parameters="input_data"), {"error kerf-wrong-arity"}),
    "three parameters": (kerf_tool("shout", parameters="input_data, b, c"), {"error kerf-wrong-arity"}),
    "keyword only": (kerf_tool("shout", parameters="input_data, *, params"), {"error kerf-wrong-arity"}),
    "only star": (kerf_tool("shout", "return a[0].upper()", "*a"), {"error kerf-wrong-arity"}),
    "no function": (registering("manager.register_tool('shout')"), {"error kerf-wrong-arity"}),
    "register arity": (TOOL.replace("(manager)", "(manager, b)"), {"error kerf-wrong-arity"}),
    "async": ("async " + TOOL, {"error kerf-async-function"}),
    "async register": (TOOL.replace("def register", "async def register"), {"error kerf-async-function"}),
    "method": (
        TOOL.replace("register_tool", "add"),
        {"error kerf-unknown-method", "warning kerf-unknown-name"},
    ),
    "sibling": ("import _helpers\nprint(_helpers)\n" + TOOL, {"error kerf-sibling-import"}),
    "relative": ("from ._helpers import X\nprint(X)\n" + TOOL, {"error kerf-sibling-import"}),
    "package": ("from tools._helpers import X\nprint(X)\n" + TOOL, {"error kerf-sibling-import"}),
    "postponed": (
        "from __future__ import annotations\n" + DATACLASS + TOOL,
        {"error kerf-postponed-dataclass"},
    ),
    "twice": (TOOL + "    manager.register_tool('shout', lambda a, b: a)\n", {"error kerf-duplicate-name"}),
    "built-in": (
        TOOL + "    manager.register_condition('always_true', lambda c: 1)\n",
        {"warning kerf-duplicate-name"},
    ),
    "syntax": (TOOL + "(", {"error syntax-error", "warning kerf-unknown-name"}),
}
STEP = {"tool": "shout"}
WORKFLOWS = {
    "remarks": (
        {"description": "x", "$schema": "y", "task_type": None, "schema_path": None, "tool_chain": [STEP]},
        set(),
    ),
    "strange key": ({"tool_chain": [STEP], "owner": "x"}, {"warning kerf-unknown-key"}),
    "misspelt chain": ({"toolChain": [STEP]}, {"error kerf-unknown-key"}),
    "misspelt condition": ([STEP, {"tool": "lowercase", "condtion": "has_html"}], {"error kerf-unknown-key"}),
    "unknown tool": (["shuot"], {"error kerf-unknown-name"}),
    "condition as tool": (["has_html"], {"error kerf-unknown-name"}),
    "unknown condition": ([STEP | {"condition": "shout"}], {"error kerf-unknown-name"}),
    "null condition": ([STEP | {"condition": None}], {"error kerf-invalid-workflow"}),
    "list params": ([STEP | {"params": []}], {"error kerf-invalid-workflow"}),
    "no tool": ([{}], {"error kerf-invalid-workflow"}),
    "bare step": ({"tool_chain": ["shout"]}, {"error kerf-invalid-workflow"}),
    "chain object": ({"tool_chain": STEP}, {"error kerf-invalid-workflow"}),
    "fallback": ({"tool_chain": [STEP], "fallback": ["flag"]}, {"error kerf-invalid-workflow"}),
    "task type": ({"tool_chain": [STEP], "task_type": ""}, {"error kerf-invalid-workflow"}),
    "no pattern": ([STEP, "regex_replace"], {"error kerf-missing-param"}),
}
CASES = {name: (code, ["shout"], rules) for name, (code, rules) in FILES.items()}
CASES |= {name: (TOOL, workflow, rules) for name, (workflow, rules) in WORKFLOWS.items()}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    root = tmp_path_factory.mktemp("cases")
    for name, (code, workflow, _) in CASES.items():
        write_kerf(root / name, {"a.py": code.encode(), "_helpers.py": "X = 1\n"}, {"w": workflow})
    return root, checked_cases(root)


@pytest.mark.filterwarnings("ignore:coroutine")
@pytest.mark.parametrize("name", CASES)
def test_an_error_is_reported_exactly_where_kerf_goes_wrong(checked, name):
    root, found = checked
    assert found[name] == CASES[name][2]
    if name == "postponed" and sys.version_info >= (3, 12):
        pytest.skip("later Pythons have mended this in dataclasses, but Kerf may run under any")
    try:
        works = kerf_output(root / name, "w", "a") == "A"
    except (ValueError, TypeError, KeyError):
        works = False
    assert works == all(finding.startswith("warning") for finding in found[name])


def test_a_fresh_kerf_project_and_the_example_are_clean(tmp_path):
    for command in (["init"], ["add", "tool", "my-tool"], ["add", "workflow", "w"], ["add", "mcp", "depot"]):
        real_kerf(tmp_path / "fresh", *command)
    shutil.copytree(EXAMPLES / "kerf", tmp_path / "example")
    assert findings(tmp_path) == []


@pytest.mark.parametrize(
    ("content", "rules"), [("{}", []), ("[", ["kerf-missing-schema"]), (None, ["kerf-missing-schema"])]
)
def test_a_change_to_the_schema_file_alone_is_seen(tmp_path, content, rules):
    write_kerf(
        tmp_path, {}, {"w": {"task_type": "summarization", "schema_path": "./s.json"}}, **{"s.json": "{ }"}
    )
    assert errors(tmp_path) == []
    (tmp_path / "s.json").unlink()
    write_files(tmp_path, {"s.json": content} if content else {})
    assert errors(tmp_path) == rules


def test_committing_the_removal_of_a_tool_that_a_workflow_needs_fails(tmp_path):
    commit_all(write_kerf(tmp_path, {"a.py": TOOL, "b.py": kerf_tool("other")}, {"w": ["shout"]}))
    git(tmp_path, "rm", "-q", "--cached", "tools/a.py")
    assert errors(tmp_path) == []
    assert errors(tmp_path, "--staged") == ["kerf-unknown-name"]


def test_a_syntax_error_is_reported_once(tmp_path):
    assert errors(write_kerf(tmp_path, {"a.py": TOOL + "("})) == ["syntax-error"]


def test_a_finding_points_at_the_value_and_suggests_the_name(tmp_path):
    write_kerf(
        tmp_path, {"a.py": TOOL}, **{"workflows/w.json": json.dumps({"tool_chain": [{"tool": "shuot"}]})}
    )
    output = kilnfmt(tmp_path, "check").stdout
    assert "workflows/w.json:1:26" in output
    assert "did you mean `shout`?" in output
