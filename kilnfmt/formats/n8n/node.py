"""One Code Tool node, with the defaults that an export leaves out filled in."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from kilnfmt.core.decoding import Refused, parse_json
from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.formats.n8n.schema import schema_from_example
from kilnfmt.formats.n8n.workflows import Node, Workflow, plain_text, version_of

DEFAULTS: dict[str, Any] = {
    "name": "",
    "description": "",
    "language": "javaScript",
    "jsCode": "return query.toUpperCase()",
    "pythonCode": "return query.upper()",
    "specifyInputSchema": False,
    "schemaType": "fromJson",
    "jsonSchemaExample": '{"some_input": "some_value"}',
    "inputSchema": '{"type": "object", "properties": {"some_input": '
    '{"type": "string", "description": "Some input to the function"}}}',
}
"""n8n 2's own Python says `_query`. The text here is hashed into approvals, so it stays as it is."""
PYTHON_INPUTS = ("query", "_query")
"""What Python code calls its input: the first up to n8n 1, the second from n8n 2."""


class CodeTool:
    def __init__(self, workflow: Workflow, pointer: Pointer) -> None:
        self.workflow = workflow
        self.pointer = pointer
        self.node: Node = workflow.nodes[pointer]
        written = self.node.get("parameters")
        self.written: dict[str, Any] = written if isinstance(written, dict) else {}
        self.parameters = DEFAULTS | self.written
        # n8n takes every language but JavaScript for Python, and every schema type but one for manual.
        self.is_python = self.parameters["language"] != "javaScript"
        self.code_key = "pythonCode" if self.is_python else "jsCode"
        self.has_schema = bool(self.parameters["specifyInputSchema"])
        self.from_example = self.parameters["schemaType"] == "fromJson"
        self.schema_key = "jsonSchemaExample" if self.from_example else "inputSchema"

    def at(self, parameter: str) -> Pointer:
        """Where a parameter stands in the file, or would."""
        return (*self.pointer, "parameters", parameter)

    def is_computed(self, parameter: str) -> bool:
        """Whether the parameter is an expression, which only a running workflow can work out."""
        value = self.parameters[parameter]
        return isinstance(value, str) and plain_text(value) is None

    @property
    def is_live(self) -> bool:
        return not self.node.get("disabled") and bool(self.workflow.agents(self.node))

    @cached_property
    def schema_json(self) -> Any:
        """The parsed schema or example, or the `Refused` that says why it does not parse."""
        text = self.parameters[self.schema_key]
        try:
            return parse_json(self.schema_key, text.removeprefix("=")) if isinstance(text, str) else text
        except Refused as refusal:
            return refusal

    @cached_property
    def schema(self) -> Any:
        """The JSON Schema of `query`, as written. None if it has none, or none that can be read."""
        if not self.has_schema or self.is_computed(self.schema_key) or isinstance(self.schema_json, Refused):
            return None
        if self.from_example:
            return schema_from_example([self.schema_json], all_required=version_of(self.node) >= 1.3)
        return self.schema_json


def node_of(artifact: Artifact) -> CodeTool:
    """For an artifact that has code. One that stands for an unreadable file has no node."""
    assert isinstance(artifact.data, CodeTool)
    return artifact.data
