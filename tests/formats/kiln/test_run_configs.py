"""The run configs that Kiln refuses, held against the real one."""

import json

import pytest

from tests.support.commands import commit_all, errors, findings, git
from tests.support.many import check_each
from tests.support.projects import edit_json, schema, write_run_config, write_skill, write_task, write_tool
from tests.support.wire import kiln_request

RULE = "unusable-run-config"
SHOUT, CALLED_SKILL = "kiln_tool::code::101", "kiln_tool::code::102"
PRUNE, PRUNE_TOO, WATER, GONE = (f"kiln_tool::skill::{id}" for id in "1239")
STRUCTURED = {"output_json_schema": json.dumps(schema(answer="string"))}
MODE, PROVIDER = "structured_output_mode", "model_provider_name"
# Whether Kiln refuses it, its tools, its task, and its other properties.
CONFIGS = {
    "function-calling": (True, [SHOUT], STRUCTURED, {MODE: "function_calling"}),
    "weak": (True, [SHOUT], STRUCTURED, {MODE: "function_calling_weak"}),
    "default": (True, [SHOUT], STRUCTURED, {}),
    "default-with-a-skill": (True, [PRUNE], STRUCTURED, {}),
    "default-on-docker": (False, [SHOUT], STRUCTURED, {PROVIDER: "docker_model_runner"}),
    "json-schema": (False, [SHOUT], STRUCTURED, {MODE: "json_schema"}),
    "no-tools": (False, [], STRUCTURED, {MODE: "function_calling"}),
    "plain-output": (False, [SHOUT], {}, {MODE: "function_calling"}),
    "two-skills": (False, [PRUNE, WATER, SHOUT], {}, {}),
    "one-skill-twice": (False, [PRUNE, PRUNE], {}, {}),
    "two-skills-of-one-name": (True, [PRUNE, PRUNE_TOO], {}, {}),
    "missing-skill": (True, [GONE], {}, {}),
    "tool-called-skill": (True, [CALLED_SKILL, WATER], {}, {}),
    "tool-called-skill-alone": (False, [CALLED_SKILL], {}, {}),
    "unmanaged": (True, ["kiln_unmanaged::ask"], {}, {}),
    "misspelt-provider": (True, [], {}, {PROVIDER: "open_ai"}),
    "misspelt-mode": (True, [], {}, {MODE: "json-schema"}),
    "hot": (True, [], {}, {"temperature": 2.5}),
    "warm": (False, [], {}, {"temperature": 2, "top_p": 0}),
}


def write(root, tools, task=None, **properties):
    write_tool(root, "101", "shout")
    write_tool(root, "102", "skill")
    for id, name in (("1", "prune"), ("2", "prune"), ("3", "water")):
        write_skill(root, id, name)
    write_run_config(root, "501", tools, task, **properties)
    return root


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    root = tmp_path_factory.mktemp("configs")
    for name, (_, tools, task, properties) in CONFIGS.items():
        write(root / name, tools, task, **properties)
    return root, check_each(root)


@pytest.mark.parametrize("name", CONFIGS)
def test_only_what_kiln_refuses_is_reported(projects, name):
    assert [(f["rule"], f["severity"]) for f in projects[1][name]] == [(RULE, "error")] * CONFIGS[name][0]


@pytest.mark.kiln
@pytest.mark.parametrize("name", CONFIGS)
def test_kiln_agrees(projects, name):
    if CONFIGS[name][0]:
        with pytest.raises(ValueError, match=r"(?i)response format|skill|kiln_unmanaged|TaskRunConfig"):
            kiln_request(projects[0] / name, "501")
    else:
        assert kiln_request(projects[0] / name, "501")["model"]


@pytest.mark.kiln
def test_every_provider_and_mode_of_kiln_is_known_and_typesafe_takes_no_tools(tmp_path):
    from kiln_ai.datamodel.datamodel_enums import ModelProviderName, StructuredOutputMode

    write(tmp_path, [])
    for key, choices in ((PROVIDER, ModelProviderName), (MODE, StructuredOutputMode)):
        for choice in choices:
            write_run_config(tmp_path, choice.value, [SHOUT], **{key: choice.value})
    assert [(f["rule"], "typesafe" in f["path"]) for f in findings(tmp_path)] == [(RULE, True)]


@pytest.mark.parametrize("properties", [{MODE: "unknown"}, {MODE: "json_schema", PROVIDER: "brand_new"}])
def test_what_depends_on_the_model_or_on_the_version_of_kiln_is_a_warning(tmp_path, properties):
    found = findings(write(tmp_path, [SHOUT], STRUCTURED, **properties))
    assert [(f["rule"], f["severity"]) for f in found] == [(RULE, "warning")]


@pytest.mark.parametrize("junk", [None, 1, [], [{}], {"tools": 1}, {"tools": [1]}])
def test_values_of_the_wrong_type_are_passed_over(tmp_path, junk):
    keys = (MODE, PROVIDER, "model_name", "temperature", "tools_config")
    for key in keys:
        write_run_config(write(tmp_path, []), key, [SHOUT], **{key: junk})
    assert errors(tmp_path) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda root: write_task(root, **STRUCTURED),
        lambda root: edit_json(root / "skills/3 - water/skill.kiln", name="prune"),
        lambda root: (root / "skills/3 - water/skill.kiln").unlink(),
    ],
    ids=["task", "renamed skill", "removed skill"],
)
def test_a_staged_change_of_what_a_run_config_relies_on_is_caught(tmp_path, change):
    commit_all(write(tmp_path, [SHOUT, PRUNE, WATER]))
    change(tmp_path)
    git(tmp_path, "add", "-A")
    assert errors(tmp_path, "--staged") == [RULE]
