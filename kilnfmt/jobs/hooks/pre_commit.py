"""kilnfmt's entry in `.pre-commit-config.yaml`, which pre-commit and prek both read."""

import io
import re
import shutil
import sysconfig
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from kilnfmt.core.decoding import decode_leniently
from kilnfmt.core.writing import real_path_inside, write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees import repository
from kilnfmt.trees.folder import FolderTree

CONFIG = ".pre-commit-config.yaml"
# The file is shared, so it names no path: each clone's git settings say where kilnfmt is, or PATH does.
ENTRY = r"""- repo: local
  hooks:
    - id: kilnfmt
      name: kilnfmt check
      entry: sh -c 'exec "$(git config --default kilnfmt kilnfmt.program)" "$@"' sh check --pre-commit
      language: system
      files: \.(kiln|py|kerf|json)$
      exclude: (^|/)(task_run|eval_run)\.kiln$
      always_run: true
      require_serial: true
      stages: [pre-commit, manual]
"""
_ADDED_HERE = "kilnfmt.addedPreCommitEntry"
# ruamel.yaml drops a `---` with the comments above it, which are often a licence. So it is not given them.
_HEADER = re.compile(r"(?:(?:#.*|---)?\n)*")


def add_entry(root: str) -> str:
    text = _read(root)
    changed = with_entry(text)
    if program := _program():
        repository.run(root, "config", "--local", "kilnfmt.program", program)
    if changed == text:
        return f"{CONFIG} already runs kilnfmt."
    _write(root, changed)
    repository.run(root, "config", "--local", _ADDED_HERE, "true")
    return f"Added kilnfmt to {CONFIG}. Commit that file to share the check."


def remove_entry(root: str) -> Iterator[str]:
    """Take the entry out if it was added in this clone. One that a teammate added is the team's."""
    if repository.ask(root, "config", "--local", _ADDED_HERE):
        text = _read(root)
        changed = without_entry(text)
        if changed != text:
            _write(root, changed)
            yield f"Removed kilnfmt from {CONFIG}."
    repository.ask(root, "config", "--local", "--remove-section", "kilnfmt")


def with_entry(text: str) -> str:
    document = _Document(text)
    if any(_is_ours(hook) for repo in document.repos for hook in _hooks(repo)):
        return text
    edited = _inserted(text, document)
    if document.repos:
        document.repos.extend(YAML().load(ENTRY))
    else:
        document.config["repos"] = YAML().load(ENTRY)
    return edited if document.is_outlined_like(edited) else document.rewritten()


def without_entry(text: str) -> str:
    document = _Document(text)
    ours = [index for index, repo in enumerate(document.repos) if _is_our_repo(repo)]
    if not ours:
        return text
    edited = text.replace(document.entry(), "", 1)
    del document.repos[ours[0]]
    if not document.repos:
        edited = re.sub(r"(?m)^repos:", "repos: []", edited, count=1)
        document.config["repos"] = []
    return edited if document.is_outlined_like(edited) else document.rewritten()


class _Document:
    """The configuration as ruamel.yaml reads it.

    Its round trip indents lists anew and drops some comments. So the entry goes in and out as whole lines,
    and the file is `rewritten` only where that fails, as when `repos` is in brackets.
    """

    def __init__(self, text: str) -> None:
        self.newline = "\r\n" if "\r\n" in text else "\n"
        text = text.replace("\r\n", "\n").removesuffix("\n") + "\n" if text else ""
        body = _HEADER.sub("", text, count=1)
        self._header = text.removesuffix(body)
        self._yaml = YAML()
        self._yaml.preserve_quotes = True
        self._yaml.width = 4096
        self._yaml.indent(mapping=2, sequence=4, offset=2)
        self.config = self._parse(body)
        self.repos: Any = self.config.get("repos") or []

    def key_lines(self) -> dict[Any, int]:
        """The line of each key at the top, counted from 0. One that `<<` merges in has none."""
        places = self.config.lc.data if self.config else None
        return {key: self._header.count("\n") + place[0] for key, place in (places or {}).items()}

    def entry(self) -> str:
        """kilnfmt's lines, indented as the other items of `repos` are."""
        indent = " " * (self.repos.lc.col if self.repos else 2)
        return textwrap.indent(ENTRY, indent).replace("\n", self.newline)

    def is_outlined_like(self, text: str) -> bool:
        try:
            return _outline(_Document(text).config) == _outline(self.config)
        except KilnfmtError:
            return False

    def rewritten(self) -> str:
        stream = io.StringIO()
        self._yaml.dump(self.config, stream)
        return (self._header + stream.getvalue()).replace("\n", self.newline)

    def _parse(self, body: str) -> Any:
        hint = "correct the file; `pre-commit validate-config` checks it"
        try:
            config = self._yaml.load(body)
        except (YAMLError, ValueError, TypeError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            line = self._header.count("\n") + mark.line + 1 if mark else 1
            cause = getattr(error, "problem", None) or " ".join(str(error).split())
            raise KilnfmtError(f"{CONFIG}:{line}: not valid YAML: {cause}", hint) from None
        if config is None:
            return {}
        if not isinstance(config, dict) or not isinstance(config.get("repos") or [], list):
            raise KilnfmtError(f"{CONFIG} must be a mapping whose `repos` is a list", hint)
        return config


def _inserted(text: str, document: _Document) -> str:
    if text and not text.endswith("\n"):
        text += document.newline
    key_lines = document.key_lines()
    if "repos" not in key_lines:
        return f"{text}repos:{document.newline}{document.entry()}"
    lines = re.findall(r".*\n", text)
    start = key_lines["repos"]
    end = min((line for line in key_lines.values() if line > start), default=len(lines))
    before = lines[:start]
    section = lines[start:end]
    after = lines[end:]
    # A comment at the margin, or the mark that ends the document, belongs to what follows.
    while section and (section[-1].isspace() or section[-1].startswith(("#", "..."))):
        after.insert(0, section.pop())
    repos = "".join(section)
    if not document.repos:
        repos = repos.replace(" []", "", 1)
    return "".join([*before, repos, document.entry(), *after])


def _outline(config: Any) -> tuple[list[Any], list[Any]]:
    """Its keys, and each hook's id and keys. Values are left out, since aliases can make billions of them."""
    hooks = [[(hook.get("id"), list(hook)) for hook in _hooks(repo)] for repo in config.get("repos") or ()]
    return list(config), hooks


def _hooks(repo: Any) -> list[Any]:
    hooks = repo.get("hooks") if isinstance(repo, dict) else None
    return [hook for hook in hooks if isinstance(hook, dict)] if isinstance(hooks, list) else []


def _is_our_repo(repo: Any) -> bool:
    hooks = _hooks(repo)
    return bool(hooks) and repo.get("repo") == "local" and all(map(_is_ours, hooks))


def _is_ours(hook: Any) -> bool:
    return bool(hook.get("id") == "kilnfmt")


def _read(root: str) -> str:
    tree = FolderTree(root, confined=True)
    return decode_leniently(CONFIG, tree.read(CONFIG)) if CONFIG in tree.entries("") else ""


def _write(root: str, text: str) -> None:
    """Always in UTF-8, the only encoding that pre-commit reads."""
    write_atomic(real_path_inside(root, Path(root, CONFIG)), text.encode())


def _program() -> str | None:
    """The `kilnfmt` command that belongs to this Python."""
    for scheme in (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")):
        if path := shutil.which("kilnfmt", path=sysconfig.get_path("scripts", scheme)):
            return Path(path).as_posix()
    return None
