"""The commands that run a project's code, and the choice of the Python that does."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

import kilnfmt
from kilnfmt.cli.options import (
    ABOUT_TOOL,
    confirm,
    force_option,
    has_terminal,
    host_options,
    jobs_option,
    name_option,
    network_option,
    preview_options,
    python_option,
    tool_argument,
    tools_argument,
    update_option,
    yes_option,
)
from kilnfmt.core.decoding import decode_leniently
from kilnfmt.core.wording import counted
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.run.running import TypedArguments
from kilnfmt.limits import FILE_BYTES
from kilnfmt.report.terminal import Paint, print_error, show_progress, visible
from kilnfmt.report.text.run import foreign_snapshot_text, print_outcome, print_refusal
from kilnfmt.run.launch import Sandbox
from kilnfmt.run.limits import SANDBOX_MEMORY_MIB
from kilnfmt.run.runner import RunOptions
from kilnfmt.run.snapshots import ConfirmSnapshot, ForeignSnapshot

if TYPE_CHECKING:
    from kilnfmt.jobs.trust.approving import Choose

_ORIGINS = {
    "checkout": "chosen for this checkout",
    "activated": "the activated environment",
    "kilnfmt": "kilnfmt's own",
}


def _read_arguments(ctx: click.Context, flag: click.Parameter, given: str | None) -> TypedArguments | None:
    """`given` is JSON, `@FILE`, or `-` for standard input."""
    if given is None:
        return None
    if ctx.resilient_parsing or not (given == "-" or given.startswith("@")):
        return TypedArguments(flag.opts[0], given)
    name = "standard input" if given == "-" else given[1:]
    try:
        data = _read_bounded(given)
    except OSError as error:
        message = f"cannot read {flag.opts[0]} {given}: {error.strerror}"
        raise KilnfmtError(message, "check the path") from None
    if len(data) > FILE_BYTES:
        raise KilnfmtError(f"{name} is larger than {FILE_BYTES >> 20} MiB", "give smaller arguments")
    return TypedArguments(name, decode_leniently(name, data))


def _read_bounded(given: str) -> bytes:
    """Reads one byte past the limit, by which the caller knows that there is too much."""
    if given == "-":
        return sys.stdin.buffer.read(FILE_BYTES + 1) if sys.stdin else b""
    with open(given[1:], "rb") as file:
        return file.read(FILE_BYTES + 1)


def _read_stubs(ctx: click.Context, _: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    stubs = {}
    for stub in given:
        name, equals, reply = stub.partition("=")
        if not (name and equals):
            hint = "give a callee's function name, =, and its reply"
            raise KilnfmtError(f"--stub {stub} is not NAME=TEXT", hint)
        stubs[name] = reply
    return stubs


_arguments_option = click.option(
    "--args",
    "arguments",
    metavar="JSON",
    callback=_read_arguments,
    help="The arguments: JSON, @FILE, or - for standard input.",
)
_context_option = click.option(
    "--ctx",
    "context",
    metavar="JSON",
    callback=_read_arguments,
    help="Values for a BaseTool's ctx: JSON or @FILE.",
)
_stubs_option = click.option(
    "--stub",
    "stubs",
    metavar="NAME=TEXT",
    multiple=True,
    callback=_read_stubs,
    help="Answer every call to the tool NAME with TEXT. May be repeated.",
)


def runner_options(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Add the options on how children start. The command gets them as one `how`."""

    @python_option
    @click.option(
        "--timeout",
        metavar="SECONDS",
        type=click.FloatRange(0, min_open=True),
        help="Use this time limit.",
    )
    @click.option("--sandbox", is_flag=True, help="Run isolated from this machine.")
    @network_option("The sandbox has none otherwise.")
    @click.option(
        "--share",
        metavar="PATH",
        multiple=True,
        type=click.Path(exists=True),
        help="Let the sandbox read this file or folder. May be repeated.",
    )
    @click.option(
        "--memory",
        metavar="MIB",
        type=click.IntRange(64),
        help=f"The sandbox's memory (default {SANDBOX_MEMORY_MIB}).",
    )
    @click.option(
        "--env",
        metavar="VARIABLE",
        multiple=True,
        help="Pass this secret variable into the sandbox, and hide it in a snapshot. May be repeated.",
    )
    @wraps(command)
    def with_runner(
        python: str | None,
        timeout: float | None,
        sandbox: bool,
        network: bool,
        share: tuple[str, ...],
        memory: int | None,
        env: tuple[str, ...],
        **others: Any,
    ) -> int | None:
        if not sandbox and (network or share or memory):
            raise click.UsageError("--network, --share and --memory need --sandbox.")
        allowed = Sandbox(network, memory or SANDBOX_MEMORY_MIB, share)
        how = RunOptions(sandbox=sandbox and allowed, python=python, timeout=timeout, env=env)
        return command(how=how, **others)

    return with_runner


def _terminal_chooser() -> "Choose | None":
    """Where a person can read it and answer, what is unapproved is offered rather than only refused."""

    def choose(changes: "kilnfmt.Items[kilnfmt.Change]") -> "list[Sequence[kilnfmt.Change]]":
        from kilnfmt.cli.approving import chooser

        # Stdout is for the result, and may be a pipe.
        with redirect_stdout(sys.stdout if sys.stdout.isatty() else sys.stderr):
            return list(chooser(at_once=True, yes=False)(changes))

    return choose if has_terminal() and sys.stderr.isatty() else None


def snapshot_question(*, yes: bool) -> ConfirmSnapshot | None:
    """None where nobody can be asked."""

    def show_and_ask(foreign: ForeignSnapshot) -> bool:
        from kilnfmt.cli.approving import page

        show_progress("")
        with redirect_stdout(sys.stdout if sys.stdout.isatty() else sys.stderr):
            page(foreign_snapshot_text(foreign, Paint()), is_wanted=not yes)
        return yes or confirm(visible(f"Let it call {foreign.tool.name} with your rights, from now on?"))

    return show_and_ask if yes or (has_terminal() and sys.stderr.isatty()) else None


_snapshots_yes = yes_option(
    "A snapshot that this checkout did not record may then run outside the sandbox. This approves no code."
)


@click.command("run", epilog=ABOUT_TOOL)
@tool_argument
@_arguments_option
@_context_option
@_stubs_option
@runner_options
@host_options
def run(
    tool: str,
    arguments: TypedArguments | None,
    context: TypedArguments | None,
    stubs: dict[str, str],
    how: RunOptions,
    options: dict[str, str],
) -> int:
    """Call a tool as its host would, and print the result.

    The tool and all that it can reach must be approved, unless you give --sandbox. At a terminal you are
    offered what is not. What it prints goes to stderr. SERVER:TOOL names a tool of an MCP server.

    \b
    Examples:
      kilnfmt run word_count --args '{"text": "one two"}'
      kilnfmt run stock_level --args @call.json --stub get_stock=7
      kilnfmt run Inventory:get_stock --args '{"sku": "A1"}'
      kilnfmt run word_count --args '{"text": "one two"}' --sandbox
    """
    try:
        result = kilnfmt.run_tool(
            None,
            tool,
            arguments,
            stubs=stubs,
            options=options,
            context=context,
            choose=_terminal_chooser(),
            **how,
        )
    except (kilnfmt.NotApproved, kilnfmt.CallRefused) as refusal:
        print_refusal(refusal)
        return 1
    print_outcome(result)
    return int(not result.ok)


@click.command("test", epilog=ABOUT_TOOL)
@tools_argument
@click.option("-k", "keyword", metavar="TEXT", help="Only the tests and snapshots whose names match.")
@jobs_option("Each runs one tool's tests.")
@click.option(
    "--junit",
    type=click.Path(dir_okay=False),
    help="Also write the results as JUnit XML.",
)
@_snapshots_yes
@runner_options
def test(
    tools: tuple[str, ...],
    keyword: str | None,
    jobs: int | None,
    junit: str | None,
    yes: bool,
    how: RunOptions,
) -> int:
    """Run tools' tests with pytest, and replay their snapshots.

    Each tool's folder runs apart from the others. Its tests, the tool and all that it can reach must
    be approved, unless you give --sandbox. A snapshot that this checkout did not record is replayed in the
    sandbox, and outside it only once you have read it and agreed.

    \b
    Examples:
      kilnfmt test
      kilnfmt test order_quote -k tax
      kilnfmt test --sandbox --junit results.xml
    """
    from kilnfmt.jobs.run.testing import NO_TESTS_HINT
    from kilnfmt.report.machine.ci import junit_xml
    from kilnfmt.report.text.run import suite_text, summary_text

    def show(done: list[kilnfmt.Suite], total: int) -> None:
        show_progress("")
        if done:
            print(suite_text(done[-1], Paint()), flush=True)
        show_progress(f"testing: {len(done):,} of {total:,}")

    suites = kilnfmt.run_tests(
        None,
        *tools,
        keyword=keyword,
        jobs=jobs,
        progress=show,
        choose=_terminal_chooser(),
        confirm=snapshot_question(yes=yes),
        **how,
    )
    show_progress("")
    print(summary_text(suites, Paint()) if suites else f"No tests or snapshots: {NO_TESTS_HINT}.")
    if junit:
        write_atomic(junit, junit_xml(suites))
    return int(not all(suite.passed for suite in suites))


@click.command("snapshot", epilog=ABOUT_TOOL)
@tool_argument
@_arguments_option
@_context_option
@_stubs_option
@name_option("The file is NAME.snapshot.json. By default, a hash of the arguments.")
@update_option("Record each of the tool's snapshots again.")
@_snapshots_yes
@force_option
@runner_options
def snapshot(
    tool: str,
    arguments: TypedArguments | None,
    context: TypedArguments | None,
    stubs: dict[str, str],
    name: str | None,
    update: bool,
    yes: bool,
    how: RunOptions,
) -> int:
    """Record a call, for `kilnfmt test` to replay.

    The tool runs as under `kilnfmt run`. Its arguments, nested calls, HTTP requests and result go into a
    file, less the secrets that are recognised. Read that file before you commit it: replies can be private.

    \b
    Examples:
      kilnfmt snapshot stock_level --args '{"sku": "A1"}' --name in-stock
      kilnfmt snapshot stock_level --update
    """
    try:
        recordings = kilnfmt.snapshot_tool(
            None,
            tool,
            arguments,
            name=name,
            update=update,
            stubs=stubs,
            context=context,
            choose=_terminal_chooser(),
            confirm=snapshot_question(yes=yes),
            **how,
        )
    except kilnfmt.NotApproved as refusal:
        print_refusal(refusal)
        return 1
    for path, result, trouble in recordings:
        if result:
            print_outcome(result._replace(output=None))
        if trouble:
            print_error(trouble)
        elif result:
            held = [counted(len(result.exchanges), "nested call")]
            if result.requests:
                held.append(counted(result.requests, "HTTP request"))
            print(visible(f"Recorded {path} ({', '.join(held)})."))
    return int(any(recording.trouble for recording in recordings))


@click.command("pin")
@click.argument("server")
@force_option
@preview_options
@runner_options
def pin(server: str, dry_run: bool, check: bool, how: RunOptions) -> int:
    """Record an MCP server's tools beside its entry.

    The server is started, so it must be approved, unless you give --sandbox. `check` and `allow` then
    hold calls to the record, and `review` reads its descriptions. SERVER is an id, a name or a path.

    \b
    Examples:
      kilnfmt pin Inventory
      kilnfmt pin Inventory --check
    """
    from kilnfmt.report.text.run import pinned_text

    try:
        pinned = kilnfmt.pin_server(None, server, check=dry_run, **how)
    except (kilnfmt.NotApproved, kilnfmt.CallRefused) as refusal:
        print_refusal(refusal)
        return 1
    print(pinned_text(pinned, Paint()))
    return int(check and bool(pinned.diff))


@click.command("python")
@click.argument("python", metavar="[PATH]", required=False, type=click.Path(readable=False))
@click.option("--unset", is_flag=True, help="Forget the choice.")
def python_(python: str | None, unset: bool) -> None:
    """Show or choose the Python that runs this checkout's tools.

    PATH is an interpreter or a virtual environment. The choice is kept with your approvals, outside the
    checkout. With none, tools run in the activated environment, or else in kilnfmt's own.

    \b
    Examples:
      kilnfmt python
      kilnfmt python .venv
      kilnfmt python --unset
    """
    if python is not None and unset:
        raise click.UsageError("Give PATH or --unset, not both.")
    path, origin = kilnfmt.choose_python(None, python, unset=unset)
    print(visible(f"{path} ({_ORIGINS[origin]})"))
