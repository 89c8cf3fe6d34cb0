"""The input schema of an n8n Code Tool, which is JSON inside a string."""

from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.decoding import Refused, line_and_column
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Pointer, Source
from kilnfmt.core.places import at_code
from kilnfmt.core.positions import span
from kilnfmt.core.schema import schema_fault
from kilnfmt.formats.n8n.check.code import KINDS, tool_of
from kilnfmt.formats.n8n.check.query import is_schema_as_example
from kilnfmt.formats.n8n.node import CodeTool
from kilnfmt.formats.n8n.rules import examples
from kilnfmt.formats.n8n.schema import modernised, properties_of, type_of

_EXAMPLE = '{"city": "Oslo"}'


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
    key, written = tool.schema_key, tool.schema_json
    if isinstance(written, Refused):
        problem = written.problem
        message = problem.message.replace("the file is empty", "it is empty")
        hint = "complete it" if "git" in problem.hint else problem.hint
        yield _at(context, tool, (problem.line, problem.column, 1), message, hint)
    elif not isinstance(written, dict):
        yield _inside(context, tool, (), f"`{key}` must be a JSON object", "wrap it in {...}, under a name")
    elif is_schema_as_example(tool):
        message = "the example looks like a schema, so the model is asked for `type` and `properties`"
        yield _inside(
            context, tool, (), message, "move it to `inputSchema`, with `schemaType` manual"
        ).as_warning()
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


def _schema_faults(context: RuleContext, tool: CodeTool) -> Iterator[Finding]:
    schema = modernised(tool.schema)
    hint = 'give it "type": "object", and list the inputs under "properties"'
    if fault := schema_fault(schema):
        yield _inside(
            context, tool, fault.pointer, f"`inputSchema` is not valid: {fault.message}", fault.hint
        )
    elif type_of(schema) not in ("object", None):
        yield _inside(context, tool, ("type",), "a tool's input must be an object", hint)
    elif not schema.keys() & {"type", "anyOf", "oneOf", "allOf"}:
        yield _inside(
            context, tool, (), "`inputSchema` has no `type`, so it describes nothing", hint
        ).as_warning()
    elif "properties" in schema:
        for index, name in enumerate(schema.get("required", ())):
            if name not in properties_of(schema):
                message = f"`{name}` is required, but is not among the properties"
                yield _inside(
                    context, tool, ("required", index), message, "describe it, or remove it"
                ).as_warning()


def _inside(context: RuleContext, tool: CodeTool, pointer: Pointer, message: str, hint: str) -> Finding:
    text = tool.parameters[tool.schema_key]
    if not isinstance(text, str):
        return context.at_json((*tool.at(tool.schema_key), *pointer), message, hint)
    start, end = span(text.removeprefix("="), pointer)
    return _at(context, tool, (*line_and_column(text.removeprefix("="), start), end - start), message, hint)


def _at(
    context: RuleContext, tool: CodeTool, place: tuple[int, int, int], message: str, hint: str
) -> Finding:
    key = tool.schema_key
    source = Source(key, context.artifact.path, tool.parameters[key].removeprefix("="), "json", tool.at(key))
    return at_code(context.artifact, source, place, message, hint)
