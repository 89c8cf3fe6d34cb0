"""Tell which findings an earlier version had too, though lines have moved and things have been renamed.

Each earlier finding accounts for one later finding at most, so a second of the same kind is new.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import Filter
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.trees.base import basename

_T = TypeVar("_T")

_QUOTED = re.compile(r'`[^`]*`|"[^"]*"')
_LINE_NUMBER = re.compile(r"\bline \d+")
_WORD = re.compile(r"\w+")


class _Placed(NamedTuple):
    root: str
    """That of the artifact's project."""
    artifact: Artifact


class Baseline:
    """Which artifact of `before` each one of `after` used to be. `renames` gives moved files' new paths."""

    def __init__(
        self, before: Sequence[Project], after: Sequence[Project], renames: Mapping[str, str]
    ) -> None:
        old_paths = {new: old for old, new in renames.items()}
        earlier = list(_placed(before))
        paths = {id(artifact): artifact.path for _, artifact in earlier}

        def path(artifact: Artifact) -> str:
            """As it was called before."""
            return paths.get(id(artifact)) or old_paths.get(artifact.path, artifact.path)

        likenesses: list[Callable[[_Placed], Hashable]] = [
            lambda placed: (placed.artifact.key, placed.artifact.path),
            lambda placed: (placed.artifact.key, path(placed.artifact)),
            lambda placed: (placed.artifact.key, placed.root),
            lambda placed: (placed.artifact.kind, placed.artifact.path),
            lambda placed: (placed.artifact.kind, path(placed.artifact)),
            lambda placed: placed.artifact.key,
        ]
        pairs = [(old, new) for (_, old), (_, new) in _paired(earlier, list(_placed(after)), likenesses)]
        self._predecessors = {id(new): old for old, new in pairs}
        self._new_names: dict[str, str] = {}
        for old, new in pairs:
            for was, now in zip(_names(old), _names(new), strict=True):
                if was and now and was != now:
                    self._new_names[was] = now

    def of_any(self, verdicts: Iterable[Verdict]) -> Filter:
        """Accepts the earlier artifacts that these verdicts are to be compared with."""
        wanted = {id(self._predecessors.get(id(verdict.artifact))) for verdict in verdicts}
        return lambda _, artifact: id(artifact) in wanted

    def repeated(self, verdicts: Iterable[Verdict], earlier: Iterable[Verdict]) -> Iterator[Finding]:
        """The findings in `verdicts` that their predecessors had."""
        known = {id(verdict.artifact): verdict.findings for verdict in earlier}
        for verdict in verdicts:
            had = known.get(id(self._predecessors.get(id(verdict.artifact))), [])
            # A checker that crashed on both versions has said nothing of either.
            had = [finding for finding in had if finding.rule != "check-failed"]
            pairs = _paired(had, verdict.findings, [_exactly, _in_words, _in_place, self._after_renaming])
            # An error that now hits one more run config has broken that one.
            yield from (new for old, new in pairs if _things_listed(new) <= _things_listed(old))

    def _after_renaming(self, finding: Finding) -> Hashable:
        message = finding.message
        for was, now in self._new_names.items():
            if was in message:
                message = re.sub(rf"(?<!\w){re.escape(was)}(?!\w)", now.replace("\\", r"\\"), message)
        return _in_words(finding._replace(message=message))


def _exactly(finding: Finding) -> Hashable:
    """Of two findings in the same words, this tells which is the new one."""
    return _in_words(finding), _line_of(finding)


def _in_words(finding: Finding) -> Hashable:
    return finding.rule, finding.subject, _LINE_NUMBER.sub("", finding.message)


def _in_place(finding: Finding) -> Hashable:
    """The words around the quoted names may list other things, such as a tool's twins or its run configs."""
    if finding.excerpt is None:
        return _in_words(finding)
    return finding.rule, finding.subject, _line_of(finding), *_QUOTED.findall(finding.message)


def _things_listed(finding: Finding) -> int:
    """A measure that grows with the lists in a message, such as "A, B and 2 more"."""
    others = re.findall(r"and (\d+) more", finding.message)
    return len(re.findall(", | and ", finding.message)) + sum(map(int, others))


def _line_of(finding: Finding) -> tuple[str, ...]:
    return tuple(_WORD.findall(finding.excerpt.text)) if finding.excerpt else ()


def _names(artifact: Artifact) -> tuple[str | None, ...]:
    """All that a message may call it."""
    folder = basename(artifact.folder or "")
    return artifact.path, basename(artifact.path), folder, artifact.name, artifact.function_name, artifact.id


def _placed(projects: Iterable[Project]) -> Iterator[_Placed]:
    for project in projects:
        for artifact in (*project.artifacts, *project.related):
            yield _Placed(project.root, artifact)


def _paired(
    earlier: Sequence[_T], later: Sequence[_T], likenesses: Iterable[Callable[[_T], Hashable]]
) -> Iterator[tuple[_T, _T]]:
    """Pair what is equal by the first likeness, then of the rest what is equal by the second, and so on."""
    for likeness in likenesses:
        waiting = grouped((likeness(old), old) for old in reversed(earlier))
        unpaired = []
        for new in later:
            if candidates := waiting.get(likeness(new)):
                yield candidates.pop(), new
            else:
                unpaired.append(new)
        earlier = [old for group in waiting.values() for old in reversed(group)]
        later = unpaired
