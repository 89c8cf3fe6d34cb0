"""A judge's keys against its eval's scores, held against the real Kiln."""

import asyncio
from textwrap import indent

import pytest

from tests.support.commands import commit_all, errors, findings, git, kilnfmt, states
from tests.support.many import check_each
from tests.support.oracle import kiln_project
from tests.support.projects import edit_json, write_judge, write_project

RULE, SCORES = "judge-keys", ("Short", "Q&A fit")
GOOD = '{"short": 1.0, "qa_fit": 1.0}'
EVAL = "tasks/400 - Help/evals/600 - Style/eval.kiln"
# Each is the body of `score`, and then the rest of the file. Kiln is given an empty output.
JUDGES = {
    "literal": (None, f"return {GOOD}"),
    "display-name": ("error", 'return {"Short": 1.0, "qa_fit": 1.0}'),
    "missing": ("error", 'return {"short": 1.0}'),
    "extra": ("error", 'return {"short": 1.0, "qa_fit": 1.0, "length": 1.0}'),
    "early-return": ("error", f"if not output:\n    return {{}}\nreturn {GOOD}"),
    "conditional": ("error", f'return {GOOD} if output else {{"short": 0.0}}'),
    "dict-call": ("error", "return dict(short=1.0)"),
    "built": (None, 's = {}\ns["short"] = 1.0\ns.update(qa_fit=1.0)\nreturn s'),
    "built-wrong": ("error", 's: dict = {}\ns["short"] = 1.0\ns["fit"] = 1.0\nreturn s'),
    "built-extra": ("error", f's = {GOOD}\ns["all"] = sum(s.values()) / len(s)\nreturn s'),
    "returned-too-early": (
        "error",
        's = {"short": 1.0}\nif not output:\n    return s\ns["qa_fit"] = 1.0\nreturn s',
    ),
    "both-branches": (
        None,
        's = {"short": 1.0}\nif output:\n    s["qa_fit"] = 1.0\nelse:\n    s["qa_fit"] = 0.0\nreturn s',
    ),
    "one-branch": ("warning", 's = {"short": 1.0}\nif output:\n    s["qa_fit"] = 1.0\nreturn s'),
    "extra-in-a-branch": ("warning", f's = {GOOD}\nif not output:\n    s["empty"] = 1.0\nreturn s'),
    "rebound": (None, f"s = {{}}\ns = {GOOD}\nreturn s"),
    "popped": (None, f's = {GOOD}\ns["n"] = 1.0\ns.pop("n")\nreturn s'),
    "deleted": (None, f's = {GOOD}\ns["n"] = 1.0\ndel s["n"]\nreturn s'),
    "loop": (None, 's = {}\nfor key in ("short", "qa_fit"):\n    s[key] = 1.0\nreturn s'),
    "alias": (None, f"s = {{}}\nt = s\nt.update({GOOD})\nreturn s"),
    "filled-elsewhere": (None, "s = {}\nfill(s)\nreturn s", f"def fill(s):\n    s.update({GOOD})"),
    "closure": (None, f"def fill():\n    s.update({GOOD})\ns = {{}}\nfill()\nreturn s"),
    "spread": (None, 'return {**BASE, "qa_fit": 1.0}', 'BASE = {"short": 1.0}'),
    "spread-wrong": ("error", 'return BASE | {"fit": 1.0}', 'BASE = {"short": 1.0}'),
    "named-key": ("error", 'return {KEY: 1.0, "qa_fit": 1.0}', 'KEY = "brief"'),
    "helper": ("error", "return verdict(1.0)", 'def verdict(n):\n    return {"short": n}'),
    "extra-beside-unknown": ("error", 'return {output or "short": 1.0, "fit": 1.0}'),
    "renamed": (None, 's = {"Short": 1.0, "QA_fit": 1.0}\nreturn {k.lower(): v for k, v in s.items()}'),
}


def write(root, body, rest=""):
    write_project(root)
    return write_judge(
        root, "701", f"def score(output):\n{indent(body, '    ')}\n\n\n{rest}\n", scores=SCORES
    )


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    root = tmp_path_factory.mktemp("judges")
    for name, (_, *code) in JUDGES.items():
        write(root / name, *code)
    return root, check_each(root)


@pytest.mark.parametrize("name", JUDGES)
def test_wrong_keys_are_an_error_only_where_they_are_certain(projects, name):
    found = [f["severity"] for f in projects[1][name] if f["rule"] == RULE]
    assert found == ([JUDGES[name][0]] if JUDGES[name][0] else [])


@pytest.mark.kiln
@pytest.mark.parametrize("name", JUDGES)
def test_kiln_agrees(projects, name):
    from kiln_ai.adapters.eval.v2_eval_code_eval import CodeEvalAdapter
    from kiln_ai.datamodel.eval import EvalTaskInput

    config = kiln_project(projects[0] / name).tasks()[0].evals()[0].configs()[0]
    evaluation = CodeEvalAdapter(config).evaluate(EvalTaskInput(final_message=""))
    if JUDGES[name][0]:
        with pytest.raises(RuntimeError, match="Score key mismatch"):
            asyncio.run(evaluation)
    else:
        assert asyncio.run(evaluation).scores.keys() == {"short", "qa_fit"}


def test_the_key_that_was_meant_is_suggested(projects):
    assert [f["help"] for f in projects[1]["display-name"]] == ["did you mean `short`?"]


@pytest.mark.parametrize("side", ["judge", "eval"])
def test_a_staged_change_of_either_file_is_caught(tmp_path, side):
    write(tmp_path, f"return {GOOD}")
    commit_all(tmp_path)
    if side == "judge":
        write(tmp_path, "return {}")
    else:
        edit_json(tmp_path / EVAL, output_scores=[{"name": "Brief", "type": "pass_fail"}])
    git(tmp_path, "add", ".")
    assert errors(tmp_path, "--staged") == [RULE]


def test_the_eval_is_no_part_of_what_is_approved(tmp_path):
    write(tmp_path, f"return {GOOD}")
    assert kilnfmt(tmp_path, "trust", "--all", "--yes").status == 0
    (tmp_path / EVAL).write_text("{")
    assert states(tmp_path) == {("code_judge", "701"): "trusted"}
    assert errors(tmp_path) == ["invalid-json"]


def test_a_comment_silences_it(tmp_path):
    write(tmp_path, f"return {{}}  # kilnfmt: ignore[{RULE}]")
    assert findings(tmp_path) == []


def test_dicts_that_double_at_each_step_are_given_up_on(tmp_path):
    doubling = "".join(f"D{n + 1} = {{**D{n}, **D{n}}}\n" for n in range(200))
    write(tmp_path, "return D200", f"D0 = {GOOD}\n{doubling}")
    assert errors(tmp_path) == ["over-limit"]
