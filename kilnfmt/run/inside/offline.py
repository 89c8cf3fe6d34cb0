"""Keep a tool off the network where no sandbox does."""

import errno
import os
import socket
import sys
from contextlib import suppress
from typing import Any

from . import STARTS_A_PROGRAM

_CAUSE = "the network is off in this tool's settings"
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")
_TRAFFIC = ("socket.bind", "socket.connect", "socket.sendmsg", "socket.sendto")
_NEW_USERS = 0x10000000
_NEW_NETWORK = 0x40000000


def go_offline() -> None:
    """The errors are those of a machine with no network, so a tool handles them as it would in its host."""
    leave_the_network()
    sys.addaudithook(_refuse_network)


def leave_the_network() -> None:
    """Give this process a network with nothing on it, which also binds C code and the programs it starts.

    Only Linux has the means, and a container may withhold them. The audit hook then stands alone.
    """
    if sys.platform != "linux":
        return
    try:
        import ctypes
    except ImportError:  # Python can be built without it.
        return
    unshare = ctypes.CDLL(None).unshare
    user = os.geteuid()
    group = os.getegid()
    # Root needs no namespace of users, and would lose its rights to files in one.
    if unshare(_NEW_NETWORK) != 0 and unshare(_NEW_USERS | _NEW_NETWORK) == 0:
        identity = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, line in identity.items():
            with suppress(OSError), open(f"/proc/self/{name}", "w") as file:
                file.write(line)


def _refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _LOOKUPS:
        raise socket.gaierror(socket.EAI_NONAME, _CAUSE)
    if event in STARTS_A_PROGRAM:
        raise PermissionError(errno.EPERM, f"{_CAUSE}, and another program could use it")
    if event in _TRAFFIC:
        # On Windows, asyncio's own pair of sockets is a connection.
        is_own = sys._getframe(1).f_code.co_name.endswith("socketpair")
        if not is_own and arguments[0].family in (socket.AF_INET, socket.AF_INET6):
            raise OSError(errno.ENETUNREACH, _CAUSE)
