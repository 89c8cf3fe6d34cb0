from functools import cache

import click

from kilnfmt.check.config import load_settings
from kilnfmt.check.rulebook import RuleBook
from kilnfmt.core.fingerprint import RecordingTree
from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import working_copy
from kilnfmt.formats.registry import FORMATS
from kilnfmt.report.terminal import print_error, visible
from kilnfmt.trees.folder import FolderTree


@click.command("fmt")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path())
@click.option("--check", "only_check", is_flag=True, help="Change nothing; exit 1 if anything would change.")
def command(paths: tuple[str, ...], only_check: bool) -> int:
    """Format metadata as Kiln writes it, and code as ruff does.

    Unknown keys and line ends are kept. What was approved before stays approved.

    \b
    Examples:
      kilnfmt fmt
      kilnfmt fmt --check
    """
    from kilnfmt.check.fix.formatting import formatted
    from kilnfmt.check.fix.writing import rewrite

    projects, only = working_copy(paths, cache(lambda root: RecordingTree(FolderTree(root))))
    rules = RuleBook(FORMATS)
    changed = examined = status = 0
    for project in projects:
        result, shown = (
            formatted(project, rules.support(project.format), load_settings(project, rules), only),
            Paths(project.tree.root),
        )
        written, errors = (list(result.changes), []) if only_check else rewrite(project, result.changes)
        for path in written:
            print(f"{'Would format' if only_check else 'Formatted'} {visible(shown(path))}")
        for path, cause in result.skipped.items():
            print_error(
                KilnfmtError(f"{shown(path)} was left alone: {cause}", "`kilnfmt check` shows the place")
            )
        for error in errors:
            print_error(error)
        changed, examined = changed + len(written), examined + result.examined
        status = max(status, 2 * bool(errors), bool(result.skipped or (only_check and written)))
    print(f"{changed:,} of {counted(examined, 'file')} {'would change' if only_check else 'changed'}.")
    return status
