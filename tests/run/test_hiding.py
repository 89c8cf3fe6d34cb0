"""Hiding secrets leaves a snapshot a test that passes, and that can fail."""

import gzip
import hashlib
import json
import sys

import pytest

from kilnfmt.run.matching import Matcher
from tests.support.commands import kilnfmt
from tests.support.programs import require
from tests.support.replying import replying
from tests.support.running import approve, tool_doing

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TOKENS = b'{"access_token": "a1b2c3d4e5f6", "refresh_token": "f6e5d4c3b2a1"}'


@pytest.fixture
def server(monkeypatch):
    with replying(monkeypatch) as server:
        yield server


def write(root, server, body, **fields):
    head = f"""
import base64, gzip, socket, urllib.request
def get(path, body=None):
    return urllib.request.urlopen({server.url!r} + path, body).read()
"""
    folder = tool_doing(root, head + body, **fields)
    approve(root)
    return folder / "one.snapshot.json"


def record(root, *flags):
    return kilnfmt(root, "snapshot", "main", "--name", "one", *flags)


@pytest.mark.slow
def test_a_tool_that_comes_to_return_another_secret_fails(tmp_path, server):
    server.replies["/"] = (TOKENS, {})
    path = write(tmp_path, server, "return json.loads(get('/'))['access_token']")
    assert record(tmp_path).status == 0 and "a1b2c3" not in path.read_text()
    assert kilnfmt(tmp_path, "test").status == 0
    for other in ("json.loads(get('/'))['refresh_token']", "get('/') and 'a9b8c7d6e5f4'"):
        write(tmp_path, server, f"return {other}")
        assert kilnfmt(tmp_path, "test").status == 1


@pytest.mark.slow
def test_secrets_that_the_tool_brings_along_replay_wherever_it_sends_them(tmp_path, server):
    server.replies["/b"] = (b"second", {})
    tool_doing(tmp_path, "return 'in'", "2", "login")
    body = """
one, two = "a1b2c3" + "d4e5f6", "f6 e5/" + "d4c3b2a1"
packed = gzip.compress(json.dumps({"data": base64.b64encode(f"api_key={one}".encode()).decode()}).encode())
replies = [get("/a?api_key=" + one), get("/b?api_key=" + urllib.parse.quote(two)), get("/c", packed)]
return [tools.login(password=two), str(replies), {"secret": one}, {"token": os.urandom(12).hex()}]"""
    path = write(tmp_path, server, body, calls=["2"])
    assert (result := record(tmp_path)).status == 0, result.output
    assert len(json.loads(path.read_text())["own"]) == 3 and "d4" not in path.read_text().split('"http"')[0]
    assert kilnfmt(tmp_path, "test").status == 0
    write(tmp_path, server, body.replace('"secret": one', '"secret": two'), calls=["2"])
    result = kilnfmt(tmp_path, "test")
    assert result.status == 1 and "d4c3b2a1" not in result.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return time.time_ns()", "it does not replay: the second time"),
        ("return json.loads(get('/'))['access_token'][::-1]", "with stand-ins for its secrets"),
        ("return len(get('/br'))", "in the encoding br"),
        ("return len(get('/7z'))", "7z data"),
    ],
)
def test_what_does_not_replay_or_cannot_be_read_is_not_written(tmp_path, server, body, said):
    server.replies["/"] = (TOKENS, {})
    server.replies["/br"] = (b"\x1b\x03\xff", {"Content-Encoding": "br"})
    server.replies["/7z"] = (b"7z\xbc\xaf\x27\x1c\x00", {})
    path = write(tmp_path, server, body)
    result = record(tmp_path)
    assert result.status == 1 and said in result.stderr and not path.exists()


@pytest.mark.slow
def test_a_reply_is_stored_decoded_and_without_its_hash(tmp_path, server):
    etag = hashlib.md5(TOKENS).hexdigest()
    headers = {"Content-Encoding": "GZIP, zstd", "ETag": f'"{etag}"'}
    server.replies["/"] = (zstd.compress(gzip.compress(TOKENS)), headers)
    path = write(tmp_path, server, "return bool(get('/'))")
    assert record(tmp_path).status == 0
    [request] = json.loads(path.read_text())["http"]
    assert json.loads(request["reply"]) == {"access_token": "HIDDEN_000002", "refresh_token": "HIDDEN_000003"}
    assert etag not in path.read_text() and "content-encoding" not in request["headers"]


@pytest.mark.slow
def test_neither_name_nor_text_depends_on_a_password(tmp_path, server):
    folder = write(tmp_path, server, "get('/?password=' + given['word'])\nreturn given").parent
    texts = set()
    for word in ("hunter2", "letmein"):
        arguments = json.dumps({"password": word[:3], "word": word})
        assert kilnfmt(tmp_path, "snapshot", "main", "--args", arguments).status == 0
        [path] = folder.glob("*.snapshot.json")
        texts.add(path.read_text())
    assert len(texts) == 1
    server.hits.clear()
    result = kilnfmt(tmp_path, "snapshot", "main", "--update")
    assert (result.status, server.hits) == (1, []) and "--args" in result.stderr


@pytest.mark.slow
def test_a_file_of_the_first_release_replays_with_all_that_it_hid_or_kept(tmp_path, server, monkeypatch):
    body = """
reply = json.loads(get("/?key=PROJ-" + "12345&token=" + os.environ["SHOP_TOKEN"]))
return [reply["access_token"], "PROJ-12345", {"password": "kept-in-1"}]"""
    path = write(tmp_path, server, body)
    request = {"method": "GET", "url": f"{server.url}/?key=HIDDEN&token=HIDDEN_SHOP_TOKEN", "status": 200}
    request |= {"reason": "OK", "headers": {}, "reply": '{"access_token": "HIDDEN"}'}
    result = '["HIDDEN", "HIDDEN", {"password": "kept-in-1"}]'
    fields = {"version": 2, "secrets": ["SHOP_TOKEN"], "arguments": {}, "calls": [], "http": [request]}
    path.write_text(json.dumps(fields | {"result": result}))
    assert (kilnfmt(tmp_path, "test", "--yes").status, server.hits) == (0, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        "socket.socket(type=socket.SOCK_DGRAM).sendmsg([b'a'], [], 0, ('127.0.0.1', PORT))",
        "socket.socket().connect_ex(('127.0.0.1', PORT))",
        "socket.gethostbyaddr('127.0.0.1')",
    ],
)
def test_a_raw_socket_fails_a_replay_outside_the_sandbox(tmp_path, server, monkeypatch, body):
    write(tmp_path, server, "return 1")
    assert record(tmp_path).status == 0
    write(tmp_path, server, f"PORT = {server.server_port}\ntry: {body}\nexcept Exception: pass\nreturn 1")
    result = kilnfmt(tmp_path, "test")
    assert result.status == 1 and "a connection to 127.0.0.1" in result.stdout


@pytest.mark.slow
def test_a_program_that_the_tool_starts_has_no_network_in_a_replay(tmp_path, server):
    require("bwrap")  # Where that works, so do namespaces.
    fetch = f"import urllib.request; urllib.request.urlopen({server.url!r})"
    write(tmp_path, server, f"import subprocess\nreturn subprocess.call([sys.executable, '-c', {fetch!r}])")
    result = record(tmp_path)
    assert (result.status, server.hits) == (1, ["/"]) and "does not replay" in result.stderr


@pytest.mark.slow
def test_a_tool_may_vet_a_recorded_host_with_no_lookup_made(tmp_path, server):
    body = """
import ipaddress
is_public = ipaddress.ip_address(socket.gethostbyname("shop.invalid")).is_global
return is_public and urllib.request.urlopen("http://shop.invalid/").read().decode()"""
    request = {"method": "GET", "url": "http://shop.invalid/", "status": 200, "headers": {}, "reply": "hi"}
    snapshot = {"version": 2, "arguments": {}, "calls": [], "http": [request], "result": "hi"}
    write(tmp_path, server, body).write_text(json.dumps(snapshot))
    assert kilnfmt(tmp_path, "test", "--yes").status == 0


@pytest.mark.parametrize(
    ("recorded", "present", "is_accepted"),
    [
        ('{"a": "HIDDEN_000001"}', '{"a": "two words"}', True),
        ('{"a": "HIDDEN_000001"}', '{"a": "a1b2c3", "b": "c"}', False),
        ('{"a": "HIDDEN_000001"}', '{"a": "HIDDEN_000003"}', False),
        ('{"a": "HIDDEN_000003"}', '{"a": "a1b2c3"}', False),
        ("?a=HIDDEN_000001", "?a=a1b2c3&b=c", False),
        ("HIDDEN_000001", "error: no token", False),
        ("HIDDEN_000001 HIDDEN_000002", "a1b2c3 a1b2c3", False),
        ("HIDDEN_000001 HIDDEN_000001", "a1b2c3 c3b2a1", False),
        ("HIDDEN_000001 HIDDEN_000001", "a1/b2c3 a1%2Fb2c3", True),
        ('{"status": "HIDDEN"}', '{"status": "VISIBLE"}', False),
        ('{"password": "HIDDEN"}', '{"password": "letmein"}', True),
    ],
)
def test_a_stand_in_takes_the_place_of_one_value(recorded, present, is_accepted):
    assert Matcher(["HIDDEN_000001", "HIDDEN_000002", "HIDDEN"]).accepts((recorded, present)) is is_accepted


@pytest.mark.slow
def test_a_word_of_the_tools_own_stays_though_an_unread_variable_has_it(tmp_path, server, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    write(tmp_path, server, "return 'postgres is up'")
    assert record(tmp_path).status == 0
    monkeypatch.delenv("POSTGRES_PASSWORD")
    assert kilnfmt(tmp_path, "test").status == 0
