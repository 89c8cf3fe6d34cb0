"""How the files of a Kiln project fit together."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, project_rule, rule
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import Artifact, Source
from kilnfmt.core.places import at_file, at_json
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.model.names import folder_name, name_fault
from kilnfmt.formats.kiln.read.children import dig, subfolders
from kilnfmt.formats.kiln.rules.examples import (
    LOOKUP,
    PLAIN,
    TOOL_FOLDER,
    changed,
    lookup,
    metadata_text,
    run_config,
    tool,
)
from kilnfmt.trees.base import Unreadable, basename, join, parent, relative

_IDENTIFIED = ("code_tool", "tool_server")
_KILN = ("project_file",)
_OTHER_CODE = "def run(text): return text.lower()"
Found = Iterator[tuple[Artifact, Finding]]


def _clashes(
    artifacts: Iterable[Artifact], key: Callable[[Artifact], Hashable]
) -> Iterator[tuple[Artifact, Artifact]]:
    """Each artifact that shares its key, with one of those that it shares it with."""
    groups = grouped((key(artifact), artifact) for artifact in artifacts)
    for first, *others in groups.values():
        if others:
            yield first, others[0]
            yield from ((artifact, first) for artifact in others)


def _folders(*names: str) -> dict[str, str]:
    return {"code_tools/": "".join(f"{name}/\n" for name in names)}


@project_rule(
    "error",
    _KILN,
    before=tool(also=lookup("111"))._replace(shown=_folders("111 - Lookup", "111 - Shout")),
    after=tool(also=lookup())._replace(shown=_folders("111 - Shout", "222 - Lookup")),
)
def duplicate_id(project: Project, settings: Settings) -> Found:
    """Two tools, or two servers, have the same id.

    Kiln takes whichever the disk lists first, so teammates may run different code. This is what copying a
    folder by hand leads to.
    """
    named = (a for a in project.artifacts if a.kind in _IDENTIFIED and a.id is not None)
    for artifact, other in _clashes(named, lambda artifact: artifact.key):
        message = f"the id {artifact.id} is also that of {relative(parent(other.path), project.root)}"
        hint = "remove the copy, or give it a new id of 12 digits"
        yield artifact, at_json(artifact, ("id",), message, hint, "the order on disk decides which one runs")


@rule("error", (*_IDENTIFIED, "code_judge"), before=tool(id=None), after=tool(id="111"))
def missing_id(context: RuleContext) -> Iterator[Finding]:
    """A tool, server or judge has no id.

    Kiln invents another on every load, so nothing can refer to it.
    """
    data = context.artifact.parsed(dict)
    if data is not None and data.get("id") in (None, ""):
        hint = 'add "id" with 12 digits as a string; the name of the folder may hold the old one'
        yield context.at_json(("id",), "there is no id", hint, "nothing can refer to this")


@rule(
    "error",
    ("run_config",),
    before=run_config(["kiln_tool::code::111", LOOKUP], lookup(function="shout")),
    after=run_config(["kiln_tool::code::111"], lookup(function="shout")),
)
def duplicate_function_name(context: RuleContext) -> Iterator[Finding]:
    """A run config gives the model two tools of the same function name.

    Kiln refuses to start the run. Elsewhere in a project a name may repeat, as it does for an archived tool
    and its successor.
    """
    seen: dict[str | None, str] = {}
    for callee in context.allowed_calls:
        if not callee.name or not callee.found:
            continue
        if callee.name in seen:
            message = f"`{callee.name}` is also the function name of {seen[callee.name]}"
            hint = "remove one of the two, or rename it"
            yield context.at_json(callee.pointer, message, hint, "every run with this config fails")
        seen[callee.name] = callee.entry


@project_rule(
    "error",
    _KILN,
    before=changed(
        {"code_tool.kiln": f'{metadata_text()[:-1]}, "code": "{_OTHER_CODE}"}}'},
        {"tool.py": PLAIN, "code_tool.kiln": f'"code": "{_OTHER_CODE}",\n'},
    ),
    after=tool(f"{_OTHER_CODE}\n"),
)
def inline_code(project: Project, settings: Settings) -> Found:
    """The metadata has a `code` key, so Kiln never reads the `.py` file.

    Whoever reads or edits that file sees a program that does not run. If there is no such file, or it holds
    the same code, this is only a warning.
    """
    for artifact in project.artifacts:
        for source in artifact.sources:
            if not source.pointer or artifact.kind not in KILN_CODE:
                continue
            hides = _hides_other_code(project, artifact, source)
            if hides:
                message = f"the inline code hides {source.name}"
            else:
                message = f"the code is inline, not in {source.name}"
            hint = f"put the code that should run in {source.name}, and remove this key"
            finding = at_json(artifact, source.pointer, message, hint, "this is what Kiln runs", key=True)
            yield artifact, finding.as_warning(not hides)


def _hides_other_code(project: Project, artifact: Artifact, inline: Source) -> bool:
    if inline.name not in artifact.siblings:
        return False
    try:
        beside = project.tree.read(join(artifact.folder or "", inline.name))
    except Unreadable:
        return True
    return beside.splitlines() != inline.text.encode(errors="replace").splitlines()


@project_rule(
    "error",
    _KILN,
    before=tool(also=lookup(folder=TOOL_FOLDER.lower()))._replace(
        shown=_folders("111 - Shout", "111 - shout")
    ),
    after=tool(also=lookup())._replace(shown=_folders("111 - Shout", "222 - Lookup")),
)
def folder_collision(project: Project, settings: Settings) -> Found:
    """Two folders have names that differ only in case or in Unicode form.

    On macOS and Windows they are one folder, so a checkout there mixes their files.
    """
    housed = (a for a in project.artifacts if a.folder and a.part_of is None)
    for artifact, other in _clashes(
        housed, lambda a: unicodedata.normalize("NFD", a.folder or "").casefold()
    ):
        twin = relative(other.folder or "", project.root)
        message = f"this folder collides with {twin} on a disk that ignores case"
        yield artifact, at_file(artifact, artifact.path, None, message, "rename one of the two folders")


@project_rule(
    "warning",
    _KILN,
    before=tool(name="Yell")._replace(shown={f"{TOOL_FOLDER}/code_tool.kiln": '"name": "Yell",\n'}),
    after=tool()._replace(shown={f"{TOOL_FOLDER}/code_tool.kiln": '"name": "Shout",\n'}),
)
def stale_folder_name(project: Project, settings: Settings) -> Found:
    """A tool's folder is not named after its id and name.

    Kiln does not mind, and does not rename the folder when the tool is renamed. People look in the wrong
    place.
    """
    for artifact in project.artifacts:
        if (
            artifact.kind != "code_tool"
            or not artifact.id
            or not artifact.folder
            or artifact.folder == project.root
        ):
            continue
        actual = basename(artifact.folder)
        if actual == f"{artifact.id} - {artifact.name}" or name_fault(artifact.name):
            continue
        expected = folder_name(artifact.id, artifact.name)
        if unicodedata.normalize("NFKD", actual) != expected:
            message = f"the folder is called `{actual}`, but Kiln would call it `{expected}`"
            hint = "`kilnfmt rename` or `git mv` mends this"
            yield artifact, at_json(artifact, ("name",), message, hint)


@project_rule(
    "warning",
    _KILN,
    before=changed({"code_tool.kiln": None}, {f"{TOOL_FOLDER}/": "tool.py\n"}),
    after=changed({}, {f"{TOOL_FOLDER}/": "code_tool.kiln\ntool.py\n"}),
)
def orphan_code(project: Project, settings: Settings) -> Found:
    """A folder in `code_tools` has a `tool.py`, but no `code_tool.kiln`.

    Kiln passes over it. The metadata may never have been added to git.
    """
    known = {*project.unread, *(artifact.folder for artifact in project.artifacts)}
    for folder, entries in subfolders(project.tree, join(project.root, layout.TOOLS_FOLDER), [], skip=known):
        if layout.TOOL_CODE in entries:
            message = f"there is no {layout.TOOL_FILE} beside this, so Kiln does not see a tool"
            finding = Finding(join(folder, layout.TOOL_CODE), 1, 1, message, "add it, or remove the folder")
            project_file = project.related[0]
            yield project_file, finding


def _task_tool(run_config_id: str) -> Example:
    properties = f'"task_id": "400", "run_config_id": "{run_config_id}", '
    properties += '"name": "help", "description": "", "is_archived": false'
    server = f'{{"id": "3", "name": "Help", "type": "kiln_task", "properties": {{{properties}}}, '
    files = {
        "external_tool_servers/3 - Help/external_tool_server.kiln": server
        + '"model_type": "external_tool_server"}',
        "tasks/400 - Help/task.kiln": '{"id": "400"}',
    }
    shown = {"external_tool_server.kiln": f'"run_config_id": "{run_config_id}",\n'}
    return run_config([], Example(files, {}))._replace(shown=shown)


@project_rule("error", ("tool_server",), before=_task_tool("999"), after=_task_tool("500"))
def missing_task(project: Project, settings: Settings) -> Found:
    """A task that is used as a tool names a task or a run config that the project does not have.

    Every call to that tool fails. If the entry is archived, this is only a warning.
    """
    for server in project.artifacts:
        if server.kind != "tool_server" or dig(server.data, ("type",)) != "kiln_task":
            continue
        for kind in ("task", "run_config"):
            pointer = ("properties", f"{kind}_id")
            id = dig(server.data, pointer)
            if isinstance(id, str) and not project.related_with_key(f"{kind}:{id}"):
                message = f"there is no {kind.replace('_', ' ')} with the id {id}"
                hint = "restore it, or remove this entry"
                finding = at_json(server, pointer, message, hint, "every call fails")
                yield server, finding.as_warning(server.archived)
