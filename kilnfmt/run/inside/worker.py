"""Set the child up, run its program, and send the result."""

import binascii
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from . import Ask, Failure
from .channel import Channel


def start(setup: dict[str, Any]) -> None:
    if "control" in setup:
        from . import forker, keeper  # noqa: F401  What is imported now is there in every copy.

        import_module("_" + setup["main"])
        setup = forker.fork_on_request(setup["control"])
    channel = Channel()
    _set_up_process(setup)
    if sys.platform != "win32":
        from .keeper import fork_under_keeper

        fork_under_keeper(channel, setup["limits"])
    main = import_module("_" + setup["main"]).main
    worker = os.getpid()
    _install_guards(setup)
    ending = _run(main, setup, channel)
    # A tool that forks returns twice.
    if os.getpid() == worker:
        channel.send(**ending)


def _set_up_process(setup: dict[str, Any]) -> None:
    """Its streams, its environment, and the files of its folder."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    if setup["sandboxed"]:
        os.environ.clear()
        os.environ.update(HOME="/tmp", USER="nobody", LANG="C.UTF-8")
        os.environ["PATH"] = f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"
    os.environ.update(setup["variables"])
    for path, data in setup["files"].items():
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "wb") as file:
            file.write(binascii.a2b_base64(data))


def _install_guards(setup: dict[str, Any]) -> None:
    if setup["on_disk"]:
        from .on_disk import compare_on_use

        compare_on_use(setup["on_disk"])
    if setup["offline"] and not setup["sandboxed"]:
        from .offline import go_offline

        go_offline()


def _run(main: Callable[[Any, Ask], str], setup: dict[str, Any], channel: Channel) -> dict[str, Any]:
    """Gives the message that says how the program ended."""
    try:
        with ExitStack() as stack:
            if setup["tape"]:
                from .http_recording import taped

                recorded = setup["tape"]["recorded"]
                if recorded and setup["offline"]:
                    recorded = []  # Its host would give it none of these replies.
                stack.enter_context(taped(recorded, channel.ask))
            channel.send(type="started")
            return {"type": "returned", "output": main(setup["payload"], channel.ask)}
    except Failure as failure:
        return {"type": "failed", **failure.fields}
    except Exception as error:
        import traceback

        return {"type": "failed", **Failure(str(error) or repr(error), traceback.format_exc()).fields}
