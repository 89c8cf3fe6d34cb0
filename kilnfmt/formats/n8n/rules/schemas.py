"""The input schema of an n8n Code Tool, which is JSON inside a string."""

from collections.abc import Iterator
from typing import Any

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.decoding import Refused, line_and_column, span
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Pointer, Source
from kilnfmt.core.places import at_code
from kilnfmt.core.schema import BRANCHING, Schema, branches, properties_of, schema_fault, types_of
from kilnfmt.formats.n8n.check.code import KINDS, first_of_each, tool_of
from kilnfmt.formats.n8n.check.query import is_schema_as_example
from kilnfmt.formats.n8n.node import CodeTool
from kilnfmt.formats.n8n.rules import examples
from kilnfmt.formats.n8n.schema import kind_of, modernised, parts_of, type_of

_EXAMPLE = '{"city": "Oslo"}'
_REF = "n8n does not follow `$ref`, so the model is told nothing of this part"
_ONE_OF = "n8n tells the model nothing of the choices of a `oneOf`"
_NO_ITEMS = "n8n sends this as an array with no type for its items, which OpenAI refuses"
_MIXED = "a list of mixed types makes n8n refuse some of these very items"
_NULL = "`null` in an example makes n8n accept only null here"
_NO_KEYS = "`{}` in an example makes n8n drop every key of this object"
_HINTS = {
    **dict.fromkeys((_MIXED, _NULL, _NO_KEYS), "show a typical value, or write a schema"),
    _REF: "write the part out in place",
    _ONE_OF: "use `anyOf`",
    _NO_ITEMS: 'give it "items" in a schema, or an item that is no list in an example',
}


@rule(
    "error",
    KINDS,
    before=examples.parameters({"specifyInputSchema": True, "jsonSchemaExample": "{city: 'Oslo'}"}),
    after=examples.parameters({"specifyInputSchema": True, "jsonSchemaExample": _EXAMPLE}),
)
def n8n_invalid_schema(context: RuleContext) -> Iterator[Finding]:
    """The input schema or the example of a Code Tool is broken.

    If it is not JSON, the agent cannot start. If it is not a valid schema for an object, the model is not
    told what to send. The older forms that n8n accepts, such as `"required": true` on a property, are valid.
    """
    tool = tool_of(context)
    if tool is None or not tool.has_schema or tool.is_computed(tool.schema_key):
        return
    written = tool.schema_json
    if isinstance(written, Refused):
        problem = written.problem
        message = problem.message.replace("the file is empty", "it is empty")
        hint = "complete it" if "git" in problem.hint else problem.hint
        yield _at_place(context, tool, (problem.line, problem.column, 1), message, hint)
    elif not isinstance(written, dict):
        message = f"`{tool.schema_key}` must be a JSON object"
        yield _at_pointer(context, tool, (), message, "wrap it in {...}, under a name")
    elif is_schema_as_example(tool):
        message = "the example looks like a schema, so the model is asked for `type` and `properties`"
        hint = "move it to `inputSchema`, with `schemaType` manual"
        yield _at_pointer(context, tool, (), message, hint).as_warning()
    elif not tool.from_example:
        yield from _schema_faults(context, tool)


@rule(
    "warning",
    KINDS,
    before=examples.parameters({"jsonSchemaExample": _EXAMPLE}),
    after=examples.parameters({"specifyInputSchema": True, "jsonSchemaExample": _EXAMPLE}),
)
def n8n_ignored_schema(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool has a schema or an example that n8n does not use.

    Both count only if `specifyInputSchema` is true, and `schemaType` chooses between them.
    """
    tool = tool_of(context)
    if tool is None or (tool.has_schema and tool.schema_key in tool.written):
        return
    for key, kind in (("inputSchema", "manual"), ("jsonSchemaExample", "fromJson")):
        if tool.written.get(key):
            switch = f"`schemaType` to `{kind}`" if tool.has_schema else "`specifyInputSchema` to true"
            yield context.at_json(
                tool.at(key), f"n8n does not use `{key}`", f"set {switch}, or remove it", key=True
            )


@rule(
    "warning",
    KINDS,
    before=examples.parameters({"specifyInputSchema": True, "jsonSchemaExample": '{"cities": []}'}),
    after=examples.parameters({"specifyInputSchema": True, "jsonSchemaExample": '{"cities": ["Oslo"]}'}),
)
def n8n_misread_schema(context: RuleContext) -> Iterator[Finding]:
    """n8n makes of a valid schema or example something else than its author will have meant.

    It does not follow `$ref`, and tells the model nothing of a `oneOf`. It passes on an array with no type
    for its items, which OpenAI refuses. In an example, `null` allows only null, `{}` loses all its keys, and
    a list of mixed types refuses some of its own items.
    """
    tool = tool_of(context)
    if tool is None or not isinstance(tool.schema, dict) or not isinstance(tool.schema_json, dict):
        return
    if is_schema_as_example(tool):
        return
    found = _in_example(tool.schema_json, ()) if tool.from_example else _in_schema(tool.schema)
    for pointer, message in first_of_each(found):
        yield _at_pointer(context, tool, pointer, message, _HINTS[message])


def _in_schema(schema: Schema) -> Iterator[tuple[Pointer, str]]:
    for pointer, part in parts_of(schema):
        if "$ref" in part:
            yield (*pointer, "$ref"), _REF
        elif len(branches(part, "oneOf")) > 1:
            yield (*pointer, "oneOf"), _ONE_OF
        elif pointer and "array" in types_of(part) and not part.get("items"):
            yield pointer, _NO_ITEMS


def _in_example(value: Any, pointer: Pointer) -> Iterator[tuple[Pointer, str]]:
    if isinstance(value, list):
        kinds = set(map(kind_of, value))
        if len(kinds) > 1:
            yield pointer, _MIXED
        elif kinds <= {"array"}:
            yield pointer, _NO_ITEMS
        elif len(value) == 1:  # In a longer list, another item may show what one leaves open.
            yield from _in_example(value[0], (*pointer, 0))
    elif pointer and value in (None, {}):
        yield pointer, _NULL if value is None else _NO_KEYS
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _in_example(item, (*pointer, key))


def _schema_faults(context: RuleContext, tool: CodeTool) -> Iterator[Finding]:
    schema = modernised(tool.schema)
    hint = 'give it "type": "object", and list the inputs under "properties"'
    if fault := schema_fault(schema):
        message = f"`inputSchema` is not valid: {fault.message}"
        yield _at_pointer(context, tool, fault.pointer, message, fault.hint)
    elif type_of(schema) not in ("object", None):
        yield _at_pointer(context, tool, ("type",), "a tool's input must be an object", hint)
    elif not schema.keys() & {"type", *BRANCHING}:
        message = "`inputSchema` has no `type`, so it describes nothing"
        yield _at_pointer(context, tool, (), message, hint).as_warning()
    elif "properties" in schema:
        for index, name in enumerate(schema.get("required", ())):
            if name not in properties_of(schema):
                message = f"`{name}` is required, but is not among the properties"
                finding = _at_pointer(
                    context, tool, ("required", index), message, "describe it, or remove it"
                )
                yield finding.as_warning()


def _at_pointer(context: RuleContext, tool: CodeTool, pointer: Pointer, message: str, hint: str) -> Finding:
    """A finding at `pointer` within the schema, which is mostly JSON inside a string."""
    text = tool.parameters[tool.schema_key]
    if not isinstance(text, str):
        return context.at_json((*tool.at(tool.schema_key), *pointer), message, hint)
    start, end = span(text.removeprefix("="), pointer)
    return _at_place(
        context, tool, (*line_and_column(text.removeprefix("="), start), end - start), message, hint
    )


def _at_place(
    context: RuleContext, tool: CodeTool, place: tuple[int, int, int], message: str, hint: str
) -> Finding:
    """`place` is a line, a column and a length within the schema's text."""
    key = tool.schema_key
    source = Source(key, context.artifact.path, tool.parameters[key].removeprefix("="), "json", tool.at(key))
    return at_code(context.artifact, source, place, message, hint)
