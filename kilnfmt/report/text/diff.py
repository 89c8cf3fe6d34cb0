"""Changes to what can run, as whoever must approve them reads them: for `diff`, and quoted by other jobs."""

from __future__ import annotations

from collections.abc import Sequence

from kilnfmt.core.wording import counted, first_few
from kilnfmt.formats.registry import label_of
from kilnfmt.report.status import revoked_note, stray_note
from kilnfmt.report.terminal import STATE_COLOURS, Paint, table, visible, visible_code
from kilnfmt.review.facts import HOST, PROGRAM
from kilnfmt.review.gains import Change
from kilnfmt.review.naming import gain_in
from kilnfmt.review.steps import FlowStep
from kilnfmt.trust.diff import METADATA, PartDiff, diff_artifact
from kilnfmt.trust.status import Item

LAYOUT_ONLY = "only comments and layout"
_SUMMARY_ROWS = 10
_GAINS, _NEW_FACTS = 12, 30


def changes_text(changes: Sequence[Change], paint: Paint) -> str:
    return "\n\n".join(change_text(change, paint) for change in changes)


def gains_note(gains: Sequence[str]) -> str:
    return f"gains: {first_few(gains, _GAINS)}"


def step_line(step: FlowStep, paint: Paint) -> str:
    return f"{paint(f'{step.code_line:6} |', 'dim')} {visible(step.code)}"


def gist(change: Change) -> str:
    """What matters most about a change, for one line of a list."""
    notes = [revoked_note(change)] * change.revoked + [LAYOUT_ONLY] * change.is_layout_only
    notes += _gains_and_risk(change) + ([change.launches] if change.launches else [])
    if change.predecessor:
        notes.append(f"compared with {change.predecessor.name} ({change.replaces})")
    return "; ".join(notes)


def _gains_and_risk(change: Change) -> list[str]:
    """The line may be cut short, so the gravest comes first, and nothing is said twice."""
    gains = () if change.artifact.problems or (change.launches and change.state == "new") else change.gains
    facts = {gain_in(fact): fact for fact in change.new_facts} if set(gains) - set(change.kinds) else {}
    grave = [gain for gain in gains if gain in facts and (flow := facts[gain].flow) and flow.is_grave]
    said = {*grave, *(g for g, fact in facts.items() if change.launches and fact.kind in (HOST, PROGRAM))}
    others = [gain for gain in gains if gain not in said]
    gained = [gains_note(others or grave)] if others or grave else []
    if change.risk != "high" or change.is_layout_only or (change.launches and not gained):
        return gained
    risk = f"high risk: {first_few(grave, _GAINS)}" if grave and others else "high risk"
    # Kinds alone are too short to push anything off the line.
    return [risk, *gained] if facts else [*gained, risk]


def summary_text(changes: Sequence[Change], paint: Paint) -> str:
    """What there is to read, before any of it is shown."""
    counts = {
        "of high risk": sum(c.risk == "high" and not c.is_layout_only for c in changes),
        "with gains": sum(bool(c.gains) for c in changes),
        f"with {LAYOUT_ONLY} changed": sum(c.is_layout_only for c in changes),
    }
    kinds = "".join(f", {count:,} {words}" for words, count in counts.items() if count)
    lines = sum(part.added + part.removed for change in changes for part in change.diff)
    head = (
        f"{counted(len(changes), 'item')} to read ({counted(lines, 'line')}){kinds}. The riskiest come first."
    )
    rows = table([(c.state, c.name, label_of(c.kind), gist(c)) for c in changes[:_SUMMARY_ROWS]], paint)
    rows += [f"and {len(changes) - _SUMMARY_ROWS:,} more"] * (len(changes) > _SUMMARY_ROWS)
    return "\n".join([paint(head, "bold"), *(f"  {row}" for row in rows)])


def refusal_text(change: Change) -> str:
    reason = (
        "until it can be read" if change.problems else f"in this version, which was {revoked_note(change)}"
    )
    return visible(f"{change.name} cannot be approved {reason}.")


def change_text(change: Change, paint: Paint, *, whole: bool = False) -> str:
    """With `whole`, the lines that have not changed are shown too."""
    artifact, paths = change.artifact, change.status.paths
    state = paint(change.state, "bold", STATE_COLOURS[change.state])
    lines = [f"{state}  {paint(visible(artifact.name), 'bold')}  {label_of(artifact.kind)}"]
    if change.risk == "high":
        lines[0] += f"  {paint('high risk', 'bold', 'red')}"
    lines.append(f"  digest {change.digest}")
    lines += [paint(f"  it {phrase}", "red") for phrase in change.misleads]
    if change.revoked:
        lines.append(paint(visible(f"  this version was {revoked_note(change)}"), "bold", "red"))
    if original := change.predecessor:
        note = f"  a copy of {original.name} ({original.id}), compared with the approved version of that"
        lines.append(paint(visible(note), "bold"))
    if change.is_layout_only:
        lines.append(paint(f"  {LAYOUT_ONLY} have changed", "green"))
    lines += [visible(f"  cannot be read: {problem}") for problem in change.problems]
    if change.is_stray:
        lines.append(visible(f"  {stray_note(change)}"))
    if launch := change.launches:
        lines.append(visible(f"  {launch}"))
    if gained := change.gains:
        lines.append(paint(visible(f"  {gains_note(gained)}"), "bold", "yellow"))
        places = [change.place_of(kind) for kind in gained if kind in change.kinds]
        for place in (*places, *change.new_facts[:_NEW_FACTS]):
            what = f"{place.kind}: {place.detail}" if place in places else gain_in(place)
            via = f", through {' > '.join(place.via)}" if place.via else ""
            lines.append(visible(f"    {what}{via} ({paths(place.path)}:{place.line})"))
        lines += [f"    and {len(change.new_facts) - _NEW_FACTS:,} more"] * (
            len(change.new_facts) > _NEW_FACTS
        )
    if change.state == "changed" and change.approved_version is None:
        lines.append("  the approved text is missing from the store, so all of this version is shown")
    diff = diff_artifact(change.approved_version, artifact, whole=True) if whole else change.diff
    return "\n".join(lines + diff_lines(diff, paint, change))


def diff_lines(parts: Sequence[PartDiff], paint: Paint, item: Item | None = None) -> list[str]:
    """With the `item` that they are of, each part is headed by its path."""
    places = {}
    if item:
        places = {
            s.name: item.status.paths(s.path) + f" (inline {s.name})" * bool(s.pointer)
            for s in item.artifact.sources
        }
        places[METADATA] = item.path + " (metadata)" * (item.path in places.values())
    lines = []
    for part in parts:
        lines.append(paint(visible(f"=== {places.get(part.name, part.name)}"), "bold"))
        lines += [paint.diff(visible_code(line)) for line in part.lines]
    return lines
