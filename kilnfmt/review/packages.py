"""The packages that a server's command line downloads in order to run them, as `npx` and `uvx` do."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kilnfmt.core.command_line import words_of


class Download(NamedTuple):
    launcher: str
    package: str
    """As it is written, with any version."""
    is_pinned: bool
    exact: str
    """How the launcher is given an exact version."""


class _Launcher(NamedTuple):
    pinned: re.Pattern[str]
    exact: str
    naming: tuple[str, ...]
    """The options whose value is the package. With one, the operand is only a command in that package."""
    valued: frozenset[str]
    """The other options that take a value."""
    runs_operand: bool = True


# A commit, a tag that is a version, an archive whose name holds one, or a version from a variable.
_FIXED = r".*[@#][0-9a-f]{7,40}(?:#.*)?|.*://.*[@#/-]v?\d+\.\d+\.\d+\S*|.*(?:\$[{\w]|%\w+%).*"
_NPM = _Launcher(
    re.compile(rf".+[@#][=v]?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?|{_FIXED}"),
    "NAME@1.2.3",
    ("-p", "--package"),
    frozenset(
        {"-c", "--call", "-w", "--workspace", "-C", "--dir", "--prefix", "--registry", "--cache", "--shell"}
        | {"--userconfig", "--node-options", "--loglevel", "--script-shell", "--reporter", "--allow-build"}
    ),
)
_PYTHON = _Launcher(
    re.compile(rf"[^@<>~!]+(?:===?|@) *v?\d[\w.+!-]* *(?:;.*)?|{_FIXED}"),
    "NAME==1.2.3",
    ("--from", "--spec"),
    frozenset(
        {"-p", "--python", "-w", "--with", "--with-editable", "--with-requirements", "--env-file", "--color"}
        | {"-i", "--index", "--index-url", "--default-index", "--extra-index-url", "--index-strategy", "-f"}
        | {"--find-links", "--directory", "--project", "--cache-dir", "--config-file", "--pip-args", "-P"}
        | {"--upgrade-package", "--refresh-package", "--reinstall-package", "--prerelease", "--resolution"}
        | {"--python-preference", "--python-platform", "--link-mode", "--keyring-provider", "--overrides"}
        | {"--allow-insecure-host", "--extra", "--group", "--package", "-C", "--config-setting", "--backend"}
    ),
)
_LAUNCHERS = {
    **dict.fromkeys(("npx", "pnpx", "bunx", "npm exec", "npm x", "pnpm dlx", "yarn dlx", "bun x"), _NPM),
    **dict.fromkeys(("uvx", "uv tool run", "pipx run"), _PYTHON),
    "uv run": _PYTHON._replace(naming=("-w", "--with"), runs_operand=False),
}
_BY_FIRST_WORDS = {
    " ".join(name.split()[:count]): launcher for name, launcher in _LAUNCHERS.items() for count in (1, 2, 3)
}
# With one of these, nothing is downloaded, or something else settles the version.
_SETTLED = (
    "--no",
    "--no-install",
    "--offline",
    "--before",
    "--exclude-newer",
    "--constraint",
    "--constraints",
)
_LOCAL = re.compile(
    r"(?:.*@ *)?(?:[./\\~]|[a-zA-Z]:|file:).*|[^:]*\.(?:py|[cm]?[jt]s|whl|tgz|tar\.gz|zip)", re.S
)
_LONGEST = 1_000


def downloads(behaviour: Mapping[str, Any]) -> Iterator[Download]:
    """Wherever the launcher stands: first, or behind `cmd /c`, a shell, `env` or a proxy."""
    properties = behaviour.get("properties")
    if not isinstance(properties, dict) or not isinstance(command := properties.get("command"), str):
        return
    # The path of a launcher may hold spaces, and is then no line for a shell.
    first = _program(command) if _program(command) in _BY_FIRST_WORDS else command
    arguments = properties.get("args")
    words = iter(words_of([first, *(arguments if isinstance(arguments, list) else ())], keep_whole=False))
    for word in words:
        if _program(word) in _BY_FIRST_WORDS:
            yield from _launched(_program(word), words)


def _launched(name: str, words: Iterator[str]) -> Iterator[Download]:
    """Takes the launcher's own words from `words`, up to and with what it runs."""
    packages, is_settled = [], False
    for word in words:
        option, has_value, value = word.partition("=")
        launcher = _LAUNCHERS.get(name) or _BY_FIRST_WORDS[name]
        if word.startswith("-"):
            is_settled |= option in _SETTLED or (option == "-c" and launcher is _PYTHON)
            if option in launcher.naming:
                packages.append(value if has_value else next(words, ""))
            elif option in launcher.valued and not has_value:
                next(words, "")
        elif name in _LAUNCHERS:
            packages = packages or [word] * launcher.runs_operand
            break
        elif (name := f"{name} {word}") not in _BY_FIRST_WORDS:
            return
    for package in packages if name in _LAUNCHERS and not is_settled else ():
        if package and not _LOCAL.fullmatch(package := package[:_LONGEST]):
            launcher = _LAUNCHERS[name]
            yield Download(name, package, launcher.pinned.fullmatch(package) is not None, launcher.exact)


def _program(word: str) -> str:
    name = re.sub(r"\.(?:exe|cmd|bat|ps1)$", "", re.split(r"[/\\]", word)[-1].lower())
    return "" if " " in name else name
