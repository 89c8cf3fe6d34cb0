"""What is known of one language's libraries, and of those that a host adds."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from kilnfmt.review.services import Sdk, sdks
from kilnfmt.review.support import NETWORK, CallRule

_NO_RULE = CallRule("", "", "")
_PACKAGE = re.compile(r"(?:node:)?((?:@?[\w-]+[./]?){1,2})")


class Tables(NamedTuple):
    language: str
    rules: tuple[CallRule, ...]
    environments: Collection[str]
    member: Callable[[str, str], str]
    """Gives the usual name of a member."""
    kinds_of: Callable[[str], Collection[str | None]]
    package_of: Callable[[str], str]
    """Gives the package of a name that is not known, and otherwise nothing."""
    has_paths: bool = False
    """Whether a text may be a path object, with methods such as `read_text`."""

    def rule(self, name: str) -> CallRule:
        """The first whose pattern is the whole name."""
        return _finder(self.rules)(name)

    def uses_network(self, name: str) -> bool:
        return NETWORK in self.kinds_of(name.partition("(")[0])

    def unknown_package(self, name: str) -> str:
        return self.package_of(name.partition("(")[0])

    def is_database(self, name: str) -> bool:
        return self.rule(f"{name}.execute").effect == "sql"

    def sdk(self, name: str) -> Sdk | None:
        package = match[1].rstrip("./") if (match := _PACKAGE.match(name)) else ""
        return sdks(self.language).get(package) or sdks(self.language).get(re.split(r"[./]", package)[0])


@cache
def _finder(rules: Sequence[CallRule]) -> Callable[[str], CallRule]:
    pattern = re.compile("|".join(f"({rule.names})" for rule in rules))
    assert pattern.groups == len(rules)

    @lru_cache(maxsize=4096)
    def find(name: str) -> CallRule:
        match = pattern.fullmatch(name) if len(name) < 300 else None
        return rules[match.lastindex - 1] if match and match.lastindex else _NO_RULE

    return find
