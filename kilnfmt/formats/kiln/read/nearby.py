"""Read one item of a Kiln project with what it may call, and follow the code of no other."""

from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.format import KILN
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.read.reader import read_own, read_tool
from kilnfmt.formats.programs import with_programs
from kilnfmt.trees.base import Tree, Unreadable, parent
from kilnfmt.trees.folded import FoldedTree


def read_reach(tree: Tree, key: str, folder: str) -> Project | None:
    """What has `key`, as `folder` is thought to, and all that it can reach, each as `read_kiln` has it.

    None if that takes the whole project: what code of the checkout runs may rest on any tool's search path,
    and names that are spelt alike stand for each other.
    """
    view = FoldedTree(tree)
    try:
        view.entries("")
        is_tool = parent(folder) == layout.TOOLS_FOLDER and view.entries(layout.TOOLS_FOLDER)
        own = [read_tool(view, folder, view.entries(folder))] if is_tool else []
    except Unreadable:
        return None
    if not own or own[0].key != key or own[0].calls:
        # Any folder may hold an id, and more than one may.
        every = Project(KILN, tree, "", read_own(view, ""))
        own = every.reach(every.with_key(key))
    followed = with_programs(view, "", own, provided=("kiln",))
    return None if view.odd or not own or len(followed) > len(own) else Project(KILN, tree, "", followed)
