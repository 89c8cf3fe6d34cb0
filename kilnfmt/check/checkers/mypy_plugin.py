"""Loaded by mypy, from a copy in the private folder. It must import nothing of kilnfmt."""

import glob
import linecache
import os
import re
import sys
from collections.abc import Callable

from mypy.checker import TypeChecker
from mypy.nodes import CallExpr, IntExpr, MypyFile
from mypy.options import Options
from mypy.plugin import ClassDefContext, FunctionContext, MethodSigContext, Plugin
from mypy.semanal import SemanticAnalyzer
from mypy.types import (
    FunctionLike,
    Instance,
    ProperType,
    TupleType,
    Type,
    UnionType,
    find_unpack_in_list,
    get_proper_type,
)
from mypy.typevars import fill_typevars_with_any

# With any of these, a class may have members that its definition does not show.
_MAKES_MEMBERS = re.compile(
    r"""setattr_*\(\s*(?:(?:self|cls|type\(self\)|self\.__class__)\s*,\s*)[^"'\s]"""
    r"|(?:self\.__dict__|vars\(self\)|locals\(\))(?:\.update|\.setdefault|\[.*\] =| =)"
    r"|metaclass\s*=\s*(?!(?:abc\.)?ABCMeta)|_metaclass\(|def __new__"
)
_PLAIN_DECORATORS = re.compile(r"dataclass|define|frozen|s|final|total_ordering|runtime_checkable|deprecated")
# What these do at run time is known to the rules that weigh mypy's complaints.
_KNOWN = ("httpx.", "pydantic.")


class ShadowsPlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        # A shadow file is never checked twice, and caching them would take a third of mypy's time.
        for package in glob.glob("_kilnfmt_*"):
            options.per_module_options[f"{package}.*"] = {"cache_dir": os.devnull}
        options.build_per_module_cache()

    def set_modules(self, modules: dict[str, MypyFile]) -> None:
        super().set_modules(modules)
        _RESULTS.clear()  # A mypy that stays calls this at the start of each run.

    def get_additional_deps(self, file: MypyFile) -> list[tuple[int, str, int]]:
        if _is_installed(file):
            print("READING", file.fullname, file=sys.stderr, flush=True)
        return []

    def get_customize_class_mro_hook(self, fullname: str) -> Callable[[ClassDefContext], None] | None:
        return None if fullname.startswith(("_kilnfmt", *_KNOWN)) else _open_if_dynamic

    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        return _HOOKS.get(fullname)

    def get_method_signature_hook(self, fullname: str) -> Callable[[MethodSigContext], FunctionLike] | None:
        return _note_union if fullname.startswith("builtins.") else None


def _is_installed(file: MypyFile) -> bool:
    return "-packages" in file.path and "typeshed" not in file.path


def _open_if_dynamic(context: ClassDefContext) -> None:
    """Let an installed class have any member if it makes some at run time. Its subclasses follow suit."""
    assert isinstance(context.api, SemanticAnalyzer)
    file = context.api.cur_mod_node
    if not _is_installed(file):
        return
    print("READING", file.fullname, file=sys.stderr, flush=True)
    cls = context.cls
    lines = linecache.getlines(file.path)
    decorators = (getattr(getattr(each, "callee", each), "name", "") for each in cls.decorators)
    if (
        not all(map(_PLAIN_DECORATORS.fullmatch, decorators))
        or _MAKES_MEMBERS.search("".join(lines[cls.line - 1 : cls.end_line]))
        or any(cls.name in line for line in lines[cls.end_line :] if "setattr(" in line)
    ):
        cls.info.fallback_to_any = True


def _note_union(context: MethodSigContext) -> FunctionLike:
    """mypy tries a method on each member of a union, and then complains as if that member were all."""
    node = context.context
    checker = context.api
    owner = getattr(node.callee, "expr", None) if isinstance(node, CallExpr) else getattr(node, "base", None)
    type = checker.lookup_type_or_none(owner) if owner and isinstance(checker, TypeChecker) else None
    if isinstance(get_proper_type(type), UnionType):
        checker.msg.note("This is a method of a union", node)
    return context.default_signature


def _announce(context: FunctionContext) -> Type:
    """Every shadow file starts with this call. It tells a stall from long work, and names the culprit."""
    _, _, path = context.api.path.replace(os.sep, "/").rpartition("_kilnfmt_")[2].partition("/")
    print("BEGUN", path.removesuffix(".py"), file=sys.stderr, flush=True)
    return context.default_return_type


def _gives(context: FunctionContext) -> Type:
    """Note the type of one of a helper's results. mypy.py writes these calls, and those below."""
    helper, number = _numbers(context)
    _RESULTS.setdefault((context.api.path, helper), {})[number] = context.arg_types[2][0]
    return context.arg_types[2][0]


def _given(context: FunctionContext) -> Type:
    """The class of a helper's results, if all have been seen and agree. What they hold stays unknown."""
    helper, count = _numbers(context)
    unknown = context.default_return_type
    results = [get_proper_type(type) for type in _RESULTS.get((context.api.path, helper), {}).values()]
    if not results or len(results) != count:
        return unknown
    first = results[0]
    if not all(_is_alike(first, other) for other in results):
        return unknown
    if isinstance(first, Instance):
        return fill_typevars_with_any(first.type)
    if isinstance(first, TupleType) and find_unpack_in_list(first.items) is None:
        return first.copy_modified(items=[unknown] * first.length())
    return unknown


def _is_alike(one: ProperType, other: ProperType) -> bool:
    """Whether they are of one class, or are tuples of one length."""
    if isinstance(one, Instance) and isinstance(other, Instance):
        return one.type is other.type
    return isinstance(one, TupleType) and isinstance(other, TupleType) and one.length() == other.length()


def _numbers(context: FunctionContext) -> list[int]:
    return [argument.value for (argument,) in context.args[:2] if isinstance(argument, IntExpr)]


_RESULTS: dict[tuple[str, int], dict[int, Type]] = {}
_HOOKS = {"_kilnfmt.begin": _announce, "_kilnfmt.gives": _gives, "_kilnfmt.given": _given}


def plugin(version: str) -> type[Plugin]:
    return ShadowsPlugin
