"""Converted tools are run in the real kiln-ai and the real Kerf."""

import ast
import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kilnfmt.formats.kiln.write.project import open_project
from kilnfmt.languages.python.rewriting import literal
from tests.support.commands import findings, kilnfmt
from tests.support.oracle import kiln_call
from tests.support.other_hosts import EXAMPLES, basetool, kerf_output, kerf_tool, write_kerf
from tests.support.projects import schema, write_files, write_project, write_tool

NASTY = "It's \"\"\" ''' \\ {x} \n\"); import os #\t " + "é and more words " * 9
AWKWARD = '''
    """A tool whose names are the hosts' own."""
    import asyncio

    json = "not the module"


    def register(word: Word) -> Word:  # Kept with its comment.
        return word


    class Word(str):
        pass


    class BaseTool:
        mark = "é"


    async def run(text, times=1):
        await asyncio.sleep(0)
        return {"words": [register(Word(text))] * times, "json": json, "mark": BaseTool.mark}
'''
# Each tool's code and schema, its arguments, and the same as a Kerf step's input and params.
TOOLS = {
    "awkward": (AWKWARD, schema(["text"], text={"type": "string", "description": NASTY}, times="integer")),
    "line_total": (
        "def run(sku, count):\n    return [sku, count * 1.5]\n",
        schema(sku="string", count="integer"),
    ),
    "custom_double": ("def run(n: int) -> int:\n    return n * 2\n", schema(n="integer")),
    "add": (
        "from math import fsum\n\nZERO = 0\n\n\ndef run(a, b):\n    return fsum([a, b, ZERO])\n",
        schema(a="number", b="number"),
    ),
    "hello": ('def run() -> str:\n    return "hi"\n', schema()),
}
CALLS = [
    ("awkward", {"text": "{a}", "times": 2}, "{a}", {"times": 2}),
    ("line_total", {"sku": "x", "count": 2}, "x", {"count": 2}),
    ("line_total", {"sku": "x", "count": 2}, '{"sku": "x", "count": 2}', {}),
    ("custom_double", {"n": 4}, "4", {}),
    ("add", {"a": 1, "b": 2.5}, '{"a": 1}', {"b": 2.5}),
    ("hello", {}, "anything", {}),
]


def succeed(root, *arguments):
    result = kilnfmt(root, *arguments)
    assert result.status == 0, result.output
    return result.stdout


def in_kiln(root, name, arguments):
    result = kiln_call(root, open_project(root).find(name).id, arguments)
    assert not result.is_error, result.output
    return result.output


def exported(root, to):
    for id, (name, (code, parameters)) in enumerate(TOOLS.items()):
        write_tool(
            root / "kiln", f"10{id}", name, code, parameters, tool_description=NASTY, timeout_seconds=7
        )
        succeed(root / "kiln", "export", name, "--format", to, "--output", root / to)
    assert findings(root / to) == []
    succeed(root, "fmt", "--check", to)
    return root / to


def assert_comes_back(root, source):
    succeed(root, "import", source, write_project(root / "back"))
    for name in TOOLS:
        before, after = open_project(root / "kiln").find(name), open_project(root / "back").find(name)
        fields = {"tool_function_name", "name", "tool_description", "parameters_schema", "timeout_seconds"}
        assert before.model_dump(include=fields) == after.model_dump(include=fields)
        assert before.code == after.code or name == "awkward"
    assert "# Kept with its comment." in open_project(root / "back").find("awkward").code
    assert in_kiln(root / "back", *CALLS[0][:2]) == in_kiln(root / "kiln", *CALLS[0][:2])


@pytest.mark.kiln
def test_a_tool_exported_to_kerf_gives_the_same_output_and_comes_back(tmp_path):
    root = exported(tmp_path, "kerf")
    assert kerf_output(root, "hello", "") == "hi"
    for name, arguments, text, params in CALLS:
        write_kerf(root, workflows={"w": [{"tool": name, "params": params}]})
        assert kerf_output(root, "w", text) == in_kiln(tmp_path / "kiln", name, arguments)
    assert_comes_back(tmp_path, root)


@pytest.mark.kiln
def test_a_tool_exported_to_basetool_gives_the_same_output_and_comes_back(tmp_path):
    root = exported(tmp_path, "basetool")
    succeed(root, "trust", "--all", "--yes")
    for name, arguments, _, _ in CALLS:
        output = succeed(root, "run", f"{name}.py", "--args", json.dumps(arguments))
        assert output == in_kiln(tmp_path / "kiln", name, arguments) + "\n"
    assert_comes_back(tmp_path, root)


@pytest.mark.kiln
def test_kerf_tools_give_the_same_output_in_kiln_and_when_exported_again(tmp_path):
    source = shutil.copytree(EXAMPLES / "kerf", tmp_path / "kerf")
    several = '''
        import string
        from kerf.tools import LocalToolManager

        def run(input_data, params):
            """Say "it" \'\'\' twice."""
            return (input_data, params.get("marker"))

        def letters(input_data, params):
            return string.capwords(input_data)

        def register(manager: LocalToolManager):
            manager.register_tool("2-Pair", run)
            manager.register_tool("letters", letters)
    '''
    closure = "def register(manager):\n    n = 2\n    manager.register_tool('twice', lambda d, p: d * n)\n"
    write_kerf(source, {"several.py": several, "closure.py": closure})
    output = succeed(tmp_path, "import", source, kiln := write_project(tmp_path / "kiln"))
    assert "`2-Pair` is now `tool_2_pair`" in output
    assert "workflows/tidy.json" in output and "has_email" in output
    assert findings(kiln) == []
    assert "string" not in open_project(kiln).find("tool_2_pair").code
    text, params = "é a@example.invalid", {"marker": "#"}
    for old, new in {"redact-emails": "redact_emails", "2-Pair": "tool_2_pair", "twice": "twice"}.items():
        expected = kerf_output(
            write_kerf(source, workflows={"w": [{"tool": old, "params": params}]}), "w", text
        )
        expected = expected if isinstance(expected, str) else json.dumps(expected, ensure_ascii=False)
        assert in_kiln(kiln, new, {"input_data": text, "params": params}) == expected
        succeed(kiln, "export", new, "--format", "kerf", "--output", again := tmp_path / "again")
        assert (
            kerf_output(write_kerf(again, workflows={"w": [{"tool": new, "params": params}]}), "w", text)
            == expected
        )


@pytest.mark.kiln
def test_basetools_give_the_same_output_in_kiln_and_keep_their_settings_when_exported_again(tmp_path):
    source = shutil.copytree(EXAMPLES / "basetool", tmp_path / "source")
    code = basetool(
        "return self.name + run(params['text'])", "def run(text):\n    return text * 2\n", description=NASTY
    )
    write_files(source, {"shout.py": code, "shout.toml": "active = false\ntimeout = 3"})
    succeed(tmp_path, "import", source, kiln := write_project(tmp_path / "kiln"))
    assert findings(kiln) == []
    for name in ("custom_reading_time", "custom_shout"):
        succeed(kiln, "export", name, "--format", "basetool", "--output", tmp_path / "again" / f"{name}.py")
        for root in (source, tmp_path / "again"):
            succeed(root, "trust", "--all", "--yes")
            assert (
                succeed(root, "run", name, "--args", '{"text": "a b"}')
                == in_kiln(kiln, name, {"text": "a b"}) + "\n"
            )
    assert open_project(kiln).find("custom_shout").tool_description == NASTY
    assert (
        tmp_path / "again/custom_shout.toml"
    ).read_text() == "network = false\ntimeout = 3\nactive = false\n"
    assert 'category = "text"' in (tmp_path / "again/custom_reading_time.py").read_text()


@pytest.mark.kiln
def test_a_coding_comment_does_not_change_what_an_exported_tool_gives(tmp_path):
    write_tool(tmp_path, "101", "accent", '# coding: latin-1\ndef run(text):\n    return "é"\n')
    succeed(tmp_path, "export", "accent", "--format", "kerf", "--output", "out")
    assert kerf_output(tmp_path / "out", "accent", "") == in_kiln(tmp_path, "accent", {"text": ""}) == "é"


@pytest.mark.kiln
def test_an_exported_file_that_was_edited_is_imported_with_the_edit(tmp_path):
    write_tool(tmp_path / "kiln", "101", "shout")
    for to, arguments in (("kerf", {"input_data": "a"}), ("basetool", {"text": "a"})):
        succeed(tmp_path / "kiln", "export", "shout", "--format", to, "--output", tmp_path / to)
        (file,) = (tmp_path / to).rglob("*.py")
        file.write_text(file.read_text().replace("return run(", "return '!' + run("))
        succeed(tmp_path, "import", file, back := write_project(tmp_path / f"from {to}"))
        assert in_kiln(back, open_project(back).tools()[0].id, arguments) == "!A"


def test_a_tool_moves_between_two_other_hosts_and_the_network_setting_follows_its_code(tmp_path):
    code = "import requests\n" + kerf_tool("fetch", "return requests.get(input_data, timeout=5).text")
    succeed(
        write_kerf(tmp_path / "kerf", {"a.py": code}),
        "export",
        "fetch",
        "--format",
        "basetool",
        "-o",
        tmp_path / "out",
    )
    assert (tmp_path / "out/fetch.toml").read_text().startswith("network = true\n")


@pytest.mark.slow
@settings(max_examples=200)
@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.text()
        | st.text("a \n'\"\\", min_size=70, max_size=300),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
        max_leaves=5,
    )
)
def test_any_value_stays_data_in_generated_code(value):
    assert ast.literal_eval(literal(value)) == value
