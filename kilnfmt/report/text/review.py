"""A review as text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from kilnfmt.core.finding import Findings, Verdict
from kilnfmt.core.paths import Paths
from kilnfmt.report.review import (
    ability,
    config_kind,
    facts,
    headline,
    kind_and_state,
    kinds_of,
    not_read_title,
    place_of,
    prompt_note,
    remarks,
    riskiest,
    sections,
    step_places,
    summary_of,
    tool_name,
    tool_note,
)
from kilnfmt.report.status import not_read_line
from kilnfmt.report.terminal import Paint, visible, visible_code
from kilnfmt.report.text.check import findings_text
from kilnfmt.report.text.diff import diff_lines, gains_note
from kilnfmt.review.changes import ChangedPrompt
from kilnfmt.review.grants import Grant
from kilnfmt.review.model import FROM_ROOT, Review, ReviewedItem

_MOST_NOT_READ = 100
_RISK_COLOURS = {"high": "red", "medium": "yellow", "low": "green"}


def review_text(review: Review, paint: Paint) -> str:
    since = "" if review.base is None else f" since {review.base}"
    blocks = [f"{paint(visible(f'Review of {review.source}{since}'), 'bold')}\n{headline(review)}"]
    blocks += [paint.problem("warning", warning) for warning in review.warnings]
    blocks += grant_blocks(review.grants, review.prompts, paint, FROM_ROOT)
    for title, items in sections(review).items():
        if title:
            blocks.append(paint(title, "bold"))
        blocks += [_item_text(item, paint) for item in items]
    if review.elsewhere:
        blocks += [
            paint("In other files", "bold"),
            findings_text(Findings(review.elsewhere, FROM_ROOT), paint),
        ]
    ending = review.caveat.replace(": ", ":\n")
    if any(item.needs_approval for item in review.artifacts):
        ending += " In a checkout, `kilnfmt trust --digest DIGEST` approves just what is shown here."
    blocks.append(ending)
    if review.not_read:
        blocks.append(_not_read_text(review, paint))
    return "\n\n".join(blocks)


def _not_read_text(review: Review, paint: Paint) -> str:
    if review.base is None:
        return paint(visible(not_read_line(review.not_read)), "bold")
    lines = [paint(f"{not_read_title(review)}:", "bold")]
    for file in review.not_read[:_MOST_NOT_READ]:
        lines.append(f"  {visible(file.path)}  {paint(file.reason, 'dim')}")
    if (left_out := len(review.not_read) - _MOST_NOT_READ) > 0:
        lines.append(f"  {left_out:,} more, which JSON and HTML list")
    return "\n".join(lines)


def _item_text(item: ReviewedItem, paint: Paint) -> str:
    artifact = item.artifact
    path = paint(visible(place_of(item)), "dim")
    if item.state == "removed":
        lines = rated_lines("", artifact.name, kind_and_state(item), [path], paint)
    else:
        notes = [paint(visible(summary_of(item)), "bold"), path, *_item_notes(item, paint)]
        risk = item.risk if item.shown_with is None else " "
        lines = rated_lines(risk, artifact.name, kind_and_state(item), notes, paint)
    if item.findings:
        verdict = Verdict(item.status.project, artifact, list(item.findings))
        lines += ["", findings_text(Findings([verdict], FROM_ROOT), paint)]
    if item.diff and item.state != "removed":
        lines += ["", *diff_lines(item.diff, paint, item)]
    return "\n".join(lines)


def _item_notes(item: ReviewedItem, paint: Paint) -> Iterator[str]:
    # A part of a file is approved by the digest of that, which is shown with all its lines.
    if not item.hidden and not item.artifact.within:
        yield paint(f"digest {item.digest}", "dim")
    for note in remarks(item):
        yield paint(visible(note), "bold")
    for phrase in item.misleads:
        yield paint(f"it {phrase}", "red")
    if item.gains:
        yield paint(visible(gains_note(item.gains)), "bold", "yellow")
    for fact in facts(item):
        via = f"through {' > '.join(fact.via)}: " if fact.via else ""
        place = "  " + paint(visible(f"({fact.place})"), "dim") if fact.place else ""
        yield f"{paint(fact.label.ljust(15), 'cyan')}  {visible(via + fact.text)}{place}"
        places = step_places(fact.steps)
        width = max([21, *map(len, places)])
        for step, place in zip(fact.steps, places, strict=True):
            yield f"{paint(visible(f'{place:>{width}} |'), 'dim')} {visible(step.code)}"


def rated_lines(risk: str, name: str, what: str, notes: Iterable[str], paint: Paint) -> list[str]:
    """A heading that leads with the risk, and the painted `notes` under the name."""
    mark = paint((risk or "-").ljust(6), "bold", _RISK_COLOURS.get(risk, "dim"))
    return [f"{mark}  {paint(visible(name), 'bold')}  {what}", *(f"{'':8}{note}" for note in notes)]


def grant_blocks(
    grants: Sequence[Grant], prompts: Sequence[ChangedPrompt], paint: Paint, paths: Paths
) -> list[str]:
    """A block for each tool and each prompt that a task has been given."""
    blocks = [_grant_text(grant, paint, paths) for grant in riskiest(grants)]
    return blocks + [_prompt_text(prompt, paint, paths) for prompt in prompts]


def _grant_text(grant: Grant, paint: Paint, paths: Paths) -> str:
    kinds = ", ".join(kinds_of(grant))
    can = visible(ability(grant))
    given = f"newly given to the task {grant.task}, by its {config_kind(grant.config)} {grant.run_config}"
    notes = [
        paint(visible(given), "bold", "yellow"),
        paint(visible(f"{paths(grant.path)}:{grant.line}"), "dim"),
        *(paint(f"it {phrase}", "red") for phrase in grant.misleads),
        f"{paint(kinds, 'cyan')}  {can}" if kinds else can,
    ]
    return "\n".join(rated_lines(grant.risk, tool_name(grant), tool_note(grant), notes, paint))


def _prompt_text(prompt: ChangedPrompt, paint: Paint, paths: Paths) -> str:
    return "\n".join(
        [
            f"{paint(prompt.state.ljust(7), 'bold')} {paint(visible(prompt.label), 'bold')}",
            f"{'':8}{paint(visible(prompt_note(prompt)), 'bold', 'yellow')}",
            f"{'':8}{paint(visible(f'{paths(prompt.path)}:{prompt.line}'), 'dim')}",
            *(paint.diff(visible_code(line)) for line in prompt.diff),
        ]
    )
