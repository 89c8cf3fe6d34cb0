"""Our models accept and refuse what kiln-ai does."""

import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kilnfmt.core.schema import schema_fault
from kilnfmt.formats.kiln.model.documents import refusals
from kilnfmt.formats.kiln.model.loadable import code_fault, is_plainly_valid
from kilnfmt.formats.kiln.model.models import MODELS
from kilnfmt.formats.kiln.model.names import name_fault
from tests.generated import ROOT
from tests.support.projects import SHOUT, shop_project, write_server

ABSENT = object()
IDS = [
    "kiln_tool::llm",
    "kiln_tool::code::",
    "kiln_tool::code::101",
    "kiln_tool::code::1::2",
    "kiln_tool::rag::1",
]
IDS += [
    "kiln_tool::skill::1",
    "kiln_unmanaged::a",
    "kiln_task:: ",
    "kiln_task::1",
    "mcp::local::1::a",
    "mcp::far::1::a",
]
IDS += ["mcp::remote::1::", "add", ""]
VALUES = [
    ABSENT,
    None,
    True,
    0,
    1,
    2,
    -1,
    1.0,
    1.5,
    301,
    10**30,
    "",
    " ",
    "1",
    "true",
    "a b",
    "a_b",
    "A",
    "a\n",
    "a.b",
]
VALUES += [
    "é",
    "a" * 65,
    "a" * 129,
    "skill",
    "2026-01-02",
    "2026-01-02T03:04:05+01:00",
    "https://a",
    " https://a",
]
VALUES += [
    "ftp://a",
    "http://[",
    "v2",
    "g_eval",
    "local_mcp",
    "remote_mcp",
    [],
    ["a"],
    [""],
    [1],
    {},
    {"A": "b"},
]
VALUES += [
    {"A": ""},
    {"1": "b"},
    {"a b": "c"},
    {"A": "b\n"},
    {"A": 1},
    {"type": "object"},
    ["kiln_tool::llm"] * 2,
]
VALUES += [
    {"type": "object", "properties": {}},
    {"type": ["object"], "properties": {}},
    *([id] for id in IDS),
]
VALUES += ["2026-02-30T00:00:00Z", "2026-01-02T24:00:00Z"]
FILES = {
    "project": ("project_file", "project.kiln"),
    "tool": ("code_tool", "code_tools/101*/code_tool.kiln"),
    "judge": ("code_judge", "tasks/*/evals/*/configs/*/eval_config.kiln"),
    "local server": ("tool_server", "external_tool_servers/301*/*.kiln"),
    "remote server": ("tool_server", "external_tool_servers/302*/*.kiln"),
    "task server": ("tool_server", "external_tool_servers/303*/*.kiln"),
}


@pytest.fixture
def project(tmp_path):
    shop_project(tmp_path)
    write_server(
        tmp_path,
        "302",
        "Far",
        "remote_mcp",
        server_url="https://a.invalid",
        headers={},
        secret_header_keys=[],
    )
    write_server(
        tmp_path, "303", "Task", "kiln_task", name="help", task_id="400", run_config_id="501", description=""
    )
    return tmp_path


def loads_in_kiln(kind, path):
    from kiln_ai.datamodel import Project
    from kiln_ai.datamodel.code_tool import CodeTool
    from kiln_ai.datamodel.eval import EvalConfig
    from kiln_ai.datamodel.external_tool_server import ExternalToolServer

    models = {
        "project_file": Project,
        "code_tool": CodeTool,
        "code_judge": EvalConfig,
        "tool_server": ExternalToolServer,
    }
    try:
        models[kind].load_from_file(path)
    except Exception:
        return False
    return True


def changed(data, key, value):
    return {name: old for name, old in data.items() if name != key} | (
        {} if value is ABSENT else {key: value}
    )


@pytest.mark.kiln
@pytest.mark.parametrize("file", FILES)
def test_every_value_in_every_field_gets_kilns_verdict(project, file):
    kind, pattern = FILES[file]
    path = next(project.glob(pattern))
    original = json.loads(path.read_bytes())
    assert loads_in_kiln(kind, path)
    assert is_plainly_valid("code_tool", original) == (kind == "code_tool")
    variants = [
        changed(original, key, value) for key in (*original, "path", "parent", "new") for value in VALUES
    ]
    for key, value in ((key, value) for key in original.get("properties", ()) for value in VALUES):
        variants.append(original | {"properties": changed(original["properties"], key, value)})
    variants += [original | {key: "\ud800"} for key in original]
    differing = []
    for variant in variants:
        path.write_text(json.dumps(variant))
        is_refused = bool(refusals(kind, variant))
        if loads_in_kiln(kind, path) == is_refused or (
            is_refused and kind == "code_tool" and is_plainly_valid("code_tool", variant)
        ):
            differing.append(
                {key: value for key, value in variant.items() if original.get(key, ABSENT) != value}
            )
    assert not differing, str(differing)


@pytest.mark.kiln
@settings(max_examples=500)
@given(st.text(st.one_of(st.sampled_from("a _.\t\xa0\u202eé"), st.characters(codec="utf-8")), max_size=8))
def test_names_get_kilns_verdict(name):
    from kiln_ai.datamodel.basemodel import string_to_valid_name

    assert (name_fault(name) is None) == (name != "" and string_to_valid_name(name) == name)


@pytest.mark.kiln
@pytest.mark.parametrize(
    "code",
    [
        *(SHOUT, f"async {SHOUT}", f"# coding: nope\n{SHOUT}", f"\x0c{SHOUT}", SHOUT.replace("\n", "\r")),
        *(
            f"\ufeff{SHOUT}",
            f"{SHOUT}\0",
            f"{SHOUT}return 1",
            f"{SHOUT}await x",
            f"{SHOUT}\tx",
            "",
            "run = len",
        ),
        *(
            "if True:\n    def run(): ...",
            "def run(a, a): ...",
            SHOUT.ljust(65_536, "#"),
            SHOUT.ljust(65_536, "#") + "#",
        ),
        SHOUT + "#" + "é" * 33_000,
    ],
    ids=lambda code: ascii(code[:20] + code[-9:]),
)
def test_code_gets_kilns_verdict(project, code):
    path = next(project.glob(FILES["tool"][1]))
    path.with_name("tool.py").write_bytes(code.encode())
    assert loads_in_kiln("code_tool", path) == (code_fault(code, "run") is None)


KEYWORDS = (
    "type description properties items additionalProperties anyOf required enum minimum minLength $defs const"
)
LEAVES = st.sampled_from(
    [None, True, -1, 1, 1.5, "string", "str", "a", [], ["a", "a"], ["string", "null"], {}]
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: (
        st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=2) | st.lists(inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.mark.slow
@settings(max_examples=600)
@given(st.dictionaries(st.sampled_from(KEYWORDS.split()), SCHEMAS, max_size=2))
def test_the_quick_path_for_schemas_agrees_with_jsonschema(schema):
    validator = jsonschema.Draft202012Validator(jsonschema.Draft202012Validator.META_SCHEMA)
    assert (schema_fault(schema) is None) == validator.is_valid(schema)


@pytest.mark.parametrize("file", FILES)
def test_the_published_schemas_accept_sound_files_and_refuse_a_wrong_type(project, file):
    kind, pattern = FILES[file]
    assert kind in MODELS
    validator = jsonschema.Draft202012Validator(
        json.loads((ROOT / f"schemas/{kind}.schema.json").read_bytes())
    )
    data = json.loads(next(project.glob(pattern)).read_bytes())
    validator.validate(data)
    assert not validator.is_valid(data | {"model_type": "other"})
    assert not validator.is_valid(data | {"v": 2})
