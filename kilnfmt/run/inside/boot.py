"""The first code in a child: makes the modules that were sent importable, and hands over to them."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


class SentModules:
    def __init__(self, sources: dict[str, str], lent: dict[str, str]) -> None:
        # Each name gains a `_`, so that a tool which imports kilnfmt gets the real one.
        self._sources = {
            f"_{name}": text.replace("from kilnfmt.", "from _kilnfmt.") for name, text in sources.items()
        }
        self._packages = {name[:at] for name in self._sources for at in range(len(name)) if name[at] == "."}
        self._lent = lent

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self._sources or name in self._packages:
            return ModuleSpec(name, self, is_package=name in self._packages)  # type: ignore[arg-type]
        return PathFinder.find_spec(name, [self._lent[name]]) if name in self._lent else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self._sources.get(module.__name__, ""), f"<{module.__name__}>", "exec"), vars(module))


def boot(setup: dict[str, Any]) -> None:
    # Last in line, so that the interpreter's own packages win over those that are lent.
    sys.meta_path.append(SentModules(setup["modules"], setup["lent"]))
    import_module("_kilnfmt.run.inside.worker").start(setup)
