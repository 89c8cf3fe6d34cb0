import pytest

from kilnfmt.core.schema import (
    branches,
    children,
    map_children,
    options_of,
    resolve,
    subschemas,
    union_of,
    union_types,
)

TEXT = {"type": "string"}
SCHEMA = {
    "anyOf": [TEXT, True],
    "default": {"properties": {"data": TEXT}},
    "properties": {"a/b": {"items": TEXT}},
    "not": False,
}


def test_the_walk_gives_parents_first_and_does_not_search_data():
    pointers = [pointer for pointer, _ in subschemas(SCHEMA)]
    assert pointers == [(), ("anyOf", 0), ("properties", "a/b"), ("properties", "a/b", "items")]


def test_the_walk_keeps_to_the_given_keywords_and_their_order():
    pointers = [pointer for pointer, _ in subschemas(SCHEMA, ("properties", "anyOf"))]
    assert pointers == [(), ("properties", "a/b"), ("anyOf", 0)]


def test_a_boolean_schema_is_a_child():
    assert children(SCHEMA, ("not", "anyOf")) == [
        (("not",), False),
        (("anyOf", 0), TEXT),
        (("anyOf", 1), True),
    ]


def test_what_is_malformed_is_passed_over():
    schema = {"anyOf": TEXT, "properties": [TEXT], "oneOf": None}
    assert children(schema) == children([TEXT]) == branches(schema, "anyOf", "oneOf") == []
    assert map_children(schema, repr, schema) == schema


def test_mapping_changes_a_copy_and_only_under_the_given_keywords():
    changed = map_children(SCHEMA, lambda child: {}, ("anyOf", "not", "items"))
    assert changed == SCHEMA | {"anyOf": [{}, {}], "not": {}}
    assert SCHEMA["not"] is False


@pytest.mark.parametrize("options", [[TEXT], [TEXT, {"type": ["null", "string"]}]])
def test_a_union_gives_its_options_back(options):
    assert options_of(union_of(options)) == options
    assert union_types(union_of(options)) == ["string", "null"][: len(options)]


@pytest.mark.parametrize(
    ("reference", "target"),
    [
        ("#", SCHEMA),
        ("#/anyOf/0", TEXT),
        ("#/properties/a~1b/%69tems", TEXT),
        ("#/anyOf/2", None),
        ("#/not/further", None),
        ("other.json#/anyOf/0", None),
        (7, None),
    ],
)
def test_only_a_reference_into_the_schema_resolves(reference, target):
    assert resolve(SCHEMA, reference) == target
