"""The calls that a BaseTool's host rejects, and those that it must allow."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.languages.library import regex_for
from kilnfmt.languages.python.code import PythonCode, needed_imports
from kilnfmt.languages.python.library.lookup import when_online
from kilnfmt.languages.python.library.table import IF_CALLED, IF_GIVEN_URL, IF_IMPORTED

# This is the host's own list. What else starts a program or runs code, it lets through.
_REJECTED = """
    {,builtins.}{eval,exec,__import__}
    subprocess.{run,call,check_call,check_output,Popen,getoutput,getstatusoutput}
    os.{system,popen,fork,forkpty,startfile,exec[a-z]*,spawn[a-z]*,posix_spawn,posix_spawnp}
    pty.{spawn,fork}
    asyncio.{,subprocess.}create_subprocess_*
    ctypes.{CDLL,PyDLL} ctypes.cdll...
"""
_IS_REJECTED = re.compile(regex_for(_REJECTED))
# A literal URL, or a variable or key whose name ends in "url".
_LOOKS_LIKE_URL = re.compile(r"""^f?['"]https?://|url['"]?\]?$""")


def rejected_calls(code: PythonCode) -> Iterator[tuple[ast.Call, str]]:
    """The host reads the code and does not run it, so a call that is never reached counts too."""
    return ((call, name) for call, name in _calls(code) if _IS_REJECTED.fullmatch(name))


def network_calls(code: PythonCode) -> Iterator[tuple[ast.Call, str]]:
    for call, name in _calls(code):
        when = when_online(name)
        is_online = when == IF_CALLED or (when == IF_GIVEN_URL and _is_given_url(code, call))
        if is_online and not code.is_dormant(call.lineno):
            yield call, name


def needs_network(code: PythonCode) -> bool:
    imports_client = any(when_online(module) == IF_IMPORTED for _, module in needed_imports(code))
    return imports_client or any(network_calls(code))


def _calls(code: PythonCode) -> Iterator[tuple[ast.Call, str]]:
    starred = [node.module for node in code.nodes(ast.ImportFrom) if node.names[0].name == "*"]
    for call in code.nodes(ast.Call):
        name = code.dotted(call.func)
        if not name:
            continue
        yield call, name
        if "." not in name:
            yield from ((call, f"{module}.{name}") for module in starred)


def _is_given_url(code: PythonCode, call: ast.Call) -> bool:
    if not call.args:
        return False
    value = code.resolved(call.args[0])
    is_plain = isinstance(value, ast.Constant | ast.JoinedStr | ast.Subscript | ast.Name)
    return is_plain and _LOOKS_LIKE_URL.search(ast.unparse(value)) is not None
