import contextlib
import random
import subprocess
import sys
from textwrap import dedent

import pytest

from kilnfmt import KilnfmtError
from kilnfmt.jobs.write.from_function import derive
from tests.support.commands import findings, kilnfmt, states
from tests.support.kiln_view import kiln_tools
from tests.support.oracle import kiln_call
from tests.support.projects import files_of, write_project

SEARCH = '''\
from typing import Literal


def _hits(query: str) -> list[str]:
    return [query]


def search(query: str, limit: int = 2, *, order: Literal["new", "old"] = "new") -> list[str]:
    """Search the manual.

    Args:
        query: What to look
            for.
        limit: How many hits.
        order: Which come first.
    """
    return _hits(f"{order} {query}") + search(query, limit - 1) if limit else []
'''


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path / "project")


def derived(tmp_path, source, suffix=""):
    (tmp_path / "plain.py").write_text(dedent(source))
    return derive(f"{tmp_path / 'plain.py'}{suffix}", None)


@pytest.mark.kiln
def test_new_tools_pass_the_strict_check_and_their_own_tests_and_run_in_kiln(project):
    (project.parent / "plain.py").write_text(SEARCH)
    assert kilnfmt(project, "new", "Word Count").status == 0
    assert kilnfmt(project, "new", "--from", "../plain.py", "--yes").status == 0
    assert findings(project, "--strict") == []
    assert list(states(project).values()) == ["trusted"] * 4
    before, tools = files_of(project), {t.tool_function_name: t for t in kiln_tools(project).values()}
    for tool in tools.values():
        tool.save_to_file()
        command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        bare = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        assert (
            b"1 passed" in subprocess.run(command, cwd=tool.path.parent, capture_output=True, env=bare).stdout
        )
    assert files_of(project) == before
    assert kilnfmt(project, "fmt", "--check", tools["word_count"].path.parent).status == 0
    assert kiln_call(project, tools["search"].id, {"query": "a"}).output == '["new a", "new a"]'
    assert tools["search"].tool_description == "Search the manual."
    assert tools["search"].parameters_schema["required"] == ["query"]
    assert tools["search"].parameters_schema["properties"] == {
        "query": {"type": "string", "description": "What to look for."},
        "limit": {"type": "integer", "description": "How many hits.", "default": 2},
        "order": {
            "type": "string",
            "enum": ["new", "old"],
            "description": "Which come first.",
            "default": "new",
        },
    }


def test_a_bare_list_or_any_gets_types_that_every_provider_takes_and_a_note(project):
    source = "import typing\n\n\ndef go(xs: list, y: typing.Any):\n"
    source += '    """Go.\n\n    :param xs: X.\n    :param y: Y.\n    """\n'
    (project.parent / "plain.py").write_text(f"{source}    return [sum(xs), y]\n")
    assert (
        "all types are now listed for `xs`, `y`"
        in kilnfmt(project, "new", "--from", "../plain.py", "--yes").output
    )
    assert findings(project) == []
    result = kilnfmt(project, "run", "go", "--args", '{"xs": [1, 2.5], "y": [[null, {}]]}')
    assert result.stdout.strip() == "[3.5, [[null, {}]]]"


@pytest.mark.kiln
@pytest.mark.parametrize(
    ("arguments", "name", "function"),
    [
        (["word_count"], "Word Count", "word_count"),
        (["Café Menu ☕"], "Cafe\u0301 Menu ☕", "cafe_menu"),
        (["fetchURL v2.0"], "fetchURL v2 0", "fetch_url_v2_0"),
        (["../../3 up"], "3 up", "tool_3_up"),
        (["価格", "--function", "price"], "価格", "price"),
    ],
)
def test_either_name_gives_the_other(project, arguments, name, function):
    assert kilnfmt(project, "new", *arguments).status == 0
    assert [(tool.name, tool.tool_function_name) for tool in kiln_tools(project).values()] == [
        (name, function)
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "needs a name"),
        (["Shout"], "already called `shout`"),
        (["価格"], "--function"),
        (["import"], "keyword"),
        (["task_response"], "keeps for itself"),
        (["X" * 121], "1 to 120 characters"),
        (["--from", "none.py"], "does not exist"),
    ],
)
def test_an_unfit_name_or_file_makes_nothing(shop, arguments, cause):
    before, result = files_of(shop), kilnfmt(shop, "new", *arguments)
    assert (result.status, files_of(shop)) == (2, before) and cause in result.stderr


def test_the_file_is_checked_but_never_run(project):
    (project / "plain.py").write_text(
        "log = open('ran', 'w')\ndef half(n: int) -> str:\n    log.close()\n    return n\n"
    )
    result = kilnfmt(project, "new", "--from", "plain.py")
    assert (result.status, (project / "ran").exists()) == (1, False) and "tool.py:6" in result.stdout


ITEM = {"properties": {"sku": {"type": "string"}, "n": {"type": "integer"}}, "required": ["sku"]}


@pytest.mark.parametrize(
    ("parameter", "schema"),
    [
        ("x: 'float'", {"type": "number"}),
        ("x=True", {"type": "boolean", "default": True}),
        ("x: t.Any", {}),
        ("x: t.Optional[str] = None", {"type": ["string", "null"]}),
        ("x: int | str | None", {"type": ["integer", "string", "null"]}),
        ("x: Words | None", {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]}),
        ("x: dict[str, bool]", {"type": "object", "additionalProperties": {"type": "boolean"}}),
        ("x: t.Literal[-1, 'a']", {"type": ["integer", "string"], "enum": [-1, "a"]}),
        ("x: t.Annotated[int, 'How many.'] = len('')", {"type": "integer", "description": "How many."}),
        ("x: Item, **rest", {"type": "object", **ITEM, "additionalProperties": False}),
    ],
)
def test_annotations_become_schemas(tmp_path, parameter, schema):
    source = f"""
        import typing as t
        Words = t.Sequence[str]
        class Item(t.TypedDict):
            sku: str
            n: t.NotRequired[int]
        def go({parameter}): ...
    """
    assert derived(tmp_path, source).schema["properties"] == {"x": schema}


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    n (int): How many.",
        ":param n: How many.",
        "Parameters\n----------\nn : int\n    How many.",
    ],
)
def test_google_sphinx_and_numpy_docstrings_are_read(tmp_path, section):
    found = derived(tmp_path, f"def go(n: int):\n    {f'Go{chr(10)}far.{chr(10) * 2}{section}'!r}")
    assert (found.description, found.schema["properties"]["n"]["description"]) == ("Go far.", "How many.")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def go(x): ...", "plain.py:1: `x` has no annotation"),
        ("def go(x: bytes): ...", "not a type that JSON can supply"),
        ("def go(x: dict[float, str]): ...", "not a type that JSON can supply"),
        ("class A: ...\ndef go(x: A): ...", "is a class"),
        ("A = list['A']\ndef go(x: A): ...", "contains itself"),
        (
            "A0 = int\n" + "".join(f"A{n + 1} = A{n} | A{n}\n" for n in range(19)) + "def go(x: A19): ...",
            "too large",
        ),
        ("def go(x: int, /): ...", "by keyword"),
        ("def go(context: str): ...", "collides"),
        ("def go(run: int): return go(run - 1)", "`run` is taken"),
        ("def one(): ...\ndef two(): ...", "several functions"),
        ("x = 1", "no function"),
        ("def go(:", "plain.py:1"),
    ],
)
def test_what_would_make_a_broken_tool_is_refused(tmp_path, source, cause):
    with pytest.raises(KilnfmtError, match=cause):
        derived(tmp_path, source)


def test_one_of_several_functions_can_be_named(tmp_path):
    found = derived(tmp_path, "def one(): ...\nasync def two(): 'two'", ":two")
    assert (found.function, found.code) == ("two", "async def run(): 'two'\n")


def test_damaged_files_are_derived_or_refused(tmp_path):
    chance, made = random.Random(1), 0
    for _ in range(400):
        at = chance.randrange(len(SEARCH))
        scrap = chance.choice(["", ":", "\n", "[", "'", " | None", "\0", "é", ":param", "Args:\n", "\r"])
        with contextlib.suppress(KilnfmtError):
            made += (
                "def run(" in derived(tmp_path, SEARCH[:at] + scrap + SEARCH[at + chance.randrange(4) :]).code
            )
    assert made > 50
