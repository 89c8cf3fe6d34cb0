"""The fixes that an editor can offer for a finding. Nothing is written."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kilnfmt.check.config import load_settings
from kilnfmt.check.fix.repairs import is_fixable, safe_fixes
from kilnfmt.check.rulebook import RuleBook, is_silenced
from kilnfmt.check.settings import Settings
from kilnfmt.core.decoding import offset_in_string
from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.core.model import Artifact, Source
from kilnfmt.core.places import text_of
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.registry import FORMATS
from kilnfmt.jobs.editor.callees import callees_at
from kilnfmt.jobs.write.allow import with_allowed
from kilnfmt.jobs.write.outcome import require_no_new_refusal
from kilnfmt.jobs.write.schema import changes_from_code
from kilnfmt.languages.python.parsing import syntax_dump

_COMMENT_SIGNS = {"python": "#", "javascript": "//"}
_RULES = RuleBook(FORMATS)


class Fix(NamedTuple):
    title: str
    path: str
    """In the project's tree. It need not be the file of the finding."""
    content: bytes


def fixes_for(verdict: Verdict, finding: Finding) -> Iterator[Fix]:
    project, artifact, findings = verdict
    settings = load_settings(project, _RULES)
    if is_fixable(artifact):
        alike = verdict._replace(findings=[each for each in findings if each.rule == finding.rule])
        fixed = safe_fixes(project, [alike], _RULES.support(project.format), settings)
        if finding.path in fixed:
            yield Fix(f"Apply the safe fix for {finding.rule}", finding.path, fixed[finding.path])
    if "`kilnfmt schema " in finding.hint:
        yield from _schema_from_code(artifact)
    if finding.rule == "call-not-allowed":
        callees = callees_at(project, artifact, finding.path, finding.line, finding.column)
        for callee in callees:
            title = f"Allow this tool: {callee.name if len(callees) == 1 else callee.entry}"
            with suppress(KilnfmtError):  # What the command would refuse is not offered.
                yield Fix(title, artifact.path, with_allowed(project, artifact, callee.entry))
    # What the reader ran into is reported whatever a comment says.
    if all(problem.rule != finding.rule for problem in artifact.problems):
        yield from _silencing(artifact, finding, settings)


def _schema_from_code(tool: Artifact) -> Iterator[Fix]:
    with suppress(KilnfmtError):
        if changes := changes_from_code(tool)[0]:
            require_no_new_refusal(tool, tool._replace(data=tool.fields | changes))
            content = revised(tool.kind, tool.fields, changes, like=tool.files[tool.path])
            yield Fix("Update the schema from the code", tool.path, content)


def _silencing(artifact: Artifact, finding: Finding, settings: Settings) -> Iterator[Fix]:
    """The narrowest comment that works. At the end of a line in a string, it would be none."""
    sources = [source for source in artifact.sources if source.language in _COMMENT_SIGNS]
    for source in sorted(sources, key=lambda source: source.path != finding.path)[:1]:
        for reach, offset, comment in _comments(source, finding):
            text = source.text[:offset] + comment + source.text[offset:]
            commented = artifact._replace(sources=(source._replace(text=text),))
            if is_silenced(commented, finding, settings) and _is_harmless(source, offset, text):
                if source.pointer:
                    text = text_of(artifact, source.path)
                    start = offset_in_string(text, source.pointer, offset)
                    text = text[:start] + json.dumps(comment)[1:-1] + text[start:]
                yield Fix(f"Silence {finding.rule} {reach}", source.path, text.encode())
                break


def _comments(source: Source, finding: Finding) -> Iterator[tuple[str, int, str]]:
    """Each with how far it reaches, and the offset at which it goes."""
    sign = _COMMENT_SIGNS[source.language]
    lines = list(re.finditer(r"([^\r\n]*)(\r\n?|\n|$)", source.text))
    newline = lines[0][2] or "\n"
    if finding.excerpt and finding.path == source.path and finding.excerpt.line <= len(lines):
        line = lines[finding.excerpt.line - 1]
        comment = f"{sign} kilnfmt: ignore[{finding.rule}]"
        indent = line[1].removesuffix(line[1].lstrip())
        yield "on this line", line.end(1), f"  {comment}"
        yield "on this line", line.start(), indent + comment + newline
    # A shebang and a coding comment count only at the very top.
    first = next(line for line in lines if not line[1].startswith("#"))
    yield "in the whole tool", first.start(), f"{sign} kilnfmt: ignore-file[{finding.rule}]{newline}"


def _is_harmless(source: Source, offset: int, text: str) -> bool:
    if source.language == "python":
        return syntax_dump(text) == syntax_dump(source.text)
    before = source.text[:offset]
    return before.count("`") % 2 == 0 and not before.rstrip().endswith("\\")
