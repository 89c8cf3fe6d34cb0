"""Put together what the runs through a Python program have found, so that each fact is shown once."""

import ast
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kilnfmt.core.model import Source
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.linking import functions_in
from kilnfmt.review import facts
from kilnfmt.review.exposure import with_exposures
from kilnfmt.review.languages import reconciled
from kilnfmt.review.support import CodeUse


class Run(NamedTuple):
    """It holds no syntax tree, so that it can come from another process."""

    uses: list[CodeUse]
    """Each has its `source`. A fact is there for every line that shows it."""
    reached: Collection[Hashable]
    """The `function_key` of each that was called."""
    spans: Sequence[tuple[Source, range]] = ()
    """The lines of those, and of the constants that were read."""
    is_whole: bool = False
    """Whether it ended within its budget."""
    leaves_taint: bool = False
    """See `Outcome`."""


def function_key(code: PythonCode, function: ast.AST) -> Hashable:
    return code.source.path, getattr(function, "lineno", 0), getattr(function, "col_offset", 0)


class Coverage:
    """What some runs have found between them."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self.reached: set[Hashable] = set()
        self._leaving_taint: set[Hashable] = set()
        self._facts: set[Hashable] = set()
        self._runs_through: dict[Hashable, set[int]] = {}
        for number, run in enumerate(runs):
            self.reached.update(run.reached)
            if run.leaves_taint:
                self._leaving_taint.update(run.reached)
            for function in run.reached if run.is_whole else ():
                self._runs_through.setdefault(function, set()).add(number)
            for use in run.uses:
                self._facts.update((_place_of(use), (_place_of(use), _name_of(use))))

    def settled_in(self, code: PythonCode) -> set[Hashable]:
        """The functions in which reading the file by itself would find nothing new."""
        functions = {function_key(code, each): each for each in functions_in(code)}
        if not self._leaving_taint.isdisjoint(functions):
            return set()
        settled: set[Hashable] = {each for key, each in functions.items() if key in self._runs_through}
        for key, function in functions.items():
            if key not in self._runs_through:  # It is defined only if those around it are followed.
                settled.difference_update(above for above, _ in code.ancestors(function))
        return settled

    def has(self, use: CodeUse, functions: Mapping[int, Hashable]) -> bool:
        """Whether a run has this fact of a file read by itself, or knows better. `functions` are by line."""
        if (_place_of(use), _name_of(use)) in self._facts:
            return True
        if use.flow is None:
            return facts.COMPUTED in use.detail and _place_of(use) in self._facts
        # A run that has been at every step has seen what the other files do with the value.
        # Otherwise it may pass from one tool to another, which only the file as a whole shows.
        through = [self._runs_through.get(functions.get(line), set()) for line in (use.line, *use.flow.lines)]
        return bool(set.intersection(*through))


def _place_of(use: CodeUse) -> Hashable:
    return use.source and use.source.path, use.line, use.kind


def _name_of(use: CodeUse) -> Hashable:
    flow = use.flow
    return (flow.origin, flow.name, flow.sink, flow.is_grave) if flow else use.detail


def tidied(uses: Iterable[CodeUse], home: str, *, has_hosts: bool = False) -> list[CodeUse]:
    """Each fact once, in the order of the code, and those in the file `home` first.

    `has_hosts` says that hosts are shown elsewhere, so that a client which is only made here needs none.
    """
    found: dict[Hashable, CodeUse] = {}
    for use in sorted(uses, key=lambda use: _order(use, home)):
        is_one_fact = use.kind in facts.FACTS and not use.flow and use.words != facts.SOME_HOST
        found.setdefault((use.kind, use.detail, use.words, is_one_fact or _place_of(use)), use)
    # A key that is read on import gives a tool no capability, but it is one of the tool's variables.
    kept = reconciled(list(found.values()), has_hosts=has_hosts)
    return with_exposures(kept + list(_variables_sent(kept)))


def _variables_sent(uses: Sequence[CodeUse]) -> Iterator[CodeUse]:
    named = {use.detail for use in uses if use.kind == facts.VARIABLE}
    for use in uses:
        flow = use.flow
        if flow and flow.origin == facts.ENVIRONMENT and flow.name not in named:
            named.add(flow.name)
            line, source = (flow.lines[0], flow.sources[0]) if flow.lines else (use.line, use.source)
            yield CodeUse(facts.VARIABLE, line, 1, flow.name, "reads", source=source)


def _order(use: CodeUse, home: str) -> tuple[bool, str, int, int]:
    path = use.source.path if use.source else home
    return path != home, path, use.line, use.column
