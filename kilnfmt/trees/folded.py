"""A tree as macOS and Windows would hold it. There, names that differ in case or Unicode form are one."""

from contextlib import suppress

from kilnfmt.trees.base import Missing, Times, Tree, Unreadable, basename, fold, join, parent


class FoldedTree(Tree):
    """Finds a path under any spelling, the exact one first, and merges folders that are spelt alike.

    Twins come to light when their folder is listed, so list a folder through this before reading in it.
    """

    def __init__(self, base: Tree) -> None:
        self.root = base.root
        self.is_confined = base.is_confined
        self.base = base
        self.odd: dict[str, list[str]] = {}
        """By folded path, the real paths of all that was seen to have a twin or another spelling."""

    def spellings(self, path: str) -> list[str]:
        """The paths in `base` that are known to be `path`. The first is the one that is read."""
        known = self.odd.get(fold(path)) if self.odd else None
        return sorted(known, key=path.__ne__) if known else [path]

    def entries(self, folder: str) -> dict[str, str]:
        listings = self._listings(folder)
        exact = listings.get(folder) if len(listings) == 1 else None
        if exact is not None and len(set(map(fold, exact))) == len(exact):
            return exact
        found: dict[str, list[str]] = {}
        merged: dict[str, str] = {}
        for place, entries in listings.items():
            for name, kind in entries.items():
                merged.setdefault(name, kind)
                found.setdefault(fold(join(place, name)), []).append(join(place, name))
        for key, paths in found.items():
            if len(paths) > 1 or parent(paths[0]) != folder:
                self.odd[key] = paths
        return dict(sorted(merged.items()))

    def read(self, path: str) -> bytes:
        try:
            return self.base.read(self.spellings(path)[0])
        except Missing:
            if not self._look_for(path):
                raise
        return self.base.read(self.spellings(path)[0])

    def prefetch(self, paths: list[str]) -> None:
        self.base.prefetch(paths)

    def times(self, path: str) -> Times | None:
        return self.base.times(self.spellings(path)[0])

    def _listings(self, folder: str) -> dict[str, dict[str, str]]:
        """The entries of each folder that is spelt like this one."""
        listings = self._listed(folder)
        if not listings and self._look_for(folder):
            listings = self._listed(folder)
        if not listings:
            raise Missing(folder)
        return listings

    def _listed(self, folder: str) -> dict[str, dict[str, str]]:
        listings = {}
        for place in self.spellings(folder):
            with suppress(Missing):
                listings[place] = self.base.entries(place)
        return listings

    def _look_for(self, path: str) -> bool:
        """Whether there is another spelling of a path that is missing."""
        try:
            listings = self._listings(parent(path)) if path else {}
        except Unreadable:
            return False
        wanted = fold(basename(path))
        found = [
            join(place, name) for place, names in listings.items() for name in names if fold(name) == wanted
        ]
        if found in ([], [path]):
            return False
        self.odd[fold(path)] = found
        return True
