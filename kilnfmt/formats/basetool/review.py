"""The module that BaseTool's host provides, and the setting that opens the network."""

from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.review.support import NETWORK, MetadataUse, ReviewSupport


def _metadata_uses(kind: str, behaviour: Mapping[str, Any]) -> Iterator[MetadataUse]:
    if behaviour.get("network"):
        yield MetadataUse(NETWORK, ("network",), "its settings turn the network on", beside=".toml")


REVIEW = ReviewSupport(modules={"basetool": ("base",)}, metadata_uses=_metadata_uses)
