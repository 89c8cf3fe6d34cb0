"""A change to an artifact, as the person who must approve it reads it."""

from collections.abc import Sequence

from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import Paths
from kilnfmt.formats.registry import label_of
from kilnfmt.report.status import STATE_COLOURS
from kilnfmt.report.terminal import Paint, visible, visible_code
from kilnfmt.review.capabilities import nearest
from kilnfmt.review.gains import gains, launches
from kilnfmt.trust.diff import METADATA, PartDiff, diff_entry
from kilnfmt.trust.status import Entry, Status

_LINE_COLOURS = {"+": ("green",), "-": ("red",), "@": ("cyan",)}


def change_text(status: Status, entry: Entry, paint: Paint) -> str:
    artifact, paths = entry.artifact, Paths(status.project.tree.root)
    state = paint(entry.state, "bold", STATE_COLOURS[entry.state])
    lines = [f"{state}  {paint(visible(artifact.name), 'bold')}  {label_of(artifact.kind)}"]
    lines.append(f"  digest {entry.digest}")
    lines += [visible(f"  cannot be read: {paths(p.path)}: {p.message}") for p in artifact.problems]
    if launch := launches(artifact):
        lines.append(visible(f"  {launch}"))
    if gained := gains(status, entry):
        lines.append(paint(f"  gains: {', '.join(gained)}", "bold", "yellow"))
        for capability in nearest(status.project, artifact, gained):
            via = f", through {' > '.join(capability.via)}" if capability.via else ""
            place = f"{paths(capability.path)}:{capability.line}"
            lines.append(visible(f"    {capability.kind}: {capability.detail}{via} ({place})"))
    if entry.record and status.approved_version(entry) is None:
        lines.append("  the approved text is missing from the store, so all of this version is shown")
    return "\n".join(lines + diff_lines(artifact, diff_entry(status, entry), paths, paint))


def diff_lines(artifact: Artifact, parts: Sequence[PartDiff], paths: Paths, paint: Paint) -> list[str]:
    places = {
        source.name: paths(source.path) + (f" (inline {source.name})" if source.pointer else "")
        for source in artifact.sources
    }
    places[METADATA] = paths(artifact.path)
    lines = []
    for part in parts:
        lines.append(paint(visible(f"=== {places.get(part.name, part.name)}"), "bold"))
        lines += [paint(visible_code(line), *_LINE_COLOURS.get(line[:1], ())) for line in part.lines]
    return lines
