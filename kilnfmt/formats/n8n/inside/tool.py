"""Run an n8n Code Tool, in JavaScript or in Python."""

import ast
import json
from types import CoroutineType
from typing import Any

from kilnfmt.formats.n8n.inside.runtime import as_text, run_script
from kilnfmt.run.inside import Ask, Failure

_FILE = "<code>"


class _Object(dict[str, Any]):
    """n8n 2 gives Python a dict. n8n 1 gives it a proxy, whose properties are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def to_py(self) -> Any:
        return json.loads(json.dumps(self))


def main(payload: dict[str, Any], ask: Ask) -> str:
    try:
        if payload["language"] == "python":
            return as_text(_run_python(payload))
        return run_script(payload["code"], payload["query"], payload["objects_as_json"])
    except Exception as error:
        message = str(error) or type(error).__name__
        line = _failing_line(error)
        details = "" if line is None else f"{type(error).__name__} in line {line} of the code\n"
        raise Failure(message, details, f'There was an error: "{message}"') from None


def _run_python(payload: dict[str, Any]) -> Any:
    body = ast.parse(payload["code"], _FILE).body
    module = ast.parse("async def tool(query): pass" if payload["awaits"] else "def tool(query): pass")
    assert isinstance(module.body[0], ast.FunctionDef | ast.AsyncFunctionDef)
    module.body[0].body += body
    query = json.loads(json.dumps(payload["query"]), object_hook=_Object if payload["as_proxy"] else None)
    namespace: dict[str, Any] = {"_query": query}
    exec(compile(module, _FILE, "exec", dont_inherit=True), namespace)
    result = namespace["tool"](query)
    if isinstance(result, CoroutineType):
        import asyncio

        return asyncio.run(result)
    return result


def _failing_line(error: Exception) -> int | None:
    """That of the innermost frame in the node's own code."""
    line = None
    step = error.__traceback__
    while step:
        if step.tb_frame.f_code.co_filename == _FILE:
            line = step.tb_lineno
        step = step.tb_next
    return line
