"""Provide the module `base`, then make a BaseTool's class and call its `execute`."""

import io
import linecache
import sys
from types import ModuleType
from typing import Any

from kilnfmt.run.inside import Ask, Failure, failure_from


class BaseTool:
    category = None


class SandboxToolContext:
    """With no values, that of a call made outside any project and conversation."""

    def __init__(self, **values: Any) -> None:
        self.project = self.assistant = self.user = self.conversation_id = None
        self.plugin_config: dict[str, Any] = {}
        self.app_config: dict[str, Any] = {}
        vars(self).update(values)


def main(payload: dict[str, Any], _ask: Ask) -> str:
    base = ModuleType("base")
    tool = ModuleType("custom_tool")
    vars(base).update(BaseTool=BaseTool, SandboxToolContext=SandboxToolContext)
    sys.modules.update(base=base, custom_tool=tool)
    code = payload["code"]
    file = payload["file"]
    linecache.cache[file] = (len(code), None, io.StringIO(code, newline=None).readlines(), file)
    try:
        exec(compile(code, file, "exec", dont_inherit=True), vars(tool))
        result = getattr(tool, payload["class"])().execute(
            payload["params"], SandboxToolContext(**payload["context"])
        )
    except (Exception, SystemExit) as error:
        raise failure_from(error) from None
    if not isinstance(result, str):
        raise Failure(f"execute() must return a str, but returned {type(result).__name__}")
    return str.__str__(result)
