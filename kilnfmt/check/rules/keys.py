"""The keys that code looks up, against those that a schema, a reply or its own dict has."""

import ast
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.wording import did_you_mean, first_few
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import always_runs
from kilnfmt.languages.python.values.keys import KeyUse

_HOLDERS = {"schema": "the schema", "reply": "the reply", "code": "this dict"}


@rule("error")
def unknown_key(context: RuleContext) -> Iterator[Finding]:
    """The code looks for a key that is never there.

    The keys are known for an argument's objects at any depth, for `**kwargs`, for the parsed reply of a code
    tool whose every `return` is plain or of a server's tool whose pin has an `outputSchema`, and for a dict
    that the code writes out and adds nothing to. With `get` or `in` nothing is raised, so that is a warning.
    So is a key that an open schema only fails to list. Where a format has a rule of its own for the keys of
    its input, that rule reports them instead.
    """
    for use in _left_to_shared_rules(context):
        # JSON's keys are strings, so a number is none of them.
        if use.is_unknown or (_is_index(use) and use.value.origin != "code"):
            meant = did_you_mean(use.key, use.listed)
            # A table of settings may well leave some to their defaults.
            if use.value.origin != "code" or use.raises or meant:
                yield _unknown(context, use, meant)


def _unknown(context: RuleContext, use: KeyUse, meant: str | None) -> Finding:
    message = f"{_HOLDERS[use.value.origin]} has no key `{use.key}` here"
    names = first_few([f"`{name}`" for name in dict.fromkeys(use.listed)])
    hint = meant or f"it has {names or 'named keys'}"
    if not use.raises:
        return context.at(use.node, message, hint, "this is never found").as_warning()
    keys = context.key_uses
    is_absent = _is_index(use) or meant or all(shape.is_closed for shape in use.objects)
    finding = context.at(use.node, message, hint, "raises KeyError")
    is_excused = keys.is_behind_a_test(use) or keys.is_caught(use) or _may_be_added_elsewhere(context, use)
    return finding.as_warning(not is_absent or is_excused)


def _may_be_added_elsewhere(context: RuleContext, use: KeyUse) -> bool:
    """In a program, other modules can get at any dict but one that a function writes out for itself."""
    if context.module is None or use.value.origin != "code":
        return False
    code = context.code
    written = code.resolved(getattr(use.node, "value", use.node))
    return not isinstance(written, ast.Dict) or code.function_around(written) is None


def _is_index(use: KeyUse) -> bool:
    return isinstance(use.node, ast.Subscript) and string_in(use.node.slice) is None


@rule("error")
def optional_key(context: RuleContext) -> Iterator[Finding]:
    """The code counts on a key that the schema leaves optional.

    The call fails whenever the model leaves it out, even if the schema gives a `default`, which most hosts
    do not fill in. Behind a test of something else, this is only a warning. Where a format has a rule of its
    own for the keys of its input, that rule reports them instead.
    """
    for use in _left_to_shared_rules(context):
        if use.value.origin != "schema" or not use.raises or not use.is_optional:
            continue
        keys = context.key_uses
        if keys.is_named_elsewhere(use) or keys.is_caught(use) or keys.is_inspected(use):
            continue
        message = f"`{use.key}` is optional in the schema, but the code requires it"
        hint = f'use .get("{use.key}", ...), or add "{use.key}" to "required"'
        finding = context.at(use.node, message, hint, "the call fails whenever the model leaves this out")
        yield finding.as_warning(use.may_be_implied or not always_runs(context.code, use.node))


def _left_to_shared_rules(context: RuleContext) -> list[KeyUse]:
    # A test may well look for a key in order to see that it is not there.
    if not context.compiles or context.artifact.part_of is not None:
        return []
    has_own_rules = context.dialect.has_key_rules
    return [use for use in context.key_uses.all if not (has_own_rules and has_own_rules(context, use.value))]
