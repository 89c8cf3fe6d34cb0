"""The programs in a checkout that its MCP server entries start. Each is an item of its own."""

from collections.abc import Sequence

from kilnfmt.core.model import SERVER, Artifact
from kilnfmt.trees.base import Tree


def with_programs(tree: Tree, root: str, artifacts: Sequence[Artifact]) -> list[Artifact]:
    """`artifacts`, each now calling the programs that it starts, and then those programs."""
    if not any(artifact.kind == SERVER for artifact in artifacts):
        return list(artifacts)
    from kilnfmt.formats.programs.reader import read_programs

    return read_programs(tree, root, artifacts)
