"""The tables of what libraries do, and the quick filters that are derived from them."""

import re

import pytest

from kilnfmt.formats.kiln.review import REVIEW as KILN
from kilnfmt.languages.javascript import library as javascript
from kilnfmt.languages.library import (
    INJECTION_EFFECTS,
    PROCESS,
    QUERY_METHODS,
    Row,
    expand,
    has_wildcard,
    injection_sinks,
    row_finder,
)
from kilnfmt.languages.python.library import lookup as python
from kilnfmt.languages.python.library.table import PYTHON_ROWS
from kilnfmt.review.languages import uses_in
from kilnfmt.review.support import Entry, HostNames
from tests.review.test_flows import JAVASCRIPT, PYTHON, as_tool

SINK_EFFECTS = (
    *INJECTION_EFFECTS,
    *("requests", "connects", "downloads", "uploads"),
    *("opens", "uses", "reads", "writes", "deletes", "lists", "looks at", "copies"),
)
RUN = Entry("run")


def sample_of(pattern):
    """A name that fits a pattern without choices."""
    name = (
        pattern.replace("...()", ".Made()")
        .replace("...*()", ".Made()")
        .replace("...", ".Client().")
        .replace("**.", "")
    )
    return name.replace("[A-Z]", "A").replace(".*", ".some").replace("*", "")


def python_calling(name):
    return f"import {name.partition('.')[0]}\ndef run(a):\n    return {name.removeprefix('builtins.')}(a)\n"


def javascript_calling(name):
    return re.sub(r"^node:([\w-]+)", r"require('\1')", name) + "(query)"


def flows_in(*arguments, **keywords):
    return [(use.flow.name, use.flow.sink) for use in uses_in(*arguments, **keywords) if use.flow]


@pytest.mark.parametrize(
    ("pattern", "fitting", "others"),
    [
        ("os.{system,getenv{,b}}", "os.system os.getenv os.getenvb", "os.systemd osXsystem os"),
        ("pandas.read_*", "pandas.read_csv", "pandas.read_csv.name pandas.read_csv()"),
        ("ftplib.[A-Z]*", "ftplib.FTP", "ftplib.parse150"),
        ("redis.**.from_url", "redis.from_url redis.asyncio.Redis.from_url", "redis.Redis().from_url"),
        ("db...run", "db.run db().run db.connect().cursor().run", "dbm.run db.rerun"),
        ("db...().run", "db().run db.open().run db.open()().run", "db.run db.open().name.run"),
        ("ssl...", "ssl.SSLContext().wrap_socket", "ssl sslyze.scan"),
    ],
)
def test_a_pattern_fits_the_names_that_its_form_says(pattern, fitting, others):
    find = row_finder([Row(pattern)])
    assert [name for name in f"{fitting} {others}".split() if find(name).names] == fitting.split()


def test_the_first_row_that_fits_and_makes_no_exception_decides():
    find = row_finder([Row("a.*", effect="first", but="a.b"), Row("a.{b,c}", effect="second")])
    assert [find(name).effect for name in ("a.c", "a.b", "b")] == ["first", "second", ""]


def test_a_python_row_that_is_looked_up_by_name_has_no_wildcard():
    listing = [row for row in PYTHON_ROWS if row.capability is not None and not row.only_with]
    waiting = [row for row in PYTHON_ROWS if row.timeout_at is not None or row.blocking_methods]
    assert [row for row in (*listing, *waiting) if has_wildcard(row.names)] == []


def test_no_python_name_is_given_two_capabilities():
    listed = python.Library().listed
    listing = [row for row in PYTHON_ROWS if row.capability is not None and not row.only_with]
    assert [name for row in listing for name in expand(row.names) if listed[name] != row.capability] == []


def test_check_skips_no_python_sink_in_the_table():
    sinks = injection_sinks(PYTHON_ROWS)
    assert {"os.system", "builtins.eval", "subprocess.run", "sqlite3...exec*"} <= set(sinks)
    assert [sink for sink in sinks if not python.may_inject(python_calling(sample_of(sink)))] == []


def test_check_skips_no_javascript_sink_in_the_table():
    sinks = injection_sinks(javascript.JAVASCRIPT_ROWS)
    assert {"eval", "require", "node:child_process.exec"} <= set(sinks)
    assert [sink for sink in sinks if not javascript.may_inject(javascript_calling(sample_of(sink)))] == []


def test_check_skips_no_case_that_it_warns_of():
    def warned(cases):
        return [code for _, words, code in cases if re.search("(command|code|SQL) injection", words)]

    assert len(warned(PYTHON)) + len(warned(JAVASCRIPT)) >= 20
    assert [code for code in warned(PYTHON) if not python.may_inject(as_tool(code))] == []
    assert [code for code in warned(JAVASCRIPT) if not javascript.may_inject(code)] == []


def test_review_skips_no_python_sink_in_the_table(monkeypatch):
    followed = []
    monkeypatch.setattr(
        "kilnfmt.review.flows.engine.python_facts", lambda names, *_: followed.append(names.code) or []
    )
    sinks = [name for row in PYTHON_ROWS if row.effect in SINK_EFFECTS for name in expand(row.names)]
    # A name in angle brackets is an open file, and opening it is a sink itself.
    texts = {f"{python_calling(sample_of(sink))}# Not followed.\n" for sink in sinks if sink[0] != "<"}
    for text in texts:
        uses_in("python", text)
    assert texts - {code.source.text for code in followed} == set()


@pytest.mark.parametrize("method", [sample_of(method) for method in expand(QUERY_METHODS)])
def test_a_query_on_an_unknown_object_is_skipped_by_neither(method):
    code = f"def run(a, db):\n    return db.{method}('select ' + a)\n"
    assert python.may_inject(code)
    assert flows_in("python", code, entry=RUN) == [("a", "sql")]
    script = f"return db.{method}('select ' + query)"
    assert javascript.may_inject(script)
    assert [sink for _, sink in flows_in("javascript", script, entry=Entry(names=("query",)))] == ["sql"]


@pytest.mark.parametrize(
    "code",
    [
        "import posix\nposix.system(a)",
        "import random\nrandom._os.system(a)",
        "from os import *\nsystem(a)",
        "from subprocess import run as go\ngo(a)",
        "import os\ngetattr(os, 'sys' + 'tem')(a)",
        "import builtins\nbuiltins.eval(a)",
        "\uff45val(a)",
    ],
)
def test_a_sink_under_another_spelling_is_not_skipped(code):
    assert python.may_inject(code)


def test_a_sink_at_the_end_of_a_chain_of_calls_is_found():
    code = "import pandas\ndef run(a):\n    return pandas.read_csv('x').dropna().head().query(a)\n"
    assert flows_in("python", code, entry=RUN) == [("a", "eval")]
    script = "const sqlite = require('sqlite3').verbose(); new sqlite.Database('x').all(query)"
    assert [sink for _, sink in flows_in("javascript", script, entry=Entry(names=("query",)))] == ["sql"]


def test_ordinary_code_is_skipped():
    assert not python.may_inject("import json, os, re\ndef run(query):\n    re.compile(json.loads(query))\n")
    assert not javascript.may_inject("const { query } = $json; return require('moment')(query).format()")


def test_one_row_gives_a_call_its_capability_and_its_flow_and_lets_it_past_the_filter():
    host = HostNames(rows=(Row("toybox.launch", PROCESS, effect="shell", picks="0 line"),))
    code = "from toybox import launch\ndef run(a):\n    launch(line=a)\n"
    assert not python.may_inject(code)
    assert python.may_inject(code, host.rows)
    assert (PROCESS, "toybox.launch") in [(use.kind, use.detail) for use in uses_in("python", code, host)]
    assert flows_in("python", code, host, entry=RUN) == [("a", "shell")]


def test_a_call_to_another_tool_is_followed_however_the_host_is_imported():
    code = "import kiln\ndef run(a):\n    return kiln.tools.lookup(key=a)\n"
    assert flows_in("python", code, KILN.names["python"], entry=RUN) == [("a", "tool")]
