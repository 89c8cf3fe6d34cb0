import pytest

from tests.support.commands import git, kilnfmt
from tests.support.signing import accept, make_key, sign


@pytest.fixture
def lead(tmp_path):
    return make_key(tmp_path / "lead")


@pytest.fixture
def other(tmp_path):
    return make_key(tmp_path / "other")


@pytest.fixture
def signed(team, lead):
    """The teammate has signed everything. You accept their key, and have approved nothing yourself."""
    sign(team.theirs, lead)
    team.push({})
    git(team.mine, "pull", "-q")
    assert kilnfmt(team.mine, "untrust", "--all").status == 0
    accept(team.mine, lead)
    return team
