import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kilnfmt.core.schema import plainly_accepts, validator
from kilnfmt.formats.kiln.model.documents import refusals
from kilnfmt.formats.kiln.model.loadable import is_plainly_valid
from kilnfmt.run import limits
from kilnfmt.run.job import CallRefused
from kilnfmt.run.validation import require_valid
from tests.support.projects import schema
from tests.support.running import run_approved, tool_doing

NAMES, SMALL = st.sampled_from("ab"), st.integers(0, 2)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.0, 1.5, "", "a", "ab"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner),
    max_leaves=4,
)
BOUNDS = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "const"]
TYPES = st.sampled_from(["string", "number", "integer", "boolean", "array", "object", "null"])


def keyword(name, values):
    return values.map(lambda value: {name: value})


SCHEMAS = st.recursive(
    keyword("type", TYPES | st.lists(TYPES, min_size=1, max_size=3, unique=True))
    | keyword("enum", st.lists(VALUES, max_size=3))
    | keyword("required", st.lists(NAMES, unique=True))
    | st.dictionaries(st.sampled_from(BOUNDS), SMALL),
    lambda inner: (
        keyword("properties", st.dictionaries(NAMES, inner))
        | st.dictionaries(st.sampled_from(["items", "additionalProperties"]), inner | st.booleans())
        | st.dictionaries(
            st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, min_size=1, max_size=2)
        )
        | st.tuples(inner, inner).map(lambda pair: pair[0] | pair[1])
    ),
    max_leaves=4,
)


@pytest.mark.slow
@settings(max_examples=300)
@given(SCHEMAS, st.lists(VALUES, min_size=5, max_size=5))
def test_what_is_accepted_at_sight_jsonschema_accepts(rules, values):
    assert all(validator(rules).is_valid(value) for value in values if plainly_accepts(rules, value))


@pytest.mark.parametrize(
    ("kind", "path"),
    [("code_tool", "code_tools/102 - Greet/code_tool.kiln"), ("project_file", "project.kiln")],
)
def test_what_is_loaded_at_sight_the_model_loads(shop, kind, path):
    saved = json.loads((shop / path).read_text())
    assert is_plainly_valid(kind, saved)
    values = [
        None,
        True,
        0,
        2,
        -1,
        1.5,
        "",
        "A.b",
        "a\n",
        "\ud800",
        "é",
        "101",
        {},
        {"type": "object"},
        [],
        [1],
    ]
    values += [
        ["x"],
        ["kiln_tool::llm"] * 2,
        ["kiln_tool::skill::1"],
        ["kiln_tool::code::102"],
        schema(a="str"),
    ]
    values += [
        f"2026-{rest}" for rest in ("02-30T00:00:00", "01-01T24:00:00", "01-01T00:00:00+25:00", "W01-1")
    ]
    variants = [saved | {key: value} for key in [*saved, "path"] for value in values]
    variants += [{key: saved[key] for key in saved if key != left_out} for left_out in saved]
    assert [data for data in variants if is_plainly_valid(kind, data) and refusals(kind, data)] == []


@pytest.mark.slow
def test_a_refused_argument_is_named_to_the_user_and_the_caller_gets_kilns_text(tmp_path):
    sizes = {"type": "array", "items": {"type": "integer"}}
    tool_doing(
        tmp_path, "return 1", "2", "inner", parameters={"type": "object", "properties": {"sizes": sizes}}
    )
    body = "try:\n    tools.inner(sizes=[1, None])\nexcept Exception as error:\n    return str(error)"
    tool_doing(tmp_path, body, calls=["2"])
    assert "in `sizes[1]`, None is not" in run_approved(tmp_path, tool="inner", sizes=[1, None]).stderr
    nested = run_approved(tmp_path)
    assert "check was: None is not of type 'integer'. The JSON" in nested.stdout
    assert "inner was refused for its argument `sizes[1]`" in nested.stderr


def test_a_pattern_that_backtracks_without_end_is_given_up_on(monkeypatch):
    monkeypatch.setattr(limits, "VALIDATION_SECONDS", 0.3)
    with pytest.raises(CallRefused, match="could not be applied within"):
        require_valid({"pattern": "^(a+)+$"}, "a" * 60 + "!", "tool")


def test_a_reference_to_itself_is_refused():
    with pytest.raises(CallRefused, match="cannot be applied"):
        require_valid({"$ref": "#"}, {}, "tool")


def test_a_remote_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with pytest.raises(CallRefused, match="cannot be applied"):
            require_valid({"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/"}, {}, "tool")
        with pytest.raises(BlockingIOError):
            server.accept()
