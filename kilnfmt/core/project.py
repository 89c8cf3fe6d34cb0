"""A project, what it gives its tasks, and the record through which every job reaches its format."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from kilnfmt.core.decoding import split_lines
from kilnfmt.core.graph import grouped, walk
from kilnfmt.core.model import PIN, SERVER, AllowedCall, Artifact, Pointer
from kilnfmt.trees.base import Tree

# The name of an MCP tool may hold hyphens and dots. Some scripts put no space around a name in Latin letters.
_RUNS = re.compile(r"[\w.-]+"), re.compile(r"[0-9A-Za-z\xc0-\u024f_.-]+")

_Check = TypeVar("_Check")
_Review = TypeVar("_Review")
_Run = TypeVar("_Run")
_Convert = TypeVar("_Convert")


class GivenTool(NamedTuple):
    id: str
    name: str
    """What the model calls it, or its id if that cannot be known."""
    kind: str
    """In words, such as "built-in"."""
    pointer: Pointer
    line: int
    found: bool = True
    archived: bool = False
    key: str | None = None
    """The key of the artifact that provides it, unless the host does."""
    is_callable: bool = True
    """A skill is not: the model only reads it."""
    is_served: bool = False
    """Whether it is one of the tools of an MCP server."""


class RunConfig(NamedTuple):
    """One way to run a task."""

    file: Artifact
    """With problems, its tools are not known."""
    kind: str
    """In words."""
    task: Artifact
    tools: Sequence[GivenTool] = ()
    is_default: bool = False
    run_by: Sequence[Artifact] = ()
    """The artifacts that offer it to others as a tool."""


class Prompt(NamedTuple):
    """A text that a model is given as instructions."""

    owner: str
    """The key of its task or skill."""
    place: str
    """Where it stands in its owner. Neither depends on the name of a folder."""
    label: str
    path: str
    text: str
    """If it cannot be read, as much as there is."""
    line: int | None = None
    """The line of the JSON string that holds it. None if it is the whole file."""
    problem: str | None = None
    """Why it cannot be read."""

    def naming(self, names: Container[str]) -> Iterator[tuple[int, str]]:
        """Each line of the file that has one of the names as a whole word, with that name."""
        lines = [self.text] if self.line else split_lines(self.text)
        for number, line in enumerate(lines, self.line or 1):
            for word in dict.fromkeys(_words(line)):
                if word in names:
                    yield number, word


def _words(line: str) -> Iterator[str]:
    """Each way to read a name out of it: a dot may end a sentence, and underscores may be emphasis."""
    patterns = _RUNS[:1] if line.isascii() else _RUNS
    for run in dict.fromkeys(run for pattern in patterns for run in pattern.findall(line)):
        if run.isalnum():
            yield run
            continue
        for word in (run, *run.split("-"), *run.split("."), *run.replace(".", "-").split("-")):
            yield from (word, word.strip(".-"), word.strip("_.-"))


class Kind(NamedTuple):
    """One sort of artifact. Its key in `Format.kinds` is hashed into approvals, so it never changes."""

    label: str
    goes_unsaid: bool = False
    """Whether a call graph leaves the label out, because most of its nodes are of this kind."""
    is_grant: bool = False
    """Whether it stands for a tool that a task is given. Whatever lists a task's tools shows it already."""


class Option(NamedTuple):
    """A choice about a host. It is a key of the configuration, and a flag of `check` and `run`."""

    name: str
    choices: tuple[str, ...]
    """The default first."""
    help: str


Choose = Callable[[Option], str]
"""Gives the user's choice for an option."""


class ServedTools(NamedTuple):
    """What the source of a server's program shows of its tools."""

    tools: Mapping[str, Mapping[str, Any]]
    """By name, each as a pin would have it. One whose schema is not known has no `inputSchema`."""
    is_complete: bool
    """Whether it can have no others."""


SERVER_READERS: list[Callable[[Project, Artifact], ServedTools | None]] = []
"""Each format's `read_served`. The registry fills this in, so that no format need import another."""


class Spread(NamedTuple):
    """For a format whose files may lie anywhere, so that a whole repository is one project."""

    read: Callable[[Tree, str, Sequence[str]], Sequence[Artifact]]
    """Given a repository's folder, and the paths in it that have one of `code_suffixes`: its artifacts."""
    is_likely: Callable[[Tree, str], bool]
    """Whether such a file may hold an artifact, so that a path to it leads to the whole repository."""


class Format(NamedTuple, Generic[_Check, _Review, _Run, _Convert]):
    """All that the jobs know of one host. `formats.registry` lists the formats, and types their parts."""

    name: str
    """Names its approval stores, so it never changes."""
    title: str
    kinds: Mapping[str, Kind]
    read: Callable[[Tree, str, Mapping[str, str]], Sequence[Artifact] | None]
    """Given a folder and its entries: its artifacts, or None if it is not a project of this format."""
    found_by: str
    """What such a folder holds, in words for the error that no project was found."""
    code_suffixes: tuple[str, ...]
    """The endings of the files in which it keeps code, or what code is checked against."""
    marker: str | None = None
    """The file that marks a project's root, so that a path inside the project leads to it."""
    folders: frozenset[str] = frozenset()
    """A project's own subfolders, which are not searched for further projects."""
    bulk_files: tuple[str, ...] = ()
    """Names of data files that come by the thousand and never matter."""
    staging_in: str = ""
    """The subfolder in which a write is prepared, if the project's root will not do."""
    options: tuple[Option, ...] = ()
    reread: Callable[[Tree, str, Collection[str]], Sequence[Artifact]] | None = None
    """Given a folder and the paths of what was approved in it: its artifacts, however it looks now."""
    goes_quietly: Callable[[str, str], bool] | None = None
    """Given the kind and path of an approved item that is gone: whether its file may stay with no alarm."""
    read_named: Callable[[Tree, str], Sequence[Artifact]] | None = None
    """Given a file that the user named and that a search passes over: the artifacts in it, if any."""
    read_related: Callable[[Project], Sequence[Artifact]] | None = None
    allowed_calls: Callable[[Project, Artifact], Sequence[AllowedCall]] | None = None
    identify: Callable[[Project], str | None] | None = None
    """The id that its host gave the project, which all its clones share."""
    family: Callable[[str, Mapping[str, Any]], str | None] | None = None
    """For a host that edits by copying. Given a kind and a behaviour: a name that all such copies share."""
    # Git hooks load every record, so each engine's part is imported only when that engine asks for it.
    check: Callable[[], _Check] | None = None
    review: Callable[[], _Review] | None = None
    run: Callable[[], _Run] | None = None
    convert: Callable[[], _Convert] | None = None
    tasks: Callable[[Project], Sequence[Artifact]] | None = None
    run_configs: Callable[[Project], Sequence[RunConfig]] | None = None
    prompts: Callable[[Project], Iterable[Prompt]] | None = None
    host_tools: tuple[str, ...] = ()
    """The host's own tools that are worth noticing in a prompt even if nothing is given them."""
    typings: Callable[[Sequence[Project]], Mapping[str, str]] | None = None
    """For an editor: stubs of the modules that the host gives these projects' code, by file name."""
    reloads_by_mtime: bool = False
    """Whether a running host notices new code only if the mtime of the artifact's own file changes."""
    pin_parts: Callable[[Mapping[str, Any]], Mapping[str, str]] | None = None
    """Given the fields of a sound pin: a text for each of its parts, by which two pins are compared."""
    tools_in: str = ""
    """The subfolder that has a folder for each tool, if such a tool is read from nothing but its folder."""
    read_tool: Callable[[Tree, str, str], Sequence[Artifact]] | None = None
    """Given a root and one such folder: the tool, then what accompanies it, then the code that they reach."""
    defers: bool = False
    """Whether code that it reaches is left to be approved in an earlier project that holds it too."""
    spread: Spread | None = None
    root_around: Callable[[str], str | None] | None = None
    """Given a folder on disk that no marker claims: the root of the project that it lies in, if any."""
    signs: tuple[str, ...] = ()
    """The files in the folders above that `root_around` looks at."""
    settings_in: tuple[str, ...] = ()
    """Subfolders that hold a project's files, and may hold other projects too."""
    files_read: Callable[[Project], Iterable[str]] | None = None
    """The files that it has read, though they hold no artifact."""
    read_served: Callable[[Project, Artifact], ServedTools | None] | None = None
    """Given a server entry of any format: its tools, if this format can tell them from its program."""
    derive_schema: Callable[[Artifact], Any] | None = None
    """For an artifact whose `schema` is not written down: the one that its host would derive, or None."""

    def is_grant(self, kind: str) -> bool:
        return kind in self.kinds and self.kinds[kind].is_grant

    def label(self, kind: str) -> str:
        return self.kinds[kind].label if kind in self.kinds else kind.replace("_", " ")


AnyFormat = Format[Any, Any, Any, Any]
"""A format as the layers below the registry see it. Each engine's `support_of` types its own part."""


class Project:
    """The artifacts of one format under one root. Approvals are kept for each project."""

    def __init__(
        self,
        format: AnyFormat,
        tree: Tree,
        root: str,
        artifacts: Sequence[Artifact],
        unread: Mapping[str, Collection[str]] = {},
    ) -> None:
        self.format = format
        self.tree = tree
        self.root = root
        self.artifacts = tuple(artifacts)
        self.unread = unread
        """Tools' folders left out, as a commit cannot bear on them, with the names that each has or calls."""
        self.deferred: dict[str, tuple[Project, Artifact]] = {}
        """By key, its code that is approved elsewhere: in which project, and as which artifact of that."""
        self._served: dict[int, ServedTools | None] = {}

    def with_artifacts(
        self, artifacts: Sequence[Artifact], unread: Mapping[str, Collection[str]] = {}
    ) -> Project:
        """The same project with other tools. Its servers and related files must be the same."""
        other = Project(self.format, self.tree, self.root, artifacts, unread)
        other.related, other.deferred, other._served = self.related, self.deferred, self._served
        return other

    @cached_property
    def location(self) -> str | None:
        """The real path of the root, or None for a project that is in no folder, such as a zip."""
        if self.tree.root is None:
            return None
        return os.path.realpath(os.path.join(self.tree.root, self.root))

    @cached_property
    def related(self) -> tuple[Artifact, ...]:
        """Files that run nothing but bear on what does, such as run configs. Read on first use."""
        return tuple(self.format.read_related(self)) if self.format.read_related else ()

    @cached_property
    def tasks(self) -> Sequence[Artifact]:
        return self.format.tasks(self) if self.format.tasks else ()

    @cached_property
    def run_configs(self) -> Sequence[RunConfig]:
        return self.format.run_configs(self) if self.format.run_configs else ()

    def runs(self, artifact: Artifact) -> Sequence[RunConfig]:
        """The run configs of one of its `tasks`, or those that a task tool runs."""
        return self._by_runner.get(id(artifact), ())

    def pin_of(self, server: Artifact) -> Artifact | None:
        return self._pins.get(server.folder) if server.kind == SERVER else None

    def served_by(self, server: Artifact) -> ServedTools | None:
        """By the source of its program, which is parsed only when this is asked."""
        if id(server) not in self._served:
            answers = (read(self, server) for read in SERVER_READERS)
            self._served[id(server)] = next(filter(None, answers), None)
        return self._served[id(server)]

    def tasks_given(self, artifact: Artifact) -> list[str]:
        """The names of the tasks whose run configs give it to them."""
        return list({task.path: task.name for task in self._by_given.get(artifact.key, ())}.values())

    def prompts(self) -> Iterable[Prompt]:
        return self.format.prompts(self) if self.format.prompts else ()

    @cached_property
    def unidentified(self) -> tuple[Artifact, ...]:
        """The artifacts whose id could not be read."""
        return tuple(artifact for artifact in self.artifacts if artifact.id is None and artifact.problems)

    def approved_as(self, artifact: Artifact) -> tuple[Project, Artifact]:
        """The artifact whose approval counts for this one. For most, that is itself."""
        if artifact.within:
            artifact = self.with_key(artifact.within.key)[0]
        return self.deferred.get(artifact.key) or (self, artifact)

    def with_key(self, key: str) -> Sequence[Artifact]:
        return self._by_key.get(key, ())

    def related_with_key(self, key: str) -> Sequence[Artifact]:
        return self._related_by_key.get(key, ())

    def family_of(self, artifact: Artifact) -> str | None:
        return self.format.family(artifact.kind, artifact.behaviour) if self.format.family else None

    def in_family(self, family: str | None) -> Sequence[Artifact]:
        """The artifacts whose names allow that they are copies of each other."""
        return self._by_family.get(family, ()) if family else ()

    def allowed_calls(self, artifact: Artifact) -> Sequence[AllowedCall]:
        return self.format.allowed_calls(self, artifact) if self.format.allowed_calls else ()

    def callees(self, artifact: Artifact) -> list[Artifact]:
        """The artifacts that `artifact` may call directly."""
        return [callee for key in artifact.calls for callee in self.with_key(key)]

    def callers(self, artifact: Artifact) -> Sequence[Artifact]:
        """The artifacts that may call `artifact` directly."""
        return self._by_call.get(artifact.key, ())

    def reach(self, starts: Iterable[Artifact]) -> list[Artifact]:
        """`starts`, then all that they can reach through calls, nearest first."""
        followed: set[str] = set()

        def onward(artifact: Artifact) -> list[Artifact]:
            # Where every file reaches every other, most lists hold nothing new.
            if followed.issuperset(artifact.calls):
                return []
            followed.update(artifact.calls)
            return self.callees(artifact)

        return list(walk(starts, onward))

    def loaded_with(self, file: Artifact) -> list[Artifact]:
        """A file runs with all that loads it, and all that those load. Tests and examples load nothing."""

        def loaders(each: Artifact) -> list[Artifact]:
            return [caller for caller in self.callers(each) if not (caller.within or caller.aside)]

        return self.reach(walk([file], loaders))

    @cached_property
    def _by_key(self) -> dict[str, list[Artifact]]:
        return grouped((artifact.key, artifact) for artifact in self.artifacts)

    @cached_property
    def _related_by_key(self) -> dict[str, list[Artifact]]:
        return grouped((artifact.key, artifact) for artifact in self.related)

    @cached_property
    def _by_family(self) -> dict[str, list[Artifact]]:
        return grouped((self.family_of(artifact) or "", artifact) for artifact in self.artifacts)

    @cached_property
    def _by_given(self) -> dict[str, list[Artifact]]:
        return grouped((tool.key or "", config.task) for config in self.run_configs for tool in config.tools)

    @cached_property
    def _by_runner(self) -> dict[int, list[RunConfig]]:
        return grouped(
            (id(one), config) for config in self.run_configs for one in (config.task, *config.run_by)
        )

    @cached_property
    def _pins(self) -> dict[str | None, Artifact]:
        return {pin.folder: pin for pin in self.related if pin.kind == PIN}

    @cached_property
    def _by_call(self) -> dict[str, list[Artifact]]:
        return grouped((key, artifact) for artifact in self.artifacts for key in artifact.calls)
