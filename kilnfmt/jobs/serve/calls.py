"""Make the calls that clients ask for, a few at a time, and log each."""

import asyncio
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, NamedTuple

from kilnfmt.core.project import Choose, Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.serve.gate import Gate
from kilnfmt.run.calling import call
from kilnfmt.run.job import CallRefused
from kilnfmt.run.runner import Runner
from kilnfmt.run.support import Request
from kilnfmt.run.validation import Validator

_LOGGED_NAME_LENGTH = 100


class Answer(NamedTuple):
    text: str
    """For the client."""
    ending: str
    """For the log. A tool's own words often repeat its arguments, so it has none of them."""

    @property
    def is_error(self) -> bool:
        return self.ending != "returned"


class Calls:
    def __init__(
        self,
        gate: Gate,
        runner: Runner,
        options_of: Callable[[Project], Choose],
        jobs: int,
        log: Callable[[str], object],
    ) -> None:
        self._gate, self._runner, self._options_of, self._log = gate, runner, options_of, log
        self._pool, self._validator = ThreadPoolExecutor(jobs), Validator()

    async def answer(self, name: str, arguments: Mapping[str, Any]) -> Answer:
        """If this is cancelled, the tool is ended with all that it has started."""
        stop, start, ending = Event(), time.monotonic(), "cancelled"
        try:
            answer = await asyncio.wrap_future(self._pool.submit(self._call, name, dict(arguments), stop))
            ending = answer.ending
            return answer
        finally:
            stop.set()
            self._log(f"{name[:_LOGGED_NAME_LENGTH]} ({(time.monotonic() - start) * 1000:,.0f} ms): {ending}")

    def close(self) -> None:
        """After the event loop, whose end has cancelled every `answer`."""
        self._pool.shutdown(cancel_futures=True)
        self._validator.close()

    def _call(self, name: str, arguments: dict[str, Any], stop: Event) -> Answer:
        # Only now, as the call may have waited for its turn through a pull.
        catalogue = self._gate.for_call(name)
        if name not in catalogue.tools:
            reason = catalogue.withheld.get(name, "no approved tool has that name")
            advice = "The user can see what is approved with `kilnfmt status`."
            return Answer(f"`{name}` was not run: {reason}. {advice}", f"refused, as {reason}")
        item, offer = catalogue.tools[name]
        project = item.status.project
        try:
            runner, option = self._runner.at(project.location), self._options_of(project)
            request = Request(project, item.artifact, offer.name, arguments, runner, option=option)
            result = call(request._replace(is_trial=False, validator=self._validator), item.status, stop)
        except CallRefused as refusal:
            return Answer(refusal.message, "refused, as its host would not make this call")
        except KilnfmtError as error:
            return Answer(f"`{name}` could not be run. The server's log says why.", f"not run: {error}")
        for note in result.notes:
            self._log(f"{name}: {note}")
        text = (
            (result.output or "") if result.ok else "\n".join(filter(None, [result.message, result.output]))
        )
        return Answer(text, result.ending)
