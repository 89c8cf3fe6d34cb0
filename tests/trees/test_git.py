import pytest

from tests.support.commands import commit_all, kilnfmt
from tests.support.projects import write_tool
from tests.support.signing import public


@pytest.mark.parametrize(
    "command",
    [
        "install",
        "pull",
        "check --staged",
        "review HEAD",
        "remove spare --yes",
        "status --signers ../allowed",
    ],
)
def test_in_a_checkout_of_another_owner_the_advice_is_gits_own(shop, lead, monkeypatch, command):
    write_tool(shop, "900", "spare")
    commit_all(shop)
    (shop.parent / "allowed").write_text(f"lead {public(lead).read_text()}")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    result = kilnfmt(shop, *command.split())
    advice = {line.partition("run: ")[2] for line in result.stderr.splitlines() if "help:" in line}
    assert result.status and advice == {f"git config --global --add safe.directory {shop}"}, result.output
