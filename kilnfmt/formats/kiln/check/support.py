"""Kiln's part in `check` and `fmt`."""

import json
import unicodedata
from typing import Any

from kilnfmt.check.context import Dialect, RuleContext
from kilnfmt.check.rule import CheckSupport, rules_in
from kilnfmt.check.shadow import ShadowFile
from kilnfmt.core.decoding import repeated_keys, span
from kilnfmt.core.model import Artifact
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.check.results import dumped_parts, result_parts
from kilnfmt.formats.kiln.check.stubs import kiln_stubs
from kilnfmt.formats.kiln.check.values import inputs, type_parameters
from kilnfmt.formats.kiln.model.layout import UNKNOWN_JUDGE
from kilnfmt.formats.kiln.model.loadable import CODE_BYTES, ENTRY_POINTS, KILN_CODE, code_size
from kilnfmt.formats.kiln.model.names import name_fault
from kilnfmt.formats.kiln.read.references import tool_entries
from kilnfmt.formats.kiln.rules import (
    calls,
    evals,
    imports,
    loading,
    parameters,
    project,
    providers,
    replies,
    results,
    run_configs,
    runtime,
    servers,
    signature,
    state,
    waiting,
)
from kilnfmt.formats.kiln.rules.shared_examples import SHARED_EXAMPLES


def _annotate(context: RuleContext, shadow: ShadowFile) -> None:
    type_parameters(context, shadow)
    for part in (*context.derived(result_parts), *context.derived(dumped_parts)):
        shadow.reveal(part.node)
    for response in replies.awaited_json(shadow.code):
        shadow.reveal(response)


def _repaired_metadata(artifact: Artifact, text: str) -> str:
    """Edits the text in place, so that everything else in the file stays as its author left it."""
    return _with_normal_name(artifact, _without_repeated_tools(artifact, text))


def _without_repeated_tools(artifact: Artifact, text: str) -> str:
    entries = list(tool_entries(artifact.kind, artifact.data))
    for index in reversed(range(len(entries))):
        if entries[index][1] in (entry for _, entry in entries[:index]):
            pointer = entries[index][0]
            previous: Any = pointer[-1]
            text = text[: span(text, (*pointer[:-1], previous - 1))[1]] + text[span(text, pointer)[1] :]
    return text


def _with_normal_name(artifact: Artifact, text: str) -> str:
    name = artifact.data.get("name") if isinstance(artifact.data, dict) else None
    if not isinstance(name, str) or not name_fault(name):
        return text
    normal = unicodedata.normalize("NFKD", name)
    if name_fault(normal):
        return text
    start, end = span(text, ("name",))
    return text[:start] + json.dumps(normal, ensure_ascii=False) + text[end:]


def _formatted_metadata(artifact: Artifact) -> bytes | None:
    from kilnfmt.formats.kiln.model.documents import canonical, refusals, serialise
    from kilnfmt.formats.kiln.model.models import MODELS

    if artifact.kind not in MODELS or artifact.data is None:
        return None
    before = artifact.files[artifact.path]
    if refused := list(refusals(artifact.kind, artifact.fields)):
        raise KilnfmtError(refused[0].message)
    if repeated := [first.key for first, _ in repeated_keys(before.decode())]:
        raise KilnfmtError(f"the key {repeated[0]!r} is given twice, and one value would be lost")
    return serialise(canonical(artifact.kind, artifact.fields), like=before)


CHECK = CheckSupport(
    rules=[
        *rules_in(loading, imports, runtime, state, waiting),
        *rules_in(signature, parameters, results),
        *rules_in(calls, replies),
        *rules_in(project, run_configs, providers, evals, servers),
    ],
    dialect=Dialect(
        KILN_CODE,
        stubs=kiln_stubs,
        inputs=inputs,
        annotate=_annotate,
        postponed_annotations=("code_tool",),
        entry_points=ENTRY_POINTS,
        unknown_kinds=(UNKNOWN_JUDGE,),
    ),
    examples=SHARED_EXAMPLES,
    repair=_repaired_metadata,
    inert_modules=("kiln", "kiln.tools"),
    format_metadata=_formatted_metadata,
    is_too_large=lambda artifact, code: artifact.kind in KILN_CODE and code_size(code) > CODE_BYTES,
)
