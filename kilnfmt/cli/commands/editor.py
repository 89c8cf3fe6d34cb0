"""`init`, `stubs`, `dev` and `lsp`."""

import click

import kilnfmt
from kilnfmt.cli.commands.run import runner_options
from kilnfmt.cli.options import (
    ABOUT_TOOL,
    confirm,
    force_option,
    has_terminal,
    name_option,
    path_argument,
    poll_option,
    tool_argument,
    yes_option,
)
from kilnfmt.report.terminal import Paint
from kilnfmt.report.text.write import written_text
from kilnfmt.run.runner import RunOptions


@click.command("init")
@click.argument("path", default=".", type=click.Path(readable=False))
@name_option("By default, the project takes its folder's name.")
@click.option(
    "--recipe",
    "recipes",
    multiple=True,
    type=click.Choice(["check", "gate", "review"]),
    help="Write this workflow for GitHub too. Can be repeated.",
)
@yes_option("Take all that is offered.")
@force_option
def init(path: str, name: str | None, recipes: tuple[str, ...], yes: bool) -> None:
    """Start a project, or set up one that you have.

    Makes a Kiln project unless PATH has tools already. Then it offers the git hooks, types for your editor,
    and a CI recipe that checks and tests. No file of yours is replaced, and nothing is approved.

    \b
    Examples:
      kilnfmt init
      kilnfmt init support-tools --name "Support Tools" --yes
    """

    def agrees(question: str) -> bool:
        return yes or (has_terminal() and confirm(question))

    done = kilnfmt.init_project(path, name=name, confirm=agrees, recipes=recipes)
    print(written_text(done, Paint(), as_notes=False))
    print("Next: `kilnfmt new NAME` makes a tool, and `kilnfmt trust` approves those that are here.")


@click.command("stubs")
@path_argument
@force_option
def stubs(path: str | None) -> None:
    """Write types for your editor, in typings/.

    pyright, mypy, ty and pyrefly then know `kiln.tools`, from the project's schemas and pinned servers, and
    BaseTool's `base`. A checker with no settings yet gets those that it needs.

    \b
    Example:
      kilnfmt stubs
    """
    print(written_text(kilnfmt.write_stubs(path), Paint()) or "The stubs are up to date.")


@click.command("dev", epilog=ABOUT_TOOL)
@tool_argument
@poll_option
@force_option
@runner_options
def dev(tool: str, poll: bool, how: RunOptions) -> None:
    """Check and test a tool at each save.

    Each save refreshes the stubs, checks the tool and its callers, and runs its tests. Nothing is approved
    unasked, so the tests of a change run in the sandbox. The key `a` shows the diff and asks to approve it,
    as quitting does. Runs until `q` or Ctrl-C.

    \b
    Examples:
      kilnfmt dev order_quote
      kilnfmt dev order_quote --sandbox
    """
    from kilnfmt.cli.dev_loop import DevLoop

    DevLoop().run(tool, poll, how)


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Some editors add it unasked.
def lsp() -> None:
    """Show findings in your editor, as you type.

    A language server on stdin and stdout, for an editor to start. It also gives quick fixes, a hover and a
    jump on `tools.NAME`, and a hint on what is not approved. It runs, writes and approves nothing.

    \b
    Example:
      kilnfmt lsp
    """
    from kilnfmt.cli.language_server import serve_editor

    if has_terminal():
        click.echo("This waits for an editor, which should start it itself. Ctrl-C stops it.", err=True)
    serve_editor()
