"""Over random histories, the check of a commit fails if a whole check gains an error, and only then."""

import json
import os
import random
import shutil
from collections import Counter

import pytest

from kilnfmt import check_tools
from kilnfmt.jobs.check import narrowing
from tests.generated import ROOT
from tests.support.commands import commit_all, git
from tests.support.projects import (
    SHOUT,
    edit_json,
    schema,
    shop_project,
    write_files,
    write_json,
    write_run_config,
    write_server,
    write_tool,
)

HISTORIES = int(os.environ.get("HISTORIES", "3"))
COMMITS = 25
CALLER = "from kiln import tools\n\n\ndef run(text: str) -> str:\n    return tools.{}(text=text)\n"
SETTINGS = [
    "",
    'ignore = ["ruff:F821"]',
    'warn = ["missing-tool", "duplicate-id"]',
    'exclude = ["*/20[1-4] - *"]',
    'packages = ["helpers", "extra"]',
    "strict = true",
]


class Repository:
    """A Kiln project in a subfolder, beside one of each other format. Each method makes one change."""

    def __init__(self, top, chance):
        self.top, self.chance, self.root = top, chance, shop_project(top / "apps/shop")
        write_tool(self.root, "201", "alone")
        write_tool(self.root, "202", "outer", CALLER.format("inner"), calls=["203"])
        write_tool(self.root, "203", "inner")
        write_tool(self.root, "204", "loyal", CALLER.format("old"), calls=["205", "kiln_tool::add_numbers"])
        write_tool(self.root, "205", "old", is_archived=True)
        guarded = "try:\n    import helpers\nexcept ValueError:\n    helpers = None\n"
        write_tool(self.root, "206", "needy", f"import extra\n{guarded}\nUSED = extra, helpers\n{SHOUT}")
        write_tool(self.root, "207", "listing")
        write_tool(self.root, "208", "faulty", f"{SHOUT}print(absent)\n", calls=["999"])
        write_files(top, {"pyproject.toml": '[tool.kilnfmt]\nexclude = ["*/208 - *"]\n'})
        for name in ("kerf", "basetool", "n8n"):
            shutil.copytree(ROOT / "examples" / name, top / name)

    def pick(self, pattern):
        paths = sorted(path for path in self.top.glob(pattern) if ".git" not in path.parts)
        return self.chance.choice(paths)

    def tool(self):
        return self.pick("apps/*/code_tools/*/code_tool.kiln").parent

    def an_id(self):
        return self.chance.choice(["101", "102", "201", "202", "203", "205", "207", "888"])

    def edit(self, **changes):
        path = self.tool() / "code_tool.kiln"
        if path.read_text() != "{":
            edit_json(path, **changes)

    def toggle(self, path, content):
        if path.exists():
            path.unlink()
        else:
            write_files(path.parent, {path.name: content})

    def add_a_fault(self):
        with self.pick("**/*.py").open("a") as code:
            code.write(f"print({self.chance.choice(['absent', 'missing'])})\n")

    def mend_the_code(self):
        write_files(self.tool(), {"tool.py": SHOUT})

    def delete_a_tool(self):
        shutil.rmtree(self.tool())

    def delete_a_file(self):
        self.pick(self.chance.choice(["apps/*/*/*/*.*", "kerf/*/*", "basetool/*"])).unlink()

    def copy_a_tool(self):
        tool = self.tool()
        shutil.copytree(tool, tool.with_name(f"{self.chance.randrange(999)} - Copy"), dirs_exist_ok=True)

    def damage_metadata(self):
        write_files(self.tool(), {"code_tool.kiln": "{"})

    def change_an_id(self):
        self.edit(id=self.an_id())

    def rename_a_function(self):
        self.edit(tool_function_name=self.chance.choice(["old", "inner", "shout", "other"]))

    def archive(self):
        self.edit(is_archived=self.chance.random() < 0.7)

    def change_a_schema(self):
        self.edit(parameters_schema=self.chance.choice([schema(word="string"), schema(text="array")]))

    def change_an_allowlist(self):
        self.edit(tool_allowlist=[f"kiln_tool::code::{self.an_id()}"])

    def change_a_run_config(self):
        tools = [f"kiln_tool::code::{id}" for id in {self.an_id(), self.an_id()}]
        write_run_config(self.root, self.chance.choice(["501", "502"]), sorted(tools))

    def change_a_pin(self):
        name, argument = self.chance.choice(["count", "other"]), self.chance.choice(["sku", "code"])
        pin = {"version": 1, "tools": [{"name": name, "inputSchema": schema(**{argument: "string"})}]}
        write_json(self.root / "external_tool_servers/301 - Depot/tools.pin.json", pin)

    def start_a_script(self):
        write_server(self.root, "301", "Depot", command="python", args=["../../servers/depot.py"])

    def toggle_the_script(self):
        self.toggle(self.top / "servers/depot.py", "PORT = 1\n")

    def toggle_a_module(self):
        folder = self.chance.choice([self.root, self.root / "lib", self.tool()])
        self.toggle(folder / self.chance.choice(["helpers.py", "extra.py", "extra/__init__.py"]), "X = 1\n")

    def import_a_module(self):
        write_files(self.tool(), {"tool.py": f"import helpers\n\nUSED = helpers\n{SHOUT}"})

    def configure(self):
        folder, text = (
            self.chance.choice([self.top, self.root.parent, self.root]),
            self.chance.choice(SETTINGS),
        )
        if self.chance.random() < 0.5:
            self.toggle(folder / "kilnfmt.toml", text)
        else:
            write_files(folder, {"pyproject.toml": f"[tool.kilnfmt]\n{text}\n"})

    def move_lines(self):
        path = self.pick("**/*.py")
        path.write_text(f"# A remark.\n{path.read_text()}")

    def lay_out_metadata(self):
        path = self.tool() / "code_tool.kiln"
        if path.read_text() != "{":
            path.write_text(json.dumps(json.loads(path.read_text()), indent=self.chance.choice([None, 4])))

    def move_the_project(self):
        self.root = self.root.rename(self.root.with_name(f"shop{self.chance.randrange(999)}"))

    def write_notes(self):
        write_files(self.root, {"README.md": f"{self.chance.random()}\n"})


CHANGES = [name for name in vars(Repository) if name not in ("pick", "tool", "an_id", "edit", "toggle")]
CHANGES = [name for name in CHANGES if not name.startswith("_")]
# Settings matter only where there is a fault for them to hide.
CHANGES += 5 * ["configure"] + ["add_a_fault"]
HARMLESS = {"move_lines", "lay_out_metadata", "move_the_project", "write_notes"}


def checked(top, **options):
    findings = check_tools(top, **options)
    return findings, Counter((f.path, f.rule, f.message) for f in findings if f.severity == "error")


def by_rule(errors):
    return Counter(rule for _, rule, _ in errors.elements())


def is_strict(top):
    return any("strict" in path.read_text() for path in top.rglob("*.toml"))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(HISTORIES))
def test_a_commit_is_stopped_for_what_it_adds_and_nothing_else(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(narrowing, "_WORTH_KEEPING", 1)
    chance = random.Random(seed)
    repository = Repository(tmp_path, chance)
    commit_all(tmp_path)
    _, before = checked(tmp_path)
    outcomes = Counter()
    for _ in range(COMMITS):
        changes = chance.sample(CHANGES, chance.choice([1, 1, 2]))
        for change in changes:
            try:
                getattr(repository, change)()
            except IndexError:
                continue  # Nothing is left to pick from.
        git(tmp_path, "add", "-A")
        whole, after = checked(tmp_path)
        staged, reported = checked(tmp_path, staged=True)
        told = changes, after - before, reported

        assert not reported - after, told
        if HARMLESS.issuperset(changes):
            assert staged.passed, told
        elif "move_the_project" not in changes:
            assert not reported - (after - before), told
        assert not by_rule(after) - by_rule(before) - by_rule(reported), told
        assert staged.passed == (not reported) or is_strict(tmp_path), told
        assert whole.passed <= staged.passed, told

        outcomes[bool(reported), bool(before)] += 1
        git(tmp_path, "commit", "-qn", "--allow-empty", "-m", "Change")
        before = after
    assert outcomes[True, True] and outcomes[False, True], "no older error was ever in the way"
