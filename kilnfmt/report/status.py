"""The trust states of artifacts, as text and as JSON."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted
from kilnfmt.formats.registry import label_of
from kilnfmt.report.terminal import Paint, display_width, visible
from kilnfmt.trust.status import Entry, Status

Listing = Sequence[tuple[Status, Sequence[Entry]]]
"""For each project, the entries to report."""

STATE_COLOURS = {"trusted": "green", "new": "yellow", "changed": "red", "removed": "dim"}


def entry_json(status: Status, entry: Entry, paths: Paths) -> dict[str, Any]:
    artifact = entry.artifact
    return {
        "kind": artifact.kind,
        "id": artifact.id,
        "name": artifact.name,
        "function_name": artifact.function_name,
        "path": paths(artifact.path),
        "digest": entry.digest,
        "state": entry.state,
        "reaches_untrusted": [paths(other.path) for other in status.reaches_untrusted(artifact)],
        "archived": artifact.archived,
        "problems": [f"{paths(problem.path)}: {problem.message}" for problem in artifact.problems],
    }


def status_json(listing: Listing) -> str:
    artifacts = []
    for status, entries in listing:
        paths = Paths(status.project.tree.root)
        artifacts += [entry_json(status, entry, paths) for entry in entries]
    return json.dumps({"version": 1, "artifacts": artifacts})


def status_text(listing: Listing, paint: Paint) -> str:
    """Lists only what needs attention."""
    rows: list[Sequence[str]] = []
    notes: dict[int, list[str]] = {}
    for status, entries in listing:
        paths = Paths(status.project.tree.root)
        for entry in entries:
            artifact = entry.artifact
            reached = status.reaches_untrusted(artifact) if entry.state == "trusted" else []
            if entry.state == "trusted" and not reached:
                continue
            notes[len(rows)] = [f"{paths(p.path)}: {p.message}" for p in artifact.problems]
            if reached:
                more = f" and {len(reached) - 3} more" if len(reached) > 3 else ""
                notes[len(rows)] = [f"reaches unapproved {', '.join(a.name for a in reached[:3])}{more}"]
            rows.append((entry.state, artifact.name, label_of(artifact.kind), paths(artifact.path)))
    lines = []
    for index, line in enumerate(table(rows, paint)):
        lines += [line, *(f"{'':9}{visible(note)}" for note in notes[index])]
    states = Counter(entry.state for _, entries in listing for entry in entries)
    present, pending = states.total() - states["removed"], states["new"] + states["changed"]
    if pending:
        lines.append(f"Not approved: {pending:,} of {present:,}. Read and approve with `kilnfmt trust`.")
    else:
        lines.append(f"Everything is approved ({counted(present, 'item')}).")
    return "\n".join(lines)


def list_text(listing: Listing, paint: Paint) -> str:
    rows = [
        (
            entry.state,
            label_of(entry.artifact.kind),
            entry.artifact.id or "-",
            entry.artifact.function_name or "-",
            entry.artifact.name + (" (archived)" if entry.artifact.archived else ""),
        )
        for _, entries in listing
        for entry in entries
    ]
    return "\n".join(table([("STATE", "KIND", "ID", "FUNCTION", "NAME"), *rows], paint))


def table(rows: Sequence[Sequence[str]], paint: Paint) -> list[str]:
    """Aligned lines of safe text. A first cell that is a state gets its colour."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [min(max(map(display_width, column)), 40) for column in zip(*cells, strict=True)]
    lines = []
    for state, *rest in cells:
        colours = [STATE_COLOURS[state]] if state in STATE_COLOURS else []
        padded = (
            cell + " " * (width - display_width(cell)) for cell, width in zip(rest, widths[1:], strict=True)
        )
        lines.append("  ".join([paint(state.ljust(max(widths[0], 7)), *colours), *padded]).rstrip())
    return lines
