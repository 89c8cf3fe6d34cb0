"""Whether Kiln can start a local server."""

import os
import re
from collections.abc import Iterator

from kilnfmt.check.rule import project_rule
from kilnfmt.check.settings import Settings
from kilnfmt.core.command_line import words_of
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import SERVER, Artifact, Pointer
from kilnfmt.core.places import at_json
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.read.children import dig, text_at
from kilnfmt.formats.kiln.rules.project_examples import local_server
from kilnfmt.formats.programs.command_words import needed_paths
from kilnfmt.formats.programs.files import CheckoutFiles

_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")
_FROM_KILNS_FOLDER = re.compile(r"(?:\.\.[/\\]){3}")
_HOME = re.compile(r"(?:~|\$HOME|\$\{HOME\}|%USERPROFILE%)[/\\]", re.I)
_VARIABLE = re.compile(r"[~$%`]")


@project_rule(
    "error",
    (SERVER,),
    before=local_server(command="python", args=["servers/help.py"]),
    after=local_server(command="python", args=["/srv/team/servers/help.py"]),
)
def server_path(project: Project, settings: Settings) -> Iterator[tuple[Artifact, Finding]]:
    """A local server's script or folder is named by a path that leads nowhere in Kiln.

    Kiln starts a server in `~/.kiln_ai/cache/mcp_cache`, not in the project, and with no shell to expand `~`
    or `$HOME`. Give an absolute path. If each of the team has the checkout at the same place in their home
    folder, a path that starts with `../../../` works for all of them.
    """
    for server in project.artifacts:
        if server.kind != SERVER or text_at(server.data, "type") != "local_mcp":
            continue
        arguments = dig(server.data, ("properties", "args"))
        given = [dig(server.data, ("properties", "command"))]
        if isinstance(arguments, list):
            given += arguments
        for path, has_shell in needed_paths(words_of(given, keep_whole=False)):
            if not _leads_somewhere(path, has_shell):
                yield server, _finding(project, server, _pointer_to(path, given), path)
                break


def _leads_somewhere(path: str, has_shell: bool) -> bool:
    if _ABSOLUTE.match(path) or _FROM_KILNS_FOLDER.match(path):
        return True
    return has_shell and _VARIABLE.match(path) is not None


def _pointer_to(path: str, given: list[object]) -> Pointer:
    for index, argument in enumerate(given[1:]):
        if isinstance(argument, str) and path in argument:
            return ("properties", "args", index)
    return ("properties", "command")


def _finding(project: Project, server: Artifact, pointer: Pointer, path: str) -> Finding:
    if home := _HOME.match(path):
        message = f"Kiln starts this server with no shell, so nothing expands `{path}`"
        hint = f"write `../../../{path[home.end() :]}`, which leads from Kiln's folder to the home folder"
    else:
        message = f"Kiln starts this server in a folder of its own, where there is no `{path}`"
        hint = f"give the absolute path: `{_absolute(project, path)}`"
        if path == "package.json":
            folder = os.path.dirname(_absolute(project, path))
            hint = f"name its folder: `--prefix {folder}`, which for pnpm is `--dir` and for yarn `--cwd`"
    return at_json(server, pointer, message, hint, "the server never starts")


def _absolute(project: Project, path: str) -> str:
    """Where the entry's author will have meant `path` to lead."""
    if project.location is None:
        return f"/path/to/{path}"
    files = CheckoutFiles(project.tree, project.root)
    from_top = files.resolve(files.top, path)
    from_root = files.resolve(files.root, path)
    if from_top and files.exists(from_top) and not (from_root and files.exists(from_root)):
        path = files.name_of(from_top)
    return os.path.normpath(os.path.join(project.location, path))
