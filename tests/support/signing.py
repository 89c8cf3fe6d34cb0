"""Real SSH keys, and the commands that use them."""

import subprocess

from tests.support.commands import kilnfmt
from tests.support.programs import require


def make_key(path, *options):
    """The private key's path. The public one is beside it."""
    command = [
        require("ssh-keygen"),
        "-q",
        "-t",
        "ed25519",
        "-N",
        "",
        "-C",
        "a comment",
        *options,
        "-f",
        path,
    ]
    subprocess.run(command, check=True)
    return path


def public(key):
    return key.with_name(f"{key.name}.pub")


def succeeds(root, *arguments):
    result = kilnfmt(root, *arguments)
    assert result.status == 0, result.output
    return result


def sign(root, key, *tools):
    return succeeds(root, "trust", *(tools or ["--all"]), "--yes", "--sign", "--key", key)


def accept(root, key):
    return succeeds(root, "signers", "add", key.name, public(key))


def item(root, id, *options, kind="code_tool"):
    """An item as `status` gives it."""
    artifacts = kilnfmt(root, "status", "--format", "json", *options).json["artifacts"]
    return next(artifact for artifact in artifacts if (artifact["kind"], artifact["id"]) == (kind, id))


def signed_files(root):
    return sorted(root.glob(".kilnfmt/*/*"))
