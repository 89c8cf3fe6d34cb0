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
from kilnfmt.jobs.migrate.plan.copies import Copy, written_files
from kilnfmt.jobs.migrate.plan.renames import Rewrite
from kilnfmt.jobs.migrate.record import as_text, with_lf
from kilnfmt.jobs.migrate.results import Migration, Step
from kilnfmt.jobs.migrate.source import without_secrets
from kilnfmt.review.reach import Reach
from kilnfmt.trees.base import join
from kilnfmt.trees.ignored import ignored_in_folder
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.diff import METADATA, PartDiff, diff_texts


class _Gains:
    """What an item can do after the update that it could not before."""

    def __init__(self, before: Project, after: Project) -> None:
        self._before = before
        self._after = after
        self._then = Reach(before)
        self._now = Reach(after)

    def of(self, step: Step) -> Iterator[str]:
        """Its tests run too, so theirs count."""
        for kind in (step.kind, TESTS_KINDS.get(step.kind)):
            key = f"{kind}:{step.id}"
            readable = [old for old in self._before.with_key(key) if not old.problems]
            for artifact in self._after.with_key(key):
                yield from self._now.gained(artifact, self._then, readable[0] if readable else None)


def with_preview(
    migration: Migration, copies: Sequence[Copy], rewrites: Sequence[Rewrite], dest: Project
) -> Migration:
    written = written_files(copies)
    paths = [join(rewrite.artifact.folder or "", name) for rewrite in rewrites for name in rewrite.files]
    ignored = ignored_in_folder(dest.location or "", [*written, *paths])
    files = written | _their_side_of_conflicts(copies)
    after = read_kiln(OverlayTree(dest.tree, files)) if files else dest
    gains = _Gains(dest, after)
    steps = [_previewed(copy, gains, ignored) for copy in copies]
    rewritten = [part for rewrite in rewrites for part in _rewrite_diff(rewrite, ignored)]
    return migration._replace(steps=steps, rewritten=rewritten)


def _their_side_of_conflicts(copies: Sequence[Copy]) -> dict[str, bytes]:
    """A file in conflict does not parse, but what it could gain shows in the source's side of it."""
    files = {}
    for copy in copies:
        for name in copy.conflicts:
            if name in copy.step.files and name in copy.sent:
                files[join(copy.step.folder, name)] = copy.sent[name]
    return files


def _previewed(copy: Copy, gains: _Gains, ignored: set[str]) -> Step:
    step = copy.step
    if step.files:
        step = step._replace(gains=tuple(dict.fromkeys(gains.of(step))))
    if step.action == "update":
        old = {name: copy.old[name] for name in (*step.files, *copy.removed) if name in copy.old}
        step = step._replace(diff=_diff(step.folder, old, step.files, ignored))
    return step


def _rewrite_diff(rewrite: Rewrite, ignored: set[str]) -> Iterator[PartDiff]:
    """Each part is named by its path in the project."""
    folder = rewrite.artifact.folder or ""
    for part in _diff(folder, rewrite.old, rewrite.files, ignored):
        path = rewrite.artifact.path if part.name == METADATA else join(folder, part.name)
        yield PartDiff(path, part.lines)


def _diff(
    folder: str, old: Mapping[str, bytes], new: Mapping[str, bytes], ignored: set[str]
) -> list[PartDiff]:
    """It approves nothing and may end up in a log, so secrets are left out of it."""
    hidden = [name for name in new if join(folder, name) in ignored]
    before = _parts(old, hidden)
    after = _parts(new, hidden)
    mask = _mask_for([*before.items(), *after.items()])
    parts = []
    for name, lines in diff_texts(before, after):
        parts.append(PartDiff(name, [line[:1] + mask(line[1:]) for line in lines]))
    return parts + [PartDiff(name, [" (not shown, since git ignores it)"]) for name in hidden]


def _mask_for(parts: Sequence[tuple[str, str]]) -> Mask:
    """Hides the secrets in these texts, each of which comes after its name."""
    values: list[str] = []
    for name, text in parts:
        for spot in plain_spots(text, name):
            for secret in secrets_at(spot):
                values += printed_parts(secret)
    return Mask(filter(is_inert, values))


def _parts(files: Mapping[str, bytes], hidden: Sequence[str]) -> dict[str, str]:
    parts = {}
    for name, content in files.items():
        if name in hidden:
            continue
        text = as_text(with_lf(content))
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
            inline = {}
            if isinstance(fields.get("code"), str):
                inline["inline code"] = fields.pop("code")
            shown = json.dumps(fields, indent=2, sort_keys=True, ensure_ascii=False)
            return {METADATA: f"{shown}\n", **inline}
    return {METADATA: text}
