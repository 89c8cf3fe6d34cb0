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
from kilnfmt.formats.kiln.check.parameter_types import type_parameters
from kilnfmt.formats.kiln.check.results import dumped_parts, result_parts
from kilnfmt.formats.kiln.check.stubs import kiln_stubs
from kilnfmt.formats.kiln.check.values import inputs
from kilnfmt.formats.kiln.model.layout import UNKNOWN_JUDGE
from kilnfmt.formats.kiln.model.loadable import CODE_BYTES, ENTRY_POINTS, KILN_CODE, code_size
from kilnfmt.formats.kiln.model.names import name_fault
from kilnfmt.formats.kiln.read.references import tool_entries
from kilnfmt.formats.kiln.rules import (
    arguments,
    calls,
    evals,
    imports,
    loading,
    namespace,
    parameters,
    pins,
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
    entries = list(tool_entries(artifact.kind, artifact.data))
    for index in reversed(range(len(entries))):
        if entries[index][1] in (entry for _, entry in entries[:index]):
            pointer = entries[index][0]
            previous: Any = pointer[-1]
            text = text[: span(text, (*pointer[:-1], previous - 1))[1]] + text[span(text, pointer)[1] :]
    name = artifact.data.get("name") if isinstance(artifact.data, dict) else None
    if (
        isinstance(name, str)
        and name_fault(name)
        and not name_fault(spelt := unicodedata.normalize("NFKD", name))
    ):
        start, end = span(text, ("name",))
        text = text[:start] + json.dumps(spelt, ensure_ascii=False) + text[end:]
    return text


def _formatted_metadata(artifact: Artifact) -> bytes | None:
    from kilnfmt.formats.kiln.model.documents import canonical, refusals, serialise
    from kilnfmt.formats.kiln.model.models import MODELS

    if artifact.kind not in MODELS or artifact.data is None:
        return None
    before = artifact.files[artifact.path]
    for refusal in refusals(artifact.kind, artifact.fields):
        raise KilnfmtError(refusal.message)
    for first, _ in repeated_keys(before.decode()):
        raise KilnfmtError(f"the key {first.key!r} is given twice, and one value would be lost")
    return serialise(canonical(artifact.kind, artifact.fields), like=before)


CHECK = CheckSupport(
    rules=[
        *rules_in(loading, imports, namespace, runtime, state, waiting),
        *rules_in(signature, parameters, results),
        *rules_in(calls, arguments, replies),
        *rules_in(project, run_configs, providers, evals, pins, servers),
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
