"""MCP servers: what a server's pin shows, and whether Kiln can start a local one."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from kilnfmt import limits
from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, project_rule, reader_rule, rule
from kilnfmt.check.rules.prompt_injection import HINT, LABEL, orders_in, strings_in
from kilnfmt.check.settings import Settings
from kilnfmt.core.command_line import PROJECT_ID, launched, words_of
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import PIN, SERVER, Artifact, Pointer
from kilnfmt.core.places import at_json
from kilnfmt.core.project import Project
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.kiln.model.layout import PIN_FILE
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.children import dig, list_at, text_at
from kilnfmt.formats.kiln.read.references import project_id, tool_entries
from kilnfmt.formats.kiln.read.servers import known_tools
from kilnfmt.formats.kiln.rules.examples import parameters, run_config
from kilnfmt.formats.kiln.rules.project_examples import local_server
from kilnfmt.formats.programs.commands.words import needed_paths
from kilnfmt.formats.programs.files import CheckoutFiles

_TOLD_TO_MODEL = {"rag_config": "tool_description", "skill": "description"}
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")
_FROM_KILNS_FOLDER = re.compile(r"(?:\.\.[/\\]){3}")
_HOME = re.compile(r"(?:~|\$HOME|\$\{HOME\}|%USERPROFILE%)[/\\]", re.I)
_VARIABLE = re.compile(r"[~$%`]")


def _pinned(**pin: Any) -> Example:
    files = {**local_server(command="help").files}
    files[f"external_tool_servers/3 - Help/{PIN_FILE}"] = json.dumps(pin)
    return Example(files, {PIN_FILE: f"{json.dumps(pin)}\n"})


_SOUND = _pinned(version=1, tools=[{"name": "search", "inputSchema": parameters()}])


@reader_rule
def invalid_pin() -> None:
    """A server's `tools.pin.json` is not what `kilnfmt pin` writes, or a later kilnfmt wrote it.

    The calls to that server's tools then go unchecked. Kiln itself ignores the file.
    """


invalid_pin = invalid_pin._replace(before=_pinned(version=1, tools=["search"]), after=_SOUND)


@project_rule(
    "error",
    (SERVER,),
    before=run_config(["mcp::local::3::serach"], _SOUND),
    after=run_config(["mcp::local::3::search"], _SOUND),
)
def unknown_server_tool(project: Project, settings: Settings) -> Iterator[tuple[Artifact, Finding]]:
    """An allowlist or a run config names an MCP tool that the server does not have.

    That is known from its pin or, with none, from the source of its program. Kiln fails the call, or every
    run with that config. If it is the pin that is out of date, `kilnfmt pin` renews it. In a fine-tune,
    which is a record of the past, this is only a warning.
    """
    # Each suggestion goes through all of a server's tools, so only the first findings get one.
    numbers = count()
    for artifact in (*project.artifacts, *project.related):
        for pointer, name, server in islice(_unknown_tools(project, artifact), limits.REPEATS):
            tools = known_tools(project, server).tools
            meant = did_you_mean(name, tools) if next(numbers) < limits.REPEATS else None
            evidence, hint = _evidence(project, server)
            label = "every run with this config fails" if artifact.kind == "run_config" else "the call fails"
            message = f"the server {server.name} has no tool `{name}`, according to {evidence}"
            finding = at_json(artifact, pointer, message, meant or hint, label)
            yield artifact, finding.as_warning(artifact.kind == "finetune")


def _unknown_tools(project: Project, artifact: Artifact) -> Iterator[tuple[Pointer, str, Artifact]]:
    for pointer, entry in tool_entries(artifact.kind, artifact.data):
        if (tool_id := parse_tool_id(entry)) and tool_id.family == "mcp":
            for server in project.with_key(tool_id.key or "")[:1]:
                tools, is_complete = known_tools(project, server)
                if is_complete and tool_id.name not in tools:
                    yield pointer, tool_id.name or "", server


def _evidence(project: Project, server: Artifact) -> tuple[str, str]:
    """What shows that it lacks a tool, and a hint."""
    if project.pin_of(server) is None:
        return "the source of its program", "remove the entry, or add the tool to the server"
    command = shlex.join(["kilnfmt", "pin", server.id or ""])
    return "its pin", f"remove the entry, or if the server has it by now, run `{command}`"


@rule("warning", (PIN, *_TOLD_TO_MODEL))
def orders_in_description(context: RuleContext) -> Iterator[Finding]:
    """Kiln's part of the shared rule: every text in a pin, and what describes a RAG search or a skill."""
    data = context.artifact.fields
    if key := _TOLD_TO_MODEL.get(context.artifact.kind):
        for order in orders_in(text_at(data, key) or ""):
            yield context.at_json((key,), f"a description {order}", HINT, LABEL)
        return
    for pointer, text, is_key in strings_in(data):
        for order in orders_in(text):
            name = text_at(data["tools"][pointer[1]], "name") if pointer[0] == "tools" and pointer[1:] else ""
            subject = f"`{name[:100]}` of the server" if name else "the server"
            message = f"{subject} {context.artifact.name} {order}"
            yield context.at_json(pointer, message, HINT, LABEL, key=is_key)


@project_rule(
    "error",
    (SERVER,),
    before=local_server(command="python", args=["servers/help.py"]),
    after=local_server(command="python", args=["/srv/team/servers/help.py"]),
)
def server_path(project: Project, settings: Settings) -> Iterator[tuple[Artifact, Finding]]:
    """A local server's script or folder is named by a path that leads nowhere in Kiln.

    Kiln starts a server in `~/.kiln_ai/cache/mcp_cache`, not in the project, and with no shell to expand `~`
    or `$HOME`. `kilnfmt new NAME --server COMMAND` makes an entry that finds the project on any machine, by
    its id. An absolute path works on one machine, and one that starts with `../../../` for all who have the
    checkout at the same place in their home folder.
    """
    for server in project.artifacts:
        if server.kind != SERVER or text_at(server.data, "type") != "local_mcp":
            continue
        properties = dig(server.data, ("properties",))
        if launched(properties) and properties["env_vars"].get(PROJECT_ID) != (own := project_id(project)):
            message = "Kiln starts this server in the folder of another project"
            pointer = ("properties", "env_vars", PROJECT_ID)
            yield server, at_json(server, pointer, message, f"write this project's id, {own}")
        given = [dig(server.data, ("properties", "command")), *list_at(server.data, ("properties", "args"))]
        for path, has_shell in needed_paths(words_of(given, keep_whole=False)):
            if not _leads_somewhere(path, has_shell):
                yield server, _path_finding(project, server, _pointer_to(path, given), path)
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


def _path_finding(project: Project, server: Artifact, pointer: Pointer, path: str) -> Finding:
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
