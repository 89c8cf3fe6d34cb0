"""A Code Tool as it is when taken out of n8n, to be run or converted."""

import ast
from typing import NamedTuple

from kilnfmt.core.decoding import Refused
from kilnfmt.core.model import Artifact
from kilnfmt.core.schema import schema_fault
from kilnfmt.formats.n8n.check.needs import python_needs, script_needs
from kilnfmt.formats.n8n.node import CodeTool, node_of
from kilnfmt.formats.n8n.schema import modernised
from kilnfmt.languages.javascript.script import Fault, Script
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.parsing import parse_python


class Standalone(NamedTuple):
    tool: CodeTool
    code: Script | PythonCode
    fault: str | None
    """Why n8n itself could not run it."""
    needs: list[str]
    """What it uses that only a running n8n has, each as a phrase."""


def standalone(artifact: Artifact) -> Standalone:
    tool = node_of(artifact)
    source = artifact.sources[0]
    code = PythonCode(source, "async def tool():") if tool.is_python else Script(source.text)
    needs = [str(need) for need in (script_needs(code) if isinstance(code, Script) else python_needs(code))]
    if tool.is_computed(tool.code_key):
        needs.append(f"the expression in `{tool.code_key}`")
    if tool.has_schema and tool.is_computed(tool.schema_key):
        needs.append(f"the expression in `{tool.schema_key}`")
    return Standalone(tool, code, _code_fault(code) or _schema_fault(tool), needs)


def awaits(code: PythonCode) -> bool:
    """Whether a Python body compiles only as that of an async function."""
    return not isinstance(parse_python(code.source.text, as_body="def tool():"), ast.Module)


def _code_fault(code: Script | PythonCode) -> str | None:
    if not code.fault:
        return None
    line = code.fault.place[0] if isinstance(code.fault, Fault) else code.fault.line
    return f"line {line} of its code does not compile: {code.fault.message}"


def _schema_fault(tool: CodeTool) -> str | None:
    if not tool.has_schema or tool.is_computed(tool.schema_key):
        return None
    if isinstance(tool.schema_json, Refused):
        return tool.schema_json.problem.message
    if not isinstance(tool.schema_json, dict):
        return f"its {tool.schema_key} is not a JSON object"
    fault = schema_fault(modernised(tool.schema))
    return f"its {tool.schema_key} is not valid: {fault.message}" if fault else None
