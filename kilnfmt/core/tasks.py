"""What a host hands a model for a task: tools and prompts. None of it runs, so none of it is approved."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.decoding import split_lines
from kilnfmt.core.model import Artifact, Pointer

# The name of an MCP tool may hold hyphens.
_WORDS = re.compile(r"[\w-]+")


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
            words = (word for run in _WORDS.findall(line) for word in (run, *run.split("-")))
            yield from ((number, word) for word in dict.fromkeys(words) if word in names)
