"""Find the code of a judge whose type kilnfmt does not know, and which a newer Kiln may therefore run."""

from collections.abc import Iterator
from typing import Any

from kilnfmt.core.decoding import Reading, unreadable
from kilnfmt.core.model import Pointer, Source
from kilnfmt.formats.kiln.read.children import dig, files_under
from kilnfmt.trees.base import Unreadable, basename, fold, relative
from kilnfmt.trees.editors import is_backup

# Those of kiln-ai 1.2.0.
_OLDER_CONFIG_TYPES = ("g_eval", "llm_as_judge")
_TYPES_WITHOUT_CODE = (
    "llm_judge",
    "exact_match",
    "pattern_match",
    "set_check",
    "tool_call_check",
    "contains",
    "step_count_check",
)
_CODE_KEYS = ("code", "script", "source", "command")
_LANGUAGES = {"py": "python", "js": "javascript", "mjs": "javascript", "cjs": "javascript", "sh": "shell"}
_OTHER_SUFFIXES = ("ts", "bash", "ps1", "rb", "pl", "php", "lua", "r", "wasm", "pyc", "so")


def is_known_to_run_no_code(config: dict[str, Any]) -> bool:
    config_type, judge_type = config.get("config_type", "g_eval"), dig(config, ("properties", "type"))
    if config_type in _OLDER_CONFIG_TYPES:
        return judge_type is None or judge_type in _TYPES_WITHOUT_CODE
    return config_type == "v2" and judge_type in _TYPES_WITHOUT_CODE


def code_inline(path: str, value: Any, at: Pointer = ()) -> Iterator[Source]:
    """Each text, at any depth, whose key says that it is code."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from code_inline(path, member, (*at, key))
    elif isinstance(value, str) and value and str(at[-1]).rpartition("_")[2] in _CODE_KEYS:
        yield Source(".".join(map(str, at)), path, value, "unknown", at)


def code_beside(reading: Reading, folder: str) -> Iterator[Source]:
    """Each file that is named as a scorer, or as code in some language."""
    failures: list[Unreadable] = []
    for path, _ in files_under(reading.tree, folder, failures):
        stem, _, suffix = fold(basename(path)).rpartition(".")
        is_code = suffix in _LANGUAGES or suffix in _OTHER_SUFFIXES or "scorer" in (stem, suffix)
        if is_code and not is_backup(basename(path)) and (text := reading.text(path)) is not None:
            yield Source(relative(path, folder), path, text, _LANGUAGES.get(suffix, "unknown"))
    reading.problems += map(unreadable, failures)
