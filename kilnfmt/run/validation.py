"""Validate arguments, with a time limit: a schema may have been written to hang its validator."""

from __future__ import annotations

import json
from contextlib import closing
from threading import Event, Lock
from typing import Any, NamedTuple

from kilnfmt.core.schema import plainly_accepts
from kilnfmt.run import limits
from kilnfmt.run.inside import validate
from kilnfmt.run.job import CallRefused, Job, program_in
from kilnfmt.run.runner import Runner
from kilnfmt.run.service import Service, Unanswered


class Fault(NamedTuple):
    message: str
    argument: str
    """Such as `items[0].size`. Empty if the fault is in the arguments as a whole."""

    def __str__(self) -> str:
        return f"in `{self.argument}`, {self.message}" if self.argument else self.message


class Validator:
    """A regular expression cannot be interrupted, so all but plain cases go to a child, which is kept."""

    def __init__(self) -> None:
        self._service: Service | None = None
        self._lock = Lock()

    def fault(self, schema: Any, arguments: Any, stop: Event | None = None) -> Fault | None:
        """jsonschema's first objection. Raises `CallRefused` if the schema cannot be applied."""
        if plainly_accepts(schema, arguments):
            return None
        with self._lock:
            job = Job(program_in(validate), None, "The schema's validator", float("inf"), own_python=True)
            service = self._service = self._service or Service(Runner(), job, limits.SANDBOX_MEMORY_MIB << 20)
            try:
                reply = service.request(
                    json.dumps([schema, arguments]), stop or Event(), limits.VALIDATION_SECONDS
                )
            except Unanswered:
                self.close()
                message = f"the schema could not be applied within {limits.VALIDATION_SECONDS} seconds"
                raise CallRefused(message, "simplify its patterns and references") from None
        if "broken" in reply:
            hint = "correct the schema; a remote $ref is never fetched"
            raise CallRefused(f"the schema cannot be applied: {reply['broken']}", hint)
        return Fault(*reply["fault"]) if reply["fault"] else None

    def close(self) -> None:
        if self._service:
            self._service.close()
        self._service = None


def require_valid(schema: Any, arguments: Any, name: str, kept: Validator | None = None) -> None:
    """Raise `CallRefused` unless `arguments` fit the schema of the tool `name`."""
    with closing(Validator()) as own:
        fault = (kept or own).fault(schema, arguments)
    if fault is not None:
        text = str(fault)
        shown = text if len(text) < 300 else f"{text[:100]} ... {text[-150:]}"
        hint = f"give --args that fit its parameters: {describe_parameters(schema)}"
        raise CallRefused(f"the arguments do not fit the schema of {name}: {shown}", hint)


def describe_parameters(schema: Any) -> str:
    """Such as "text: string (required)"."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if not properties or not isinstance(properties, dict):
        return "(no parameters)"
    required = schema["required"] if isinstance(schema.get("required"), list) else ()
    described = []
    for name, part in properties.items():
        kind = part.get("type", "any") if isinstance(part, dict) else "any"
        need = "required" if name in required else "optional"
        described.append(f"{name}: {kind} ({need})")
    return ", ".join(described)
