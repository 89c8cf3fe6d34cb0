"""Read each program that a server entry starts, together with the checkout's files that it imports."""

from collections.abc import Sequence
from hashlib import sha256

from kilnfmt import limits
from kilnfmt.core.decoding import Reading, Refused
from kilnfmt.core.graph import walk
from kilnfmt.core.model import PROGRAM, SERVER, Artifact, Problem, Source
from kilnfmt.formats.programs.commands import Start, started_by
from kilnfmt.formats.programs.files import CheckoutFiles
from kilnfmt.formats.programs.imports import imported_by
from kilnfmt.languages.python.parsing import decode_module
from kilnfmt.trees.base import Tree

_LANGUAGES = {"py": "python", "pyw": "python", "json": "text"}
_LANGUAGES |= dict.fromkeys(("js", "mjs", "cjs", "jsx"), "javascript")
_LANGUAGES |= dict.fromkeys(("ts", "mts", "cts", "tsx"), "typescript")
_LANGUAGES |= dict.fromkeys(("sh", "bash", "zsh"), "shell")


def read_programs(tree: Tree, root: str, artifacts: Sequence[Artifact]) -> list[Artifact]:
    files, callers = CheckoutFiles(tree, root), []
    starts: dict[str, list[Start]] = {}
    for artifact in artifacts:
        found = list(started_by(artifact.behaviour, files, tree)) if artifact.kind == SERVER else []
        for start in found:
            starts.setdefault(start.path, []).append(start)
        keys = dict.fromkeys(f"{PROGRAM}:{files.name_of(start.path)}" for start in found)
        callers.append(artifact._replace(calls=(*artifact.calls, *keys)) if keys else artifact)
    return [*callers, *(_read_program(Reading(tree), files, ways) for ways in starts.values())]


def _read_program(reading: Reading, files: CheckoutFiles, ways: Sequence[Start]) -> Artifact:
    """`ways` are the starts of one file, by all the servers that name it."""
    main, search = ways[0].path, dict.fromkeys(folder for way in ways for folder in way.search)
    sources: list[Source] = []
    binaries: dict[str, str] = {}
    room = limits.PROGRAM_BYTES

    def read(path: str) -> list[str]:
        nonlocal room
        if room < 0 or (data := reading.raw(path)) is None:
            return []
        if (room := room - len(data)) < 0:
            message = f"with its imports, the program holds more than {limits.PROGRAM_BYTES >> 20} MiB"
            reading.problems.append(
                Problem("over-limit", main, message, "install the bulk of it as a package")
            )
            return []
        language = _language(path, data, path == main and any(way.is_python for way in ways))
        try:
            text = decode_module(path, data) if language == "python" else data.decode()
        except Refused as refusal:
            reading.problems.append(refusal.problem)
        except UnicodeDecodeError:
            binaries[files.name_of(path)] = f"{len(data):,} bytes, SHA-256 {sha256(data).hexdigest()}"
        else:
            sources.append(Source(files.name_of(path), path, text, language))
            return list(imported_by(sources[-1], search, files))
        return []

    list(walk([main, *(path for way in ways for path in way.along)], read, key=str))
    name = files.name_of(main)
    behaviour = {"file": name, "not_text": binaries} if binaries else {"file": name}
    problems = tuple(reading.problems)
    return Artifact(PROGRAM, name, name, main, behaviour, reading.files, tuple(sources), problems=problems)


def _language(path: str, data: bytes, is_python: bool) -> str:
    shebang = data[:200].partition(b"\n")[0] if data.startswith(b"#!") else b""
    if (is_python or b"python" in shebang) and not path.lower().endswith(".pyz"):
        return "python"
    by_shebang = "javascript" if b"node" in shebang else "shell" if shebang.endswith(b"sh") else "other"
    return _LANGUAGES.get(path.rpartition(".")[2].lower(), by_shebang)
