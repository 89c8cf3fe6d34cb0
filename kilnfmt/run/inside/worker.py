"""Set the child up, run its program, and send the result."""

import binascii
import os
import sys
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from . import Failure
from .channel import Channel


def start(setup: dict[str, Any]) -> None:
    if "control" in setup:
        from . import forker, keeper  # noqa: F401  What is imported now is there in every copy.

        import_module("_" + setup["main"])
        setup = forker.fork_on_request(setup["control"])
    channel = Channel()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    if setup["sandboxed"]:
        os.environ.clear()
    os.environ.update(setup["variables"])
    for path, data in setup["files"].items():
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "wb") as file:
            file.write(binascii.a2b_base64(data))
    if sys.platform != "win32":
        from .keeper import fork_under_keeper

        fork_under_keeper(channel, setup["limits"])
    main = import_module("_" + setup["main"]).main
    worker = os.getpid()
    if setup["on_disk"]:
        from .on_disk import compare_on_use

        compare_on_use(setup["on_disk"])
    if setup["offline"] and not setup["sandboxed"]:
        from .offline import go_offline

        go_offline()
    try:
        with ExitStack() as stack:
            if setup["tape"]:
                from .http_recording import taped

                recorded = setup["tape"]["recorded"]
                if recorded and setup["offline"]:
                    recorded = []  # Its host would give it none of these replies.
                stack.enter_context(taped(recorded, channel.ask))
            channel.send(type="started")
            ending = {"type": "returned", "output": main(setup["payload"], channel.ask)}
    except Failure as failure:
        ending = {"type": "failed", **failure.fields}
    except Exception as error:
        import traceback

        ending = {"type": "failed", **Failure(str(error) or repr(error), traceback.format_exc()).fields}
    # A tool that forks returns twice.
    if os.getpid() == worker:
        channel.send(**ending)
