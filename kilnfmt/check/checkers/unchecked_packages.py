"""Name the packages that mypy did not read, so that an all-clear says what it covers."""

import re
from collections.abc import Iterator, Sequence

from kilnfmt.check.checkers.package_source import modules_along
from kilnfmt.check.checkers.packages import is_package
from kilnfmt.check.context import RuleContext
from kilnfmt.check.settings import UNCHECKED_PACKAGE
from kilnfmt.core.finding import Finding

_NOT_READ = re.compile(r'(?:module named|not installed for|Skipping analyzing|Import of) "(\w[\w.]*)"')


def unchecked_packages(context: RuleContext, found: Sequence[Finding]) -> Iterator[Finding]:
    """One for each package that mypy did not read, unless its import has an error."""
    failing = {finding.excerpt.line for finding in found if finding.excerpt and finding.severity == "error"}
    for shadow in context.shadows:
        for _, message, (line, column, _), _ in shadow.diagnostics:
            named = _NOT_READ.search(message)
            if not named or line in failing or shadow.code.is_dormant(line):
                continue
            node = shadow.code.node_at(line, column)
            if node and is_package(context, named[1], node) and (name := _not_read(context, named)):
                yield Finding(context.artifact.path, line, column, name, rule=UNCHECKED_PACKAGE)


def _not_read(context: RuleContext, named: re.Match[str]) -> str | None:
    """The package's name, within any namespace. None if it was read, and only a part of it is missing."""
    installed = context.settings.installed
    along = modules_along(installed, named[1]) if installed and not named[0].startswith("Import") else []
    if any(module.file for module in along):
        return None
    return ".".join(named[1].split(".")[: len(along) + 1])
