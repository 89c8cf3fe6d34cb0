"""Pairs of small tools: one with a mistake that is worth a warning, and a like one that is not."""

import pytest

from tests.support.many import check_each
from tests.support.projects import schema, write_tool

UNREACHED = """\
import os, re, subprocess, time, urllib.request
from kiln import tools
SEEN = []
class Base:
    def name(self):
        return "a"
class Depot(Base):
    async def other(self, text, rows=[]):
        rows.append(f"{format}")
        SEEN.append(rows.sort())
        time.sleep(input())
        urllib.request.urlopen(text)
        subprocess.run(text, shell=True)
        tools.missing(re.compile("("), open("notes.txt"), os.getcwd())
        return lost
def run(text):
    return Depot().name() + text + {}
"""
KEPT = "import queue\nLINK = None\ndef get():\n    global LINK\n    if LINK:\n        LINK = None\n"
KEPT += "    LINK = queue.Queue()\n    return {}\ndef run(text):\n    return [str(get()), text]\n"
LOOP = "def run(text):\n    found = []\n    for word in text.split():\n"
LOOP += "        def size():\n            return len(word)\n        found.append({})\n    return str(found)\n"
CALLS = "def use(value):\n    return {}\ndef run(text):\n    return [text, use(id)]\n"
RUN = "def run(text):\n    {}\n    return text\n"

PAIRS = [
    ("builtin-as-value", RUN, 'text += f"{format}"', "text += format(1, 'x')"),
    ("builtin-as-value", RUN, "text = [text, type == 'a']", "text = [text, isinstance(text, type)]"),
    ("builtin-as-value", RUN, "text = str({'id': id})", "text = str({'id': id, 'len': len}[text])"),
    ("builtin-as-value", RUN, "text = str(dict(a=text, id=id))", "text = sorted(map(format, text), key=id)"),
    ("builtin-as-value", CALLS, "str(value)", "value(1)"),
    ("state-between-calls", KEPT, "1", "LINK"),
    ("ruff:F821", UNREACHED, "str(Depot().other)", "'b'"),
    ("ruff:F841", RUN, "shorter = text.strip()", "response = text.strip()"),
    ("ruff:F401", RUN, "import os", "try: import os\n    except ImportError: pass"),
    ("ruff:B006", "def run(text, _seen=[]):\n    return {}\n", "_seen.append(text)", "[text, *_seen]"),
    ("ruff:B023", LOOP, "size", "size()"),
    ("ruff:SIM222", RUN, "text = [1 if 'a' or 'b' in text else 0]", "text += f'a'"),
]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    root = tmp_path_factory.mktemp("noise")
    for number, (_, code, *fillings) in enumerate(PAIRS):
        for side, filling in enumerate(fillings):
            head, _, tail = code.rpartition("{}")
            write_tool(root / f"{number}-{side}", "1", "main", head + filling + tail)
    described = {"text": {"type": "string", "description": "A text."}, "case": {"type": "string"}}
    for name, properties in {"some": described, "none": described | {"text": {"type": "string"}}}.items():
        code = "def run(text, case):\n    return text + case\n"
        write_tool(
            root / name, "1", "main", code, schema(text="string", case="string") | {"properties": properties}
        )
    return check_each(root)


@pytest.mark.parametrize("number", range(len(PAIRS)))
def test_only_the_mistake_is_reported(found, number):
    assert PAIRS[number][0] in [f["rule"] for f in found[f"{number}-0"]]
    assert [f["rule"] for f in found[f"{number}-1"]] == []


def test_a_parameter_needs_a_description_only_if_others_have_one(found):
    assert [[f["rule"] for f in found[name]] for name in ("some", "none")] == [["undescribed-parameter"], []]
