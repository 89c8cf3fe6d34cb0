"""A draft as it would be saved, what it is tried with, and what the model is told of how it fared."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from kilnfmt.convert.exporting import Finishing
from kilnfmt.convert.tool import Export
from kilnfmt.core.finding import Finding
from kilnfmt.core.project import AnyFormat, Project
from kilnfmt.core.wording import fenced, first_few
from kilnfmt.formats.kiln.format import KILN, read_kiln
from kilnfmt.formats.kiln.write.project import CodeTool
from kilnfmt.jobs.build.instructions import Callee
from kilnfmt.run.runner import Runner
from kilnfmt.run.testing import Case
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import MemoryTree

_REPORTED = 10
_DETAILS_LENGTH = 2_000


class Trial(NamedTuple):
    """A draft as it would be saved, and how it has fared."""

    code: str
    tests: str
    name: str = ""
    description: str = ""
    schema: Any = None
    calls: Sequence[str] = ()
    capabilities: str = ""
    """What it can do, in words that continue "it". Empty if nothing was found."""
    faults: Sequence[str] = ()
    """What is wrong that is neither a finding nor a test's failure."""
    findings: Sequence[Finding] = ()
    cases: Sequence[Case] = ()
    tool: CodeTool | None = None
    export: Export | None = None
    """For a host other than Kiln."""

    @property
    def passed(self) -> bool:
        is_sound = not (self.faults or self.errors or any(case.is_bad for case in self.cases))
        return is_sound and any(case.state == "passed" for case in self.cases)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


class Need(NamedTuple):
    """Something that a draft may have only with the user's consent."""

    callee: str | None
    """None for the network."""
    hosts: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.callee:
            return f"call `{self.callee}`"
        return f"use the network ({first_few(self.hosts, 20)})" if self.hosts else "use the network"


class Workbench(NamedTuple):
    """Where drafts are tried."""

    root: str
    host: AnyFormat
    callees: Mapping[str, Callee]
    runner: Runner
    finishing: Finishing
    consents: Callable[[Trial, Need], bool]

    def project(self) -> Project:
        """For another host, a draft is tried as a Kiln tool on its own."""
        return read_kiln(FolderTree(self.root) if self.host is KILN else MemoryTree({}))


def report(trial: Trial) -> str:
    """What the model is told of a draft that has failed."""
    ranked = sorted(trial.findings, key=lambda finding: finding.severity != "error")
    lines = [f"- {fault}" for fault in trial.faults]
    for found in ranked[:_REPORTED]:
        at = f", in `{found.excerpt.text.strip()[:200]}`" if found.excerpt else ""
        lines.append(f"- {found.severity}[{found.rule}] in {found.path}{at}: {found.message}. {found.hint}")
    for case in [case for case in trial.cases if case.is_bad][:_REPORTED]:
        lines.append(f"- {case.name} failed:\n{fenced(case.details[-_DETAILS_LENGTH:], 'text')}")
    return "\n".join(["That draft does not pass.", *lines, "Send the tool and its tests again, mended."])
