"""Lay out who may call whom, callers on the left. The template draws it as SVG.

The layout is in layers. A slot is a place in a column: each box has one, with the box's own index.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

from kilnfmt.core.graph import grouped, postorder, walk
from kilnfmt.report.html.boxes import Box, gather
from kilnfmt.review.model import Review

WIDTH = 176
HEIGHT = 44
_COLUMN = WIDTH + 44
_ROW = HEIGHT + 14
_MARGIN = 12
_Pair = tuple[int, int]


class Arrow(NamedTuple):
    caller: int
    callee: int
    path: str
    is_new: bool


class Graph(NamedTuple):
    boxes: list[Box]
    arrows: list[Arrow]
    width: float
    height: float
    is_whole: bool


def call_graph(review: Review) -> Graph:
    boxes, calls, is_whole = gather(review)
    columns = _columns(len(boxes), list(calls))
    routes = {call: _add_route(call, columns) for call in calls}
    places = _places(columns, list(routes.values()))
    arrows = []
    for (caller, callee), route in routes.items():
        path = _path([places[slot] for slot in route], is_backward=route[0] != caller)
        arrows.append(Arrow(caller, callee, path, calls[caller, callee]))
    return Graph(
        [box._replace(x=x, y=round(y)) for box, (x, y) in zip(boxes, places, strict=False)],
        arrows,
        max((x for x, _ in places), default=0) + WIDTH + _MARGIN,
        round(max((y for _, y in places), default=0)) + HEIGHT + _MARGIN,
        is_whole,
    )


def _add_route(call: _Pair, columns: list[int]) -> list[int]:
    """An arrow's slots from left to right. It gets one in each column that it skips, to run behind no box."""
    left, right = sorted(call, key=columns.__getitem__)
    route = [left]
    for column in range(columns[left] + 1, columns[right]):
        route.append(len(columns))
        columns.append(column)
    return [*route, right]


def _places(columns: Sequence[int], routes: Sequence[Sequence[int]]) -> list[tuple[float, float]]:
    """The top left corner of each slot."""
    rows, top = _rows_of_components(columns, routes)
    # Boxes without arrows stand in a grid below the rest.
    across = max(max(columns, default=0) + 1, 3)
    lone = 0
    places: list[tuple[float, float]] = []
    for slot, column in enumerate(columns):
        if slot in rows:
            row = rows[slot]
        else:
            column = lone % across
            row = top + lone // across
            lone += 1
        places.append((_MARGIN + _COLUMN * column, _MARGIN + _ROW * row))
    return places


def _rows_of_components(
    columns: Sequence[int], routes: Sequence[Sequence[int]]
) -> tuple[dict[int, float], float]:
    """The row of each slot on a route, and the first free row.

    Parts that no arrow joins are drawn one below the other, so that none seems to belong to another.
    """
    steps = [step for route in routes for step in pairwise(route) if step[0] != step[1]]
    rows: dict[int, float] = {}
    top = 0.0
    for component in _components(steps):
        for slot, row in _rows(columns, [step for step in steps if step[0] in component]).items():
            rows[slot] = top + row
        top = max(rows.values()) + 1.25
    return rows, top


def _columns(count: int, calls: Sequence[_Pair]) -> list[int]:
    """Each box stands right of all its callers, but for the calls that close a cycle."""
    forward = _without_cycles(count, calls)
    columns = [0] * count
    for caller, callee in forward:
        columns[callee] = max(columns[callee], columns[caller] + 1)
    # What nobody calls moves up to its callees, which shortens its arrows.
    called = {callee for _, callee in forward}
    for caller, callees in grouped(forward).items():
        if caller not in called:
            columns[caller] = min(columns[callee] for callee in callees) - 1
    return columns


def _without_cycles(count: int, calls: Sequence[_Pair]) -> list[_Pair]:
    """The calls that go forward in a topological order of the boxes, in that order."""
    callees = grouped(calls)
    order = list(postorder(range(count), lambda box: callees.get(box, ()), int))[::-1]
    forward = []
    for position, caller in enumerate(order):
        forward += [(caller, callee) for callee in callees.get(caller, ()) if order.index(callee) > position]
    return forward


def _components(steps: Sequence[_Pair]) -> Iterator[set[int]]:
    neighbours = grouped(pair for step in steps for pair in (step, step[::-1]))
    remaining = set(neighbours)
    while remaining:
        component = set(walk([min(remaining)], neighbours.__getitem__, int))
        yield component
        remaining -= component


def _rows(columns: Sequence[int], steps: Sequence[_Pair]) -> dict[int, float]:
    """Sweep back and forth, putting each slot level with its neighbours, so that few arrows cross."""
    left = grouped(step[::-1] for step in steps)
    right = grouped(steps)
    slots = sorted(left.keys() | right.keys(), key=lambda slot: (columns[slot], slot))
    stacks = list(grouped((columns[slot], slot) for slot in slots).values())
    rows = {slot: float(row) for stack in stacks for row, slot in enumerate(stack)}
    for _ in range(3):
        _sweep(stacks, left, rows)
        _sweep(stacks[::-1], right, rows)
    _sweep(stacks, left, rows)
    return _without_gaps(rows)


def _sweep(stacks: list[list[int]], neighbours: dict[int, list[int]], rows: dict[int, float]) -> None:
    """Move the slots of each column in turn as near to the mean row of their neighbours as they fit."""
    for stack in stacks:
        wanted = {slot: fmean(rows[other] for other in neighbours.get(slot, [slot])) for slot in stack}
        stack.sort(key=wanted.__getitem__)
        first_free = 0.0
        for slot in stack:
            rivals = sum(wanted[other] == wanted[slot] for other in stack)
            rows[slot] = max(first_free, wanted[slot] - (rivals - 1) / 2)
            first_free = rows[slot] + 1


def _without_gaps(rows: dict[int, float]) -> dict[int, float]:
    """Close up the bands in which nothing stands."""
    levels = sorted(set(rows.values()))
    distances = (min(lower - upper, 1) for upper, lower in pairwise(levels))
    closed = dict(zip(levels, accumulate(distances, initial=0.0), strict=True))
    return {slot: closed[row] for slot, row in rows.items()}


def _path(corners: Sequence[tuple[float, float]], is_backward: bool) -> str:
    if corners[0] == corners[-1]:
        x, y = corners[0][0] + WIDTH - 16, corners[0][1]
        return f"M{x:.0f} {y:.0f}c0 -13 -22 -13 -22 0"
    # An arrow that goes back runs lower, so that it does not hide one that goes forth.
    level = HEIGHT / 2 + 10 if is_backward else HEIGHT / 2
    points = [(x + side, y + level) for x, y in corners for side in (0, WIDTH)][1:-1]
    if is_backward:
        points.reverse()
    curves = (
        f"C{(x0 + x1) / 2:.0f} {y0:.0f} {(x0 + x1) / 2:.0f} {y1:.0f} {x1:.0f} {y1:.0f}"
        for (x0, y0), (x1, y1) in pairwise(points)
    )
    return f"M{points[0][0]:.0f} {points[0][1]:.0f}{''.join(curves)}"
