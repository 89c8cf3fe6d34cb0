"""What a person is shown of an update before it is written: the diff, and what the code gains."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256

from kilnfmt.core.masking import Mask, is_inert, printed_parts
from kilnfmt.core.project import Project
from kilnfmt.core.redaction import plain_spots, secrets_at
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model.layout import SERVER_FILE, TESTS_KINDS, TOOL_FILE
from kilnfmt.jobs.migrate.plan.copies import Copy
from kilnfmt.jobs.migrate.plan.renames import Rewrite
from kilnfmt.jobs.migrate.record import as_text, lf
from kilnfmt.jobs.migrate.results import Migration, Step
from kilnfmt.jobs.migrate.source import without_secrets
from kilnfmt.review.reach import Reach
from kilnfmt.trees.base import join
from kilnfmt.trees.ignored import ignored_in_folder
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.diff import METADATA, PartDiff, diff_texts


def with_preview(
    migration: Migration, copies: Sequence[Copy], rewrites: Sequence[Rewrite], dest: Project
) -> Migration:
    written = {path: content for copy in copies for path, content in copy.written.items()}
    paths = [join(rewrite.artifact.folder or "", name) for rewrite in rewrites for name in rewrite.files]
    ignored = ignored_in_folder(dest.location or "", [*written, *paths])

    # What a file in conflict could gain shows in the source's side of it.
    for copy in copies:
        for name in copy.step.files.keys() & copy.sent.keys() & set(copy.conflicts):
            written[join(copy.step.folder, name)] = copy.sent[name]
    after = read_kiln(OverlayTree(dest.tree, written)) if written else dest
    then, now = Reach(dest), Reach(after)

    def gains(step: Step) -> Iterator[str]:
        """Its tests run too, so theirs count."""
        for kind in (step.kind, TESTS_KINDS.get(step.kind)):
            key = f"{kind}:{step.id}"
            earlier = next((old for old in dest.with_key(key) if not old.problems), None)
            for artifact in after.with_key(key):
                yield from now.gained(artifact, then, earlier)

    steps = []
    for copy in copies:
        step = copy.step
        if step.files:
            step = step._replace(gains=tuple(dict.fromkeys(gains(step))))
        if step.action == "update":
            old = {name: copy.old[name] for name in (*step.files, *copy.removed) if name in copy.old}
            step = step._replace(diff=_diff(step.folder, old, step.files, ignored))
        steps.append(step)
    rewritten = [
        PartDiff(
            artifact.path if part.name == METADATA else join(artifact.folder or "", part.name), part.lines
        )
        for artifact, old, files in rewrites
        for part in _diff(artifact.folder or "", old, files, ignored)
    ]
    return migration._replace(steps=steps, rewritten=rewritten)


def _diff(
    folder: str, old: Mapping[str, bytes], new: Mapping[str, bytes], ignored: set[str]
) -> list[PartDiff]:
    """It approves nothing and may end up in a log, so secrets are left out of it."""
    hidden = [name for name in new if join(folder, name) in ignored]
    before, after = _parts(old, hidden), _parts(new, hidden)
    spots = [spot for name, text in (*before.items(), *after.items()) for spot in plain_spots(text, name)]
    values = (value for spot in spots for secret in secrets_at(spot) for value in printed_parts(secret))
    mask = Mask(filter(is_inert, values))
    parts = [
        PartDiff(name, [line[:1] + mask(line[1:]) for line in lines])
        for name, lines in diff_texts(before, after)
    ]
    return parts + [PartDiff(name, [" (not shown, since git ignores it)"]) for name in hidden]


def _parts(files: Mapping[str, bytes], hidden: Sequence[str]) -> dict[str, str]:
    parts = {}
    for name, content in files.items():
        if name in hidden:
            continue
        text = as_text(lf(content))
        if text is None:
            parts[name] = f"{len(content):,} bytes that are not text, SHA-256 {sha256(content).hexdigest()}\n"
        elif name in (TOOL_FILE, SERVER_FILE):
            parts |= _metadata_parts(text)
        else:
            parts[name] = text
    return parts


def _metadata_parts(text: str) -> dict[str, str]:
    """Keys in one order, so that only changes show. A file in conflict is shown as it is."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(text), dict):
            fields = without_secrets(data)
            inline = {"inline code": fields.pop("code")} if isinstance(fields.get("code"), str) else {}
            return {
                METADATA: json.dumps(fields, indent=2, sort_keys=True, ensure_ascii=False) + "\n",
                **inline,
            }
    return {METADATA: text}
