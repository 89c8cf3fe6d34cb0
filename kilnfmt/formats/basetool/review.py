"""The module that BaseTool's host provides, and the setting that opens the network."""

from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.review.support import NETWORK, Grant, ReviewSupport


def _grants(kind: str, behaviour: Mapping[str, Any]) -> Iterator[Grant]:
    if behaviour.get("network"):
        yield Grant(NETWORK, ("network",), "its settings turn the network on", beside=".toml")


REVIEW = ReviewSupport(modules={"basetool": ("base",)}, grants=_grants)
