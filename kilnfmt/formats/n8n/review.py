"""What n8n gives a node's code, and its expressions: JavaScript in a parameter that starts with `=`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.formats.n8n.example import schema_of
from kilnfmt.formats.n8n.node import PYTHON_INPUTS, node_of
from kilnfmt.review.facts import FACTS
from kilnfmt.review.flows.javascript_calls import URL_OR_OPTIONS
from kilnfmt.review.languages import uses_in
from kilnfmt.review.support import (
    DYNAMIC_CODE,
    ENVIRONMENT,
    FILESYSTEM,
    HARMLESS,
    NETWORK,
    PROCESS,
    CallRule,
    Entry,
    HostNames,
    MetadataUse,
    ReviewSupport,
)

_JAVASCRIPT = HostNames(
    listed=(
        (HARMLESS, "helpers.returnJsonArray helpers.normalizeItems helpers.constructExecutionMetaData"),
        (DYNAMIC_CODE, "$evaluateExpression evaluateExpression"),
        (PROCESS, "executeWorkflow"),
        (NETWORK, "axios $http helpers $helpers"),
        (ENVIRONMENT, "$env $vars $secrets getCredentials"),
        ("workflow-data", "$ $input $json $binary $node $item $items $data items $execution"),
        ("workflow-data", "$getWorkflowStaticData getWorkflowStaticData getInputData"),
    ),
    patterns=((FILESYSTEM, r"helpers\.\w*(?:Binary|binary|File|Stream|Path)\w*"),),
    gateways=("helpers",),
    calls=(
        CallRule("requests", URL_OR_OPTIONS, r"(?:\$?helpers\.(?:httpR|r)equest|\$http(?:\.\w+)?)"),
        CallRule("requests", "1 1.url 1.uri", r"\$?helpers\.(?:httpR|r)equest(?:WithAuthentication|OAuth\d)"),
        CallRule("env", "0", "getCredentials"),
        CallRule("plain", "", r"\$?helpers\.(?:\w*[bB]inary\w*|returnJsonArray|normalizeItems)"),
    ),
    environments=("$env", "$vars", "$secrets"),
)
_PYTHON = HostNames(
    ((ENVIRONMENT, "builtins:_env,_vars,_secrets"),),
    environments=("builtins._env", "builtins._vars", "builtins._secrets"),
)


def _metadata_uses(kind: str, behaviour: Mapping[str, Any]) -> Iterator[MetadataUse]:
    if behaviour.get("code_is_expression"):
        yield MetadataUse(DYNAMIC_CODE, ("code",), "code that n8n builds from an expression")
    for key, value in behaviour.items():
        if isinstance(value, str) and value.startswith("="):
            for piece in value.split("{{")[1:]:
                expression = re.split(r"\}\}(?!\})", piece)[0]
                for use in uses_in("javascript", f"return ({expression})", _JAVASCRIPT):
                    detail = use.detail + f", in an expression in `{key}`" * (use.kind not in FACTS)
                    flow = use.flow and use.flow._replace(lines=())
                    yield MetadataUse(use.kind, (key,), detail, words=use.words, flow=flow)


def _entry(artifact: Artifact) -> Entry:
    schema = artifact.behaviour.get("inputSchema")
    if "jsonSchemaExample" in artifact.behaviour:
        schema = schema_of([artifact.behaviour["jsonSchemaExample"]], all_required=False)
    return Entry(names=PYTHON_INPUTS, unchecked=("$input", "$json"), schema=json.dumps(schema))


def _in_file(artifact: Artifact, pointer: Pointer) -> Pointer:
    tool = node_of(artifact)
    return tool.at(tool.code_key if pointer == ("code",) else str(pointer[0]))


REVIEW = ReviewSupport(
    names={"javascript": _JAVASCRIPT, "python": _PYTHON},
    metadata_uses=_metadata_uses,
    in_file=_in_file,
    entry=_entry,
)
