"""The reasons for which Kiln refuses to load a file that parses."""

from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, rule
from kilnfmt.core.decoding import repeated_keys
from kilnfmt.core.finding import Finding
from kilnfmt.core.places import at_code, at_offset, text_of
from kilnfmt.core.schema import resolve, subschemas
from kilnfmt.core.shapes import known_arguments
from kilnfmt.formats.kiln.check.entry_point import arguments
from kilnfmt.formats.kiln.model.loadable import (
    CODE_BYTES,
    ENTRY_POINTS,
    KILN_CODE,
    code_size,
    is_plainly_valid,
)
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.references import tool_entries
from kilnfmt.formats.kiln.rules.examples import PLAIN, changed, metadata_text, parameters, tool
from kilnfmt.languages.python.signatures import definitions

_MODELLED = ("project_file", "code_tool", "code_judge", "tool_server")
_SCHEMA = ("parameters_schema",)


@rule("error")
def invalid_metadata(context: RuleContext) -> Iterator[Finding]:
    """Kiln's part of the shared rule. The models behind it accept and refuse what kiln-ai does."""
    artifact = context.artifact
    if artifact.kind in _MODELLED and artifact.data is not None:
        if is_plainly_valid(artifact.kind, artifact.fields):
            return
        from kilnfmt.formats.kiln.model.documents import refusals

        for pointer, message, hint in refusals(artifact.kind, artifact.fields):
            yield context.at_json(pointer, message, hint, "Kiln refuses to load this file")
    elif artifact.kind in ("run_config", "finetune"):
        for pointer, entry in tool_entries(artifact.kind, artifact.data):
            if parse_tool_id(entry) is None:
                hint = "ids look like kiln_tool::code::<id>"
                yield context.at_json(
                    pointer, f"{entry!r} is not a tool id", hint, "Kiln refuses to load this file"
                )


@rule("error", KILN_CODE, before=tool(PLAIN.replace("run", "main")), after=tool(PLAIN))
def missing_entry_point(context: RuleContext) -> Iterator[Finding]:
    """The code has no `def run`, or a judge's no `def score`, directly at its top level.

    Kiln looks for that very statement. A method, an import, a lambda or a `def` under `if` does not count.
    """
    code = context.code
    name = ENTRY_POINTS[context.artifact.kind]
    if context.compiles and not definitions(code.module, name):
        message = f"there is no `def {name}` at the top level"
        label = "Kiln refuses to load this code"
        hint = f"define `def {name}(...)` or `async def {name}(...)`, not indented"
        near = code.bindings(name)
        if near:
            yield context.at(near[0], message, hint, label)
        else:
            yield at_code(context.artifact, code.source, (1, 1, 1), message, hint, label)


@rule(
    "error",
    KILN_CODE,
    before=Example(
        tool(f"# {'x' * CODE_BYTES}\n{PLAIN}").files, {"tool.py": f"# ... 64 KiB of data ...\n{PLAIN}"}
    ),
    after=tool(PLAIN),
)
def code_too_large(context: RuleContext) -> Iterator[Finding]:
    """The code has more than 65,536 bytes.

    Kiln refuses to load it. It counts UTF-8 bytes, with every carriage return.
    """
    for source in context.artifact.sources:
        if (size := code_size(source.text)) > CODE_BYTES:
            message = f"the code is too large: it has {size:,} bytes, and Kiln takes at most {CODE_BYTES:,}"
            yield at_code(
                context.artifact, source, (1, 1, 1), message, "split it into tools that call each other"
            )


@rule(
    "error",
    _MODELLED,
    before=changed(
        {"code_tool.kiln": metadata_text()[:-1] + ', "timeout_seconds": 5, "timeout_seconds": 900}'},
        {"code_tool.kiln": '"timeout_seconds": 5,\n"timeout_seconds": 900,\n'},
    ),
    after=tool(timeout_seconds=900),
)
def repeated_key(context: RuleContext) -> Iterator[Finding]:
    """A JSON object has the same key twice.

    Kiln takes the last value, while a reader is likely to take the first. If both values are equal, this
    is only a warning.
    """
    artifact = context.artifact
    if artifact.data is None:
        return
    text = text_of(artifact, artifact.path)
    for first, last in repeated_keys(text):
        message = f"the key {first.key!r} is given twice"
        place = (first.key_start, first.key_end)
        finding = at_offset(artifact, artifact.path, place, message, "remove one", "Kiln ignores this one")
        is_same = text[first.start : first.end] == text[last.start : last.end]
        yield finding.as_warning(is_same)


@rule(
    "error",
    ("code_tool",),
    before=tool(parameters_schema=parameters(text={"$ref": "#/$defs/Text"})),
    after=tool(parameters_schema=parameters(text="string")),
)
def unusable_schema(context: RuleContext) -> Iterator[Finding]:
    """The schema is valid, but arguments cannot be checked against it, or can never pass it.

    Kiln loads such a tool, and fails only when it is called. A `$ref` to another document is a warning:
    Kiln would try to download it on every call, and kilnfmt never does.
    """
    yield from _broken_references(context)
    shape = context.derived(arguments) or known_arguments(context.artifact.schema)
    if shape and shape.is_closed:
        for name in sorted(shape.required - shape.properties.keys()):
            message = f"`{name}` is required, but is not among the properties"
            pointer = (*_SCHEMA, "required")
            yield context.at_json(pointer, message, "add or remove it", "no call can pass", key=True)


def _broken_references(context: RuleContext) -> Iterator[Finding]:
    schema = context.artifact.schema
    parts = list(subschemas(schema))
    # With these, a reference is not a plain pointer.
    if any(part.keys() & {"$id", "$anchor", "$dynamicAnchor"} for _, part in parts):
        return
    for pointer, part in parts:
        reference = part.get("$ref")
        if not isinstance(reference, str):
            continue
        place = (*_SCHEMA, *pointer, "$ref")
        if "://" in reference:
            message = f"the schema refers to another document, {reference}, which is not checked"
            yield context.at_json(place, message, 'copy it into "$defs"').as_warning()
        elif (target := resolve(schema, reference)) is None or target is part:
            label = "every call that uses this fails"
            yield context.at_json(place, f"`{reference}` leads to no schema", 'define it in "$defs"', label)
