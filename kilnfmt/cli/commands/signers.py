"""`untrust` and `signers`."""

import click

import kilnfmt
from kilnfmt.cli.options import (
    ABOUT_TOOL,
    all_option,
    digest_option,
    force_option,
    format_option,
    key_option,
    require_sign,
    sign_option,
    tools_argument,
    warn,
)
from kilnfmt.report.machine.documents import signers_json
from kilnfmt.report.terminal import Paint, print_error, table, visible
from kilnfmt.report.text.trust import revocation_text, withdrawn_text


@click.command("untrust", epilog=ABOUT_TOOL)
@tools_argument
@all_option("Withdraw every approval in this project.")
@digest_option("Revoke it, whoever has approved it. 8 digits are enough. May be repeated.")
@sign_option("Revoke the present version of TOOL, or --digest, for everyone who accepts your key.")
@key_option
@force_option
def untrust(tools: tuple[str, ...], all_: bool, digests: tuple[str, ...], sign: bool, key: str | None) -> int:
    """Withdraw your approval of a tool, or revoke one version.

    \b
    Examples:
      kilnfmt untrust search_help
      kilnfmt untrust --all
      kilnfmt untrust --digest DIGEST --sign
      kilnfmt untrust search_help --sign
    """
    require_sign(sign, key)
    if all_ + bool(tools) + bool(digests) != 1:
        raise click.UsageError("Give either TOOL or --all or --digest.")
    if sign and all_:
        raise click.UsageError("--sign revokes single versions for good: give TOOL or --digest.")
    if not (digests or sign):
        withdrawn = kilnfmt.untrust_tools(None, *tools, everything=all_)
        warn(withdrawn.troubles)
        print(withdrawn_text(withdrawn))
        return 0
    try:
        print(revocation_text(kilnfmt.revoke_versions(None, *digests, tools=tools, sign=sign, key=key), sign))
    except kilnfmt.UnknownDigest as error:
        print_error(error)
        return 1
    return 0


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
