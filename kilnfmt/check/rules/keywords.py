"""The keywords that mypy cannot hold against a function: those of a `**`, and those through a decorator."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.wording import did_you_mean, first_few
from kilnfmt.languages.python.guards import is_guarded
from kilnfmt.languages.python.linking import Definition
from kilnfmt.languages.python.references import arguments_of_call, function_called
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function, has_starred, parameters_of
from kilnfmt.languages.python.unused import names_in_decorators
from kilnfmt.languages.python.values.returned_keys import keywords_of

_KEEP_THE_SIGNATURE = {"staticmethod", "classmethod", "functools.cache", "functools.lru_cache"}


class _Callee(NamedTuple):
    names: list[str] | None
    """The keywords that it takes, or None for any."""
    required: list[str]
    """Those that the call must give."""
    is_certain: bool = True
    decorated: Definition | None = None
    """The function, if a decorator may take keywords for itself."""


@rule("error")
def wrong_keywords(context: RuleContext) -> Iterator[Finding]:
    """A dict is spread with `**` into a function or a class that lacks one of its keys, or requires another.

    The call raises `TypeError`. The dict may be built in steps, or returned by a helper. It is only a warning
    if the key is not always there, if a subclass may take it, or if another module may add it. So is any
    keyword that neither a decorated function nor its decorators name.
    """
    code = context.code
    for call in code.nodes(ast.Call):
        if call.keywords and not code.is_dormant(call.lineno) and (callee := _callee(context, call)):
            for finding in _mismatches(context, call, callee):
                is_expected = "TypeError" in code.caught(call) or is_guarded(code, call)
                yield finding.as_warning(is_expected or not callee.is_certain)


def _mismatches(context: RuleContext, call: ast.Call, callee: _Callee) -> Iterator[Finding]:
    # Without a decorator, mypy reports the keywords that are written out.
    written = set() if callee.decorated else {keyword.arg for keyword in call.keywords}
    if written and None not in written:
        return
    name = bare_name(call.func)
    keys = keywords_of(context.program, context.code, call)
    unknown = sorted(
        keys.possible.keys() - written - set(keys.possible if callee.names is None else callee.names)
    )
    if unknown and callee.decorated:
        home, function = callee.decorated
        taken = names_in_decorators(context.program, home, getattr(function, "decorator_list", ()))
        unknown = [each for each in unknown if each not in taken]
    if unknown:
        hint = did_you_mean(unknown[0], callee.names or ()) or "match the keywords to its parameters"
        finding = context.at(call, f"`{name}` does not take {_listed(unknown)}", hint, "raises TypeError")
        yield finding.as_warning(set(unknown).isdisjoint(keys.certain))
    elif not keys.is_open and (missing := [each for each in callee.required if each not in keys.possible]):
        message = f"`{name}` requires {_listed(missing)}, which `**` does not give it"
        finding = context.at(call, message, "add that to the dict", "raises TypeError")
        yield finding.as_warning(context.module is not None)  # Another module may fill it in.


def _listed(keys: list[str]) -> str:
    return first_few([f"`{key[:100]}`" for key in keys])


def _callee(context: RuleContext, call: ast.Call) -> _Callee | None:
    program, code = context.program, context.code
    if len(program.bindings(code, call.func)) > 1 or len(program.origins(code, call.func)) > 1:
        return None
    if called := function_called(program, code, call.func):
        return _function(context, call, called)
    return None if call.args else _dataclass(program.definition(code, call.func))


def _function(context: RuleContext, call: ast.Call, called: Definition) -> _Callee:
    program, code = context.program, context.code
    home, function = called
    assert isinstance(function, Function)
    parameters = parameters_of(function)
    is_property = any(name.endswith("property") for name in home.decorators(function))
    names = None if function.args.kwarg or is_property else [*parameters]
    if not _KEEP_THE_SIGNATURE.issuperset(home.decorators(function)):
        return _Callee(names, [], is_certain=False, decorated=called)
    required = []
    if not has_starred(call):
        given = arguments_of_call(program, code, call, called)
        required = [name for name, each in parameters.items() if not each.default and each.node not in given]
    # An object may be of a subclass, unless this file is all there is and has no other such method.
    named = program.definition(code, call.func).node
    is_alone = context.module is None and len(code.bindings(function.name)) == 1
    is_plain = named is function or (isinstance(named, ast.ClassDef) and _is_plain_class(named))
    return _Callee(names, required, is_plain or (is_alone and isinstance(named, ast.Attribute)))


def _is_plain_class(cls: ast.ClassDef) -> bool:
    """Whether nothing but its own `__init__` can get the arguments."""
    has_its_own = any(getattr(member, "name", "") == "__init__" for member in cls.body)
    return has_its_own and not cls.decorator_list and not cls.keywords


def _dataclass(cls: Definition) -> _Callee | None:
    """Only one with no base."""
    code, node = cls
    if not isinstance(node, ast.ClassDef) or node.bases or code.decorators(node) != ["dataclasses.dataclass"]:
        return None
    fields = [each for each in node.body if isinstance(each, ast.AnnAssign)]
    required = [each for each in fields if not each.value and "ClassVar" not in ast.unparse(each.annotation)]
    # `_: KW_ONLY` is no field.
    return _Callee(_names_of(fields), [name for name in _names_of(required) if name != "_"])


def _names_of(fields: list[ast.AnnAssign]) -> list[str]:
    return [bare_name(field.target) for field in fields]
