"""Each snippet is checked, and also run: the rule must speak just where Python raises `TypeError`."""

from textwrap import dedent

import pytest

from kilnfmt.check.context import Dialect, RuleContext
from kilnfmt.check.rules.keywords import wrong_keywords
from kilnfmt.check.rules.times import naive_time
from kilnfmt.check.settings import Settings
from kilnfmt.core.model import Artifact, Source
from tests.support.commands import findings
from tests.support.projects import schema, write_files, write_project, write_tool

HEAD = """\
import datetime as dates, functools, logging
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone

def parse(text):
    try:
        return datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return None

def in_utc(time):
    if time.tzinfo is None:
        return time.replace(tzinfo=UTC)
    return time

def later(time, days=1):
    return time + timedelta(days=days)

def is_past(time):
    return time < datetime.now(UTC)

@dataclass
class Entry:
    name: str
    made: datetime = field(default_factory=datetime.utcnow)

class Arm:
    def __init__(self, name="a"):
        self.seen = None
        self.seen = datetime.now(timezone.utc)
    def move(self, x, y=0):
        return x
    def target(self):
        return {"x": 1, "z": 2}

def steer(name, speed, angle=0):
    return name

def order(name):
    made = {"name": name}
    made["velocity"] = 1
    return made

def with_speed(function):
    @functools.wraps(function)
    def wrapper(gear=1, **given):
        return function(speed=gear, **given)
    return wrapper

@with_speed
def drive(name, speed):
    return name

def run(text):
"""
TIMES = {
    "return datetime.now(UTC) - datetime.utcnow()": "error",
    "return dates.datetime.fromtimestamp(0) < dates.datetime.now(tz=dates.timezone.utc)": "error",
    "start = datetime.now() - timedelta(days=1)\nreturn start < later(datetime.now(UTC))": "error",
    "return datetime.min < datetime.strptime(text, '%Y-%m-%dT%H:%M:%S%z')": "error",
    "now = datetime.now().replace(hour=0)\nreturn now < now.astimezone()": "error",
    "return parse(text) > datetime.now()": "warning",
    "text = text.replace('Z', '+00:00')\nreturn datetime.now() - datetime.fromisoformat(text)": "warning",
    "return in_utc(datetime.fromisoformat(text)) > datetime.now()": "warning",
    "return datetime.now(UTC) - datetime.fromisoformat(text.rstrip('Z'))": "warning",
    "return datetime.now() - Arm().seen": "warning",
    "return Entry(text).made < datetime.now(UTC)": "warning",
    "def check(time):\n    return is_past(time)\nreturn check(datetime.now())": "warning",
    "return is_past(datetime.fromtimestamp(0))": "warning",
    "return parse(text) > datetime.now(UTC)": None,
    "return parse(text).replace(tzinfo=None) > datetime.now()": None,
    "time = parse(text)\nreturn time > datetime.now(time.tzinfo)": None,
    "time = parse(text)\nreturn time > datetime.now(UTC) if time.tzinfo else time > datetime.now()": None,
    "time = datetime.now()\ntime = time.astimezone(UTC)\nreturn time < datetime.now(UTC)": None,
    "time = datetime.now()\nif text:\n    time = in_utc(time)\nreturn is_past(time)": None,
    "return later(datetime.now()) > datetime.now(), later(datetime.now(UTC)) > datetime.now(UTC)": None,
    "later(datetime.now())\nreturn later(datetime.fromisoformat(text)) < datetime.now(UTC)": None,
    "return parse(text).date() < datetime.now().date()": None,
    "return is_past(in_utc(datetime.now()))": None,
}
KEYWORDS = {
    "return steer(**{'name': text, 'velocity': 1})": "error",
    "given = dict(name=text)\ngiven.update(angle=1)\nlogging.info('%s', given)\nsteer(**given)": "error",
    "return steer(speed=1, **order(text))": "error",
    "return Arm(**{'title': text})": "error",
    "return Entry(**{'name': text, 'when': 1})": "error",
    "return Entry(**{})": "error",
    "arm = Arm()\nreturn arm.move(**{'y': 1})": "error",
    "return Arm().move(**Arm().target())": "warning",
    "given = {'speed': 1}\nif text:\n    given['turn'] = 1\nreturn steer(text, **given)": "warning",
    "d = {'speed': 1, 'turn': 1}\nd = {k: v for k, v in d.items() if v}\nreturn steer(text, **d)": "warning",
    "return drive(**{'name': text, 'turn': 1})": "warning",
    "given = {'name': text}\ngiven['speed'] = 1\nreturn steer(**given)": None,
    "given = {'name': text}\ngiven |= {'speed': 1}\nreturn steer(**given)": None,
    "given = order(text)\ngiven['speed'] = given.pop('velocity')\nreturn steer(**given)": None,
    "given = {}\nfor key in ('name', 'speed'):\n    given[key] = 1\nreturn steer(**given)": None,
    "given = {'x': 1}\nArm().move(**given)\ngiven = {'name': text}\nreturn Arm(**given)": None,
    "given = {}\nif not text:\n    given['x'] = 1\n    return Arm().move(**given)\nreturn Arm(**given)": None,
    "return Arm(**{k: v for k, v in order(text).items() if k == 'name'})": None,
    "return Arm.move(Arm(), **{'x': 1}), Arm().move(*[1], **{'y': 1})": None,
    "return drive(name=text, turn=1)": "warning",
    "return drive(**{'name': text})": None,
    "return drive(name=text, gear=2)": None,
}
CASES = [(naive_time, *case) for case in TIMES.items()] + [
    (wrong_keywords, *case) for case in KEYWORDS.items()
]


@pytest.mark.parametrize(("rule", "body", "severity"), CASES, ids=[*TIMES, *KEYWORDS])
def test_a_finding_comes_just_where_python_raises(rule, body, severity):
    text = HEAD + "".join(f"    {line}\n" for line in body.split("\n"))
    tool = Artifact("toy", "1", "toy", "toy.py", {}, {}, (Source("toy.py", "toy.py", text),))
    context = RuleContext(
        tool, (), Settings(), Dialect(("toy",), entry_points={"toy": "run"}), lambda _: None
    )
    assert [each.severity for each in rule.findings(context, 9)] == ([severity] if severity else [])
    assert context.failures == []

    names = {"__name__": __name__}
    exec(text, names)
    if severity:
        with pytest.raises(TypeError, match=r"offset-naive|argument"):
            names["run"]("2020-01-01T00:00:00Z")
    else:
        names["run"]("2020-01-01T00:00:00Z")


SERVER = """\
from datetime import datetime
from mcp.server.fastmcp import FastMCP
from somewhere import traced
from depot import checked, client, expiry, query

mcp = FastMCP("shop")

@mcp.tool()
@traced
@checked("sku")
async def count(sku: str, account: str, limit: int = 5) -> int:
    "Count."
    if expiry() < datetime.now():
        return len(sku)
    return await client().count(**query("a"))
"""
DEPOT = """\
import functools
from datetime import datetime, timezone

def checked(name):
    def decorate(function):
        @functools.wraps(function)
        async def wrapper(**given):
            assert given[name] and given["account"]
            return await function(**given)
        return wrapper
    return decorate

class Client:
    async def count(self, sku):
        return len(sku)

def client():
    return Client()

def expiry():
    return datetime.now(timezone.utc)

def query(sku):
    return {"code": sku}
"""


def test_they_are_followed_through_the_modules_of_a_repository(tmp_path):
    write_files(tmp_path, {"server.py": SERVER, "depot.py": DEPOT})
    assert [
        (f["rule"], f["severity"], f["line"], f["message"].split("`")[3]) for f in findings(tmp_path)
    ] == [
        ("unused-parameter", "warning", 11, "limit"),
        ("naive-time", "error", 13, "expiry()"),
        ("wrong-keywords", "warning", 15, "code"),
    ]


def test_a_parameter_is_unused_behind_a_decorator_that_does_not_name_it(tmp_path):
    code = """
        def stripped(function):
            return lambda **given: function(**given | {"text": given["text"].strip()})

        @stripped
        def run(text, case, times):
            return times
    """
    write_project(tmp_path)
    write_tool(tmp_path, "1", "main", dedent(code), schema(text="string", case="string", times="integer"))
    found = [f["message"] for f in findings(tmp_path) if f["rule"] == "unused-parameter"]
    assert found == ["the schema has `case`, which the code never reads"]


def test_a_wrong_keyword_has_one_hint_whether_or_not_the_function_is_overloaded(tmp_path):
    write_project(tmp_path)
    code = "def run(text):\n    a = sorted(text, reversed=True)\n    return a + text.split(seperator='a')\n"
    write_tool(tmp_path, "1", "main", code)
    hints = {f["rule"]: f["help"] for f in findings(tmp_path)}
    assert hints["mypy:call-overload"] == hints["mypy:call-arg"]
