"""The command line that starts a child's interpreter: plainly, or inside a sandbox.

On Linux the sandbox is bubblewrap: new namespaces, with an interpreter mounted read-only and little else.
On macOS and Windows it is a container that is used once.
"""

from __future__ import annotations

import glob
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from kilnfmt.errors import KilnfmtError
from kilnfmt.limits import LINK_HOPS
from kilnfmt.run import limits
from kilnfmt.trees.base import is_within
from kilnfmt.trees.programs import find_program

_SCRATCH = "/tmp/scratch"
# -E and -P keep the environment and the current folder from adding code. The rest arrives on stdin.
_PYTHON_ARGUMENTS = (
    *("-E", "-P", "-u", "-c"),
    "import json, sys; setup = json.loads(sys.stdin.buffer.readline()); exec(setup['boot']); boot(setup)",
)

_ENGINES = ("docker", "podman")
_PYTHON_HINT = "choose a Python 3.11 or later, with --python or `kilnfmt python PATH`"

_INSTALL_HINT = (
    "install bubblewrap (`apt install bubblewrap`, `dnf install bubblewrap`, or from conda-forge), "
    "or set KILNFMT_SANDBOX to docker or podman"
)
_REPAIR_HINT = (
    "bubblewrap needs user namespaces, which containers and some AppArmor profiles forbid; "
    "allow them, or set KILNFMT_SANDBOX to docker or podman. --python must be an interpreter, not a shim"
)
_SYSTEM_PATHS = (
    *("/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/local/lib", "/usr/share"),
    *("/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", "/etc/localtime", "/etc/os-release"),
    *("/etc/mime.types", "/etc/protocols", "/etc/services", "/etc/fonts"),
)
_CERTIFICATES = ("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust")
_NETWORK_PATHS = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf")
# These stand in for the machine's lists of users and hosts.
_OWN_ETC = os.path.join(os.path.dirname(__file__), "etc")
# A prefix can be a home or a project, so only these parts of it are shown.
_PREFIX_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg")
_NOBODY = "65534"

_IMAGE = "python:3.13-slim"
_LENT_FOLDER = "/opt/lent"
_ANSWER_SECONDS = 10
# Docker's client and Podman hand the user's proxy settings, login and all, to a container that sets none.
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY")


class Sandbox(NamedTuple):
    """What sandboxed code is allowed."""

    network: bool = False
    memory_mib: int = limits.SANDBOX_MEMORY_MIB
    shared: Sequence[str] = ()
    """Host paths that can be read inside."""

    @property
    def limits(self) -> dict[str, int]:
        return {
            "memory": self.memory_mib << 20,
            "processes": limits.SANDBOX_PROCESSES,
            "scratch": limits.SANDBOX_SCRATCH_BYTES,
        }


class Launch(NamedTuple):
    command: Sequence[str]
    hint: str
    """What to try if the interpreter does not come up."""
    lent: Mapping[str, str]
    """For each module that is lent, the folder in which the child finds it."""
    limits: Mapping[str, int] = {}
    environment: Mapping[str, str] | None = None
    stop: Sequence[str] = ()
    """A command that ends the child, where a signal would reach only an engine's client."""


def launch(pythons: Sequence[str], lent: Mapping[str, str], sandbox: Sandbox | None) -> Launch:
    """Start the first of `pythons`; a sandbox shows the others too. `lent` has each module's path."""
    if sandbox is None:
        folders = {name: os.path.dirname(path) for name, path in lent.items()}
        return Launch([pythons[0], *_PYTHON_ARGUMENTS], _PYTHON_HINT, folders)
    engines = _container_engines()
    if engines:
        return _in_container(engines, lent, sandbox)
    return _in_bubblewrap(pythons, lent, sandbox)


def needs_download() -> bool:
    """Whether a sandbox would first have to pull its image."""
    engines = _container_engines()
    return bool(engines) and not _has_image(engines)


def _container_engines() -> Sequence[str]:
    """Those to try, in order. There are none where the sandbox is bubblewrap."""
    chosen = os.environ.get("KILNFMT_SANDBOX")
    if not chosen:
        return () if sys.platform == "linux" else _ENGINES
    if chosen == "bubblewrap":
        return ()
    if chosen not in _ENGINES:
        raise KilnfmtError(f"KILNFMT_SANDBOX is `{chosen}`", "set it to bubblewrap, docker or podman")
    return (chosen,)


def _in_bubblewrap(pythons: Sequence[str], lent: Mapping[str, str], sandbox: Sandbox) -> Launch:
    program = find_program("bwrap")
    if program is None:
        raise KilnfmtError("no sandbox can start: bubblewrap's `bwrap` is not on PATH", _INSTALL_HINT)
    for path in sandbox.shared:
        if is_within(_SCRATCH, path.rstrip("/")):
            raise KilnfmtError(f"{path} would hide the sandbox's own /tmp", "share a folder further down")
    shown = [*lent.values(), *sandbox.shared, *_CERTIFICATES]
    if sandbox.network:
        shown += _NETWORK_PATHS
    command = [program, *_isolation(sandbox, _bubblewrap_flags(program)), *_mounts(pythons, shown)]
    command += ["--remount-ro", "/dev", "--remount-ro", "/", "--", pythons[0], *_PYTHON_ARGUMENTS]
    bounds = sandbox.limits
    # Before Linux 5.14, the kernel's limit would count the user's processes outside the sandbox too.
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 14):
        bounds["own_processes"] = bounds["processes"]
    folders = {name: os.path.dirname(path) for name, path in lent.items()}
    return Launch(command, _REPAIR_HINT, folders, bounds, environment={})


def _isolation(sandbox: Sandbox, supported: Sequence[str]) -> list[str]:
    """bubblewrap's arguments for the namespaces, and for the folders that are the sandbox's own."""
    arguments = ["--unshare-all", "--unshare-user", "--uid", _NOBODY, "--gid", _NOBODY]
    arguments += ["--cap-drop", "ALL", "--hostname", "sandbox", "--die-with-parent", "--new-session"]
    # As the first process, the keeper cannot be killed from inside, and all else dies with it.
    arguments.append("--as-pid-1")
    if "--disable-userns" in supported:
        arguments.append("--disable-userns")
    if sandbox.network:
        arguments.append("--share-net")
    arguments += ["--proc", "/proc", "--dev", "/dev"]
    for folder in ("/dev/shm", "/tmp"):
        if "--size" in supported:
            arguments += ["--size", str(sandbox.limits["scratch"])]
        arguments += ["--tmpfs", folder]
    for name in ("passwd", "group", "hosts"):
        arguments += ["--ro-bind", os.path.join(_OWN_ETC, name), f"/etc/{name}"]
    return [*arguments, "--dir", _SCRATCH, "--chdir", _SCRATCH]


@cache
def _bubblewrap_flags(program: str) -> list[str]:
    """Older releases lack some options."""
    try:
        done = subprocess.run([program, "--help"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise KilnfmtError(f"no sandbox can start: {program} does not run ({error})", _INSTALL_HINT) from None
    return done.stdout.decode(errors="replace").split()


def _mounts(pythons: Sequence[str], others: Sequence[str]) -> Iterator[str]:
    parts = {*_SYSTEM_PATHS, *_interpreter_paths(pythons)}
    shown: list[str] = []
    for path in sorted({*parts, *others}):
        if os.path.exists(path) and not any(is_within(path, other) for other in shown):
            shown.append(path)
            # An environment's links stay links, so that they cannot bring their targets in.
            if path in parts and os.path.islink(path):
                yield from ("--symlink", os.readlink(path), path)
            else:
                yield from ("--ro-bind", path, path)


def _interpreter_paths(pythons: Sequence[str]) -> Iterator[str]:
    for python in pythons:
        for link in _link_chain(python):
            yield link
            for prefix in _prefixes(link):
                yield from (os.path.join(prefix, part) for part in _PREFIX_PARTS)


def _link_chain(python: str) -> list[str]:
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


def _in_container(engines: Sequence[str], lent: Mapping[str, str], sandbox: Sandbox) -> Launch:
    engine = _find_engine(engines)
    name = f"kilnfmt-{os.urandom(8).hex()}"
    bounds = sandbox.limits
    command = [engine, "run", "--rm", "--interactive", f"--name={name}", "--log-driver=none", "--read-only"]
    command += ["--user=65534:65534", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
    if not sandbox.network:
        command.append("--network=none")
    command += [f"--memory={bounds['memory']}", f"--memory-swap={bounds['memory']}"]
    command += [f"--pids-limit={bounds['processes']}", f"--tmpfs=/tmp:size={bounds['scratch']},mode=1777"]
    for proxy in _PROXIES:
        command += [f"--env={proxy}=", f"--env={proxy.lower()}="]
    mounts = {path: f"{_LENT_FOLDER}/{os.path.basename(path)}" for path in lent.values()}
    mounts |= {path: os.path.splitdrive(path)[1].replace(os.sep, "/") for path in sandbox.shared}
    command += [f"--volume={source}:{target}:ro" for source, target in mounts.items()]
    command += ["--workdir=/tmp", "--entrypoint=python3", _image(), *_PYTHON_ARGUMENTS]
    hint = (
        f"start {os.path.basename(engine)}'s engine; KILNFMT_SANDBOX_IMAGE names an image with Python 3.11+"
    )
    # The engine holds every limit. This one is repeated so that Python can raise MemoryError first.
    inside = {"memory": bounds["memory"]}
    return Launch(
        command, hint, dict.fromkeys(lent, _LENT_FOLDER), inside, stop=[engine, "rm", "--force", name]
    )


def _has_image(engines: Sequence[str]) -> bool:
    """Whether the engine is running, and already holds the sandbox's image."""
    command = [_find_engine(engines), "image", "inspect", _image()]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0


def _find_engine(engines: Sequence[str]) -> str:
    for name in engines:
        if engine := find_program(name):
            return engine
    message = f"no sandbox can start: {' or '.join(engines)} must be on PATH"
    raise KilnfmtError(message, "install Docker or Podman, and start it")


def _image() -> str:
    return os.environ.get("KILNFMT_SANDBOX_IMAGE") or _IMAGE
