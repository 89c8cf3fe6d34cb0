import json

import pytest

from kilnfmt.formats.discovery import find_projects
from kilnfmt.formats.n8n.review import REVIEW
from kilnfmt.review.capabilities import own_capabilities
from kilnfmt.review.facts import FACTS
from kilnfmt.review.languages import uses_in
from kilnfmt.trees.listed import MemoryTree
from tests.support.n8n import node, workflow

CASES = {
    "network": [
        "await fetch(query)",
        "await this.helpers.httpRequest({ url })",
        "helpers.request(query)",
        "const { helpers: { httpRequest: get } } = this; get(query)",
        "require('node:https').get(query)",
        "const f = globalThis['fe' + 'tch']; f(query)",
        "\\u0066etch(query)",
        "[query].map(fetch)",
        "new WebSocket(query)",
        "x = { fetch }",
    ],
    "process": [
        "require('child_process').execSync(query)",
        "const { exec } = require(`child_process`)",
        "const load = require; load('child' + '_process')",
        "const m = await import('child_process')",
        "process.kill(1)",
    ],
    "filesystem": [
        "require('fs/promises').rm(query)",
        "require('sqlite3')",
        "this.helpers.getBinaryDataBuffer(0)",
    ],
    "environment": ["return process.env.KEY", "const { env } = process", "return `${$env.KEY}`", "$vars.a"],
    "dynamic-code": [
        "eval(query)",
        "(0, eval)(query)",
        "new Function(query)()",
        "require(query)",
        "import(query)",
        "require('./helper')",
        "require('path/../../evil')",
        "''.constructor.constructor(query)()",
        "const { constructor: F } = () => {}",
        "globalThis[query]()",
        "this[query]()",
        "use(globalThis)",
        "let r; r = require; r(query)",
        "const { ...all } = this",
        "with (x) { y() }",
        "(function () { return this })().a",
        "return 'never closed",
    ],
    "unknown-package": ["require('left-pad')", "require('@scope/pad/sub')"],
    "workflow-data": ["$('Prices').item.json", "$input.all()"],
}


def kinds(code):
    return {use.kind for use in uses_in("javascript", code, REVIEW.names["javascript"])}.difference(FACTS)


@pytest.mark.parametrize(("kind", "code"), [(kind, code) for kind, codes in CASES.items() for code in codes])
def test_each_way_to_a_capability_is_found(kind, code):
    assert kinds(code) == {kind}


@pytest.mark.parametrize(
    "code",
    [
        "// fetch(x); eval(y)\nreturn 'require(\"fs\")'",
        "const fetch = (a) => a, process = {}; return fetch(process.env)",
        "function f(require, items) { return require('fs') + items }",
        "return query.fetch + /a/.exec(query) + query.constructor.name + table[query]",
        "const crypto = require('crypto'); return crypto.createHash('md5').update(query).digest('hex')",
        "class A { constructor() { this.helpers = 1 } get(k) { return this[k] } }",
        "function Point(x) { this.x = x } const o = { f: function () { return this } }",
    ],
)
def test_harmless_code_has_none(code):
    assert kinds(code) == set()


def test_a_capability_gives_the_line_of_the_file_and_of_the_code():
    text = json.dumps(
        workflow(node("const a = 1;\nreturn fetch(a);", description="={{ $env.KEY }}")), indent=2
    )
    (project,) = find_projects(MemoryTree({"flow.json": text.encode()}))
    network, environment = (c for c in own_capabilities(project, project.artifacts[0]) if c.kind not in FACTS)
    assert "description" in text.split("\n")[environment.line - 1]
    assert "jsCode" in text.split("\n")[network.line - 1]
    assert (network.kind, network.source_line, environment.kind) == ("network", 2, "environment")
