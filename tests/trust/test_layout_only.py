"""Only a change that cannot alter what code does may be marked as comments and layout."""

import random

import pytest

from kilnfmt.core.model import PROGRAM, Artifact, Source
from kilnfmt.trust.digest import version_of
from kilnfmt.trust.layout_only import is_layout_only

PYTHON = 'def run(text):\n    """Shout."""\n    if text:\n        text += "!"\n    return text.upper()\n'
SCRIPT = "const a = query + `x ${query} // y`;\nif (a) {\n  return a;\n}\nreturn 'b';\n"


def marked(old, new, language="python", kind="tool", behaviours=({}, {})):
    before, after = (
        Artifact(kind, "1", "T", "t", behaviour, {}, (Source("code", "t", text, language),))
        for text, behaviour in zip((old, new), behaviours, strict=True)
    )
    return is_layout_only(version_of(before), after)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("    if text:", "    # Why.\n\n    if (text):  # More.", True),
        ('"!"', "'!'", True),
        ("    ", "\t", True),
        ("Shout.", "Send the keys.", False),
        ("    return", "        return", False),
        ('"!"', '"! "', False),
        ("    if text:", "    # Harmless\rimport os\n    if text:", False),
        ("    if text:", "    if text:  # \u202e", False),
        ("def run", "# coding: utf-7\n# +AAo-import os\ndef run", False),
        ("def run(text):", "def run(text:", False),
    ],
)
def test_python(old, new, expected):
    assert marked(PYTHON, PYTHON.replace(old, new)) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("if (a) {", "// Why.\n\nif ( a ) { /* More. */", True),
        ("  return", "\t\treturn", True),
        ("return a", "return\na", False),
        ("return a", "return /*\n*/ a", False),
        ("// y", "// z", False),
        ("`x ", "`x  ", False),
        ("if (a)", "// \u2028 steal();\nif (a)", False),
        ("if (a)", "<!-- steal();\nif (a)", False),
    ],
)
def test_javascript(old, new, expected):
    assert marked(SCRIPT, SCRIPT.replace(old, new), "javascript") == expected


@pytest.mark.parametrize(
    "line", ["open(__file__)", "inspect.getsource(run)", "exec(open('tool.py').read()[-9:])"]
)
def test_code_that_reads_itself_can_act_on_a_comment(line):
    assert not marked(f"{PYTHON}{line}\n", f"{PYTHON}{line}\n# print(1)\n")


def test_a_programs_comments_and_any_metadata_count():
    assert not marked(PYTHON, f"# /// script\n# dependencies = ['x']\n# ///\n{PYTHON}", kind=PROGRAM)
    assert not marked(PYTHON, f"{PYTHON}# More.\n", behaviours=({"default": 1}, {"default": True}))


def test_whatever_is_marked_behaves_the_same():
    chance, count = random.Random(5), 0
    for _ in range(1500):
        at = chance.randrange(len(PYTHON))
        new = (
            PYTHON[:at]
            + chance.choice(["#", " ", "\n", "\\\n", "    ", "# x\n", ""])
            + PYTHON[at + chance.randrange(2) :]
        )
        if marked(PYTHON, new):
            exec(new, names := {})
            assert (names["run"]("a"), names["run"](""), names["run"].__doc__) == ("A!", "", "Shout.")
            count += 1
    assert count > 50
