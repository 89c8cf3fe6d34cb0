"""Read a Kerf project: every file under tools/, the workflows, and the servers in mcp.json."""

import posixpath
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

from kilnfmt.core.decoding import Reading, Refused, unreadable
from kilnfmt.core.model import Artifact, Problem, Source
from kilnfmt.core.spelling import folded
from kilnfmt.formats.kerf import layout
from kilnfmt.formats.kerf.registrations import Registration, read_registrations, registered_by
from kilnfmt.formats.kerf.workflows import STEP_DEFAULTS
from kilnfmt.formats.programs import with_programs
from kilnfmt.languages.python.parsing import decode_module, parse_file
from kilnfmt.trees.base import FOLDER, LINK, Missing, Tree, Unreadable, basename, join, relative

# A key that is left out and a key that holds its default mean the same. That of `fallback` is in kerf.toml.
_WORKFLOW_DEFAULTS: dict[str, Any] = {
    "task_type": None,
    "schema_path": None,
    "tool_chain": [],
    "template_params": {},
}

# A server is described under Kiln's keys, so that every job shows both alike.
_KILN_KEYS = {
    "command": "command",
    "args": "args",
    "env": "env_vars",
    "url": "server_url",
    "headers": "headers",
}


def read_all(tree: Tree, root: str) -> list[Artifact]:
    servers = read_servers(tree, root) if layout.SERVERS_FILE in folded(tree.entries(root)) else []
    files = read_files(tree, root)
    return with_programs(tree, root, [*files, *read_workflows(tree, root, files, servers), *servers])


def read_files(tree: Tree, root: str) -> list[Artifact]:
    """`data` holds a file's `Registrations` if Kerf executes it and it compiles."""
    found, unlisted = walk(tree, root, layout.TOOLS_FOLDER, "kerf_file")
    tree.prefetch(found)
    paths = [path for path in found if not layout.is_litter(path)]
    top = join(root, layout.TOOLS_FOLDER)
    siblings = tuple(sorted({relative(path, top).partition("/")[0] for path in paths}))
    files = [_read_file(tree, root, path)._replace(siblings=siblings) for path in paths]
    files += unlisted
    for path in filter(layout.is_cache, found):
        if cache := _suspect_cache(tree, root, path):
            files.append(cache)
    return _with_registered_names(files)


def _with_registered_names(files: list[Artifact]) -> list[Artifact]:
    keys = [file.key for file in files]
    # The last registration of a name wins, so that is the file which the name leads to.
    owners = {(known.role, known.name): file.id for file in files for known in registered_by(file).known}
    result = []
    for index, file in enumerate(files):
        if layout.is_loaded(file.id or ""):
            won = [known for known in registered_by(file).known if owners[known.role, known.name] == file.id]
            # Kerf executes all the files before it calls any, and each can replace another's tools.
            file = _named_after(file, won)._replace(calls=(*keys[:index], *keys[index + 1 :]))
        result.append(file)
    return result


def _named_after(file: Artifact, registered: list[Registration]) -> Artifact:
    file = file._replace(aliases=tuple(dict.fromkeys(known.name for known in registered)))
    for known in registered:
        if known.role == "tool":
            return file._replace(function_name=known.name, description=known.summary)
    return file


def _suspect_cache(tree: Tree, root: str, path: str) -> Artifact | None:
    """Nobody can read bytecode, so this can never be approved."""
    from kilnfmt.formats.kerf.caches import why_suspect

    id = relative(path, root)
    reading = Reading(tree)
    data = reading.raw(path)
    if data is not None and (cause := why_suspect(tree, path, data)):
        message = f"{basename(path)} {cause}"
        reading.problems.append(Problem("unreadable-file", path, message, "delete the __pycache__ folder"))
    if not reading.problems:
        return None
    name = relative(id, layout.TOOLS_FOLDER)
    return Artifact(
        "kerf_file", id, name, path, {"file": id}, reading.files, problems=tuple(reading.problems)
    )


def _read_file(tree: Tree, root: str, path: str) -> Artifact:
    id = relative(path, root)
    name = relative(id, layout.TOOLS_FOLDER)
    reading = Reading(tree)
    data = reading.raw(path)
    behaviour: dict[str, Any] = {"file": id}
    sources = []
    registrations = None
    if data is not None:
        try:
            is_python = path.lower().endswith(".py")
            text = decode_module(path, data) if is_python else data.decode()
            sources.append(Source(name, path, text, "python" if is_python else "text"))
        except Refused as refusal:
            reading.problems.append(refusal.problem)
        except UnicodeDecodeError:
            behaviour |= {"bytes": len(data), "sha256": sha256(data).hexdigest()}
    if sources and layout.is_loaded(id):
        module = parse_file(path, sources[0].text)
        if isinstance(module, Problem):
            reading.problems.append(module)
        else:
            registrations = read_registrations(module)
    return Artifact(
        kind="kerf_file",
        id=id,
        name=name.removesuffix(".py"),
        path=path,
        behaviour=behaviour,
        files=reading.files,
        sources=tuple(sources),
        problems=tuple(reading.problems),
        data=registrations,
    )


def walk(tree: Tree, root: str, name: str, kind: str) -> tuple[list[str], list[Artifact]]:
    """The files under `name`, and an artifact of this kind for each folder that cannot be listed.

    A link to a folder is followed, but no further link inside it, which rules out loops. Such a link
    is given as a file, and then fails to read.
    """
    paths = []
    unlisted = []
    pending = [(join(root, name), False)]
    for folder, is_linked in pending:
        try:
            entries = tree.entries(folder)
        except Missing:
            continue
        except Unreadable as error:
            id = relative(folder, root)
            unlisted.append(
                Artifact(kind, id, basename(folder), folder, {}, {}, problems=(unreadable(error),))
            )
            continue
        for entry, what in entries.items():
            path = join(folder, entry)
            if what == FOLDER or (what == LINK and not is_linked and _is_folder(tree, path)):
                pending.append((path, is_linked or what == LINK))
            else:
                paths.append(path)
    return paths, unlisted


def _is_folder(tree: Tree, path: str) -> bool:
    try:
        tree.entries(path)
    except Unreadable:
        return False
    return True


def read_workflows(
    tree: Tree, root: str, files: Sequence[Artifact], servers: Sequence[Artifact]
) -> Iterator[Artifact]:
    paths, unlisted = walk(tree, root, layout.WORKFLOWS_FOLDER, "kerf_workflow")
    paths = [path for path in paths if path.lower().endswith(".json")]
    tree.prefetch(paths)
    executed = tuple(file.key for file in files)
    started = tuple(server.key for server in servers)
    tool_names = {alias for file in files for alias in file.aliases}
    for path in paths:
        if workflow := _read_workflow(tree, root, path):
            yield workflow._replace(
                # The servers are started only for the model's step.
                calls=executed + started if workflow.behaviour.get("task_type") else executed,
                function_name=None if workflow.name in tool_names else workflow.name,
            )
    yield from unlisted


def _read_workflow(tree: Tree, root: str, path: str) -> Artifact | None:
    reading = Reading(tree)
    data = reading.json_object(path)
    if data is not None and "nodes" in data and data.keys().isdisjoint(layout.WORKFLOW_KEYS):
        return None  # An n8n export, which has a reader of its own.
    id = relative(path, root)
    behaviour = {} if data is None else _workflow_behaviour(data, reading, root)
    schema = _schema_file(data or {})
    absent: tuple[str, ...] = ()
    if schema and join(root, schema) not in reading.files:
        absent = (join(root, schema),)
    return Artifact(
        kind="kerf_workflow",
        id=id,
        name=relative(id, layout.WORKFLOWS_FOLDER).removesuffix(".json"),
        path=path,
        behaviour=behaviour,
        files=reading.files,
        problems=tuple(reading.problems),
        data=data,
        absent=absent,
    )


def _schema_file(data: dict[str, Any]) -> str | None:
    """Where `schema_path` leads, as seen from the project's root. None if that is not inside the project."""
    given = data.get("schema_path")
    if not isinstance(given, str) or not given or any(mark in given for mark in "\0\\:"):
        return None
    path = posixpath.normpath(given)
    is_outside = path.split("/")[0] in ("", ".", "..")
    return None if is_outside or any("\ud800" <= c <= "\udfff" for c in path) else path


def _workflow_behaviour(data: dict[str, Any], reading: Reading, root: str) -> dict[str, Any]:
    behaviour: dict[str, Any] = _without_defaults(data, _WORKFLOW_DEFAULTS)
    if isinstance(chain := behaviour.get("tool_chain"), list):
        behaviour["tool_chain"] = [_without_defaults(step, STEP_DEFAULTS) for step in chain]
    if (inside := _schema_file(data)) is not None:
        # A schema that is missing or broken is for `check` to report: the workflow itself can be read.
        path = join(root, inside)
        schema = Reading(reading.tree)
        content: Any = schema.json_object(path)
        if content is None and path in schema.files:
            content = f"sha256:{sha256(schema.files[path]).hexdigest()}"
        reading.files |= schema.files
        behaviour["schema_path"] = {"path": data["schema_path"], "content": content}
    elif isinstance(data.get("schema_path"), dict):
        behaviour["schema_path"] = {"invalid": data["schema_path"]}
    return behaviour


def _without_defaults(fields: Any, defaults: dict[str, Any]) -> Any:
    if not isinstance(fields, dict):
        return fields
    return {key: value for key, value in fields.items() if key not in defaults or value != defaults[key]}


def read_servers(tree: Tree, root: str) -> list[Artifact]:
    """One artifact for each server in mcp.json, which Kerf hands whole to the program that calls the model.

    A file with no server that can be read is one artifact itself.
    """
    path = join(root, layout.SERVERS_FILE)
    reading = Reading(tree)
    data = reading.json_object(path)
    whole = Artifact(
        kind="kerf_file",
        id=layout.SERVERS_FILE,
        name=layout.SERVERS_FILE,
        path=path,
        behaviour=data or {},
        files=reading.files,
        problems=tuple(reading.problems),
    )
    servers = (data or {}).get("mcpServers")
    if not (isinstance(servers, dict) and servers and all(isinstance(s, dict) for s in servers.values())):
        return [whole]
    rest = {key: value for key, value in whole.behaviour.items() if key != "mcpServers"}
    return [
        whole._replace(
            kind="tool_server",
            id=f"{layout.SERVERS_FILE}#{name}",
            name=name,
            behaviour=_server_behaviour(name, server, rest),
        )
        for name, server in servers.items()
    ]


def _server_behaviour(name: str, server: dict[str, Any], rest: dict[str, Any]) -> dict[str, Any]:
    behaviour: dict[str, Any] = {
        "name": name,
        "type": "remote_mcp" if "url" in server and "command" not in server else "local_mcp",
        "properties": {_KILN_KEYS[key]: value for key, value in server.items() if key in _KILN_KEYS},
    }
    if other := {key: value for key, value in server.items() if key not in _KILN_KEYS}:
        behaviour["other_keys"] = other
    if rest:
        behaviour["rest_of_file"] = rest
    return behaviour
