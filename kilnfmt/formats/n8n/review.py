"""What n8n gives a node's code, and its expressions: JavaScript in a parameter that starts with `=`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.formats.n8n.artifacts import EXECUTE_COMMAND, RUN_WORKFLOWS, SSH, plain_type
from kilnfmt.formats.n8n.names import NODE_KIND
from kilnfmt.formats.n8n.node import PYTHON_INPUTS, node_of
from kilnfmt.formats.n8n.schema import schema_from_example
from kilnfmt.languages.javascript.library import URL_OR_OPTIONS
from kilnfmt.languages.library import DYNAMIC_CODE, ENVIRONMENT, FILESYSTEM, HARMLESS, NETWORK, PROCESS, Row
from kilnfmt.review.facts import FACTS
from kilnfmt.review.languages import uses_in
from kilnfmt.review.support import Entry, HostNames, MetadataUse, ReviewSupport

_WORKFLOW_DATA = "workflow-data"
"""A capability of n8n's own: reading what other nodes hold."""

_REQUEST = "{,$}helpers.{httpRequest,request}"
_JAVASCRIPT = HostNames(
    rows=(
        Row("helpers.{returnJsonArray,normalizeItems,constructExecutionMetaData}", HARMLESS),
        Row("{,$}evaluateExpression", DYNAMIC_CODE),
        Row("executeWorkflow", PROCESS),
        Row("axios $http helpers $helpers", NETWORK),
        Row(f"{_REQUEST} $http $http.*", effect="requests", picks=URL_OR_OPTIONS),
        Row(_REQUEST + "{WithAuthentication,OAuth[0-9]}", effect="requests", picks="1 1.url 1.uri"),
        Row("{,$}helpers.{*Binary*,*binary*,returnJsonArray,normalizeItems}", effect="plain"),
        Row("helpers.*{Binary,binary,File,Stream,Path}*", FILESYSTEM),
        Row("$env $vars $secrets", ENVIRONMENT),
        Row("getCredentials", ENVIRONMENT, effect="env", picks="0"),
        Row("$ $input $json $binary $node $item $items $data items $execution", _WORKFLOW_DATA),
        Row("{,$}getWorkflowStaticData getInputData", _WORKFLOW_DATA),
    ),
    gateways=("helpers",),
    environments=("$env", "$vars", "$secrets"),
)
_PYTHON = HostNames(
    rows=(
        Row("builtins.{_env,_vars,_secrets}", ENVIRONMENT),
        Row("builtins.{_input,_json,_item,_items,_node,_getWorkflowStaticData}", _WORKFLOW_DATA),
    ),
    environments=("builtins._env", "builtins._vars", "builtins._secrets"),
)
_BY_TYPE = {
    EXECUTE_COMMAND: [(PROCESS, "runs a shell command on n8n's machine")],
    SSH: [(PROCESS, "runs commands on another machine"), (NETWORK, "connects by SSH")],
}
_FROM_EXPRESSION = "code that n8n builds from an expression"


def _metadata_uses(kind: str, behaviour: Mapping[str, Any]) -> Iterator[MetadataUse]:
    if kind == NODE_KIND:
        yield from _node_uses(behaviour)
        return
    if behaviour.get("code_is_expression"):
        yield MetadataUse(DYNAMIC_CODE, ("code",), _FROM_EXPRESSION)
    yield from _expression_uses(behaviour)


def _node_uses(behaviour: Mapping[str, Any]) -> Iterator[MetadataUse]:
    node_type = plain_type(behaviour.get("type"))
    for capability, detail in _BY_TYPE.get(node_type, ()):
        yield MetadataUse(capability, ("command",), detail, words=detail)
    if node_type in RUN_WORKFLOWS:
        detail = "runs a workflow that it holds or fetches, whose nodes are not reviewed"
        yield MetadataUse(DYNAMIC_CODE, ("source",), detail, words=detail)
    for key in behaviour.get("expressions", ()):
        yield MetadataUse(DYNAMIC_CODE, (key,), _FROM_EXPRESSION)
    if isinstance(parameters := behaviour.get("parameters"), dict):
        yield from _expression_uses(parameters)


def _expression_uses(parameters: Mapping[str, Any]) -> Iterator[MetadataUse]:
    for key, value in parameters.items():
        if not (isinstance(value, str) and value.startswith("=")):
            continue
        for piece in value.split("{{")[1:]:
            expression = re.split(r"\}\}(?!\})", piece)[0]
            for use in uses_in("javascript", f"return ({expression})", _JAVASCRIPT):
                detail = use.detail if use.kind in FACTS else f"{use.detail}, in an expression in `{key}`"
                flow = use.flow and use.flow._replace(lines=())
                yield MetadataUse(use.kind, (key,), detail, words=use.words, flow=flow)


def _entry(artifact: Artifact) -> Entry:
    if artifact.kind == NODE_KIND:
        return Entry()  # No model hands it arguments.
    schema = artifact.behaviour.get("inputSchema")
    if "jsonSchemaExample" in artifact.behaviour:
        schema = schema_from_example([artifact.behaviour["jsonSchemaExample"]], all_required=False)
    return Entry(names=PYTHON_INPUTS, unchecked=("$input", "$json"), schema=json.dumps(schema))


def _in_file(artifact: Artifact, pointer: Pointer) -> Pointer:
    if isinstance(node := artifact.data, tuple):
        return (*node, "parameters", *pointer)
    tool = node_of(artifact)
    return tool.at(tool.code_key if pointer == ("code",) else str(pointer[0]))


REVIEW = ReviewSupport(
    names={"javascript": _JAVASCRIPT, "python": _PYTHON},
    metadata_uses=_metadata_uses,
    in_file=_in_file,
    entry=_entry,
)
