"""Plant made-up secrets wherever users keep them, and search all that is written or reported."""

import base64
import gzip
import html
import json
import random
import string
import sys
import zlib
from urllib.parse import unquote

import pytest

from tests.support import listing_server
from tests.support.commands import commit_all, kilnfmt
from tests.support.other_hosts import write_kerf
from tests.support.projects import files_of, schema, write_files, write_json, write_project, write_server
from tests.support.replying import replying
from tests.support.running import approve, tool_doing

pytestmark = pytest.mark.slow

NAMES = ("password", "api_key", "access_token", "clientSecret", "refresh_token", "secret_key")
FETCH = """
import base64, urllib.request
PASSWORD = "{in_code}"
def get(path, headers={{}}):
    return urllib.request.urlopen(urllib.request.Request("{url}" + path, headers=headers)).read()
key = os.environ["SHOP_API_KEY"]
if given.get("shell"):
    os.system(given["shell"] + " --token {on_a_flow}")
return [
    given,
    tools.login(password=PASSWORD),
    base64.b64encode(b"user:" + key.encode()).decode(),
    os.environ["DATABASE_URL"],
    open(".env").read().split("=")[-1],
    [get(path + "?q=" + key, {{"X-Api-Key": key}}).decode("latin-1") for path in ("/json", "/form")],
    len(get("/file") + get("/packed")) > 0,
]
"""
TESTS = """
import os
import pytest


@pytest.mark.parametrize("key", [os.environ["SHOP_API_KEY"]])
def test_leaks(key):
    print(os.environ["DATABASE_URL"])
    assert "a" * 20 + key == key + "b" * 20
"""


class Planted(dict):
    """Makes a new secret for each place."""

    def __init__(self, seed):
        self.chance = random.Random(seed)

    def __missing__(self, place):
        pairs = (
            self.chance.choice(string.ascii_letters) + self.chance.choice(string.digits) for _ in range(10)
        )
        self[place] = "".join(pairs)
        return self[place]

    def named(self, place):
        return {self.chance.choice(NAMES): self[place]}

    def found_in(self, text):
        """Any eight characters of one count, in any of the usual spellings."""
        readable = unquote(html.unescape(text))
        for word in readable.replace('"', " ").replace("\\", " ").split():
            for start in range(4):
                digits = "".join(c for c in word[start:] if c.isalnum() or c in "+/")
                if digits.isascii():
                    data = base64.b64decode(digits[: len(digits) // 4 * 4])
                    readable += (
                        zlib.decompressobj(31).decompress(data) if data[:3] == b"\x1f\x8b\x08" else data
                    ).decode("latin-1")
        return [place for place, s in self.items() if any(s[at : at + 8] in readable for at in range(13))]


def plant_replies(server, planted):
    inner = base64.b64encode(json.dumps(planted.named("base64 in a reply")).encode()).decode()
    key = f"-----BEGIN PRIVATE KEY-----\n{planted['private key'] * 3}\n-----END PRIVATE KEY-----\n"
    reply = {
        "user": planted.named("reply"),
        "text": json.dumps(planted.named("JSON in JSON")),
        "a": inner,
        "b": key,
    }
    server.replies["/json"] = (json.dumps(reply).encode(), {"Set-Cookie": f"id={planted['cookie']}; Path=/"})
    location = {"Location": f"/next?token={planted['header']}"}
    server.replies["/form"] = (f"access_token={planted['form']}%3D&a=b".encode(), location)
    packed = gzip.compress(json.dumps(planted.named("compressed reply")).encode())
    server.replies["/packed"] = (packed, {"Content-Encoding": "gzip"})


def plant_project(root, planted, server):
    write_files(root, {".gitignore": ".env\n*.local\n"})
    write_project(root)
    commit_all(root)
    write_files(root, {".env": f"SHOP_LOGIN={planted['.env']}"})
    tool_doing(root, f"return {planted.named('nested reply')}", "2", "login")
    code = FETCH.format(url=server.url, in_code=planted["code"], on_a_flow=planted["flow"])
    files = {
        "test_tool.py": TESTS,
        ".env": f"A={planted['.env of a tool']}",
        "a.local": planted["ignored file"],
    }
    write_files(tool_doing(root, code, calls=["2"]), files)
    plan = root.parent / "plan.json"
    tool = {"name": "count", "inputSchema": schema(api_key={"default": planted["default in a listing"]})}
    write_json(plan, {"pages": [[tool]], "instructions": "Your key is $SECRET."})
    write_server(
        root,
        "9",
        "Depot",
        command=sys.executable,
        args=[listing_server.__file__, str(plan)],
        env_vars={"LOGIN": planted["declared"]},
        secret_env_var_keys=["TOKEN", "LOGIN"],
    )
    write_server(root, "8", "Flags", command="depot", args=["--api-key", planted["flag"]])
    address = f"https://a:{planted['address']}@depot.invalid/mcp"
    headers = {"Authorization": f"Bearer {planted['server header']}"}
    write_server(root, "7", "Far", "remote_mcp", server_url=address, headers=headers)


@pytest.mark.parametrize("seed", range(2))
def test_no_planted_secret_is_in_anything_that_is_written_or_reported(tmp_path, monkeypatch, seed):
    planted, root, kerf, dest = Planted(seed), tmp_path / "shop", tmp_path / "kerf", tmp_path / "dest"
    monkeypatch.setenv("SHOP_API_KEY", planted["variable"])
    monkeypatch.setenv("TOKEN", planted["variable of a server"])
    monkeypatch.setenv(
        "DATABASE_URL", f"postgres://shop:{planted['variable with an address']}@db.invalid/shop"
    )
    produced = {}

    def run(cwd, *arguments, status=(0, 1)):
        result = kilnfmt(cwd, *arguments)
        assert result.status in status, result.output
        produced[f"{cwd.name}: {' '.join(map(str, arguments[:5]))}"] = result.output

    with replying(monkeypatch) as server:
        plant_replies(server, planted)
        server.replies["/file"] = (gzip.compress(f"PASSWORD={planted['download']}".encode()), {})
        plant_project(root, planted, server)
        write_kerf(kerf)
        write_files(kerf, {".gitignore": ".env\n"})
        commit_all(kerf)
        write_files(kerf, {"tools/.env": f"PLAIN={planted['.env of Kerf']}\n"})
        write_json(
            kerf / "mcp.json", {"mcpServers": {"a": {"command": "a", "env": planted.named("mcp.json")}}}
        )

        for project in (root, kerf):
            for format in ("text", "json", "markdown", "html"):
                run(project, "review", "--format", format, "--base", "HEAD")
            run(project, "review", "--format", "html", ".")
            for format in ("text", "json", "sarif", "github"):
                run(project, "check", "--format", format)
            for arguments in (
                ["status"],
                ["status", "--format", "json"],
                ["list"],
                ["graph"],
                ["show", "main"],
            ):
                run(project, *arguments, status=(0, 1, 2))

        before = files_of(root)
        approve(root)
        run(root, "snapshot", "main", "--args", json.dumps(planted.named("argument")), status=[0])
        run(root, "pin", "Depot", status=[0])
        run(root, "test", "-k", "snapshot", status=[0])
        run(root, "test", "--junit", "junit.xml", status=[1])
    written = {name: data for name, data in files_of(root).items() if name not in before}
    assert len(written) == 3

    write_project(dest)
    run(tmp_path, "migrate", root, dest, "--yes", "--format", "json")
    copies = files_of(dest)
    # The code and the entries themselves are what the user asked to have copied.
    written |= {name: data for name, data in copies.items() if not str(name).endswith(("tool.py", ".kiln"))}
    assert any(str(name).endswith("kilnfmt-sources.json") for name in written)
    produced |= {str(name): data.decode() for name, data in written.items()}
    assert {name: found for name, text in produced.items() if (found := planted.found_in(text))} == {}
    assert len(planted.found_in("".join(data.decode() for data in before.values()))) >= 10
