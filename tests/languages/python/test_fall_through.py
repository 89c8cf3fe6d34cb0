import ast

import pytest

from kilnfmt.languages.python.fall_through import can_fall_through


@pytest.mark.parametrize("keyword", ["except", "except*"])
@pytest.mark.parametrize(("handler", "expected"), [("raise RuntimeError", False), ("print()", True)])
def test_a_try_that_returns_ends_only_through_a_handler(keyword, handler, expected):
    code = f"try:\n    return work()\n{keyword} ValueError:\n    {handler}\n"
    assert can_fall_through(ast.parse(code).body) is expected
