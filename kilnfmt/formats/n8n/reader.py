"""Find the nodes that run code in a folder's JSON files. Git hooks run this on every folder."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping

from kilnfmt.core.decoding import Refused, as_utf8, decode_leniently, parse_json, unreadable
from kilnfmt.core.model import Artifact
from kilnfmt.formats.n8n.names import KIND
from kilnfmt.trees.base import FOLDER, TooLarge, Tree, Unreadable, basename, join

# Every type of node has this in its name: n8n's own, those for AI, and a community's.
_PACKAGE = b"n8n-nodes-"
# With its closing quote, which a type that is only quoted inside a string would have escaped.
_TYPE_END = rb"""n8n-nodes-[\w-]{1,100}\.[\w-]{1,100}['"]"""
_TYPE_KEY = rb"""type['"]?\s*:\s*['"](?:@[\w.-]{1,100}\\?/)?n8n-nodes-[\w-]{1,100}\."""
# A character of those written as an escape. No JSON writer does that, but every reader accepts it.
_ESCAPED = rb"\\u00(2[d-fD-F]|3[0-9]|[46][0-9a-fA-F]|[57][0-9aA]|5[fF])"
# More than a type takes if each of its characters is escaped, in UTF-32.
_OVERLAP_BYTES = 8192
# An object, or a list of them.
_JSON_START = rb"[\s\[]*\{"
# What a workflow that was cut off before the first type may still hold.
_TRACES = (_PACKAGE, b'"jsCode"', b'"pythonCode"')


def read_folder(tree: Tree, folder: str, entries: Mapping[str, str]) -> list[Artifact] | None:
    paths = [join(folder, name) for name in entries if _is_json(name) and entries[name] != FOLDER]
    if not paths:
        return None
    tree.prefetch(paths)
    artifacts = []
    for path in paths:
        try:
            artifacts += read_file(path, tree.read(path))
        except Unreadable as error:
            artifacts += _unreadable_workflow(path, error)
    return _with_scripts(tree, folder, artifacts) or None


def _with_scripts(tree: Tree, folder: str, artifacts: list[Artifact]) -> list[Artifact]:
    """A command can start the checkout's scripts. A node's Python cannot import its modules."""
    commands = [each for each in artifacts if any(source.language == "shell" for source in each.sources)]
    if not commands:
        return artifacts
    from kilnfmt.formats.programs import with_programs

    followed = with_programs(tree, folder, commands)
    # That gives each command's artifact anew, in order, and then one for each script.
    callers = dict(zip(map(id, commands), followed, strict=False))
    return [callers.get(id(each), each) for each in artifacts] + followed[len(commands) :]


def read_named(tree: Tree, path: str) -> list[Artifact]:
    """The nodes in a file of any name. Prose or code that only quotes a workflow has none."""
    try:
        data = tree.read(path)
    except Unreadable as error:
        return _unreadable_workflow(path, error) if re.match(_JSON_START, as_utf8(error.start)) else []
    return read_file(path, data) if re.match(_JSON_START, as_utf8(data)) else []


def reread(tree: Tree, folder: str, approved: Collection[str]) -> list[Artifact]:
    """A file that was approved by name is read from then on, whatever its suffix."""
    found = read_folder(tree, folder, tree.entries(folder)) or []
    named = [path for path in sorted(approved) if not _is_json(path)]
    return found + [artifact for path in named for artifact in read_named(tree, path)]


def _is_json(path: str) -> bool:
    return path[-5:].lower() == ".json"


def _unreadable_workflow(path: str, error: Unreadable) -> list[Artifact]:
    """A name alone does not make a file a workflow, so one that is too large is searched from end to end."""
    if not (isinstance(error, TooLarge) and _may_be_workflow(error.pieces())):
        return []
    problem = unreadable(error)._replace(path=path, hint="unpin the workflow's data, and export it again")
    return [Artifact(KIND, None, basename(path), path, {}, {}, problems=(problem,))]


def _may_be_workflow(pieces: Iterable[bytes]) -> bool:
    overlap = b""
    try:
        for piece in pieces:
            # Without its zero bytes, ASCII reads the same in UTF-16 and UTF-32.
            text = overlap + piece.replace(b"\0", b"")
            if _names_a_node_type(_unescaped(text)):
                return True
            overlap = text[-_OVERLAP_BYTES:]
    except Unreadable:
        return True  # The rest may hold anything.
    return False


def read_file(path: str, data: bytes) -> list[Artifact]:
    """The nodes that run code. A broken workflow is one artifact with a problem; other JSON is none."""
    plain = _unescaped(as_utf8(data))
    cut_off = _is_cut_off(plain)
    if not (cut_off or _names_a_node_type(plain)):
        return []
    try:
        document = parse_json(path, decode_leniently(path, data))
    except Refused as refusal:
        if not (cut_off or re.search(_TYPE_KEY, plain)):
            return []
        return [Artifact(KIND, None, basename(path), path, {}, {path: data}, problems=(refusal.problem,))]
    from kilnfmt.formats.n8n.artifacts import artifacts_in

    return artifacts_in(path, data, document)


def _is_cut_off(data: bytes) -> bool:
    if data[-3:].rstrip().endswith((b"\n}", b"\n]")) or b'"nodes"' not in data:
        return False
    return data.count(b"{") > data.count(b"}") and any(trace in data for trace in _TRACES)


def _names_a_node_type(data: bytes) -> bool:
    return _PACKAGE in data and re.search(_TYPE_END, data) is not None


def _unescaped(data: bytes) -> bytes:
    if b"\\u00" not in data:
        return data
    return re.sub(_ESCAPED, lambda escape: bytes([int(escape[1], 16)]), data)
