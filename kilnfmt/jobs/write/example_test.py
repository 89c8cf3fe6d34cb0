"""Write the first test of a tool that was made from a function: one real call."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from kilnfmt.check.fix.ruff_format import format_python
from kilnfmt.core.model import AllowedCall, Artifact, Source
from kilnfmt.core.schema import PYTHON_TYPES, union_types, validator
from kilnfmt.core.shapes import Shape, Shapes, TooComplex, shapes_of
from kilnfmt.formats.kiln.review import REVIEW
from kilnfmt.jobs.write.from_function import Derived, Example
from kilnfmt.languages.library import DYNAMIC_CODE, FILESYSTEM, NETWORK, PROCESS, UNKNOWN_PACKAGE
from kilnfmt.languages.python.annotations import Annotations, NoSchema
from kilnfmt.languages.python.rewriting import literal, parsed
from kilnfmt.languages.python.signatures import definitions
from kilnfmt.review.capabilities import code_uses

_HARMS = {
    NETWORK: "uses the network",
    PROCESS: "starts programs",
    DYNAMIC_CODE: "runs code that it is given",
    FILESYSTEM: "uses files",
    UNKNOWN_PACKAGE: "uses a package that kilnfmt does not know",
}
_BY_FORMAT = {
    "date": "2030-01-02",
    "date-time": "2030-01-02T03:04:05Z",
    "time": "03:04:05",
    "uri": "https://example.org/",
    "email": "someone@example.org",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_FORMAT_BY_WORD = {"date": "date", "url": "uri", "uri": "uri", "email": "email", "uuid": "uuid"}
_SUGGESTED = re.compile(r"""(?i)(?:e\.g\.|such as|example|like)[,:]?\s*['"`]([^'"`]+)['"`]""")
_REPLIES = {"array": "[]", "object": "{}", "integer": "1", "number": "1.0", "boolean": "true"}
_IS_JSON = "assert json.dumps(result)  # As Kiln does."
_MOST_EXAMPLES = 5
_LONGEST = 100


def example_test(tool: Derived, callees: Sequence[AllowedCall]) -> tuple[str, list[str]]:
    """The test's text, and notes. A call with made-up values could do harm, so then it is skipped."""
    fits = validator(tool.schema).is_valid
    examples = [example for example in tool.examples if fits(example.arguments)][:_MOST_EXAMPLES]
    if not examples:
        examples = [Example(_made_up_arguments(tool.schema))]
    obstacle = _harm(tool)
    if obstacle is None and not fits(examples[0].arguments):
        obstacle = "needs arguments that could not be made up"
    if obstacle is None and _reads_made_up_reply(tool, callees):
        obstacle = "reads into a reply that could not be made up"
    text = _test_module(tool, callees, examples, obstacle)
    notes = []
    if obstacle:
        notes.append(f"its test is skipped until you choose its arguments, as the tool {obstacle}")
    return format_python([text])[0] or text, notes


def _reads_made_up_reply(tool: Derived, callees: Sequence[AllowedCall]) -> bool:
    """An empty list or object has none of the items that the tool may look for."""
    if not any(_reply(callee) in ("[]", "{}") for callee in callees):
        return False
    code = parsed(tool.code)
    return any(not code.is_annotation(node) for node in code.nodes(ast.Subscript))


def _test_module(
    tool: Derived, callees: Sequence[AllowedCall], examples: list[Example], obstacle: str | None
) -> str:
    is_async = isinstance(definitions(parsed(tool.code).module, "run")[-1], ast.AsyncFunctionDef)
    body = [f"kiln_tools.set({callee.name!r}, {_reply(callee)!r})" for callee in callees]
    types = _returned_types(tool.code)
    for arguments, result in examples:
        body += [f"result = {_call(arguments, is_async)}", _assertion(result, types)]

    lines = []
    if is_async:
        lines.append("import asyncio")
    if _IS_JSON in body:
        lines.append("import json")
    lines.append("")
    if obstacle:
        lines.append("import pytest")
    lines += ["import tool", "", ""]
    if obstacle:
        reason = f"the tool {obstacle}: choose the arguments, then remove this line"
        lines.append(f"@pytest.mark.skip(reason={reason!r})")
    fixture = "kiln_tools" if callees else ""
    lines.append(f"def test_an_example_call({fixture}) -> None:")
    lines += [f"    {line}" for line in body]
    return "\n".join(lines) + "\n"


def _call(arguments: Mapping[str, Any], is_async: bool) -> str:
    given = ", ".join(f"{name}={literal(value)}" for name, value in arguments.items())
    return f"asyncio.run(tool.run({given}))" if is_async else f"tool.run({given})"


def _harm(tool: Derived) -> str | None:
    source = Source("tool.py", "tool.py", tool.code)
    artifact = Artifact("code_tool", None, "", "", {"parameters_schema": tool.schema}, {}, (source,))
    kinds = {use.kind for _, use in code_uses(REVIEW, artifact)}
    for kind, harm in _HARMS.items():
        if kind in kinds:
            return harm
    return None


def _assertion(result: str | None, types: list[str]) -> str:
    if result is not None:
        return f"assert result {'is' if result in ('None', 'True', 'False') else '=='} {result}"
    if not types:
        return _IS_JSON
    if types == ["null"]:
        return "assert result is None"
    names = [PYTHON_TYPES[kind] for kind in types]
    if "number" in types and "integer" not in types:
        names.append("int")
    return f"assert isinstance(result, {' | '.join(names)})"


def _returned_types(text: str) -> list[str]:
    """The JSON types that the annotation of `run` promises, or none if it does not tell."""
    code = parsed(text)
    runs = definitions(code.module, "run")
    if runs and (annotation := runs[-1].returns):
        with suppress(NoSchema, RecursionError):
            return union_types(Annotations(code).schema(annotation))
    return []


def _reply(callee: AllowedCall) -> str:
    """A text of the kind that it would answer with."""
    kinds = ["number"] if callee.entry.endswith("_numbers") else _returned_types(callee.code or "")
    return _REPLIES.get(kinds[0], "example") if kinds else "{}"


def _made_up_arguments(schema: Any) -> dict[str, Any]:
    with suppress(TooComplex):
        return dict(_made_up(shapes_of(schema), ""))
    return {}


def _made_up(shapes: Shapes, name: str) -> Any:
    """A value for the parameter or field `name`: null only if nothing else is allowed."""
    shape = min(shapes or [Shape("null")], key=lambda shape: shape.type == "null")
    if suggested := _suggested_values(shape):
        return suggested[0]
    keywords = shape.keywords
    match shape.type:
        case "object":
            required = [key for key in shape.properties if key in shape.required]
            return {key: _made_up(shape.properties[key], key) for key in required}
        case "array":
            count = min(max(keywords.get("minItems", 0), 1), keywords.get("maxItems", _LONGEST), _LONGEST)
            return [_made_up(shape.items, name)] * count
        case "integer" | "number":
            return _made_up_number(keywords)
        case "boolean":
            return False
        case "null":
            return None
    return _made_up_string(keywords, name)


def _suggested_values(shape: Shape) -> list[Any]:
    """Those of its `examples`, and then of its `enum`, that fit it."""
    examples = shape.keywords.get("examples")
    values = [*(examples if isinstance(examples, list | tuple) else ()), *(shape.values or ())]
    return list(filter(validator(dict(shape.keywords)).is_valid, values))


def _made_up_number(keywords: Mapping[str, Any]) -> Any:
    low = keywords.get("minimum", keywords.get("exclusiveMinimum", -math.inf))
    high = keywords.get("maximum", keywords.get("exclusiveMaximum", math.inf))
    for number in (keywords.get("multipleOf", 2), low, low + 1, high, high - 1, (low + high) / 2):
        if math.isfinite(number) and validator(dict(keywords)).is_valid(number):
            return number
    return 2


def _made_up_string(keywords: Mapping[str, Any], name: str) -> str:
    if suggested := _SUGGESTED.search(str(keywords.get("description", ""))):
        text = suggested[1]
    else:
        form = keywords.get("format") or _FORMAT_BY_WORD.get(name.rpartition("_")[2])
        text = _BY_FORMAT.get(str(form), "example")
    shortest = min(keywords.get("minLength", 0), _LONGEST)
    return text.ljust(shortest, "x")[: keywords.get("maxLength")]
