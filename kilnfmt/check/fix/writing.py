"""Write back repaired or formatted files, and tell whether such a rewrite still means the same."""

import ast
import os
from collections.abc import Mapping
from typing import NamedTuple

from kilnfmt.core.model import Artifact, Source
from kilnfmt.core.project import Project
from kilnfmt.core.spelling import read_project
from kilnfmt.core.transaction import transaction, was_killed
from kilnfmt.core.writing import real_path_inside
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.parsing import syntax_dump
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.policy import carry_to_rewrite

NOT_THE_SAME = "its host would read the result as other code"


def rewrite(project: Project, files: Mapping[str, bytes]) -> tuple[list[str], list[KilnfmtError]]:
    """The paths that were written, and why the others were not. Trust is carried forward."""
    root = project.location or ""
    if not files and not was_killed(root, project.format.staging_in):
        return [], []
    # A host that reloads by date looks at an artifact's main file, so that is touched when its code changes.
    main_files = {path: a.path for a in project.artifacts for path in a.files if a.path not in files}
    read = _files_read(project)
    written = {}
    errors = []
    try:
        with transaction(root, project.format.staging_in) as change:
            for path, data in files.items():
                try:
                    target = _link_target(project, path)
                    change.expect({target: read[path] if path in read else project.tree.read(path)})
                    if path in main_files:
                        change.touch(_link_target(project, main_files[path]))
                except KilnfmtError as error:
                    errors.append(error)
                else:
                    change.write(target, data)
                    written[path] = data
            carry_to_rewrite(project, with_files(project, written), written)
    except KilnfmtError as error:
        return [], [*errors, error]
    return list(written), errors


def _files_read(project: Project) -> dict[str, bytes]:
    artifacts = (*project.artifacts, *project.related)
    return {path: data for artifact in artifacts for path, data in artifact.files.items()}


def _link_target(project: Project, path: str) -> str:
    """Where a path leads, as seen from the project. Of a link it is the target that is rewritten."""
    root = project.location or ""
    real = real_path_inside(root, os.path.join(project.tree.root or "", path))
    return os.path.relpath(real, root).replace(os.sep, "/")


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
    found: set[str] = set()
    for old in project.artifacts:
        if (written := files.keys() & old.files) and not old.problems:
            new = after.get((old.key, old.path))
            if new is None or not _is_same(old, new, tidies):
                found |= written
    return found


def _is_same(old: Artifact, new: Artifact, tidies: bool) -> bool:
    if new.problems or old.behaviour != new.behaviour or len(old.sources) != len(new.sources):
        return False
    return all(_is_same_code(*pair, tidies) for pair in zip(old.sources, new.sources, strict=True))


def _is_same_code(old: Source, new: Source, tidies: bool) -> bool:
    if old.text == new.text:
        return True
    if old.language != "python":
        return False
    before = _normalised(old.text, tidies)
    after = _normalised(new.text, tidies)
    if before.dump is None or before.dump != after.dump:
        return False
    # Even if the host ignores a coding comment, pytest obeys one that has moved up to the first lines.
    if "coding" in new.text and not _decode_alike(old.text, new.text, tidies):
        return False
    # Imports may go, but none may come or move.
    remaining = iter(before.imports)
    return all(kept in remaining for kept in after.imports)


def _decode_alike(old: str, new: str, tidies: bool) -> bool:
    return _normalised(old.encode(), tidies).dump == _normalised(new.encode(), tidies).dump


class _Normalised(NamedTuple):
    dump: str | None
    """Of its syntax tree. None if it does not parse."""
    imports: list[tuple[object, ...]]


def _normalised(code: str | bytes, tidies: bool) -> _Normalised:
    """Code less what a formatter may change. With `tidies`, its imports are set aside and f-prefixes go."""
    imports: list[tuple[object, ...]] = []

    def simplify(module: ast.Module) -> ast.Module:
        if tidies:
            imports.extend(_take_imports(module))
            module = _WithoutPrefixes().visit(module)
        for node in ast.walk(module):
            _drop_style(node)
        return module

    return _Normalised(syntax_dump(code, simplify), imports)


def _take_imports(module: ast.Module) -> list[tuple[object, ...]]:
    """Removes the imports at the top level, and gives a value for each name that they bind."""
    imports: list[tuple[object, ...]] = []
    rest = []
    for node in module.body:
        if isinstance(node, ast.ImportFrom):
            imports += [(node.module, node.level, alias.name, alias.asname) for alias in node.names]
        elif isinstance(node, ast.Import):
            imports += [(alias.name, alias.asname) for alias in node.names]
        else:
            rest.append(node)
    module.body = rest
    return imports


def _drop_style(node: ast.AST) -> None:
    if isinstance(node, ast.Constant):
        node.kind = None  # The prefix u.
    elif isinstance(node, ast.Delete):
        # `del (a, b)` is `del a, b`.
        targets = []
        for target in node.targets:
            targets += target.elts if isinstance(target, ast.Tuple) else [target]
        node.targets = targets
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        # A docstring is indented anew.
        text = node.value.value
        if isinstance(text, str):
            node.value.value = " ".join(text.split())


class _WithoutPrefixes(ast.NodeTransformer):
    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        texts = [str(part.value) for part in node.values if isinstance(part, ast.Constant)]
        return ast.Constant("".join(texts)) if len(texts) == len(node.values) else self.generic_visit(node)
