"""How much harm a thing could do if it meant to. That says nothing of whether it does."""

from collections.abc import Iterable
from typing import Literal

from kilnfmt.review.capabilities import Capability
from kilnfmt.review.support import DYNAMIC_CODE, PROCESS

Risk = Literal["high", "medium", "low"]


def risk_of(capabilities: Iterable[Capability]) -> Risk:
    kinds = {capability.kind for capability in capabilities}
    return "high" if kinds & {DYNAMIC_CODE, PROCESS} else "medium" if kinds else "low"
