"""A server that talks over stdio, and also prints there."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kilnfmt.check.rule import project_rule
from kilnfmt.check.settings import Settings
from kilnfmt.core.graph import grouped, walk
from kilnfmt.core.model import CHECKOUT_CODE
from kilnfmt.core.project import Project
from kilnfmt.formats.python.calls import callees, calls_in, loaded_with
from kilnfmt.formats.python.registrations import last_name
from kilnfmt.formats.python.rules.context import Found, Repository, at, servers_in
from kilnfmt.formats.python.rules.examples import example_server, example_tool
from kilnfmt.formats.python.servers import STDIO, Modules, Server
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import blocks_of, is_conditional, start_of
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.signatures import Function

# Each prints to stdout, unless it is given this keyword.
_PRINTERS = {
    "print": "file",
    "rich.print": "file",
    "pprint.pprint": "stream",
    "click.echo": "err",
    "click.secho": "err",
    "typer.echo": "err",
}
_WRITERS = ("sys.stdout.write", "sys.stdout.writelines", "sys.stdout.buffer.write")
_LOGGERS = ("logging.StreamHandler", "logging.basicConfig")
_MAY_PRINT = re.compile(r"(?<!\w)p?print\(|echo\(|sys\.stdout")
_REDIRECTS = re.compile(r"sys\.stdout ?= ?(?:sys\.stderr|open\()|builtins\.print ?=|dup2\(")
_ABOUT_TRANSPORT = re.compile(r"stdio|transport|isatty|interactive|(?<![a-z])(?:sse|http)(?![a-z])", re.I)
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.ExceptHandler, ast.match_case)
_HANDLERS = ("resource", "prompt", "completion", "call_tool", "list_tools")
_EXITS = ("exit", "_exit", "quit", "abort")


class _Block(NamedTuple):
    """Statements that run in a server's process."""

    code: PythonCode
    statements: tuple[ast.stmt, ...]
    is_start_up: bool
    is_certain: bool = True
    """Whether no test lies on the way to them."""
    is_helper: bool = False


@project_rule(
    "error",
    (CHECKOUT_CODE,),
    before=example_server(example_tool(body='print("searching")\nreturn query')),
    after=example_server(
        example_tool(body='print("searching", file=sys.stderr)\nreturn query'), "import sys\n\n"
    ),
)
def prints_to_stdout(project: Project, settings: Settings) -> Found:
    """An MCP server that talks over stdio prints to stdout: in a tool, in what that calls, or as it starts.

    The text lands among the protocol's messages, and the client fails to parse it. If it arrives without
    its newline it spoils the next reply too, and that call is never answered. It is only a warning if the
    line runs under some condition, if the server may use another transport, or at start-up, where a few
    lines wait unseen in Python's buffer. From version 2, the MCP SDK diverts what is printed, so `MCPServer`
    is not reported.
    """
    found: dict[Definition, bool] = {}
    for repository, each in servers_in(project):
        for place, is_certain in _prints_of(repository, each):
            found[place] = is_certain or found.get(place, False)
    for place in _worth_reporting(found):
        if file := repository.files.get(place.code.source.path):
            message = "this writes to stdout, which carries the messages of a stdio server"
            hint = "write to `sys.stderr` instead, as in `print(..., file=sys.stderr)`"
            finding = at(file, place, message, hint, "the client gets a line that is no JSON")
            yield file, finding.as_warning(not found[place])


def _worth_reporting(is_certain: dict[Definition, bool]) -> Iterator[Definition]:
    """A server that logs with `print` does so everywhere, so a file gets at most one warning."""
    for places in grouped((each.code, each) for each in is_certain).values():
        errors = [place for place in places if is_certain[place]]
        yield from errors or [min(places, key=lambda place: start_of(place.node))]


def _prints_of(repository: Repository, server: Server) -> Iterator[tuple[Definition, bool]]:
    """Each with whether it is sure to reach a client."""
    transports = set(server.runs.values())
    if not _may_use_stdio(server, transports):
        return
    program = server.modules.program
    for block in _blocks_that_may_print(repository, server):
        for call, is_certain in program.derived(_live_calls, block):
            if _prints(block.code, call):
                is_sure = is_certain and transports == {STDIO} and _is_sent(block, call)
                yield Definition(block.code, call), is_sure


def _is_sent(block: _Block, call: ast.Call) -> bool:
    if block.code.dotted(call.func) in _LOGGERS:
        return False
    return not block.is_start_up or "flush=True" in map(ast.unparse, call.keywords)


def _blocks_that_may_print(repository: Repository, server: Server) -> Iterator[_Block]:
    """The text rules out most files, which spares parsing them."""
    texts = repository.texts_around(server)
    noisy = [path for path, text in texts.items() if _MAY_PRINT.search(text)]
    if not noisy or any(map(_REDIRECTS.search, texts.values())):
        return iter(())
    likely = repository.leading_to(noisy)

    def onward(block: _Block) -> Iterable[_Block]:
        return _helpers(server.modules.program, block) if block.code.source.path in likely else ()

    return walk(_first_blocks(repository, server, noisy), onward, key=lambda each: each)


def _first_blocks(repository: Repository, server: Server, noisy: list[str]) -> list[_Block]:
    """Its handlers, what comes before it runs, and the top levels of its modules."""
    blocks = [handler for each in walk([server], _mounted_in) for handler in _handlers(repository, each)]
    blocks += _before_running(server)
    involved = list(dict.fromkeys([server.made.code, *(block.code for block in blocks)]))
    return blocks + [
        _Block(code, _run_on_import(code), is_start_up=True)
        for code in _loaded(server.modules.program, involved, noisy)
    ]


def _may_use_stdio(server: Server, transports: set[str]) -> bool:
    """One that never runs itself is started by `fastmcp run` or `mcp run`, unless it is a part of another."""
    if any(name.endswith("MCPServer") for name in server.classes):
        return False
    return not transports.isdisjoint((STDIO, "")) if transports else not server.handed_on


def _loaded(program: Program, involved: list[PythonCode], noisy: list[str]) -> list[PythonCode]:
    """Those modules, and the others that they import and that print as they are imported."""
    others = [code for code in map(program.module, noisy) if code not in involved and _prints_on_import(code)]
    loaded = loaded_with(program, involved) if others else []
    return [*involved, *(code for code in others if code in loaded)]


def _prints_on_import(code: PythonCode) -> bool:
    return any(_prints(code, call) for call in calls_in(_run_on_import(code)))


def _mounted_in(server: Server) -> list[Server]:
    return server.mounted


def _handlers(repository: Repository, server: Server) -> Iterator[_Block]:
    """The functions that the server calls."""
    functions = [Definition(tool.code, tool.function) for _, tool in repository.tools_of(server)]
    functions += [Definition(code, code.parent(use) or use) for code, use in server.uses(*_HANDLERS)]
    if lifespan := server.settings.get("lifespan"):
        functions.append(server.modules.program.definition(server.made.code, lifespan))
    for code, function in functions:
        if isinstance(function, Function):
            yield _Block(code, tuple(function.body), is_start_up=False)


def _before_running(server: Server) -> Iterator[_Block]:
    """What comes before each `run`, in its function and in those that call that."""
    runs = [place for place, transport in server.runs.items() if transport in (STDIO, "")]
    for code, node in walk(runs, lambda place: _callers(server.modules, place), key=lambda each: each):
        for above, child in code.ancestors(node):
            for block in blocks_of(above) if isinstance(child, ast.stmt) else ():
                if child in block:
                    yield _Block(code, tuple(block[: block.index(child)]), is_start_up=True)
            if isinstance(above, Function):
                break


def _callers(modules: Modules, place: Definition) -> Sequence[Definition]:
    """A method's are known only by its name, which is too little to go by."""
    function = place.code.function_around(place.node)
    if function is None or isinstance(place.code.scope(function), ast.ClassDef):
        return ()
    return modules.references(Definition(place.code, function), function.name)


def _run_on_import(code: PythonCode) -> tuple[ast.stmt, ...]:
    """Less `if __name__ == "__main__":`."""
    return tuple(
        statement
        for statement in code.module.body
        if not (isinstance(statement, ast.If) and code.is_dormant(statement.body[0].lineno))
    )


def _helpers(program: Program, block: _Block) -> Iterator[_Block]:
    for call, is_certain in program.derived(_live_calls, block):
        for code, function in callees(program, block.code, call):
            assert isinstance(function, Function)
            if not (block.is_start_up and _is_exit(function.body[-1])):
                yield _Block(code, tuple(function.body), block.is_start_up, is_certain, is_helper=True)


def _live_calls(_: Program, block: _Block) -> list[tuple[ast.Call, bool]]:
    """Those that may be made while stdout belongs to the client, each with whether it is sure to be."""
    found: list[tuple[ast.Call, bool]] = []
    if _captures_stdout(block):
        return found
    for statement in block.statements:
        for call in calls_in([statement]):
            around = _within(block.code, call, statement)
            if any(_is_safe_in(block, *step) for step in around):
                continue
            is_tested = any(isinstance(above, _BRANCHES) for above, _ in around)
            is_tested = is_tested or (block.is_helper and is_conditional(block.code, call))
            found.append((call, block.is_certain and not is_tested))
    return found


def _captures_stdout(block: _Block) -> bool:
    """As a function does that runs some code and returns what that printed."""
    assigned = block.code.attribute_stores("stdout")
    functions = {
        block.code.function_around(node) for node in assigned if block.code.dotted(node) == "sys.stdout"
    }
    return any(block.code.function_around(first) in functions - {None} for first in block.statements[:1])


def _within(code: PythonCode, node: ast.AST, statement: ast.stmt) -> list[tuple[ast.AST, ast.AST]]:
    """The ancestors of a node, as far as that statement."""
    found = []
    for above, child in code.ancestors(node):
        if child is statement:
            break
        found.append((above, child))
    return found


def _is_safe_in(block: _Block, above: ast.AST, child: ast.AST) -> bool:
    """Whether this part of a statement is redirected, is for another transport, or ends before serving."""
    if isinstance(above, ast.With | ast.AsyncWith):
        return any("stdout" in last_name(item.context_expr) for item in above.items)
    if isinstance(above, ast.If) and _ABOUT_TRANSPORT.search(ast.unparse(above.test)):
        return True
    return block.is_start_up and _ends_before_serving(block, above, child)


def _ends_before_serving(block: _Block, above: ast.AST, child: ast.AST) -> bool:
    if not isinstance(child, ast.stmt):
        return False
    ends = [each[-1] for each in blocks_of(above) if child in each]
    return any(_is_exit(end) or (isinstance(end, ast.Return) and not block.is_helper) for end in ends)


def _is_exit(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(called)):
            return last_name(called) in _EXITS
    return isinstance(statement, ast.Raise)


def _prints(code: PythonCode, call: ast.Call) -> bool:
    name = code.dotted(call.func)
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    if name in _LOGGERS:
        return any(code.dotted(stream) == "sys.stdout" for stream in (*call.args, *given.values()))
    if name is None or name not in _PRINTERS or None in given:
        return name in _WRITERS
    stream = given.get(_PRINTERS[name]) or given.get("file")
    return stream is None or code.dotted(stream) == "sys.stdout"
