"""The JSON that commands print. Its keys are the attributes of the library's values."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kilnfmt.core.paths import Paths
from kilnfmt.review.facts import FACTS

if TYPE_CHECKING:
    from kilnfmt.core.finding import Findings
    from kilnfmt.jobs.migrate.results import Migration
    from kilnfmt.jobs.trust.status import Items
    from kilnfmt.review.capabilities import ValueFlow
    from kilnfmt.review.model import Review
    from kilnfmt.trust.signing.signers import Signer
    from kilnfmt.trust.status import Item

_FINDING_KEYS = ("rule", "severity", "path", "line", "column", "message", "help", "artifact", "code_line")
_CAPABILITY_KEYS = ("kind", "path", "line", "via", "detail", "unreached")
_GRANT_KEYS = ("task", "run_config", "tool", "tool_id", "path", "line", "default", "missing", "risk")


def findings_json(findings: Findings) -> str:
    listed = [_fields(finding, _FINDING_KEYS) for finding in findings]
    return _document(findings=listed, unchecked_packages=findings.unchecked_packages)


def items_json(items: Sequence[Item]) -> str:
    return _document(artifacts=list(map(_item, items)))


def status_json(items: Items[Item]) -> str:
    at_gate = ("signed_by",) if items.signatures_needed else ()
    return _document(
        artifacts=[_item(item) | _fields(item, at_gate) for item in items],
        **_fields(items, ("signatures_needed",) if at_gate else ()),
        ignored_signatures=[ignored._asdict() for ignored in items.ignored_signatures],
        approved_elsewhere=items.approved_elsewhere and items.approved_elsewhere._asdict(),
        **_limits(items),
    )


def _limits(result: Items[Item] | Review) -> dict[str, Any]:
    """What the answer does not cover."""
    return {
        "not_read": [file._asdict() for file in result.not_read],
        "troubles": [{"message": trouble.message, "help": trouble.hint} for trouble in result.troubles],
    }


def signers_json(signers: Sequence[Signer]) -> str:
    return _document(signers=[signer._asdict() for signer in signers])


def item_json(item: Item) -> str:
    return _document(**_item(item))


def review_json(review: Review) -> str:
    from kilnfmt.review.sentence import in_full

    artifacts = [
        _item(item)
        | {"capabilities": [_fields(c, _CAPABILITY_KEYS) for c in item.capabilities]}
        | {"flows": [_flow(flow) for flow in item.flows]}
        | {"urls": [url._asdict() for url in item.urls]}
        for item in review.artifacts
    ]
    findings = [_fields(finding, _FINDING_KEYS) for finding in review.findings]
    grants = [
        _fields(grant, _GRANT_KEYS)
        | {"capabilities": [_fields(c, _CAPABILITY_KEYS) for c in grant.capabilities if c.kind not in FACTS]}
        | {"summary": grant.summary, "details": in_full(grant.capabilities)}
        for grant in review.grants
    ]
    return _document(
        **_fields(review, ("source", "base", "caveat", "warnings")),
        findings=findings,
        artifacts=artifacts,
        grants=grants,
        prompts=[prompt._asdict() for prompt in review.prompts],
        **_limits(review),
    )


def _item(item: Item) -> dict[str, Any]:
    return _fields(item, item.JSON_KEYS)


def _flow(flow: ValueFlow) -> dict[str, Any]:
    ends = {"from": flow.origin, "to": flow.sink}
    steps = [step._asdict() for step in flow.steps]
    return ends | _fields(flow, ("path", "line", "name", "detail", "via", "unreached")) | {"steps": steps}


def migration_json(migration: Migration) -> str:
    paths = Paths(str(migration.dest))
    steps = [
        _fields(step, ("action", "kind", "name", "source_id", "id"))
        | {"path": paths(step.folder), "chosen": step.is_chosen, "files": list(step.files)}
        | {"diff": {part.name: part.lines for part in step.diff}}
        | {"gains": list(step.gains), "overwrites": step.overwrites}
        for step in migration.steps
    ]
    notes = {
        key: [{"message": note.message, "help": note.hint} for note in getattr(migration, key)]
        for key in ("notes", "skipped", "shared", "kept")
    }
    backup = migration.backup and str(migration.backup)
    return _document(
        steps=steps,
        **notes,
        removed=list(migration.removed),
        done=migration.is_done,
        backup=backup,
        conflicts=list(map(paths, migration.conflicts)),
        rewritten={paths(part.name): part.lines for part in migration.rewritten},
    )


def _document(**fields: object) -> str:
    return json.dumps({"version": 1, **fields})


def _fields(value: object, keys: Sequence[str]) -> dict[str, Any]:
    return {key: getattr(value, key) for key in keys}
