"""Say what a project from elsewhere can do. It has no say in that: its settings and comments are ignored."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.engine import Progress, check, verdict_inputs
from kilnfmt.check.settings import UNDER_REVIEW
from kilnfmt.core.finding import Meanwhile, Verdict
from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.lookup import Filter, Selection, everything, touches
from kilnfmt.core.project import Project
from kilnfmt.core.unread import LINKED, OUTSIDE, PACKAGES, NotRead, telling_first
from kilnfmt.formats.discovery import find_projects, open_source, select_in, with_named_file
from kilnfmt.formats.registry import FORMATS, root_signs
from kilnfmt.formats.unread import not_read, rest_of_checkout, without_ignored
from kilnfmt.review.engine import review
from kilnfmt.review.masking import without_secrets
from kilnfmt.review.model import Review
from kilnfmt.trees.base import FOLDER, Missing, Tree, Unreadable, basename, is_within, join, parent, relative
from kilnfmt.trees.checkouts import checkout_around, common_folder, place_in_checkout
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.git import GitError
from kilnfmt.trees.ignored import files_behind_ignoring
from kilnfmt.trees.remote import folder_at
from kilnfmt.trees.sources import OpenSource
from kilnfmt.trees.submodules import submodules_of
from kilnfmt.trust.approvals import depending_on_stores

_Open = Callable[[str], Tree]


def review_source(
    source: str | os.PathLike[str],
    *,
    base: str | None = None,
    progress: Progress | None = None,
    _inputs: Inputs | None = None,
) -> Review:
    """Review a folder, a zip, a git URL or a ref of the current repository.

    With `base`, only what has changed in it since that commit.
    """
    with open_source(os.fspath(source), base=base, or_ref=True) as opened:
        if _inputs is None or not _can_record(opened, _inputs):
            return _reviewed(opened, base, progress, lambda top: FolderTree(top, confined=True))
        root = opened.tree.root or ""
        open_folder = partial(_inputs.tree, confined=True)
        with depending_on_stores(_inputs, root) as used:
            result = _reviewed(opened._replace(tree=open_folder(root)), None, progress, open_folder)
            used += {item.status.approvals for item in result.artifacts}
        if result.troubles or any(finding.rule == "check-failed" for finding in result.findings):
            _inputs.is_cacheable = False
        return result


def _can_record(source: OpenSource, inputs: Inputs) -> bool:
    """Whether files alone decide the review. If so, `inputs` is given those that lie outside the source."""
    inputs.is_cacheable = False
    if source.base or source.warnings or not source.is_local or submodules_of(source.tree):
        return False
    inputs.depend_on(source.name, (*root_signs(), ".gitignore", ".git"))
    try:
        if top := checkout_around(os.path.realpath(source.tree.root or "")):
            for path in files_behind_ignoring(top):
                inputs.depend_on(path)
    except GitError:
        return False
    if here := checkout_around("."):  # A new ref of the same name calls for a warning.
        for ref in ("packed-refs", f"refs/heads/{source.name}", f"refs/tags/{source.name}"):
            inputs.depend_on(os.path.join(common_folder(here), ref))
    inputs.is_cacheable = True
    return True


def _reviewed(opened: OpenSource, base: str | None, progress: Progress | None, open_folder: _Open) -> Review:
    with CheckSession(FORMATS) as session:

        def checked(
            projects: Sequence[Project],
            only: Filter,
            meanwhile: Meanwhile = Meanwhile(),  # noqa: B008
        ) -> list[Verdict]:
            return check(projects, session, UNDER_REVIEW, only=only, progress=progress, meanwhile=meanwhile)

        if base:
            session.warm_up()  # mypy loads while the two sides are read.
        at_base = _projects_at_base(opened)
        # A change that removes the last project is still a change to report.
        is_emptied = at_base and not opened.scope and not find_projects(opened.tree)
        selection = Selection([]) if is_emptied else select_in(opened)
        compared = partial(verdict_inputs, settings=UNDER_REVIEW, rules=session.rules)
        result = without_secrets(review(opened, selection, base, at_base, checked, compared), at_base)
        unread = _not_read(opened, selection, at_base, open_folder)
        if opened.is_local and base and not selection.scope:
            unread += _changed_outside(opened, base)
        return replace(result, not_read=sorted(unread, key=telling_first))


def _projects_at_base(source: OpenSource) -> Sequence[Project]:
    if not source.base:
        return []
    try:
        projects = find_projects(source.base)
    except Missing:
        projects = []
    if source.scope.lower().endswith(".json"):
        return projects
    return with_named_file(projects, source.base, source.scope) or projects


def _not_read(
    source: OpenSource, selection: Selection, at_base: Sequence[Project], open_folder: _Open
) -> list[NotRead]:
    found = not_read(source.tree, selection)
    if source.base:
        if source.is_local:
            found = without_ignored(source.tree, found)  # They are no part of the change.
        return _changed_or_dropped(found, source.base, source.tree, at_base)
    if source.is_local:
        found = _without_ignored_packages(source.tree, found)
        return (
            found + _code_outside(source, selection, open_folder) + rest_of_checkout(source.tree, selection)
        )
    return found


def _changed_or_dropped(
    files: list[NotRead], base: Tree, tree: Tree, at_base: Sequence[Project]
) -> list[NotRead]:
    """A file that has dropped out of sight is news, even if it is the same."""
    was_read = {path for _, artifact in everything(at_base) for path in artifact.files}
    changed = set(_changed_since(base, tree, files))
    return [file for file in files if file in changed or file.path in was_read]


def _without_ignored_packages(tree: Tree, files: list[NotRead]) -> list[NotRead]:
    """A received folder may have been made to ignore anything, so only its packages are left out."""
    packages = [file for file in files if file.reason == PACKAGES]
    ignored = set(packages).difference(without_ignored(tree, packages))
    return [file for file in files if file not in ignored]


def _enclosing_checkout(source: OpenSource) -> tuple[str, str] | None:
    """For a source in a subfolder of a checkout: the top of that checkout, and the subfolder's path in it."""
    root = os.path.realpath(source.tree.root or "")
    top = checkout_around(root)
    if top is None or top == root:
        return None
    return top, place_in_checkout(root)


def _changed_outside(source: OpenSource, base: str) -> list[NotRead]:
    """For a project in a subfolder. Its items may run what lies around it, in ways that are not followed."""
    enclosing = _enclosing_checkout(source)
    if enclosing is None:
        return []
    top, folder = enclosing
    checkout = FolderTree(top, confined=True)
    found = without_ignored(checkout, not_read(checkout, Selection(find_projects(checkout))))
    outside = [file for file in found if not is_within(file.path, folder)]
    changed = _changed_since(folder_at(top, base), checkout, outside)
    return [file._replace(path=relative(file.path, folder)) for file in changed]


def _code_outside(source: OpenSource, selection: Selection, open_folder: _Open) -> list[NotRead]:
    """With no base, a review reads only its source. In a subfolder, its items may run the code around it."""
    enclosing = _enclosing_checkout(source)
    if enclosing is None:
        return []
    top, folder = enclosing
    checkout = open_folder(top)
    scope = join(folder, selection.scope).removesuffix("/")
    paths: set[str] = set()
    for project in find_projects(checkout, folder):
        for artifact in project.reach(each for each in project.artifacts if touches(each, scope)):
            paths.update(path for path in artifact.files if not is_within(path, folder))
    return [NotRead(relative(path, folder), OUTSIDE) for path in paths]


def _changed_since(base: Tree, tree: Tree, files: Sequence[NotRead]) -> list[NotRead]:
    """Those of `files`, which are in `tree`, that are new or not known to be the same."""
    unmoved = _unmoved_submodules(base, tree)
    others = [file for file in files if not any(is_within(file.path, folder) for folder in unmoved)]
    for each in (base, tree):
        each.prefetch([file.path for file in others])
    return [file for file in others if not _is_same(base, tree, file)]


def _unmoved_submodules(base: Tree, tree: Tree) -> list[str]:
    """The base has only a submodule's commit, and none of its files."""
    then = {submodule.path: submodule.recorded for submodule in submodules_of(base)}
    if not then:
        return []
    return [
        submodule.path
        for submodule in submodules_of(tree)
        if submodule.recorded
        and submodule.recorded == then.get(submodule.path)
        and submodule.checked_out in (None, submodule.recorded)
    ]


def _is_same(base: Tree, tree: Tree, file: NotRead) -> bool:
    try:
        if file.is_gap:
            return False
        if file.reason == LINKED:
            return basename(file.path) in base.entries(parent(file.path))
        if file.reason == PACKAGES:
            return _is_same_folder(base, tree, file.path)
        return _is_same_file(base, tree, file.path)
    except Unreadable:
        return False


def _is_same_folder(base: Tree, tree: Tree, top: str) -> bool:
    folders = [top]
    paths = []
    for folder in folders:
        for name, kind in tree.entries(folder).items():
            if kind == FOLDER:
                folders.append(join(folder, name))
            else:
                paths.append(join(folder, name))
    for each in (base, tree):
        each.prefetch(paths)
    return all(_is_same_file(base, tree, path) for path in paths)


def _is_same_file(base: Tree, tree: Tree, path: str) -> bool:
    """Git may have written other line ends than those that it stores."""
    return base.read(path).replace(b"\r\n", b"\n") == tree.read(path).replace(b"\r\n", b"\n")
