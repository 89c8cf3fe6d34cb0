"""A flow as a reader sees it: each step, with its line and its code."""

from typing import NamedTuple

from kilnfmt.core.places import lines_of
from kilnfmt.review.capabilities import Capability
from kilnfmt.review.facts import Flow

_STEP_CHARACTERS = 120


class FlowStep(NamedTuple):
    line: int
    """In the file. For code inside a JSON string, that is the same for every step."""
    code_line: int
    code: str


class ValueFlow(NamedTuple):
    origin: str
    """One of "argument", "reply", "environment" and "file"."""
    sink: str
    """One of "shell", "eval", "sql", "path", "host" and "network"."""
    name: str
    detail: str
    path: str
    line: int
    is_grave: bool
    via: tuple[str, ...]
    steps: tuple[FlowStep, ...]


def value_flow(fact: Capability, flow: Flow) -> ValueFlow:
    lines = lines_of(fact.source.text) if fact.source else []
    is_inline = bool(fact.source and fact.source.pointer)
    steps = tuple(
        FlowStep(fact.line if is_inline else number, number, _clipped(lines[number - 1]))
        for number in flow.lines
        if 0 < number <= len(lines)
    )
    place = fact.path, fact.line
    return ValueFlow(flow.origin, flow.sink, flow.name, fact.detail, *place, flow.is_grave, fact.via, steps)


def _clipped(line: str) -> str:
    line = line[:10_000].strip()
    return line if len(line) <= _STEP_CHARACTERS else f"{line[: _STEP_CHARACTERS - 3]}..."
