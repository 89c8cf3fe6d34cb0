"""Write back repaired or formatted files, and tell whether such a rewrite still means the same."""

import ast
import os
from collections.abc import Mapping

from kilnfmt.core.model import Artifact, Source
from kilnfmt.core.project import Project
from kilnfmt.core.spelling import read_project
from kilnfmt.core.transaction import transaction, was_killed
from kilnfmt.core.writing import real_path_inside
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.parsing import meaning
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.policy import carry_to_rewrite

NOT_THE_SAME = "its host would read the result as other code"


def rewrite(project: Project, files: Mapping[str, bytes]) -> tuple[list[str], list[KilnfmtError]]:
    """The paths that were written, and why the others were not. Trust is carried forward."""
    root, written, errors = project.location or "", {}, []
    owners = {path: a.path for a in project.artifacts for path in a.files if a.path not in files}

    def inside(path: str) -> str:
        """Where a link leads, since it is the target that is rewritten."""
        real = real_path_inside(root, os.path.join(project.tree.root or "", path))
        return os.path.relpath(real, root).replace(os.sep, "/")

    read = {path: data for a in (*project.artifacts, *project.related) for path, data in a.files.items()}
    if not (files or was_killed(root, project.format.staging_in)):
        return [], []
    try:
        with transaction(root, project.format.staging_in) as change:
            for path, data in files.items():
                try:
                    change.expect({inside(path): read[path] if path in read else project.tree.read(path)})
                    if path in owners:
                        change.touch(inside(owners[path]))
                except KilnfmtError as error:
                    errors.append(error)
                else:
                    change.write(inside(path), data)
                    written[path] = data
            carry_to_rewrite(project, with_files(project, written), written)
    except KilnfmtError as error:
        return [], [*errors, error]
    return list(written), errors


def with_files(project: Project, files: Mapping[str, bytes]) -> Project:
    """The project as it would be read once `files` were written."""
    return read_project(project.format, OverlayTree(project.tree, files), project.root)


def altered(project: Project, files: Mapping[str, bytes], *, tidies: bool = False) -> set[str]:
    """Those of `files` that would change what something does. With `tidies`, unused imports may go.

    What its host cannot load means nothing yet, so any repair of that passes. It never was approved.
    """
    if not files:
        return set()
    after = {(a.key, a.path): a for a in with_files(project, files).artifacts}
    found = set()
    for old in project.artifacts:
        if (written := files.keys() & old.files) and not old.problems:
            new = after.get((old.key, old.path))
            found |= set() if new and _is_same(old, new, tidies) else written
    return found


def _is_same(old: Artifact, new: Artifact, tidies: bool) -> bool:
    if new.problems or old.behaviour != new.behaviour or len(old.sources) != len(new.sources):
        return False
    return all(_is_same_code(*pair, tidies) for pair in zip(old.sources, new.sources, strict=True))


def _is_same_code(old: Source, new: Source, tidies: bool) -> bool:
    if old.text == new.text:
        return True
    before, after = _Plain(tidies), _Plain(tidies)
    was = meaning(old.text, before.module) if old.language == "python" else None
    if was is None or was != meaning(new.text, after.module):
        return False
    # Even if the host ignores a coding comment, pytest obeys one that has moved up to the first lines.
    if "coding" in new.text and meaning(new.text.encode(), _Plain(tidies).module) != meaning(
        old.text.encode(), _Plain(tidies).module
    ):
        return False
    remaining = iter(before.imports)
    return all(kept in remaining for kept in after.imports)


class _Plain:
    """Takes out of a module what a formatter may change, and with `tidies` sets its imports aside."""

    def __init__(self, tidies: bool) -> None:
        self._tidies = tidies
        self.imports: list[tuple[object, ...]] = []

    def module(self, module: ast.Module) -> ast.Module:
        if self._tidies:
            for node in module.body:
                if isinstance(node, ast.Import | ast.ImportFrom):
                    origin = (node.module, node.level) if isinstance(node, ast.ImportFrom) else ()
                    self.imports += [(*origin, alias.name, alias.asname) for alias in node.names]
            module.body = [node for node in module.body if not isinstance(node, ast.Import | ast.ImportFrom)]
            module = _WithoutPrefixes().visit(module)
        for inner in ast.walk(module):
            if isinstance(inner, ast.Constant):
                inner.kind = None
            elif isinstance(inner, ast.Delete):
                inner.targets = [
                    e for t in inner.targets for e in (t.elts if isinstance(t, ast.Tuple) else [t])
                ]
            elif isinstance(inner, ast.Expr) and isinstance(text := inner.value, ast.Constant):
                # A docstring is indented anew.
                text.value = " ".join(text.value.split()) if isinstance(text.value, str) else text.value
        return module


class _WithoutPrefixes(ast.NodeTransformer):
    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        texts = [str(part.value) for part in node.values if isinstance(part, ast.Constant)]
        return ast.Constant("".join(texts)) if len(texts) == len(node.values) else self.generic_visit(node)
