"""The last steps for code that kilnfmt writes: format it, and refuse it if it would not pass `check`."""

from collections.abc import Mapping, Sequence

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.engine import check
from kilnfmt.check.fix.ruff_format import format_python
from kilnfmt.convert.exporting import Finishing
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import find_projects
from kilnfmt.formats.registry import FORMATS
from kilnfmt.jobs.options import options_of
from kilnfmt.trees.listed import MemoryTree


def _formatted(texts: Sequence[str]) -> list[str]:
    """A text that does not parse is left for the check to report."""
    return [new or old for old, new in zip(texts, format_python(texts), strict=True)]


def _refusals(files: Mapping[str, bytes], owners: Mapping[str, str]) -> list[KilnfmtError]:
    refusals = []
    with CheckSession(FORMATS) as session:
        verdicts = check(find_projects(MemoryTree(files)), session)
    for _, artifact, findings in verdicts:
        if errors := [finding for finding in findings if finding.severity == "error"]:
            causes = "; ".join(dict.fromkeys(f"{error.message} [{error.rule}]" for error in errors[:10]))
            message = f"{owners.get(artifact.path, artifact.name)} would not work once converted: {causes}"
            hint = "change the original first"
            if errors[0].hint:
                hint += f": {errors[0].hint}"
            refusals.append(KilnfmtError(message, hint))
    return refusals


FINISHING = Finishing(options_of, _formatted, _refusals)
