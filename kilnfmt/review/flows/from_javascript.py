"""Rewrite JavaScript as a `program`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kilnfmt.languages.javascript.nodes import ACCESSES, FUNCTIONS, Node, unescaped
from kilnfmt.languages.javascript.scopes import NAME_NODES
from kilnfmt.languages.javascript.script import Script
from kilnfmt.review.flows import ir as p
from kilnfmt.review.flows.checks import fixes_host, is_plain_word
from kilnfmt.review.support import Entry

_TIDIERS = ("toLowerCase", "toUpperCase", "trim")
_COMPARISONS = ("==", "===", "!=", "!==", "<", "<=", ">", ">=", "instanceof", "typeof", "void", "delete")


def program_of(script: Script, entry: Entry) -> p.Node:
    rewriter = _Rewriter(script, entry)
    variables = filter(None, map(script.scopes.globals.get, (*entry.names, *entry.unchecked)))
    given = [
        p.Assignment(p.Variable(each, None), p.Arguments(each.name, each.name in entry.names), 0)
        for each in variables
    ]
    return p.Block([*given, rewriter.value(script.root)])


class _Rewriter:
    def __init__(self, script: Script, entry: Entry) -> None:
        self._script, self._given = script, (*entry.names, *entry.unchecked)
        self._properties = {
            node.text for node in script.nodes("property_identifier") if node.role == "property"
        }

    def value(self, node: Node | None) -> p.Node:
        if node is None:
            return p.Node()
        line, children = self._script.line(node), node.children
        match node.type:
            case "program" | "statement_block":
                return self._block(children)
            case "expression_statement" if children:
                result = self.value(children[0])
                if isinstance(result, p.Call):
                    result.is_statement = True
                return result
            case "variable_declarator":
                return self._assigned(node["name"], self.value(node.field("value")), line)
            case "assignment_expression" | "augmented_assignment_expression":
                value = self._operation(node, line) if node.type[1] == "u" else self.value(node["right"])
                if node.wrapped.parent.type != "expression_statement" and node["left"].type in NAME_NODES:
                    # It may stand where it is skipped, so it adds to what the variable held.
                    value = p.Either([value, self._variable(node["left"])])
                return self._assigned(node["left"], value, line)
            case "if_statement" | "ternary_expression":
                cases, last = [], node
                while last.type == node.type:
                    cases.append((self._test(last["condition"]), self.value(last["consequence"])))
                    last = last["alternative"]
                    last = last.children[0] if last.type == "else_clause" and last.children else last
                return p.Branches(cases, self.value(last))
            case "switch_statement":
                return self._switch(node, line)
            case "for_in_statement":
                held = self._temporary(node)
                items = p.Call(p.Outside("Object.keys", line), [held], line) if node.has("in") else held
                step = p.Block(
                    [self._assigned(node["left"], p.Items(items, line), line), self.value(node["body"])]
                )
                return p.Block([p.Assignment(held, self.value(node["right"]), line), p.Loop(step)])
            case "for_statement" | "while_statement" | "do_statement":
                repeated = [self.value(child) for child in children if child.role != "initializer"]
                return p.Block([self.value(node.field("initializer")), p.Loop(p.Block(repeated))])
            case "try_statement":
                handlers = [self.value(handler) for handler in filter(None, [node.field("handler")])]
                ending = self.value(node["finalizer"]) if node.field("finalizer") else None
                return p.Attempt(self.value(node["body"]), handlers, ending)
            case "catch_clause":
                return p.Block(
                    [self._assigned(node["parameter"], p.Caught(), line), self.value(node["body"])]
                )
            case "labeled_statement":
                return p.Loop(self.value(node["body"]))
            case "return_statement" | "throw_statement":
                how = node.type == "return_statement"
                return p.Leave("return" if how else "raise", self.value(next(iter(children), None)), line)
            case "break_statement" | "continue_statement":
                return p.Leave("jump", p.Node(), line)
            case "yield_expression":
                given = self.value(next(iter(children), None))
                return p.Leave("yield", given if node.has("*") else p.unordered(given, line), line)
            case "class" | "class_declaration":
                return self._named(node, self._class(node, line), line)
            case kind if kind in FUNCTIONS:
                return self._named(node, self._function(node, line), line)
        return self._expression(node, line)

    def _expression(self, node: Node, line: int) -> p.Node:
        children = node.children
        match node.type:
            case "string" | "template_string":
                parts = [
                    self.value(part.children[0]) if part.children else p.String(unescaped(part.text))
                    for part in children
                ]
                words = [part.text for part in parts if isinstance(part, p.String)]
                return (
                    p.String("".join(words))
                    if len(words) == len(parts)
                    else p.Concatenation([p.String(""), *_joined(parts)], line)
                )
            case "regex" if re.fullmatch(r"(?:[\w :-]|\\[^\w])+", pattern := node["pattern"].text):
                return p.String(re.sub(r"\\(.)", r"\1", pattern))
            case "number" | "true" | "regex" | "update_expression":
                return p.Number()
            case kind if kind in NAME_NODES:
                variable = self._script.scopes.variable(node)
                if variable.declarations or variable.name in self._given:
                    return self._variable(node)
                if variable.name == "__dirname":
                    return p.String(".")
                name = "" if variable.name in ("globalThis", "global") else variable.name
                return p.Either([self._variable(node), p.Outside(name, line)])
            case "this":
                return (
                    p.Variable(("this", node.this_owner), node.this_owner)
                    if node.this_owner
                    else p.Outside("", line)
                )
            case "super":
                bodies = (above for above in node.ancestors() if above.type == "class_body")
                return p.Either(self._bases(next(bodies, node).parent))
            case kind if kind in ACCESSES:
                return p.Member(self.value(node["object"]), self._key(node), self._script.line(children[-1]))
            case "call_expression" | "new_expression":
                return self._call(node)
            case "array":
                return p.listed([self.value(child) for child in children], line)
            case "object":
                return p.Collection([self._entry(child) for child in children], False, line)
            case "spread_element" if children:
                return p.Spread(self.value(children[0]))
            case "binary_expression" | "unary_expression" if node.has("!", "&&", "in", *_COMPARISONS):
                return self._test(node)
            case "binary_expression":
                return self._operation(node, line)
            case "unary_expression":
                return p.Number([self.value(node["argument"])])
        return (
            p.Block([self.value(child) for child in children])
            if len(children) != 1
            else self.value(children[0])
        )

    def _block(self, statements: Sequence[Node]) -> p.Node:
        hoisted = sorted(
            statements, key=lambda statement: not statement.type.endswith("function_declaration")
        )
        return p.Block([self.value(statement) for statement in hoisted])

    def _call(self, node: Node) -> p.Node:
        callee = (node.field("function") or node["constructor"]).bare
        line = self._script.line(callee.children[-1] if callee.type in ACCESSES else node)
        if node.type == "call_expression" and (module := self._script.loaded_module(node)):
            return p.Outside(f"node:{module.removeprefix('node:')}".replace("node:process", "process"), line)
        given = node["arguments"]
        if given.type == "template_string":
            # A tag gets the values apart from the text, unless it is the one that only joins them.
            if self._script.dotted(callee) == "String.raw":
                return self.value(given)
            values = [self.value(part.children[0]) for part in given.children if part.children]
            return p.Call(self.value(callee), [p.Number(), *values], line)
        arguments = [self.value(child) for child in given.children]
        if callee.type in ACCESSES and re.fullmatch(r"""\(/\\/[+*]?\$/g?, *(?:''|"")\)""", given.text[:30]):
            return p.Call(
                p.Member(self.value(callee["object"]), p.String("rstrip"), line), [p.String("/")], line
            )
        this = p.Variable(("this", node.this_owner), node.this_owner)
        if callee.type == "super":
            return p.Call(
                p.Member(self.value(callee), p.String("constructor"), line), arguments, line, receiver=this
            )
        is_inherited = callee.type in ACCESSES and callee["object"].type == "super"
        return p.Call(self.value(callee), arguments, line, receiver=this if is_inherited else None)

    def _operation(self, node: Node, line: int) -> p.Node:
        left, operands = node["left"], [node["right"]]
        while node.has("+") and left.type == "binary_expression" and left.has("+"):
            operands.append(left["right"])
            left = left["left"]
        parts = [self.value(operand) for operand in (left, *reversed(operands))]
        if node.has("+", "+="):
            return p.Concatenation(parts, line)
        return (
            p.Either(parts, node.has("||")) if node.has("||", "??", "||=", "??=", "&&=") else p.Number(parts)
        )

    def _test(self, node: Node) -> p.Node:
        node = node.bare
        line, left, right = self._script.line(node), node["left"], node["right"]
        if node.type == "unary_expression" and node.has("!"):
            return p.Not(self._test(node["argument"]))
        if node.type == "binary_expression" and node.has("&&"):
            return p.All([self._test(left), self._test(right)])
        if node.type == "binary_expression" and node.has("||"):
            return p.Not(p.All([p.Not(self._test(left)), p.Not(self._test(right))]))
        if node.type == "binary_expression" and node.has("in"):
            return p.OneOf(self._subject(left), self.value(right), line)
        if node.type == "binary_expression" and node.has("==", "===", "!=", "!==") and right.type == "string":
            test = p.OneOf(self._subject(left), p.listed([self.value(right)], line), line)
            return test if node.has("==", "===") else p.Not(test)
        if node.type.endswith("ary_expression") and node.has(*_COMPARISONS):
            return p.Number([p.for_effect(*map(self.value, node.children))])
        callee, arguments = node["function"], node["arguments"].children
        owner, method = self._script.scopes.followed(callee["object"]), self._script.key(callee)
        first = arguments[0] if len(arguments) == 1 and callee.type == "member_expression" else None
        if (
            first
            and method == "test"
            and is_plain_word(owner["pattern"].text)
            and "m" not in owner["flags"].text
        ):
            return p.OneOf(self._subject(first), p.listed([p.Number()], line), line)
        if first and method == "startsWith" and fixes_host(start := self._script.string(first) or ""):
            return p.OneOf(self.value(callee["object"]), p.starting(start, line), line)
        is_look_up = callee.type == "member_expression" and self._script.key(callee) in ("includes", "has")
        if is_look_up and len(arguments) == 1:
            # As a test its value does not matter, and a text's own `includes` narrows nothing.
            return p.OneOf(self._subject(arguments[0]), self.value(callee["object"]), line)
        return self.value(node)

    def _subject(self, node: Node) -> p.Node:
        while node.type == "call_expression" and self._script.key(node["function"]) in _TIDIERS:
            node = node["function"]["object"]
        return self.value(node)

    def _switch(self, node: Node, line: int) -> p.Node:
        """A loop of the cases, since each may fall through to the next."""
        cases = []
        for case in node["body"].children:
            body = self._block([child for child in case.children if child.role != "value"])
            cases.append((self.value(case.field("value")), body))
        return p.Block([self.value(node["value"]), p.Loop(p.Branches(cases))])

    def _entry(self, node: Node) -> tuple[p.Node | None, p.Node]:
        if node.type == "spread_element":
            return None, self.value(node)
        if node.type == "method_definition":
            return self._key(node["name"]), self._function(node, self._script.line(node))
        return self._key(node), self.value(node.field("value") or node)

    def _key(self, node: Node) -> p.Node:
        key = node.field("index") or node.field("property") or node.field("key") or node.field("left") or node
        if key.type == "number" or (
            key.role != "index" and key.type.endswith(("identifier", "identifier_pattern"))
        ):
            return p.String(unescaped(key.text))
        return self.value(key)

    def _assigned(self, target: Node, value: p.Node, line: int) -> p.Node:
        target = target.bare
        if target.type in NAME_NODES:
            return p.Assignment(self._variable(target), value, line)
        if isinstance(place := self.value(target) if target.type in ACCESSES else None, p.Member):
            return p.Assignment(place, value, line)
        held = self._temporary(target)
        return p.Block([p.Assignment(held, value, line), *self._unpacked(target, held, line), held])

    def _unpacked(self, pattern: Node, value: p.Node, line: int) -> Iterator[p.Node]:
        if pattern.type.endswith("assignment_pattern"):
            yield self._assigned(pattern["left"], p.Either([value, self.value(pattern["right"])]), line)
            return
        # A list with gaps has more commas than its names need, and then no name's position is known.
        is_placed = pattern.tokens.get(",", 0) < len(pattern.children)
        for index, entry in enumerate(pattern.children):
            if entry.type == "rest_pattern":
                yield self._assigned(entry.children[0], value, line) if entry.children else p.Node()
            elif pattern.type == "object_pattern":
                yield self._assigned(
                    entry.field("value") or entry, p.Member(value, self._key(entry), line), line
                )
            else:
                yield self._assigned(
                    entry, p.Member(value, p.String(str(index)) if is_placed else p.Number(), line), line
                )

    def _named(self, node: Node, value: p.Node, line: int) -> p.Node:
        name = node.field("name")
        if name is None or not self._script.scopes.is_name(name):
            return value
        return p.Assignment(self._variable(name), value, line)

    def _function(self, node: Node, line: int) -> p.Function:
        parameters, steps = [], []
        for given in [node["parameter"]] if node.field("parameter") else node["parameters"].children:
            held, is_rest = p.Variable(given, node), given.type == "rest_pattern" and bool(given.children)
            parameters.append(p.Parameter("", held, None, "rest" if is_rest else "one"))
            target = given.children[0] if is_rest else given
            own = p.Variable((given,), node)
            if target.type in NAME_NODES:
                steps.append(self._assigned(target, held, line))
            else:
                steps += [p.Assignment(own, held, line), *self._unpacked(target, own, line)]
        source = node.field("body") or node["value"]
        body = self.value(source)
        body = body if source.type == "statement_block" else p.Leave("return", body, line)
        function = p.Function(node, parameters, p.Block([*steps, body]), line)
        if node.type != "arrow_function":
            function.receiver = p.Variable(("this", node), node)
            function.role = "property" if node.has("get") or node.type == "field_definition" else ""
        name = node.field("name") or node.parent.field("name")
        function.name = (name or node.parent["key"]).text[:20]
        if name and self._script.scopes.is_name(name):
            function.is_mentioned = bool(self._script.scopes.variable(name).reads)
        elif name:
            function.is_mentioned = name.text in self._properties
        return function

    def _class(self, node: Node, line: int) -> p.Node:
        """A field is taken as a property, so that it is worked out with the object as `this`."""
        members: list[tuple[str, p.Node]] = [
            (
                (member.field("name") or member["property"]).text,
                self._function(member, self._script.line(member)),
            )
            for member in node["body"].children
            if member.type in FUNCTIONS
        ]
        for index, (name, made) in enumerate(members):
            if (
                isinstance(made, p.Function)
                and made.role
                and isinstance(made.key, Node)
                and made.key.has("static")
            ):
                members[index] = name, p.Call(made, [], made.line)
        return p.Class(self._bases(node), members, line)

    def _bases(self, kind: Node) -> list[p.Node]:
        return [self.value(child) for child in kind.children if child.type == "class_heritage"]

    def _temporary(self, node: Node) -> p.Variable:
        return p.Variable(node, node.function)

    def _variable(self, name: Node) -> p.Variable:
        variable = self._script.scopes.variable(name)
        first = variable.declarations[0] if variable.declarations else None
        if first and first.role == "name" and first.parent.type in FUNCTIONS:
            first = first.parent
        return p.Variable(variable, first and first.function)


def _joined(parts: Sequence[p.Node]) -> list[p.Node]:
    """An escape splits a literal, which must stay whole to be read as a URL or a command."""
    joined: list[p.Node] = []
    for part in parts:
        if joined and isinstance(part, p.String) and isinstance(last := joined[-1], p.String):
            part = p.String(last.text + part.text)
            joined.pop()
        joined.append(part)
    return joined
