"""The projects at a SOURCE argument, which may come from anywhere.

with open_source("https://example.com/tools.git") as source:
    selection = select_in(source)
"""

from contextlib import AbstractContextManager

from kilnfmt.core.lookup import Selection
from kilnfmt.formats.discovery import find_projects, locate, no_project, select
from kilnfmt.formats.registry import FORMATS
from kilnfmt.trees import sources
from kilnfmt.trees.sources import OpenSource


def open_source(source: str, *, base: str | None = None) -> AbstractContextManager[OpenSource]:
    """Open a folder, a path inside a project, a zip or a git URL. Read it before leaving the block."""
    own_folders = {name for format in FORMATS for name in format.folders}
    return sources.open_source(source, lambda path: locate(path)[:2], base=base, not_wrappers=own_folders)


def select_in(source: OpenSource) -> Selection:
    """The projects in `source`, and the part of them that was named. With none, this raises."""
    if source.is_local:
        return select(locate(source.name), source.tree)
    if projects := find_projects(source.tree):
        return Selection(projects)
    raise no_project(source.name)
