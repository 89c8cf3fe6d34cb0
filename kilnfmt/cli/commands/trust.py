"""`trust`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import click

import kilnfmt
from kilnfmt.cli.options import (
    ABOUT_TOOL,
    all_option,
    confirm,
    digest_option,
    force_option,
    has_terminal,
    key_option,
    require_sign,
    sign_option,
    signatures_option,
    tools_argument,
    warn,
    yes_option,
)
from kilnfmt.core.wording import counted
from kilnfmt.report.terminal import print_error
from kilnfmt.report.text.trust import approval_text, signer_question, taken_over_text

if TYPE_CHECKING:
    from kilnfmt.jobs.trust.approving import Choose


@click.command("trust", epilog=ABOUT_TOOL)
@tools_argument
@all_option("Show them all, then ask once.")
@click.option("--mine", is_flag=True, help="Show only what was written in this checkout, then ask once.")
@yes_option("Approve what is shown.")
@digest_option("`review` and `show` print it. May be repeated.")
@click.option(
    "--from",
    "source",
    metavar="PATH",
    type=click.Path(readable=False),
    help="Take over your approvals from another checkout, even one that is gone. Asks about each signer.",
)
@sign_option("That covers what you were shown before, too.")
@signatures_option("With --sign, also offer what fewer than N signers have signed.")
@key_option
@force_option
def trust(
    tools: tuple[str, ...],
    all_: bool,
    mine: bool,
    yes: bool,
    digests: tuple[str, ...],
    source: str | None,
    sign: bool,
    signatures: int | None,
    key: str | None,
) -> int:
    """Read what is new or changed, and approve it.

    Exactly what was shown is approved, for this checkout only. A TOOL includes its tests. With none, each
    unapproved item is offered in turn, the riskiest first.

    \b
    Examples:
      kilnfmt trust
      kilnfmt trust search_help
      kilnfmt trust --mine
      kilnfmt trust --all --yes
      kilnfmt trust --digest DIGEST --yes
      kilnfmt trust --from ../main-checkout
      kilnfmt trust --sign
      kilnfmt trust --sign --signatures 2
    """
    from kilnfmt.cli.approving import chooser

    require_sign(sign, key)
    if all_ and tools:
        raise click.UsageError("Give TOOL or --all, not both.")
    if signatures and not sign:
        raise click.UsageError("--signatures goes with --sign.")
    if mine and (all_ or digests or source):
        raise click.UsageError("--mine chooses the items: leave out --all, --digest and --from.")
    if source is not None:
        if tools or digests or sign:
            raise click.UsageError("--from takes over all approvals: leave out TOOL, --digest and --sign.")
        taken_over = kilnfmt.trust_from(None, source, accept_signer=partial(_accepts_signer, yes))
        print(taken_over_text(taken_over))
        return 0
    choose = chooser(at_once=all_ or mine, yes=yes)
    approve = partial(_approve, tools, choose, sign, key, signatures or 1)
    return _approve_own(tools, sign, approve) if mine else approve(digests or None)


def _approve_own(tools: Sequence[str], sign: bool, approve: Callable[[Sequence[str]], int]) -> int:
    own = kilnfmt.own_changes(None, *tools, approved_too=sign)
    others = sum(change.needs_approval for change in kilnfmt.diff_tools(None, *tools))
    others -= sum(change.needs_approval for change in own)
    if not own:
        warn(own.troubles)
        print("Nothing that was written in this git checkout needs approval.")
    status = approve([change.digest for change in own]) if own else 0
    if others:
        print(f"Left out, as not known to be yours alone: {counted(others, 'item')}. Use `kilnfmt trust`.")
    return status


def _approve(
    tools: Sequence[str],
    choose: "Choose",
    sign: bool,
    key: str | None,
    signatures: int,
    digests: Sequence[str] | None,
) -> int:
    signing = None
    try:
        if sign:
            signing = kilnfmt.sign_tools(
                None, *tools, digests=digests, key=key, choose=choose, signatures=signatures
            )
            approval = signing.approval
        else:
            approval = kilnfmt.trust_tools(None, *tools, digests=digests, choose=choose)
    except kilnfmt.UnknownDigest as error:
        print_error(error)
        return 1
    print(approval_text(approval, signing))
    return int(bool(approval.left))


def _accepts_signer(yes: bool, signer: "kilnfmt.Signer") -> bool:
    return yes or (has_terminal() and confirm(signer_question(signer)))
