"""What the flows skip in order to be quick loses no flow, and a changed copy keeps its fields apart."""

import pytest

from kilnfmt.review.languages import uses_in
from kilnfmt.review.support import Entry

SETTINGS = """
@dataclasses.dataclass
class Job:
    line: str
    note: str
class Model(pydantic.BaseModel):
    line: str
    note: str
class Mixin(typing.Protocol):
    def __init__(self, note): self.note = note
"""


def reach_a_shell(body, below=""):
    code = f"import dataclasses, io, os, typing, pydantic\n{SETTINGS}def run(a, b):\n    {body}\n{below}"
    uses = uses_in("python", code, entry=Entry("run"))
    assert all(use.kind != "dynamic-code" for use in uses)
    return {use.flow.name for use in uses if use.flow and use.flow.sink == "shell"}


@pytest.mark.parametrize(
    "body",
    [
        "x = y = ''\n    while b:\n        os.system(y); y = x; x = a",
        "x = ''\n    while b:\n        if b: x = 'ls'\n        for _ in 'ab': os.system(x)\n        x = a",
        "x = ''\n    while b:\n        try: raise ValueError(x)\n"
        "        except ValueError as e: os.system(str(e))\n        x = a",
        "out = io.StringIO()\n    for _ in b:\n        os.system(out.getvalue()); out.write(a)",
        "os.system(dataclasses.replace(Job(a, b), note='').line)",
        "os.system(dataclasses.replace(Job('ls', b), line=a).line)",
        "os.system(Model(line='ls', note=b).model_copy(update={'line': a}).line)",
        "os.system(dataclasses.replace(a, note='').line)",
    ],
)
def test_just_the_argument_that_gets_there_reaches_the_shell(body):
    assert reach_a_shell(body) == {"a"}


def test_a_handler_catches_what_a_hook_raises_that_no_call_names():
    body = "global held; held = a\n    try: len(Sized())\n    except ValueError as e: os.system(str(e))"
    below = "class Sized:\n    def __len__(self): raise ValueError(held)\n"
    assert reach_a_shell(body, below) == {"a"}


def test_a_protocol_gives_an_object_no_attribute_that_holds_all_its_others():
    assert reach_a_shell("os.system(Mixin(b).line)") == set()


def test_a_body_that_starts_with_a_function_is_followed_to_its_end():
    code = "def same(text):\n    return text\nimport os\nreturn os.system(same(query))\n"
    uses = uses_in("python", code, entry=Entry(names=("query",)))
    assert [use.detail for use in uses if use.flow] == ["`query` reaches a shell"]


@pytest.mark.parametrize(
    "stray", ["break", "nonlocal a", "await b", "def twice(c, c): pass", "from __future__ import braces"]
)
def test_code_that_only_the_compiler_refuses_is_still_followed(stray):
    assert reach_a_shell("os.system(a)", stray) == {"a"}
