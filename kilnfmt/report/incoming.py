"""What a pull would change in anything that runs."""

from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted
from kilnfmt.formats.registry import label_of
from kilnfmt.report.diff import change_text
from kilnfmt.report.status import table
from kilnfmt.report.terminal import Paint, visible
from kilnfmt.sync.pull import Incoming


def incoming_text(incoming: Incoming, paint: Paint) -> str:
    fetched = incoming.fetched
    source, paths = visible(f"{fetched.upstream} at {fetched.commit[:12]}"), Paths(fetched.root)
    total = len(incoming.changes) + len(incoming.removed)
    if not total:
        return f"{source} changes no tool, judge, test or server."
    blocks = [paint(f"{source} brings {counted(total, 'change')} to what can run.", "bold")]
    blocks += [change_text(*change, paint) for change in incoming.changes if change.entry.needs_approval]
    rows = [
        ("trusted", entry.artifact.name, label_of(entry.artifact.kind), "becomes a version approved before")
        for _, entry in incoming.changes
        if not entry.needs_approval
    ]
    rows += [("removed", gone.name, label_of(gone.kind), paths(gone.path)) for _, gone in incoming.removed]
    return "\n\n".join([*blocks, *(["\n".join(table(rows, paint))] if rows else [])]) + "\n"
