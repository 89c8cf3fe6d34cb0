"""Code in the source's checkout that a copy starts or imports. It is in no item's folder, so it stays."""

import os
from collections.abc import Mapping, Sequence

from kilnfmt.core.graph import walk
from kilnfmt.core.model import REACHED_CODE, SERVER, Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.wording import first_few
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.read.children import dig
from kilnfmt.jobs.migrate.copies import Copy
from kilnfmt.jobs.migrate.record import mark
from kilnfmt.jobs.migrate.results import Note
from kilnfmt.trees.base import is_within, join, relative
from kilnfmt.trees.checkouts import checkout_around, place_in_checkout
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import OverlayTree


def with_missing_code(
    copies: Sequence[Copy], source: Project, dest: Project
) -> tuple[list[Copy], list[Note]]:
    """A server entry whose program the destination lacks is a failure. The rest are warnings."""
    if source.location and place_in_checkout(source.location):
        source = _in_its_checkout(source, {})
    if not any(artifact.kind in REACHED_CODE for artifact in source.artifacts):
        return list(copies), []
    after = _in_its_checkout(dest, {path: data for copy in copies for path, data in copy.written.items()})
    result, notes = [], []
    for copy in copies:
        kind, name = copy.step.kind, copy.step.name
        ours, theirs = after.with_key(f"{kind}:{copy.step.id}"), source.with_key(copy.original.artifact.key)
        # An entry that was pointed elsewhere here no longer needs the source's program.
        if ours and theirs and _command(ours[0]) == _command(theirs[0]):
            held = _code_of(after, ours[0])
            marks = set(held.values())
            missing = [path for path, code in _code_of(source, theirs[0]).items() if code not in marks]
            files = first_few(missing, 10)
            if missing and copy.present and held.keys() >= set(missing):
                message = f"{name} runs the destination's {files}, which differs from the source's"
                notes.append(Note(message, "compare the two by hand"))
            elif missing and kind == SERVER:
                message = f"the server {name} starts {files}, which the destination does not have"
                hint = "copy that by hand, and give the entry the absolute path of the copy"
                copy = copy._replace(failures=[*copy.failures, Note(message, hint)])
            elif kind == SERVER and (own := _in_own_folder(source, theirs[0])):
                # With such a note, a move leaves the original where it is.
                message = f"the server {name} still starts the source's {first_few(own)}, not the copy of it"
                hint = "give the entry the absolute path of the copy"
                copy = copy._replace(notes=[*copy.notes, Note(message, hint)])
            elif missing:
                message = f"{name} runs {files} of the source's checkout, which does not travel"
                notes.append(Note(message, "copy that by hand, or install it where Kiln runs"))
        result.append(copy)
    return result, notes


def _in_own_folder(project: Project, server: Artifact) -> list[str]:
    folder = relative(server.folder or "", project.root)
    return [relative(path, folder) for path in _code_of(project, server) if is_within(path, folder)]


def _in_its_checkout(project: Project, written: Mapping[str, bytes]) -> Project:
    """A migration reads nothing outside a project, but a program may lie above it."""
    location = project.location or ""
    top, root = checkout_around(location) or location, place_in_checkout(location)
    files = {join(root, path): content for path, content in written.items()}
    return read_kiln(OverlayTree(FolderTree(top, confined=True), files), root)


def _command(artifact: Artifact) -> list[object]:
    return [dig(artifact.data, ("properties", key)) for key in ("command", "args")]


def _code_of(project: Project, artifact: Artifact) -> dict[str, str]:
    """The mark of each file that it reaches, by its path as seen from the project."""

    def onward(caller: Artifact) -> list[Artifact]:
        return [callee for callee in project.callees(caller) if callee.kind in REACHED_CODE]

    found = {}
    for code in walk(onward(artifact), onward):
        # What cannot be read is known to be the same only where it is.
        for path, content in (code.files or {code.path: os.fsencode(project.location or "")}).items():
            found[relative(path, project.root)] = mark(content)
    return found
