"""The code in a checkout that its tools and servers can run. It needs approval as they do."""

from collections.abc import Collection, Sequence

from kilnfmt.core.model import Artifact
from kilnfmt.trees.base import Tree


def with_programs(
    tree: Tree, root: str, artifacts: Sequence[Artifact], provided: Collection[str] = ("kiln",)
) -> list[Artifact]:
    """`artifacts`, each now calling the code that it starts or imports, and then that code.

    `provided` names the modules that the host itself gives to a tool.
    """
    from kilnfmt.formats.programs.following import with_reached_code

    return with_reached_code(tree, root, artifacts, provided)
