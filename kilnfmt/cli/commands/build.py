"""`build`."""

from __future__ import annotations

import click

import kilnfmt
from kilnfmt.cli.options import (
    any_format_option,
    force_option,
    name_option,
    network_option,
    python_option,
    warn,
    yes_option,
)
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.registry import BUILT_FORMATS
from kilnfmt.jobs.build.limits import REQUEST_SECONDS, ROUNDS
from kilnfmt.report.terminal import Paint


@click.command("build")
@click.argument("description", required=False)
@click.option("--model", metavar="MODEL", help="The model, as its server calls it.")
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible server. By default, $OPENAI_BASE_URL.")
@name_option("The function name is made from this. By default, the model chooses.")
@any_format_option(
    f"It is that of the host: by default, {BUILT_FORMATS[0]}.", type=click.Choice(BUILT_FORMATS)
)
@click.option("--allow", metavar="TOOL", multiple=True, help="Agree that it may call TOOL. May be repeated.")
@network_option("Agree that the tool and its tests may use it.")
@click.option(
    "--rounds",
    metavar="N",
    type=click.IntRange(1),
    default=ROUNDS,
    help=f"How many replies one request may take (default {ROUNDS}).",
)
@click.option(
    "--request-timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=REQUEST_SECONDS,
    help=f"How long to wait for each reply (default {REQUEST_SECONDS}).",
)
@python_option
@click.option("--list", "list_", is_flag=True, help="Show the conversations on this machine.")
@click.option(
    "--resume", metavar="ID", help="Go on with a conversation. DESCRIPTION is then a further request."
)
@yes_option("Send, and save a draft that passes. This agrees to nothing else.")
@force_option
def build(
    description: str | None,
    model: str | None,
    base_url: str | None,
    name: str | None,
    format_: str | None,
    allow: tuple[str, ...],
    network: bool,
    rounds: int,
    request_timeout: float,
    python: str | None,
    list_: bool,
    resume: str | None,
    yes: bool,
) -> int:
    """Have a model write a tool, in a conversation.

    Each draft is checked, and tested in the sandbox, and what fails goes back to the model. One that passes
    is saved, but not approved. OPENAI_API_KEY is sent only to the server in OPENAI_BASE_URL or, if that
    is not set, to OpenAI.

    \b
    Examples:
      kilnfmt build "Count the words of a text" --model MODEL --base-url http://localhost:8080/v1
      kilnfmt build --list
      kilnfmt build --resume ID --name "Word Tally" --yes
    """
    from kilnfmt.cli.build_user import TerminalUser, finish
    from kilnfmt.convert.tool import snake_case

    if list_:
        if description or resume:
            raise click.UsageError("--list takes no DESCRIPTION and no --resume.")
        _list_conversations()
        return 0
    if name and not snake_case(name):
        raise KilnfmtError(f"no function name can be made from `{name}`", "give --name some Latin letters")
    with TerminalUser(yes) as user:
        built = kilnfmt.build_tool(
            None,
            description,
            model=model,
            base_url=base_url,
            name=name and snake_case(name),
            format=format_,
            resume=resume,
            allow=allow,
            network=network,
            rounds=rounds,
            request_timeout=request_timeout,
            python=python,
            user=user,
        )
    return finish(built)


def _list_conversations() -> None:
    from kilnfmt.report.text.build import conversations_text

    found = kilnfmt.list_builds()
    warn(each for each in found if isinstance(each, KilnfmtError))
    print(conversations_text([each for each in found if isinstance(each, kilnfmt.Conversation)], Paint()))
