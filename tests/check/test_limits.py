"""Past a limit of the analysis, `check` says so and fails. Long but ordinary code stays within them."""

import sys

import pytest

from kilnfmt import check_tools, limits
from kilnfmt.check.checkers.processes import Checker
from kilnfmt.core.giving_up import watching
from kilnfmt.languages.python.regexes import _parsed
from kilnfmt.review.languages import uses_in
from kilnfmt.review.risk import risk_of
from tests.support.commands import errors
from tests.support.projects import SHOUT, schema, write_files, write_judge, write_tool


def lines(template, count):
    return "".join(template.format(n=n, next=n + 1) for n in range(count))


def running(body, start=""):
    return f"{start}\n\ndef run(text: str) -> object:\n{body}"


def calls(count):
    start = "import os\ndef f0(text):\n    return os.system(text)\n"
    return running(
        f"    return f{count}(text)\n", start + lines("def f{next}(t):\n    return f{n}(t)\n", count)
    )


def nested(depth):
    return schema(inner=nested(depth - 1)) if depth else {"type": "string"}


def tangled(count):
    """Each definition refers to three others, as the types of a large API do."""
    definitions = {
        f"d{n}": schema([], **{f"p{step}": {"$ref": f"#/$defs/d{(n + step) % count}"} for step in (1, 3, 7)})
        for n in range(count)
    }
    return schema(text={"$ref": "#/$defs/d0"}) | {"$defs": definitions}


def choices(count):
    return schema(text={"type": "string", "enum": [f"v{n}" for n in range(count)]})


def literal(count):
    values = ", ".join(f'"v{n}"' for n in range(count))
    return f"from typing import Literal\n\n\ndef run(text: Literal[{values}]) -> str:\n    return text\n"


TAKES_ANYTHING = "def run(text):\n    return text\n"
PAST = {
    "calls nest": (calls(45), None),
    "is assigned": (running(lines("    text = text + '{n}'\n", 401) + "    return text\n"), None),
    "aliases and attributes": (
        running("    return a110.dumps(text)\n", "import json as a0\n" + lines("a{next} = a{n}\n", 110)),
        None,
    ),
    "more aliases": (
        running("    return a.system(text)\n", "import os\n" + lines("a = os.x{n}\n", 30) + "a = os\n"),
        None,
    ),
    "a schema nests": (TAKES_ANYTHING, schema(text=nested(17))),
    "forms": (literal(1_001), choices(1_001)),
    "a description has": (SHOUT, schema(text={"type": "string", "description": "word " * 20_001})),
    "stops at 100": (lines("import json as a{n}\n", 100) + SHOUT, None),
}
WITHIN = {
    "a report": (running(lines("    text += '{n}'\n", 150) + "    return text\n"), None),
    "a table": (running("    return [" + lines("{{'a{n}': text}}, ", 300) + "]\n"), None),
    "a helper": (running(lines("    say('{n}')\n", 150), "def say(text):\n    return text\n"), None),
    "a name of itself": (
        running("    return text\n", "try:\n    input = input\nexcept NameError:\n    pass"),
        None,
    ),
    "a long enum": ("def run(text: str | None) -> object:\n    return text\n", choices(3_000)),
    "a recursive schema": ("def run(text: dict[str, object]) -> object:\n    return text\n", tangled(20)),
    "a deep schema": ("def run(text: dict) -> object:\n    return text\n", schema(text=nested(12))),
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """The findings about each case, as they come from the cache."""
    root = tmp_path_factory.mktemp("limits")
    cases = PAST | WITHIN | {"a short Literal": (literal(99), choices(100))}
    for number, (code, parameters) in enumerate(cases.values()):
        write_tool(root, str(number), f"t{number}", code, parameters)
    first, cached = check_tools(root), check_tools(root)
    assert first == cached
    return {case: [f for f in cached if f.artifact == f"T{number}"] for number, case in enumerate(cases)}


@pytest.mark.parametrize("case", PAST)
def test_past_a_limit_the_check_fails_and_names_it(found, case):
    assert [f.severity for f in found[case] if f.rule == "over-limit" and case in f.message] == ["error"]


@pytest.mark.parametrize("case", WITHIN)
def test_long_but_ordinary_code_is_checked_in_full(found, case):
    assert [f.message for f in found[case] if f.rule in ("over-limit", "check-failed")] == []


def test_the_last_value_of_a_long_enum_is_tried(found):
    assert ['"v99"' in finding.message for finding in found["a short Literal"]] == [True]


def test_only_exclusion_silences_a_limit_even_for_a_copy_of_the_code(tmp_path):
    for id in ("1", "2"):
        write_tool(tmp_path, id, f"t{id}", f"# kilnfmt: ignore-file\n{calls(45)}")
    write_files(tmp_path, {"kilnfmt.toml": 'ignore = ["over-limit"]'})
    assert errors(tmp_path) == ["over-limit", "over-limit"]


def test_a_rule_that_is_ignored_may_find_any_number(tmp_path):
    write_tool(tmp_path, "1", "many", PAST["stops at 100"][0])
    write_files(tmp_path, {"kilnfmt.toml": 'ignore = ["ruff:F401"]'})
    assert errors(tmp_path) == []


def test_a_limit_in_a_project_rule_fails_too(tmp_path):
    write_tool(tmp_path, "1", "shout")
    code = "def f0():\n    return {'wrong': 1.0}\n" + lines("def f{next}():\n    return {{**f{n}()}}\n", 60)
    write_judge(tmp_path, "2", f"{code}def score(output):\n    return f60()\n")
    assert "over-limit" in errors(tmp_path)


def test_tests_that_are_too_large_to_check_fail(tmp_path):
    write_files(write_tool(tmp_path, "1", "shout"), {"test_tool.py": "#\n" * limits.CODE_BYTES})
    assert errors(tmp_path) == ["over-limit"]


def test_a_review_rates_what_it_gave_up_on_as_high_risk():
    code = "const a0 = 'constructor';\n" + lines("const a{next} = a{n};\n", 110) + "return query[a110];"
    assert risk_of(uses_in("javascript", code)) == "high"


@pytest.mark.parametrize(
    "code",
    [
        "return query" + ".trim()" * 200,
        "return query[" + "'a' + " * 300 + "'a']",
        "var name = name; var text = text + 'a'; return name[text]",
    ],
)
def test_long_but_ordinary_javascript_is_followed_in_full(code):
    with watching() as reasons:
        uses_in("javascript", code)
    assert reasons == set()


@pytest.mark.parametrize(("behind", "is_sound"), [("ab|cd", True), ("a+", False), ("a|bc", False)])
def test_a_look_behind_is_checked_in_a_pattern_of_any_length(behind, is_sound):
    assert (_parsed(f"{'é' * 300}(x|(?:(?<!{behind})y)+)", 0)[1] == "") == is_sound


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the clock counts")
def test_a_checker_that_gets_no_turn_has_not_stalled(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHECKER_SECONDS", 0.3)
    checker = Checker(["sleep", "1"], str(tmp_path))
    assert checker.wait().status == 0
    assert Checker(["sh", "-c", "while :; do :; done"], str(tmp_path)).wait().status is None
