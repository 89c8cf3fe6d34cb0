"""The shell text that git runs, put together from the pieces in `hooks/`."""

import re
import shlex
import sys
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import kilnfmt
from kilnfmt.jobs.hooks.managers import WATCHED

COMMIT_HOOK = "pre-commit"
MERGE_HOOK = "pre-merge-commit"
# The smallest set that sees every way in which git changes files. post-merge and post-rewrite miss many.
SYNC_HOOKS = ("post-index-change", "post-checkout", "post-applypatch")
MANAGED = (COMMIT_HOOK, MERGE_HOOK, *SYNC_HOOKS)
USUAL_HOOKS = (
    *("applypatch-msg", "pre-applypatch", "prepare-commit-msg", "commit-msg", "post-commit", "pre-rebase"),
    *("post-merge", "pre-push", "pre-receive", "update", "post-receive", "post-update", "pre-auto-gc"),
    *("post-rewrite", "sendemail-validate", "p4-changelist", "p4-prepare-changelist", "p4-post-changelist"),
    *("p4-pre-submit", *MANAGED),
)
# By merely existing, the first two change what git does, and the third slows every command.
RARE_HOOKS = ("push-to-checkout", "proc-receive", "reference-transaction")
ALL_HOOKS = (*USUAL_HOOKS, *RARE_HOOKS)

MEND = "mend.sh"
RUN_KEPT = "run-kept.sh"
RUN_CONFIGURED = "run-configured.sh"
CHECK = "commit-check.sh"
ALARM = "sync-alarm.sh"

_SHEBANG = b"#!/bin/sh\n"
_MARK = b"# Written by `kilnfmt install`; `kilnfmt uninstall` removes it. Checksum: "
_ENTRY_MODULES = {CHECK: "kilnfmt.cli", ALARM: "kilnfmt.cli.hook", MEND: "kilnfmt.cli.hook"}


def shipped_folder() -> Path:
    """`hooks/`, which is inside the package in a wheel and beside it in a checkout."""
    package = Path(kilnfmt.__file__).parent
    return package / "hooks" if (package / "hooks").is_dir() else package.parent / "hooks"


def shipped(name: str) -> str:
    return (shipped_folder() / name).read_text(encoding="utf-8")


def hook_script(hook: str, pieces: Sequence[str], to_common: str, opening: bytes = b"") -> bytes:
    """`to_common` leads from the hook's folder to `.git`. `opening` is another program's part of the file."""
    lines = ["status=$?\n", "has_begun=\n", f"python={_interpreter()}\n"]
    values = {"HOOK": hook, "MANAGED": " | ".join(MANAGED), "COMMON": to_common, "WATCHED": " ".join(WATCHED)}
    for piece in pieces:
        # 127 is what the shell gives when the interpreter itself has gone.
        start = (
            f"try: from {_ENTRY_MODULES.get(piece)} import main\nexcept ImportError: raise SystemExit(127)"
        )
        text = shipped(piece).replace("@KILNFMT@", f""""$python" -E -P -c '{start}\nmain()'""")
        lines.append("\n" + re.sub("@([A-Z]+)@", lambda name: values[name[1]], text))
    body = "".join([*lines, '\nexit "$status"\n']).encode("utf-8", "surrogateescape")
    return opening + _SHEBANG + _MARK + _checksum(opening + body) + b"\n" + body


def is_ours(script: bytes) -> bool:
    return _MARK in script


def is_edited(script: bytes) -> bool:
    opening, _, rest = script.partition(_SHEBANG + _MARK)
    checksum, _, body = rest.partition(b"\n")
    return checksum != _checksum(opening + body)


def merge_command() -> str:
    """The merge driver. Without kilnfmt it merges as text, as git would have."""
    python = f"{_interpreter().replace('%', '%%')} -E -P"
    return (
        f"if {python} -c 'import kilnfmt' 2>/dev/null; "
        f"then {python} -m kilnfmt merge-driver %O %A %B --marker-size %L --path %P; "
        "else git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B; fi"
    )


def _interpreter() -> str:
    # Absolute, for clients that start git with a bare PATH, and not resolved, which would leave a venv.
    return shlex.quote(Path(sys.executable).as_posix())


def _checksum(body: bytes) -> bytes:
    return sha256(body).hexdigest()[:16].encode()
