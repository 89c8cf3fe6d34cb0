"""The kinds of capability, and the names in code that give them."""

from typing import NamedTuple

HARMLESS = ""
DYNAMIC_CODE = "dynamic-code"
PROCESS = "process"
NETWORK = "network"
FILESYSTEM = "filesystem"
ENVIRONMENT = "environment"
KINDS = (DYNAMIC_CODE, PROCESS, NETWORK, FILESYSTEM, ENVIRONMENT)
"""Every kind of capability, the gravest first."""


class Use(NamedTuple):
    kind: str
    line: int
    column: int
    """Counted in characters, from 1, as `line` is."""
    detail: str
    """What gives the capability, in a few words: "subprocess.run", "getattr with a computed name"."""


class HostNames(NamedTuple):
    """What a host adds to one language's library, written as that library's own tables are."""

    listed: tuple[tuple[str, str], ...] = ()
    """Pairs of a kind of capability, or HARMLESS, and the names that have it."""
    patterns: tuple[tuple[str, str], ...] = ()
    """In JavaScript, pairs of a kind and a regular expression for whole names. These come first."""
    gateways: tuple[str, ...] = ()
    """In JavaScript, objects whose members differ in what they can do."""
    proxies: tuple[str, ...] = ()
    """In Python, modules in which any attribute is a call to the tool of that name."""
