"""Random days of signing, revoking and pulling, against a model of a few lines."""

import random
import shutil

import pytest

import kilnfmt as library
from kilnfmt.jobs.hooks.clean_states import is_known_quiet
from tests.support.commands import git, kilnfmt
from tests.support.projects import write_files
from tests.support.signing import item, public
from tests.support.team import ROOMY, SHOUT_FILE


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_status_and_the_hook_agree_with_the_model(team, lead, other, seed):
    chance, version = random.Random(seed), 1
    own, retired, accepted = {1}, set(), set()
    approves, revokes = set(), set()
    for _ in range(40):
        key, step = chance.choice([lead, other]), chance.choice("eeessraaaxdtuo")
        if step == "e":
            version = chance.randrange(1, 5)
            write_files(team.theirs, {SHOUT_FILE: ROOMY.replace("TOP = 1", f"TOP = {version}")})
        elif step == "s":
            library.trust_tools(team.theirs, "shout")
            library.sign_tools(team.theirs, "shout", key=key)
            approves.add((key, version))
        elif step == "r":
            library.revoke_versions(team.theirs, item(team.theirs, "101")["digest"], sign=True, key=key)
            revokes.add((key, version))
        elif step == "a":
            library.add_signer(team.mine, key.name, public(key))
            accepted.add(key)
        elif step == "x" and key in accepted:
            library.remove_signer(team.mine, key.name)
            accepted.remove(key)
        elif step == "d":
            shutil.rmtree(team.theirs / ".kilnfmt", ignore_errors=True)
            approves.clear()
        elif step == "t":
            was = item(team.mine, "101")["state"]
            library.trust_tools(team.mine, "shout")
            if was != "trusted" and not any((k, version) in revokes for k in accepted):
                own, retired = own | {version}, retired - {version}
        elif step == "u":
            library.untrust_tools(team.mine, "shout")
            own.clear()
        elif step == "o":
            library.revoke_versions(team.mine, item(team.mine, "101")["digest"])
            own, retired = own - {version}, retired | {version}
        if git(team.theirs, "status", "--porcelain").stdout:
            team.push({})
            git(team.mine, "pull", "-q")
        is_revoked = version in retired or any((k, version) in revokes for k in accepted)
        is_trusted = not is_revoked and (version in own or any((k, version) in approves for k in accepted))
        assert is_trusted or not is_known_quiet(str(team.mine))
        # The second look is the one that is kept.
        for _ in range(2):
            found = item(team.mine, "101")
            assert (found["state"] == "trusted", found["revoked"]) == (is_trusted, is_revoked)
            assert library.scan_checkout(team.mine).is_quiet == is_trusted
        assert is_known_quiet(str(team.mine)) == is_trusted
        assert kilnfmt(team.mine, "status").status == (not is_trusted)
