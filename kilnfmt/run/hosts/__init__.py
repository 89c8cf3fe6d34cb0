"""One module for each format that can be run, named after the format. Each defines `HOST`."""

from importlib import import_module
from importlib.util import find_spec

from kilnfmt.core.project import Project
from kilnfmt.run.protocol import Host


def host_for(project: Project) -> Host | None:
    name = f"{__name__}.{project.format.name}"
    host: Host | None = import_module(name).HOST if find_spec(name) else None
    return host
