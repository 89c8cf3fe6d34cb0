"""Small projects for the rules about run configs, evals and servers."""

import json
from typing import Any

from kilnfmt.check.rule import Example
from kilnfmt.formats.kiln.rules.examples import excerpt, judge, parameters, tool

_TASK = "tasks/400 - Help"
_UNUSED = "def run(text) -> str:\n    return str(text)\n"


def taking(text: dict[str, Any]) -> Example:
    """A tool whose one parameter has this schema."""
    shown = {"code_tool.kiln": f'"properties": {{"text": {json.dumps(text)}}},\n'}
    return tool(_UNUSED, parameters_schema=parameters(text=text))._replace(shown=shown)


def given(example: Example, task: dict[str, Any] | None = None, **properties: Any) -> Example:
    """The project, with a run config that gives its tool to a model."""
    properties["tools_config"] = {"tools": ["kiln_tool::code::111"]}
    config = {"id": "500", "name": "Agent", "run_config_properties": properties}
    files = {
        f"{_TASK}/task.kiln": json.dumps({"id": "400", **(task or {})}),
        f"{_TASK}/run_configs/500 - Agent/task_run_config.kiln": json.dumps(config),
    }
    shown = {"task.kiln": excerpt(task)} if task else {}
    shown["task_run_config.kiln"] = excerpt(properties)
    return Example({**example.files, **files}, {**example.shown, **shown})


def scoring(key: str) -> Example:
    """A judge that returns this key, for an eval whose one score is called "Short Enough"."""
    example = judge(f'def score(output: str):\n    return {{"{key}": float(len(output) < 80)}}\n')
    scores = {"output_scores": [{"name": "Short Enough", "type": "pass_fail"}]}
    files = {**example.files, f"{_TASK}/evals/600 - Style/eval.kiln": json.dumps({"id": "600", **scores})}
    return Example(files, {"eval.kiln": excerpt(scores), **example.shown})


def forbidding(name: str) -> Example:
    """A tool, and an eval that fails a run which calls `name`."""
    folder = f"{_TASK}/evals/600 - Safe"
    check = {"type": "tool_call_check", "expected_tools": [{"tool_name": name}], "match_mode": "never"}
    files = {
        f"{folder}/eval.kiln": json.dumps({"id": "600"}),
        f"{folder}/configs/700 - Never/eval_config.kiln": json.dumps({"id": "700", "properties": check}),
    }
    return Example({**tool().files, **files}, {"eval_config.kiln": excerpt(check)})


def local_server(**properties: Any) -> Example:
    entry = {
        "id": "3",
        "name": "Help",
        "type": "local_mcp",
        "properties": properties | {"is_archived": False},
    }
    text = json.dumps(entry | {"model_type": "external_tool_server"})
    files = {"external_tool_servers/3 - Help/external_tool_server.kiln": text}
    return tool(also=Example(files, {"external_tool_server.kiln": excerpt(properties)}))
