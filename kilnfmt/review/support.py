"""What a review finds in code and metadata, and what a format adds to it.

A format's additions come from an artifact's kind and behaviour alone, since no more is kept of an approved
version.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from kilnfmt.core.model import Artifact, Pointer, Source
from kilnfmt.core.project import Project
from kilnfmt.languages.library import Row
from kilnfmt.review.facts import Flow

if TYPE_CHECKING:
    from kilnfmt.core.shapes import Shapes
    from kilnfmt.languages.python.code import PythonCode
    from kilnfmt.languages.python.signatures import Function


class CodeUse(NamedTuple):
    """A capability that comes from code, or one of the `FACTS` about what the code does with it."""

    kind: str
    line: int
    column: int
    """Counted in characters, from 1, as `line` is."""
    detail: str
    """What gives the capability, in a few words: "subprocess.run". For one of `FACTS`, the thing's name."""
    words: str = ""
    """What is done with a path or a variable, how a sentence names a host, or the name of a package."""
    flow: Flow | None = None
    source: Source | None = None
    """The file that it stands in, if values were followed from one file to another."""
    unreached: str = ""
    """DORMANT or DEAD, if no call of the tool reaches it."""


class Offered(NamedTuple):
    """A Python function that a framework calls for the model."""

    code: PythonCode
    function: Function
    arguments: Mapping[str, tuple[str, Shapes]]
    """For each parameter that the model fills in: its name in a report, and what the framework lets by."""


class Entry(NamedTuple):
    """How a host hands the model's arguments to code."""

    function: str = ""
    """It is called with them as keywords, or else with the host's objects that `given` names."""
    given: tuple[str, ...] = ()
    method: str = ""
    """This method of each derived class is called with them as one mapping."""
    decorator: str = ""
    """Each function with a decorator of this name is called with them as keywords."""
    names: tuple[str, ...] = ()
    """Globals that hold them."""
    unchecked: tuple[str, ...] = ()
    """In JavaScript, globals that may hold them, and of which the schema says nothing."""
    schema: str = "null"
    """As JSON, so that results can be kept by entry."""
    offered: Callable[[PythonCode], Iterable[Offered]] | None = None
    """Finds the functions that are called with them, at any depth."""
    is_alone: bool = False
    """Whether nothing but its own tests can import the code."""


class HostNames(NamedTuple):
    """What a host adds to one language's table of libraries."""

    rows: tuple[Row, ...] = ()
    gateways: tuple[str, ...] = ()
    """In JavaScript, objects whose members differ in what they can do."""
    proxies: tuple[str, ...] = ()
    """In Python, modules in which any attribute is a call to the tool of that name."""
    environments: tuple[str, ...] = ()
    """Objects whose members are variables or secrets."""
    own_files: tuple[str, ...] = ()
    """In Python, files beside the code that are reviewed with it, so that reading them is no capability."""


class MetadataUse(NamedTuple):
    """A capability that comes from metadata."""

    kind: str
    pointer: Pointer
    """Where it stands in the artifact's file."""
    detail: str
    via: tuple[str, ...] = ()
    """The host's own tool that has it, if the artifact only calls that."""
    beside: str = ""
    """If it stands in a file of settings beside the artifact's own, that file's suffix."""
    words: str = ""
    flow: Flow | None = None
    unreached: str = ""


class Linked(Protocol):
    """Follows a project's code from file to file, for a host whose tools are parts of files."""

    def follow(self, parts: Sequence[Artifact]) -> None:
        """Get ready for questions about these tools, on all cores."""

    def of_part(self, part: Artifact) -> Sequence[CodeUse]:
        """What a call of one tool can do."""

    def of_files(self, files: Sequence[Artifact], parts: Sequence[Artifact]) -> Mapping[str, list[CodeUse]]:
        """By its key, what each file can do that none of `parts` accounts for. Some may be left out."""

    def lines_reached(self, part: Artifact) -> Iterable[tuple[Source, Collection[int]]]:
        """The code that a call of one tool runs, and the constants that it reads."""


class ReviewSupport(NamedTuple):
    names: Mapping[str, HostNames] = {}
    """For a language, what the host puts within reach of its code."""
    modules: Mapping[str, tuple[str, ...]] = {}
    """For a kind of artifact, the Python modules that the host provides and that can do nothing more."""
    metadata_uses: Callable[[str, Mapping[str, Any]], Iterable[MetadataUse]] | None = None
    calls: Callable[[Mapping[str, Any], Artifact], tuple[str, ...]] | None = None
    """Given an approved version's behaviour and today's artifact: what that version could call."""
    loaded_together: tuple[str, ...] = ()
    """Kinds whose `calls` only say what runs in the same process. They take no capability from those."""
    in_file: Callable[[Artifact, Pointer], Pointer] | None = None
    """Where a part of the behaviour stands in the artifact's file, if the two differ in shape."""
    entry: Callable[[Artifact], Entry] | None = None
    """It must rely on the kind, the behaviour and the code alone."""
    readers: Mapping[str, Callable[[str], Iterable[CodeUse]]] = {}
    """For a language of the host's own, such as a page with commands in it: what a text in it can do."""
    own_modules: Callable[[Artifact], Iterable[str]] | None = None
    """The names by which an artifact imports files that are reviewed in their own right."""
    linked: Callable[[Project], Linked] | None = None


def review_support(project: Project) -> ReviewSupport:
    return project.format.review() if project.format.review else ReviewSupport()
