"""How much harm a thing could do if it meant to. That says nothing of whether it does."""

from collections.abc import Collection, Iterable
from typing import Literal, Protocol

from kilnfmt.languages.library import DYNAMIC_CODE, NETWORK, PROCESS
from kilnfmt.review import facts
from kilnfmt.review.services import is_private_file

Risk = Literal["high", "medium", "low"]

# Beside its kinds of capability, these few marks pass from an artifact to its callers. The last three
# catch a leak that is split between tools, though not which value takes which way.
_GRAVE, _HANDS_ON, _HOLDS, _RELAYS = "grave flow", "hands on a secret", "holds a secret", "relays a reply"
MARKS = (_GRAVE, _HANDS_ON, _HOLDS, _RELAYS)


class Marked(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def detail(self) -> str: ...
    @property
    def words(self) -> str: ...
    @property
    def flow(self) -> facts.Flow | None: ...


def mark_of(use: Marked) -> str | None:
    """Its kind if it is a capability, and for a fact what that adds to the risk, if anything."""
    if use.kind not in facts.FACTS:
        return use.kind
    if flow := use.flow:
        if flow.is_grave:
            return _GRAVE
        if flow.sink == facts.TOOL and flow.is_private:
            return _HANDS_ON
        return _RELAYS if flow.origin == facts.REPLY and flow.sink != facts.PACKAGE else None
    if use.kind == facts.PATH and use.words == "reads" and use.detail != facts.COMPUTED:
        return _HOLDS if is_private_file(use.detail) else None
    return _HOLDS if use.kind == facts.VARIABLE and use.detail == facts.EVERY_VARIABLE else None


def risk_by(marks: Collection[str]) -> Risk:
    can_leak = NETWORK in marks and (_HANDS_ON in marks or (_HOLDS in marks and _RELAYS in marks))
    if can_leak or any(mark in marks for mark in (DYNAMIC_CODE, PROCESS, _GRAVE)):
        return "high"
    return "medium" if any(mark not in MARKS for mark in marks) else "low"


def risk_of(uses: Iterable[Marked]) -> Risk:
    return risk_by(set(filter(None, map(mark_of, uses))))
