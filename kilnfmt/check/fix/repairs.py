"""Fixes that cannot change what working code does.

Each either repairs a file that its host refuses, and that therefore does not work at all, or removes
something that has no effect.
"""

import ast
import json
import re
import tempfile
from collections.abc import Iterator, Sequence

from kilnfmt.check.checkers.processes import Checker, write_files
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.engine import check
from kilnfmt.check.fix.writing import altered, with_files
from kilnfmt.check.rule import CheckSupport
from kilnfmt.check.settings import Settings
from kilnfmt.core.decoding import Refused, decode_leniently
from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import Filter
from kilnfmt.core.model import REACHED_CODE, Artifact
from kilnfmt.core.project import Project
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.grammar import ruff_command
from kilnfmt.languages.python.standard import Version, standard_modules

# A repair can bring the next fault to light: a BOM hides a trailing comma, which hides a bad name.
_ROUNDS = 4
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[\]}])')
# Merely importing one of these does something.
_ACTIVE_MODULES = frozenset({"antigravity", "readline", "rlcompleter", "site", "this", "__hello__"})
_FIXED_BY_RUFF = ("ruff:F401", "ruff:F541")
# Through these, code can use a name that ruff takes for unused.
_LOOKUPS = ("eval", "exec", "globals", "locals", "vars", "__import__", "get_type_hints", "modules", "__doc__")


def fixed_files(
    project: Project, session: CheckSession, settings: Settings, only: Filter
) -> dict[str, bytes]:
    """The new bytes of each file that has a finding with a safe fix. Nothing is written."""
    files: dict[str, bytes] = {}
    support = session.rules.support(project.format)
    own = filter(is_fixable, (*project.artifacts, *project.related))
    chosen = {a.path for a in own if only(project, a)}
    settings = settings._replace(ruff_select=(*settings.ruff_select, "F541"))
    for _ in range(_ROUNDS):
        current = with_files(project, files) if files else project
        verdicts = check([current], session, settings, only=lambda _, a: a.path in chosen)
        repairs = safe_fixes(current, verdicts, support, settings)
        if not repairs:
            break
        files |= repairs
    return files


def safe_fixes(
    project: Project, verdicts: Sequence[Verdict], support: CheckSupport, settings: Settings
) -> dict[str, bytes]:
    """One round: the new bytes of each file in which a finding of `verdicts` has a safe fix."""
    repairs = {path: data for verdict in verdicts for path, data in _repairs(verdict, support)}
    tidied = _tidied(verdicts, support.inert_modules, settings.python_version)
    unsafe = altered(project, tidied, tidies=True)
    return repairs | {path: data for path, data in tidied.items() if path not in unsafe}


def is_fixable(artifact: Artifact) -> bool:
    """A program's files are left to its own formatter and linter, as `fmt` leaves them."""
    return artifact.kind not in REACHED_CODE and not artifact.within


def _repairs(verdict: Verdict, support: CheckSupport) -> Iterator[tuple[str, bytes]]:
    for finding in verdict.findings:
        data = verdict.artifact.files.get(finding.path, b"")
        try:
            text = _repaired(verdict.artifact, finding, data, support)
            if text is not None and text.encode() != data:
                yield finding.path, text.encode()
        except (ValueError, RecursionError, Refused):
            continue  # More is wrong with it than a safe fix can mend, and the finding stays.


def _repaired(artifact: Artifact, finding: Finding, data: bytes, support: CheckSupport) -> str | None:
    if finding.rule == "bad-encoding":
        text = decode_leniently(finding.path, data)
        # A file that is damaged by zero bytes passes for UTF-16, and then reads as nonsense.
        is_legible = len(text) < 2 or re.search("[!-~]", text[1:])
        return text if is_legible else None
    if finding.rule == "invalid-json":
        text = _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or "", data.decode())
        json.loads(text)  # Raises if trailing commas were not all that was wrong.
        return text
    if finding.rule == "invalid-metadata" and finding.path == artifact.path and support.repair:
        return support.repair(artifact, data.decode())
    return None


def _tidied(verdicts: Sequence[Verdict], provided: Sequence[str], version: Version) -> dict[str, bytes]:
    """Let ruff remove unused imports and needless f-prefixes, in files where that is certain to be safe."""
    groups: dict[str, dict[str, bytes]] = {}
    # `import a.b` also makes `a.b` reachable through any other name for `a`.
    inert = {*standard_modules(version), "collections.abc", *provided} - _ACTIVE_MODULES
    for verdict in verdicts:
        fixable = grouped((each.path, each) for each in verdict.findings if each.rule in _FIXED_BY_RUFF)
        for source in verdict.artifact.sources:
            if source.pointer or source.path not in fixable:
                continue
            if codes := _safe_codes(verdict.artifact, PythonCode(source), fixable[source.path], inert):
                groups.setdefault(codes, {})[source.path] = source.text.encode()
    tidied: dict[str, bytes] = {}
    for codes, files in groups.items():
        tidied.update(_ruff_fix(codes, files, version))
    return tidied


def _safe_codes(artifact: Artifact, code: PythonCode, found: list[Finding], inert: set[str]) -> str:
    # Ruff fixes a whole file at once, so a rule that a comment of ours silences anywhere is left alone.
    if "kilnfmt:" in code.source.text or any(lookup in code.source.text for lookup in _LOOKUPS):
        return ""
    codes = {finding.rule.removeprefix("ruff:") for finding in found}
    unused = [code.node_at(f.line, f.column) for f in found if f.rule == "ruff:F401"]
    # Other files may import names from a module that has no folder of its own, or from a test's helper.
    may_be_imported = artifact.folder is None or artifact.part_of is not None
    if may_be_imported or not all(_is_inert_import(statement, inert) for statement in unused):
        codes.discard("F401")
    return ",".join(sorted(codes))


def _is_inert_import(statement: ast.AST | None, inert: set[str]) -> bool:
    if isinstance(statement, ast.Import):
        modules = [alias.name for alias in statement.names]
    elif isinstance(statement, ast.ImportFrom) and not statement.level:
        modules = [statement.module or ""]
    else:
        return False
    return statement.col_offset == 0 and all(module in inert for module in modules)


def _ruff_fix(codes: str, files: dict[str, bytes], version: Version) -> Iterator[tuple[str, bytes]]:
    with tempfile.TemporaryDirectory(prefix="kilnfmt-") as folder:
        write_files(folder, {f"code/m{number}.py": data for number, data in enumerate(files.values())})
        Checker(ruff_command(version, "check", "code", "--fix-only", f"--select={codes}"), folder).wait()
        for number, (path, before) in enumerate(files.items()):
            with open(f"{folder}/code/m{number}.py", "rb") as stream:
                after = stream.read()
            if after != before:
                yield path, after.lstrip(b"\r\n")
