"""Run the taint analysis on one piece of code, and return the facts that it finds."""

from __future__ import annotations

import ast
import json
import os
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from kilnfmt.core import shapes
from kilnfmt.core.giving_up import give_up
from kilnfmt.languages.javascript.library import JAVASCRIPT_ENVIRONMENTS, JAVASCRIPT_ROWS
from kilnfmt.languages.library import DYNAMIC_CODE
from kilnfmt.languages.python.library.table import PYTHON_ENVIRONMENTS, PYTHON_ROWS
from kilnfmt.review.facts import EVERY_VARIABLE, VARIABLE
from kilnfmt.review.flows.heap import Heap
from kilnfmt.review.flows.interpreter import Interpreter
from kilnfmt.review.flows.ir import Node
from kilnfmt.review.flows.sinks import Sinks
from kilnfmt.review.flows.tables import Tables
from kilnfmt.review.flows.values import TooComplex
from kilnfmt.review.support import CodeUse, Entry, HostNames

if TYPE_CHECKING:
    from kilnfmt.languages.javascript.library import Library
    from kilnfmt.languages.javascript.script import Script
    from kilnfmt.review.languages.python_names import Names

# The budget of an analysis.
_STEPS = 100_000
_STEPS_PER_CHARACTER = 32


def python_facts(
    names: Names, provided: Collection[str], host: HostNames, entry: Entry, without: Collection[ast.stmt] = ()
) -> list[CodeUse]:
    from kilnfmt.review.flows.from_python import lower

    has_paths = any(name.startswith("pathlib") for _, name in names.imports)
    tables = python_tables(host, provided, has_paths=has_paths)
    return _facts(lambda: lower(names, entry, without), len(names.code.source.text), tables, entry)


def python_tables(host: HostNames, provided: Collection[str], *, has_paths: bool) -> Tables:
    from kilnfmt.review.languages.python_names import library_for

    library = library_for(host, provided)

    def member(owner: str, name: str) -> str:
        """`socket.socket` is a class, and what a call has made holds no module."""
        return f"{owner}.{name}" if name == owner or "(" in owner else library.member(owner, name)

    def package_of(name: str) -> str:
        is_own = name.startswith("<") and not name.startswith("<relative>")
        return "" if is_own or name.partition(".")[0] in provided else library.unknown_package(name)

    rows = (*host.rows, *PYTHON_ROWS)
    environments = (*host.environments, *PYTHON_ENVIRONMENTS)
    return Tables(
        "python",
        rows,
        environments,
        member,
        lambda name: [library.kind_of(name)],
        package_of,
        has_paths,
    )


def javascript_facts(script: Script, library: Library, host: HostNames, entry: Entry) -> list[CodeUse]:
    from kilnfmt.review.flows.from_javascript import lower

    def member(owner: str, name: str) -> str:
        return owner if name == "default" else f"{owner}.{name}".removeprefix(".")

    rows = (*host.rows, *JAVASCRIPT_ROWS)
    environments = (*host.environments, *JAVASCRIPT_ENVIRONMENTS)
    tables = Tables("javascript", rows, environments, member, library.kinds_of, library.unknown_package)
    return _facts(lambda: lower(script, entry), script.root.end, tables, entry)


def _facts(program: Callable[[], Node], characters: int, tables: Tables, entry: Entry) -> list[CodeUse]:
    heap = heap_for(characters, tables)
    sinks = Sinks(heap)
    try:
        arguments = shapes.shapes_of(json.loads(entry.schema))
    except (shapes.TooComplex, RecursionError):
        arguments = shapes.ANY
    return facts_from(lambda: Interpreter(heap, sinks, tables, arguments).run(program()), heap, sinks)


def heap_for(characters: int, tables: Tables) -> Heap:
    """With the budget for that much code."""
    steps = _STEPS + _STEPS_PER_CHARACTER * characters
    return Heap(steps, tables.environments, iterates_entries=tables.language == "javascript")


def facts_from(run: Callable[[], None], heap: Heap, sinks: Sinks, line: int = 1) -> list[CodeUse]:
    """Code that is past a limit is dynamic code, at `line`, and keeps the facts that were found by then."""
    try:
        run()
    except (TooComplex, RecursionError) as error:
        limit = error if isinstance(error, TooComplex) else "they nest too deeply"
        give_up(f"its values are too tangled to follow ({limit})")
        sinks.record(DYNAMIC_CODE, "code whose values are too tangled to follow", line)
    except Exception as error:
        # One tool's code must not be able to silence the alarm for all the others.
        if os.environ.get("KILNFMT_DEBUG"):
            raise
        give_up(f"kilnfmt itself failed in following its values ({error!r:.80}); please report this")
        sinks.record(
            DYNAMIC_CODE, f"code on which kilnfmt itself failed ({error!r:.80}); please report this", line
        )
    if heap.whole_environment_at is not None:
        sinks.record(VARIABLE, EVERY_VARIABLE, heap.whole_environment_at or line, "reads")
    return list(sinks.found.values())
