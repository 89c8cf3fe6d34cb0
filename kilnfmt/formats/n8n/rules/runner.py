"""What n8n 2's runners give a Code Tool, and what they do not. The `sandbox` profile has its own rules."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.n8n.check import runner_javascript, runner_python
from kilnfmt.formats.n8n.check.code import KINDS, at, first_of_each, in_sandbox, script_of, tool_of
from kilnfmt.formats.n8n.check.needs import reached
from kilnfmt.formats.n8n.facts import N8N_2
from kilnfmt.formats.n8n.rules import examples
from kilnfmt.languages.javascript.nodes import Node
from kilnfmt.languages.javascript.script import Script

_USE_QUERY = "the model's input is `query`; declare its parts with Specify Input Schema"
_OF_ANY_OBJECT = ("constructor", "hasOwnProperty", "toString", "valueOf")
_EXPRESSION = r"\{\{\s*\$[a-z(]"
_NEW_SPELLING = {
    "`query`": "write `_query`",
    "`await` outside a function": "make the code synchronous",
}


@rule(
    "error",
    KINDS,
    before=examples.code("return `Weather in ${$input.city}`;", examples.CITY),
    after=examples.code("return `Weather in ${query.city}`;", examples.CITY),
)
def n8n_wrong_input(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool looks for the model's input where n8n does not put it.

    It arrives as `query`. `$input` holds the workflow's items, and has no property for a parameter.
    `$fromAI()` gives other kinds of tool a parameter, but a Code Tool none, and `{{ }}` is not filled in
    inside code: those two give a warning.
    """
    if (script := script_of(context)) is None:
        return
    yield from _misuses_of_input(context, script)
    for node, name in first_of_each(reached(script, N8N_2.from_ai)):
        message = f"`{name}()` gives a Code Tool no parameter"
        yield at(context, node, message, _USE_QUERY, "the model is not asked for this").as_warning()
    tool = tool_of(context)
    if tool is None or in_sandbox(context):
        return
    expressions = [node for node in script.nodes("string_fragment") if re.search(_EXPRESSION, node.text)]
    if expressions:
        which = "n8n 2" if tool.is_computed(tool.code_key) else "n8n"
        message = f"{which} does not fill in `{{{{ }}}}` inside code"
        hint = "write the expression as plain JavaScript; the model's input is `query`"
        yield at(context, expressions[0], message, hint).as_warning()


def _misuses_of_input(context: RuleContext, script: Script) -> Iterator[Finding]:
    for node, key, is_prepared in runner_javascript.input_members(script):
        if key not in N8N_2.input_members and key not in _OF_ANY_OBJECT:
            finding = at(context, node, f"`$input` has no `{key}`", _USE_QUERY, "this is always undefined")
            yield finding.as_warning(is_prepared or runner_javascript.may_be_harmless(script, node))
        elif key in ("all", "first", "last") and node.role == "object" and script.key(node.parent) == "json":
            message = f"`$input.{key}` is a function"
            yield at(context, node, message, f"call it: `$input.{key}()`", "this has no `json`").as_warning()


@rule(
    "warning",
    KINDS,
    before=examples.code("import string\n\nreturn string.capwords(_query)", python=True),
    after=examples.code("return _query.title()", python=True),
)
def n8n_refused_by_default(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool uses something that n8n 2 holds back unless its administrator allows it.

    Python may import nothing, not even `json`, may define no class, and lacks `type`, `getattr`, `hasattr`,
    `open` and other built-ins. JavaScript may load no module and may not read `$env`, and a few functions,
    such as `Object.defineProperty`, do nothing. Ignore this rule if your n8n is set up to allow them.
    """
    if in_sandbox(context):
        return
    found: list[tuple[Node | ast.AST, str]] = [*runner_python.refused_uses(context.code)]
    if script := script_of(context):
        found += runner_javascript.refused_uses(script)
    for node, what in first_of_each(found):
        hint = "do without it, or allow it in the settings of n8n's task runners"
        yield at(context, node, f"n8n 2 does not allow {what} by default", hint)


@rule(
    "warning",
    KINDS,
    before=examples.code("return query.title()", python=True),
    after=examples.code("return _query.title()", python=True),
)
def n8n_old_python(context: RuleContext) -> Iterator[Finding]:
    """The Python of a Code Tool works only in n8n 1.

    n8n 2 calls the input `_query` and makes it a plain dict or string. It has no `_input`, `_json` or other
    data of the workflow, and no `await` at the top level. This is only a warning because a workflow does not
    say which n8n runs it.
    """
    if (tool := tool_of(context)) is None or in_sandbox(context):
        return
    for node, what in first_of_each(runner_python.old_uses(tool, context.code)):
        hint = _NEW_SPELLING.get(what, 'take what you need from `_query`, as in `_query["city"]`')
        yield at(context, node, f"n8n 2 has no {what}", hint, "this fails there")
