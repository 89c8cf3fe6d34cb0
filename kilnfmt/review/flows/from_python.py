"""Rewrite Python as a `program`."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.scopes import Comprehension, bound_name, own_nodes
from kilnfmt.languages.python.signatures import Function
from kilnfmt.review.flows import ir as p
from kilnfmt.review.flows.checks import fixes_host, is_plain_word
from kilnfmt.review.languages.python_names import Names
from kilnfmt.review.support import Entry

_CHECKS = ("isdigit", "isdecimal", "isnumeric", "isalnum", "isalpha", "isidentifier")
_TIDIERS = ("lower", "upper", "strip", "casefold")


def program_of(names: Names, entry: Entry) -> p.Node:
    return _Rewriter(names).program(entry)


class _Rewriter:
    def __init__(self, names: Names) -> None:
        self._names, self._code = names, names.code

    def program(self, entry: Entry) -> p.Node:
        """The top level, and then the calls that the host makes."""
        code, module = self._code, self._code.module
        body = module.body[0].body if code.header and isinstance(module.body[0], Function) else module.body
        given = [p.Assignment(p.Variable((module, name), None), p.Arguments(name), 0) for name in entry.names]
        calls: list[p.Node] = []
        if entry.function and code.top_level(entry.function):
            called = p.Variable((module, entry.function), None)
            host = [p.Outside(f"<{name}>", 0) for name in entry.given]
            calls.append(p.Call(called, host, 0, [] if host else [(None, p.Arguments())]))
        for node in module.body:
            if isinstance(node, ast.ClassDef) and entry.method and node.bases:
                method = p.Member(p.Call(self._bound(node, node.name), [], 0), p.String(entry.method), 0)
                calls.append(p.Call(method, [p.Arguments()], 0))
            elif isinstance(node, Function) and entry.decorator in _last_names(node.decorator_list):
                calls.append(p.Call(self._bound(node, node.name), [], 0, [(None, p.Arguments())]))
        return p.Block([*given, self._block(body), *(p.Leave("yield", call, 0) for call in calls)])

    def _block(self, statements: Sequence[ast.stmt]) -> p.Node:
        return p.Block([self._statement(statement) for statement in statements])

    def _statement(self, node: ast.stmt) -> p.Node:
        line = node.lineno
        match node:
            case ast.Expr(value):
                result = self._value(value)
                if isinstance(result, p.Call):
                    result.is_statement = True
                return result
            case ast.Assign(targets, value):
                return self._assigned(targets, self._value(value), line)
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self._assigned([target], self._value(value), line)
            case ast.AugAssign(target, operator, value):
                return self._assigned([target], self._operation(target, operator, value, line), line)
            case ast.If():
                cases = [node]
                while len(cases[-1].orelse) == 1 and isinstance(cases[-1].orelse[0], ast.If):
                    cases.append(cases[-1].orelse[0])
                tested = [(self._test(case.test), self._block(case.body)) for case in cases]
                return p.Branches(tested, self._block(cases[-1].orelse))
            case ast.Assert(test):
                return p.Branches([(p.Not(self._test(test)), p.Leave("jump", p.Node(), line))])
            case ast.For() | ast.AsyncFor() | ast.While():
                body = self._block(node.body)
                if isinstance(node, ast.While):
                    loop: p.Node = p.Loop(p.Block([self._test(node.test), body]))
                else:
                    loop = self._for_each(node.target, node.iter, body, line)
                return p.Block([loop, p.Branches([(p.Node(), self._block(node.orelse))])])
            case ast.With(items, body) | ast.AsyncWith(items, body):
                entered = [
                    self._assigned([i.optional_vars], p.Entered(self._value(i.context_expr), line), line)
                    for i in items
                ]
                may_skip = "suppress" in _last_names([item.context_expr for item in items])
                inside = p.Attempt(self._block(body), [p.Node()], None) if may_skip else self._block(body)
                return p.Block([*entered, inside])
            case ast.Try() | ast.TryStar():
                handlers = [
                    p.Block(
                        [
                            p.Assignment(self._bound(h, h.name or ""), p.Caught(), h.lineno),
                            self._block(h.body),
                        ]
                    )
                    for h in node.handlers
                ]
                last = self._block(node.finalbody) if node.finalbody else None
                return p.Attempt(self._block([*node.body, *node.orelse]), handlers, last)
            case ast.Match(subject, cases):
                held = self._temporary(node)
                tested = [(self._matches(case, subject, held), self._block(case.body)) for case in cases]
                return p.Block([p.Assignment(held, self._value(subject), line), p.Branches(tested)])
            case ast.Return(value):
                return p.Leave("return", self._value(value), line)
            case ast.Raise(value):
                return p.Leave("raise", self._value(value), line)
            case ast.Break() | ast.Continue():
                return p.Leave("jump", p.Node(), line)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                function: p.Node = self._function(node)
                for decorator in reversed(node.decorator_list):
                    # A library's decorator is taken to leave the function as it is.
                    called = decorator.func if isinstance(decorator, ast.Call) else decorator
                    if isinstance(called, ast.Name) and not self._names.meanings(called):
                        function = p.Call(self._value(decorator), [function], decorator.lineno)
                return p.Assignment(self._bound(node, node.name), function, line)
            case ast.ClassDef():
                return self._class(node)
        return p.Node()

    def _value(self, node: ast.AST | None) -> p.Node:
        if not isinstance(node, ast.expr):
            return p.Node()
        value = self._expression(node)
        outside = [p.Outside(name, node.lineno) for name in sorted(self._names.meanings(node))]
        return p.Either([*outside, value]) if outside and not isinstance(node, ast.Attribute) else value

    def _expression(self, node: ast.expr) -> p.Node:
        line = node.lineno
        match node:
            case ast.Constant(str() as text):
                return p.String(text)
            case ast.Constant(bytes() as data):
                return p.String(data.decode("latin-1"))
            case ast.Constant(value):
                return p.Number() if value is not None and value is not False else p.Node()
            case ast.Name("__file__"):
                return p.String("./__file__")
            case ast.Name(name):
                return self._variable(self._code.owner(node), name)
            case ast.Attribute(owner, name):
                return p.Member(self._value(owner), p.String(name), node.end_lineno or line)
            case ast.Subscript(owner, ast.Slice() as bounds):
                whole = p.Call(p.Member(self._value(owner), p.String("slice"), line), [], line)
                return p.Block([*map(self._value, ast.iter_child_nodes(bounds)), whole])
            case ast.Subscript(owner, ast.Constant(int() as index)):
                return p.Member(self._value(owner), p.String(f"{min(index, 10**9):d}"), line)
            case ast.Subscript(owner, key):
                return p.Member(self._value(owner), self._value(key), line)
            case _ if type(node).__name__ in ("JoinedStr", "TemplateStr"):
                return p.Concatenation([p.String(""), *map(self._value, getattr(node, "values", ()))], line)
            case ast.FormattedValue(value, _, ast.JoinedStr([ast.Constant(str() as form)])) if (
                form[-1:] in "df%"
            ):
                return p.Number([self._value(value)])
            case ast.FormattedValue(value, _, form):
                return p.Block([self._value(form), self._value(value)])
            case ast.BinOp(left, operator, right):
                return self._operation(left, operator, right, line)
            case ast.BoolOp(ast.Or(), parts):
                return p.Either([self._value(part) for part in parts], skips_empty=True)
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp(ast.Not()):
                return self._test(node)
            case ast.UnaryOp(_, operand):
                return p.Number([self._value(operand)])
            case ast.IfExp(test, body, otherwise):
                return p.Branches([(self._test(test), self._value(body))], self._value(otherwise))
            case ast.NamedExpr(target, value):
                # It may stand where it is skipped, so it adds to what the variable held.
                variable = self._bound(target, target.id)
                return p.Assignment(variable, p.Either([self._value(value), variable]), line)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return p.listed([self._value(item) for item in items], line)
            case ast.Starred(value):
                return p.Spread(self._value(value))
            case ast.Dict(keys, values):
                entries = [
                    (self._value(k) if k else None, self._value(v)) for k, v in zip(keys, values, strict=True)
                ]
                return p.Collection(entries, False, line)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node)
            case ast.Lambda():
                return self._function(node)
            case ast.Yield(value):
                around = self._code.function_around(node)
                is_context = around and _last_names(around.decorator_list) & {
                    "contextmanager",
                    "asynccontextmanager",
                }
                given = self._value(value)
                return p.Leave("yield", given if is_context else p.unordered(given, line), line)
            case ast.YieldFrom(value):
                return p.Leave("yield", self._value(value), line)
            case ast.Call():
                return self._call(node)
        return p.Either([self._value(child) for child in ast.iter_child_nodes(node)])

    def _call(self, node: ast.Call) -> p.Node:
        line = node.func.end_lineno or node.lineno
        arguments = [self._value(argument) for argument in node.args]
        keywords = [(keyword.arg, self._value(keyword.value)) for keyword in node.keywords]
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("super")), name) if method := self._code.function_around(
                node
            ):
                bases = getattr(self._code.scope(method), "bases", ())
                callee = p.Member(p.Either([self._value(base) for base in bases]), p.String(name), line)
                first = [*method.args.posonlyargs, *method.args.args][:1]
                receiver = self._bound(first[0], first[0].arg) if first else None
                return p.Call(callee, arguments, line, keywords, receiver=receiver)
        return p.Call(self._value(node.func), arguments, line, keywords)

    def _operation(self, left: ast.expr, operator: ast.operator, right: ast.expr, line: int) -> p.Node:
        if isinstance(operator, ast.Add):
            operands = [right]
            while isinstance(left, ast.BinOp) and isinstance(left.op, ast.Add):
                operands.append(left.right)
                left = left.left
            return p.Concatenation([self._value(operand) for operand in (left, *reversed(operands))], line)
        first, second = self._value(left), self._value(right)
        if isinstance(operator, ast.Mod | ast.Div):
            sign = "%" if isinstance(operator, ast.Mod) else "/"
            return p.Call(p.Member(first, p.String(sign), line), [second], line)
        return p.Either([first, second])

    def _test(self, node: ast.expr) -> p.Node:
        line = node.lineno
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return p.Not(self._test(operand))
            case ast.BoolOp(ast.And(), parts):
                return p.All([self._test(part) for part in parts])
            case ast.BoolOp(ast.Or(), parts):
                return p.Not(p.All([p.Not(self._test(part)) for part in parts]))
            case ast.Compare(left, [ast.In() | ast.NotIn() | ast.Eq() | ast.NotEq() as sign], [right]):
                is_equality = isinstance(sign, ast.Eq | ast.NotEq)
                choices = p.listed([self._value(right)], line) if is_equality else self._value(right)
                if not is_equality or string_in(right):
                    test = p.OneOf(self._value(_untidied(left)), choices, line)
                    return test if isinstance(sign, ast.In | ast.Eq) else p.Not(test)
                return p.Number([p.for_effect(self._value(left), choices)])
            case ast.Compare(left, _, others):
                return p.Number([p.for_effect(*map(self._value, (left, *others)))])
            case ast.Call(ast.Attribute(owner, name), []) if name in _CHECKS:
                return p.OneOf(self._value(owner), p.listed([p.Number()], line), line)
            case ast.Call(ast.Name("isinstance"), [subject, ast.Name("int" | "float")]):
                return p.OneOf(self._value(subject), p.listed([p.Number()], line), line)
            case ast.Call(ast.Attribute(owner, "startswith"), [ast.Constant(str() as start)]) if fixes_host(
                start
            ):
                return p.OneOf(self._value(owner), p.starting(start, line), line)
            case ast.Call(ast.Attribute(owner, "match" | "fullmatch" as how), [*given, subject], []):
                made = self._code.assigned_value(owner) if isinstance(owner, ast.Name) and not given else None
                [pattern] = given[:1] or getattr(made, "args", [])[:1] or [None]
                if is_plain_word(string_in(pattern) or "", is_whole=how == "fullmatch"):
                    return p.OneOf(self._value(subject), p.listed([p.Number()], line), line)
        return self._value(node)

    def _matches(self, case: ast.match_case, subject: ast.expr, held: p.Variable) -> p.Node:
        """Whatever a pattern captures may be the subject, or any part of it."""
        line = case.pattern.lineno
        part = p.Member(held, p.Number(), line)
        captured = [
            p.Assignment(self._bound(node, name), held if node is case.pattern else part, line)
            for node in ast.walk(case.pattern)
            if (name := getattr(node, "name", None) or getattr(node, "rest", None))
        ]
        tests: list[p.Node] = [*captured, self._test(case.guard) if case.guard else p.Node()]
        options = case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
        values = [self._value(option.value) for option in options if isinstance(option, ast.MatchValue)]
        if len(values) == len(options):
            tests.append(p.OneOf(self._value(subject), p.listed(values, line), line))
        return p.All(tests)

    def _comprehension(self, node: Comprehension) -> p.Node:
        line, result = node.lineno, self._temporary(node)
        if isinstance(node, ast.DictComp):
            body: p.Node = p.Assignment(
                p.Member(result, self._value(node.key), line), self._value(node.value), line
            )
        else:
            body = p.Call(p.Member(result, p.String("append"), line), [self._value(node.elt)], line)
        for generator in reversed(node.generators):
            if generator.ifs:
                body = p.Branches([(p.All([self._test(test) for test in generator.ifs]), body)])
            body = self._for_each(generator.target, generator.iter, body, line)
        empty = p.Collection([], not isinstance(node, ast.DictComp), line)
        return p.Block([p.Assignment(result, empty, line), body, result])

    def _for_each(self, target: ast.expr, items: ast.expr, body: p.Node, line: int) -> p.Node:
        held = self._temporary(items)
        first = p.Assignment(held, self._value(items), line)
        return p.Block([first, p.Loop(p.Block([self._assigned([target], p.Items(held, line), line), body]))])

    def _assigned(self, targets: Sequence[ast.expr | None], value: p.Node, line: int) -> p.Node:
        if len(targets) == 1 and isinstance(targets[0], ast.Name):
            return p.Assignment(self._bound(targets[0], targets[0].id), value, line)
        if targets[0] is None:
            return value
        held = p.Variable(("value", targets[0]), self._temporary(targets[0]).owner)
        return p.Block([p.Assignment(held, value, line), *self._unpacked(targets, held, line)])

    def _unpacked(self, targets: Sequence[ast.expr | None], value: p.Node, line: int) -> Iterator[p.Node]:
        for target in targets:
            if isinstance(target, ast.Name):
                yield p.Assignment(self._bound(target, target.id), value, line)
            elif isinstance(target, ast.Tuple | ast.List):
                is_placed = True
                for index, item in enumerate(target.elts):
                    is_placed &= not isinstance(item, ast.Starred)
                    part = p.Member(value, p.String(str(index)), line) if is_placed else p.Items(value, line)
                    if isinstance(item, ast.Starred):
                        yield from self._unpacked([item.value], p.unordered(part, line), line)
                    else:
                        yield from self._unpacked([item], part, line)
            elif isinstance(target, ast.Attribute | ast.Subscript):
                place = self._expression(target)
                whole = p.Member(self._value(target.value), p.Number(), line)
                yield p.Assignment(place if isinstance(place, p.Member) else whole, value, line)

    def _function(self, node: Function | ast.Lambda) -> p.Function:
        spec = node.args
        placed = [*spec.posonlyargs, *spec.args]
        defaults = [*[None] * (len(placed) - len(spec.defaults)), *spec.defaults]

        def parameter(arg: ast.arg, default: ast.expr | None, takes: p.Takes) -> p.Parameter:
            return p.Parameter(
                arg.arg, self._bound(arg, arg.arg), self._value(default) if default else None, takes
            )

        parameters = [parameter(arg, default, "one") for arg, default in zip(placed, defaults, strict=True)]
        parameters += [parameter(spec.vararg, None, "rest")] if spec.vararg else []
        parameters += [
            parameter(*pair, "keyword") for pair in zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
        ]
        parameters += [parameter(spec.kwarg, None, "keywords")] if spec.kwarg else []
        if isinstance(node, ast.Lambda):
            return p.Function(
                node, parameters, p.Leave("return", self._value(node.body), node.lineno), node.lineno
            )
        function = p.Function(node, parameters, self._block(node.body), node.lineno)
        function.name = node.name
        function.is_mentioned = bool(self._code.uses(node.name) or self._code.attributes(node.name))
        decorators = _last_names(node.decorator_list)
        if isinstance(self._code.scope(node), ast.ClassDef) and placed and "staticmethod" not in decorators:
            function.receiver, function.parameters = parameters[0].variable, parameters[1:]
            is_property = decorators & {"property", "cached_property"}
            function.role = "" if "classmethod" in decorators else "property" if is_property else "method"
        return function

    def _class(self, node: ast.ClassDef) -> p.Node:
        annotated = [
            s.target.id for s in node.body if isinstance(s, ast.AnnAssign) and isinstance(s.target, ast.Name)
        ]
        # Each definition is taken as it is made, since a property's setter has the name of its getter.
        made = self._bound(node, node.name)
        steps: list[p.Node] = []
        members: list[tuple[str, p.Node]] = []
        for statement in node.body:
            steps.append(self._statement(statement))
            for name in _defined(statement):
                kept = p.Variable((statement, name), made.owner)
                steps.append(p.Assignment(kept, self._variable(node, name), statement.lineno))
                members.append((name, kept))
        kind = p.Class([self._value(base) for base in node.bases], members, node.lineno, annotated)
        return p.Block([*steps, p.Assignment(made, kind, node.lineno)])

    def _bound(self, binding: ast.AST, name: str) -> p.Variable:
        return self._variable(self._code.home(binding, name), name)

    def _temporary(self, node: ast.AST) -> p.Variable:
        return p.Variable(node, self._variable(self._code.evaluated_in(node), "").owner)

    def _variable(self, scope: ast.AST, name: str) -> p.Variable:
        """The variables of a class or a comprehension live with those of the function around it."""
        module, owner = self._code.module, scope
        while isinstance(owner, ast.ClassDef | Comprehension):
            owner = self._code.evaluated_in(owner)
        is_top = owner is module or (bool(self._code.header) and owner is module.body[0])
        return p.Variable((scope, name), None if is_top else owner)


def _last_names(nodes: Sequence[ast.expr]) -> set[str]:
    called = (each.func if isinstance(each, ast.Call) else each for each in nodes)
    return {getattr(each, "attr", None) or getattr(each, "id", "?") for each in called}


def _untidied(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _TIDIERS:
        if node.args:
            break
        node = node.func.value
    return node


def _defined(statement: ast.stmt) -> list[str]:
    return sorted(filter(None, map(bound_name, own_nodes(statement))))
