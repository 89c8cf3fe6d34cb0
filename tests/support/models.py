"""An OpenAI-compatible server that answers from a script."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

COUNT = '''def run(text: str, least: int = 1) -> int:
    """Count the words of a text.

    Args:
        text: What to count in.
        least: The length of the shortest word that counts.
    """
    return sum(len(word) >= least for word in text.split())
'''
COUNT_TESTS = 'import tool\n\n\ndef test_counts() -> None:\n    assert tool.run(text="a b") == 2\n'


class Raw(NamedTuple):
    status: int
    body: str = '{"error": {"message": "No."}}'
    content_type: str = "application/json"
    location: str | None = None


SILENCE = object()


def answer(code=COUNT, tests=COUNT_TESTS, name="word_count"):
    blocks = "\n\n".join(f"```python\n{text}```" for text in (code, tests) if text)
    return f"Here it is.\n\n{f'Name: {name}' if name else ''}\n\n{blocks}\n"


def completion(text, finish_reason="stop", **fields):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": text, **fields},
    }
    return Raw(200, json.dumps({"id": "1", "object": "chat.completion", "model": "m", "choices": [choice]}))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits += 1
        self._send(Raw(200, "seen"))

    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.keys.append(self.headers["Authorization"])
        server.heard += str(self.headers)
        step = server.script.pop(0) if server.script[1:] else server.script[0]
        if step is SILENCE:
            server.closing.wait()
        else:
            self._send(completion(step) if isinstance(step, str) else step)

    def _send(self, raw):
        self.send_response(raw.status)
        self.send_header("Content-Type", raw.content_type)
        self.send_header("retry-after-ms", "1")
        if raw.location:
            self.send_header("Location", raw.location)
        self.end_headers()
        self.wfile.write(raw.body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def scripted_model():
    """Set its `script`: texts, `Raw` responses and SILENCE. The last step repeats."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests, server.keys, server.visits = [answer()], [], [], 0
        server.url, server.closing = f"http://127.0.0.1:{server.server_port}/v1", threading.Event()
        server.heard = ""
        server.flags = ["--model", "scripted", "--base-url", server.url]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
