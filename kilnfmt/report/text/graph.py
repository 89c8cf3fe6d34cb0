"""A call graph as a tree."""

from collections.abc import Iterator, Sequence

from kilnfmt.jobs.review.graph import GraphNode
from kilnfmt.report.terminal import visible

# Deeper levels start a tree of their own, so that a long chain does not make each line longer.
_TREE_DEPTH = 20


def graph_tree(nodes: Sequence[GraphNode]) -> str:
    called = {target for node in nodes for target in node.targets}
    lines: list[str] = []
    expanded: set[int] = set()

    def branch(number: int, lead: str, indent: str, path: tuple[int, ...]) -> Iterator[str]:
        node = nodes[number]
        if node.targets and (number in expanded or len(path) >= _TREE_DEPTH):
            note = "cycle" if number in path else "see above" if number in expanded else "see below"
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
