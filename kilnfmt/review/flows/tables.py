"""What the flows ask of one language's table of libraries, and of the rows that a host adds."""

import re
from collections.abc import Callable, Collection, Iterable

from kilnfmt.languages.library import NETWORK, Row, row_finder
from kilnfmt.languages.sdks import Sdk, sdks

_PACKAGE = re.compile(r"(?:node:)?((?:@?[\w-]+[./]?){1,2})")


class Tables:
    def __init__(
        self,
        language: str,
        rules: Iterable[Row],
        environments: Collection[str],
        member: Callable[[str, str], str],
        kinds_of: Callable[[str], Collection[str | None]],
        package_of: Callable[[str], str],
        has_paths: bool = False,
    ) -> None:
        self.language = language
        self.rule = row_finder(row for row in rules if row.effect)
        """Gives the first row that has an effect for a name."""
        self.environments = environments
        self.member = member
        """Gives the usual name of a member."""
        self.kinds_of = kinds_of
        self.package_of = package_of
        """Gives the package of a name that is not known, and otherwise nothing."""
        self.has_paths = has_paths
        """Whether a text may be a path object, with methods such as `read_text`."""

    def uses_network(self, name: str) -> bool:
        return NETWORK in self.kinds_of(name.partition("(")[0])

    def unknown_package(self, name: str) -> str:
        return self.package_of(name.partition("(")[0])

    def is_database(self, name: str) -> bool:
        return self.rule(f"{name}.execute").effect == "sql"

    def sdk(self, name: str) -> Sdk | None:
        """A package's name has two steps, as `google.cloud` has, or else one."""
        match = _PACKAGE.match(name)
        if match is None:
            return None
        package = match[1].rstrip("./")
        known = sdks(self.language)
        return known.get(package) or known.get(re.split(r"[./]", package)[0])
