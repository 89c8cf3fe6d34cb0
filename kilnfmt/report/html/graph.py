"""Lay out who may call whom, callers on the left. The template draws it as SVG."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple
from unicodedata import east_asian_width

from kilnfmt.core.graph import postorder
from kilnfmt.core.model import Artifact
from kilnfmt.formats.registry import label_of
from kilnfmt.report.terminal import visible
from kilnfmt.review.capabilities import callees_of, callers_of
from kilnfmt.review.model import ReviewedItem

# A picture with more than this cannot be read, so the riskiest part is drawn.
GRAPH_BOXES, GRAPH_ARROWS = 60, 150

WIDTH, HEIGHT = 156, 44
_COLUMN, _ROW, _MARGIN, _LABEL = WIDTH + 40, HEIGHT + 14, 12, 20
_Pair = tuple[int, int]


class Box(NamedTuple):
    name: str
    note: str
    item: int | None
    """Its index among the review's items; None for a built-in tool or something that has not changed."""
    x: float = 0
    y: float = 0

    @property
    def label(self) -> str:
        name, width = visible(self.name[: 2 * _LABEL]), 0
        for count, character in enumerate(name):
            width += 2 if east_asian_width(character) in "WF" else 1
            if width > _LABEL:
                return f"{name[: count - 1]}\N{HORIZONTAL ELLIPSIS}"
        return name


class Arrow(NamedTuple):
    caller: int
    callee: int
    path: str


class Graph(NamedTuple):
    boxes: list[Box]
    arrows: list[Arrow]
    width: float
    height: float
    is_whole: bool


def call_graph(items: Sequence[ReviewedItem]) -> Graph:
    boxes, calls, is_whole = _gather(items)
    columns = _columns(len(boxes), calls)
    # An arrow that skips columns gets a slot in each, so that it never runs behind a box.
    routes: dict[_Pair, list[int]] = {}
    for caller, callee in calls:
        left, right = sorted((caller, callee), key=columns.__getitem__)
        between = range(columns[left] + 1, columns[right])
        routes[caller, callee] = [left, *range(len(columns), len(columns) + len(between)), right]
        columns += between
    rows = _rows(
        columns, [step for route in routes.values() for step in pairwise(route) if step[0] != step[1]]
    )
    across = max(max(columns, default=0) + 1, 3)
    top = max(rows.values(), default=-1.25) + 1.25
    for count, lone in enumerate(slot for slot in range(len(boxes)) if slot not in rows):
        columns[lone], rows[lone] = count % across, top + count // across
    places = [
        (_MARGIN + _COLUMN * column, _MARGIN + _ROW * rows[slot]) for slot, column in enumerate(columns)
    ]
    return Graph(
        [box._replace(x=x, y=round(y)) for box, (x, y) in zip(boxes, places, strict=False)],
        [
            Arrow(*call, _path([places[s] for s in route], route[0] != call[0]))
            for call, route in routes.items()
        ],
        max((x for x, _ in places), default=0) + WIDTH + _MARGIN,
        round(max((y for _, y in places), default=0)) + HEIGHT + _MARGIN,
        is_whole,
    )


def _gather(items: Sequence[ReviewedItem]) -> tuple[list[Box], list[_Pair], bool]:
    indexes = {id(item.artifact): index for index, item in enumerate(items)}
    boxes: list[Box] = []
    slots: dict[object, int] = {}
    calls: dict[_Pair, None] = {}

    def slot(thing: Artifact | str) -> int:
        key = thing if isinstance(thing, str) else id(thing)
        if key not in slots:
            slots[key] = len(boxes)
            if isinstance(thing, str):
                boxes.append(Box(thing, "built in", None))
            else:
                note = label_of(thing.kind) + ("" if id(thing) in indexes else ", unchanged")
                boxes.append(Box(thing.name, note, indexes.get(id(thing))))
        return slots[key]

    for item in items:
        artifact, project = item.artifact, item.status.project
        if item.state == "removed" or artifact.part_of:
            continue
        built_in = [c.via[0] for c in item.capabilities if len(c.via) == 1 and c.path == artifact.path]
        named = {callee.name for callee in callees_of(project, artifact)}
        callees: list[Artifact | str] = [
            *callees_of(project, artifact),
            *(n for n in built_in if n not in named),
        ]
        pairs = [(artifact, callee) for callee in callees]
        pairs += [(caller, artifact) for caller in callers_of(project, artifact) if not caller.part_of]
        if len(boxes) >= GRAPH_BOXES and id(artifact) not in slots:
            return boxes, list(calls), False
        slot(artifact)
        for caller, callee in pairs:
            if len(boxes) > GRAPH_BOXES or len(calls) >= GRAPH_ARROWS:
                return boxes, list(calls), False
            calls[slot(caller), slot(callee)] = None
    return boxes, list(calls), True


def _columns(count: int, calls: Sequence[_Pair]) -> list[int]:
    """Each box stands right of all its callers, but for the calls that close a cycle."""
    order = list(postorder(range(count), lambda box: (b for a, b in calls if a == box), int))[::-1]
    columns = [0] * count
    forward = [(a, b) for box in order for a, b in calls if a == box and order.index(b) > order.index(a)]
    for caller, callee in forward:
        columns[callee] = max(columns[callee], columns[caller] + 1)
    # What nobody calls moves up to its callees, which shortens its arrows.
    for box in {caller for caller, _ in forward} - {callee for _, callee in forward}:
        columns[box] = min(columns[callee] for caller, callee in forward if caller == box) - 1
    return columns


def _rows(columns: Sequence[int], steps: Sequence[_Pair]) -> dict[int, float]:
    """Sweep back and forth, putting each slot level with its neighbours, so that few arrows cross."""
    left: dict[int, list[int]] = {}
    right: dict[int, list[int]] = {}
    for first, second in steps:
        right.setdefault(first, []).append(second)
        left.setdefault(second, []).append(first)
    stacks: dict[int, list[int]] = {}
    for slot in sorted(left.keys() | right.keys(), key=lambda slot: (columns[slot], slot)):
        stacks.setdefault(columns[slot], []).append(slot)
    rows = {slot: float(row) for stack in stacks.values() for row, slot in enumerate(stack)}
    for neighbours in (left, right) * 3 + (left,):
        for stack in stacks.values() if neighbours is left else reversed(stacks.values()):
            wanted = {slot: fmean(rows[other] for other in neighbours.get(slot, [slot])) for slot in stack}
            stack.sort(key=wanted.__getitem__)
            floor = 0.0
            for slot in stack:
                twins = sum(wanted[other] == wanted[slot] for other in stack)
                rows[slot] = max(floor, wanted[slot] - (twins - 1) / 2)
                floor = rows[slot] + 1
    top = min(rows.values(), default=0)
    return {slot: row - top for slot, row in rows.items()}


def _path(corners: Sequence[tuple[float, float]], is_backward: bool) -> str:
    if corners[0] == corners[-1]:
        x, y = corners[0][0] + WIDTH - 16, corners[0][1]
        return f"M{x:.0f} {y:.0f}c0 -13 -22 -13 -22 0"
    level = HEIGHT / 2 + 10 * is_backward
    points = [(x + side, y + level) for x, y in corners for side in (0, WIDTH)][1:-1]
    points = points[::-1] if is_backward else points
    curves = (
        f"C{(x0 + x1) / 2:.0f} {y0:.0f} {(x0 + x1) / 2:.0f} {y1:.0f} {x1:.0f} {y1:.0f}"
        for (x0, y0), (x1, y1) in pairwise(points)
    )
    return f"M{points[0][0]:.0f} {points[0][1]:.0f}{''.join(curves)}"
