"""Generate code that hands dicts around, run it, and hold each error to what really happens."""

import random

import pytest

from tests.support.many import check_each
from tests.support.projects import schema, write_tool

RECORD = schema(["a"], a="integer", b="integer") | {"additionalProperties": False}
HELPERS = """\
def put(d, k):
    d[k] = 1
def same(d):
    return d
def fresh():
    return {"a": 1, "c": 2}
class Box:
    def __init__(self, d):
        self.d = d
"""
STEPS = [
    "{v} = {w}",
    "{v} = dict({w})",
    '{v} = {{"{k}": 1}}',
    '{v} = {{**{w}, "{k}": 1}}',
    "{v} = same({w})",
    "{v} = fresh()",
    "{v} = rows[0]",
    "{v} = {w} if len({w}) > 1 else {v}",
    '{v}["{k}"] = 1',
    "{v}.update({k}=1)",
    '{v}.setdefault("{k}", 1)',
    '{v} |= {{"{k}": 1}}',
    'put({v}, "{k}")',
    'Box({v}).d["{k}"] = 1',
    "rows.insert(0, {v})",
    "rows = [{v}]",
    '[{v}][0]["{k}"] = 1',
    "if len(rows) > 1: {v} = {w}",
    "for {v} in rows: pass",
    'for row in rows: row["{k}"] = 1',
]
SEEDS = range(400)


def generate(seed):
    chance = random.Random(seed)

    def filled(step):
        return step.format(v=chance.choice("xy"), w=chance.choice("xy"), k=chance.choice("abcc"))

    steps = [*chance.choices(STEPS, k=chance.randrange(5)), 'return {v}["{k}"]']
    body = "".join(f"    {line}\n" for line in ['y = {"a": 1}', *map(filled, steps)])
    return f"{HELPERS}def run(x, rows):\n{body}"


def fails(code):
    namespace = {}
    exec(code, namespace)
    try:
        namespace["run"]({"a": 1}, [{"a": 1}])
    except KeyError:
        return True
    return False


@pytest.fixture(scope="module")
def blocked(tmp_path_factory):
    root = tmp_path_factory.mktemp("values")
    for seed in SEEDS:
        write_tool(
            root / str(seed),
            "1",
            "main",
            generate(seed),
            schema(x=RECORD, rows={"type": "array", "items": RECORD}),
        )
    found = check_each(root)
    return [seed for seed in SEEDS if any(finding["severity"] == "error" for finding in found[str(seed)])]


def test_code_with_an_error_really_fails(blocked):
    assert [generate(seed) for seed in blocked if not fails(generate(seed))] == []


def test_a_good_share_of_the_failures_get_one(blocked):
    assert len(blocked) > sum(fails(generate(seed)) for seed in SEEDS) / 3
