import click

from kilnfmt.cli.running import arguments_option, request_for, runner_options, stubs_option
from kilnfmt.report.run import print_outcome, print_refusal
from kilnfmt.run.calling import call
from kilnfmt.run.gate import NotApproved
from kilnfmt.run.job import CallRefused
from kilnfmt.run.runner import Runner
from kilnfmt.trust.status import Status


@click.command("run")
@click.argument("tool")
@arguments_option
@stubs_option
@runner_options
@click.option("--n8n-profile", type=click.Choice(["stock", "sandbox"]), help="Which n8n to behave as.")
def command(
    tool: str, arguments: str | None, stubs: tuple[str, ...], runner: Runner, n8n_profile: str | None
) -> int:
    """Call a tool as its host would, and print the result.

    The tool and all that it can reach must be approved, unless you give --sandbox. What it prints
    goes to stderr. TOOL is an id, a function name or a path.

    \b
    Examples:
      kilnfmt run word_count --args '{"text": "one two"}'
      kilnfmt run stock_level --args @call.json --stub get_stock=7
      kilnfmt run word_count --args '{"text": "one two"}' --sandbox
    """
    request = request_for(tool, arguments, stubs, runner, {"n8n-profile": n8n_profile} if n8n_profile else {})
    try:
        outcome = call(request, Status(request.project))
    except (NotApproved, CallRefused) as refusal:
        print_refusal(refusal)
        return 1
    print_outcome(outcome)
    return int(outcome.ending != "returned")
