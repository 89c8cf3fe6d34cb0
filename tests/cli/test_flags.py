"""The first screen of help, and one meaning for each flag."""

import json
import re

import click
import pytest

from kilnfmt.cli.app import COMMANDS
from kilnfmt.core.graph import grouped
from tests.cli.screens import TOP, contexts
from tests.support.commands import kilnfmt, kilnfmt_process
from tests.support.projects import files_of, write_files, write_project
from tests.support.signing import succeeds
from tests.support.team import SHOUT_FILE

OPTIONS = [
    (context.command_path, parameter)
    for context in contexts()
    for parameter in context.command.params
    if isinstance(parameter, click.Option) and not parameter.hidden
]
FLAGS = grouped((flag, option) for _, option in OPTIONS for flag in option.opts)
# Each of these was released with its meaning.
TWO_MEANINGS = {"--from": {"kilnfmt trust", "kilnfmt new"}}


def meaning_of(option):
    shape = "flag" if option.is_flag else "choice" if option.type.name == "choice" else option.metavar
    return (
        option.help.split(". ")[0].rstrip("."),
        shape,
        tuple(flag for flag in option.opts if flag[1] != "-"),
    )


@pytest.fixture(scope="module")
def top_help(tmp_path_factory):
    return kilnfmt_process(tmp_path_factory.mktemp("empty"), "--help", env={"COLUMNS": "80"}).stdout


def test_the_first_screen_shows_the_three_jobs_and_their_commands(top_help):
    jobs = (
        "Check at commit: check install Review before trusting: review status trust Migrate: migrate update"
    )
    assert re.search(".*".join(jobs.split()), "\n".join(top_help.splitlines()[:23]), re.DOTALL)
    assert max(map(len, top_help.splitlines())) <= 80


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_with_its_whole_summary_on_one_line(top_help, name):
    summary = TOP.command.get_command(TOP, name).help.partition("\n")[0]
    assert f"  {name:9}  {summary}" in top_help.splitlines()


def test_every_option_has_help():
    assert [(command, option.opts) for command, option in OPTIONS if not option.help] == []


@pytest.mark.parametrize("flag", [flag for flag, options in FLAGS.items() if len(options) > 1])
def test_a_flag_has_one_meaning_one_metavar_and_one_short_form(flag):
    if flag in TWO_MEANINGS:
        assert {command for command, option in OPTIONS if flag in option.opts} == TWO_MEANINGS[flag]
    else:
        assert len(set(map(meaning_of, FLAGS[flag]))) == 1, set(map(meaning_of, FLAGS[flag]))


def test_no_option_has_two_long_spellings():
    assert [option.opts for _, option in OPTIONS if sum(flag[1] == "-" for flag in option.opts) > 1] == []


def test_every_command_accepts_yes_and_only_those_that_heed_it_list_it(shop):
    commands = [context for context in contexts() if not isinstance(context.command, click.Group)]
    for context in commands:
        [option] = [each for each in context.command.params if "--yes" in each.opts]
        assert (option.opts, option.hidden) == (["--yes", "-y"], not option.expose_value)
    assert succeeds(shop, "signers", "list", "-y").output == succeeds(shop, "signers", "list").output


def test_each_command_that_takes_a_tool_says_what_that_is():
    helps = [context.get_help() for context in contexts() if "TOOL" in context.get_usage()]
    assert helps and [text for text in helps if "TOOL is a function name" not in text] == []


@pytest.mark.parametrize("command", ["fmt", "schema shout", "migrate . ../empty", "-C ../copy update"])
def test_dry_run_and_check_write_nothing_and_only_check_fails(shop, tmp_path, command):
    write_project(tmp_path / "empty")
    succeeds(shop, "migrate", ".", write_project(tmp_path / "copy"), "--tool", "shout")
    write_files(shop, {SHOUT_FILE: "def run(text: str, times: int = 1) -> str:\n    return text*times\n"})
    before = files_of(tmp_path)
    results = [kilnfmt(shop, *command.split(), flag) for flag in ("-n", "--dry-run", "--check")]
    assert [result.status for result in results] == [0, 0, 1]
    assert len({result.stdout for result in results}) == 1 and files_of(tmp_path) == before
    succeeds(shop, *command.split(), "--yes")
    succeeds(shop, *command.split(), "--check")


@pytest.mark.parametrize("words", [["Word Count"], ["--function", "word_count"]])
def test_a_new_tool_can_be_given_either_of_its_names(shop, words):
    succeeds(shop, "new", *words)
    [path] = shop.glob("code_tools/* - Word Count/code_tool.kiln")
    assert json.loads(path.read_text())["tool_function_name"] == "word_count"


@pytest.mark.parametrize(
    "words", [["new", "a", "--name", "b"], ["build", "It", "--name", "a", "--function", "b"]]
)
def test_two_names_for_one_tool_are_refused(shop, words):
    result = kilnfmt(shop, *words)
    assert result.status == 2 and "No such option" in result.stderr


@pytest.mark.parametrize("name", ["shout", "価格"])
def test_build_refuses_an_unfit_name_by_its_own_flag(shop, name):
    result = kilnfmt(
        shop, "build", "It", "--name", name, "--model", "m", "--base-url", "http://model.invalid"
    )
    assert result.status == 2 and "--name" in result.stderr and "--function" not in result.stderr


def test_export_takes_the_host_as_its_format(shop):
    succeeds(shop, "export", "shout", "--format", "basetool", "-o", "../shout.py")
    assert "(BaseTool)" in (shop.parent / "shout.py").read_text()


def test_undo_reverses_allow(shop):
    before = files_of(shop)
    succeeds(shop, "allow", "shout", "llm")
    succeeds(shop, "allow", "shout", "llm", "--undo")
    assert files_of(shop) == before
