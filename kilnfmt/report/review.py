"""A review as text and as JSON, and the wording that all its formats share."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kilnfmt.core.finding import Verdict
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.core.wording import counted
from kilnfmt.formats.registry import label_of
from kilnfmt.report.diff import diff_lines
from kilnfmt.report.findings import each_finding, finding_json, findings_text
from kilnfmt.report.status import entry_json
from kilnfmt.report.terminal import Paint, visible
from kilnfmt.review.capabilities import callers_of
from kilnfmt.review.gains import launches
from kilnfmt.review.model import RISKS, Item, Review
from kilnfmt.trees.base import Tree, basename, is_within, relative

CAVEAT = (
    "Static review can miss things. Nothing was run, and code can be written to hide what it does: "
    "read it before you approve it."
)
NOTHING_FOUND = "no capability found"

_RISK_COLOURS = {"high": "red", "medium": "yellow", "low": "green"}
_FROM_ROOT = Paths(None)


class Fact(NamedTuple):
    """One line about an item: a capability, a URL or where its code is."""

    label: str
    text: str
    place: str
    via: tuple[str, ...] = ()


def facts(item: Item) -> Iterator[Fact]:
    artifact = item.entry.artifact
    for source in artifact.sources:
        if source.pointer and artifact.folder is not None:
            hidden = f"; the {source.name} beside it is never run" * (source.name in artifact.siblings)
            yield Fact("inline code", f"the code that runs is in this file{hidden}", basename(source.path))
    for kind in item.kinds:
        for capability in item.capabilities:
            if capability.kind == kind:
                place = short_place(item, capability.path, capability.line)
                yield Fact(kind, capability.detail, place, capability.via)
    for url in item.urls:
        yield Fact(
            "URL", url.url if url.host in url.url else f"{url.url} ({url.host})", short_place(item, *url[2:])
        )


def short_place(item: Item, path: str, line: int) -> str:
    """A place as seen from the item's own folder, whose path is given once. A callee is named too."""
    folder = item.entry.artifact.folder
    return f"{relative(path, folder) if folder and is_within(path, folder) else basename(path)}:{line}"


def headline(review: Review) -> str:
    present = [item for item in review.items if item.state != "removed"]
    if review.base is None:
        scope = f"{counted(len(present), 'item')} can run"
    else:
        states = Counter(item.state for item in review.items)
        changed = ", ".join(
            f"{states[state]:,} {state}" for state in ("new", "changed", "removed") if states[state]
        )
        scope = changed or "Nothing that can run has changed"
    risks = Counter(item.risk for item in present)
    by_risk = ", ".join(f"{risks[risk]:,} {risk}" for risk in RISKS if risks[risk])
    errors, warnings = (counted(review.findings_of(kind), kind) for kind in ("error", "warning"))
    return f"{scope}.{f' Risk: {by_risk}.' if by_risk else ''} {errors}, {warnings}."


def callers(item: Item) -> list[str]:
    artifact = item.entry.artifact
    return [a.name for a in callers_of(item.status.project, artifact) if a is not artifact and not a.part_of]


def review_json(review: Review) -> str:
    findings = [finding_json(*found) for found in each_finding(_from_root(review.verdicts))]
    header = {"version": 1, "source": review.source, "base": review.base, "caveat": CAVEAT}
    return json.dumps(header | {"findings": findings, "artifacts": list(map(_item_json, review.items))})


def _from_root(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """With no folder on disk, a project's paths are written as they are in its tree."""
    return [v._replace(project=Project(v.project.format, Tree(), v.project.root, ())) for v in verdicts]


def _item_json(item: Item) -> dict[str, Any]:
    artifact = item.entry.artifact
    return entry_json(item.status, item.entry, _FROM_ROOT) | {
        "state": item.state,
        "approved": item.entry.state == "trusted",
        "risk": item.risk,
        "capabilities": [
            {"kind": c.kind, "path": c.path, "line": c.line, "via": c.via, "detail": c.detail}
            for c in item.capabilities
        ],
        "gains": item.gains,
        "launches": launches(artifact),
        "urls": [url._asdict() for url in item.urls],
        "inline_code": any(source.pointer for source in artifact.sources),
    }


def review_text(review: Review, paint: Paint) -> str:
    since = "" if review.base is None else f" since {review.base}"
    blocks = [f"{paint(visible(f'Review of {review.source}{since}'), 'bold')}\n{headline(review)}"]
    blocks += [_item_text(item, paint) for item in review.items]
    if review.elsewhere:
        blocks += [paint("In other files", "bold"), findings_text(_from_root(review.elsewhere), paint)]
    ending = CAVEAT.replace(": ", ":\n")
    if any(item.entry.needs_approval for item in review.items):
        ending += " In a checkout, `kilnfmt trust --digest DIGEST` approves just what is shown here."
    return "\n\n".join([*blocks, ending])


def _item_text(item: Item, paint: Paint) -> str:
    artifact = item.entry.artifact
    risk = "" if item.state == "removed" else item.risk
    mark = paint((risk or "-").ljust(6), "bold", _RISK_COLOURS.get(risk, "dim"))
    lines = [f"{mark}  {paint(visible(artifact.name), 'bold')}  {label_of(artifact.kind)}, {item.state}"]
    notes = [paint(visible(artifact.folder or artifact.path), "dim")]
    if risk:
        notes.append(paint(f"digest {item.entry.digest}", "dim"))
        notes += [paint(f"it {phrase}", "red") for phrase in item.misleads]
        notes += [paint(f"gains: {', '.join(item.gains)}", "bold", "yellow")] if item.gains else []
        for fact in facts(item):
            via = f"through {' > '.join(fact.via)}: " if fact.via else ""
            place = paint(visible(f"({fact.place})"), "dim")
            notes.append(f"{paint(fact.label.ljust(13), 'cyan')}  {visible(via + fact.text)}  {place}")
        notes += [] if item.capabilities else [NOTHING_FOUND]
    lines += [f"{'':8}{note}" for note in notes]
    if item.findings:
        verdict = Verdict(item.status.project, artifact, list(item.findings))
        lines += ["", findings_text(_from_root([verdict]), paint)]
    if item.diff and risk:
        lines += ["", *diff_lines(artifact, item.diff, _FROM_ROOT, paint)]
    return "\n".join(lines)
