"""`install --pre-commit` adds its own lines to a shared file, and touches none of the team's."""

import textwrap

import pytest
from ruamel.yaml import YAML

from kilnfmt.jobs.hooks.pre_commit import ENTRY, with_entry, without_entry

REPOS = "repos:\n  - repo: local\n    hooks:\n      - id: other\n"
OURS = textwrap.indent(ENTRY, "  ")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (REPOS, "\n# About CI\nci:\n    skip:\n    - other\n"),
        (REPOS + "        args: [\n          a,\n          # Why b\n          b,\n        ]\n", ""),
        (REPOS + "        exclude: |\n            (?x)^(\n                a\n            )$\n", ""),
        (REPOS + "        name: one\n          two\n        verbose: True\n        stages: ~\n", ""),
        ("  # Licence\n--- # Shared\n" + REPOS, "...\n"),
        (REPOS + "      - &base\n        id: a\n      - <<: *base\n        id: b\n", ""),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_entry_comes_and_goes(before, after, newline):
    text = (before + after).replace("\n", newline)
    assert with_entry(text) == (before + OURS + after).replace("\n", newline)
    assert without_entry(with_entry(text)) == text


def test_repos_that_are_merged_in_get_the_entry():
    text = f"base: &base\n{textwrap.indent(REPOS, '  ')}<<: *base\n"
    repos = YAML(typ="safe").load(with_entry(text))["repos"]
    assert [repo["hooks"][0]["id"] for repo in repos] == ["other", "kilnfmt"]


def test_an_entry_that_was_edited_is_still_removed():
    assert without_entry(REPOS + OURS.replace("kilnfmt check", "tools")) == REPOS


def test_what_was_added_below_the_entry_goes_with_it():
    assert without_entry(REPOS + OURS + "        args: [--strict]\n") == REPOS
