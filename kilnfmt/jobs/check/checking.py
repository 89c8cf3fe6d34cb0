"""Check and format tools. Nothing is run."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import CONFIG_FILES, load_settings
from kilnfmt.check.engine import Progress, check
from kilnfmt.check.installed import installed_for
from kilnfmt.check.rulebook import RuleBook
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding, Findings, Verdict
from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.locks import require_editable
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, find_projects, working_copy
from kilnfmt.formats.registry import FORMATS, root_signs
from kilnfmt.jobs.options import valid_options
from kilnfmt.trees.base import basename
from kilnfmt.trees.folder import FolderTree


class Formatting(NamedTuple):
    """What came of formatting, file by file."""

    changed: list[str]
    """The files that were rewritten or, in a dry run, that would be."""
    skipped: dict[str, str]
    """Why each file that was left alone could not be formatted."""
    troubles: list[KilnfmtError]
    """Why others could not be written."""
    examined: int


def check_tools(
    path: Where = None,
    *more: str | os.PathLike[str],
    staged: bool = False,
    unstaged: Sequence[str] = (),
    fix: bool = False,
    strict: bool = False,
    use_cache: bool = True,
    options: Mapping[str, str] | None = None,
    progress: Progress | None = None,
    _inputs: Inputs | None = None,
) -> Findings:
    """Validate, lint and type-check what the paths name.

    With `staged`, judge git's index, and fail only for an error or a secret that the commit adds. The files
    in `unstaged` then count as staged, just as they are on disk.
    """
    if fix and staged:
        raise KilnfmtError(
            "a fix changes the working copy, so it cannot be made to what is staged", "fix, then stage"
        )
    paths = _paths(path, more)
    chosen = valid_options(options)
    inputs = _inputs or Inputs()
    with CheckSession(FORMATS, use_cache=use_cache) as session:

        @cache
        def settings(project: Project) -> Settings:
            own = load_settings(project, session.rules)
            own = own._replace(
                strict=own.strict or strict,
                options={**own.options, **chosen},
                installed=installed_for(project.location, inputs),
            )
            if staged and project.format.spread and not own.strict:
                return own._replace(follows_modules=False)
            return own

        fixed: list[str] = []
        troubles: list[KilnfmtError] = []
        if fix:
            fixed, troubles = _fix(paths, session, settings)
        older = 0
        if staged:
            from kilnfmt.jobs.check.commit import check_commit

            verdicts, older = check_commit(paths, unstaged, session, settings, progress)
        else:
            verdicts = _check_working_copy(paths, inputs, session, settings, progress)
    findings = Findings(verdicts)
    findings.unchecked_packages = sorted(session.unchecked_packages)
    findings.older = older
    findings.fixed = fixed
    findings.troubles = troubles
    if any(verdict.findings and settings(verdict.project).strict for verdict in verdicts):
        findings.passed = False
    if staged or fix or any(finding.rule == "check-failed" for finding in findings):
        inputs.is_cacheable = False
    return findings


def _check_working_copy(
    paths: Sequence[str],
    inputs: Inputs,
    session: CheckSession,
    settings: Callable[[Project], Settings],
    progress: Progress | None,
) -> list[Verdict]:
    for path in paths or ["."]:
        inputs.depend_on(path, (*root_signs(), *CONFIG_FILES))
    projects, only = working_copy(paths, inputs.tree)
    verdicts = check(projects, session, settings, only=only, progress=progress, stored=True)
    return [without_ignored_secrets(verdict, inputs) for verdict in verdicts]


def warm_cache(root: str) -> None:
    """Let mypy read the libraries that a checkout's tools import, so that the first commit need not wait."""
    from kilnfmt.check.checkers.priming import prime_mypy

    # The check of a commit will report whatever stands in the way.
    with suppress(KilnfmtError, OSError), CheckSession(FORMATS) as session:
        for project in find_projects(FolderTree(root)):
            prime_mypy(session, project.artifacts, load_settings(project, session.rules))
            session.wait_for_leader()


def format_tools(
    path: Where = None, *more: str | os.PathLike[str], dry_run: bool = False, _inputs: Inputs | None = None
) -> Formatting:
    """Format metadata as its host writes it, and code as ruff does. What was approved stays approved."""
    from kilnfmt.check.fix.formatting import formatted
    from kilnfmt.check.fix.ruff_style import RUFF_FILES
    from kilnfmt.check.fix.writing import rewrite

    paths = _paths(path, more)
    inputs = _inputs or Inputs()
    for each in paths or ["."]:
        inputs.depend_on(each, (*root_signs(), *CONFIG_FILES, *RUFF_FILES))
    projects, only = working_copy(paths, inputs.tree)
    rules = RuleBook(FORMATS)
    done = Formatting([], {}, [], 0)
    for project in projects:
        changes, skipped, examined = formatted(
            project, rules.support(project.format), load_settings(project, rules), only, inputs
        )
        written, troubles = (list(changes), []) if dry_run else rewrite(project, changes)
        shown = Paths(project.tree.root)
        done.changed.extend(map(shown, written))
        done.skipped.update((shown(file), cause) for file, cause in skipped.items())
        done = done._replace(troubles=done.troubles + troubles, examined=done.examined + examined)
    if not dry_run:
        inputs.is_cacheable = False
    return done


def _fix(
    paths: Sequence[str], session: CheckSession, settings: Callable[[Project], Settings]
) -> tuple[list[str], list[KilnfmtError]]:
    from kilnfmt.check.fix.repairs import fixed_files
    from kilnfmt.check.fix.writing import rewrite

    projects, only = working_copy(paths, Inputs().tree)
    fixed: list[str] = []
    troubles: list[KilnfmtError] = []
    for project in projects:
        if files := fixed_files(project, session, settings(project), only):
            require_editable(project.location or "")
        written, errors = rewrite(project, files)
        fixed += map(Paths(project.tree.root), written)
        troubles += errors
    return fixed, troubles


def _paths(path: Where, more: Sequence[str | os.PathLike[str]]) -> list[str]:
    return [os.fspath(each) for each in (path, *more) if each is not None]


def without_ignored_secrets(verdict: Verdict, inputs: Inputs) -> Verdict:
    """A .env file that git ignores is where a secret belongs. What is staged is committed all the same."""
    env_files = set(filter(None, map(_env_file_of, verdict.findings)))
    root = verdict.project.tree.root
    if not (env_files and root):
        return verdict
    from kilnfmt.trees.ignored import ignored_in_folder

    inputs.is_cacheable = False  # Git's answer is no part of a fingerprint.
    ignored = ignored_in_folder(root, env_files)
    return verdict._replace(findings=[each for each in verdict.findings if _env_file_of(each) not in ignored])


def _env_file_of(finding: Finding) -> str | None:
    if finding.rule != "secret":
        return None
    from kilnfmt.core.secrets import is_env_file

    return finding.path if is_env_file(basename(finding.path)) else None
