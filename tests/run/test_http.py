"""A snapshot records HTTP, holds no secret, and replays with no server."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import pytest

from tests.support.commands import kilnfmt
from tests.support.projects import edit_json, write_files
from tests.support.running import approve, tool_doing

pytestmark = pytest.mark.slow

KEY = "k9/Zr+4q=Wv71xPm"


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        self.server.hits.append(self.path)
        fields = {"path": self.path, "number": len(self.server.hits), "é": self.headers.get("Authorization")}
        fields |= {"access_token": "issued-7f3a9c"} if "login" in self.path else {"length": len(body)}
        data = b"\x89\xff\x00" if "picture" in self.path else json.dumps(fields, ensure_ascii=False).encode()
        self.send_response(302 if "moved" in self.path else 404 if "absent" in self.path else 200)
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            self.send_header("Content-Encoding", "gzip")
            data = gzip.compress(data)
        self.send_header("Location", "/here")
        self.send_header("Set-Cookie", "session=cookie-5e1b77; Path=/")
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.hits, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def write(root, server, body):
    head = f"import httpx, urllib.request\nURL = {server.url!r}\n"
    folder = tool_doing(root, head + body, is_async=True)
    approve(root)
    return folder / "one.snapshot.json"


def record(root, server, body, *flags):
    path, result = write(root, server, body), kilnfmt(root, "snapshot", "main", "--name", "one", *flags)
    assert result.status == 0, result.output
    assert server.hits
    server.hits.clear()
    return path


CLIENTS = {
    "urllib": "return urllib.request.urlopen(URL + '/moved').read().decode()",
    "httpx": "return [httpx.post(URL, json={'a': n % 2}).json() for n in range(3)]",
    "async": "return (await httpx.AsyncClient().get(URL + '/absent')).status_code",
    "binary": "return httpx.get(URL + '/picture').content.hex()",
    "upload": "return httpx.post(URL, files={'a': b'\\xff'}).json()",
    "requests": "import requests\nreturn requests.post(URL + '/moved', data={'a': 'é'}).json()",
    "threads": "return await asyncio.gather(*(asyncio.to_thread(lambda n=n: httpx.get(f'{URL}/{n}').text)"
    " for n in range(4)))",
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_replay_reaches_no_server(tmp_path, server, client):
    if client == "requests" and find_spec(client) is None:
        pytest.skip("needs requests")
    record(tmp_path, server, CLIENTS[client])
    result = kilnfmt(tmp_path, "test")
    assert (result.status, server.hits) == (0, []), result.output


def test_it_replays_in_a_sandbox_and_in_a_python_that_lacks_vcrpy(tmp_path, server, mode, bare_environment):
    body = f"import urllib.request\nreturn urllib.request.urlopen({server.url!r}).read().decode()"
    tool_doing(tmp_path, body)
    approve(tmp_path)
    flags = [*mode, "--python", bare_environment]
    network = ["--network"] if mode else []
    assert "1 HTTP request" in kilnfmt(tmp_path, "snapshot", "main", *flags, *network).stdout
    assert (kilnfmt(tmp_path, "test", *flags).status, len(server.hits)) == (0, 1)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("httpx.get(URL + '/other')", "/other"),
        ("httpx.get(URL + '/a')", "a connection to 127.0.0.1"),
        ("httpx.post(URL + '/a', content='new')", "/a new"),
        ("import socket; socket.create_connection(('127.0.0.1', int(URL[17:])))", "a connection to"),
    ],
)
def test_a_request_that_was_not_recorded_fails_even_if_the_tool_hides_it(tmp_path, server, change, said):
    first = "httpx.get(URL + '/a')\n"
    record(tmp_path, server, f"{first}return 1")
    write(tmp_path, server, f"{first}try: {change}\nexcept Exception: pass\nreturn 1")
    result = kilnfmt(tmp_path, "test")
    assert (
        (result.status, server.hits) == (1, []) and said in result.stdout and "no reply to" in result.stdout
    )


def test_a_first_request_and_a_dropped_one_fail(tmp_path, server):
    record(tmp_path, server, "httpx.get(URL)\nreturn 1")
    write(tmp_path, server, "return 1")
    assert '+  "http": [],' in kilnfmt(tmp_path, "test").stdout
    assert kilnfmt(tmp_path, "snapshot", "main", "--update").status == 0
    write(tmp_path, server, "httpx.get(URL)\nreturn 1")
    assert (kilnfmt(tmp_path, "test").status, server.hits) == (1, [])


def test_a_snapshot_from_before_http_was_recorded_reaches_no_server(tmp_path, server):
    path = write(tmp_path, server, "return httpx.get(URL).status_code")
    path.write_text('{"version": 1, "arguments": {}, "calls": [], "result": "200"}')
    result = kilnfmt(tmp_path, "test", "--yes")
    assert (result.status, server.hits) == (1, []) and "--update" in result.stdout


def test_secrets_stay_out_of_the_file_and_are_not_needed_to_replay(tmp_path, server, monkeypatch):
    monkeypatch.setenv("WEATHER_API_KEY", KEY)
    monkeypatch.setenv("BASIC_PASSWORD", "only-encoded")
    monkeypatch.setenv("ACCOUNT", "plainly named")
    monkeypatch.setenv("HOOK_URL", f"{server.url}/hook/T0a1b2c3d4e5f6g7h8")
    body = """
key, client = os.environ["WEATHER_API_KEY"], httpx.Client(base_url=URL)
token = client.post("/login", json={"password": "typed-in-code"}, auth=("u", os.environ["BASIC_PASSWORD"]))
return [
    token.json(),
    client.get("/a", params={"q": key, "key": "London"}, headers={"Authorization": f"Bearer {key}"}).json(),
    client.get(f"/b/{token.json()['access_token']}", params={"for": os.environ["ACCOUNT"]}).json(),
    client.post(os.environ["HOOK_URL"]).json(),
]"""
    text = record(tmp_path, server, body, "--env", "ACCOUNT").read_text()
    leaks = ["Wv71xPm", "typed-in", "issued-7", "cookie-5", "plainly", "T0a1b2", "only-encoded", "dTpvbmx5"]
    assert [leak for leak in leaks if leak in text] == [] and "key=London" in text
    assert json.loads(text)["secrets"] == ["ACCOUNT", "BASIC_PASSWORD", "WEATHER_API_KEY"]
    monkeypatch.delenv("WEATHER_API_KEY")
    monkeypatch.setenv("BASIC_PASSWORD", "rotated since")
    result = kilnfmt(tmp_path, "test")
    assert result.status == 0, result.output


def test_a_snapshot_cannot_set_a_variable_that_is_no_secret(tmp_path):
    folder = tool_doing(tmp_path, "return os.environ.get('BASH_ENV', 'unset')")
    approve(tmp_path)
    assert kilnfmt(tmp_path, "snapshot", "main", "--name", "one").status == 0
    edit_json(folder / "one.snapshot.json", secrets=["BASH_ENV"])
    assert kilnfmt(tmp_path, "test").status == 0


def test_a_connection_that_is_not_http_is_not_recorded(tmp_path, server):
    path = write(tmp_path, server, "import socket\nsocket.create_connection(('127.0.0.1', int(URL[17:])))")
    assert "no HTTP response" in kilnfmt(tmp_path, "snapshot", "main", "--name", "one").stderr
    assert not path.exists()


def test_a_malformed_request_is_named(tmp_path):
    snapshot = {"version": 2, "arguments": {}, "calls": [], "http": [{"url": 1}], "result": ""}
    write_files(tool_doing(tmp_path, "return ''"), {"a.snapshot.json": json.dumps(snapshot)})
    approve(tmp_path)
    assert "request number 1 is malformed" in kilnfmt(tmp_path, "test").stdout
