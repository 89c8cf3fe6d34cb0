"""Text, JSON and Markdown, and the recipe that posts the Markdown."""

import os
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from kilnfmt.report.machine.markdown import COMMENT_BYTES
from tests.support.commands import commit_all, kilnfmt, kilnfmt_process
from tests.support.projects import write_files, write_tool
from tests.support.received import FETCH, MARKUP, hostile_project, reviewed, rewrite

RECIPE = Path(__file__).parents[2] / "hooks" / "github-review.yml"


class Rendered(HTMLParser):
    """What a CommonMark renderer with tables makes of a comment."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.in_code, self.prose, self.code = [], False, "", ""
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.in_code |= tag == "code"

    def handle_endtag(self, tag):
        self.in_code &= tag != "code"

    def handle_data(self, data):
        self.code += data * self.in_code
        self.prose += data * (not self.in_code)


def test_escape_sequences_and_line_breaks_stay_text(tmp_path):
    hostile_project(tmp_path)
    for format in ("text", "markdown"):
        output = kilnfmt(tmp_path, "review", ".", "--base", "HEAD", "--format", format).stdout
        assert output.replace("\n", "").isprintable()
        assert not any(line.lstrip().startswith("FORGED") for line in output.split("\n"))
        assert "FORGED" in output
    assert MARKUP in {item["name"] for item in reviewed(tmp_path, ".")["artifacts"]}


def test_markup_stays_text_in_a_comment(tmp_path):
    comment = kilnfmt(
        hostile_project(tmp_path), "review", ".", "--base", "HEAD", "--format", "markdown"
    ).stdout
    page = Rendered(comment)
    ours = "h2 p table thead tbody tr th td details summary ul li strong code pre blockquote"
    assert set(page.tags) <= set(ours.split())
    assert (page.tags.count("h2"), page.tags.count("td"), page.tags.count("details")) == (1, 18, 3)
    assert "@everyone" in page.code
    assert "@everyone" not in page.prose
    assert "FORGED" not in page.prose


@pytest.mark.slow
def test_a_comment_fits_github_and_says_what_it_leaves_out(tmp_path):
    commit_all(write_files(tmp_path, {"a": ""}))
    for number in range(30):
        write_tool(tmp_path, f"{number}", f"tool_{number}", "def run(text):\n" + "    open(text)\n" * 500)
    comment = kilnfmt(tmp_path, "review", ".", "--base", "HEAD", "--format", "markdown").stdout
    assert COMMENT_BYTES // 2 < len(comment.encode()) < 65_536
    assert "items left out" in comment
    assert "--digest" not in comment
    assert "Static review can miss things" in Rendered(comment).prose


def test_a_comment_is_utf8_in_any_locale(tmp_path):
    write_tool(tmp_path, "1", "shout", name="価格")
    done = kilnfmt_process(tmp_path, "review", ".", "--format", "markdown", env={"PYTHONIOENCODING": "ascii"})
    assert "価格" in done.stdout


@pytest.mark.slow
def test_the_recipe_posts_one_comment_and_then_updates_it(shop, tmp_path):
    commit_all(shop)
    rewrite(shop / "code_tools/101 - Shout", FETCH)
    commit_all(shop)
    gh = '#!/bin/sh\ncase "$*" in *--paginate*) echo "$KNOWN";; *) echo "$*" >> "$RUNNER_TEMP/calls";; esac\n'
    (write_files(tmp_path / "bin", {"gh": gh}) / "gh").chmod(0o755)
    path = os.pathsep.join([str(tmp_path / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]])
    env = {"PATH": path, "RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    env |= {"GITHUB_REPOSITORY": "team/shop", "NUMBER": "7"}
    steps = {step.get("name"): step for step in YAML().load(RECIPE)["jobs"]["review"]["steps"]}
    for name, known in (("Review", ""), ("Comment", ""), ("Comment", "42")):
        script = ["bash", "-e", "-c", steps[name]["run"]]
        subprocess.run(script, cwd=shop, env=os.environ | env | {"KNOWN": known}, check=True)
    assert "**gains network**" in (tmp_path / "summary").read_text()
    assert (tmp_path / "review.html").read_text().startswith("<!doctype html>")
    assert (tmp_path / "calls").read_text().splitlines() == [
        f"api --silent repos/team/shop/issues/7/comments --field body=@{tmp_path}/review.md",
        f"api --silent --method PATCH repos/team/shop/issues/comments/42 --field body=@{tmp_path}/review.md",
    ]
