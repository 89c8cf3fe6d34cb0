import json
import random
import re
import sysconfig
import textwrap
from pathlib import Path

import pytest

from kilnfmt.formats.kiln.review import REVIEW as KILN
from kilnfmt.formats.n8n.review import REVIEW as N8N
from kilnfmt.review.capabilities import Capability
from kilnfmt.review.flows.functions import MAX_CALL_DEPTH
from kilnfmt.review.flows.interpreter import Interpreter
from kilnfmt.review.flows.values import MAX_HOLES
from kilnfmt.review.languages import uses_in
from kilnfmt.review.risk import risk_of
from kilnfmt.review.sentence import sentence
from kilnfmt.review.support import Entry
from tests.review import flow_cases

MODULES = """asyncio base64 boto3 concurrent.futures dataclasses email.message functools http.client httpx
    json openai os pathlib psycopg requests shlex smtplib socket sqlite3 stripe subprocess urllib.parse
    urllib.request"""
PROPERTIES = {"region": {"enum": ["eu", "us"]}, "count": {"type": "integer"}, "city": {"type": "string"}}
SCHEMA = json.dumps({"type": "object", "properties": PROPERTIES})
TANGLED = "may run code that this review cannot see (code whose values are too tangled to follow)"


def cases_in(table):
    found = re.findall(r"(?m)^(\w+): ?(.*)\n((?: .*\n)+)", table)
    return [(risk, words, textwrap.dedent(code)) for risk, words, code in found]


def as_tool(code):
    imports = "".join(f"import {name}\n" for name in MODULES.split() if f"{name}." in code)
    return imports + (code if "def run(" in code else f"def run(a, b):\n{textwrap.indent(code, '    ')}")


def uses(code, language="python"):
    if language == "python":
        return uses_in(language, as_tool(code), KILN.names[language], entry=Entry("run", schema=SCHEMA))
    return uses_in(
        language,
        code,
        N8N.names[language],
        entry=Entry(names=("query",), unchecked=("$json",), schema=SCHEMA),
    )


def said(found):
    return sentence(Capability(u.kind, "", u.line, u.detail, words=u.words, flow=u.flow) for u in found)


PYTHON, JAVASCRIPT = cases_in(flow_cases.PYTHON), cases_in(flow_cases.JAVASCRIPT)


@pytest.mark.parametrize(
    ("language", "risk", "words", "code"),
    [*(("python", *case) for case in PYTHON), *(("javascript", *case) for case in JAVASCRIPT)],
)
def test_a_tool_is_told_in_one_true_sentence(language, risk, words, code):
    found = uses(code, language)
    told = said(found)
    assert (risk_of(found), f"{told[: len(words) - 3]}..." if words.endswith("...") else told) == (
        risk,
        words,
    )


def test_each_step_of_a_flow_has_its_line():
    code = (
        "def shell(line):\n    os.system(line)\n"
        "def run(a):\n    unrelated = 1\n    parts = {'tail': a}\n    command = 'ls ' + parts['tail']\n"
        "    shell(command)\n"
    )
    [flow] = [use.flow for use in uses(code) if use.flow]
    lines = as_tool(code).split("\n")
    assert [lines[number - 1].split()[0] for number in flow.lines] == [
        *("def", "parts", "command", "shell(command)", "def", "os.system(line)")
    ]


HIDERS = [
    "x = f'{x}'",
    "x = [0, x][1]",
    "x = {'k': x}.get('k')",
    "x = '{v}'.format(v=x)",
    "x = '%s' % x",
    "x = ''.join(c for c in x)",
    "x = json.loads(json.dumps({'k': x}))['k']",
    "x = (lambda v: v)(x)",
    "x, _ = x, 1",
    "*_, x = [1, 2, x]",
    "x = b and x or 'none'",
    "x = x if b else 'none'",
    "x = x[1:].upper()",
    "held = []\nheld.append(x)\nx = held.pop()",
    "for each in [x]:\n    x = each",
    "try:\n    raise ValueError(x)\nexcept ValueError as error:\n    x = str(error)",
    "def give():\n    yield y\ny = x\nx = next(give())",
    "class Holder:\n    def __init__(self, v): self.v = v\nx = Holder(x).v",
    "match {'k': x}:\n    case {'k': inner}:\n        x = inner",
    "buffer = io.StringIO()\nbuffer.write(x)\nx = buffer.getvalue()",
    "x = list(map(str, sorted([x])))[0]",
    "x = dict(zip('k', [x]))['k']",
]


@pytest.mark.parametrize("seed", range(60))
def test_no_chain_of_ordinary_steps_hides_a_value_and_none_invents_one(seed):
    steps = "\n".join(random.Random(seed).choices(HIDERS, k=6))
    for start, expected in (("a", {"a"}), ("'fixed'", set())):
        found = uses(f"import io\nx = {start}\n{steps}\neval(x)\n")
        assert {use.flow.name for use in found if use.flow} - {"b"} == expected, steps
        assert TANGLED not in said(found), steps


def chain(length):
    steps = "".join(f"def f{n}(x):\n    return f{n + 1}(x) + f{n + 1}(x)\n" for n in range(length))
    return f"{steps}def f{length}(x):\n    return open('a').read()\ndef run(a):\n    return f0(a)\n"


def test_calls_that_double_at_each_level_are_followed_once_and_a_longer_chain_is_high():
    assert said(uses(chain(MAX_CALL_DEPTH - 5))) == "reads a"
    assert said(uses(chain(MAX_CALL_DEPTH + 5))).startswith(TANGLED)


@pytest.mark.parametrize(
    "line",
    [
        "v{n} = a",
        "if a == 'k{n}': v{n} = a",
        "if b: a += '&k{n}=' + b",
        "a = [a]",
        "for v{n} in a: b = f'{{b}}{{v{n}}}'",
        "def f{n}(x): return open('a')",
    ],
)
def test_long_plain_code_is_within_the_limits(line):
    code = "".join(f"{line.format(n=n)}\n" for n in range(1500))
    assert said(uses(f"{code}open('a')\n")) == "reads a"


def test_a_value_that_gathers_more_than_is_followed_is_high():
    assert TANGLED in said(uses("".join(f"a += os.getenv('V{n}')\n" for n in range(MAX_HOLES + 20))))


def test_more_hosts_than_are_told_apart_are_shown_as_computed():
    hosts = [f"https://h{n}.example.com" for n in range(200)]
    found = [
        use.detail for use in uses(f"for url in {hosts}:\n    requests.get(url)\n") if use.kind == "host"
    ]
    assert {"h0.example.com", "computed"} <= set(found)


def test_a_failure_of_the_analysis_is_high_and_no_crash(monkeypatch):
    monkeypatch.delenv("KILNFMT_DEBUG", raising=False)
    monkeypatch.setattr(Interpreter, "run", lambda *_: 1 / 0)
    assert "kilnfmt itself failed" in said(uses("open('only here')\n"))


def test_real_modules_and_spliced_cases_never_raise(monkeypatch):
    monkeypatch.setenv("KILNFMT_DEBUG", "1")
    chance = random.Random(15)
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [("python", f"def run(): 0\n{path.read_text('utf-8')}") for path in chance.sample(library, 6)]
    for language, cases in (("python", PYTHON), ("javascript", JAVASCRIPT)):
        for _ in range(300):
            first, second = (re.split(r"(\W)", code) for _, _, code in chance.sample(cases, 2))
            names = [word for word in second if word.isidentifier()]
            swapped = (
                chance.choice(names) if w.isidentifier() and chance.random() < 0.1 else w for w in first
            )
            texts.append((language, "".join(swapped)))
    for language, text in texts:
        assert all(use.line >= 1 for use in uses(text, language)), text
