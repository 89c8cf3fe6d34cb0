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
    packages = []
    is_settled = False
    for word in words:
        launcher = _LAUNCHERS.get(name) or _BY_FIRST_WORDS[name]
        if word.startswith("-"):
            is_settled |= _settles_version(launcher, word)
            if (package := _read_option(launcher, word, words)) is not None:
                packages.append(package)
        elif name in _LAUNCHERS:
            if launcher.runs_operand and not packages:
                packages.append(word)
            break
        else:
            name = f"{name} {word}"  # A subcommand, as in `uv tool run`.
            if name not in _BY_FIRST_WORDS:
                return
    if name in _LAUNCHERS and not is_settled:
        yield from _remote_packages(name, packages)


def _settles_version(launcher: _Launcher, word: str) -> bool:
    option = word.partition("=")[0]
    return option in _SETTLED or (option == "-c" and launcher is _PYTHON)


def _read_option(launcher: _Launcher, word: str, words: Iterator[str]) -> str | None:
    """Takes its value from `words` if that stands there. Gives the package, if the option names one."""
    option, has_value, value = word.partition("=")
    if not has_value and (option in launcher.naming or option in launcher.valued):
        value = next(words, "")
    return value if option in launcher.naming else None


def _remote_packages(name: str, packages: list[str]) -> Iterator[Download]:
    launcher = _LAUNCHERS[name]
    for written in packages:
        package = written[:_LONGEST]
        if package and not _LOCAL.fullmatch(package):
            yield Download(name, package, launcher.pinned.fullmatch(package) is not None, launcher.exact)


def _program(word: str) -> str:
    name = re.sub(r"\.(?:exe|cmd|bat|ps1)$", "", re.split(r"[/\\]", word)[-1].lower())
    return "" if " " in name else name
