"""Changes to what can run, as whoever must approve them reads them: for `diff`, and quoted by other jobs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kilnfmt.core.command_line import LAUNCHER, launched
from kilnfmt.core.wording import counted, first_few
from kilnfmt.formats.registry import label_of
from kilnfmt.report.status import revoked_note, stray_note, tool_notes
from kilnfmt.report.terminal import STATE_COLOURS, Paint, table, visible, visible_code
from kilnfmt.review.capabilities import Capability
from kilnfmt.review.facts import CONFLICT, HOST, PROGRAM
from kilnfmt.review.gains import Change
from kilnfmt.review.reach import gain_in
from kilnfmt.review.risk import risk_of
from kilnfmt.trust.diff import METADATA, PartDiff, diff_artifact
from kilnfmt.trust.status import Item

LAYOUT_ONLY = "only comments and layout"
_SUMMARY_ROWS = 10
_GAINS = 12
_NEW_FACTS = 30


def changes_text(changes: Sequence[Change], paint: Paint) -> str:
    return "\n\n".join(change_text(change, paint) for change in changes)


def gains_note(gains: Sequence[str]) -> str:
    return f"gains: {first_few(gains, _GAINS)}"


def gist(change: Change) -> str:
    """What matters most about a change, for one line of a list."""
    notes = []
    if change.revoked:
        notes.append(revoked_note(change))
    if change.is_layout_only:
        notes.append(LAYOUT_ONLY)
    if CONFLICT in change.kinds:
        notes.append("an unresolved merge conflict")
    notes += _gains_and_risk(change)
    if change.launches:
        notes.append(change.launches)
    if change.predecessor:
        notes.append(f"compared with {change.predecessor.name} ({change.replaces})")
    return "; ".join(notes)


def _gains_and_risk(change: Change) -> list[str]:
    """The line may be cut short, so the gravest comes first, and nothing is said twice."""
    gains = _gains_for_gist(change)
    facts = _facts_behind(gains, change)
    grave, others = _grave_and_other_gains(gains, facts, change)
    notes = [gains_note(others or grave)] if others or grave else []
    if change.risk != "high" or change.is_layout_only or (change.launches and not notes):
        return notes
    if grave and others:
        return [f"high risk: {first_few(grave, _GAINS)}", *notes]
    # Kinds alone are too short to push anything off the line.
    return ["high risk", *notes] if facts else [*notes, "high risk"]


def _gains_for_gist(change: Change) -> Sequence[str]:
    """For a new server, the command that it runs says it all."""
    if change.artifact.problems or (change.launches and change.state == "new"):
        return ()
    return [gain for gain in change.gains if gain != CONFLICT]


def _facts_behind(gains: Sequence[str], change: Change) -> dict[str | None, Capability]:
    """The new facts by their wording as gains, unless only kinds of capability were gained."""
    if set(gains) <= set(change.kinds):
        return {}
    return {gain_in(fact): fact for fact in change.new_facts}


def _grave_and_other_gains(
    gains: Sequence[str], facts: dict[str | None, Capability], change: Change
) -> tuple[list[str], list[str]]:
    """A host or a program is left out if the server's command, which names it, is shown too."""
    grave = []
    others = []
    for gain in gains:
        fact = facts.get(gain)
        if fact and risk_of([fact]) == "high":
            grave.append(gain)
        elif not (fact and change.launches and fact.kind in (HOST, PROGRAM)):
            others.append(gain)
    return grave, others


def summary_text(changes: Sequence[Change], paint: Paint) -> str:
    """What there is to read, before any of it is shown."""
    rows = table([(c.state, c.name, label_of(c.kind), gist(c)) for c in changes[:_SUMMARY_ROWS]], paint)
    if len(changes) > _SUMMARY_ROWS:
        rows.append(f"and {len(changes) - _SUMMARY_ROWS:,} more")
    return "\n".join([paint(_summary_headline(changes), "bold"), *(f"  {row}" for row in rows)])


def _summary_headline(changes: Sequence[Change]) -> str:
    counts = {
        "of high risk": sum(c.risk == "high" and not c.is_layout_only for c in changes),
        "with gains": sum(bool(c.gains) for c in changes),
        f"with {LAYOUT_ONLY} changed": sum(c.is_layout_only for c in changes),
    }
    kinds = "".join(f", {count:,} {words}" for words, count in counts.items() if count)
    lines = sum(part.added + part.removed for change in changes for part in change.diff)
    size = f"{counted(len(changes), 'item')} to read ({counted(lines, 'line')})"
    return f"{size}{kinds}. The riskiest come first."


def refusal_text(change: Change) -> str:
    if change.problems:
        return visible(f"{change.name} cannot be approved until it can be read.")
    return visible(f"{change.name} cannot be approved in this version, which was {revoked_note(change)}.")


def change_text(change: Change, paint: Paint, *, whole: bool = False) -> str:
    """With `whole`, the lines that have not changed are shown too."""
    artifact = change.artifact
    state = paint(change.state, "bold", STATE_COLOURS[change.state])
    heading = f"{state}  {paint(visible(artifact.name), 'bold')}  {label_of(artifact.kind)}"
    if change.risk == "high":
        heading += f"  {paint('high risk', 'bold', 'red')}"
    lines = [heading, f"  digest {change.digest}", *_remark_lines(change, paint)]
    if change.gains:
        lines += _gain_lines(change, paint)
    if change.state == "changed" and change.approved_version is None:
        lines.append("  the approved text is missing from the store, so all of this version is shown")
    elif change.state == "new" and change.record and change.status.approvals.standing(change.record.key):
        lines.append("  your signature covers every line, so all that you have not read yourself is shown")
    diff = diff_artifact(change.approved_version, artifact, whole=True) if whole else change.diff
    return "\n".join(lines + diff_lines(diff, paint, change))


def _remark_lines(change: Change, paint: Paint) -> Iterator[str]:
    for phrase in change.misleads:
        yield paint(f"  it {phrase}", "red")
    if change.revoked:
        yield paint(visible(f"  this version was {revoked_note(change)}"), "bold", "red")
    if original := change.predecessor:
        note = f"  a copy of {original.name} ({original.id}), compared with the approved version of that"
        yield paint(visible(note), "bold")
    if change.is_layout_only:
        yield paint(f"  {LAYOUT_ONLY} have changed", "green")
    for problem in change.problems:
        yield visible(f"  cannot be read: {problem}")
    if change.is_stray:
        yield visible(f"  {stray_note(change)}")
    yield from (visible(f"  {note}") for note in tool_notes(change))
    if launch := change.launches:
        yield visible(f"  {launch}")
    if launched(change.artifact.behaviour.get("properties")):
        yield f"  {LAUNCHER} is unaltered from `kilnfmt new --server`: it only finds the project's folder"


def _gain_lines(change: Change, paint: Paint) -> Iterator[str]:
    """The gains, and then where each comes from."""
    yield paint(visible(f"  {gains_note(change.gains)}"), "bold", "yellow")
    kinds = [change.place_of(kind) for kind in change.gains if kind in change.kinds]
    for place in (*kinds, *change.new_facts[:_NEW_FACTS]):
        what = f"{place.kind}: {place.detail}" if place in kinds else gain_in(place)
        via = f", through {' > '.join(place.via)}" if place.via else ""
        yield visible(f"    {what}{via} ({change.status.paths(place.path)}:{place.line})")
    if len(change.new_facts) > _NEW_FACTS:
        yield f"    and {len(change.new_facts) - _NEW_FACTS:,} more"


def diff_lines(parts: Sequence[PartDiff], paint: Paint, item: Item | None = None) -> list[str]:
    """With the `item` that they are of, each part is headed by its path."""
    headings = _part_headings(item) if item else {}
    lines = []
    for part in parts:
        lines.append(paint(visible(f"=== {headings.get(part.name, part.name)}"), "bold"))
        lines += [paint.diff(visible_code(line)) for line in part.lines]
    return lines


def _part_headings(item: Item) -> dict[str, str]:
    headings = {}
    for source in item.artifact.sources:
        path = item.status.paths(source.path)
        headings[source.name] = f"{path} (inline {source.name})" if source.pointer else path
    headings[METADATA] = f"{item.path} (metadata)" if item.path in headings.values() else item.path
    return headings
