"""kilnfmt's entry in `.pre-commit-config.yaml`, which pre-commit and prek both read."""

import io
import re
import shutil
import sysconfig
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
    if document.repos:
        document.repos.extend(YAML().load(ENTRY))
    else:
        document.config["repos"] = YAML().load(ENTRY)
    return document.text()


def without_entry(text: str) -> str:
    document = _Document(text)
    for index, repo in enumerate(document.repos):
        if _hooks(repo) and repo.get("repo") == "local" and all(map(_is_ours, _hooks(repo))):
            del document.repos[index]
            if not document.repos:
                document.config["repos"] = []
            return document.text()
    return text


class _Document:
    """The configuration in ruamel.yaml's round trip, which keeps comments, quotes and the order of keys."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        text = text.replace("\r\n", "\n").removesuffix("\n") + "\n" if text else ""
        body = _HEADER.sub("", text, count=1)
        self._header = text.removesuffix(body)
        self._yaml = YAML()
        self._yaml.preserve_quotes = True
        self._yaml.width = 4096
        self.config = self._parse(body)
        self.repos: Any = self.config.get("repos") or []
        self._indent_like_repos()

    def text(self) -> str:
        stream = io.StringIO()
        self._yaml.dump(self.config, stream)
        return (self._header + stream.getvalue()).replace("\n", self._newline)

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

    def _indent_like_repos(self) -> None:
        dash = 2
        item = 4
        if self.repos and not self.repos.fa.flow_style():
            dash = self.repos.lc.col
            item = max(self.repos.lc.item(0)[1], dash + 2)
        self._yaml.indent(mapping=2, sequence=item, offset=dash)


def _hooks(repo: Any) -> list[Any]:
    hooks = repo.get("hooks") if isinstance(repo, dict) else None
    return [hook for hook in hooks if isinstance(hook, dict)] if isinstance(hooks, list) else []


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
