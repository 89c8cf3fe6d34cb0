"""Read every file under tools/: those that Kerf executes, and whatever they might load."""

from hashlib import sha256
from typing import Any

from kilnfmt.core.decoding import Reading, Refused, unreadable
from kilnfmt.core.model import Artifact, Problem, Source
from kilnfmt.formats.kerf import layout
from kilnfmt.formats.kerf.registrations import read_registrations, registered_by
from kilnfmt.languages.python.parsing import decode_module, parse_file
from kilnfmt.trees.base import FOLDER, LINK, Missing, Tree, Unreadable, basename, join, relative


def read_files(tree: Tree, root: str) -> list[Artifact]:
    """`data` holds a file's `Registrations` if Kerf executes it and it compiles."""
    paths, unlisted = walk(tree, root, layout.TOOLS_FOLDER, "kerf_file")
    tree.prefetch(paths)
    caches = [path for path in paths if layout.is_cache(path)]
    paths = [path for path in paths if not layout.is_litter(path)]
    siblings = tuple(
        sorted({relative(relative(path, root), layout.TOOLS_FOLDER).split("/")[0] for path in paths})
    )
    files = [*(_read_file(tree, root, path)._replace(siblings=siblings) for path in paths), *unlisted]
    files += filter(None, (_suspect_cache(tree, root, path) for path in caches))
    keys = [file.key for file in files]
    # The last registration of a name wins, so that is the file which the name leads to.
    owners = {(r.role, r.name): file.id for file in files for r in registered_by(file).known}
    for index, file in enumerate(files):
        if layout.is_loaded(file.id or ""):
            won = [r for r in registered_by(file).known if owners[r.role, r.name] == file.id]
            first = next((r for r in won if r.role == "tool"), None)
            files[index] = file._replace(
                # Kerf executes all the files before it calls any, and each can replace another's tools.
                calls=(*keys[:index], *keys[index + 1 :]),
                function_name=first.name if first else None,
                aliases=tuple(dict.fromkeys(r.name for r in won)),
                description=first.summary if first else "",
            )
    return files


def _suspect_cache(tree: Tree, root: str, path: str) -> Artifact | None:
    """Nobody can read bytecode, so this can never be approved."""
    from kilnfmt.formats.kerf.caches import why_suspect

    reading, id = Reading(tree), relative(path, root)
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
    reading, id = Reading(tree), relative(path, root)
    name = relative(id, layout.TOOLS_FOLDER)
    data = reading.raw(path)
    behaviour: dict[str, Any] = {"file": id}
    sources, registrations = [], None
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
    paths, unlisted = [], []
    pending = [(join(root, name), False)]
    for folder, is_linked in pending:
        try:
            entries = tree.entries(folder)
        except Missing:
            continue
        except Unreadable as error:
            id, problems = relative(folder, root), (unreadable(error),)
            unlisted.append(Artifact(kind, id, basename(folder), folder, {}, {}, problems=problems))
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
