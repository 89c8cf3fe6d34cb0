"""What code does with its capabilities: the things that it names, and what goes where."""

import re
from typing import NamedTuple

from kilnfmt.core.model import Source
from kilnfmt.languages import library

# The kinds of fact.
HOST = "host"
VARIABLE = "variable"
PATH = "path"
PROGRAM = "program"
FLOW = "flow"
SENT = "sent"
"""A value that leaves in an ordinary way, as an argument does in a URL's query. It is no flow."""
EXPOSED = "exposed"
"""A well-known credential, in code that reaches an unrelated host. No flow between the two need be seen."""
CALLED = "called"
"""What is asked of a package or a program whose effect is not known. Only the sentence reads it."""
FACTS = (HOST, VARIABLE, PATH, PROGRAM, FLOW, SENT, EXPOSED, CALLED)
"""These stand where a kind of capability does, so that they reach a tool's callers in the same way."""

UNTRACED = "untraced-object"
"""A kind of capability: a call on an object that is handed in from somewhere that was not found."""
FORMAT_STRING = "format-string"
"""A kind of capability: the model writes a format string. Where that is given an object, it is a sink too."""
CONFLICT = "merge-conflict"
"""It stands among the kinds of capability, since what the code will do is not settled."""
IN_CONFLICT = "holds an unresolved merge conflict"

# Why no call reaches some code.
DORMANT = "dormant"
"""None was found, but something could still call it dynamically."""
DEAD = "dead"
"""Nothing can call it, so it adds no risk."""

COMPUTED = "computed"
EVERY_VARIABLE = "*"
SEARCHES = "searches"
"""What code does to the environment if it tests the name of each variable, as for a prefix."""
UNLIKELY = "unlikely"
"""The words of a flow through a method that probably sends nothing, such as `head` on a response."""

# Where a flow starts.
ARGUMENT = "argument"
REPLY = "reply"
ENVIRONMENT = "environment"
FILE = "file"

# Where it ends, if not in a PATH, a HOST or the words of a PROGRAM.
SHELL = "shell"
EVAL = "eval"
SQL = "sql"
REFERENCE = "$ref"
NETWORK = "network"
MODEL = "model"
TOOL = "tool"
PACKAGE = "package"
"""An unknown one. Where a value goes from there, or from another TOOL, is not seen."""

SOME_HOST = "a computed host"
CHOSEN_FILE = "<chosen>"
_HAS_PARTS = re.compile(r"\.(?:json|ya?ml|toml|ini)$|^\$\w+$")
_FILES = {COMPUTED: "data from a computed file", CHOSEN_FILE: "data from a file that the model chooses"}
SET_BY_USER = "the host in "
SET_IN_PACKAGE = SET_BY_USER + "the settings of "
CHOSEN_BY = {ARGUMENT: "a host that the model chooses", REPLY: "a host that another tool chooses"}

KIND_BEHIND = {
    HOST: library.NETWORK,
    NETWORK: library.NETWORK,
    VARIABLE: library.ENVIRONMENT,
    PATH: library.FILESYSTEM,
    PROGRAM: library.PROCESS,
    SHELL: library.PROCESS,
    EVAL: library.DYNAMIC_CODE,
    FORMAT_STRING: library.ENVIRONMENT,
    REFERENCE: library.NETWORK,
}
"""For a kind of fact or a sink, the capability that it takes."""

_SINKS = {
    SHELL: "a shell",
    EVAL: "eval",
    SQL: "SQL text",
    PATH: "a path",
    HOST: "the host of a URL",
    FORMAT_STRING: "a format string",
    REFERENCE: "a schema's $ref",
}


class Flow(NamedTuple):
    origin: str
    name: str
    """That of the argument, the tool, the variable or the file."""
    sink: str
    target: str = ""
    """The host, the tool or the package that it goes to, in words."""
    is_private: bool = False
    """Whether it is the whole environment, a private file, or a credential that is not the target's."""
    lines: tuple[int, ...] = ()
    """Each step in the code, the sink last."""
    sources: tuple[Source, ...] = ()
    """The file of each step, if values were followed from one file to another."""

    @property
    def is_grave(self) -> bool:
        return self.sink in _SINKS or (self.is_private and self.sink in (NETWORK, MODEL))

    @property
    def what(self) -> str:
        if self.origin == ARGUMENT:
            return f"`{self.name}`" if self.name else "its input"
        if self.origin == REPLY:
            return f"the reply of {'a tool' if self.name == COMPUTED else self.name}"
        if self.origin == FILE:
            part = "data from " if _HAS_PARTS.search(self.name) else ""
            return _FILES.get(self.name, f"{part}the file {self.name}")
        return variable_in_words(self.name)

    @property
    def where(self) -> str:
        return _SINKS.get(self.sink, self.target)


def variable_in_words(name: str) -> str:
    return {EVERY_VARIABLE: "the whole environment", COMPUTED: "a computed variable"}.get(name, name)
