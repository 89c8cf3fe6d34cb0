"""What the flows ask of one language's table of libraries, and of the rows that a host adds."""

from collections.abc import Callable, Collection, Iterable
from functools import cache

from kilnfmt.languages.library import NETWORK, PROCESS, Row, row_finder
from kilnfmt.languages.sdks import Sdk, sdks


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
        self.kinds_of = cache(kinds_of)
        self.package_of = cache(package_of)
        """Gives the package of a name that is not known, and otherwise nothing."""
        self.has_paths = has_paths
        """Whether a text may be a path object, with methods such as `read_text`."""

    def uses_network(self, name: str) -> bool:
        return NETWORK in self.kinds_of(name.partition("(")[0])

    def unknown_package(self, name: str) -> str:
        return self.package_of(name.partition("(")[0])

    def driver(self, name: str) -> str:
        """Its package, if all of that is for controlling other programs."""
        package = name.partition(".")[0]
        return package.removeprefix("node:") if PROCESS in self.kinds_of(package) else ""

    def is_database(self, name: str) -> bool:
        return self.rule(f"{name}.execute").effect == "sql"

    def sdk(self, name: str) -> Sdk | None:
        """By the longest start that is listed, since `google` and others hold many."""
        name = name.removeprefix("node:").partition("(")[0]
        known = sdks(self.language)
        while name and name not in known:
            name = name[: max(name.rfind("."), name.rfind("/"), 0)]
        return known.get(name)
