"""Git's merge driver for `code_tool.kiln`."""

import os
from pathlib import Path

from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.write.merge import merge_metadata
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.repository import MARKER_SIZE, merge_files

_Path = str | os.PathLike[str]


def merge_tool_files(base: _Path, ours: _Path, theirs: _Path, *, marker_size: int = MARKER_SIZE) -> bool:
    """Leave the merge in the file `ours`, as git expects. Returns whether it is free of conflicts."""
    try:
        paths = [Path(name).absolute() for name in (base, ours, theirs)]
        versions = [FolderTree(str(path.parent)).read(path.name) for path in paths]
        merged, is_clean = merge_metadata(versions[0], versions[1], versions[2], marker_size)
    except KilnfmtError:
        return merge_files(str(base), str(ours), str(theirs), marker_size)
    write_atomic(ours, merged, sync=False)
    return is_clean
