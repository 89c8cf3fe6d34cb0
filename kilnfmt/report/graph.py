"""Who may call whom: as a tree, as Mermaid and as DOT."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.registry import label_of
from kilnfmt.report.terminal import visible

# Deeper levels start a tree of their own, so that a long chain does not make each line longer.
_TREE_DEPTH = 20


class Node(NamedTuple):
    label: str
    targets: list[int]


def call_graph(projects: Sequence[Project], starts: Sequence[Artifact] | None = None) -> list[Node]:
    """Every artifact, or all that `starts` reach, and whatever else they may call, such as built-ins."""
    nodes: list[Node] = []
    for project in projects:
        own = [
            a
            for a in project.artifacts
            if a.part_of is None and (starts is None or any(a is s for s in starts))
        ]
        artifacts = project.reach(own)
        numbers: dict[object, int] = {id(artifact): len(nodes) + n for n, artifact in enumerate(artifacts)}
        nodes += [Node(label(project, artifact), []) for artifact in artifacts]
        for artifact in artifacts:
            targets = nodes[numbers[id(artifact)]].targets
            targets += [
                numbers[id(callee)] for callee in project.called_by(artifact) if callee is not artifact
            ]
            for other in outside_callees(project, artifact):
                if other not in numbers:
                    numbers[other] = len(nodes)
                    nodes.append(Node(other, []))
                targets.append(numbers[other])
    return nodes


def label(project: Project, artifact: Artifact) -> str:
    kind = project.format.kinds.get(artifact.kind)
    notes = [] if kind and kind.goes_unsaid else [label_of(artifact.kind)]
    notes += ["archived"] if artifact.archived else []
    name = artifact.function_name or artifact.name
    return f"{name} ({', '.join(notes)})" if notes else name


def outside_callees(project: Project, artifact: Artifact) -> list[str]:
    """Labels for what the artifact may call that is no artifact of the project."""
    return [
        f"{callee.name} (provided by the host)"
        if callee.found and callee.name
        else f"{callee.entry} (missing)"
        for callee in project.callees(artifact)
        if not (callee.key and project.with_key(callee.key))
    ]


def graph_tree(nodes: Sequence[Node]) -> str:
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


def graph_mermaid(nodes: Sequence[Node]) -> str:
    def text(label: str) -> str:
        return "".join(c if c.isalnum() or c in " _,()" else f"#{ord(c)};" for c in visible(label))

    lines = [f'  n{number}["{text(node.label)}"]' for number, node in enumerate(nodes)]
    lines += [f"  n{number} --> n{target}" for number, node in enumerate(nodes) for target in node.targets]
    return "\n".join(["flowchart LR", *lines])


def graph_dot(nodes: Sequence[Node]) -> str:
    def text(label: str) -> str:
        return visible(label).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    lines = [f'  n{number} [label="{text(node.label)}"];' for number, node in enumerate(nodes)]
    lines += [f"  n{number} -> n{target};" for number, node in enumerate(nodes) for target in node.targets]
    return "\n".join(["digraph tools {", "  rankdir=LR;", "  node [shape=box];", *lines, "}"])
