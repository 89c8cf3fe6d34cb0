"""The merge driver, under real git."""

import json
import random
import re
import shlex

import pytest

from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.write.merge import merge_metadata
from tests.support.commands import KILNFMT, commit_all, git, kilnfmt
from tests.support.kiln_view import kiln_tools
from tests.support.projects import schema, write_json, write_tool

LLM, ADD, CODE = "kiln_tool::llm", "kiln_tool::add_numbers", "kiln_tool::code::"
GONE = object()


def changed(data, changes):
    """`data` with values set by dotted path. `s` is the schema, and `p` its properties."""
    data = json.loads(json.dumps(data))
    for path, value in changes.items():
        path = re.sub(r"^s\.", "parameters_schema.", re.sub(r"^p\.", "s.properties.", path))
        *above, key = path.split(".")
        holder = data
        for step in above:
            holder = holder[step]
        holder.pop(key) if value is GONE else holder.update({key: value})
    return data


@pytest.fixture
def path(tmp_path):
    parameters = schema(["text"], text="string", mode={"type": "string", "enum": ["a", "b"]})
    return (
        write_tool(tmp_path / "shop", "101", "shout", parameters=parameters, calls=["7"]) / "code_tool.kiln"
    )


@pytest.fixture
def base(path):
    return json.loads(path.read_bytes())


def branches(path, ours, theirs, *, driver=True):
    root, base = path.parents[2], json.loads(path.read_bytes())
    (root / ".gitattributes").write_text("code_tool.kiln merge=kilnfmt conflict-marker-size=9\n")
    commit_all(root)
    if driver:
        command = f"{shlex.join(KILNFMT)} merge-driver %O %A %B --marker-size %L --path %P"
        git(root, "config", "merge.kilnfmt.driver", command)
    git(root, "checkout", "-qb", "theirs")
    write_json(path, changed(base, theirs))
    commit_all(root)
    git(root, "checkout", "-q", "main")
    write_json(path, changed(base, ours))
    commit_all(root)
    return root


def merge(base, ours, theirs):
    versions = [json.dumps(data).encode() for data in (base, changed(base, ours), changed(base, theirs))]
    text, is_clean = merge_metadata(*versions, 7)
    return text.decode(), is_clean


def settled(text, side, size=7):
    conflict = rf"<{{{size}}} ours\n(.*?)={{{size}}}\n(.*?)>{{{size}}} theirs\n"
    return json.loads(re.sub(conflict, lambda match: match[side], text, flags=re.DOTALL))


def addition(name, entry):
    return {
        f"p.{name}": {"type": "number", "minimum": 1e-7, "description": "é"},
        "s.required": ["text", name],
        "tool_allowlist": [f"{CODE}7", entry],
    }


@pytest.mark.kiln
@pytest.mark.parametrize("verb", ["merge", "rebase"])
def test_two_additions_merge_into_the_bytes_that_kiln_writes(path, verb):
    root = branches(path, addition("low", LLM), addition("high", ADD))
    git(root, verb, "theirs", env={"GIT_EDITOR": "true"})
    merged, tool = path.read_bytes(), kiln_tools(root)["101"]
    assert set(tool.parameters_schema["properties"]) == {"text", "mode", "low", "high"}
    assert sorted(tool.parameters_schema["required"]) == ["high", "low", "text"]
    assert sorted(tool.tool_allowlist) == [ADD, f"{CODE}7", LLM]
    tool.save_to_file()
    assert path.read_bytes() == merged


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["merge", "rebase"])
def test_a_true_conflict_has_markers_around_only_itself(path, verb):
    ours, theirs = addition("low", LLM), addition("high", ADD)
    root = branches(path, ours | {"timeout_seconds": 5}, theirs | {"timeout_seconds": 9})
    assert git(root, verb, "theirs", check=False).status == 1
    assert git(root, "status", "--porcelain").stdout.startswith("UU")
    one, other = (settled(path.read_text(), side, 9) for side in (1, 2))
    assert {one.pop("timeout_seconds"), other.pop("timeout_seconds")} == {5, 9}
    assert one == other and len(one["tool_allowlist"]) == 3


@pytest.mark.kiln
def test_a_clone_without_the_driver_merges_as_text(path):
    root = branches(path, {"name": "Loud"}, {"timeout_seconds": 9}, driver=False)
    git(root, "merge", "--no-edit", "theirs")
    assert (kiln_tools(root)["101"].name, kiln_tools(root)["101"].timeout_seconds) == ("Loud", 9)


@pytest.mark.parametrize(
    ("ours", "theirs", "both"),
    [
        ({"tool_allowlist": []}, {"tool_allowlist": [f"{CODE}7", LLM]}, {"tool_allowlist": [LLM]}),
        ({"tool_allowlist": [LLM]}, {"tool_allowlist": [LLM, ADD]}, {"tool_allowlist": [LLM, ADD]}),
        ({"s.required": GONE}, {"s.required": ["text", "mode"]}, {"s.required": ["mode"]}),
        ({"p.mode.enum": list("abc")}, {"p.mode.enum": list("abd")}, {"p.mode.enum": list("abcd")}),
        ({"p.text.minLength": 1}, {"p.text.description": "New."}, {}),
        ({"p.mode": GONE}, {"p.default": {"type": "string"}}, {}),
        ({"p.n": {"title": "N", "minimum": 1}}, {"p.n": {"minimum": 1, "title": "N"}}, {}),
        ({"p.text.type": "number"}, {"p.text.description": "New."}, {}),
        ({"owner": "a"}, {"name": "Loud"}, {}),
    ],
)
def test_changes_that_do_not_meet_are_both_kept(base, ours, theirs, both):
    text, is_clean = merge(base, ours, theirs)
    assert is_clean and json.loads(text) == changed(changed(changed(base, ours), theirs), both)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"tool_description": "A"}, {"tool_description": "B"}),
        ({"p.n": {"type": "number"}}, {"p.n": {"type": "number", "minimum": 0}}),
        ({"p.mode": GONE}, {"p.mode.description": "New."}),
        ({"p.mode": GONE}, {"s.required": ["text", "mode"]}),
        ({"p.text.default": 1}, {"p.text.default": True}),
        ({"p.text.default": {"required": ["a"]}}, {"p.text.default": {"required": ["b"]}}),
        ({"p.mode": GONE, "p.one": {}}, {"p.mode": GONE, "p.two": {}}),
        ({"tool_allowlist": [f"{CODE}8"]}, {"tool_allowlist": [f"{CODE}9"]}),
        ({"p.mode.enum": ["a"]}, {"p.mode.enum": ["b"]}),
        ({"p.mode.enum": ["a"]}, {"p.mode.default": "b"}),
        ({"p.text.enum": ["a"]}, {"p.text.enum": ["b"]}),
        ({"p.text.minLength": 9}, {"p.text.maxLength": 2}),
        ({"p.text.type": "number"}, {"p.text.default": "x"}),
        ({"id": "8"}, {"tool_allowlist": [f"{CODE}7", f"{CODE}8"]}),
    ],
)
def test_nothing_is_settled_by_guessing(base, ours, theirs):
    text, is_clean = merge(base, ours, theirs)
    assert not is_clean
    assert (settled(text, 1), settled(text, 2)) == (changed(base, ours), changed(base, theirs))


def test_a_default_that_kiln_filled_in_is_no_change(base):
    text, is_clean = merge(
        changed(base, {"timeout_seconds": GONE}), {"timeout_seconds": 60}, {"timeout_seconds": 5}
    )
    assert is_clean and json.loads(text)["timeout_seconds"] == 5


def test_random_additions_and_removals_merge_as_sets_do(base):
    chance = random.Random(5)
    for _ in range(100):
        old = chance.sample("abcdef", chance.randint(0, 6))
        ours = [n for n in old if n in "def" or chance.random() < 0.7] + chance.sample("ghi", 2)
        theirs = chance.sample("ijk", 2) + [n for n in old if n in "abc" or chance.random() < 0.7]
        start, *sides = (
            {"s.properties": {n: {} for n in ns}, "s.required": ns, "tool_allowlist": [CODE + n for n in ns]}
            for ns in (old, ours, theirs)
        )
        text, is_clean = merge(changed(base, start), *sides)
        names = sorted(n for n in {*ours, *theirs} if n not in old or (n in ours and n in theirs))
        merged = json.loads(text)
        assert is_clean and sorted(merged["tool_allowlist"]) == [CODE + n for n in names]
        assert sorted(merged["parameters_schema"]["required"]) == names
        assert sorted(merged["parameters_schema"]["properties"]) == names


def test_values_of_any_shape_never_crash_the_merge(base):
    chance = random.Random(6)
    places = ["p.text", "p.mode.enum", "p.mode.type", "p.mode.default", "s.required", "tool_allowlist", "v"]
    values = [None, 1, "a", [], [[]], [{}, "text"], {}, {"required": {}}, {"properties": []}, "\ud800"]
    for _ in range(150):
        ours, theirs = ({place: chance.choice(values) for place in chance.sample(places, 2)} for _ in "ab")
        try:
            text, is_clean = merge(base, ours, theirs)
        except KilnfmtError:
            assert "\ud800" in [*ours.values(), *theirs.values()]
        else:
            assert is_clean == (json.dumps(settled(text, 1)) == json.dumps(settled(text, 2)))


def drive(folder, base, ours, theirs):
    for name, content in {"base": base, "ours": ours, "theirs": theirs}.items():
        (folder / name).write_bytes(content)
    return kilnfmt(folder, "merge-driver", "base", "ours", "theirs").status, (folder / "ours").read_bytes()


def test_our_line_ends_are_kept(tmp_path, path):
    old = path.read_bytes().replace(b"\n", b"\r\n")
    ours = old.replace(b'"Shout"', b'"Loud"')
    assert drive(tmp_path, old, ours, old.replace(b": 60", b": 5")) == (0, ours.replace(b": 60", b": 5"))


@pytest.mark.parametrize("damage", [b'"v": 1,,', b'"v": 0, "v": 1,'])
def test_what_cannot_be_merged_by_key_is_merged_as_text(tmp_path, path, damage):
    old = path.read_bytes()
    ours = old.replace(b'"v": 1,', damage)
    assert drive(tmp_path, old, ours, old.replace(b": 60", b": 5")) == (0, ours.replace(b": 60", b": 5"))


def test_a_file_that_both_sides_added_differently_is_a_conflict(tmp_path, path):
    status, merged = drive(tmp_path, b"", path.read_bytes(), path.read_bytes().replace(b": 60", b": 5"))
    assert status == 1 and b"<<<<<<< ours" in merged
