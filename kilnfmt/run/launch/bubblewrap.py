"""The sandbox on Linux: new namespaces, with an interpreter mounted read-only and little else."""

from __future__ import annotations

import glob
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from kilnfmt.errors import KilnfmtError
from kilnfmt.limits import LINK_HOPS
from kilnfmt.run.launch.command import PYTHON_ARGUMENTS, SCRATCH, Launch, Sandbox
from kilnfmt.trees.base import is_within
from kilnfmt.trees.programs import find_program

_INSTALL = (
    "install bubblewrap (`apt install bubblewrap`, `dnf install bubblewrap`, or from conda-forge), "
    "or set KILNFMT_SANDBOX to docker or podman"
)
_REPAIR = (
    "bubblewrap needs user namespaces, which containers and some AppArmor profiles forbid; "
    "allow them, or set KILNFMT_SANDBOX to docker or podman. --python must be an interpreter, not a shim"
)
_SYSTEM = (
    *("/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/share/zoneinfo"),
    *("/bin", "/lib", "/lib64", "/etc/ld.so.cache"),
)
_FOR_NETWORK = (
    *("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/ssl/certs", "/etc/ssl/cert.pem"),
    *("/etc/pki/tls/certs", "/etc/pki/ca-trust", "/usr/share/ca-certificates"),
)
# A prefix can be a home or a project, so only these parts of it are shown.
_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg")
_NOBODY = "65534"


def in_bubblewrap(pythons: Sequence[str], lent: Mapping[str, str], sandbox: Sandbox) -> Launch:
    program = find_program("bwrap")
    if program is None:
        raise KilnfmtError("no sandbox can start: bubblewrap's `bwrap` is not on PATH", _INSTALL)
    for path in sandbox.shared:
        if is_within(SCRATCH, path.rstrip("/")):
            raise KilnfmtError(f"{path} would hide the sandbox's own /tmp", "share a folder further down")
    limits, flags = sandbox.limits, _flags(program)
    size = ["--size", str(limits["scratch"])] if "--size" in flags else []
    command = [
        *(program, "--unshare-all", "--unshare-user", "--uid", _NOBODY, "--gid", _NOBODY),
        *("--cap-drop", "ALL", "--hostname", "sandbox", "--die-with-parent", "--new-session"),
        # As the first process, the keeper cannot be killed from inside, and all else dies with it.
        "--as-pid-1",
        *(["--disable-userns"] if "--disable-userns" in flags else []),
        *(["--share-net"] if sandbox.network else []),
        *("--proc", "/proc", "--dev", "/dev", *size, "--tmpfs", "/dev/shm"),
        *(*size, "--tmpfs", "/tmp", "--dir", SCRATCH, "--chdir", SCRATCH),
        *_mounts(pythons, [*lent.values(), *sandbox.shared, *(_FOR_NETWORK if sandbox.network else ())]),
        *("--remount-ro", "/dev", "--remount-ro", "/", "--", pythons[0], *PYTHON_ARGUMENTS),
    ]
    # Before Linux 5.14, the kernel's limit would count the user's processes outside the sandbox too.
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 14):
        limits["own_processes"] = limits["processes"]
    return Launch(command, _REPAIR, {name: os.path.dirname(path) for name, path in lent.items()}, limits, {})


@cache
def _flags(program: str) -> list[str]:
    """Older releases lack some options."""
    try:
        done = subprocess.run([program, "--help"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise KilnfmtError(f"no sandbox can start: {program} does not run ({error})", _INSTALL) from None
    return done.stdout.decode(errors="replace").split()


def _mounts(pythons: Sequence[str], others: Sequence[str]) -> Iterator[str]:
    hops = [hop for python in pythons for hop in _hops(python)]
    prefixes = [prefix for hop in hops for prefix in _prefixes(hop)]
    parts = {*_SYSTEM, *(os.path.join(prefix, part) for prefix in prefixes for part in _PARTS), *hops}
    shown: list[str] = []
    for path in sorted({*parts, *others}):
        if os.path.exists(path) and not any(is_within(path, other) for other in shown):
            shown.append(path)
            # An environment's links stay links, so that they cannot bring their targets in.
            if path in parts and os.path.islink(path):
                yield from ("--symlink", os.readlink(path), path)
            else:
                yield from ("--ro-bind", path, path)


def _hops(python: str) -> list[str]:
    hops = [python]
    while os.path.islink(hops[-1]) and len(hops) < LINK_HOPS:
        hops.append(os.path.normpath(os.path.join(os.path.dirname(hops[-1]), os.readlink(hops[-1]))))
    return [*hops, os.path.realpath(python)]


def _prefixes(python: str) -> list[str]:
    """The environment and installation that hold an interpreter. To ask it would run it, unconfined."""
    prefix = os.path.dirname(os.path.dirname(python))
    try:
        with open(os.path.join(prefix, "pyvenv.cfg"), encoding="utf-8", errors="replace") as file:
            homes = re.findall(r"^home *= *(/.*?) *$", file.read(), re.MULTILINE)
    except OSError:
        return [prefix] if _holds_standard_library(prefix) else []
    return [prefix, *filter(_holds_standard_library, map(os.path.dirname, homes))]


def _holds_standard_library(prefix: str) -> bool:
    return bool(glob.glob("lib*/python3*/os.py", root_dir=prefix))
