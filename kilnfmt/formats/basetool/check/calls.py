"""The calls that a BaseTool's host rejects, and those that it must allow."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.languages.python.code import PythonCode

_REJECTED = re.compile(
    r"(?:builtins\.)?(?:eval|exec|__import__)"
    r"|subprocess\.(?:run|call|check_call|check_output|Popen|getoutput|getstatusoutput)"
    r"|os\.(?:system|popen|fork|forkpty|startfile|exec\w+|spawn\w+|posix_spawnp?)"
    r"|pty\.(?:spawn|fork)|asyncio\.(?:subprocess\.)?create_subprocess_\w+|ctypes\.(?:CDLL|PyDLL|cdll\..*)"
)
_NETWORK = re.compile(
    r"(?:requests|httpx)\.(?:api\.|sessions\.)?"
    r"(?:get|post|put|patch|delete|head|options|request|stream|[Ss]ession|Client|AsyncClient)"
    r"|urllib\.request\.(?:urlopen|urlretrieve|build_opener)|urllib3\.(?:request|\w*Manager|\w+Pool)"
    r"|http\.client\.HTTPS?Connection|xmlrpc\.client\.ServerProxy|asyncio\.open_connection"
    r"|socket\.(?:socket|create_connection|getaddrinfo|gethostby\w+)|ssl\.get_server_certificate"
    r"|smtplib\.(?:SMTP|SMTP_SSL|LMTP)|ftplib\.FTP\w*|imaplib\.IMAP4\w*|poplib\.POP3\w*"
)
_URL_OR_TEXT = re.compile(r"feedparser\.parse|pandas\.read_\w+|lxml\.\w+\.parse")


def rejected_calls(code: PythonCode) -> Iterator[tuple[ast.Call, str]]:
    """The host reads the code and does not run it, so a call that is never reached counts too."""
    return ((call, name) for call, name in _calls(code) if _REJECTED.fullmatch(name))


def network_calls(code: PythonCode) -> Iterator[tuple[ast.Call, str]]:
    for call, name in _calls(code):
        fetches = _NETWORK.fullmatch(name) or (_URL_OR_TEXT.fullmatch(name) and _is_given_url(code, call))
        if fetches and not code.is_dormant(call.lineno):
            yield call, name


def _calls(code: PythonCode) -> Iterator[tuple[ast.Call, str]]:
    starred = [node.module for node in code.nodes(ast.ImportFrom) if node.names[0].name == "*"]
    for call in code.nodes(ast.Call):
        if name := code.dotted(call.func):
            yield call, name
            yield from ((call, f"{module}.{name}") for module in starred if "." not in name)


def _is_given_url(code: PythonCode, call: ast.Call) -> bool:
    if not call.args:
        return False
    value = code.resolved(call.args[0])
    is_plain = isinstance(value, ast.Constant | ast.JoinedStr | ast.Subscript | ast.Name)
    return is_plain and re.search(r"""^f?['"]https?://|url['"]?\]?$""", ast.unparse(value)) is not None
