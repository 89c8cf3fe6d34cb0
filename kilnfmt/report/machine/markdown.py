"""A review as a pull request comment."""

import re
from collections.abc import Sequence

from kilnfmt.core.finding import Finding
from kilnfmt.core.wording import counted, fenced
from kilnfmt.report.review import (
    NOTHING_FOUND,
    ability,
    callers,
    config_kind,
    facts,
    headline,
    kind_and_state,
    kind_of,
    kinds_of,
    not_read_title,
    prompt_note,
    remarks,
    riskiest,
    step_places,
    tool_name,
    tool_note,
)
from kilnfmt.report.status import with_archived
from kilnfmt.report.terminal import visible, visible_code
from kilnfmt.review.changes import ChangedPrompt
from kilnfmt.review.grants import Grant
from kilnfmt.review.model import Review, ReviewedItem

# GitHub refuses a comment of more than 65,536 characters.
COMMENT_BYTES = 60_000
# So that one item with thousands of findings or lines cannot push all the others out.
_ITEM_BYTES = 12_000
_CELL_CHARACTERS = 300

_MARKER = "<!-- kilnfmt review -->"
_RISK_MARKS = {
    "high": "\N{LARGE RED CIRCLE}",
    "medium": "\N{LARGE ORANGE CIRCLE}",
    "low": "\N{MEDIUM WHITE CIRCLE}",
}


def review_markdown(review: Review) -> str:
    since = "" if review.base is None else f" since {_literal(review.base)}"
    lines = [_MARKER, f"## kilnfmt review of {_literal(review.source)}{since}", "", headline(review), ""]
    lines += [f"**Warning:** {_literal(warning)}\n" for warning in review.warnings]
    if review.grants:
        lines += ["| Risk | Tool | Newly given to | By | Can do |", "|---|---|---|---|---|"]
        rows = [_grant_row(grant) for grant in riskiest(review.grants)]
        lines += [*_fitted(rows, COMMENT_BYTES // 4, "row"), ""]
    if review.artifacts:
        lines += ["| Risk | Name | Kind | State | Can do | Findings |", "|---|---|---|---|---|---|"]
        lines += [*_fitted(list(map(_row, review.artifacts)), COMMENT_BYTES // 3, "row"), ""]
    ending = ["", f"> {review.caveat}", *_not_read(review)]
    room = COMMENT_BYTES - len("\n".join([*lines, *ending]).encode())
    return "\n".join([*lines, *_fitted(_sections(review), room, "item"), *ending])


def _sections(review: Review) -> list[str]:
    sections = []
    if others := [_finding(finding) for verdict in review.elsewhere for finding in verdict.findings]:
        sections.append("\n".join(["**In other files**", "", *_fitted(others, _ITEM_BYTES, "finding"), ""]))
    if review.prompts:
        prompts = _fitted(list(map(_prompt_section, review.prompts)), _ITEM_BYTES, "prompt")
        sections.append("\n".join(["**Prompts and skills that name a tool**", "", *prompts, ""]))
    return sections + [_item_section(item) for item in review.artifacts if item.state != "removed"]


def _not_read(review: Review) -> list[str]:
    if not review.not_read:
        return []
    rows = [f"- {_literal(file.path)}, {file.reason}" for file in review.not_read]
    return ["", f"**{not_read_title(review)}:**", "", *_fitted(rows, _ITEM_BYTES // 3, "file")]


def _literal(text: str) -> str:
    """Text from a project, as code: that is also what keeps GitHub from making links and mentions of it."""
    if len(text) > _CELL_CHARACTERS:
        text = f"{text[:_CELL_CHARACTERS]}..."
    text = visible(text)
    if text.strip() and not re.search(r"[`|<>\[\]\\]", text):
        return f"`{text}`"
    # A code span has no way to escape these that holds in every table and renderer.
    return f"<code>{_entities(text)}</code>"


def _row(item: ReviewedItem) -> str:
    is_removed = item.state == "removed"
    can = [f"**gains {kind}**" if kind in item.gains else kind for kind in item.kinds]
    if other_gains := [gain for gain in item.gains if gain not in item.kinds]:
        can.append(f"**gains** {_listed(other_gains, 5)}")
    can += item.misleads
    if not can and not is_removed:
        can.append(NOTHING_FOUND)
    if item.shown_with is not None:
        can = [f"no more than {_literal(item.shown_with)}"]
    cells = [
        "" if is_removed or item.shown_with is not None else f"{_RISK_MARKS[item.risk]} {item.risk}",
        _literal(item.artifact.name),
        kind_of(item),
        with_archived(item.state, item.archived),
        ", ".join(can),
        str(len(item.findings) or ""),
    ]
    return f"| {' | '.join(cells)} |"


def _item_section(item: ReviewedItem) -> str:
    artifact = item.artifact
    tag = "<details open>" if item.risk == "high" and item.shown_with is None else "<details>"
    # Markdown is not read inside a summary, so only the form that is all HTML will do.
    name = f"<code>{_entities(visible(artifact.name[:_CELL_CHARACTERS]))}</code>"
    lines = [
        f"{tag}<summary>{kind_and_state(item)}: {name}</summary>",
        "",
        *_fitted(_item_notes(item), _ITEM_BYTES // 3, "line"),
        *_fitted(list(map(_finding, item.findings)), _ITEM_BYTES // 3, "finding"),
        "",
    ]
    diff = [visible_code(line) for part in item.diff for line in (f"=== {part.name}", *part.lines)]
    shown = _fitted(diff, _ITEM_BYTES // 2, "line")
    lines += _fenced(shown)
    # An approval by digest should follow from having read the whole change.
    if shown == diff and not artifact.problems and not item.hidden and not artifact.within:
        lines += [f"Approve this version: `kilnfmt trust --digest {item.digest}`", ""]
    return "\n".join([*lines, "</details>", ""])


def _item_notes(item: ReviewedItem) -> list[str]:
    artifact = item.artifact
    notes = [f"- it {_literal(item.summary)}"] if item.summary else []
    notes.append(f"- in {_literal(artifact.folder or artifact.path)}")
    notes += [f"- {_literal(note)}" for note in remarks(item)]
    if names := callers(item):
        notes.append(f"- called by {_listed(names)}")
    if tasks := item.status.project.tasks_given(artifact):
        notes.append(f"- given to {_listed(tasks)}")
    for fact in facts(item):
        via = f" through {_listed(fact.via, joint=' → ', rest='...')}" if fact.via else ""
        at = f" at {_literal(fact.place)}" if fact.place else ""
        notes.append(f"- **{fact.label}**{via}: {_literal(fact.text)}{at}")
        for step, place in zip(fact.steps, step_places(fact.steps), strict=True):
            where = f"line {place}" if place.isdecimal() else _literal(place)
            notes.append(f"  - {where}: {_literal(step.code)}")
    return notes


def _grant_row(grant: Grant) -> str:
    place = _literal(f"{grant.path}:{grant.line}")
    can = [", ".join([*kinds_of(grant), *grant.misleads]), _literal(ability(grant))]
    cells = [
        f"{_RISK_MARKS[grant.risk]} {grant.risk}",
        f"{_literal(tool_name(grant))} {tool_note(grant)}",
        _literal(grant.task),
        f"{config_kind(grant.config)} {_literal(grant.run_config)} at {place}",
        ": ".join(filter(None, can)),
    ]
    return f"| {' | '.join(cells)} |"


def _prompt_section(prompt: ChangedPrompt) -> str:
    place = _literal(f"{prompt.path}:{prompt.line}")
    head = (
        f"{prompt.state.capitalize()}: {_literal(prompt.label)} at {place}, {_literal(prompt_note(prompt))}"
    )
    return "\n".join(
        [head, "", *_fenced(_fitted(list(map(visible_code, prompt.diff)), _ITEM_BYTES // 3, "line"))]
    )


def _fenced(diff: Sequence[str]) -> list[str]:
    return [fenced("\n".join([*diff, ""]), "diff"), ""] if diff else []


def _finding(finding: Finding) -> str:
    place = _literal(f"{finding.path}:{finding.line}")
    return f"- **{finding.severity}** {_literal(finding.rule)} at {place}: {_literal(finding.message)}"


def _listed(names: Sequence[str], most: int = 10, joint: str = ", ", rest: str = "and more") -> str:
    shown = [_literal(name) for name in names[:most]]
    if len(names) > most:
        shown.append(rest)
    return joint.join(shown)


def _entities(text: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~]", lambda match: f"&#{ord(match[0])};", text)


def _fitted(parts: Sequence[str], room: int, noun: str) -> list[str]:
    """As many of `parts` as fit in `room` bytes, and then a note of what is left out."""
    for count, part in enumerate(parts):
        room -= len(part.encode()) + 1
        if room < 0:
            return [
                *parts[:count],
                "",
                f"({counted(len(parts) - count, noun)} left out; `--format html` shows all)",
            ]
    return list(parts)
