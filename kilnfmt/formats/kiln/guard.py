"""Put the gate into the kiln-ai library, in the process that uses it.

Each function through which kiln-ai runs a project's code, or starts or calls its servers, is wrapped. The
wrapper checks kiln-ai's object by what it holds now, whatever its file has come to say. If kiln-ai's source
has a way to run code that is not wrapped, `guard` refuses.
"""

import ast
import inspect
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from copy import deepcopy
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from kilnfmt.core.command_line import launched
from kilnfmt.core.lookup import locate
from kilnfmt.core.model import SERVER, Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.wording import first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.read.nearby import read_reach
from kilnfmt.formats.kiln.read.reader import read_all
from kilnfmt.formats.kiln.read.servers import command_here
from kilnfmt.languages.python.signatures import Function
from kilnfmt.run.calling import NotApproved
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import MemoryTree, OverlayTree
from kilnfmt.trust.approvals import Approvals
from kilnfmt.trust.digest import Version, digest_of, version_of
from kilnfmt.trust.status import Status

_TESTED_WITH = "1.2.0"
_installing = Lock()
_checked_code: ContextVar[str | None] = ContextVar("judged_code", default=None)

Fields = dict[str, Any]

# Approvals go by id, so any folder will do for what has none.
_UNSAVED = {
    "code_tool": f"{layout.TOOLS_FOLDER}/in memory/{layout.TOOL_FILE}",
    "code_judge": f"tasks/in memory/evals/in memory/{layout.JUDGES_FOLDER}/in memory/{layout.JUDGE_FILE}",
    SERVER: f"{layout.SERVERS_FOLDER}/in memory/{layout.SERVER_FILE}",
}

_CLIENT = "MCPSessionManager._create_{}_session"
_STARTERS = {
    "exec": {"child_main", "execute_scorer_bridged"},
    "Process": {"_pump"},
    "_pump": {"run_bridged_child"},
    "stdio_client": {_CLIENT.format("cached_local"), _CLIENT.format("local_mcp")},
    "streamablehttp_client": {_CLIENT.format("cached_remote"), _CLIENT.format("remote_mcp")},
    "_prepare_local_params": {_CLIENT.format("cached_local"), _CLIENT.format("local_mcp")},
    "_prepare_remote_params": {_CLIENT.format("cached_remote"), _CLIENT.format("remote_mcp")},
    # Only pickled, for a child process to call.
    "child_main": set(),
    "execute_scorer_bridged": set(),
    "streamable_http_client": set(),
    "sse_client": set(),
    "websocket_client": set(),
    "create_subprocess_exec": set(),
    "create_subprocess_shell": set(),
    "Popen": set(),
}
"""Each function that leads to code or a server being started, and all that are known to call it."""
_MAY_CALL = re.compile(rf"\b(?:{'|'.join(_STARTERS)})\s*\(".encode())


class _Entry(NamedTuple):
    owner: Any
    name: str
    parameters: tuple[str, ...]
    """Its first ones."""
    check: Callable[..., str | None] | None = None
    """Takes those, and returns the code that may now run. None for a function that leads to a checked one."""
    amend: Callable[..., None] | None = None
    """Takes the function's result, and then those."""


def guard() -> None:
    """From now on, kiln-ai in this process runs no code and reaches no server that is not approved.

    What it is about to run raises `NotApproved` instead. If this kiln-ai cannot be guarded, `guard` raises.
    """
    with _installing:
        entries = _entries()
        unknown = [f"{e.owner.__name__}.{e.name} is not as expected" for e in entries if not _is_as_known(e)]
        spec = find_spec("kiln_ai")
        if not unknown:
            unknown = differences(Path((spec and spec.origin) or "").parent)
        if unknown:
            raise _unrecognised(first_few(unknown, 3))
        for entry in entries:
            if entry.check and not hasattr(getattr(entry.owner, entry.name), "_is_guarded"):
                setattr(entry.owner, entry.name, _guarded(entry, entry.check))


def _entries() -> list[_Entry]:
    try:
        from kiln_ai.adapters.eval.v2_eval_code_eval import CodeEvalAdapter
        from kiln_ai.tools import sandbox_bridge
        from kiln_ai.tools.code_tool import PythonCodeTool
        from kiln_ai.tools.kiln_task_tool import KilnTaskTool
        from kiln_ai.tools.mcp_server_tool import MCPServerTool
        from kiln_ai.tools.mcp_session_manager import MCPSessionManager
    except ImportError as error:
        raise _unrecognised(str(error)) from None
    server = ("self", "tool_server")
    return [
        _Entry(PythonCodeTool, "run", ("self",)),
        _Entry(PythonCodeTool, "_invoke", ("self",), _check_tool),
        _Entry(CodeEvalAdapter, "evaluate", ("self",), _check_judge),
        _Entry(sandbox_bridge, "run_bridged_child", ("target", "args")),
        _Entry(sandbox_bridge, "_pump", ("target", "args"), _check_child),
        _Entry(KilnTaskTool, "run", ("self",), lambda tool: _check_server(None, tool._tool_server_model)),
        _Entry(MCPServerTool, "run", ("self",)),
        _Entry(MCPSessionManager, "mcp_client", server),
        # Every call to a server's tool asks for its session, though it may be running already.
        _Entry(MCPSessionManager, "get_or_create_session", server, _check_server),
        _Entry(MCPSessionManager, "_prepare_local_params", server, _check_server, _start_in_own_clone),
        _Entry(MCPSessionManager, "_prepare_remote_params", server, _check_server),
    ]


def _is_as_known(entry: _Entry) -> bool:
    function = getattr(entry.owner, entry.name, None)
    names = list(inspect.signature(function).parameters) if inspect.isfunction(function) else []
    return tuple(names[: len(entry.parameters)]) == entry.parameters


def _guarded(entry: _Entry, check: Callable[..., str | None]) -> Callable[..., Any]:
    """Nothing is awaited between the check and Kiln's use of the object, so no task can change it."""
    original = getattr(entry.owner, entry.name)

    def first(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        given = kwargs | dict(zip(entry.parameters, args, strict=False))
        return [given[name] for name in entry.parameters]

    def plain(*args: Any, **kwargs: Any) -> Any:
        check(*first(args, kwargs))
        result = original(*args, **kwargs)
        if entry.amend:
            entry.amend(result, *first(args, kwargs))
        return result

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        token = _checked_code.set(check(*first(args, kwargs)))
        try:
            return await original(*args, **kwargs)
        finally:
            _checked_code.reset(token)

    wrapper = wraps(original)(awaited if inspect.iscoroutinefunction(original) else plain)
    vars(wrapper)["_is_guarded"] = True
    return wrapper


def _check_tool(tool: Any) -> str:
    code: str = tool._code_tool.code
    _require_approved_object("code_tool", tool._code_tool, tool._project)
    return code


def _check_judge(adapter: Any) -> str:
    # The adapter runs the properties that its config had when it was made.
    config = adapter.eval_config.model_copy(update={"properties": adapter.properties})
    code: str = config.properties.code
    _require_approved_object("code_judge", config)
    return code


def _check_server(_manager: Any, server: Any) -> None:
    _require_approved_object(SERVER, server)


def _start_in_own_clone(prepared: tuple[Any, ...], _manager: Any, server: Any) -> None:
    """The launcher would go by Kiln's list of projects, perhaps to a clone that nobody has approved."""
    if launched(server.properties):
        for name, value in command_here(server.properties, _root_of(server, None)).items():
            setattr(prepared[-1], name, value)


def _check_child(_target: Any, args: tuple[Any, ...]) -> None:
    """Every child process starts here, so this stops code that has come by a way round the others."""
    if (code := _checked_code.get()) is None or args[:1] != (code,):
        message = "kiln-ai was about to run code that is not that of an approved tool or judge"
        raise KilnfmtError(message, "run it through PythonCodeTool or CodeEvalAdapter")


def _unrecognised(cause: str) -> KilnfmtError:
    message = f"kiln-ai cannot be guarded, so nothing is protected: {cause}"
    return KilnfmtError(message, f"install kiln-ai {_TESTED_WITH}, or upgrade kilnfmt")


def _require_approved_object(kind: str, model: Any, project: Any = None) -> None:
    """Raise `NotApproved` unless `model`, and all that it can reach, are approved.

    `project` is kiln-ai's, and says whose approvals count for a model that belongs to none.
    """
    tree = FolderTree(_root_of(model, project))
    if _is_saved_and_approved(kind, model, tree):
        return
    status = Status(read_kiln(tree))
    fields = _fields_as_approved(kind, model, status.approvals)
    given = _artifact(kind, fields)
    saved = status.project.with_key(given.key)
    if same := [each for each in saved if digest_of(each) == digest_of(given)]:
        artifact = same[0]
    else:
        path = saved[0].path if saved else _UNSAVED[kind]
        status = Status(_with_file(status.project, path, fields))
        artifact = next(each for each in status.project.artifacts if each.path == path)
    if entries := status.untrusted_among([artifact]):
        raise NotApproved(
            status, artifact, entries, "read and approve with `kilnfmt trust`, then load it again"
        )


def _is_saved_and_approved(kind: str, model: Any, tree: FolderTree) -> bool:
    """The usual case, told from fewer files, all read afresh. If not, the whole project decides."""
    key = _artifact(kind, _fields_of(model)).key
    folder = "/".join(Path(model.path or "").parent.parts[-2:])
    if (near := read_reach(tree, key, folder)) is None:
        return False
    approvals = Approvals(near)
    if not all(approvals.counts(each, digest_of(each)) for each in near.artifacts):
        return False
    given = _artifact(kind, _fields_as_approved(kind, model, approvals))
    return digest_of(given) in map(digest_of, near.with_key(key))


def _fields_as_approved(kind: str, model: Any, approvals: Approvals) -> Fields:
    """Kiln drops unknown keys and fills in defaults, so a digest cannot be worked out from its object."""
    fields = _fields_of(model)
    given = _artifact(kind, fields)
    for version in _approved_versions(approvals, given.key):
        with suppress(ValueError):  # What Kiln would refuse to load is not what it has loaded.
            written = _as_written(version, model.name)
            loaded = type(model).model_validate(deepcopy(written), context={"loading_from_file": True})
            if digest_of(_artifact(kind, _fields_of(loaded))) == digest_of(given):
                return written
    return fields


def _approved_versions(approvals: Approvals, key: str) -> Iterator[Version]:
    for saved in approvals.project.with_key(key):
        if approvals.counts(saved, digest_of(saved)):
            yield version_of(saved)
    for digests in approvals.standing(key):
        yield from filter(None, map(approvals.store.version, reversed(digests)))


def _fields_of(model: Any) -> Fields:
    fields: Fields = model.model_dump(mode="json", exclude={"path"})
    # Kiln moves a secret that was typed into a server's entry out of the fields, but still uses it.
    secrets = getattr(model, "_unsaved_secrets", None)
    return fields | {"secrets in memory": secrets} if secrets else fields


def _as_written(version: Version, name: str) -> Fields:
    """A file that has this version, with its code inline."""
    fields = {**version.behaviour, "name": name}
    for code in version.code.values():
        if version.kind == "code_judge":
            fields["properties"] = fields["properties"] | {"code": code}
        else:
            fields["code"] = code
    return fields


def _artifact(kind: str, fields: Fields) -> Artifact:
    return read_all(MemoryTree({_UNSAVED[kind]: json.dumps(fields).encode()}), "")[0]


def _with_file(project: Project, path: str, fields: Fields) -> Project:
    return read_kiln(OverlayTree(project.tree, {path: json.dumps(fields).encode()}))


def _root_of(model: Any, project: Any) -> str:
    path = model.build_path() or (project and project.path)
    if not path:
        message = f"{model.name} may not run: it is in no saved project, so it cannot have been approved"
        raise KilnfmtError(message, "save it in a project, then read and approve it with `kilnfmt trust`")
    return locate(next(filter(Path.exists, Path(path).absolute().parents)), [layout.PROJECT_FILE]).root


def differences(package: Path) -> list[str]:
    """How the calls in kiln-ai's source differ from those that are known."""
    found: set[tuple[str, str]] = set()
    for path in package.rglob("*.py"):
        if path.name.startswith(("test_", "conftest.")):
            continue
        text = path.read_bytes()
        if _MAY_CALL.search(text):
            found.update(_calls(ast.parse(text), ""))
    known = {(caller, callee) for callee, callers in _STARTERS.items() for caller in callers}
    return [
        *(f"{caller or 'a module'} calls {callee}" for caller, callee in sorted(found - known)),
        *(f"{caller} does not call {callee}" for caller, callee in sorted(known - found)),
    ]


def _calls(node: ast.AST, owner: str) -> Iterator[tuple[str, str]]:
    match node:
        case ast.Call(ast.Name(callee) | ast.Attribute(attr=callee)) if callee in _STARTERS:
            yield owner, callee
    if isinstance(node, ast.ClassDef | Function):
        owner = f"{owner}.{node.name}".removeprefix(".")
    for child in ast.iter_child_nodes(node):
        yield from _calls(child, owner)
