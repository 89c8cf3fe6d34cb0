import ast

from hypothesis import given
from hypothesis import strategies as st

from kilnfmt.languages.python.edits import edited, renaming, replaced
from kilnfmt.languages.python.rewriting import parsed

LINES = ["old", "# old", "'old é'; old.old", "older = 価格.old", "(old,  old)", "", "\f"]
RENAMED = ["new", "# old", "'old é'; new.new", "older = 価格.new", "(new,  new)", "", "\f"]


@given(st.lists(st.tuples(st.integers(0, len(LINES) - 1), st.sampled_from(["\n", "\r\n", " \r"]))))
def test_a_renaming_touches_only_the_names_whatever_the_line_ends(lines):
    before, after = ("".join(texts[number] + end for number, end in lines) for texts in (LINES, RENAMED))
    code = parsed(before)
    nodes = [*code.uses("old"), *code.nodes(ast.Attribute)]
    assert edited(before, renaming(code.lines, "old", [(node, "new") for node in nodes])) == after


def test_a_removed_statement_takes_its_decorators_and_its_line_along():
    code = parsed("a = 1\n\n@cache\ndef f(): pass\n\nb = 2\n")
    assert replaced(code.source.text, [(code.module.body[1], "")]) == "a = 1\n\nb = 2\n"
