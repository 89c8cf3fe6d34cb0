"""n8n's expressions: JavaScript between `{{` and `}}` in a parameter that starts with `=`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.formats.n8n.node import CodeTool
from kilnfmt.formats.n8n.reader import KIND
from kilnfmt.review.hosts import Grant, Host
from kilnfmt.review.languages import DYNAMIC_CODE, uses_in


def _grants(kind: str, behaviour: Mapping[str, Any]) -> Iterator[Grant]:
    if behaviour.get("code_is_expression"):
        yield Grant(DYNAMIC_CODE, ("code",), "code that n8n builds from an expression")
    for key, value in behaviour.items():
        if isinstance(value, str) and value.startswith("="):
            for piece in value.split("{{")[1:]:
                expression = re.split(r"\}\}(?!\})", piece)[0]
                for use in uses_in("javascript", f"return ({expression})"):
                    yield Grant(use.kind, (key,), f"{use.detail}, in an expression in `{key}`")


def _in_file(artifact: Artifact, pointer: Pointer) -> Pointer:
    tool: CodeTool = artifact.data
    return tool.at(tool.code_key if pointer == ("code",) else str(pointer[0]))


HOST = Host(kinds=(KIND,), grants=_grants, in_file=_in_file)
