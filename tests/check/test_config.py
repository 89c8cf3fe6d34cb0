"""Configuration and inline suppressions."""

import shutil

import pytest

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.engine import check
from kilnfmt.check.settings import UNDER_REVIEW
from kilnfmt.formats.discovery import open_path
from kilnfmt.formats.registry import FORMATS
from tests.support.commands import errors, findings, git, kilnfmt
from tests.support.projects import write_files, write_tool

CODE = "import os\nimport toml\n\n\ndef run(text: str) -> str:\n    eval(toml.x)\n    return text - 1\n"
ALL = ["ruff:F401", "third-party-import", "mypy:operator"]


def rules(root):
    return [finding["rule"] for finding in findings(root)]


@pytest.fixture
def project(tmp_path):
    write_tool(tmp_path / "repo/project", "1", "shout", CODE)
    return tmp_path / "repo/project"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("version = 1", ALL),
        ('ignore = ["third-party-import", "ruff:F4"]', ["mypy:operator"]),
        ('select = ["mypy", "ruff"]\nignore = ["mypy:operator"]', ["ruff:F401"]),
        ('ruff-select = ["S307"]', [*ALL[:2], "ruff:S307", ALL[2]]),
        ('exclude = ["code_tools/1 - *"]', []),
        ('exclude = ["other"]', ALL),
    ],
)
def test_settings_choose_what_is_reported(project, settings, expected):
    write_files(project, {"kilnfmt.toml": settings})
    assert rules(project) == expected


def test_the_nearest_file_up_to_the_top_of_the_repository_counts(project, tmp_path):
    git(project.parent, "init")
    write_files(tmp_path, {"kilnfmt.toml": 'ignore = ["mypy"]'})
    assert rules(project) == ALL
    write_files(
        project.parent, {"pyproject.toml": '[tool.kilnfmt]\nignore = ["ruff"]\nexclude = ["code_tools"]'}
    )
    write_files(project, {"pyproject.toml": "not even [ TOML"})
    assert rules(project) == ALL[1:]
    write_files(project, {"kilnfmt.toml": 'ignore = ["mypy"]'.encode("utf-16")})
    assert rules(project) == ALL[:2]


def test_strict_can_be_configured(project):
    write_files(project, {"kilnfmt.toml": 'strict = true\nignore = ["mypy"]'})
    assert kilnfmt(project, "check").status == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("strickt = true", "did you mean `strict`?"),
        ('ignore = ["third-party-imports"]', "did you mean `third-party-import`?"),
        ('ignore = ["F401"]', "did you mean `ruff:F401`?"),
        ('ignore = ["mypy:operater"]', "did you mean `mypy:operator`?"),
        ('plugins = ["a.py"]', "unknown key `plugins`"),
        ('ignore = "secret"', "list of strings"),
        ('strict = "no"', "true or false"),
        ('ruff-select = ["--config=a"]', "not a ruff rule"),
        ('warn = ["F821"]', "did you mean `ruff:F821`?"),
        ("python-version = 3.10", 'write python-version = "3.10"'),
        ("python-version = 3.12", 'write python-version = "3.12"'),
        ("python-version = [3, 12]", "must be a string"),
        ('python-version = "3.9"', "one of 3.10, 3.11"),
        ('python-version = "3.13.1"', "one of 3.10, 3.11"),
        ('packages = "pandas"', "list of strings"),
        ('packages = ["pandas>=2"]', "give the name alone"),
        ("version = 2", "upgrade kilnfmt"),
        ("strict = ", "not valid TOML"),
        ("strict\xa0= true", "strict\\xa0= true"),
    ],
)
def test_bad_settings_are_refused_by_name(project, settings, words):
    write_files(project, {"kilnfmt.toml": settings})
    result = kilnfmt(project, "check")
    assert result.status == 2
    assert "kilnfmt.toml" in result.stderr
    assert words in result.stderr


def test_what_went_unchecked_cannot_be_ignored(project):
    write_tool(project, "1", "shout", "def run(:  # kilnfmt: ignore\n")
    write_files(project, {"kilnfmt.toml": 'ignore = ["syntax-error"]'})
    assert rules(project) == ["syntax-error"]


@pytest.mark.parametrize("name", ["mypy", "mypy:operator"])
def test_warn_lowers_a_finding_that_is_already_cached(project, name):
    assert errors(project) == ["mypy:operator"]
    write_files(project, {"kilnfmt.toml": f'warn = ["{name}"]'})
    assert (rules(project), kilnfmt(project, "check").status) == (ALL, 0)
    assert kilnfmt(project, "check", "--strict").status == 1


def test_warn_lowers_a_rule_about_the_whole_project(project):
    shutil.copytree(project / "code_tools/1 - Shout", project / "code_tools/1 - Twin")
    write_files(project, {"kilnfmt.toml": 'warn = ["mypy", "duplicate-id"]'})
    assert "duplicate-id" in rules(project)
    assert "duplicate-id" not in errors(project)


def test_what_went_unchecked_cannot_be_lowered(project):
    write_tool(project, "1", "shout", "def run(:\n")
    write_tool(project, "2", "other").joinpath("tool.py").unlink()
    write_files(project, {"kilnfmt.toml": 'warn = ["syntax-error", "missing-file"]'})
    assert errors(project) == ["syntax-error", "missing-file"]


def test_a_review_obeys_no_setting(project):
    write_tool(project, "2", "other", "import cgi\n\n\ndef run(text: str):\n    return cgi.__name__\n")
    write_files(project, {"kilnfmt.toml": 'warn = ["mypy"]\npackages = ["toml"]\npython-version = "3.12"'})
    assert errors(project) == []
    shown = kilnfmt(project, "review", ".").stdout
    for heading in ("error[mypy:operator]", "error[unknown-module]", "warning[third-party-import]"):
        assert heading in shown


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "silenced"),
    [
        ("import os", "import os  # noqa: F401", ["ruff:F401"]),
        ("- 1", "- 1  # type: ignore", ["mypy:operator"]),
        ("- 1", "- 1  # type: ignore[operator]", ["mypy:operator"]),
        ("- 1", "- 1  # type: ignore[index]", []),
        ("import os", "# mypy: ignore-errors\nimport os", ["mypy:operator"]),
        ("import toml", "import toml  # kilnfmt: ignore[third-party-import]", ["third-party-import"]),
        ("import toml", "# kilnfmt: ignore\nimport toml", ["third-party-import"]),
        ("import toml", "import toml  # kilnfmt: ignore-file[ruff, mypy]", ["ruff:F401", "mypy:operator"]),
        ("- 1", "- len('# kilnfmt: ignore # type: ignore')", []),
    ],
)
def test_comments_silence_a_check_but_not_a_review(project, old, new, silenced):
    write_tool(project, "1", "shout", CODE.replace(old, new))
    assert rules(project) == [rule for rule in ALL if rule not in silenced]
    with CheckSession(FORMATS) as session:
        verdicts = check(open_path(project).projects, session, UNDER_REVIEW)
    assert [finding.rule for verdict in verdicts for finding in verdict.findings] == ALL


def test_a_comment_on_a_closing_bracket_covers_what_a_formatter_has_split(tmp_path):
    split = '    a = {\n        "password": "test1234",\n    }  # kilnfmt: ignore[secret]\n'
    write_tool(
        tmp_path, "1", "one", f'def run(text):\n    b = {{"password": "test5678"}}\n{split}    return a, b\n'
    )
    assert [found["line"] for found in findings(tmp_path) if found["rule"] == "secret"] == [2]
