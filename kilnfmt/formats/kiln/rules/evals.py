"""A code judge against the eval that it scores for, and an eval against the tools that it names."""

from collections.abc import Iterator
from itertools import islice

from kilnfmt import limits
from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import project_rule
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact
from kilnfmt.core.places import at_json
from kilnfmt.core.project import Project
from kilnfmt.core.wording import did_you_mean, first_few
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.read.evals import (
    checked_names,
    may_check_calls,
    names_given_to_helpers,
    score_key,
    score_keys,
)
from kilnfmt.formats.kiln.read.references import callable_tools, with_parents
from kilnfmt.formats.kiln.rules.project import Found
from kilnfmt.formats.kiln.rules.project_examples import forbidding, scoring
from kilnfmt.languages.python.values.returned_keys import Keys, returned_keys

# Kiln adds these to a model's tools by itself: to load a skill, and to give a structured answer.
_KILNS_OWN = ("skill", "task_response")


@project_rule("error", ("code_judge",), before=scoring("Short Enough"), after=scoring("short_enough"))
def judge_keys(project: Project, settings: Settings) -> Found:
    """A judge's `score` returns other keys than its eval's `output_scores` call for.

    Kiln fails the evaluation if one is missing or one is too many. A score's key is its name in lower case,
    with `_` for a space and without other signs. A key that is set only under a condition gives a warning.
    """
    for judge, evaluation in with_parents(project, "code_judge", "eval"):
        if expected := score_keys(evaluation and evaluation.data):
            context = RuleContext.alone(judge, settings)
            findings: list[Finding] = []
            with context.guard("the rule judge-keys"):
                findings += islice(_mismatches(context, expected), limits.REPEATS)
            yield from ((judge, finding) for finding in findings + context.failures)


def _mismatches(context: RuleContext, expected: list[str]) -> Iterator[Finding]:
    entry = context.derived(entry_point)
    if entry is None or not entry.gives_result:
        return
    for keys in returned_keys(context.code, entry.function):
        if finding := _certain_mismatch(context, keys, expected) or _possible_mismatch(
            context, keys, expected
        ):
            yield finding


def _certain_mismatch(context: RuleContext, keys: Keys, expected: list[str]) -> Finding | None:
    extra = [key for key in keys.certain if key not in expected]
    missing = [key for key in expected if key not in keys.possible and not keys.is_open]
    if not extra and not missing:
        return None
    return _mismatch(context, keys, extra, missing, expected, "returns")


def _possible_mismatch(context: RuleContext, keys: Keys, expected: list[str]) -> Finding | None:
    extra = [key for key in keys.possible if key not in expected]
    missing = [key for key in keys.doubtful if key in expected and not keys.is_open]
    if not extra and not missing:
        return None
    return _mismatch(context, keys, extra, missing, expected, "may return").as_warning()


def _mismatch(
    context: RuleContext, keys: Keys, extra: list[str], missing: list[str], expected: list[str], verb: str
) -> Finding:
    faults = []
    if extra:
        faults.append(f"with {_listed(extra)}")
    if missing:
        faults.append(f"without {_listed(missing)}")
    message = f"score() {verb} a dict {' and '.join(faults)}, but its eval takes exactly {_listed(expected)}"
    meant = extra and did_you_mean(score_key(extra[0]), missing)
    hint = meant or "return one number for each of the `output_scores` in eval.kiln, and nothing else"
    place = keys.possible[extra[0]] if extra else keys.node
    return context.at(place, message, hint, "Kiln refuses the result")


def _listed(keys: list[str]) -> str:
    return first_few([f"`{key[:100]}`" for key in keys])


@project_rule("warning", ("eval", "code_judge"), before=forbidding("yell"), after=forbidding("shout"))
def eval_unknown_tool(project: Project, settings: Settings) -> Found:
    """An eval looks for calls to a function name that no tool has.

    Kiln compares only names. So a check that forbids the call always passes, and one that expects it always
    fails. The tools of an MCP server are known from its pin, and from the run configs that give them.
    """
    checks = list(checked_names(project))
    judges = [a for a in project.artifacts if a.kind == "code_judge" and may_check_calls(a)]
    # A tool that cannot be read may have any name.
    if not (checks or judges) or any(artifact.kind == "code_tool" for artifact in project.unidentified):
        return
    known = _function_names(project)
    for check in islice((check for check in checks if check.name not in known), limits.REPEATS):
        yield check.evaluation, at_json(check.file, check.pointer, *_no_such_tool(check.name, known))
    for judge in judges:
        yield from _unknown_in_judge(judge, known, settings)


def _unknown_in_judge(judge: Artifact, known: set[str], settings: Settings) -> Found:
    context = RuleContext.alone(judge, settings)
    unknown = (name for name in names_given_to_helpers(context.code) if name.value not in known)
    for name in islice(dict.fromkeys(unknown), limits.REPEATS):
        yield judge, context.at(name, *_no_such_tool(str(name.value), known))


def _function_names(project: Project) -> set[str]:
    names = {artifact.function_name for artifact in project.artifacts}
    names.update(callee.name for callee in callable_tools(project))
    names.update(tool.name for config in project.run_configs for tool in config.tools)
    names.update(*project.unread.values())
    return {*filter(None, names), *_KILNS_OWN}


def _no_such_tool(name: str, known: set[str]) -> tuple[str, str]:
    message = f"this eval looks for calls to `{name[:100]}`, but no tool has that function name"
    hint = "write the tool's present name; if it is a server's tool, run `kilnfmt pin SERVER`"
    return message, did_you_mean(name[:100], sorted(known)) or hint
