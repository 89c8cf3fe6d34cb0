"""Keep a tool off the network where no sandbox does. This binds Python code: it is no wall against C."""

import errno
import socket
import sys
from typing import Any

from . import STARTS_A_PROGRAM

_CAUSE = "the network is off in this tool's settings"
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")
_TRAFFIC = ("socket.bind", "socket.connect", "socket.sendmsg", "socket.sendto")


def go_offline() -> None:
    """The errors are those of a machine with no network, so a tool handles them as it would in its host."""
    sys.addaudithook(_refuse_network)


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
