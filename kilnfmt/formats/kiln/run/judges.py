"""What Kiln gives a code judge, and what it demands back."""

from __future__ import annotations

import json
import sys
from typing import Any

from kilnfmt.core.decoding import Reading
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.read.evals import score_keys
from kilnfmt.run.job import RunResult
from kilnfmt.trees.base import join, parent

JUDGE_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {"output": {"type": "string"}, "task_input": {}, "trace": {}, "reference_data": {}},
    "required": ["output"],
    "additionalProperties": False,
}


def validate_scores(project: Project, judge: Artifact, outcome: RunResult) -> RunResult:
    """Fail a result that is not one finite number for each score of the judge's eval."""
    if outcome.output is None:
        return outcome
    evaluation = Reading(project.tree).json_object(join(parent(parent(judge.folder or "")), "eval.kiln"))
    keys = set(score_keys(evaluation))
    try:
        given = json.loads(outcome.output)
    except (ValueError, RecursionError):
        given = None
    if isinstance(given, dict) and given.keys() == keys and all(map(_is_score, given.values())):
        return outcome._replace(output=json.dumps({key: float(value) for key, value in given.items()}))
    message = f"score() must return a number for each of {sorted(keys)}, not {outcome.output[:200]}"
    return outcome._replace(ending="failed", output=None, message=message)


def _is_score(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max
