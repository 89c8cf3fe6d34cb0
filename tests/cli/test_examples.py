"""Every example in a help text is run, in a project that has what it names.

One that `EXPECTED` lists must do its job. Any other must exit with 0.
"""

import json
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Callable
from typing import NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import pexpect
import pytest

from kilnfmt import list_builds
from tests.cli.screens import contexts, examples_in
from tests.support import listing_server
from tests.support.commands import commit_all, git, kilnfmt, states
from tests.support.models import COUNT, answer, scripted_model
from tests.support.n8n import CITY, node, workflow
from tests.support.other_hosts import EXAMPLES
from tests.support.programs import require
from tests.support.projects import (
    edit_json,
    files_of,
    schema,
    write_files,
    write_json,
    write_run_config,
    write_server,
    write_tool,
)
from tests.support.running import approve
from tests.support.serving import HELLO
from tests.support.signing import make_key, public, sign, succeeds
from tests.support.team import commit, write_hook

SEARCH = "code_tools/204817 - Search Help"
QUOTE = "code_tools/203 - Order Quote"
RUN_CONFIG = "tasks/400 - Help/run_configs/501 - Agent/task_run_config.kiln"
SEARCHES = '''def run(text: str) -> str:
    """Does Search Help.

    Args:
        text: The text.
    """
    return text.lower()
'''
CHANGED = SEARCHES.replace("lower", "title")
BROKEN = SEARCHES.replace("lower", "lowr")
LEAD = "lead@example.com"
# Programs that an example names, and that a machine need not have.
STAND_INS = {
    "dot": "cat",
    "code": 'sed -i "s/Does Search/Edits Search/" "$2"',
    "editor": 'sed -i "s/lower/title/" "$1"',
    "notify-send": 'echo "notified: $2"',
}
INITIALIZE = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
ANSWERS = {r"\[y/N\]: ": "y", r"\[y\]es.*?: ": "y", r"\[s\]ave.*?: ": "s", "on stdio": INITIALIZE}
# A new process is slow to start, so only what asks, stays up or needs a shell is typed at a terminal.
AT_TERMINAL = (
    r"(trust|pull|init|update|build \")(?!.*(--yes|--from|--check))|watch|dev|lsp|serve|.*([|<>$~;&*]|\w=\")"
)


def write_shop(root, plan):
    write_tool(root, "201", "word_count", "def run(text: str) -> int:\n    return len(text.split())\n")
    write_tool(root, "202", "order_subtotal")
    test = 'import tool\n\n\ndef test_tax() -> None:\n    assert tool.run(text="a") == "A"\n'
    test += '\n\ndef test_empty() -> None:\n    assert tool.run(text="") == ""\n'
    write_files(write_tool(root, "203", "order_quote"), {"test_tool.py": test})
    code = "from kiln import tools\n\n\ndef run(sku: str) -> str:\n    return tools.get_stock(sku=sku)\n"
    write_tool(root, "204", "stock_level", code, schema(sku="string"), ["mcp::local::301::get_stock"])
    write_tool(root, "204817", "search_help", SEARCHES)
    get_stock = {"name": "get_stock", "description": "Counts stock.", "inputSchema": schema(sku="string")}
    write_json(plan, {"pages": [[get_stock]]})
    arguments = [listing_server.__file__, str(plan)]
    write_server(root, "301", "Inventory", command=sys.executable, args=arguments, env_vars={})
    write_run_config(root, "501", ["kiln_tool::code::204"])
    edit_json(root / RUN_CONFIG, name="With Tools")
    edit_json(root / "tasks/400 - Help/task.kiln", name="Support")
    flow = workflow(node("return query['city']", CITY, name="order_status", python=True))
    write_files(root, {"call.json": '{"sku": "A1"}', "scripts/text.py": COUNT.replace("run", "word_count")})
    write_json(root.parent / "workflow.json", flow)
    approve(root)
    succeeds(root, "pin", "Inventory")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """`shop` is the user's clone, and `support` another team's project."""
    folder = tmp_path_factory.mktemp("examples")
    write_shop(shop := folder / "shop", tmp_path_factory.mktemp("inventory") / "plan.json")
    commit_all(shop)
    git(folder, "clone", "-q", "--bare", shop, "team/tools.git")
    git(shop, "remote", "add", "origin", "https://example.com/team/tools.git")
    git(shop, "-c", f"url.{folder}/.insteadOf=https://example.com/", "push", "-qu", "origin", "main")
    write_tool(folder / "support", "204817", "search_help", SEARCHES)
    shutil.make_archive(folder / "tools", "zip", folder / "support")
    shutil.copytree(EXAMPLES / "kerf", folder / "kerf-project")
    for name, script in STAND_INS.items():
        write_hook(folder / "bin" / name, f"#!/bin/sh\n{script}\n")
    return folder


@pytest.fixture
def root(prepared, tmp_path, monkeypatch):
    """A copy of `shop` in which all is approved."""
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    git(tmp_path, "config", "--global", f"url.{tmp_path}/.insteadOf", "https://example.com/")
    folders = [str(tmp_path / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]]
    settings = {"PATH": os.pathsep.join(folders), "VISUAL": "", "EDITOR": "editor", "PAGER": "cat"}
    for name, value in (settings | {"NO_COLOR": "1", "NO_PROXY": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    approve(tmp_path / "shop")
    return tmp_path / "shop"


@pytest.fixture(scope="module")
def model():
    with scripted_model() as server:
        yield server


# What a user has done before an example. A step may return the values of its placeholders.


def did(*arguments):
    def step(root, _):
        succeeds(root, *arguments)

    return step


def wrote(path, text):
    def step(root, _):
        write_files(root, {path: text})

    return step


def ran_git(*arguments):
    def step(root, _):
        git(root, *arguments)

    return step


changed = wrote(f"{SEARCH}/tool.py", CHANGED)
no_word_count, no_search_help = did("remove", "word_count"), did("remove", "search_help")
migrated = did("migrate", "../support", ".")
source_changed = wrote(f"../support/{SEARCH}/tool.py", CHANGED)
wider = wrote(f"{SEARCH}/tool.py", SEARCHES.replace("text: str", "text: str, limit: int = 5"))


def emptied(root, _):
    shutil.rmtree(root)
    root.mkdir()
    git(root, "init", "-q")


def pushed_to(branch):
    def step(root, _):
        commit(root, {f"{SEARCH}/tool.py": CHANGED})
        git(root, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        git(root, "reset", "-q", "--hard", "HEAD~")

    return step


def digest_read(root, _):
    return {"DIGEST": kilnfmt(root, "show", "search_help", "--format", "json").json["digest"]}


def key_made(root, _):
    key = make_key(root.parent / "lead")
    git(root, "config", "user.signingkey", key)
    write_files(root.parent, {"allowed_signers": f"{LEAD} {public(key).read_text()}"})


def signed(root, _):
    sign(root, root.parent / "lead")


lead_accepted = did("signers", "add", LEAD, "../lead.pub")


def approved_in_another_checkout(root, _):
    shutil.copytree(root, root.parent / "main-checkout")
    approve(root.parent / "main-checkout")


def cloned_in_the_app(root, _):
    write_tool(root, "593022", "search_help_copy", CHANGED)
    succeeds(root, "allow", "With Tools", "search_help")


def environment_made(root, _):
    (root / ".venv").symlink_to(sys.prefix)


def model_started(root, model):
    require("bwrap")
    model.script = [answer()]
    return {"MODEL": "scripted", "http://localhost:8080/v1": model.url}


def build_failed(root, model):
    model.script = [answer(code="def run(:\n"), answer()]
    assert kilnfmt(root, "build", "Count words", *model.flags, "--rounds", "1", "--yes").status == 1
    return {"ID": list_builds()[0].id}


def port_chosen(root, _):
    return {"8765": "0"}


def edited_on_both_sides(root, _):
    base = json.loads((root / SEARCH / "code_tool.kiln").read_text())
    for name, changes in {"base": {}, "ours": {"name": "Ours"}, "theirs": {"timeout_seconds": 7}}.items():
        write_json(root / name, base | changes)
    return {"%O": "base", "%A": "ours", "%B": "theirs", "%L": "7", "%P": "code_tool.kiln"}


# What holds afterwards.


def holds(path, text=""):
    return lambda root: any(text in found.read_text() for found in root.glob(path))


def lacks(path, text=""):
    return lambda root: not holds(path, text)(root)


def search_help_is(state):
    return lambda root: states(root)["code_tool", "204817"] == state


def passes(*arguments):
    return lambda root: kilnfmt(root, *arguments).status == 0


class Expected(NamedTuple):
    says: str = ""
    """A pattern for the output. A command that stays up is stopped once it has said this."""
    then: Callable | None = None
    """With none, the example must leave the project's files as they were."""
    given: tuple[Callable, ...] = ()
    status: int = 0


STOPPED = 128 + signal.SIGINT
_unformatted = wrote(f"{SEARCH}/tool.py", SEARCHES.replace("return ", "return   "))
_counts_words = passes("run", "word_count", "--args", '{"text": "a b"}')
_hook = ".git/hooks/pre-commit"
_snapshot = "code_tools/204 - Stock Level/in-stock.snapshot.json"
_old_snapshot = did(
    "snapshot", "stock_level", "--args", "@call.json", "--name", "in-stock", "--stub", "get_stock=old"
)
_arrived = holds(f"{SEARCH}/tool.py", "title")
_replaced = Expected("has taken its place", holds(RUN_CONFIG, "593022"), (cloned_in_the_app,))

EXPECTED = {
    "check": Expected("all is well"),
    "check --staged": Expected(
        "lowr", given=(wrote(f"{SEARCH}/tool.py", BROKEN), ran_git("add", "-A")), status=1
    ),
    "check --strict --format github ../support": Expected(
        "::error file=../support", given=(wrote(f"../support/{SEARCH}/tool.py", BROKEN),), status=1
    ),
    "fmt": Expected("1 of", holds(f"{SEARCH}/tool.py", SEARCHES), (_unformatted,)),
    "fmt --check": Expected("Would format", given=(_unformatted,), status=1),
    "explain": Expected("optional-without-default +error"),
    "explain optional-without-default": Expected("Before.*After"),
    "explain ruff:F821": Expected("undefined-name"),
    "list": Expected("trusted +MCP server +301"),
    "list --format json": Expected('"search_help"'),
    "show order_quote": Expected(r"order_quote\(.*text"),
    "graph": Expected("With Tools.*stock_level.*Inventory"),
    "graph --tool order_quote --format mermaid": Expected("flowchart LR.*order_quote"),
    "graph --format dot | dot -Tsvg > tools.svg": Expected(then=holds("tools.svg", "digraph")),
    "status": Expected("changed +Search Help", given=(changed,), status=1),
    "status --format json ../support": Expected('"state": "new"', status=1),
    "status --signers ../allowed_signers": Expected(f"Approved by {LEAD}", given=(key_made, signed)),
    "diff": Expected(r"\+ +return text.title", given=(changed,)),
    "diff search_help": Expected(r"\+ +return text.title", given=(changed,)),
    "trust": Expected("text.title", search_help_is("trusted"), (changed,)),
    "trust search_help": Expected("text.title", search_help_is("trusted"), (changed,)),
    "trust --all --yes": Expected("text.title", search_help_is("trusted"), (changed,)),
    "trust --digest DIGEST --yes": Expected("text.title", search_help_is("trusted"), (changed, digest_read)),
    "trust --from ../main-checkout": Expected(
        "Took over", search_help_is("trusted"), (changed, approved_in_another_checkout)
    ),
    "trust --sign": Expected(
        "Signed", passes("status", "--signers", "../allowed_signers"), (key_made, changed)
    ),
    "trust --sign --signatures 2": Expected("Signed", holds(".kilnfmt/approvals/*"), (key_made, changed)),
    "untrust search_help --sign": Expected(
        "a version of Search Help", holds(".kilnfmt/revocations/*"), (key_made,)
    ),
    "untrust search_help": Expected("Withdrew", search_help_is("new")),
    "untrust --all": Expected("Withdrew", lambda root: set(states(root).values()) == {"new"}),
    "untrust --digest DIGEST --sign": Expected(
        "a version of Search Help", holds(".kilnfmt/*/*"), (key_made, digest_read)
    ),
    f"signers add {LEAD} ../lead.pub": Expected(
        "now count", search_help_is("trusted"), (key_made, signed, did("untrust", "--all"))
    ),
    "signers list": Expected(f"{LEAD} +SHA256", given=(key_made, lead_accepted)),
    f"signers remove {LEAD}": Expected(
        "no longer count", search_help_is("new"), (key_made, signed, lead_accepted, did("untrust", "--all"))
    ),
    "install": Expected(then=holds(_hook, "kilnfmt")),
    "install --pre-commit": Expected(then=holds(".pre-commit-config.yaml", "kilnfmt")),
    "uninstall": Expected(then=lacks(_hook), given=(did("install"),)),
    "pull": Expected("Approved 1 item", _arrived, (pushed_to("main"),)),
    "pull --yes": Expected("Approved 1 item", _arrived, (pushed_to("main"),)),
    "watch": Expected("changed +Search Help", given=(changed,), status=STOPPED),
    """watch ../support --notify 'notify-send kilnfmt "$KILNFMT_ALARM"'""": Expected(
        "notified: .*Search Help", status=STOPPED
    ),
    "merge-driver %O %A %B --marker-size %L --path %P": Expected(
        then=holds("ours", '"timeout_seconds": 7'), given=(edited_on_both_sides,)
    ),
    "init": Expected(then=holds("project.kiln"), given=(emptied,)),
    'init support-tools --name "Support Tools" --yes': Expected(
        then=holds("support-tools/project.kiln", "Support Tools"), given=(emptied,)
    ),
    "stubs": Expected(then=holds("typings/kiln/tools.pyi", "def get_stock")),
    "lsp": Expected("waits for an editor", status=STOPPED),
    "dev order_quote": Expected("2 passed.*Watching", holds("typings/kiln/tools.pyi"), status=STOPPED),
    "dev order_quote --sandbox": Expected(
        "2 passed.*Watching", holds("typings/kiln/tools.pyi"), status=STOPPED
    ),
    'new "Word Count"': Expected("Made and approved", _counts_words, (no_word_count,)),
    'new word_count --description "Count the words of a text."': Expected(
        then=holds("code_tools/*Word Count/*.kiln", "Count the words"), given=(no_word_count,)
    ),
    "new --from scripts/text.py:word_count": Expected(
        then=holds("code_tools/*Word Count/*.kiln", "least"), given=(no_word_count,)
    ),
    "new word_count --format kerf": Expected(then=holds("tools/word_count.py", "register"), given=(emptied,)),
    "schema search_help": Expected("Updated", holds(f"{SEARCH}/*.kiln", "limit"), (wider,)),
    "schema search_help --check": Expected("out of step", given=(wider,), status=1),
    "edit search_help": Expected("Edited", _arrived),
    'EDITOR="code --wait" kilnfmt edit search_help --metadata': Expected(
        "Edited", holds(f"{SEARCH}/*.kiln", "Edits")
    ),
    'rename search_help "Search The Manual"': Expected(
        then=holds("code_tools/*Search The Manual/*.kiln", "search_help")
    ),
    "rename search_help search_manual": Expected(
        then=holds("code_tools/*Search Manual/*.kiln", "search_manual")
    ),
    "rename search_help --name Manual --function search_manual": Expected(
        then=holds("code_tools/* - Manual/*.kiln", "search_manual")
    ),
    "replace search_help search_help_copy": _replaced,
    "replace 204817 593022": _replaced,
    "archive search_help": Expected(then=holds(f"{SEARCH}/*.kiln", '"is_archived": true')),
    "archive search_help --undo": Expected(
        then=holds(f"{SEARCH}/*.kiln", '"is_archived": false'), given=(did("archive", "search_help"),)
    ),
    "remove search_help": Expected("Removed", lacks(f"{SEARCH}/*")),
    "allow order_quote order_subtotal": Expected(then=holds(f"{QUOTE}/*.kiln", "code::202")),
    "allow order_quote llm Inventory:get_stock": Expected(
        "may now call", holds(f"{QUOTE}/*.kiln", "301::get_stock")
    ),
    "allow order_quote --undo llm": Expected(
        then=lacks(f"{QUOTE}/*.kiln", "llm"), given=(did("allow", "order_quote", "llm"),)
    ),
    'allow "Support/With Tools" order_quote': Expected(then=holds(RUN_CONFIG, "code::203")),
    "review ../tools.zip": Expected("1 item can run.*Search Help", status=1),
    "review https://example.com/team/tools.git --output review.html": Expected(
        then=holds("review.html", "Inventory"), status=1
    ),
    "review . --base origin/main --format markdown": Expected(
        "1 changed.*```diff", given=(changed,), status=1
    ),
    "review origin/new-tools --base main...origin/new-tools": Expected(
        "1 changed.*text.title", given=(pushed_to("new-tools"),), status=1
    ),
    "migrate ../support .": Expected("1 added", holds(f"{SEARCH}/tool.py"), (no_search_help,)),
    "migrate ../support . --dry-run": Expected("The plan: 1 added", given=(no_search_help,)),
    "migrate ../tools.zip . --tool search_help": Expected(
        "1 added", holds(f"{SEARCH}/tool.py"), (no_search_help,)
    ),
    "migrate ../support . --tool search_help --move": Expected(
        "1 added, 1 removed", lacks(f"../support/{SEARCH}/*"), (no_search_help,)
    ),
    "update": Expected("1 updated", _arrived, (no_search_help, migrated, source_changed)),
    "update --check": Expected("Outdated", given=(no_search_help, migrated, source_changed), status=1),
    "update search_help": Expected("1 updated", _arrived, (no_search_help, migrated, source_changed)),
    "import ../kerf-project .": Expected("Imported", holds("code_tools/*/*.kiln", "redact")),
    "import ../workflow.json . --tool order_status": Expected(
        "Imported 1", holds("code_tools/*/*.kiln", "order_status")
    ),
    "export word_count --format kerf --output ../kerf-project": Expected(
        then=holds("../kerf-project/tools/word_count.py", "register")
    ),
    "export word_count --format basetool --output word_count.py": Expected(
        then=holds("word_count.py", "(BaseTool)")
    ),
    "export word_count --format n8n --output word_count.json": Expected(
        then=holds("word_count.json", "toolCode")
    ),
    """run word_count --args '{"text": "one two"}'""": Expected(r"\A2\s*\Z"),
    "run stock_level --args @call.json --stub get_stock=7": Expected(r"\A7\s*\Z"),
    """run Inventory:get_stock --args '{"sku": "A1"}'""": Expected('{"sku": "A1"}'),
    """run word_count --args '{"text": "one two"}' --sandbox""": Expected(
        r"\A2\s*\Z", given=(did("untrust", "--all"),)
    ),
    "test": Expected("2 passed in 1 tool"),
    "test order_quote -k tax": Expected("1 passed in 1 tool"),
    "test --sandbox --junit results.xml": Expected("2 passed", holds("results.xml", "test_tax")),
    """snapshot stock_level --args '{"sku": "A1"}' --name in-stock""": Expected(
        "1 nested call", holds(_snapshot, "get_stock")
    ),
    "snapshot stock_level --update": Expected("Recorded", lacks(_snapshot, '"old"'), (_old_snapshot,)),
    "pin Inventory": Expected(
        "Pinned 1 tool",
        holds("external_tool_servers/*/*.json", "get_stock"),
        (ran_git("rm", "external_tool_servers/*.json"),),
    ),
    "pin Inventory --check": Expected("is as pinned"),
    "python": Expected("kilnfmt's own"),
    "python .venv": Expected("chosen for this checkout", given=(environment_made,)),
    "python --unset": Expected("kilnfmt's own", given=(did("python", sys.executable),)),
    "serve": Expected("serverInfo", status=STOPPED),
    "serve --sandbox --port 8765": Expected(
        r"http://127\.0\.0\.1:\d+/mcp", given=(port_chosen,), status=STOPPED
    ),
    'build "Count the words of a text" --model MODEL --base-url http://localhost:8080/v1': Expected(
        "Saved Word Count", _counts_words, (no_word_count, model_started)
    ),
    "build --list": Expected("Count words", given=(no_word_count, model_started, build_failed)),
    'build --resume ID --name "Word Tally" --yes': Expected(
        "is not approved", holds("code_tools/*Word Tally/*.kiln", "word_tally"), (model_started, build_failed)
    ),
}


def shown_examples():
    """Less the leading `kilnfmt`."""
    lines = (line.removeprefix("kilnfmt ") for context in contexts() for line in examples_in(context))
    return list(dict.fromkeys(lines))


TOKEN = "made-up-0123456789abcdef"


def greeting_of(url):
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    headers["Authorization"] = f"Bearer {TOKEN}"
    with build_opener(ProxyHandler({})).open(
        Request(url, INITIALIZE.encode(), headers), timeout=120
    ) as reply:
        return reply.read().decode()


def type_in(root, line, stop_at):
    """The exit status and the output. Each question is answered with yes."""
    child = pexpect.spawn(
        "bash",
        ["-c", line],
        cwd=root,
        env={"KILNFMT_TOKEN": TOKEN} | dict(os.environ),
        encoding="utf-8",
        timeout=120,
        # A test run in the background ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    output, awaited = "", [*ANSWERS, *filter(None, [stop_at])]
    with child:
        while index := child.expect([pexpect.EOF, *awaited]):
            output += child.before + child.after
            if (seen := awaited[index - 1]) in ANSWERS:
                child.sendline(ANSWERS[seen])
            else:
                if child.after.startswith("http://127.0.0.1:"):
                    assert "serverInfo" in greeting_of(child.after)
                awaited.remove(seen)
                child.sendintr()
        return child.wait(), output + child.before


@pytest.mark.slow
@pytest.mark.parametrize("example", shown_examples())
def test_an_example_does_its_job(example, root, model):
    says, then, given, status = EXPECTED.get(example, Expected())
    line = example if re.match(r"[A-Z_]+=", example) else f"kilnfmt {example}"
    if "--sandbox" in line:
        require("bwrap")
    for step in given:
        for placeholder, value in (step(root, model) or {}).items():
            line = line.replace(f" {placeholder}", f" {value}")
    for url in re.findall(r"\w+://\S+", line):
        assert url == model.url or url.startswith("https://example.com/"), "give this URL a stand-in"
    before = files_of(root)
    assert not (then and then(root)), "the job is done before the example has run"

    if re.match(AT_TERMINAL, example):
        actual, output = type_in(root, line, says if status == STOPPED else None)
    else:
        result = kilnfmt(root, *shlex.split(line)[1:])
        actual, output = result.status, result.output

    assert actual == status, output
    assert re.search(says, output, re.DOTALL) and "Traceback" not in output, output
    if example in EXPECTED:
        assert then(root) if then else files_of(root) == before, output


def test_nothing_is_expected_of_an_example_that_is_gone():
    assert set(EXPECTED) - set(shown_examples()) == set()


def test_each_command_shows_an_example_of_itself():
    bare = [c.command_path for c in contexts() if not any(c.command_path in line for line in examples_in(c))]
    assert bare == []
