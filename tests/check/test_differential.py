"""Generate schemas and signatures, call them in the real kiln-ai, and compare its verdict with ours."""

import random
from itertools import product

import pytest

from tests.support.many import check_each
from tests.support.oracle import fails_in_kiln
from tests.support.projects import write_tool

# Each schema with a value for every alternative that it allows.
SCHEMAS = [
    ({"type": "string"}, ["a"]),
    ({"type": "integer"}, [1]),
    ({"type": "number"}, [1.5]),
    ({"type": ["string", "null"]}, ["a", None]),
    ({"anyOf": [{"type": "integer"}, {"type": "string"}]}, [1, "a"]),
    ({"enum": ["a", "b"]}, ["a", "b"]),
    ({"type": "array", "items": {"type": "integer"}}, [[1]]),
    ({"$ref": "#/$defs/words"}, [["a"]]),
    ({"type": "object", "additionalProperties": {"type": "integer"}}, [{"k": 1}]),
]
# Each annotation with a test that holds a value to it at run time, so that Kiln can be the judge of types.
ANNOTATIONS = {
    "str": "isinstance({0}, str)",
    "int": "isinstance({0}, int)",
    "float": "isinstance({0}, (int, float))",
    "str | None": "{0} is None or isinstance({0}, str)",
    "int | str": "isinstance({0}, (int, str))",
    "Literal['a']": "{0} == 'a'",
    "Literal['a', 'b']": "{0} in ('a', 'b')",
    "list[float]": "isinstance({0}, list) and all(isinstance(i, (int, float)) for i in {0})",
    "list[str]": "isinstance({0}, list) and all(isinstance(i, str) for i in {0})",
    "dict[str, int]": "isinstance({0}, dict)",
    "Any": "True",
}
SEEDS = range(80)


def fitting(values):
    return [
        name for name, test in ANNOTATIONS.items() if all(eval(test.format("v"), {"v": v}) for v in values)
    ]


def generate(seed):
    """A mostly sound pair, each part of which goes wrong now and then. Also gives calls that cover it."""
    chance = random.Random(seed)
    names = chance.sample(["a", "b", "c", "context"] if chance.random() < 0.1 else ["a", "b", "c"], 2)
    properties = {name: chance.choice(SCHEMAS) for name in names}
    required = [name for name in names if chance.random() < 0.6]
    schema = {
        "type": "object",
        "properties": {name: part for name, (part, _) in properties.items()},
        "required": required,
        "$defs": {"words": {"type": "array", "items": {"type": "string"}}},
    }
    return generate_code(chance, properties, required), schema, covering_calls(properties, required)


def generate_code(chance, properties, required):
    names = [name for name in properties if chance.random() < 0.93]
    if chance.random() < 0.15:
        names.append("spare")
    parameters = []
    checks = ""
    for name in names:
        annotation = choose_annotation(chance, *properties.get(name, SCHEMAS[0]))
        has_default = chance.random() < (0.3 if name in required else 0.85)
        default = " = UNSET" if has_default else ""
        parameters.append((has_default, f"{name}: {annotation}{default}"))
        checks += f"    assert {name} is UNSET or ({ANNOTATIONS[annotation].format(name)})\n"
    listed = ", ".join(text for _, text in sorted(parameters))
    if listed:
        listed = chance.choice([listed] * 5 + [f"*, {listed}", f"{listed}, /", f"{listed}, **kw"])
    head = f"{chance.choice(['', 'async '])}def run({listed}):\n"
    return f"from typing import Any, Literal\nUNSET: Any = object()\n{head}{checks}    return 1\n"


def choose_annotation(chance, schema, values):
    # A string that happens to be "a" says nothing about all strings.
    right = [name for name in fitting(values) if "Literal" not in name or "enum" in schema]
    wrong = [name for name in ANNOTATIONS if name not in fitting(values)]
    return chance.choice(right if chance.random() < 0.85 else wrong)


def covering_calls(properties, required):
    combinations = product(*(values for _, values in properties.values()))
    calls = [dict(zip(properties, values, strict=True)) for values in combinations]
    least = {name: calls[0][name] for name in required}
    return [calls[0], *(call for call in (calls[-1], least) if call != calls[0])]


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    root = tmp_path_factory.mktemp("pairs")
    for seed in SEEDS:
        write_tool(root / str(seed), "1", "main", *generate(seed)[:2])
    found = check_each(root)
    return root, {seed: [f["rule"] for f in found[str(seed)] if f["severity"] == "error"] for seed in SEEDS}


@pytest.mark.kiln
@pytest.mark.parametrize("seed", SEEDS)
def test_there_is_an_error_exactly_when_some_allowed_call_fails_in_kiln(checked, seed):
    (root, errors), (code, schema, calls) = checked, generate(seed)
    assert bool(errors[seed]) == any(fails_in_kiln(root / str(seed), "1", call) for call in calls), (
        code,
        schema,
    )


@pytest.mark.slow
def test_the_pairs_are_of_both_sorts_and_reach_every_rule(checked):
    errors = checked[1]
    assert 20 < sum(map(bool, errors.values())) < 60
    assert len({rule for rules in errors.values() for rule in rules}) >= 6
