import click

from kilnfmt.core.wording import counted
from kilnfmt.report.terminal import print_error, visible
from kilnfmt.sync.alarm import scan_checkout
from kilnfmt.sync.install import install
from kilnfmt.trees.git import checkout_root


@click.command("install")
@click.option(
    "--pre-commit",
    is_flag=True,
    help="Leave the commit check to pre-commit or prek, by adding it to .pre-commit-config.yaml.",
)
def command(pre_commit: bool) -> None:
    """Install the git hooks and the merge driver.

    A commit that stages a broken tool is then stopped, and any git command that brings unapproved code
    prints an alarm. Hooks that were there still run. Installing approves nothing.

    \b
    Examples:
      kilnfmt install
      kilnfmt install --pre-commit
    """
    root = checkout_root(".")
    for note in install(root, with_pre_commit=pre_commit):
        print(visible(note))
    alarm = scan_checkout(root)
    for trouble in alarm.troubles:
        print_error(trouble, "warning")
    if alarm.changes:
        print(
            f"Not approved yet: {counted(len(alarm.changes), 'item')}. Read and approve with `kilnfmt trust`."
        )
