"""The keys of a dict that is spread with `**`, against the parameters that get them."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.wording import did_you_mean, first_few
from kilnfmt.languages.python.guards import is_guarded
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.references import arguments_of_call, function_called
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function, parameters_of
from kilnfmt.languages.python.values.returned_keys import keywords_of

_KEEP_THE_SIGNATURE = {"staticmethod", "classmethod", "functools.cache", "functools.lru_cache"}


class _Callee(NamedTuple):
    names: list[str] | None
    """The keywords that it takes, or None for any."""
    required: list[str]
    """Those that the call must give."""
    is_certain: bool = True


@rule("error")
def wrong_keywords(context: RuleContext) -> Iterator[Finding]:
    """A dict is spread with `**` into a function or a class that lacks one of its keys, or requires another.

    The call raises `TypeError`. The dict may be built in steps, or returned by a helper. It is only a warning
    if the key is not always there, or if a decorator or a subclass may take it.
    """
    code = context.code
    for keyword in code.nodes(ast.keyword):
        call = code.parent(keyword)
        if keyword.arg or not isinstance(call, ast.Call) or code.is_dormant(call.lineno):
            continue
        if callee := _callee(context, call):
            is_doubtful = not callee.is_certain or "TypeError" in code.caught(call) or is_guarded(code, call)
            for finding in _mismatches(context, call, callee):
                yield finding.as_warning(is_doubtful)


def _mismatches(context: RuleContext, call: ast.Call, callee: _Callee) -> Iterator[Finding]:
    name = bare_name(call.func)
    keys = keywords_of(context.program, context.code, call)
    # mypy reports the keywords that are written out.
    spread = keys.possible.keys() - {keyword.arg for keyword in call.keywords}
    missing = [each for each in callee.required if each not in keys.possible]
    if callee.names is not None and (unknown := sorted(spread.difference(callee.names))):
        message = f"`{name}` does not take {_listed(unknown)}, which `**` gives it"
        hint = did_you_mean(unknown[0], callee.names) or "match the keys to its parameters"
        finding = context.at(call, message, hint, "raises TypeError")
        yield finding.as_warning(set(unknown).isdisjoint(keys.certain))
    elif missing and not keys.is_open:
        message = f"`{name}` requires {_listed(missing)}, which `**` does not give it"
        yield context.at(call, message, "add that to the dict", "raises TypeError")


def _listed(keys: list[str]) -> str:
    return first_few([f"`{key[:100]}`" for key in keys])


def _callee(context: RuleContext, call: ast.Call) -> _Callee | None:
    program, code = context.program, context.code
    if len(program.bindings(code, call.func)) > 1 or len(program.origins(code, call.func)) > 1:
        return None
    called = function_called(program, code, call.func)
    if called is None:
        return None if call.args else _dataclass(program, program.definition(code, call.func))
    home, function = called
    assert isinstance(function, Function)
    is_plain = _KEEP_THE_SIGNATURE.issuperset(home.decorators(function))
    parameters = parameters_of(function)
    required = []
    if is_plain and not any(isinstance(argument, ast.Starred) for argument in call.args):
        given = arguments_of_call(program, code, call, called)
        required = [name for name, each in parameters.items() if not each.default and each.node not in given]
    # An object may be of a subclass, unless this file is all there is and has no other such method.
    is_named = isinstance(program.definition(code, call.func).node, Function | ast.ClassDef)
    is_alone = context.module is None and len(code.bindings(function.name)) == 1
    return _Callee(
        None if function.args.kwarg else [*parameters], required, is_plain and (is_named or is_alone)
    )


def _dataclass(program: Program, cls: Definition) -> _Callee | None:
    fields: dict[str, ast.expr | None] = {}
    lineage = program.lineage(cls)
    for code, node in reversed(lineage):
        if not isinstance(node, ast.ClassDef) or code.decorators(node) != ["dataclasses.dataclass"]:
            return None
        for field in node.body:
            if isinstance(field, ast.AnnAssign) and "ClassVar" not in ast.unparse(field.annotation):
                fields[bare_name(field.target)] = field.value or fields.get(bare_name(field.target))
    if sum(len(getattr(node, "bases", ())) for _, node in lineage) >= len(lineage):
        return None  # One of its bases is a library's.
    return _Callee([*fields], [name for name, default in fields.items() if not default and name != "_"])
