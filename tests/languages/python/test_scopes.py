"""Python itself is the oracle: each program says, by running, which binding its last `x` saw."""

import ast

import pytest

from kilnfmt.languages.python.rewriting import parsed, renamed

PROGRAMS = [
    "x = 1\nseen = x",
    "x = 1\ndef f():\n    x = 2\n    return x\nseen = f()",
    "x = 1\ndef f():\n    [x for x in (2,)]\n    return x\nseen = f()",
    "x = 1\ndef f():\n    [(x := 2) for _ in (0,)]\n    return x\nseen = f()",
    "x = 1\nclass C:\n    x = 2\n    def f(self):\n        return x\nseen = C().f()",
    "x = 1\nclass C:\n    x = 2\n    y = [v for v in (x,)]\nseen = C.y[0]",
    "x = 1\nclass C:\n    x = 2\n    y = [x for _ in (0,)]\nseen = C.y[0]",
    "x = 1\ndef f():\n x = 2\n def g():\n  global x\n  return x\n return g()\nseen = f()",
    "x = 1\ndef f():\n x = 2\n def g():\n  nonlocal x\n  return x\n return g()\nseen = f()",
    "x = 1\ndef f(y=x):\n    x = 2\n    return y\nseen = f()",
    "x = 1\ndef f():\n    x = 2\n    return (lambda: x)()\nseen = f()",
]


def seen_by_python(text):
    namespace = {}
    exec(text, namespace)
    return namespace


@pytest.mark.parametrize("text", PROGRAMS)
def test_a_name_stands_for_the_variable_that_python_gives_it(text):
    code = parsed(text)
    use = max(code.uses("x"), key=lambda name: (name.lineno, name.col_offset))
    values = [ast.literal_eval(code.parent(binding).value) for binding in code.visible_bindings(use)]
    assert values == [seen_by_python(text)["seen"]]


@pytest.mark.parametrize("text", PROGRAMS)
def test_renaming_a_top_level_variable_changes_no_result(text):
    after = seen_by_python(renamed(parsed(text), "x", "größe"))
    assert (after["seen"], after["größe"], "x" in after) == (seen_by_python(text)["seen"], 1, False)
