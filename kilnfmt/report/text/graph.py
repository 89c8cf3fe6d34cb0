"""What `graph` and `show` print."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kilnfmt.formats.registry import label_of
from kilnfmt.jobs.review.graph import GraphNode, ToolDetails
from kilnfmt.report.status import approvers, with_archived
from kilnfmt.report.terminal import STATE_COLOURS, Paint, visible

# Deeper levels start a tree of their own, so that a long chain does not make each line longer.
_TREE_DEPTH = 20


def graph_tree(nodes: Sequence[GraphNode]) -> str:
    called = {target for node in nodes for target in node.targets}
    lines: list[str] = []
    expanded: set[int] = set()

    def branch(number: int, lead: str, indent: str, path: tuple[int, ...]) -> Iterator[str]:
        node = nodes[number]
        if node.targets and (number in expanded or len(path) >= _TREE_DEPTH):
            if number in path:
                note = "cycle"
            elif number in expanded:
                note = "see above"
            else:
                note = "see below"
            yield f"{lead}{visible(node.label)} [{note}]"
            return
        expanded.add(number)
        yield lead + visible(node.label)
        for position, target in enumerate(node.targets, 1):
            joint, rail = ("`-- ", "    ") if position == len(node.targets) else ("|-- ", "|   ")
            yield from branch(target, indent + joint, indent + rail, (*path, number))

    for number in sorted(range(len(nodes)), key=called.__contains__):
        if number not in expanded:
            lines += branch(number, "", "", ())
    return "\n".join(lines)


def tool_text(tool: ToolDetails, paint: Paint) -> str:
    fields: dict[str, Sequence[str | None]] = {
        "signature": [tool.signature],
        "tells model": tool.description.splitlines(),
        "id": [tool.id],
        "path": [tool.path],
        "called by": tool.callers or ["nothing"],
        "given to": tool.tasks,
        "may call": tool.callees or ["nothing"],
        "unreadable": tool.problems,
        "digest": [tool.digest],
        "approved by": approvers(tool),
        "revoked by": tool.revoked_by,
        "replaces": [tool.predecessor and f"{tool.predecessor.name} ({tool.replaces})"],
        "held up by": [f"{other.name}, which is not approved" for other in tool.held_up_by],
        "last result": _last_result(tool),
    }
    lines = [f"{paint(visible(tool.name), 'bold')} ({with_archived(label_of(tool.kind), tool.archived)})"]
    lines.append(f"  {'state':12} {paint(tool.state, STATE_COLOURS[tool.state])}")
    for title, values in fields.items():
        for index, value in enumerate(filter(None, values)):
            lines.append(f"  {'' if index else title:12} {visible(value)}")
    return "\n".join(lines)


def _last_result(tool: ToolDetails) -> list[str]:
    last = tool.last_result
    if last is None:
        return []
    verb = "returned" if last["ok"] else "failed"
    heading = f"{verb} at {last['time']}, after {last['seconds'] * 1000:.0f} ms"
    if last["digest"] != tool.digest:
        heading += ", in another version"
    return [heading, *last["output"].splitlines()[:10]]
