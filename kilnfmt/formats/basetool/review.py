"""The module that BaseTool's host provides, and the setting that opens the network."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.formats.basetool.classes import tool_classes
from kilnfmt.languages.library import NETWORK
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.review.support import Entry, MetadataUse, ReviewSupport


def _metadata_uses(kind: str, behaviour: Mapping[str, Any]) -> Iterator[MetadataUse]:
    if behaviour.get("network"):
        yield MetadataUse(NETWORK, ("network",), "its settings turn the network on", beside=".toml")


def _entry(artifact: Artifact) -> Entry:
    """The schema is read from the code, since that may be an approved version's."""
    classes = tool_classes(PythonCode(artifact.sources[0]).module)
    schema = classes[0].values.get("input_schema") if len(classes) == 1 else None
    return Entry(method="execute", schema=json.dumps(schema))


REVIEW = ReviewSupport(modules={"basetool": ("base",)}, entry=_entry, metadata_uses=_metadata_uses)
