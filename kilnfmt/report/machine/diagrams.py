"""A call graph for Mermaid and for Graphviz."""

from collections.abc import Sequence

from kilnfmt.jobs.review.graph import GraphNode
from kilnfmt.report.terminal import visible


def graph_mermaid(nodes: Sequence[GraphNode]) -> str:
    def text(label: str) -> str:
        return "".join(c if c.isalnum() or c in " _,()" else f"#{ord(c)};" for c in visible(label))

    lines = [f'  n{number}["{text(node.label)}"]' for number, node in enumerate(nodes)]
    lines += [f"  n{number} --> n{target}" for number, node in enumerate(nodes) for target in node.targets]
    return "\n".join(["flowchart LR", *lines])


def graph_dot(nodes: Sequence[GraphNode]) -> str:
    def text(label: str) -> str:
        return visible(label).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    lines = [f'  n{number} [label="{text(node.label)}"];' for number, node in enumerate(nodes)]
    lines += [f"  n{number} -> n{target};" for number, node in enumerate(nodes) for target in node.targets]
    return "\n".join(["digraph tools {", "  rankdir=LR;", "  node [shape=box];", *lines, "}"])
