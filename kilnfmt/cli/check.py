from collections.abc import Sequence

import click

from kilnfmt.cli.checking import Request, run_check
from kilnfmt.cli.replay import Replay


@click.command("check")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path())
@click.option("--staged", is_flag=True, help="Judge what is staged in git, and only what the commit affects.")
@click.option("--fix", is_flag=True, help="Apply the fixes that cannot change what working code does.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "json", "sarif", "github"]),
    default="text",
    help="How to print.",
)
@click.option(
    "--n8n-profile", type=click.Choice(("stock", "sandbox")), help="Which kind of n8n will run the nodes."
)
@click.option(
    "--pre-commit",
    is_flag=True,
    help="As --staged, but take the PATHs from the working copy. For pre-commit.",
)
@click.pass_obj
def command(
    replay: Replay,
    paths: Sequence[str],
    staged: bool,
    fix: bool,
    strict: bool,
    no_cache: bool,
    format_: str,
    n8n_profile: str | None,
    pre_commit: bool,
) -> int:
    """Validate, lint and type-check tools, without running them.

    PATH is a project, a folder or file in one, or a folder that holds several. Exits 1 on an error.

    \b
    Examples:
      kilnfmt check
      kilnfmt check --staged
      kilnfmt check --strict --format github path/to/project
    """
    if fix and (staged or pre_commit):
        raise click.UsageError("--fix changes the working copy, so it cannot be used on what is staged.")
    return run_check(
        Request(tuple(paths), staged, pre_commit, fix, strict, not no_cache, format_, n8n_profile), replay
    )
