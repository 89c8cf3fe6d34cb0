"""Read all that can run in a Kiln project: tools, judges, their tests, server entries and grants.

Nothing here validates. A tool that Kiln would refuse today is still shown, hashed and checked.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from kilnfmt.core.decoding import Reading, unreadable
from kilnfmt.core.model import Artifact, Pointer, Problem, Source
from kilnfmt.core.spelling import folded
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.tool_ids import artifact_keys
from kilnfmt.formats.kiln.read.children import children, dig, files_under, text_at, unlisted
from kilnfmt.formats.kiln.read.grants import read_grants
from kilnfmt.formats.kiln.read.references import run_config_calls
from kilnfmt.formats.programs import with_programs
from kilnfmt.trees.base import Tree, Unreadable, basename, fold, is_backup, join, relative

# No host or model acts on these. Every other key, known or not, is part of the digest.
_COSMETIC = frozenset({"name", "description", "created_at", "created_by", "is_archived"})
# A key that is left out and a key that holds its default mean the same.
_TOOL_DEFAULTS: dict[str, Any] = {"v": 1, "timeout_seconds": 60, "tool_allowlist": []}
_JUDGE_DEFAULTS: dict[str, Any] = {"reference_keys": [], "timeout_seconds": 180, "tool_allowlist": []}
_LONGEST_NAME = 64

# The judges of kiln-ai 1.2.0 that run no code.
_OLDER_CONFIG_TYPES = ("g_eval", "llm_as_judge")
_TYPES_WITHOUT_CODE = (
    "llm_judge",
    "exact_match",
    "pattern_match",
    "set_check",
    "tool_call_check",
    "contains",
    "step_count_check",
)
_CODE_KEYS = ("code", "script", "source", "command")
_LANGUAGES = {"py": "python", "js": "javascript", "mjs": "javascript", "cjs": "javascript", "sh": "shell"}
_OTHER_SUFFIXES = ("ts", "bash", "ps1", "rb", "pl", "php", "lua", "r", "wasm", "pyc", "so")


def read_project(tree: Tree, root: str, entries: Mapping[str, str]) -> list[Artifact] | None:
    names = folded(entries)
    if layout.PROJECT_FILE in names:
        return read_all(tree, root)
    # What has lost its project.kiln must not drop out of sight.
    if not names.keys().isdisjoint((layout.TOOLS_FOLDER, layout.SERVERS_FOLDER, "tasks")):
        artifacts = read_all(tree, root)
        if any(artifact.folder or artifact.kind == layout.GRANT for artifact in artifacts):
            return artifacts
    if layout.TOOL_FILE in names:
        return list(_tool_and_tests(tree, root, entries))
    return None


def read_all(tree: Tree, root: str) -> list[Artifact]:
    return with_programs(tree, root, read_own(tree, root), provided=("kiln",))


def read_own(tree: Tree, root: str) -> list[Artifact]:
    """Without the code of the checkout that they start or import."""
    grants = []
    granted_by: dict[str | None, tuple[str, ...]] = {}
    for grant, config_ids in read_grants(tree, root):
        grants.append(grant)
        granted_by |= dict.fromkeys(config_ids, (grant.key,))
    servers = _servers(tree, root, granted_by)
    return [*_tools(tree, root), *servers, *_judges(tree, root), *grants]


def read_tool_folder(tree: Tree, root: str, folder: str) -> list[Artifact]:
    artifacts = list(_tool_and_tests(tree, folder, tree.entries(folder)))
    return with_programs(tree, root, artifacts, provided=("kiln",))


def family(kind: str, behaviour: Mapping[str, Any]) -> str | None:
    """A clone keeps its function name if the original is archived, and else is offered it with `_copy`."""
    name = text_at(behaviour, "tool_function_name") if kind == "code_tool" else None
    return name and re.sub(r"(?:_copy(?:_?\d+)?|_v\d+)+$", "", name[:_LONGEST_NAME])


def _tools(tree: Tree, root: str) -> Iterator[Artifact]:
    failures: list[Unreadable] = []
    folders = children(tree, root, (layout.TOOLS_FOLDER,), layout.TOOL_FILE, failures)
    tree.prefetch(
        [f"{folder}/{name}" for folder, names in folders for name in names if name.endswith((".kiln", ".py"))]
    )
    for folder, entries in folders:
        yield from _tool_and_tests(tree, folder, entries)
    yield from unlisted("code_tool", failures)


def _tool_and_tests(tree: Tree, folder: str, entries: Mapping[str, str]) -> Iterator[Artifact]:
    return _with_tests(tree, read_tool(tree, folder, entries))


def _with_tests(tree: Tree, tool: Artifact) -> Iterator[Artifact]:
    yield tool
    if any(map(_is_test_file, tool.siblings)):
        yield _read_tests(tree, tool.folder or "", tool)


def read_tool(tree: Tree, folder: str, entries: Mapping[str, str]) -> Artifact:
    path = join(folder, layout.TOOL_FILE)
    reading = Reading(tree)
    data = reading.json_object(path)
    sources = _code(reading, path, data, (), join(folder, layout.TOOL_CODE))
    fields = data or {}
    return Artifact(
        kind="code_tool",
        id=text_at(data, "id"),
        name=_name(data, folder),
        path=path,
        behaviour=_TOOL_DEFAULTS | _without(fields, _COSMETIC | {"code"}) if data is not None else {},
        files=reading.files,
        sources=sources,
        calls=artifact_keys(fields.get("tool_allowlist")),
        problems=tuple(reading.problems),
        function_name=text_at(data, "tool_function_name"),
        description=text_at(data, "tool_description") or "",
        schema=fields.get("parameters_schema"),
        archived=fields.get("is_archived") is True,
        folder=folder,
        siblings=tuple(entries),
        data=data,
    )


def _is_test_file(name: str) -> bool:
    name = name.lower()
    return name.endswith(("_test.py", "conftest.py")) or (name.startswith("test_") and name.endswith(".py"))


def _read_tests(tree: Tree, folder: str, tool: Artifact) -> Artifact:
    """Tests can import any Python file in their folder, so all of those are approved together."""
    reading = Reading(tree)
    sources = []
    failures: list[Unreadable] = []
    code = layout.CODE_FILES[tool.kind]
    for path, _ in files_under(tree, folder, failures):
        if fold(path).endswith(".py") and fold(relative(path, folder)) != code:
            text = reading.text(path)
            if text is not None:
                sources.append(Source(relative(path, folder), path, text))
    reading.problems += map(unreadable, failures)
    main = f"test_{code}" if f"test_{code}" in tool.siblings else next(filter(_is_test_file, tool.siblings))
    return Artifact(
        kind=layout.TESTS_KINDS[tool.kind],
        id=tool.id,
        name=tool.name,
        path=join(folder, main),
        behaviour={"id": tool.id},
        files=reading.files,
        sources=tuple(sources),
        calls=(tool.key,),
        problems=tuple(reading.problems),
        function_name=tool.function_name,
        archived=tool.archived,
        folder=folder,
        siblings=tool.siblings,
        part_of=tool.key,
    )


def _servers(tree: Tree, root: str, granted_by: Mapping[str | None, tuple[str, ...]]) -> Iterator[Artifact]:
    """`granted_by` has the key of the grant that a run config makes, by the config's id."""
    failures: list[Unreadable] = []
    folders = children(tree, root, (layout.SERVERS_FOLDER,), layout.SERVER_FILE, failures)
    tree.prefetch([join(folder, layout.SERVER_FILE) for folder, _ in folders])
    task_calls = cache(lambda: run_config_calls(tree, root))
    for folder, _ in folders:
        path = join(folder, layout.SERVER_FILE)
        reading = Reading(tree)
        data = reading.json_object(path)
        behaviour = {"v": 1} | _without(data, _COSMETIC) if data is not None else {}
        properties = dig(data, ("properties",))
        if isinstance(properties, dict):
            behaviour["properties"] = _without(properties, frozenset({"is_archived"}))
        is_task = text_at(data, "type") == "kiln_task"
        calls: tuple[str, ...] = ()
        if is_task:
            config_id = text_at(properties, "run_config_id")
            calls = task_calls().get(config_id, ()) + granted_by.get(config_id, ())
        yield Artifact(
            kind="tool_server",
            id=text_at(data, "id"),
            name=_name(data, folder),
            path=path,
            behaviour=behaviour,
            files=reading.files,
            calls=calls,
            problems=tuple(reading.problems),
            function_name=text_at(properties, "name") if is_task else None,
            description=(text_at(properties, "description") or "") if is_task else "",
            archived=dig(properties, ("is_archived",)) is True,
            folder=folder,
            data=data,
        )
    yield from unlisted("tool_server", failures)


def _judges(tree: Tree, root: str) -> Iterator[Artifact]:
    failures: list[Unreadable] = []
    folders = children(tree, root, ("tasks", "evals", layout.JUDGES_FOLDER), layout.JUDGE_FILE, failures)
    tree.prefetch(
        [join(folder, name) for folder, _ in folders for name in (layout.JUDGE_FILE, layout.JUDGE_CODE)]
    )
    for folder, entries in folders:
        reading = Reading(tree)
        data = reading.json_object(join(folder, layout.JUDGE_FILE))
        # A config that does not parse may well be a code judge, so only one that does is passed over.
        if data is None or dig(data, ("properties", "type")) == "code_eval":
            yield from _with_tests(tree, _code_judge(reading, folder, entries, data))
        else:
            yield from _unknown_judge(reading, folder, data)
    yield from unlisted("code_judge", failures)


def _code_judge(
    reading: Reading, folder: str, entries: Mapping[str, str], data: dict[str, Any] | None
) -> Artifact:
    path = join(folder, layout.JUDGE_FILE)
    behaviour: dict[str, Any] = {}
    if data is not None:
        behaviour = {"v": 1, "model_name": None, "model_provider": None} | _without(data, _COSMETIC)
        behaviour["properties"] = _JUDGE_DEFAULTS | _without(data["properties"], frozenset({"code"}))
    sources: tuple[Source, ...] = ()
    if data is not None or layout.JUDGE_CODE in folded(entries):
        sources = _code(reading, path, data, ("properties",), join(folder, layout.JUDGE_CODE))
    return Artifact(
        kind="code_judge",
        id=text_at(data, "id"),
        name=_name(data, folder),
        path=path,
        behaviour=behaviour,
        files=reading.files,
        sources=sources,
        calls=artifact_keys(dig(data, ("properties", "tool_allowlist"))),
        problems=tuple(reading.problems),
        folder=folder,
        siblings=tuple(entries),
        data=data,
    )


def _unknown_judge(reading: Reading, folder: str, data: dict[str, Any]) -> Iterator[Artifact]:
    """A newer Kiln may run a judge whose type kilnfmt does not know, so whatever looks like code counts."""
    if is_known_to_run_no_code(data):
        return
    path = join(folder, layout.JUDGE_FILE)
    behaviour = _without(data, _COSMETIC)
    sources = (*code_inline(path, behaviour), *code_beside(reading, folder))
    if sources or reading.problems:
        yield Artifact(
            kind=layout.UNKNOWN_JUDGE,
            id=text_at(data, "id"),
            name=_name(data, folder),
            path=path,
            behaviour=behaviour,
            files=reading.files,
            sources=sources,
            calls=artifact_keys(dig(data, ("properties", "tool_allowlist"))),
            problems=tuple(reading.problems),
            folder=folder,
            data=data,
        )


def _code(reading: Reading, path: str, data: Any, holder: Pointer, code_path: str) -> tuple[Source, ...]:
    """The code that Kiln would run: an inline `code` key wins, and the file is then never read."""
    name = basename(code_path)
    fields = dig(data, holder) or {}
    if "code" not in fields:
        text = reading.text(code_path)
        return () if text is None else (Source(name, code_path, text),)
    if isinstance(fields["code"], str):
        return (Source(name, path, fields["code"], pointer=(*holder, "code")),)
    hint = f"remove the key, so that Kiln reads {name}"
    reading.problems.append(Problem("invalid-metadata", path, "`code` must be a string", hint))
    return ()


def _name(data: Any, folder: str) -> str:
    return text_at(data, "name") or basename(folder).split(" - ", 1)[-1]


def _without(fields: dict[str, Any], keys: frozenset[str]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def is_known_to_run_no_code(config: dict[str, Any]) -> bool:
    config_type = config.get("config_type", "g_eval")
    judge_type = dig(config, ("properties", "type"))
    if config_type in _OLDER_CONFIG_TYPES:
        return judge_type is None or judge_type in _TYPES_WITHOUT_CODE
    return config_type == "v2" and judge_type in _TYPES_WITHOUT_CODE


def code_inline(path: str, value: Any, at: Pointer = ()) -> Iterator[Source]:
    """Each text, at any depth, whose key says that it is code."""
    if isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        for key, member in members:
            yield from code_inline(path, member, (*at, key))
    elif isinstance(value, str) and value and str(at[-1]).rpartition("_")[2] in _CODE_KEYS:
        yield Source(".".join(map(str, at)), path, value, "unknown", at)


def code_beside(reading: Reading, folder: str) -> Iterator[Source]:
    """Each file that is named as a scorer, or as code in some language."""
    failures: list[Unreadable] = []
    for path, _ in files_under(reading.tree, folder, failures):
        stem, _, suffix = fold(basename(path)).rpartition(".")
        is_code = suffix in _LANGUAGES or suffix in _OTHER_SUFFIXES or "scorer" in (stem, suffix)
        if is_code and not is_backup(basename(path)) and (text := reading.text(path)) is not None:
            yield Source(relative(path, folder), path, text, _LANGUAGES.get(suffix, "unknown"))
    reading.problems += map(unreadable, failures)
