"""What each tool in a Python program can do, and what each file can do that no tool accounts for.

A *run* follows values from one start, on a heap of its own: a call of a tool, or a file's top level. Names
count for the runs that reach the function in which they stand.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache

from kilnfmt.core.giving_up import watching
from kilnfmt.core.graph import grouped, walk
from kilnfmt.languages.library import UNKNOWN_PACKAGE, calls_query_method
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import statement_of
from kilnfmt.languages.python.linking import functions_in
from kilnfmt.languages.python.signatures import Function, parameters_of
from kilnfmt.review.flows import ir
from kilnfmt.review.flows.ambient import Outcome
from kilnfmt.review.flows.definitions import Definitions
from kilnfmt.review.flows.engine import facts_from, heap_for, python_tables
from kilnfmt.review.flows.from_modules import Modules
from kilnfmt.review.flows.interpreter import Interpreter
from kilnfmt.review.flows.runs import Runs, deep_stack
from kilnfmt.review.flows.sinks import Sinks
from kilnfmt.review.languages import python
from kilnfmt.review.languages.python_names import library_for
from kilnfmt.review.languages.python_runs import Coverage, Run, function_key
from kilnfmt.review.support import CodeUse, HostNames, Offered


class LinkedProgram:
    def __init__(self, modules: Modules) -> None:
        self._library = library_for(HostNames(), ())
        self._modules = modules
        self._named = cache(self._find_named)

    def runs_among(self, texts: Mapping[str, str], *, is_brief: bool) -> Runs:
        """For files that run together, by their paths."""
        has_paths = any("pathlib" in self._modules.words_in(text) for text in texts.values())
        tables = python_tables(HostNames(), (), has_paths=has_paths)
        return Runs(Definitions(self._modules, dict(sorted(texts.items()))), tables, is_brief=is_brief)

    def call(self, offered: Offered, runs: Runs) -> Run:
        line = self._modules[offered.code].line(offered.function)
        run = self._found_by(runs.call(lambda: self._call_of(offered), line), line)
        if function_key(offered.code, offered.function) in run.reached:
            return run
        # Its decorator has put it somewhere that was not followed.
        bare = self._found_by(runs.call(lambda: self._call_of(offered, is_decorated=False), line), line)
        reached = {*run.reached, *bare.reached}
        return bare._replace(uses=run.uses + bare.uses, reached=reached, spans=[*run.spans, *bare.spans])

    def _call_of(self, offered: Offered, *, is_decorated: bool = True) -> ir.Node:
        code, node, _ = offered
        module = self._modules[code]
        function = module.function(node)
        keywords: list[tuple[str | None, ir.Node]] = list(module.model_arguments(offered))
        for name in parameters_of(node):
            if name not in offered.arguments and any(each.name == name for each in function.parameters):
                keywords.append((name, self._modules.derived("supplied", code, node, name)))
        callee = self._modules.derived("tool" if is_decorated else "bare tool", code, node)
        cls = code.scope(node)
        has_receiver = function.role == "method" and cls
        receiver = [self._modules.derived("instance", code, cls)] if cls and has_receiver else []
        return ir.Jump("yield", ir.Call(callee, receiver, 0, keywords), 0)

    def load(self, code: PythonCode, runs: Runs) -> Run:
        """A file's top level, as when it is imported or started."""
        module = self._modules[code]
        outcome = runs.load(lambda: module.block(code.module.body), module.first_line, len(code.source.text))
        run = self._found_by(outcome, module.first_line)
        return run._replace(uses=[*self._named(code).get(None, ()), *run.uses], leaves_taint=False)

    def _found_by(self, outcome: Outcome, start: int) -> Run:
        """`start` is the line for a fact that has none."""
        outcomes = list(walk([outcome], lambda each: each.shared))
        reached = set().union(*[each.reached for each in outcomes])
        uses = [use for function in reached for use in self._named_in(function)]
        variables: set[Hashable] = set()
        known = {(use.kind, use.words) for use in uses}
        for each in outcomes:
            called = (use for use in self._of_calls(each.library_calls) if (use.kind, use.words) not in known)
            uses += [self._placed(use, start) for use in (*called, *each.facts)]
            variables.update(each.variables)
        is_whole = all(each.is_whole for each in outcomes)
        functions = [(self._modules.code_with[each], each) for each in reached if isinstance(each, ast.AST)]
        spans = [(code.source, _lines_of(node)) for code, node in (*functions, *self._constants(variables))]
        keys = {function_key(*each) for each in functions}
        return Run(uses, keys, spans, is_whole, any(each.leaves_taint for each in outcomes))

    def _constants(self, variables: Iterable[Hashable]) -> Iterator[tuple[PythonCode, ast.AST]]:
        """The assignments to those that are globals."""
        for key in variables:
            match key:
                case (ast.Module() as module, str() as name):
                    code = self._modules.code_with[module]
                    statements = map(code.parent, code.top_level(name))
                    yield from ((code, s) for s in statements if isinstance(s, ast.Assign | ast.AnnAssign))

    def _of_calls(self, calls: Iterable[tuple[str, int]]) -> Iterator[CodeUse]:
        """An object or a function may be used far from where it is named."""
        for called, line in calls:
            name, is_object, _ = called.partition("(")
            if name.startswith("<") or (not is_object and name in python.DEPEND_ON_ARGUMENTS):
                continue
            if package := self._library.unknown_package(name):
                yield CodeUse(UNKNOWN_PACKAGE, line, 1, f"{called}, which kilnfmt does not know", package)
            elif kind := self._library.kind_of(name):
                yield CodeUse(kind, line, 1, called.removeprefix("builtins."))

    def _placed(self, use: CodeUse, start: int) -> CodeUse:
        code, line = self._modules.place_of(use.line or start)
        flow = use.flow
        if flow and flow.lines:
            steps = [self._modules.place_of(each) for each in flow.lines if each]
            lines = tuple(number for _, number in steps)
            flow = flow._replace(lines=lines, sources=tuple(home.source for home, _ in steps))
        return use._replace(line=line, flow=flow, source=code.source)

    def _named_in(self, function: Hashable) -> Sequence[CodeUse]:
        assert isinstance(function, ast.AST)
        return self._named(self._modules.code_with[function]).get(function, ())

    def _find_named(self, code: PythonCode) -> Mapping[ast.AST | None, list[CodeUse]]:
        """The capabilities that names give, by the function in which they stand."""
        found = python.named_uses(
            self._modules[code].names, self._modules[code].own_modules, HostNames(), by_use=True
        )
        return grouped((_function_with(code, node), use._replace(source=code.source)) for node, use in found)

    def unaccounted(self, code: PythonCode, runs: Coverage) -> list[CodeUse]:
        """What the file shows when it is read by itself, and none of the runs has."""
        named = self._named(code)
        uses = [
            use
            for function, found in named.items()
            if function and function_key(code, function) not in runs.reached
            for use in found
        ]
        if not named and not calls_query_method(code.source.text):
            return uses
        module = self._modules[code]
        tables = python_tables(HostNames(), (), has_paths="pathlib" in code.source.text)
        heap = heap_for(len(code.source.text), tables)
        sinks = Sinks(heap, at_every_line=True)
        alone = Interpreter(heap, sinks, tables)
        skipped = runs.settled_in(code)
        with deep_stack(), watching():
            found = facts_from(
                lambda: alone.run(module.block(code.module.body), skipped=skipped),
                heap,
                sinks,
                module.first_line,
            )
        placed = (self._placed(use, module.first_line) for use in found)
        functions = _functions_by_line(code)
        return uses + [use for use in placed if not runs.has(use, functions)]


def _lines_of(node: ast.AST) -> range:
    return range(getattr(node, "lineno", 0), getattr(node, "end_lineno", 0) + 1)


def _functions_by_line(code: PythonCode) -> dict[int, Hashable]:
    """The key of the innermost for each line."""
    found: dict[int, Hashable] = {}
    for function in functions_in(code):
        found.update(dict.fromkeys(_lines_of(function), function_key(code, function)))
    return found


def _function_with(code: PythonCode, node: ast.AST) -> ast.AST | None:
    """An annotation counts for its function, and a lambda for the one around it, if there is one."""
    if code.is_annotation(node):
        statement = statement_of(code, node)
        if isinstance(statement, Function):
            return statement
    scope = code.scope(node)
    return code.function_around(node) or (scope if isinstance(scope, ast.Lambda) else None)
