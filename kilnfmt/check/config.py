"""Read `kilnfmt.toml`, or `[tool.kilnfmt]` in `pyproject.toml`. Neither can name anything that runs."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kilnfmt.check.rulebook import RuleBook
from kilnfmt.check.settings import DEFAULT_PYTHON, Settings
from kilnfmt.core.decoding import as_utf8, decode_leniently
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Option, Project
from kilnfmt.core.wording import did_you_mean
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.standard import VERSIONS, dotted
from kilnfmt.trees.base import Missing, Tree, Unreadable, join, parent
from kilnfmt.trees.folder import FolderTree

FORMAT_VERSION = 1
CONFIG_FILES = ("kilnfmt.toml", "pyproject.toml")
_LISTS = ("select", "ignore", "warn", "exclude", "ruff-select", "packages", "allowed-secrets")
_PYTHONS = {dotted(version): version for version in VERSIONS}


def load_settings(project: Project, rules: RuleBook) -> Settings:
    """The settings of the nearest file at or above the project, up to the top of the repository."""
    for holder, path, data in files_upwards(project.tree, project.root, CONFIG_FILES):
        shown = absolute_path(holder, path)
        table = _table(shown, data)
        if table is not None:
            return _settings(shown, table, rules)
    return Settings()


def table_at(tree: Tree, path: str) -> object:
    """What one of the `CONFIG_FILES` says to kilnfmt, or why it cannot be read. None if it says nothing."""
    try:
        return _table(path, tree.read(path))
    except Missing:
        return None
    except KilnfmtError as error:
        return str(error)


def files_upwards(start: Tree, first: str, names: Sequence[str]) -> Iterator[tuple[Tree, str, bytes]]:
    """The files of these names in a folder and above it, nearest first."""
    for tree, folder in _folders_upwards(start, first):
        for name in names:
            path = join(folder, name)
            try:
                yield tree, path, tree.read(path)
            except Missing:
                continue
            except Unreadable as error:
                raise KilnfmtError(f"{absolute_path(tree, path)} {error.cause}", error.hint) from None


def _folders_upwards(tree: Tree, folder: str) -> Iterator[tuple[Tree, str]]:
    """`folder`, and each one above it up to the top of the repository, even beyond the tree."""
    while True:
        yield tree, folder
        if tree.root is not None and os.path.lexists(os.path.join(tree.root, folder, ".git")):
            return
        if folder:
            folder = parent(folder)
        elif tree.root is None or tree.root == os.path.dirname(tree.root):
            return
        else:
            tree = FolderTree(os.path.dirname(tree.root))


def is_excluded(settings: Settings, project: Project, artifact: Artifact) -> bool:
    if not settings.exclude:
        return False
    from fnmatch import fnmatchcase

    path = absolute_path(project.tree, artifact.path)
    return any(
        fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") for pattern in settings.exclude
    )


def absolute_path(tree: Tree, path: str) -> str:
    return os.path.join(tree.root or "/", path).replace(os.sep, "/")


def _table(path: str, data: bytes) -> Any:
    is_pyproject = path.endswith("pyproject.toml")
    if is_pyproject and b"kilnfmt" not in as_utf8(data):
        return None
    document = parse_toml(path, data)
    if not is_pyproject:
        return document
    return document["tool"].get("kilnfmt") if isinstance(document.get("tool"), dict) else None


def parse_toml(path: str, data: bytes) -> dict[str, Any]:
    import tomllib

    text = decode_leniently(path, data)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        # Shown with its invisible characters written out, since one of those is often the cause.
        line = text.split("\n")[int(place[1]) - 1 if place else -1]
        raise KilnfmtError(f"{path} is not valid TOML: {error}", f"correct the line {line!r:.120}") from None


def _settings(path: str, table: Any, rules: RuleBook) -> Settings:
    if not isinstance(table, dict):
        raise KilnfmtError(f"{path}: `tool.kilnfmt` must be a table", "write [tool.kilnfmt] above the keys")
    if table.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        message = (
            f"{path}: `version` is {table['version']!r}, and this kilnfmt reads version {FORMAT_VERSION}"
        )
        raise KilnfmtError(message, "upgrade kilnfmt, or remove the key")
    options = {option.name: option for format in rules.formats for option in format.options}
    for key, value in table.items():
        if fault := _fault(key, value, options, rules):
            raise KilnfmtError(f"{path}: {fault[0]}", fault[1])
    folder = re.sub(r"([*?[])", r"[\1]", parent(path))
    return Settings(
        select=tuple(table.get("select", ())),
        ignore=tuple(table.get("ignore", ())),
        exclude=tuple(f"{folder}/{p.removeprefix('./').strip('/')}" for p in table.get("exclude", ())),
        strict=table.get("strict", False),
        ruff_select=tuple(table.get("ruff-select", ())),
        options={name: table[name] for name in options if name in table},
        warn=tuple(table.get("warn", ())),
        python_version=_PYTHONS.get(table.get("python-version", ""), DEFAULT_PYTHON),
        packages=tuple(table.get("packages", ())),
        allowed_secrets=tuple(table.get("allowed-secrets", ())),
    )


def _fault(key: str, value: Any, options: Mapping[str, Option], rules: RuleBook) -> tuple[str, str] | None:
    """What is wrong with one key of the table, and what to do about it."""
    keys = (*_LISTS, "strict", "python-version", *options, "version")
    if key not in keys:
        return f"unknown key `{key}`", did_you_mean(key.lower(), keys) or f"use {', '.join(keys)}"
    if key in _LISTS:
        return _list_fault(key, value, rules)
    if key == "strict" and not isinstance(value, bool):
        return "`strict` must be true or false", "write it without quotes"
    if key in options and value not in options[key].choices:
        return f"unknown {key.replace('-', ' ')} {value!r}", f"use {' or '.join(options[key].choices)}"
    if key == "python-version":
        return _version_fault(value)
    return None


def _list_fault(key: str, value: Any, rules: RuleBook) -> tuple[str, str] | None:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        return f"`{key}` must be a list of strings", f'write {key} = ["..."]'
    for item in value:
        if fault := _item_fault(key, item, rules):
            return fault
    return None


def _item_fault(key: str, item: str, rules: RuleBook) -> tuple[str, str] | None:
    if key == "packages" and not re.fullmatch(r"\w[\w.-]*", item):
        return f"`{item}` in `packages` is not a package's name", 'give the name alone, such as "pandas"'
    if key in ("select", "ignore", "warn") and (hint := rules.why_unknown(item)):
        return f"unknown rule `{item}` in `{key}`", hint
    if key == "allowed-secrets" and not re.fullmatch("[0-9a-f]{12}", item):
        # The entry is not repeated, since it may be the secret itself.
        return "`allowed-secrets` takes digests of 12 characters", "give the one that the commit check prints"
    if key == "ruff-select" and not re.fullmatch(r"[A-Z]+\d*", item):
        hint = 'give codes or prefixes, such as "B" or "S307"'
        return f"`{item}` in `ruff-select` is not a ruff rule", hint
    return None


def _version_fault(value: Any) -> tuple[str, str] | None:
    if not isinstance(value, str):
        meant = "3.10" if value == 3.1 else repr(value)
        example = meant if meant in _PYTHONS else dotted(DEFAULT_PYTHON)
        message = "`python-version` must be a string: as a number, 3.10 is 3.1"
        return message, f'write python-version = "{example}"'
    if value not in _PYTHONS:
        hint = f"set `python-version` to one of {', '.join(_PYTHONS)}"
        return f"kilnfmt cannot check for Python {value!r}", hint
    return None
