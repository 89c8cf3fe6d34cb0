"""A code judge against the eval that it scores for."""

from collections.abc import Iterator
from itertools import islice

from kilnfmt import limits
from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import project_rule
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding
from kilnfmt.core.project import Project
from kilnfmt.core.wording import did_you_mean, first_few
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.references import with_parents
from kilnfmt.formats.kiln.rules.project import Found
from kilnfmt.formats.kiln.rules.project_examples import scoring
from kilnfmt.formats.kiln.scores import score_key, score_keys
from kilnfmt.languages.python.dict_keys import Keys, returned_keys


@project_rule("error", ("code_judge",), before=scoring("Short Enough"), after=scoring("short_enough"))
def judge_keys(project: Project, settings: Settings) -> Found:
    """A judge's `score` returns other keys than its eval's `output_scores` call for.

    Kiln fails the evaluation if one is missing or one is too many. A score's key is its name in lower case,
    with `_` for a space and without other signs. A key that is set only under a condition gives a warning.
    """
    for judge, evaluation in with_parents(project, "code_judge", "eval"):
        if expected := score_keys(evaluation and evaluation.data):
            context, findings = RuleContext.alone(judge, settings), list[Finding]()
            with context.guard("the rule judge-keys"):
                findings += islice(_mismatches(context, expected), limits.REPEATS)
            yield from ((judge, finding) for finding in findings + context.failures)


def _mismatches(context: RuleContext, expected: list[str]) -> Iterator[Finding]:
    entry = context.derived(entry_point)
    if entry is None or not entry.gives_result:
        return
    for keys in returned_keys(context.code, entry.function):
        extra = [key for key in keys.certain if key not in expected]
        missing = [key for key in expected if key not in keys.possible and not keys.is_open]
        if extra or missing:
            yield _mismatch(context, keys, extra, missing, expected, "returns")
            continue
        extra = [key for key in keys.possible if key not in expected]
        missing = [key for key in keys.doubtful if key in expected and not keys.is_open]
        if extra or missing:
            yield _mismatch(context, keys, extra, missing, expected, "may return").as_warning()


def _mismatch(
    context: RuleContext, keys: Keys, extra: list[str], missing: list[str], expected: list[str], verb: str
) -> Finding:
    faults = [f"with {_listed(extra)}"] * bool(extra) + [f"without {_listed(missing)}"] * bool(missing)
    message = f"score() {verb} a dict {' and '.join(faults)}, but its eval takes exactly {_listed(expected)}"
    meant = extra and did_you_mean(score_key(extra[0]), missing)
    hint = meant or "return one number for each of the `output_scores` in eval.kiln, and nothing else"
    place = keys.possible[extra[0]] if extra else keys.node
    return context.at(place, message, hint, "Kiln refuses the result")


def _listed(keys: list[str]) -> str:
    return first_few([f"`{key[:100]}`" for key in keys])
