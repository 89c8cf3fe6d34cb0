"""What a writing command, `import` or `export` has done."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING

from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted, first_few
from kilnfmt.report.terminal import Paint, visible
from kilnfmt.report.text.changes import diff_lines
from kilnfmt.report.text.findings import findings_text, summary

if TYPE_CHECKING:
    from kilnfmt.convert.exporting import Exported
    from kilnfmt.jobs.migrate.importing import Import
    from kilnfmt.jobs.run.pin import Pin
    from kilnfmt.jobs.stubs import Written
    from kilnfmt.jobs.write.outcome import Outcome


def outcome_text(outcome: Outcome, done: str, idle: str = "", *, mentions_approval: bool = True) -> str:
    """`done` or `idle` heads the text, as something or nothing was changed."""
    paint, root = Paint(), outcome.folder.anchor
    lines = [visible(done if outcome.changed else idle)]
    lines += [visible(f"  {Paths(root)(str(path.resolve()))}") for path in outcome.changed]
    lines += diff_lines(outcome.diff, paint)
    lines += map(paint.note, outcome.notes)
    if findings := outcome.findings:
        lines += ["", findings_text(findings, paint), ""]
    if outcome.verdicts:
        lines.append(summary(findings))
    if mentions_approval and not outcome.is_approved:
        lines.append(unapproved_text(outcome))
    return "\n".join(lines)


def unapproved_text(outcome: Outcome) -> str:
    tool = shlex.quote(outcome.id or outcome.function_name or outcome.name)
    return visible(f"It is not approved. Read and approve it with `kilnfmt trust {tool}`.")


def written_text(written: Written, paint: Paint, *, as_notes: bool = True) -> str:
    lines = _wrote(written.changed, paint)
    return "\n".join([*lines, *map(paint.note if as_notes else visible, written.notes)])


def pinned_text(pin: Pin, paint: Paint) -> str:
    path, tools = _from_here(pin.path), counted(len(pin.tools), "tool")
    if pin.is_written:
        verdict = f"Pinned {tools} of {pin.server} in {path}."
    elif pin.diff:
        verdict = f"{pin.server} differs from {path}. If the change is sound, pin it again without --check."
    else:
        verdict = f"{pin.server} is as pinned, with {tools}."
    return "\n".join([*diff_lines(pin.diff, paint), visible(verdict), *map(paint.note, pin.notes)])


def imported_text(outcome: Import, paint: Paint) -> str:
    lines = []
    for tool, origin, replaced, notes in outcome.imported:
        place = _from_here(str(tool.folder))
        verb = paint("replaced" if replaced else "imported", "green")
        lines += [
            f"{verb}  {visible(f'{tool.tool_function_name}  {origin} -> {place}')}",
            *_notes(notes, paint),
        ]
    if left := list(dict.fromkeys(f"{artifact.name} ({artifact.path})" for artifact in outcome.left)):
        lines.append(visible(f"Left behind, as they are no tools: {first_few(left)}"))
    lines.append(f"Imported {counted(len(outcome.imported), 'tool')}. Read and approve with `kilnfmt trust`.")
    return "\n".join(lines)


def exported_text(exported: Exported, paint: Paint) -> str:
    return "\n".join([*_wrote(exported.paths, paint), *_notes(exported.notes, paint)])


def _wrote(paths: Iterable[str | os.PathLike[str]], paint: Paint) -> list[str]:
    return [f"{paint('wrote', 'green')}  {visible(_from_here(path))}" for path in paths]


def _notes(notes: Iterable[str], paint: Paint) -> list[str]:
    return [f"  {paint.note(note)}" for note in notes]


def _from_here(path: str | os.PathLike[str]) -> str:
    folder, name = os.path.split(path)
    return Paths(folder)(name)
