import errno
import os
import shutil

import pytest

from tests.support.commands import kilnfmt, states
from tests.support.other_hosts import basetool, kerf_tool, write_kerf
from tests.support.projects import files_of, write_files, write_project, write_tool


def refusal(root, *arguments):
    """What a command says when it refuses, having written nothing."""
    before = files_of(root)
    result = kilnfmt(root, *arguments)
    assert (result.status, result.stdout, files_of(root)) == (2, "", before), result.output
    return result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"b.py": basetool("return f'{ctx.user} {ctx.project}'")}, "`ctx.user`; `ctx.project`"),
        ({"b.py": basetool("return str(ctx)")}, "`ctx`"),
        ({"b.py": basetool("return (")}, "syntax error"),
        ({"b.py": basetool(input_schema={"type": "array"})}, '"type": "object"'),
        ({"b.py": basetool(input_schema={"type": "object", "required": False})}, "schema of custom_shout"),
        ({"b.py": basetool("return missing")}, "ruff:F821"),
        ({"b.py": basetool(), "c.py": basetool()}, "both be called `custom_shout`"),
        ({"tools/b.py": "import _shared\n" + kerf_tool("b"), "tools/_shared.py": ""}, "`_shared`"),
        ({"tools/b.py": kerf_tool("b", "return __file__")}, "`__file__`"),
        ({"tools/b.py": kerf_tool("b").replace("'b'", "work.__name__")}, "line 6"),
        ({"tools/b.py": kerf_tool("b").replace(" work)", " manager.tools['truncate'])")}, "truncate"),
    ],
)
def test_an_import_that_would_lose_something_names_it_and_imports_none(tmp_path, files, named):
    write_kerf(tmp_path / "source", {"a.py": kerf_tool("fine")}, **files)
    assert named in refusal(tmp_path, "import", "source", write_project(tmp_path / "kiln"))
    assert kilnfmt(tmp_path, "import", "source", "kiln", "--tool", "fine").status == 0


def test_only_tools_of_other_formats_are_imported(tmp_path, shop):
    write_kerf(tmp_path / "source", {"a.py": kerf_tool("fine")}, {"flow": ["fine"]})
    assert "not a tool" in refusal(tmp_path, "import", "source", shop, "--tool", "flow")
    assert "not a tool" in refusal(tmp_path, "import", "source/workflows/flow.json", shop)
    assert "did you mean `fine`" in refusal(tmp_path, "import", "source", shop, "--tool", "fin")
    assert "kilnfmt migrate" in refusal(tmp_path, "import", shop, shop)
    assert "no project.kiln" in refusal(tmp_path, "import", "source", "source")


@pytest.mark.slow
def test_an_import_replaces_a_tool_only_if_asked_and_approves_nothing(tmp_path, shop):
    write_kerf(tmp_path / "source", {"a.py": kerf_tool("shout"), "b.py": kerf_tool("extra")})
    for root in (shop, tmp_path / "source"):
        kilnfmt(root, "trust", "--all", "--yes")
    archive = shutil.make_archive(tmp_path / "tools", "zip", tmp_path / "source")
    assert "--force" in refusal(tmp_path, "import", archive, shop)
    assert kilnfmt(tmp_path, "import", archive, shop, "--force").status == 0
    assert states(shop)["code_tool", "101"] == "changed"
    assert sorted(state for state in states(shop).values() if state != "trusted") == ["changed", "new"]


def test_an_import_is_stopped_by_a_tool_that_cannot_be_read_and_by_no_other_broken_one(tmp_path):
    write_kerf(tmp_path / "source", {"a.py": kerf_tool("extra")})
    write_tool(tmp_path / "kiln", "1", "unfinished", "def run(:")
    write_tool(tmp_path / "torn", "1", "torn")
    write_files(tmp_path / "torn", {"code_tools/1 - Torn/code_tool.kiln": "{"})
    assert kilnfmt(tmp_path, "import", "source", "kiln").status == 0
    assert "1 - Torn/code_tool.kiln" in refusal(tmp_path, "import", "source", "torn")


def test_a_write_that_fails_takes_back_the_tools_before_it(tmp_path, monkeypatch):
    write_kerf(tmp_path / "source", {"a.py": kerf_tool("first"), "b.py": kerf_tool("second")})
    write_project(tmp_path / "kiln")
    replace = os.replace

    def fail_on_second(old, new):
        if new.endswith(" - Second"):
            assert list(tmp_path.glob("kiln/code_tools/* - First"))
            raise OSError(errno.ENOSPC, "the disk is full")
        replace(old, new)

    monkeypatch.setattr(os, "replace", fail_on_second)
    assert "disk is full" in refusal(tmp_path, "import", "source", "kiln")


@pytest.mark.parametrize(
    ("tool", "to", "named"),
    [
        ("greet", "kerf", "nested call to `shout`"),
        ("stock", "basetool", "nested call to `count`"),
        ("701", "kerf", "code judge"),
        ("slow", "basetool", "timeout of 600 s"),
        ("spawn", "basetool", "subprocess.getoutput"),
        ("truncate", "kerf", "built-in"),
    ],
)
def test_an_export_that_would_lose_something_names_it(shop, tool, to, named):
    write_tool(shop, "104", "slow", timeout_seconds=600)
    write_tool(
        shop, "105", "spawn", "import subprocess\ndef run(text):\n    return subprocess.getoutput(text)\n"
    )
    write_tool(shop, "106", "truncate")
    assert named in refusal(shop, "export", tool, "--format", to, "--output", "out")


def test_an_export_replaces_nothing_unless_asked(tmp_path, shop):
    kerf = write_kerf(tmp_path / "kerf", {"shout.py": kerf_tool("old")}, {"shout": ["uppercase"]})
    command, workflow = (
        ("export", "101", "--format", "kerf", "--output"),
        files_of(kerf)["workflows/shout.json"],
    )
    assert "--force" in refusal(tmp_path, *command, "kerf")
    assert kilnfmt(tmp_path, *command, "kerf/tools", "--force").status == 0
    assert files_of(kerf)["workflows/shout.json"] == workflow
    assert "registers `shout` already" in refusal(tmp_path, *command, "kerf/tools/other.py")
    assert "would not load" in refusal(tmp_path, *command, "kerf/tools/_other.py")
    write_files(tmp_path, {"b.toml": "network = true"})
    assert "b.toml exists" in refusal(tmp_path, "export", "101", "--format", "basetool", "--output", "b.py")
