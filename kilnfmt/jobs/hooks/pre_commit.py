"""kilnfmt's entry in `.pre-commit-config.yaml`, which pre-commit and prek both read."""

import io
import json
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


def add_entry(root: str) -> str:
    text, encoding = _read(root)
    changed = with_entry(text)
    if program := _program():
        repository.run(root, "config", "--local", "kilnfmt.program", program)
    if changed == text:
        return f"{CONFIG} already runs kilnfmt."
    write_atomic(real_path_inside(root, Path(root, CONFIG)), changed.encode(encoding))
    repository.run(root, "config", "--local", _ADDED_HERE, "true")
    return f"Added kilnfmt to {CONFIG}. Commit that file to share the check."


def remove_entry(root: str) -> Iterator[str]:
    """Take the entry out if it was added in this clone. One that a teammate added is the team's."""
    if repository.ask(root, "config", "--local", _ADDED_HERE):
        text, encoding = _read(root)
        if (changed := without_entry(text)) != text:
            write_atomic(real_path_inside(root, Path(root, CONFIG)), changed.encode(encoding))
            yield f"Removed kilnfmt from {CONFIG}."
    repository.ask(root, "config", "--local", "--remove-section", "kilnfmt")


def with_entry(text: str) -> str:
    config = _parse(text)
    if any(_is_ours(hook) for repo in config.get("repos") or () for hook in _hooks(repo)):
        return text
    spliced = _spliced(text, config)
    config["repos"] = config.get("repos") or []
    config["repos"].append(YAML().load(ENTRY)[0])
    return _faithful(spliced, config, text)


def without_entry(text: str) -> str:
    config = _parse(text)
    repos = config.get("repos") or []
    for index, repo in enumerate(repos):
        if _hooks(repo) and repo.get("repo") == "local" and all(map(_is_ours, _hooks(repo))):
            lines, first = text.splitlines(keepends=True), repo.lc.line
            cut = "".join(lines[:first] + lines[first + ENTRY.count("\n") :])
            del repos[index]
            return _faithful(cut if repos else cut.replace("repos:", "repos: []", 1), config, text)
    return text


def _spliced(text: str, config: Any) -> str:
    """`text` with the entry put in by the line numbers that ruamel.yaml gives, so no other byte moves."""
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = (text if text.endswith("\n") or not text else text + newline).splitlines(keepends=True)
    end, indent = len(lines), "  "
    if "repos" not in config:
        lines.append(f"repos:{newline}")
        end += 1
    elif not config["repos"]:
        end = config.lc.key("repos")[0] + 1
        lines[end - 1] = lines[end - 1].replace(" []", "", 1)
    else:
        keys = [config.lc.key(key)[0] for key in config.lc.data]
        end = min((line for line in keys if line > config.lc.key("repos")[0]), default=end)
        # A comment at the margin, or an end-of-document mark, belongs to what follows.
        while not lines[end - 1].strip() or lines[end - 1].startswith(("#", "...")):
            end -= 1
        indent = " " * config["repos"].lc.col
    lines[end:end] = [f"{indent}{line}{newline}" for line in ENTRY.splitlines()]
    return "".join(lines)


def _faithful(edited: str, config: Any, original: str) -> str:
    """`edited` if it means `config`. Otherwise, as for flow style, let ruamel.yaml lay the file out."""
    try:
        if _plain(_parse(edited)) == _plain(config):
            return edited
    except KilnfmtError:
        pass
    stream = io.StringIO()
    _yaml().dump(config, stream)
    return stream.getvalue().replace("\n", "\r\n" if "\r\n" in original else "\n")


def _plain(config: Any) -> tuple[list[Any], list[Any]]:
    """What can be compared without following aliases, which may stand for billions of values."""
    repos = [
        [(repo.get("repo"), hook.get("id")) for hook in _hooks(repo)] for repo in config.get("repos") or ()
    ]
    return list(config), repos


def _parse(text: str) -> Any:
    hint = "correct the file; `pre-commit validate-config` checks it"
    try:
        config = _yaml().load(text)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or " ".join(str(error).split())
        raise KilnfmtError(
            f"{CONFIG}:{mark.line + 1 if mark else 1}: not valid YAML: {cause}", hint
        ) from None
    config = {} if config is None else config
    if not isinstance(config, dict) or not isinstance(config.get("repos") or [], list):
        raise KilnfmtError(f"{CONFIG} must be a mapping whose `repos` is a list", hint)
    return config


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _hooks(repo: Any) -> list[Any]:
    hooks = repo.get("hooks") if isinstance(repo, dict) else None
    return [hook for hook in hooks if isinstance(hook, dict)] if isinstance(hooks, list) else []


def _is_ours(hook: Any) -> bool:
    return bool(hook.get("id") == "kilnfmt")


def _read(root: str) -> tuple[str, str]:
    """The file's text and its encoding."""
    tree = FolderTree(root, confined=True)
    data = tree.read(CONFIG) if CONFIG in tree.entries("") else b""
    return decode_leniently(CONFIG, data), json.detect_encoding(data)


def _program() -> str | None:
    """The `kilnfmt` command that belongs to this Python."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    found = (shutil.which("kilnfmt", path=sysconfig.get_path("scripts", scheme)) for scheme in schemes)
    return next((Path(path).as_posix() for path in found if path), None)
