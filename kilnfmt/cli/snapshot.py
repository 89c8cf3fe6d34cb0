import click

from kilnfmt.cli.running import arguments_option, request_for, runner_options, stubs_option
from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted
from kilnfmt.errors import KilnfmtError
from kilnfmt.report.run import print_outcome, print_refusal
from kilnfmt.report.terminal import print_error, visible
from kilnfmt.run.calling import call, host_that_runs
from kilnfmt.run.gate import NotApproved
from kilnfmt.run.job import CallRefused
from kilnfmt.run.runner import Runner
from kilnfmt.run.snapshots import parse_snapshot, path_for, snapshot_of, snapshot_paths, write_snapshot
from kilnfmt.run.support import Request
from kilnfmt.trust.status import Status


@click.command("snapshot")
@click.argument("tool")
@arguments_option
@stubs_option
@click.option("--name", help="The file is NAME.snapshot.json. By default, a hash of the arguments.")
@click.option("--update", is_flag=True, help="Record each of the tool's snapshots again.")
@runner_options
def command(
    tool: str, arguments: str | None, stubs: tuple[str, ...], name: str | None, update: bool, runner: Runner
) -> int:
    """Record a call, for `kilnfmt test` to replay.

    The tool runs as under `kilnfmt run`. Its arguments, its nested calls with their replies, and its
    result go into a file beside it. Read that file before you commit it: replies can be private.

    \b
    Examples:
      kilnfmt snapshot stock_level --args '{"sku": "A1"}' --name in-stock
      kilnfmt snapshot stock_level --update
    """
    request = request_for(tool, arguments, stubs, runner, {})._replace(records=True)
    project, artifact = request.project, request.artifact
    if not (errors := host_that_runs(project, artifact).nested_errors):
        message = f"{project.format.title} tools, such as {artifact.name}, have no snapshots"
        raise KilnfmtError(message, "snapshots are for Kiln's tools")
    if update and arguments is None:
        paths = [path_for(artifact, None, name)] if name else snapshot_paths(artifact)
        calls = {path: parse_snapshot(path, project.tree.read(path), errors).arguments for path in paths}
    else:
        calls = {path_for(artifact, request.arguments, name): request.arguments}
    if not calls:
        raise KilnfmtError(f"{artifact.name} has no snapshot to update", "record one with --args")
    status = Status(project)
    try:
        recorded = [_record(request._replace(arguments=given), status, path) for path, given in calls.items()]
    except NotApproved as refusal:
        print_refusal(refusal)
        return 1
    return int(not all(recorded))


def _record(request: Request, status: Status, path: str) -> bool:
    shown = Paths(request.project.tree.root)(path)
    try:
        outcome = call(request, status)
    except CallRefused as refusal:
        print_error(KilnfmtError(f"{shown} was not written: {refusal.message}", refusal.hint))
        return False
    print_outcome(outcome._replace(output=None))
    if outcome.ending != "returned" or outcome.improvised:
        cause = "a nested call could not be made" if outcome.improvised else "the call failed"
        print_error(KilnfmtError(f"{shown} was not written, because {cause}"))
        return False
    write_snapshot(request.project, path, snapshot_of(request.arguments, outcome))
    print(visible(f"Recorded {shown} ({counted(len(outcome.exchanges), 'nested call')})."))
    return True
