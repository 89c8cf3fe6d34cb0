"""Random call graphs, with cycles, migrated into projects that use the same ids."""

import random

import pytest

from kilnfmt import KilnProject
from kilnfmt.jobs.migrate.migration import migrate_tools
from tests.support.kiln_view import kiln_tools
from tests.support.oracle import kiln_call
from tests.support.projects import files_of, schema, write_project, write_tool

pytestmark = pytest.mark.kiln

PREFIX = "kiln_tool::code::"


def write_node(root, id, word, callees):
    calls = "".join(f" + tools.tool_{callee}(depth=depth - 1)" for callee in callees)
    code = (
        f"from kiln import tools\n\ndef run(depth):\n    return '{word}{id}'{calls} if depth else '{word}'\n"
    )
    write_tool(root, id, f"tool_{id}", code, schema(depth="integer"), callees)


def random_projects(folder, chance, most_callees=3):
    source, dest = folder / "source", write_project(folder / "dest")
    ids = [str(number) for number in range(chance.randint(2, 7))]

    def some_callees(id):
        others = [other for other in ids if other != id]
        return chance.sample(others, chance.randint(0, min(most_callees, len(others))))

    for id in ids:
        write_node(source, id, "ours", callees := some_callees(id))
        match chance.choice(["free", "same", "same", "other code", "other calls"]):
            case "same":
                write_node(dest, id, "ours", callees)
            case "other code":
                write_node(dest, id, "theirs", callees)
            case "other calls":
                write_node(dest, id, "ours", some_callees(id))
    return source, dest, ids


def tools_of(root):
    """Kiln takes many times as long to load them, so it is asked only about the end state."""
    return {tool.id: tool for tool in KilnProject(root).tools()}


def behave_alike(ours, theirs, start):
    """Follow both allowlists side by side."""
    pairs = [start]
    for left, right in pairs:
        if right not in theirs or ours[left].code != theirs[right].code:
            return False
        for pair in zip(ours[left].tool_allowlist, theirs[right].tool_allowlist, strict=True):
            pair = tuple(entry.removeprefix(PREFIX) for entry in pair)
            pairs += [] if pair in pairs else [pair]
    return True


def test_each_copy_behaves_as_its_original_and_a_repeat_changes_nothing(tmp_path):
    actions = set()
    for seed in range(40):
        chance = random.Random(seed)
        source, dest, ids = random_projects(tmp_path / str(seed), chance)
        ours = tools_of(source)
        for tools in (chance.sample(ids, 1), chance.sample(ids, 2), []):
            before, present = files_of(dest), tools_of(dest)
            steps = migrate_tools(source, dest, tools=tools).steps
            after, theirs = files_of(dest), tools_of(dest)
            assert {path for path, _ in before.items() - after.items()} <= {"kilnfmt-sources.json"}
            for step in steps:
                assert behave_alike(ours, theirs, (step.source_id, step.id)), seed
                if step.source_id not in present or behave_alike(ours, present, (step.source_id,) * 2):
                    assert step.id == step.source_id, seed
                actions.add((step.action, step.id == step.source_id))
            migrate_tools(source, dest, tools=tools)
            assert files_of(dest) == after, seed
        assert kiln_tools(dest).keys() == theirs.keys()
    assert len(actions) == 4


def test_each_copy_gives_the_same_result_in_kiln(tmp_path):
    source, dest, _ = random_projects(tmp_path, random.Random(0), most_callees=1)
    steps = migrate_tools(source, dest).steps
    assert any(step.id != step.source_id for step in steps)
    for step in steps:
        ours, theirs = kiln_call(source, step.source_id, {"depth": 1}), kiln_call(dest, step.id, {"depth": 1})
        assert not ours.is_error and theirs.output == ours.output
