"""Write Kiln projects by hand, without the code under test."""

import json
from textwrap import dedent

SHOUT = "def run(text: str) -> str:\n    return text.upper()\n"
_STAMP = {"created_at": "2026-01-02T03:04:05.678901Z", "created_by": "tester"}


def schema(required=None, **properties):
    """An arguments schema. A property given as a string is of that type; by default all are required."""
    described = {
        name: {"description": f"The {name}."} | ({"type": value} if isinstance(value, str) else value)
        for name, value in properties.items()
    }
    required = list(properties) if required is None else required
    return {"type": "object", "properties": described, "required": required, "additionalProperties": False}


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def write_json(path, data):
    write_files(path.parent, {path.name: json.dumps(data, indent=2, ensure_ascii=False)})
    return path.parent


def edit_json(path, **changes):
    write_json(path, json.loads(path.read_bytes()) | changes)


def files_of(root):
    """The bytes of every file outside .git, by path."""
    paths = (
        path for path in root.rglob("*") if path.is_file() and ".git" not in path.relative_to(root).parts
    )
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def _write(folder, model_type, id, name, **fields):
    data = {"v": 1, "id": id, **_STAMP, "name": name, **fields, "model_type": model_type}
    return write_json(folder / f"{model_type}.kiln", data)


def write_project(root):
    return _write(root, "project", "100", "Project", description=None)


def write_tool(root, id, function, code=SHOUT, parameters=None, calls=(), **fields):
    """Add a tool, and the project if need be. An entry of `calls` is a tool id, or a code tool's bare id."""
    if not (root / "project.kiln").exists():
        write_project(root)
    name = function.replace("_", " ").title()
    folder = _write(
        root / "code_tools" / f"{id} - {name}",
        "code_tool",
        id,
        name,
        description=None,
        is_archived=False,
        tool_function_name=function,
        tool_description=f"Does {name}.",
        parameters_schema=schema(text="string") if parameters is None else parameters,
        timeout_seconds=60,
        tool_allowlist=[entry if "::" in entry else f"kiln_tool::code::{entry}" for entry in calls],
    )
    if fields:
        edit_json(folder / "code_tool.kiln", **fields)
    return write_files(folder, {"tool.py": dedent(code).lstrip("\n")})


def write_server(root, id, name, /, type="local_mcp", **properties):
    folder = root / "external_tool_servers" / f"{id} - {name}"
    properties = properties | {"is_archived": False}
    return _write(
        folder, "external_tool_server", id, name, type=type, description=None, properties=properties
    )


def write_task(root, **fields):
    return _write(root / "tasks" / "400 - Help", "task", "400", "Help", instruction="Help.", **fields)


def write_run_config(root, id, tools, task=None, **changes):
    properties = {
        "type": "kiln_agent",
        "model_name": "gpt_4o",
        "model_provider_name": "openai",
        "prompt_id": "simple_prompt_builder",
        "structured_output_mode": "default",
        "tools_config": {"tools": tools},
    } | changes
    folder = write_task(root, **task or {}) / "run_configs" / f"{id} - Agent"
    return _write(folder, "task_run_config", id, "Agent", run_config_properties=properties)


def write_skill(root, id, name):
    return _write(root / "skills" / f"{id} - {name}", "skill", id, name, description="How to.")


def write_judge(root, id, code, calls=(), scores=("Short",)):
    scores = [{"name": name, "instruction": None, "type": "pass_fail"} for name in scores]
    filters = {"eval_set_filter_id": "tag::eval", "eval_configs_filter_id": "tag::golden"}
    evaluation = _write(
        write_task(root) / "evals" / "600 - Style", "eval", "600", "Style", **filters, output_scores=scores
    )
    properties = {
        "type": "code_eval",
        "reference_keys": [],
        "timeout_seconds": 180,
        "tool_allowlist": list(calls),
    }
    folder = _write(
        evaluation / "configs" / f"{id} - Length",
        "eval_config",
        id,
        "Length",
        model_name=None,
        model_provider=None,
        config_type="v2",
        properties=properties,
    )
    return write_files(folder, {"scorer.py": dedent(code).lstrip("\n")})


def shop_project(root):
    """greet (102, with tests) and a judge call shout (101); stock (103) calls a local MCP server (301)."""
    write_tool(root, "101", "shout")
    code = (
        'from kiln import tools\n\n\ndef run(text: str) -> str:\n    return "Hi " + tools.shout(text=text)\n'
    )
    test = 'import tool\n\n\ndef test_greets(kiln_tools):\n    kiln_tools.set("shout", "A")\n'
    test += '    assert tool.run(text="a") == "Hi A"\n'
    write_files(write_tool(root, "102", "greet", code, calls=["101"]), {"test_tool.py": test})
    code = "from kiln import tools\n\n\ndef run(text: str) -> str:\n    return tools.count(sku=text)\n"
    write_tool(root, "103", "stock", code, calls=["mcp::local::301::count"])
    write_server(
        root, "301", "Depot", command="python", args=["-m", "depot"], env_vars={}, secret_env_var_keys=[]
    )
    write_run_config(root, "501", ["kiln_tool::code::102", "kiln_tool::code::103"])
    code = "from kiln import tools\n\n\ndef score(output: str) -> dict[str, float]:\n"
    code += '    return {"short": float(len(tools.shout(text=output)) < 80)}\n'
    write_judge(root, "701", code, ["kiln_tool::code::101"])
    return root
