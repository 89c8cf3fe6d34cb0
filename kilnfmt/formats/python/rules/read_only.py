"""A tool that says it only reads, and writes.

A review tells that a tool uses a host or a database, but not whether it changes anything there. So this
looks at the calls themselves.
"""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.python.calls import calls_near
from kilnfmt.formats.python.frameworks import KIND
from kilnfmt.formats.python.registrations import Tool, last_name
from kilnfmt.formats.python.rules.context import at, tool_in
from kilnfmt.formats.python.rules.examples import example_server, example_tool
from kilnfmt.languages.library import QUERY_METHODS, regex_for, row_finder
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.library.table import PYTHON_ROWS
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.references import outside_maker
from kilnfmt.trees.base import basename

# What lies further off is mostly the server's own bookkeeping, or a client's one way to send anything.
_STEPS = 3
_STEPS_TO_A_POST = 1
_POSTS = "sends a POST request"
_HINT_NAMES = ("readOnlyHint", "read_only_hint")
_row_of = row_finder(row for row in PYTHON_ROWS if row.effect)
_FILE_EFFECTS = {"writes": "writes a file", "copies": "writes a file", "deletes": "deletes a file"}
_WRITING_MODE = re.compile(r"[bt]?(?:[wax]|r[bt]?\+)[bt+]*")
_PATH_METHODS = {"write_text": "writes", "write_bytes": "writes", "unlink": "deletes", "rmdir": "deletes"}
# Tools that only read make their own folders and logs all the same.
_HOUSEKEEPING = re.compile(r"mkdir|makedirs|chmod|logging\.")
_OWN_FILES = re.compile(r"te?mp(?![a-z])|tempfile|cache|token|credential|(?<![a-z])lock", re.I)
_HTTP_CLIENTS = ("requests", "httpx", "aiohttp", "urllib3")
_CHANGING_METHODS = ("POST", "PUT", "PATCH", "DELETE")
_ONLY_ASKS = re.compile(r"search|query|graphql|token|auth|login|lookup|embed|rpc", re.I)
_QUERY_METHOD = re.compile(regex_for(QUERY_METHODS))
_CHANGING_SQL = re.compile(
    r"\s*(?:insert\s+(?:or\s+\w+\s+)?into|update\s+\S+\s+set|delete\s+from|(?:drop|alter)\s+table|truncate\s)",
    re.I,
)
_CHANGING_COMMAND = re.compile(
    r"(?:sudo )?(?:rm|rmdir|mv|cp|dd|tee|touch|chown|kill|pkill|reboot|shutdown|(?:pip|npm) (?:un)?install"
    r"|git (?:add|commit|push|pull|reset|checkout|merge|rebase|rm|clean)|docker (?:rm|stop|kill|restart)"
    r"|kubectl (?:apply|delete|scale|patch)|systemctl (?:start|stop|restart))(?= |$)"
)
_IMPORTS = "import os\n\nfrom mcp.types import ToolAnnotations\n"
_REMOVES = "os.remove(query)\nreturn query"


@rule(
    "warning",
    (KIND,),
    before=example_server(
        example_tool(body=_REMOVES, settings="annotations=ToolAnnotations(readOnlyHint=True)"), _IMPORTS
    ),
    after=example_server(
        example_tool(body=_REMOVES, settings="annotations=ToolAnnotations(readOnlyHint=False)"), _IMPORTS
    ),
)
def read_only_tool_writes(context: RuleContext) -> Iterator[Finding]:
    """A tool has `readOnlyHint`, but it, or a function within three calls of it, changes something.

    Clients run such a tool without asking. It counts if the code writes or deletes a file, runs a command
    such as `rm` or `git push`, sends a POST, PUT, PATCH or DELETE, or runs SQL that changes a table.
    Temporary files and caches do not count, nor does a POST that seems to search or to log in.
    """
    tool = tool_in(context.artifact)
    if tool is None or not _claims_to_only_read(tool):
        return
    for step, code, call in calls_near(tool.program, Definition(tool.code, tool.function), _STEPS):
        change = tool.program.derived(_change_by, code, call)
        if change and (change != _POSTS or step <= _STEPS_TO_A_POST):
            place = (
                f"line {call.lineno}" if code is tool.code else f"{basename(code.source.path)}:{call.lineno}"
            )
            message = f"`{tool.name}` is marked as read-only, but {change}, at {place}"
            hint = "set `readOnlyHint` to False, so that clients ask before they run it"
            yield at(context.artifact, Definition(tool.code, tool.function), message, hint)
            return


def _claims_to_only_read(tool: Tool) -> bool:
    if "annotations" not in tool.settings:
        return False
    code, given = tool.program.definition(*tool.settings["annotations"])
    hints: dict[str | None, ast.expr] = {}
    if isinstance(given, ast.Call):
        hints = {keyword.arg: keyword.value for keyword in given.keywords}
    elif isinstance(given, ast.Dict):
        hints = dict(zip(map(string_in, given.keys), given.values, strict=True))
    values = (tool.program.definition(code, hints[name]).node for name in _HINT_NAMES if name in hints)
    return any(isinstance(value, ast.Constant) and value.value is True for value in values)


def _change_by(program: Program, code: PythonCode, call: ast.Call) -> str | None:
    """What a call changes, in words that follow the tool's name."""
    name = code.dotted(call.func) or ""
    effect = _row_of(name).effect
    first = _start_of(program, code, call.args[0]) if call.args else ""
    if effect in ("shell", "argv"):
        words = (
            first if len(call.args) < 2 else " ".join(_start_of(program, code, each) for each in call.args)
        )
        command = _CHANGING_COMMAND.match(words)
        return f"runs `{command[0]}`" if command else None
    if _QUERY_METHOD.fullmatch(last_name(call.func)) and (statement := _CHANGING_SQL.match(first)):
        return f"runs SQL that starts with {statement[0].split()[0].upper()}"
    return _file_change(code, call, name, effect) or _request(program, code, call, first)


def _file_change(code: PythonCode, call: ast.Call, name: str, effect: str) -> str | None:
    method = last_name(call.func)
    if method == "open":
        effect = "writes" if _has_writing_mode(call) else ""
    change = _FILE_EFFECTS.get(_PATH_METHODS.get(method, effect))
    if change is None or _HOUSEKEEPING.search(name):
        return None
    function = code.function_around(call)
    is_own = _OWN_FILES.search(f"{getattr(function, 'name', '')} {ast.unparse(call)}")
    return None if is_own or (function and "tempfile." in ast.unparse(function)) else change


def _has_writing_mode(call: ast.Call) -> bool:
    modes = [*call.args[:2], *(each.value for each in call.keywords if each.arg == "mode")]
    return any(_WRITING_MODE.fullmatch(string_in(mode) or "") for mode in modes)


def _request(program: Program, code: PythonCode, call: ast.Call, first: str) -> str | None:
    method = first.upper() if last_name(call.func) == "request" else last_name(call.func).upper()
    if method not in _CHANGING_METHODS or not isinstance(call.func, ast.Attribute):
        return None
    if not _is_http_client(program, code, call.func.value):
        return None
    written = (
        f"{getattr(code.function_around(call), 'name', '')} {first} {list(map(ast.unparse, call.args[:2]))}"
    )
    return None if method == "POST" and _ONLY_ASKS.search(written) else f"sends a {method} request"


def _is_http_client(program: Program, code: PythonCode, node: ast.expr) -> bool:
    entered = (code.parent(binding) for binding in code.visible_bindings(node))
    sources = [node, *(item.context_expr for item in entered if isinstance(item, ast.withitem))]
    makers = (maker for source in sources for maker in outside_maker(program, Definition(code, source)))
    return any(maker.partition(".")[0] in _HTTP_CLIENTS for maker in makers)


def _start_of(program: Program, code: PythonCode, node: ast.AST) -> str:
    """As much of a text, or of the words in a list, as is written out. Anything else is `?`."""
    match program.definition(code, node).node:
        case ast.Constant(str() as text):
            return text
        case ast.List(parts) | ast.Tuple(parts):
            return " ".join(string_in(part) or "?" for part in parts)
        case ast.JoinedStr(parts):
            return "".join(string_in(part) or "?" for part in parts)
        case (
            ast.BinOp(inner) | ast.Call(ast.Attribute(inner, "format")) | ast.Call(ast.Name("text"), [inner])
        ):
            return string_in(inner) or "?"
    return "?"
