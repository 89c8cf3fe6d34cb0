"""Load a Kerf project's tools from the current folder, and run one of them or a chain, as Kerf does."""

import inspect
import json
import os
import sys
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

from kilnfmt.formats.kerf.inside import built_ins
from kilnfmt.run.inside import Ask, Failure, failure_from


class Manager:
    """What `register` is given. Tools may use all of it, so it has the names of Kerf's own."""

    def __init__(self) -> None:
        self.tools: dict[str, Callable[..., Any]] = dict(built_ins.TOOLS)
        self.conditions: dict[str, Callable[..., Any]] = dict(built_ins.CONDITIONS)

    def register_tool(self, name: str, func: Callable[..., Any]) -> None:
        if len(inspect.signature(func).parameters) < 2:
            raise TypeError(f"the tool `{name}` must take (input_data, params)")
        self.tools[name] = func

    def register_condition(self, name: str, func: Callable[..., Any]) -> None:
        self.conditions[name] = func

    def run_tool_chain(self, input_data: Any, chain: list[dict[str, Any]], context: Any = None) -> Any:
        context = context or {}
        for step in chain:
            condition = _registered(self.conditions, "condition", step.get("condition", "always_true"))
            tool = _registered(self.tools, "tool", step["tool"])
            if condition(context):
                input_data = context["last_output"] = tool(input_data, step.get("params", {}))
        return input_data


class _Unregistered(ValueError):
    pass


def main(payload: dict[str, Any], _ask: Ask) -> str:
    manager = Manager()
    given = payload["input"]
    try:
        added = {path: _load(manager, path) for path in payload["files"]}
        if "steps" in payload:
            result = manager.run_tool_chain(given, payload["steps"], {"input": given, "last_output": given})
        else:
            names = added[payload["file"]] if payload["tool"] is None else [payload["tool"]]
            if len(names) != 1:
                raise _Unregistered(
                    f"{payload['file']} registers {', '.join(names) or 'no tool'}; name one tool"
                )
            result = _call(manager, names[0], payload)
        return str.__str__(result) if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    except _Unregistered as error:
        raise Failure(str(error)) from None
    except (Exception, SystemExit) as error:
        raise failure_from(error) from None


def _call(manager: Manager, name: str, payload: dict[str, Any]) -> Any:
    given = payload["input"]
    params = payload["params"]
    if payload["role"] == "tool" and (name in manager.tools or name not in manager.conditions):
        return _registered(manager.tools, "tool", name)(given, params)
    if isinstance(given, dict) and list(given) == ["last_output"]:
        given = given["last_output"]
    # At a chain's first step, the last output is the input.
    context = {"input": given, "last_output": params.get("last_output", given)}
    return bool(_registered(manager.conditions, "condition", name)(context))


def _load(manager: Manager, path: str) -> list[str]:
    """Execute a file, and return the names of the tools that it registered."""
    before = dict(manager.tools)
    spec = spec_from_file_location(f"kerf_user_tools.{os.path.basename(path)[:-3]}", os.path.abspath(path))
    assert spec and spec.loader
    try:
        spec.loader.exec_module(module := module_from_spec(spec))
        if hasattr(module, "register"):
            module.register(manager)
        else:
            print(f"{path} is skipped: it has no register()", file=sys.stderr)
    except Exception as error:
        print(f"{path} is skipped: {type(error).__name__}: {error}", file=sys.stderr)
    return [str(name) for name, tool in manager.tools.items() if before.get(name) is not tool]


def _registered(table: dict[str, Callable[..., Any]], role: str, name: str) -> Callable[..., Any]:
    if name not in table:
        raise _Unregistered(f"no {role} called `{name}` is registered")
    return table[name]
