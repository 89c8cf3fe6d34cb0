"""The options and the questions that several commands share.

A flag's help opens with the same sentence in every command. What is special to one follows it.
"""

import signal
import sys
from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import Any, Protocol, TypeVar

import click

from kilnfmt.core.locks import editing_synced_clones
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.registry import all_options
from kilnfmt.report.terminal import print_error

_Answer = TypeVar("_Answer")
_Command = TypeVar("_Command", bound=Callable[..., object])


class _Decorator(Protocol):
    def __call__(self, command: _Command, /) -> _Command: ...


def clean_up_when_terminated() -> None:
    """A CI runner or an editor ends a process this way. The checkers and their files must not outlive it."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def require_terminal(purpose: str) -> None:
    """Refuse to go on where nobody can answer. `purpose` continues "no terminal to ask whether to"."""
    if not has_terminal():
        raise KilnfmtError(
            f"there is no terminal to ask whether to {purpose}", "pass --yes to say so up front"
        )


def confirm(question: str) -> bool:
    """Ask a yes-or-no question. The default, and the end of input, mean no."""
    return _answer(lambda: click.confirm(question, default=False, err=True), False)


def ask_line(question: str, *, empty: str = "", at_end: str = "", suffix: str = " ") -> str:
    """Ask for a line. `at_end` stands for the end of input."""
    ask = partial(click.prompt, question, default=empty, show_default=False, prompt_suffix=suffix, err=True)
    return _answer(lambda: str(ask()).strip(), at_end)


def _answer(ask: Callable[[], _Answer], at_end: _Answer) -> _Answer:
    """click raises the same for the end of input as for Ctrl-C, which must still interrupt."""
    sys.stdout.flush()
    try:
        return ask()
    except click.Abort as abort:
        if isinstance(abort.__context__, EOFError):
            return at_end
        raise


ABOUT_TOOL = "TOOL is a function name, a display name, an id or a path. `kilnfmt list` shows them."


def complete_tool(ctx: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
    from kilnfmt.core.lookup import everything
    from kilnfmt.formats.discovery import open_path

    try:
        names = {artifact.function_name or "" for _, artifact in everything(open_path().projects)}
    except KilnfmtError:
        return []
    # A name comes from the project, and the shell must get nothing but a plain word.
    words = (name for name in names if name.replace("-", "_").isidentifier())
    return sorted(word for word in words if word.startswith(incomplete))


tool_argument = click.argument("tool", shell_complete=complete_tool)
tools_argument = click.argument("tools", metavar="[TOOL]...", nargs=-1, shell_complete=complete_tool)
path_argument = click.argument("path", required=False, type=click.Path())
paths_argument = click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path())


def _shared(*names: str, meaning: str, **settings: Any) -> Callable[..., _Decorator]:
    """Makes an option from what one command adds to its `meaning`, and any further names and settings."""

    def option(detail: str, *aliases: str, **more: Any) -> _Decorator:
        return click.option(*names, *aliases, help=f"{meaning}. {detail}", **settings | more)

    return option


def _edit_synced_clones(ctx: click.Context, _: click.Parameter, is_forced: bool) -> bool:
    if is_forced:
        ctx.with_resource(editing_synced_clones())
    return is_forced


yes_option = _shared("--yes", "-y", meaning="Do not ask", is_flag=True)
undo_option = _shared("--undo", meaning="Do the reverse", is_flag=True)
update_option = _shared("--update", meaning="Renew what is there", is_flag=True)
name_option = _shared("--name", meaning="What to call it", metavar="NAME")
function_option = _shared("--function", meaning="The function name", metavar="FUNCTION")
tool_option = _shared("--tool", meaning="Only this tool", metavar="TOOL")
output_option = _shared("--output", "-o", meaning="Where to write", metavar="PATH")
jobs_option = _shared("--jobs", "-j", meaning="How many run at once", metavar="N", type=click.IntRange(1))
network_option = _shared("--network", meaning="Allow the network", is_flag=True)
pre_commit_option = _shared("--pre-commit", meaning="For pre-commit or prek", is_flag=True)
python_option = click.option(
    "--python", metavar="PATH", help="The interpreter or environment with the tool's packages."
)
poll_option = click.option(
    "--poll", is_flag=True, help="Read the files every second, for disks that send no file events."
)
all_option = _shared("--all", "all_", meaning="Take every item", is_flag=True)
sign_option = _shared("--sign", meaning="Sign it, for your team", is_flag=True)
digest_option = _shared(
    "--digest", "digests", meaning="Only the version with this digest", metavar="DIGEST", multiple=True
)
signatures_option = _shared(
    "--signatures", meaning="Want N different signers for each item", metavar="N", type=click.IntRange(1)
)
any_format_option = _shared("--format", "format_", meaning="The format to write")
_force = _shared("--force", meaning="Write anyway", is_flag=True, callback=_edit_synced_clones)
_SYNCED = "a clone that Kiln syncs by itself, which discards edits, is left alone"
force_option = _force(f"Without it, {_SYNCED}.", expose_value=False)


def replacing_force(what: str) -> _Decorator:
    return _force(f"Without it, {what} is kept, and {_SYNCED}.")


def format_option(*choices: str) -> _Decorator:
    return any_format_option(f"By default, {choices[0]}.", type=click.Choice(choices), default=choices[0])


def preview_options(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Add --dry-run and --check. The command gets `dry_run` with either, and `check` with the second."""

    @click.option("--dry-run", "-n", is_flag=True, help="Show what would change, and write nothing.")
    @click.option("--check", is_flag=True, help="As --dry-run, but exit 1 if anything would change.")
    @wraps(command)
    def previewing(dry_run: bool, check: bool, **others: Any) -> int | None:
        return command(dry_run=dry_run or check, check=check, **others)

    return previewing


def host_options(command: _Command) -> _Command:
    """Add a flag for each option that a format declares. The command gets those given as `options`."""

    def collect(ctx: click.Context, flag: click.Parameter, value: str | None) -> None:
        options = ctx.params.setdefault("options", {})
        if value:
            options[flag.opts[0].removeprefix("--")] = value

    for name, choices, help in all_options():
        flag = click.option(
            f"--{name}", type=click.Choice(choices), help=help, expose_value=False, callback=collect
        )
        command = flag(command)
    return command


def warn(troubles: Iterable[KilnfmtError]) -> None:
    distinct = {str(trouble): trouble for trouble in troubles}
    for trouble in distinct.values():
        print_error(trouble, "warning")


key_option = click.option(
    "--key",
    metavar="FILE",
    type=click.Path(readable=False),
    help="The SSH key for --sign. By default, the one that git signs with.",
)


def require_sign(sign: bool, key: str | None) -> None:
    if key is not None and not sign:
        raise click.UsageError("--key goes with --sign.")
