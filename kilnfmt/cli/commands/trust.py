"""`status`, `list`, `diff`, `trust`, `untrust` and `signers`."""

from collections.abc import Sequence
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
    format_option,
    has_terminal,
    path_argument,
    sign_option,
    tools_argument,
    warn,
    yes_option,
)
from kilnfmt.cli.replay import Replay
from kilnfmt.report.machine.documents import items_json, signers_json, status_json
from kilnfmt.report.status import NO_ITEMS
from kilnfmt.report.terminal import Paint, print_error, table, visible
from kilnfmt.report.text.trust import (
    approval_text,
    list_text,
    revocation_text,
    signer_question,
    status_text,
    taken_over_text,
    withdrawn_text,
)

if TYPE_CHECKING:
    from kilnfmt.jobs.trust.approving import Choose

_key_option = click.option(
    "--key",
    metavar="FILE",
    type=click.Path(readable=False),
    help="The SSH key for --sign. By default, git's user.signingkey.",
)


@click.command("status")
@path_argument
@click.option(
    "--signers",
    metavar="FILE",
    type=click.Path(readable=False),
    help="For CI: count only signatures by the keys in this OpenSSH allowed_signers file.",
)
@format_option("text", "json")
@click.pass_obj
def status(replay: Replay, path: str | None, signers: str | None, format_: str) -> int:
    """Show what is not approved in this checkout.

    The riskiest comes first. Exits 1 if anything that can run is new, changed or revoked, or could not be
    checked. The last line names what was not read, and looks as if it can run.

    \b
    Examples:
      kilnfmt status
      kilnfmt status --format json ../support
      kilnfmt status --signers ../allowed_signers
    """
    items = kilnfmt.trust_status(path, signers=signers, _inputs=replay.inputs)
    warn(items.troubles)
    if format_ == "json":
        text = status_json(items)
    else:
        text = status_text(items, Paint(), is_gate=signers is not None)
    return replay.answer(text, int(not items.is_fine))


@click.command("list")
@path_argument
@format_option("text", "json")
def list_(path: str | None, format_: str) -> None:
    """List everything that can run, and whether it is approved.

    \b
    Examples:
      kilnfmt list
      kilnfmt list --format json
    """
    items = kilnfmt.list_tools(path)
    warn(items.troubles)
    print(items_json(items) if format_ == "json" else list_text(items, Paint()))


@click.command("diff", epilog=ABOUT_TOOL)
@tools_argument
@click.option("--exit-code", is_flag=True, help="Exit 1 if anything shown is not approved, as git diff can.")
def diff(tools: tuple[str, ...], exit_code: bool) -> int:
    """Show how items differ from their approved versions.

    With no TOOL, every change is shown, the riskiest first.

    \b
    Examples:
      kilnfmt diff
      kilnfmt diff search_help
    """
    from kilnfmt.cli.approving import page
    from kilnfmt.report.text.diff import changes_text

    changes = kilnfmt.diff_tools(None, *tools)
    warn(changes.troubles)
    if changes.found_nothing:
        print(NO_ITEMS)
    else:
        page(changes_text(changes, Paint()) or "Nothing differs from what you approved.")
    return int(exit_code and any(change.needs_approval for change in changes))


@click.command("trust", epilog=ABOUT_TOOL)
@tools_argument
@all_option("Show them all, then ask once.")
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
@_key_option
@force_option
def trust(
    tools: tuple[str, ...],
    all_: bool,
    yes: bool,
    digests: tuple[str, ...],
    source: str | None,
    sign: bool,
    key: str | None,
) -> int:
    """Read what is new or changed, and approve it.

    Exactly what was shown is approved, for this checkout only. A TOOL includes its tests. With none, each
    unapproved item is offered in turn, the riskiest first.

    \b
    Examples:
      kilnfmt trust
      kilnfmt trust search_help
      kilnfmt trust --all --yes
      kilnfmt trust --digest DIGEST --yes
      kilnfmt trust --from ../main-checkout
      kilnfmt trust --sign
    """
    from kilnfmt.cli.approving import chooser

    _require_sign(sign, key)
    if all_ and tools:
        raise click.UsageError("Give TOOL or --all, not both.")
    if source is not None:
        if tools or digests or sign:
            raise click.UsageError("--from takes over all approvals: leave out TOOL, --digest and --sign.")
        taken_over = kilnfmt.trust_from(None, source, accept_signer=partial(_accepts_signer, yes))
        print(taken_over_text(taken_over))
        return 0
    return _approve(tools, digests or None, chooser(at_once=all_, yes=yes), sign=sign, key=key)


def _approve(
    tools: Sequence[str], digests: Sequence[str] | None, choose: "Choose", *, sign: bool, key: str | None
) -> int:
    signing = None
    try:
        if sign:
            signing = kilnfmt.sign_tools(None, *tools, digests=digests, key=key, choose=choose)
            approval = signing.approval
        else:
            approval = kilnfmt.trust_tools(None, *tools, digests=digests, choose=choose)
    except kilnfmt.UnknownDigest as error:
        print_error(error)
        return 1
    print(approval_text(approval, signing))
    return int(bool(approval.left))


@click.command("untrust", epilog=ABOUT_TOOL)
@tools_argument
@all_option("Withdraw every approval in this project.")
@digest_option("Revoke it, whoever has approved it. May be repeated.")
@sign_option("With --digest, revoke it for everyone who accepts your key.")
@_key_option
@force_option
def untrust(tools: tuple[str, ...], all_: bool, digests: tuple[str, ...], sign: bool, key: str | None) -> int:
    """Withdraw your approval of a tool, or revoke one version.

    \b
    Examples:
      kilnfmt untrust search_help
      kilnfmt untrust --all
      kilnfmt untrust --digest DIGEST --sign
    """
    _require_sign(sign, key)
    if all_ + bool(tools) + bool(digests) != 1:
        raise click.UsageError("Give either TOOL or --all or --digest.")
    if sign and not digests:
        raise click.UsageError("--sign revokes one version: give --digest, which `kilnfmt show` prints.")
    if not digests:
        withdrawn = kilnfmt.untrust_tools(None, *tools, everything=all_)
        warn(withdrawn.troubles)
        print(withdrawn_text(withdrawn))
        return 0
    try:
        print(revocation_text(kilnfmt.revoke_versions(None, *digests, sign=sign, key=key), sign))
    except kilnfmt.UnknownDigest as error:
        print_error(error)
        return 1
    return 0


def _accepts_signer(yes: bool, signer: "kilnfmt.Signer") -> bool:
    return yes or (has_terminal() and confirm(signer_question(signer)))


def _require_sign(sign: bool, key: str | None) -> None:
    if key is not None and not sign:
        raise click.UsageError("--key goes with --sign.")


@click.group("signers")
def signers() -> None:
    """Say whose signed approvals count in this checkout.

    The list is kept outside the checkout, so nothing that is pulled can change it.

    \b
    Examples:
      kilnfmt signers add lead@example.com ../lead.pub
      kilnfmt signers list
      kilnfmt signers remove lead@example.com
    """


@signers.command("add")
@click.argument("name")
@click.argument("key", metavar="KEY.pub", type=click.Path(readable=False))
def add_signer(name: str, key: str) -> None:
    """Accept an SSH public key under a name.

    Whatever that key approves in this checkout then counts as approved, so get it from its owner, and not
    from the repository.

    \b
    Example:
      kilnfmt signers add lead@example.com ../lead.pub
    """
    signer = kilnfmt.add_signer(None, name, key)
    print(visible(f"Signatures by {signer.name} ({signer.fingerprint}) now count in this checkout."))
    print("`kilnfmt status` shows what is left to read.")


@signers.command("remove")
@click.argument("name")
def remove_signer(name: str) -> None:
    """Stop accepting a name's keys.

    NAME may also be one key's fingerprint. What it has approved or revoked no longer counts.

    \b
    Example:
      kilnfmt signers remove lead@example.com
    """
    for signer in kilnfmt.remove_signer(None, name):
        print(visible(f"Approvals and revocations by {signer.name} ({signer.fingerprint}) no longer count."))


@signers.command("list")
@format_option("text", "json")
def list_signers(format_: str) -> None:
    """List the accepted keys.

    \b
    Example:
      kilnfmt signers list
    """
    found = kilnfmt.list_signers()
    if format_ == "json":
        print(signers_json(found))
    elif found:
        rows = [(signer.name, signer.fingerprint, signer.key.split()[0]) for signer in found]
        print("\n".join(table(rows, Paint())))
    else:
        print("No signer is accepted here. `kilnfmt signers add NAME KEY.pub` accepts one.")
