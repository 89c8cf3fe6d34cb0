"""Every rule's before and after, checked for real."""

import pytest

from kilnfmt.check.rulebook import RuleBook
from kilnfmt.formats.registry import FORMATS
from tests.support.commands import kilnfmt
from tests.support.many import check_each
from tests.support.projects import write_files


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    root = tmp_path_factory.mktemp("examples")
    for rule in RuleBook(FORMATS).by_name.values():
        write_files(root / f"{rule.name}.before", rule.before.files)
        write_files(root / f"{rule.name}.after", rule.after.files)
    return check_each(root)


@pytest.mark.parametrize("name", RuleBook(FORMATS).by_name)
def test_before_breaks_the_rule_and_after_is_clean(found, name):
    assert (name, RuleBook(FORMATS).by_name[name].severity) in [
        (f["rule"], f["severity"]) for f in found[f"{name}.before"]
    ]
    assert found[f"{name}.after"] == []


@pytest.mark.parametrize("name", RuleBook(FORMATS).by_name)
def test_explain_gives_the_reason_and_both_examples(tmp_path, name):
    rule, text = RuleBook(FORMATS).by_name[name], kilnfmt(tmp_path, "explain", name).stdout
    assert " ".join(rule.explanation.split()) in " ".join(text.split())
    assert "\nBefore, in " in text
    assert "\nAfter, in " in text


def test_a_rule_that_a_format_extends_keeps_the_shared_explanation(tmp_path):
    assert "The host would refuse a value" in kilnfmt(tmp_path, "explain", "invalid-metadata").stdout
    assert "gives the model orders" in kilnfmt(tmp_path, "explain", "orders-in-description").stdout


def test_explain_suggests_the_nearest_rule(tmp_path):
    result = kilnfmt(tmp_path, "explain", "optional-without-defualt")
    assert result.status == 2
    assert "optional-without-default" in result.stderr


@pytest.mark.parametrize(
    ("name", "words"), [("ruff:F821", "undefined"), ("mypy:operator", "operator is valid")]
)
def test_explain_covers_the_rules_of_ruff_and_mypy(tmp_path, name, words):
    assert words in kilnfmt(tmp_path, "explain", name).stdout
