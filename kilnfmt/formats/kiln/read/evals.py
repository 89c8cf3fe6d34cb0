"""What an eval expects: the tools that the model is to call, by function name, and its judges' scores."""

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.read.children import dig, list_at, text_at
from kilnfmt.formats.kiln.read.references import documents
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.trees.base import parent

_IN_TEMPLATE = ("template_properties", "tool_function_name")
_EXPECTED = ("properties", "expected_tools")
_HELPERS = ("has_tool_call", "count_tool_calls")


class CheckedName(NamedTuple):
    name: str
    evaluation: Artifact
    file: Artifact
    """The eval itself, or one of its configs."""
    pointer: Pointer


def checked_names(project: Project) -> Iterator[CheckedName]:
    """Those in an eval of the tool call template, and in a config of the type `tool_call_check`."""
    for evaluation in project.related:
        if evaluation.kind != "eval":
            continue
        if isinstance(name := dig(evaluation.data, _IN_TEMPLATE), str):
            yield CheckedName(name, evaluation, evaluation, _IN_TEMPLATE)
        folder = parent(evaluation.path)
        configs = documents(project.tree, folder, "eval_config", (layout.JUDGES_FOLDER,), layout.JUDGE_FILE)
        for config in configs:
            for index, entry in enumerate(list_at(config.data, _EXPECTED)):
                if isinstance(name := dig(entry, ("tool_name",)), str):
                    yield CheckedName(name, evaluation, config, (*_EXPECTED, index, "tool_name"))


def may_check_calls(judge: Artifact) -> bool:
    """Far quicker than parsing its code."""
    return any(helper in source.text for source in judge.sources for helper in _HELPERS)


def names_given_to_helpers(code: PythonCode) -> Iterator[ast.Constant]:
    """The strings that a judge passes to Kiln's eval helpers as the name of a tool."""
    for call in code.nodes(ast.Call):
        if not isinstance(call.func, ast.Attribute) or call.func.attr not in _HELPERS:
            continue
        by_keyword = [keyword.value for keyword in call.keywords if keyword.arg == "tool_name"]
        for argument in (*call.args[1:2], *by_keyword):
            value = code.resolved(argument)
            if isinstance(value, ast.Constant) and isinstance(value.value, str):
                yield value


def score_key(name: str) -> str:
    """As Kiln makes it: `overall_rating` for "Overall Rating"."""
    return re.sub("[^a-z0-9_]", "", name.strip().lower().replace(" ", "_"))


def score_keys(evaluation: Any) -> list[str]:
    """The keys for a parsed `eval.kiln`."""
    names = [text_at(score, "name") for score in list_at(evaluation, ("output_scores",))]
    return list(dict.fromkeys(score_key(name) for name in names if name is not None))
