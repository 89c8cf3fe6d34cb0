import random

import pytest

from kilnfmt.languages.javascript.control_flow import falls_off_end
from kilnfmt.languages.javascript.nodes import SCRIPT_BYTES
from kilnfmt.languages.javascript.script import Script
from tests.support.n8n import in_node

VALID = [
    "",
    "return await query",
    "const query = 1; var a; var a; function a() {}",
    "for (const a of b) { const a = 1 } for (let i = 0; ; ) { let i }",
    "try {} catch (e) { var e } { let a } { let a }",
    "a: for (;;) { for (;;) continue a } b: { break b } switch (a) { default: break }",
    "const f = () => {\n}\n[...a, ...b].forEach(f)",
    "return '" + "é😀" * 2000 + "' + " + "é" * 999,
    "let a\nin_stock = 1",
    "x = { await: 1, class: 2, if() {} }.class; [a, , b] = c; ({ a = 1, b: [c] } = d)",
    "x = (a ?? b) || c; y = (-1) ** 2; z = /[)(*]\\((?:a|b)*?/gu",
    "class A { #x = 1; static { } async *y() { yield await 1 } }",
    "function f() { var await = 1 } const g = function g() { let g }",
    "return 'a\0b\ud800' // é",
    "for await (const a of b); return import('x')",
]
INVALID = [
    "return 'a",
    "if (a) { return 1",
    "return a b",
    "} return 1; {",
    "let a: number = 1",
    "const a = 1; let a = 2",
    "function f(a) { const a = 1 }",
    "try {} catch (e) { let e }",
    "const a;",
    "break",
    "for (;;) { [].map(() => { continue }) }",
    "x: { continue y }",
    "import a from 'a'",
    "export const a = 1",
    "return <b>a</b>",
    "[1].map(a => await a)",
    "try { a }",
    "if (a) const b = 1",
    "return a ?? b || c",
    "return -1 ** 2",
    "return /(a/",
    "return /*a/gg",
    "return /a/x",
    "return f(a,, b)",
    "function () {}",
    "a?.b = 1",
    "1++",
    "return “a”",
    "def f(x):\n    return x",
]


def test_syntax_errors_are_those_that_node_finds():
    scripts = VALID + INVALID
    refused = ["error" in outcome for outcome in in_node([(script, None) for script in scripts])]
    assert refused == [script in INVALID for script in scripts]
    assert [script for script in scripts if Script(script).fault] == INVALID


def test_a_fault_is_placed_in_characters():
    assert Script("// é\r\nconst é = 'é', é = 2").fault.place == (2, 16, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", ["x" * (SCRIPT_BYTES + 1), "[" * 5000 + "]" * 5000, "1" + "+1" * 5000, "/* " * 85_000], ids=len
)
def test_code_past_a_limit_is_a_fault(text):
    assert Script(text).fault.over_limit


def _statement(chance, depth, in_loop):
    """Each `c()` takes the next bit of `query`, so that running with every query takes every path."""
    simple = ["return 1;", "throw Error();", "c();", "(() => { return 1; })();", *["break;"] * in_loop]
    if depth == 0:
        return chance.choice(simple)

    def inner(loop=in_loop):
        return " ".join(_statement(chance, depth - 1, loop) for _ in range(chance.randint(1, 2)))

    return chance.choice(
        [
            lambda: f"if (c()) {{ {inner()} }}",
            lambda: f"if (c()) {{ {inner()} }} else {{ {inner()} }}",
            lambda: f"while (true) {{ {inner(True)} if (c()) throw Error(); }}",
            lambda: f"do {{ {inner(True)} }} while (false);",
            lambda: f"switch (c()) {{ case true: {inner(True)} default: {inner(True)} }}",
            lambda: f"try {{ if (c()) throw Error(); {inner()} }} catch {{ {inner()} }}",
            lambda: f"try {{ {inner()} }} finally {{ {inner()} }}",
        ]
    )()


def test_a_script_falls_off_its_end_exactly_if_some_run_in_node_does():
    chance = random.Random(3)
    head = "let n = 0; const c = () => n > 6 || !!((query >> n++) & 1);"
    scripts = [head + _statement(chance, 2, False) for _ in range(150)]
    runs = in_node([(script, bits) for script in scripts for bits in range(128)])
    fell = [{} in runs[index * 128 : (index + 1) * 128] for index in range(len(scripts))]
    assert 10 < sum(fell) < 140
    assert [
        script for script, did in zip(scripts, fell, strict=True) if falls_off_end(Script(script)) != did
    ] == []
