"""Write the first test of a tool that was made from a function: one real call."""

import ast
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from kilnfmt.check.checkers.ruff import format_python
from kilnfmt.core.model import AllowedCall, Artifact, Source
from kilnfmt.core.schema import PYTHON_TYPES, types_of, validator
from kilnfmt.core.shapes import Shape, Shapes, TooComplex, shapes_of
from kilnfmt.formats.kiln.review import REVIEW
from kilnfmt.jobs.write.from_function import Derived
from kilnfmt.jobs.write.from_function.example import Example
from kilnfmt.languages.python.annotations import Annotations, NoSchema
from kilnfmt.languages.python.rewriting import literal, parsed
from kilnfmt.languages.python.signatures import definitions
from kilnfmt.review.capabilities import code_uses
from kilnfmt.review.support import DYNAMIC_CODE, FILESYSTEM, NETWORK, PROCESS, UNKNOWN_PACKAGE

_HARMS = {
    NETWORK: "uses the network",
    PROCESS: "starts programs",
    DYNAMIC_CODE: "runs code that it is given",
    FILESYSTEM: "uses files",
    UNKNOWN_PACKAGE: "uses a package that kilnfmt does not know",
}
_BY_FORMAT = {"date": "2030-01-02", "date-time": "2030-01-02T03:04:05Z", "time": "03:04:05"}
_BY_FORMAT |= {"uri": "https://example.org/", "email": "someone@example.org"}
_BY_FORMAT |= {"uuid": "00000000-0000-4000-8000-000000000000"}
_FORMAT_BY_WORD = {"date": "date", "url": "uri", "uri": "uri", "email": "email", "uuid": "uuid"}
_SUGGESTED = re.compile(r"""(?i)(?:e\.g\.|such as|example|like)[,:]?\s*['"`]([^'"`]+)['"`]""")
_REPLIES = {"array": "[]", "object": "{}", "integer": "1", "number": "1.0", "boolean": "true"}
_MOST_EXAMPLES, _LONGEST = 5, 100


def example_test(tool: Derived, callees: Sequence[AllowedCall]) -> tuple[str, list[str]]:
    """The test's text, and notes. A call with made-up values could do harm, so then it is skipped."""
    fits = validator(tool.schema).is_valid
    examples = [example for example in tool.examples if fits(example.arguments)][:_MOST_EXAMPLES]
    examples, obstacle = examples or [Example(_made_up(tool.schema))], _harm(tool)
    if obstacle is None and not fits(examples[0].arguments):
        obstacle = "needs arguments that could not be made up"
    is_async = isinstance(definitions(parsed(tool.code).module, "run")[-1], ast.AsyncFunctionDef)
    body, types = (
        [f"kiln_tools.set({callee.name!r}, {_reply(callee)!r})" for callee in callees],
        _returned(tool.code),
    )
    for arguments, result in examples:
        call = f"tool.run({', '.join(f'{name}={literal(value)}' for name, value in arguments.items())})"
        body += [
            f"result = asyncio.run({call})" if is_async else f"result = {call}",
            _assertion(result, types),
        ]
    imports = ["import asyncio"] * is_async + ["import json"] * any("json." in line[:13] for line in body)
    imports += [""] + ["import pytest"] * bool(obstacle) + ["import tool"]
    reason = f"the tool {obstacle}: choose the arguments, then remove this line"
    lines = [*imports, "", "", *[f"@pytest.mark.skip(reason={reason!r})"] * bool(obstacle)]
    lines += [
        f"def test_an_example_call({'kiln_tools' * bool(callees)}) -> None:",
        *(f"    {line}" for line in body),
    ]
    text = "\n".join(lines) + "\n"
    notes = [f"its test is skipped until you choose its arguments, as the tool {obstacle}"] * bool(obstacle)
    return format_python([text])[0] or text, notes


def _harm(tool: Derived) -> str | None:
    source = Source("tool.py", "tool.py", tool.code)
    artifact = Artifact("code_tool", None, "", "", {"parameters_schema": tool.schema}, {}, (source,))
    kinds = {use.kind for _, use in code_uses(REVIEW, artifact)}
    return next((harm for kind, harm in _HARMS.items() if kind in kinds), None)


def _assertion(result: str | None, types: list[str]) -> str:
    if result is not None:
        return f"assert result {'is' if result in ('None', 'True', 'False') else '=='} {result}"
    if types == ["null"]:
        return "assert result is None"
    names = [PYTHON_TYPES[kind] for kind in types] + ["int"] * ("number" in types and "integer" not in types)
    return (
        f"assert isinstance(result, {' | '.join(names)})"
        if names
        else "assert json.dumps(result)  # As Kiln does."
    )


def _returned(text: str) -> list[str]:
    """The JSON types that the annotation of `run` promises, or none if it does not tell."""
    code = parsed(text)
    with suppress(NoSchema, RecursionError):
        for returns in filter(None, (run.returns for run in definitions(code.module, "run")[-1:])):
            schema = Annotations(code).schema(returns)
            return list(
                dict.fromkeys(kind for part in schema.get("anyOf", [schema]) for kind in types_of(part))
            )
    return []


def _reply(callee: AllowedCall) -> str:
    """A text of the kind that it would answer with."""
    kinds = ["number"] if callee.entry.endswith("_numbers") else _returned(callee.code or "")
    return _REPLIES.get(kinds[0], "example") if kinds else "{}"


def _made_up(schema: Any) -> dict[str, Any]:
    with suppress(TooComplex):
        return dict(_value(shapes_of(schema), ""))
    return {}


def _value(shapes: Shapes, name: str) -> Any:
    shape = min(shapes or [Shape("null")], key=lambda shape: shape.type == "null")
    said = shape.keywords
    for given in (said.get("examples"), shape.values):
        for value in filter(validator(dict(said)).is_valid, given if isinstance(given, list | tuple) else ()):
            return value
    match shape.type:
        case "object":
            return {
                key: _value(inner, key) for key, inner in shape.properties.items() if key in shape.required
            }
        case "array":
            count = min(max(said.get("minItems", 0), 1), said.get("maxItems", _LONGEST), _LONGEST)
            return [_value(shape.items, name)] * count
        case "integer" | "number":
            low = said.get("minimum", said.get("exclusiveMinimum", -math.inf))
            high = said.get("maximum", said.get("exclusiveMaximum", math.inf))
            candidates = (said.get("multipleOf", 2), low, low + 1, high, high - 1, (low + high) / 2)
            return next((c for c in candidates if math.isfinite(c) and validator(dict(said)).is_valid(c)), 2)
        case "boolean" | "null":
            return False if shape.type == "boolean" else None
    suggested = _SUGGESTED.search(str(said.get("description", "")))
    form = said.get("format") or _FORMAT_BY_WORD.get(name.rpartition("_")[2])
    text = suggested[1] if suggested else _BY_FORMAT.get(str(form), "example")
    return text.ljust(min(said.get("minLength", 0), _LONGEST), "x")[: said.get("maxLength")]
