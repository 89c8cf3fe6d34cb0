"""Validate a parsed `.kiln` file, and write one byte for byte as Kiln does."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails, PydanticSerializationError, to_json

from kilnfmt.core.model import Pointer
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model.models import MODELS, Fault

# Where one of these is left out, Kiln invents a value on every load. Formatting must not pin one.
_INVENTED = ("id", "created_at", "created_by")


class Refusal(NamedTuple):
    pointer: Pointer
    message: str
    hint: str


def refusals(kind: str, data: dict[str, Any]) -> list[Refusal]:
    """Every reason for which Kiln would refuse this metadata."""
    try:
        MODELS[kind].model_validate(data)
    except ValidationError as error:
        return list(explain(error))
    return []


def explain(error: ValidationError) -> Iterator[Refusal]:
    for detail in error.errors():
        pointer = tuple(step for step in detail["loc"] if step != "[key]")
        fault = _as_fault(detail, pointer)
        field = ".".join(map(str, pointer or fault.pointer))
        yield Refusal((*pointer, *fault.pointer), f"`{field}` {fault}", fault.hint)


def _as_fault(detail: ErrorDetails, pointer: Pointer) -> Fault:
    """One of pydantic's errors, worded to follow the name of the field."""
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, Fault):
        return cause
    if detail["type"] == "missing":
        return Fault("is missing", f'add "{pointer[-1]}"')
    hint = "correct the value; Kiln refuses the file as it is"
    if detail["type"] == "string_too_short":
        return Fault("must not be empty", hint)
    _, should, demand = detail["msg"].partition(" should")
    predicate = f"must{demand}" if should else f"is refused: {detail['msg']}"
    return Fault(f"{predicate}, not {detail['input']!r:.60}", hint)


def serialise(data: dict[str, Any], *, like: bytes = b"") -> bytes:
    """`data` in Kiln's layout, its keys in the order given, with the line ends of the file `like`."""
    try:
        text = to_json(data, indent=2, inf_nan_mode="constants")
    except (PydanticSerializationError, UnicodeError) as error:
        raise KilnfmtError(f"the metadata cannot be written as JSON: {error}", "correct the value") from None
    return text.replace(b"\n", b"\r\n") if b"\r\n" in like else text


def revised(kind: str, data: dict[str, Any], changes: dict[str, Any], *, like: bytes) -> bytes:
    """The file with some top-level values changed. A key that was left out goes where Kiln puts it."""
    fields = data | changes
    if changes.keys() - data.keys():
        fields = {key: fields[key] for key in (*MODELS[kind].model_fields, *fields) if key in fields}
    return serialise(fields, like=like)


def canonical(kind: str, data: dict[str, Any]) -> dict[str, Any]:
    """Valid metadata as Kiln would save it, in its order and with its defaults. Unknown keys come last."""
    fields = MODELS[kind].model_validate(data).model_dump()
    if kind == "tool_server":
        # Of a server's properties, Kiln fills in only this one.
        kept = {*data["properties"], "is_archived"}
        fields["properties"] = {key: value for key, value in fields["properties"].items() if key in kept}
    return {key: value for key, value in fields.items() if key in data or key not in _INVENTED}
