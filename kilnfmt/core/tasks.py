"""What a host hands a model for a task: tools and prompts. These records are not approved."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.decoding import split_lines
from kilnfmt.core.model import Artifact, Pointer

# The name of an MCP tool may hold hyphens and dots. Some scripts put no space around a name in Latin letters.
_RUNS = re.compile(r"[\w.-]+"), re.compile(r"[0-9A-Za-z\xc0-\u024f_.-]+")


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
        for number, line in enumerate([self.text] if self.line else split_lines(self.text), self.line or 1):
            yield from ((number, word) for word in dict.fromkeys(_words(line)) if word in names)


def _words(line: str) -> Iterator[str]:
    """Each way to read a name out of it: a dot may end a sentence, and underscores may be emphasis."""
    patterns = _RUNS[:1] if line.isascii() else _RUNS
    for run in dict.fromkeys(run for pattern in patterns for run in pattern.findall(line)):
        if run.isalnum():
            yield run
            continue
        for word in (run, *run.split("-"), *run.split("."), *run.replace(".", "-").split("-")):
            yield from (word, word.strip(".-"), word.strip("_.-"))
