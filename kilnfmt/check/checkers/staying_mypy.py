"""A mypy that stays: it builds the libraries once, then adds each run's files, checks them and drops them.

This is the program of a child process, and imports nothing of kilnfmt. It ends at any error, and the run is
then given to an ordinary mypy. mypy's own server is of no use here: it reads no ordinary cache, and words
some things differently.
"""

import faulthandler
import gc
import marshal
import os
import sys

import mypy.pyinfo
from mypy import build
from mypy.defaults import RECURSION_LIMIT
from mypy.find_sources import create_source_list
from mypy.main import process_options
from mypy.modulefinder import BuildSource, BuildSourceSet
from mypy.typestate import type_state

_PRIVATE = "_kilnfmt_"
_LONGEST_RUN_SECONDS = 600  # Ends a stalled one whose parent was killed. An idle one ends with its input.


class _Libraries:
    def __init__(self, arguments: list[str], names: set[str]) -> None:
        """Check the files that the arguments name, and load the modules in `names` along with theirs."""
        sources, options = process_options(arguments)
        text = "# mypy: ignore-errors\n" + "".join(f"import {name}\n" for name in sorted(names))
        result = build.build([*sources, BuildSource(None, f"{_PRIVATE}all", text)], options, None, _show)
        self._manager, self._graph = result.manager, result.graph
        options.cache_dir = os.devnull  # All that follows is private.
        own = [state for name, state in self._graph.items() if name.startswith(_PRIVATE)]
        self.names = {name for state in own for name in state.dependencies if not name.startswith(_PRIVATE)}
        self._missing = dict(self._manager.missing_modules)

    def check(self, paths: list[str]) -> bool:
        """False if they import a library that is not loaded. This is then of no further use."""
        manager, graph = self._manager, self._graph
        sources = create_source_list(paths, manager.options, manager.fscache)
        manager.source_set = manager.find_module_cache.source_set = BuildSourceSet(sources)
        added: list[build.State] = []
        build.load_graph(sources, manager, graph, added)
        if not all(state.id.startswith(_PRIVATE) for state in added):
            return False
        manager.import_map.update((state.id, state.dependencies_set) for state in added)
        for cycle in build.sorted_components_inner(graph, {state.id for state in added}, build.PRI_INDIRECT):
            build.process_stale_scc(graph, component := build.SCC(set(cycle)), manager)
            manager.done_sccs.discard(component.id)
        return True

    def drop_private_modules(self) -> None:
        """No name is used twice, so whatever this misses can cost memory, but cannot change an answer."""
        manager = self._manager
        imports = manager.import_map, manager.import_options
        seen = manager.semantic_analyzer.transitive_submodule_imports
        for table in (self._graph, manager.modules, manager.ast_cache, *imports, seen):
            for name in [name for name in table if name.startswith(_PRIVATE)]:
                del table[name]
        manager.missing_modules.clear()
        manager.missing_modules.update(self._missing)
        manager.processed_targets.clear()
        manager.semantic_analyzer.wrapped_coro_return_types.clear()
        manager.errors.reset()
        manager.fscache.flush()
        manager.find_module_cache.clear()
        type_state.reset_all_subtype_caches()


def _show(path: str | None, messages: list[str], is_serious: bool) -> None:
    sys.stdout.writelines(f"{message}\n" for message in messages)


def serve() -> None:
    sys.setrecursionlimit(RECURSION_LIMIT)
    libraries = None
    while size := int.from_bytes(sys.stdin.buffer.read(4)):
        sites, arguments, paths, outputs, done = marshal.loads(sys.stdin.buffer.read(size))
        faulthandler.dump_traceback_later(_LONGEST_RUN_SECONDS, exit=True)
        for number, path in enumerate(outputs, 1):
            with open(path, "wb") as output:
                os.dup2(output.fileno(), number)
        mypy.pyinfo.getsearchdirs = lambda sites=sites: ([], sites)  # type: ignore[misc]
        is_built = not (libraries and libraries.check(paths))
        if is_built or libraries is None:
            libraries = _Libraries(arguments, libraries.names if libraries else set())
            gc.unfreeze()
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()
        open(done, "wb").close()
        libraries.drop_private_modules()
        gc.collect()
        if is_built:
            gc.freeze()  # So that the collection after each run looks only at what that run made.
