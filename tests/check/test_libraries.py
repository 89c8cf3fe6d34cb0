"""The packages whose use is type-checked, and the code judges that use Kiln's helpers."""

import ast
import inspect
from importlib.resources import files
from pathlib import Path

import pytest

from kilnfmt.check.checkers import libraries
from kilnfmt.core.model import Source
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.code import PythonCode, imported_modules
from tests.support.many import check_each
from tests.support.projects import write_judge, write_tool

HELPERS = "from kiln_ai.adapters.eval.eval_helpers import KilnEvalHelpers as H\n"
FOR_TYPES = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from typing import Text\n"
MODEL = (
    "from typing import Optional\nfrom pydantic import BaseModel\nclass M(BaseModel):\n    n: Optional[int]\n"
)


def scoring(value, head=HELPERS, annotation="str"):
    return f"{head}def score(output: {annotation}, trace):\n    return {{'short': {value}}}\n"


JUDGES = {
    "sound": (scoring("H.pass_fail(H.count_tool_calls(H.get_tool_calls(trace)))"), []),
    "other parts are untyped": (
        scoring("x(output)", f"{HELPERS}from kiln_ai.utils.x import x\n"),
        ["ruff:F401"],
    ),
    "misspelt": (scoring("H.passfail(True)"), ["mypy:attr-defined"]),
    "too few arguments": (scoring("H.pass_fail(H.assert_contains(output))"), ["mypy:call-arg"]),
    "trace is taken for text": (scoring("len(trace.lower())", ""), ["mypy:attr-defined"]),
    "boolean score": (scoring("H.assert_contains(output, 'a')"), ["judge-result"]),
    "annotation is for types only": (scoring("1", FOR_TYPES, "Text"), ["never-defined"]),
    "annotation is undefined": (scoring("1", "", "Text"), ["ruff:F821"]),
    "annotation is postponed": (scoring("1", f"from __future__ import annotations\n{FOR_TYPES}", "Text"), []),
    "model names an import": (scoring("M(n=1).n or 0", MODEL), []),
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    root = tmp_path_factory.mktemp("judges")
    for name, (code, _) in JUDGES.items():
        write_tool(root / name, "1", "shout")
        write_judge(root / name, "701", code)
    # Both are installed beside kilnfmt, with types, and neither is among the libraries.
    write_tool(
        root / "others",
        "1",
        "shout",
        "import click, jinja2\ndef run(text):\n    return click.a(jinja2.b, text)\n",
    )
    return check_each(root)


@pytest.mark.parametrize("name", JUDGES)
def test_a_judge_is_held_to_kilns_helpers_and_to_its_annotations(found, name):
    assert [finding["rule"] for finding in found[name]] == JUDGES[name][1]
    assert all(f["severity"] == "error" for f in found[name] if f["rule"] != "ruff:F401")


def test_what_else_is_installed_changes_no_verdict(found):
    assert [finding["rule"] for finding in found["others"]] == ["third-party-import"]


def copied(folder, text):
    libraries.copy_libraries(imported_modules(PythonCode(Source("", "", text))), None, str(folder))
    return sorted(path.name for path in Path(folder).iterdir())


def test_mypy_is_given_only_the_libraries_that_are_imported(tmp_path):
    assert copied(tmp_path, "import json\nrequests = 'httpx'\n") == []
    assert copied(tmp_path, "def f():\n    from yaml import safe_load\n") == ["yaml"]


def test_a_library_that_has_gone_is_no_pass(tmp_path, monkeypatch):
    monkeypatch.setitem(libraries.LIBRARIES, "yaml", {"no-such-distribution": "yaml"})
    with pytest.raises(KilnfmtError, match="is not installed"):
        copied(tmp_path, "import yaml\n")


@pytest.mark.kiln
def test_the_stub_of_the_helpers_lists_what_the_real_class_has():
    from kiln_ai.adapters.eval.eval_helpers import KilnEvalHelpers

    stub = ast.parse(files("kilnfmt.formats.kiln.check").joinpath("eval_helpers.pyi").read_text("utf-8"))
    ours = {f.name: ([a.arg for a in f.args.args], len(f.args.defaults)) for f in stub.body[-1].body}
    real = inspect.getmembers(KilnEvalHelpers, inspect.isfunction)
    assert ours == {
        name: (list(inspect.signature(f).parameters), len(f.__defaults__ or ())) for name, f in real
    }
