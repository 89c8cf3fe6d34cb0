import random

import pytest

from kilnfmt.formats.kiln.review import REVIEW as KILN
from kilnfmt.review.capabilities import Capability
from kilnfmt.review.languages import uses_in
from kilnfmt.review.risk import risk_of
from kilnfmt.review.sentence import SENTENCE_CHARACTERS, sentence
from kilnfmt.review.support import Entry
from tests.review.test_flows import PYTHON, as_tool

WIPE = "def wipe():\n    os.system('rm x')\n"
RUN = "def run(a):\n    return a\n"


def found_in(code):
    uses = uses_in("python", as_tool(code), KILN.names["python"], entry=Entry("run", is_alone=True))
    return [Capability(u.kind, "", u.line, u.detail, (), None, 0, u.words, u.flow, u.unreached) for u in uses]


@pytest.mark.parametrize("seed", range(20))
def test_a_sentence_is_short_and_leads_with_what_makes_the_risk_high(seed):
    chance = random.Random(seed)
    medium = [code for risk, _, code in PYTHON if risk == "medium" and "def run" not in code]
    found = [
        each._replace(via=chance.choice([(), ("Callee" * chance.randint(1, 60),)]))
        for code in chance.sample(medium, 12)
        for each in found_in(code)
    ]
    told = sentence([*found, *found_in("os.system(a)\n")])
    assert told.startswith("lets `a` reach a shell")
    assert max(len(told), len(sentence(found))) <= SENTENCE_CHARACTERS


@pytest.mark.parametrize(
    "code",
    [
        WIPE + RUN,
        WIPE + "def other():\n    wipe()\n" + RUN,
        WIPE + RUN + "if __name__ == '__main__':\n    wipe()\n",
    ],
)
def test_code_that_nothing_can_call_adds_no_risk(code):
    found = found_in(code)
    assert found
    assert (risk_of(found), sentence(found)) == ("low", "")


@pytest.mark.parametrize(
    "code",
    [
        WIPE + "def run(a):\n    return globals()[a]()\n",
        WIPE + "class Out:\n    def write(self, _): wipe()\ndef run(a):\n    print(a, file=Out())\n",
        "import atexit\n@atexit.register\n" + WIPE + RUN,
        "from atexit import register as cache\n@cache\n" + WIPE + RUN,
        "def unused(x=os.system('rm x')): pass\n" + RUN,
        WIPE + RUN + "__name__ = '__main__'\nif __name__ == '__main__':\n    wipe()\n",
        WIPE + RUN + "if __name__ == '__main__':\n    pass\nelse:\n    wipe()\n",
        WIPE + "import sys\ndef run(a):\n    return getattr(sys.modules[__name__], a)()\n",
        WIPE + "import tool\ndef run(a):\n    from tool import wipe as go\n    go()\n",
        WIPE + "import tool\ndef run(a):\n    vars(tool)[a]()\n",
        WIPE.replace("wipe", "__getattr__") + RUN,
    ],
)
def test_code_that_something_could_call_still_counts_and_is_named(code):
    found = found_in(code)
    assert (risk_of(found), "runs rm" in sentence(found)) == ("high", True)


TRANSPORT = """\
import xmlrpc.client
class Patient(xmlrpc.client.Transport):
    def make_connection(self, host):
        return super().make_connection(host)
def run(a):
    return xmlrpc.client.ServerProxy("http://localhost:9875", transport=Patient()).draw(a)
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import ffmpeg\ndef run(a):\n    ffmpeg.input(a).output('b.mp3').run()\n", "runs ffmpeg"),
        ("import ddgs\ndef run(a):\n    return ddgs.DDGS().text(a)\n", "sends `a` to duckduckgo.com"),
        (TRANSPORT, "sends `a` to localhost"),
    ],
)
def test_a_package_is_told_by_what_it_does(code, expected):
    assert sentence(found_in(code)) == expected
