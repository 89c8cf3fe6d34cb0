"""What every format is read into.

The values are named tuples because `status` and the git hooks cannot afford to import dataclasses.
All paths are paths in the project's tree.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

_T = TypeVar("_T")

Pointer = tuple[str | int, ...]
"""The keys and indexes that lead to a value in a JSON document."""


SERVER = "tool_server"
"""The kind of an MCP server entry in a host's own project."""
CLIENT_SERVER = "mcp_server"
"""The kind of one in the settings of an editor or a coding agent."""
SERVERS = (SERVER, CLIENT_SERVER)
"""Every format describes these by the keys that `review.endpoints` reads."""
PROGRAM = "server_program"
"""The kind of a program in the checkout that such an entry starts. It is approved, but is no tool."""
CHECKOUT_CODE = "checkout_code"
"""The kind of any further file of the checkout that an artifact imports or starts, at any remove.

A script in a manifest is one too, with an id such as `package.json#start`.
"""
REACHED_CODE = (PROGRAM, CHECKOUT_CODE)
"""The kinds that no host knows of. They are items only for as long as another artifact leads to them."""
PIN = "server_pin"
"""The kind, in `Project.related`, of the record of a server's tools. It has the server's id and folder."""

TEST = "test"
EXAMPLE = "example"
"""The values of `Artifact.aside`."""


class Problem(NamedTuple):
    """Why a file could not be read or parsed. `check` reports it under `rule`."""

    rule: str
    path: str
    message: str
    hint: str = ""
    line: int = 1
    column: int = 1


class Source(NamedTuple):
    """Code that the host would run."""

    name: str
    """Its role in the artifact, such as "tool.py". Hashed, so it must not depend on the folder's name."""
    path: str
    text: str
    language: str = "python"
    pointer: Pointer = ()
    """Where the code is, if it is a string inside the JSON file at `path`."""


class Part(NamedTuple):
    """The lines that one artifact takes up in the file of another."""

    key: str
    first_line: int
    last_line: int
    text: str


class Artifact(NamedTuple):
    """One thing that can run, or (in `Project.related`) a file that only refers to such things."""

    kind: str
    id: str | None
    name: str
    path: str
    """The file that defines it."""
    behaviour: Mapping[str, Any]
    """All metadata that a host or a model acts on, as JSON values. Hashed together with `sources`."""
    files: Mapping[str, bytes]
    """The bytes that it was read from."""
    sources: tuple[Source, ...] = ()
    calls: tuple[str, ...] = ()
    """The keys of the artifacts that it may call, whether or not they exist."""
    problems: tuple[Problem, ...] = ()
    """With any, the artifact can never be trusted."""
    function_name: str | None = None
    """What a model or another tool calls it."""
    description: str = ""
    """What the model is told about it."""
    schema: Any = None
    """The JSON Schema of its arguments, as written: it may be invalid."""
    archived: bool = False
    folder: str | None = None
    """The folder that is its alone, if it has one."""
    siblings: tuple[str, ...] = ()
    """The names that lie beside its code."""
    part_of: str | None = None
    """The key of the artifact that it accompanies, as tests do their tool."""
    data: object = None
    """What its format parsed, if it could. That format gets it back, with its type, through `parsed`."""
    aliases: tuple[str, ...] = ()
    """Further names that it is called by, as for a file that registers several tools."""
    absent: tuple[str, ...] = ()
    """Paths that it would have been read from too, had they been there. Deleting such a file affects it."""
    misspelt: tuple[tuple[str, str], ...] = ()
    """Each file that only a disk which ignores case lets its host find, with the path that it asks for."""
    within: Part | None = None
    """If it is only a part of another artifact. That one is approved in its place."""
    aside: str = ""
    """TEST or EXAMPLE, if it is only that to the repository around it. It still needs approval."""

    def parsed(self, kind: type[_T]) -> _T | None:
        return self.data if isinstance(self.data, kind) else None

    @property
    def fields(self) -> dict[str, Any]:
        """Its `data` if that is a JSON object, and otherwise an empty one."""
        return self.data if isinstance(self.data, dict) else {}

    @property
    def key(self) -> str:
        """Its identity within the project. Two artifacts share a key only by mistake."""
        return f"{self.kind}:{self.id}" if self.id is not None else f"{self.kind}@{self.path}"


class AllowedCall(NamedTuple):
    """One entry in a list of things that an artifact may call, resolved as its host would."""

    entry: str
    pointer: Pointer
    """Where the entry stands in the caller's file."""
    name: str | None
    """What the code calls it; None if that cannot be known."""
    schema: Any = None
    """The schema of its arguments; None if that is not on disk. For a server's tool, it is from the pin."""
    found: bool = True
    archived: bool = False
    takes_any_keyword: bool = False
    """Whether its code accepts keywords that its schema neither lists nor forbids."""
    key: str | None = None
    """The key of the artifact that provides it, unless the host does."""
    is_served: bool = False
    """Whether that artifact is a server, and this is one of its tools."""
    successor: str | None = None
    """For an archived tool, the id of the live copy that has taken its place."""
    code: str | None = None
    """The Python that answers the call, if that is in the project."""
    reply_schema: Any = None
    """For a server's tool, the `outputSchema` in the pin."""
