"""The tool that `tools.NAME` stands for, at a place in the code."""

from collections.abc import Iterator

from kilnfmt.core.masking import Mask, printed_parts
from kilnfmt.core.model import AllowedCall, Artifact
from kilnfmt.core.places import lines_of
from kilnfmt.core.project import Project
from kilnfmt.core.redaction import plain_secrets
from kilnfmt.formats.kiln.check.entry_point import find_entry_point
from kilnfmt.formats.kiln.check.tool_calls import uses_in
from kilnfmt.formats.kiln.check.typings import docstring_of
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.read.references import callable_tools
from kilnfmt.jobs.review.graph import call_signature
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.review.capabilities import capabilities_in
from kilnfmt.review.masking import without_secrets
from kilnfmt.review.model import Review, ReviewedItem
from kilnfmt.trust.status import Status


def callees_at(project: Project, caller: Artifact, path: str, line: int, column: int) -> list[AllowedCall]:
    """Those of that name in the allowlist, or else those that could be allowed."""
    source = next((each for each in caller.sources if each.path == path and not each.pointer), None)
    if source is None or caller.kind not in KILN_CODE:
        return []
    place = line, len(lines_of(source.text)[line - 1][: column - 1].encode())  # As the parser counts.
    for name, node, _, _, callees, _ in uses_in(PythonCode(source), project.allowed_calls(caller)):
        if (node.lineno, node.col_offset) <= place <= (node.end_lineno or 0, node.end_col_offset or 0):
            return callees or [
                each for each in callable_tools(project) if each.name == name and not each.archived
            ]
    return []


def described(project: Project, callee: AllowedCall) -> tuple[str, str, ReviewedItem | None]:
    """Its signature, its description and, unless the host provides it, its review. Secrets are masked."""
    texts = [call_signature(callee.name, callee.schema) or "", docstring_of(project, callee)]
    secrets = [part for text in texts for secret in plain_secrets(text) for part in printed_parts(secret)]
    item = None
    if providers := project.with_key(callee.key or ""):
        approval = Status(project).item(providers[0])
        item = ReviewedItem(approval, approval.state)
        item.describe(capabilities_in(project, providers[:1])[id(providers[0])])
        without_secrets(Review("", None, [item], (), projects=[project]), ())
        secrets += item.mask.values
    signature, description = map(Mask(secrets), texts)
    return signature, description, item


def definitions(project: Project, callee: AllowedCall) -> Iterator[tuple[str, int]]:
    """The path and the line of its `run`, or else of the file that declares it."""
    for provider in project.with_key(callee.key or ""):
        source = next((each for each in provider.sources if not each.pointer), None)
        entry = find_entry_point(PythonCode(source), "run") if source else None
        yield source.path if source else provider.path, entry.function.lineno if entry else 1
