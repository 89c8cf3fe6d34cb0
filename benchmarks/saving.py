"""How long `kilnfmt dev` takes from a save to its findings."""

import signal
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

_SAVES = 11


def seconds_to_findings(programs: Path, folder: Path, save: Callable[[], object]) -> float:
    """The median, for the tool in `folder`. Between saves there is a pause, as when someone types."""
    command = [programs / "kilnfmt", "dev", folder]
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as dev:

        def wait_for(words: str) -> None:
            if not any(words in line for line in dev.stdout):
                raise SystemExit(f"`kilnfmt dev` ended in {folder} without saying {words!r}")

        times = []
        for _ in range(_SAVES):
            wait_for("Watching for saves")
            time.sleep(2)
            start = time.perf_counter()
            save()
            wait_for("has changed")  # It is printed together with the findings.
            times.append(time.perf_counter() - start)
        wait_for("Watching for saves")
        dev.send_signal(signal.SIGINT)
    return statistics.median(times)
