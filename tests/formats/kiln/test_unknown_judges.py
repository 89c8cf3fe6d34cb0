import pytest

from kilnfmt.formats.kiln.read.reader import is_known_to_run_no_code
from tests.support.commands import errors, kilnfmt, states
from tests.support.projects import edit_json, write_files, write_judge, write_project

CODE = "from kiln import tools\n\n\ndef grade(output):\n    return tools.llm(prompt=output + given_by_kiln)\n"
JUDGE = ("unknown_judge", "701")


@pytest.fixture
def folder(tmp_path):
    folder = write_judge(write_project(tmp_path), "701", CODE)
    (folder / "scorer.py").unlink()
    return folder


@pytest.mark.parametrize(
    ("fields", "files"),
    [
        ({"properties": {"type": "code_eval_v2"}}, {"scorer.py": CODE}),
        ({"properties": {"type": "js_eval"}}, {"lib/grade.js": "return 1"}),
        ({"properties": {"type": ["code_eval"]}}, {"Scorer.txt": CODE}),
        ({"properties": {"type": "later", "code": CODE}}, {}),
        ({"properties": {"type": "later", "steps": [{"python_code": CODE}]}}, {}),
        ({"properties": {}}, {"scorer.py": CODE}),
        ({"properties": None, "config_type": "v3"}, {"scorer.py": CODE}),
    ],
)
def test_one_with_code_is_approved_and_reviewed_and_draws_no_error(tmp_path, folder, fields, files):
    edit_json(write_files(folder, files) / "eval_config.kiln", **fields)
    assert (states(tmp_path), errors(tmp_path)) == ({JUDGE: "new"}, [])
    assert kilnfmt(tmp_path, "review", ".", "--format", "json").json["artifacts"][0]["risk"] == "high"
    assert kilnfmt(tmp_path, "trust", "--all", "--yes").status == 0
    write_files(folder, {"helper.py": "X = 1\n"})
    assert states(tmp_path) == {JUDGE: "changed"}


@pytest.mark.parametrize(
    ("fields", "files"),
    [
        ({"properties": {"type": "later", "pattern": "a+"}}, {"notes.md": "", "runs/1/scorer.py": CODE}),
        ({"properties": {"type": "later"}}, {"scorer.py~": CODE}),
        ({"properties": {"type": "contains"}}, {"scorer.py": CODE}),
        ({"properties": {"eval_steps": ["Is it short?"]}, "config_type": "g_eval"}, {"scorer.py": CODE}),
    ],
)
def test_one_with_no_code_or_of_a_type_that_runs_none_is_no_item(tmp_path, folder, fields, files):
    edit_json(write_files(folder, files) / "eval_config.kiln", **fields)
    assert states(tmp_path) == {}


@pytest.mark.kiln
def test_every_type_of_the_real_kiln_is_known():
    from kiln_ai.datamodel.eval import EvalConfigType, V2EvalType

    configs = [{"config_type": "v2", "properties": {"type": each.value}} for each in V2EvalType]
    configs += [{"config_type": each.value} for each in EvalConfigType if each.value != "v2"]
    others = [config for config in configs if not is_known_to_run_no_code(config)]
    assert others == [{"config_type": "v2", "properties": {"type": "code_eval"}}]
