"""Which functions an expression stands for, and which library an object comes from."""

import ast
from collections.abc import Iterator
from itertools import takewhile

from kilnfmt.core.graph import walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import call_of
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.signatures import Function, argument_for, parameters_of

_GATHERING_METHODS = ("append", "extend", "add", "update")
_VIEWS = ("items", "values", "copy")
_MOST_OWNERS = 5


def functions_meant(program: Program, *starts: Definition) -> list[Definition]:
    """The functions that an expression is, wraps or holds, also as the variable of a loop over them."""
    found = walk(starts, lambda each: parts_of(program, *each), key=lambda each: each)
    return [each for each in found if isinstance(each.node, Function)]


def parts_of(program: Program, code: PythonCode, node: ast.AST) -> Iterator[Definition]:
    if isinstance(node, ast.Name | ast.Attribute):
        yield from _values_of(program, code, node)
    elif isinstance(node, ast.arg):
        yield from _arguments_for(code, node)
    elif isinstance(node, ast.Call):
        yield from _parts_of_call(program, code, node)
    else:
        yield from (Definition(code, part) for part in _elements(node))


def _elements(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(_, items):
            return items
        case ast.Starred(inner) | ast.Subscript(inner) | ast.ListComp(inner) | ast.Await(inner):
            return [inner]
        case ast.BinOp(first, _, second) | ast.IfExp(_, first, second):
            return [first, second]
    return []


def _values_of(program: Program, code: PythonCode, node: ast.Name | ast.Attribute) -> Iterator[Definition]:
    bindings = program.bindings(code, node)
    for binding in bindings:
        yield from _given_by(*binding)
    if isinstance(node, ast.Attribute) and not bindings:
        yield from attribute_values(program, code, node)


def _given_by(code: PythonCode, binding: ast.AST) -> Iterator[Definition]:
    """What a variable gets where it is bound, and what is added to it if it is a container."""
    if not isinstance(binding, ast.Name):
        yield Definition(code, binding)
        return
    above = next(above for above, _ in code.ancestors(binding) if not isinstance(above, ast.Tuple | ast.List))
    if source := getattr(above, "iter", None) or getattr(above, "value", None):
        yield Definition(code, source)
    for use in code.uses_of(binding):
        method = code.parent(use)
        call = method and code.parent(method)
        is_added_to = getattr(method, "attr", "") in _GATHERING_METHODS
        if is_added_to and isinstance(call, ast.Call):
            yield from (Definition(code, argument) for argument in call.args)


def _arguments_for(code: PythonCode, parameter: ast.arg) -> Iterator[Definition]:
    """What the calls in its own module give a function's parameter."""
    function = code.home(parameter, parameter.arg)
    if not isinstance(function, Function) or parameter.arg not in parameters_of(function):
        return
    for use in code.uses_of(function):
        if (call := call_of(code, use)) and (given := argument_for(call, function, parameter.arg)):
            yield Definition(code, given)


def _parts_of_call(program: Program, code: PythonCode, call: ast.Call) -> Iterator[Definition]:
    """A call with a function among its arguments is taken to wrap it."""
    if isinstance(call.func, ast.Attribute) and call.func.attr in _VIEWS:
        yield Definition(code, call.func.value)
    elif call.args:
        yield Definition(code, call.args[0])
    else:
        home, called = program.definition(code, call.func)
        if isinstance(called, Function):
            yield from (Definition(home, value) for value in home.returned(called))


def cells_by_function(program: Program, code: PythonCode, node: ast.AST) -> dict[ast.AST, Definition]:
    """For a variable of a loop over a table, such as `name`: what it is in the row of each function."""
    column = string_in(node.slice) if isinstance(node, ast.Subscript) else None
    variable = program.definition(code, node.value if isinstance(node, ast.Subscript) else node).node
    target = code.parent(variable)
    loop = code.parent(target) if isinstance(target, ast.Tuple) else target
    if not isinstance(loop, ast.For):
        return {}
    key = target.elts.index(variable) if isinstance(target, ast.Tuple) and variable in target.elts else column
    home, rows = _table(program, code, loop.iter)
    found = {}
    for row in rows:
        if key in row:
            for _, function in functions_meant(program, *(Definition(home, cell) for cell in row.values())):
                found[function] = Definition(home, row[key])
    return found


def _table(
    program: Program, code: PythonCode, node: ast.expr
) -> tuple[PythonCode, list[dict[object, ast.expr]]]:
    """The rows of a literal, each with its cells by their index or their key."""
    match node:
        case ast.Call(ast.Attribute(mapping, "items")):
            home, table = program.definition(code, mapping)
            pairs = zip(table.keys, table.values, strict=True) if isinstance(table, ast.Dict) else ()
            return home, [{0: key, 1: value} for key, value in pairs if key]
    home, table = program.definition(code, node)
    return home, [_cells(row) for row in _elements(table)]


def _cells(row: ast.expr) -> dict[object, ast.expr]:
    if isinstance(row, ast.Dict):
        return {string_in(key): value for key, value in zip(row.keys, row.values, strict=True)}
    return dict(enumerate(_elements(row)))


def function_called(program: Program, code: PythonCode, named: ast.expr) -> Definition | None:
    """The program's own function or method that a call of this runs. For a class, that is its `__init__`."""
    called: Definition | None = program.definition(code, named)
    if called and isinstance(called.node, ast.Attribute):
        called = next(iter(attribute_values(program, called.code, called.node)), None)
    if called and isinstance(called.node, ast.ClassDef):
        called = program.class_member(called, "__init__")
    return called if called and isinstance(called.node, Function) else None


def arguments_of_call(
    program: Program, code: PythonCode, call: ast.Call, called: Definition
) -> dict[ast.arg, ast.expr]:
    """What a call plainly gives each parameter. For a method's own object, that is the callee as written."""
    home, function = called
    assert isinstance(function, Function)
    given = list(takewhile(lambda argument: not isinstance(argument, ast.Starred), call.args))
    if isinstance(home.scope(function), ast.ClassDef) and "staticmethod" not in home.decorators(function):
        owner = program.definition(code, getattr(call.func, "value", call)).node
        # As in `Base.__init__(self)`.
        if not isinstance(owner, ast.ClassDef) or "classmethod" in home.decorators(function):
            given.insert(0, call.func)
    arguments = dict(zip((*function.args.posonlyargs, *function.args.args), given, strict=False))
    parameters = parameters_of(function)
    return arguments | {
        parameters[each.arg].node: each.value for each in call.keywords if each.arg in parameters
    }


def attribute_values(
    program: Program, code: PythonCode, node: ast.Attribute, depth: int = 0
) -> list[Definition]:
    """For an object of the program's own class: its method, or all that its methods assign to that name."""
    cls = program.derived(_class_of, code, node.value, depth)
    if cls is None:
        return []
    if member := program.class_member(cls, node.attr):
        return [member]
    found = []
    for home, owner in program.lineage(cls):
        for target in home.attribute_stores(node.attr):
            value = getattr(home.parent(target), "value", None)
            if value and home.class_around(target) is owner:
                found.append(Definition(home, value))
    return found


def _class_of(program: Program, code: PythonCode, node: ast.AST, depth: int) -> Definition | None:
    """The program's own class that an expression is, or is an instance of."""
    if depth > _MOST_OWNERS:
        return None
    makers = _makers(program, Definition(code, node), depth + 1)
    return next((each for each in makers if isinstance(each.node, ast.ClassDef)), None)


def outside_maker(program: Program, start: Definition) -> Iterator[str]:
    """The dotted names of the libraries' classes and functions that an object may come from."""
    for code, node in _makers(program, start, 0):
        yield from (origin for origin in program.origins(code, node) if isinstance(origin, str))


def _makers(program: Program, start: Definition, depth: int) -> Iterator[Definition]:
    """The object, what made it, that one's class and bases, and so on."""
    return walk([start], lambda each: _made_from(program, *each, depth), key=lambda each: each)


def _made_from(program: Program, code: PythonCode, node: ast.AST, depth: int) -> list[Definition]:
    if isinstance(node, ast.Name | ast.Attribute):
        bindings = program.bindings(code, node)
        if isinstance(node, ast.Attribute) and not bindings:
            return attribute_values(program, code, node, depth)
        return [source for binding in bindings for source in _declared_as(*binding)]
    return [Definition(code, source) for source in _sources_of(code, node) if source]


def _declared_as(code: PythonCode, binding: ast.AST) -> list[Definition]:
    if not isinstance(binding, ast.Name):
        return [Definition(code, binding)]
    statement = code.parent(binding)
    parts = (getattr(statement, field, None) for field in ("value", "annotation"))
    return [Definition(code, part) for part in parts if part]


def _sources_of(code: PythonCode, node: ast.AST) -> list[ast.AST | None]:
    match node:
        case ast.arg("self" | "cls"):
            return [code.class_around(node)]
        case ast.arg(annotation=annotation):
            return [annotation]
        case ast.ClassDef(bases=bases):
            return [*bases]
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return [node.returns, *code.returned(node)]
        case ast.Call(called):
            return [called]
        case ast.Subscript(generic, argument):
            return [argument if ast.unparse(generic).endswith("Optional") else generic]
        case ast.Constant(str() as quoted) if code.is_annotation(node):
            return [ast.Name(quoted, ast.Load())]
    return [*_elements(node)] if isinstance(node, ast.BinOp | ast.IfExp | ast.Await) else []
