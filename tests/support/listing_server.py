"""An MCP server written by hand, which can misbehave as the SDK's cannot. It takes the path of a JSON plan.

With --http after that, it serves HTTP on loopback instead of stdio, and prints its port.
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


def reply_to(request, secret):
    plan = json.loads(Path(sys.argv[1]).read_text().replace("$SECRET", secret))
    fault, parameters = plan.get("fault"), request.get("params") or {}
    if fault == "banner":
        print("warming up... ", end="")
    if fault == "pings":
        print(json.dumps({"jsonrpc": "2.0", "id": "p", "method": "ping"}), flush=True)
        while json.loads(input()) != {"jsonrpc": "2.0", "id": "p", "result": {}}:
            pass
    if given := plan.get("results", {}).get(f"{request['method']} {parameters.get('cursor')}"):
        return given
    if request["method"] == "initialize":
        return {
            "protocolVersion": parameters["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "listing", "version": str(os.getpid())},
            "instructions": plan.get("instructions"),
        }
    if request["method"] == "tools/call":
        Path(f"{sys.argv[1]}.called").touch()
        return {"content": [{"type": "text", "text": json.dumps(parameters["arguments"])}]}
    if fault == "dies":
        sys.exit(f"cannot log in with {secret}")
    if fault == "hangs":
        sys.stdin.read()
    if fault == "noise":
        print("Listening...\n{}")
    page = int(parameters.get("cursor") or 0)
    cursor = {"repeats": 0, "endless": page + 1}.get(fault, page + 1 if plan["pages"][page + 1 :] else None)
    tools = plan["pages"][page % len(plan["pages"])]
    return {"tools": tools} | ({} if cursor is None else {"nextCursor": str(cursor)})


def answer(request, secret):
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": reply_to(request, secret)})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        body = answer(request, token).encode() if "id" in request else b""
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__" and "--http" in sys.argv:
    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
elif __name__ == "__main__":
    Path(f"{sys.argv[1]}.started").touch()
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            print(answer(message, os.environ.get("TOKEN", "")), flush=True)
