"""The `kilnfmt` group of commands."""

import os
from types import ModuleType
from typing import Any

import click

from kilnfmt import __version__
from kilnfmt.cli.lost_hooks import warn_of_lost_hooks
from kilnfmt.cli.replay import Replay
from kilnfmt.errors import KilnfmtError

SECTIONS = {
    "Check": ("check", "fmt", "explain"),
    "Review and approve": ("review", "status", "diff", "trust", "untrust", "signers"),
    "Sync": ("install", "uninstall", "pull", "watch"),
    "Migrate": ("migrate", "update", "import", "export"),
    "Read": ("list", "show", "graph"),
    "Start": ("init", "stubs", "dev", "lsp"),
    "Write": ("new", "schema", "edit", "rename", "replace", "archive", "remove", "allow"),
    "Run": ("run", "test", "snapshot", "pin", "python"),
    "Agents": ("serve", "build"),
}
COMMANDS = [name for names in SECTIONS.values() for name in names]
# Called by git, not by people.
_HIDDEN = ("merge-driver",)
# What people try first, and what they are after.
_SUGGESTIONS = {
    "approve": "trust",
    "unapprove": "untrust",
    "revoke": "untrust",
    "format": "fmt",
    "lint": "check",
    "help": "--help",
}
_FIRST_SCREEN = {
    "Check at commit": {
        "check": "Will the tools work? Nothing is run.",
        "install": "Have git check each commit.",
    },
    "Review before trusting": {
        "review ../tools.zip": "What can tools from elsewhere do?",
        "status": "What here have I not approved?",
        "trust": "Read that, and approve it.",
        "pull": "Read what a pull brings, before it lands.",
    },
    "Migrate": {
        "migrate ../support .": "Copy tools here, with all that they need.",
        "update": "Bring those copies up to date.",
    },
}
_EPILOG = """\
A command works on the project that holds the current folder, unless it is given a PATH: a project, a folder
or file in one, or a folder that holds several. A SOURCE comes from elsewhere: a folder, a zip or a git URL.
An item is anything that can run: a tool, its tests, a judge or an MCP server. One that you or a signer have
approved is shown as trusted.

Exit status: 0 fine; 1 errors found, something unapproved, or the tool failed; 2 the job could not be done.
"""


def _find(name: str) -> click.Command | None:
    """A command's function has its name, with a trailing `_` where Python needs that name, as in `list_`."""
    module = _module_of(name)
    function = name.replace("-", "_")
    command = getattr(module, f"{function}_", None) or getattr(module, function, None)
    return command if isinstance(command, click.Command) else None


def _module_of(command: str) -> ModuleType:
    """Import only the module that defines this command."""
    module: ModuleType
    match command:
        case "check" | "fmt" | "explain":
            from kilnfmt.cli.commands import check as module
        case "status" | "list" | "diff":
            from kilnfmt.cli.commands import status as module
        case "trust":
            from kilnfmt.cli.commands import trust as module
        case "untrust" | "signers":
            from kilnfmt.cli.commands import signers as module
        case "review" | "show" | "graph":
            from kilnfmt.cli.commands import review as module
        case "install" | "uninstall" | "pull" | "watch" | "merge-driver":
            from kilnfmt.cli.commands import hooks as module
        case "migrate" | "update" | "import" | "export":
            from kilnfmt.cli.commands import migrate as module
        case "init" | "stubs" | "dev" | "lsp":
            from kilnfmt.cli.commands import editor as module
        case "run" | "test" | "snapshot" | "pin" | "python":
            from kilnfmt.cli.commands import run as module
        case "serve":
            from kilnfmt.cli.commands import serve as module
        case "build":
            from kilnfmt.cli.commands import build as module
        case _:
            from kilnfmt.cli.commands import write as module
    return module


def _accept_yes(command: click.Command) -> None:
    """A command that has no use for --yes ignores it, so that scripts need not know which commands ask."""
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _accept_yes(subcommand)
    elif not any("--yes" in parameter.opts for parameter in command.params):
        command.params.append(click.Option(["--yes", "-y"], is_flag=True, hidden=True, expose_value=False))


def _suggest_command(ctx: click.Context, unknown: str) -> None:
    """Fail with a suggestion, if there is one."""
    from difflib import get_close_matches

    if matches := get_close_matches(unknown, [*COMMANDS, *_SUGGESTIONS], 1):
        meant = _SUGGESTIONS.get(matches[0], matches[0])
        ctx.fail(f"No such command {unknown!r}. Did you mean {meant!r}?")


class _LazyGroup(click.Group):
    """Imports a command only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = _find(cmd_name)
        if command:
            _accept_yes(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if not ctx.resilient_parsing:  # Shell completion must neither fail nor print.
            if name not in (*COMMANDS, *_HIDDEN):
                _suggest_command(ctx, name)
            elif name not in ("install", "uninstall", *_HIDDEN):
                warn_of_lost_hooks(args)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError as error:
            # Given its errno, click would exit with 1, which here means that errors were found.
            raise BrokenPipeError from error

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The three jobs fill the first screen, so the options come after the commands."""
        for title, steps in _FIRST_SCREEN.items():
            with formatter.section(title):
                formatter.write_dl([(f"kilnfmt {line:20}", purpose) for line, purpose in steps.items()])
        formatter.write_paragraph()
        formatter.write_text("No project yet? `kilnfmt init` makes one.")
        formatter.write_text("All commands follow. `kilnfmt COMMAND --help` explains one, with examples.")
        for title, names in SECTIONS.items():
            rows = []
            for name in names:
                if command := _find(name):
                    rows.append((f"{name:9}", command.get_short_help_str(100)))
            with formatter.section(title):
                formatter.write_dl(rows)
        click.Command.format_options(self, ctx, formatter)


def _change_folder(ctx: click.Context, _: click.Parameter, folders: tuple[str, ...]) -> None:
    for folder in folders:
        try:
            os.chdir(folder)
        except OSError as error:
            raise KilnfmtError(f"cannot go to {folder}: {error.strerror}", "give -C a folder") from error


@click.group(
    cls=_LazyGroup,
    epilog=_EPILOG,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "-C",
    metavar="PATH",
    type=click.Path(),
    multiple=True,
    expose_value=False,
    callback=_change_folder,
    help="Run as if kilnfmt was started in PATH.",
)
@click.version_option(__version__, "-V", "--version", message="kilnfmt %(version)s")
def kilnfmt() -> None:
    """Check, review and migrate AI-agent tools that are kept in Git."""


def run(arguments: list[str], replay: Replay) -> int:
    """Run one command. Its function returns the exit status, or None for 0."""
    try:
        status = kilnfmt.main(arguments, prog_name="kilnfmt", standalone_mode=False, obj=replay)
    except click.ClickException as error:
        error.show()
        return 2
    except click.Abort:
        raise KeyboardInterrupt from None
    return status if isinstance(status, int) else 0
