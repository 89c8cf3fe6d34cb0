"""Move a tool between Kiln and an n8n Code Tool."""

import json
import os
import uuid
from collections.abc import Iterator
from typing import Any

from kilnfmt.convert.tool import CannotKeep, Converter, Export, PortableTool
from kilnfmt.convert.wrapping import package_notes
from kilnfmt.core.model import Artifact, Source
from kilnfmt.core.project import Choose, Project
from kilnfmt.core.schema import Schema, children
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.n8n.check.needs import locale_needs
from kilnfmt.formats.n8n.check.runner_javascript import absent_globals
from kilnfmt.formats.n8n.check.runner_python import phrases, proxy_uses, refused_uses
from kilnfmt.formats.n8n.facts import N8N_2
from kilnfmt.formats.n8n.names import KIND, PROFILE
from kilnfmt.formats.n8n.node import CodeTool
from kilnfmt.formats.n8n.schema import defaults_of, modernised, parts_of
from kilnfmt.formats.n8n.standalone import awaits, standalone
from kilnfmt.formats.n8n.workflows import AI_NODES, CODE_TOOL, NEWEST_VERSION
from kilnfmt.formats.n8n.wrapping import around_body, around_script, body_for, module_in, script_in
from kilnfmt.languages.javascript.script import Script
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.rewriting import parsed

TEXT_SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "The tool's input, as text."}},
    "required": ["query"],
    "additionalProperties": False,
}
"""Stands in Kiln for the one string that a node with no schema takes."""

_AGENT = "AI Agent"
_NEEDS_QUICKJS = (
    "It cannot run in Kiln's desktop app, which lacks QuickJS: use kiln-ai as a library, with quickjs-ng."
)


def to_portable(_: Project, artifact: Artifact, _name: str | None, option: Choose) -> list[PortableTool]:
    node, code, fault, losses = standalone(artifact)
    if fault:
        raise KilnfmtError(f"{artifact.name} ({artifact.path}): {fault}", "`kilnfmt check` shows the place")
    schema = _portable_schema(node)
    if losses := [*losses, *_setting_losses(node, schema), *_code_losses(node, code)]:
        raise CannotKeep(artifact.name, losses, "Kiln has no place for these; rewrite the node without them")
    if isinstance(code, PythonCode):
        text = module_in(code) or around_body(code, schema, awaits=awaits(code))
        code_notes = list(package_notes(text, "Kiln"))
    else:
        text = around_script(artifact.sources[0].text, schema, objects_as_json=option(PROFILE) == "sandbox")
        code_notes = [_NEEDS_QUICKJS]
    description = artifact.description
    if description.startswith(" ="):
        description = description[1:]  # `from_portable` put the space there.
    team_notes = node.node.get("notes")
    return [
        PortableTool(
            function_name=artifact.function_name or artifact.name,
            description=description,
            schema=schema or TEXT_SCHEMA,
            code=text,
            name=artifact.name,
            archived=bool(node.node.get("disabled")),
            team_notes=team_notes if isinstance(team_notes, str) else None,
            notes=_import_notes(schema, code_notes),
        )
    ]


def _portable_schema(node: CodeTool) -> Schema | None:
    """None for a node that takes one string."""
    if not node.has_schema:
        return None
    return {"type": "object", "properties": {}, **modernised(node.schema or {})}


def _import_notes(schema: Schema | None, code_notes: list[str]) -> tuple[str, ...]:
    if schema is None:
        return "Its one string of input becomes the parameter `query`.", *code_notes
    if formats := _formats(schema):
        return *code_notes, f"n8n enforced the format {formats}, and Kiln does not."
    return tuple(code_notes)


def from_portable(tool: PortableTool, output: str) -> Export:
    """`output` is a .json file, or the folder for one."""
    path = output if output.lower().endswith(".json") else os.path.join(output, f"{tool.function_name}.json")
    # To n8n, a leading "=" makes a parameter an expression, and `{{ }}` in it JavaScript to run.
    description = f" {tool.description}" if tool.description.startswith("=") else tool.description
    parameters = {"description": description, **_code_and_schema(tool)}
    text = json.dumps(_workflow(tool, parameters), indent=2, ensure_ascii=False)
    return Export({path: f"{text}\n"}, tuple(_export_notes(tool, parameters)))


def _setting_losses(node: CodeTool, schema: Schema | None) -> Iterator[str]:
    for key in ("name", "description"):
        if node.is_computed(key):
            yield f"the expression in `{key}`"
    if _has_inner_default(schema):
        yield "a default below the top level of its schema"
    if schema and schema["type"] != "object":
        yield "its input, which is not an object"


def _code_losses(node: CodeTool, code: Script | PythonCode) -> list[str]:
    if isinstance(code, Script):
        absent = dict.fromkeys(name for _, name in absent_globals(code))
        losses = [f"`{name}`, which n8n 2 does not define either" for name in absent]
        return losses + [f"{need}, which needs Node's locale data" for need in locale_needs(code)]
    return [f"`.{use.attr}` (line {use.lineno}), which a dict lacks" for use in proxy_uses(node, code)]


def _code_and_schema(tool: PortableTool) -> dict[str, Any]:
    code = parsed(tool.code)
    text = json.dumps(tool.schema, indent=2, ensure_ascii=False)
    schema = {"specifyInputSchema": True, "schemaType": "manual", "inputSchema": text}
    if (script := script_in(code, None)) is not None:
        if tool.schema == TEXT_SCHEMA:
            return {"jsCode": script}
        if "query" not in Script(script).scopes.globals:
            return {"jsCode": script} | schema
        # The schema has been edited, and now says more than a node without one can.
        return {"jsCode": f"query = query.query;\n{script}"} | schema
    if (script := script_in(code, tool.schema)) is not None:
        return {"jsCode": script} | schema
    return {"language": "python", "pythonCode": body_for(tool)} | schema


def _export_notes(tool: PortableTool, parameters: dict[str, Any]) -> Iterator[str]:
    if "pythonCode" in parameters:
        body = PythonCode(Source("", "", parameters["pythonCode"]), "def tool():")
        if refused := phrases(refused_uses(body)):
            yield f"It fails in n8n 2 until an administrator allows {refused}."
        yield from package_notes(tool.code, "n8n")
        if formats := _formats(tool.schema):
            yield f"n8n enforces the format {formats}, which Kiln does not."
        if defaults_of(tool.schema):
            yield "n8n fills in the schema's defaults, which Kiln does not."
    for keyword in ("$ref", "oneOf"):
        if any(keyword in part for _, part in parts_of(tool.schema)):
            yield f"n8n will not tell the model about the parts of the schema that use `{keyword}`."
    if tool.timeout_seconds != PortableTool._field_defaults["timeout_seconds"]:
        yield f"n8n has one time limit for all code, so this tool's {tool.timeout_seconds} s do not apply."
    yield f"Import the file into n8n, then copy the node to your own agent or give `{_AGENT}` a model."


def _formats(schema: Any) -> str:
    """Those in a schema that n8n enforces, as a list for a sentence."""
    used = {str(part.get("format")) for _, part in parts_of(schema)}
    return ", ".join(f"`{name}`" for name in sorted(used & N8N_2.formats))


def _workflow(tool: PortableTool, parameters: dict[str, Any]) -> dict[str, Any]:
    """The node is named as the function is, since n8n makes the tool's name from the node's."""

    def node(
        name: str, type: str, version: float, position: list[int], own: dict[str, Any]
    ) -> dict[str, Any]:
        id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{tool.function_name}/{name}"))
        return {
            "parameters": own,
            "type": type,
            "typeVersion": version,
            "position": position,
            "id": id,
            "name": name,
        }

    code_tool = node(tool.function_name, CODE_TOOL, NEWEST_VERSION, [140, 220], parameters)
    if tool.team_notes:
        code_tool["notes"] = tool.team_notes
    return {
        "name": tool.name or tool.function_name,
        "nodes": [code_tool, node(_AGENT, f"{AI_NODES}agent", 2, [0, 0], {"options": {}})],
        "connections": {tool.function_name: {"ai_tool": [[{"node": _AGENT, "type": "ai_tool", "index": 0}]]}},
        "settings": {"executionOrder": "v1"},
    }


def _has_inner_default(schema: Any, depth: int = 0) -> bool:
    """The defaults of the parameters themselves, at depth 1, are filled in by the tool that is written."""
    if depth > 1 and isinstance(schema, dict) and "default" in schema:
        return True
    return any(_has_inner_default(child, depth + 1) for _, child in children(schema, ("properties", "items")))


CONVERTER = Converter(kinds=(KIND,), to_portable=to_portable, from_portable=from_portable)
