"""The child's end of its talk with kilnfmt: one JSON object a line, over what were stdin and stdout."""

import itertools
import json
import os
import threading
from queue import SimpleQueue
from typing import Any


class Channel:
    def __init__(self) -> None:
        """Take the two pipes, so that the tool reads nothing and all that it prints goes to stderr."""
        self.incoming = os.dup(0)
        self._outgoing = os.dup(1)
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, SimpleQueue[Any]] = {}

    def send(self, **message: Any) -> None:
        # The first line break ends whatever a process that was killed had half written.
        data = memoryview(f"\n{json.dumps(message)}\n".encode())
        with self._lock:
            while data:
                data = data[os.write(self._outgoing, data) :]

    def ask(self, question: Any) -> Any:
        answers: SimpleQueue[Any] = SimpleQueue()
        with self._lock:
            number = next(self._numbers)
            self._waiting[number] = answers
        if number == 0:
            threading.Thread(target=self._listen, daemon=True).start()
        self.send(type="question", number=number, question=question)
        return answers.get()

    def _listen(self) -> None:
        with open(self.incoming, "rb", closefd=False) as lines:
            for line in lines:
                number, answer = json.loads(line)
                self._waiting.pop(number).put(answer)
