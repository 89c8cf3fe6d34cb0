"""Write CI recipes that install kilnfmt from where this one came from."""

import json
import os
import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from kilnfmt.core.redaction import plain_secrets
from kilnfmt.core.transaction import transaction
from kilnfmt.jobs.hooks.own_wheel import WHEEL_NAME, own_wheel
from kilnfmt.jobs.hooks.scripts import shipped
from kilnfmt.jobs.stubs import Written
from kilnfmt.trees import repository
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.folder import FolderTree

GITHUB_RECIPES = ("check", "gate", "review")
_GITLAB = ".gitlab-ci.yml"
_GITLAB_INCLUDED = ".gitlab/kilnfmt-check.yml"
_PLACEHOLDER = "git+https://HOST/OWNER/kilnfmt@COMMIT"


def github_recipe(name: str) -> str:
    return f".github/workflows/kilnfmt-{name}.yml"


def check_recipe(top: str) -> str | None:
    """Where the recipe that checks and tests goes. None if GitLab's own file has the job."""
    if os.path.lexists(os.path.join(top, _GITLAB)):
        return None if b"kilnfmt" in FolderTree(top).read(_GITLAB) else _GITLAB_INCLUDED
    origin = repository.ask(top, "config", "remote.origin.url") if checkout_around(top) else None
    return _GITLAB if "gitlab" in (origin or "") else github_recipe("check")


def write_recipe(top: str, recipe: str) -> Written:
    host = "gitlab" if recipe.startswith(".gitlab") else "github"
    template = "gitlab-check.yml" if host == "gitlab" else Path(recipe).name.replace("kilnfmt", host)
    files = {}
    if source := _own_source():
        notes = [f"CI installs {source}, and must be able to fetch that with no login of yours."]
    else:
        wheel = f".{host}/{WHEEL_NAME}"
        source = f"./{wheel}"
        notes = [f"CI cannot reach where this kilnfmt came from, so it installs {wheel}. Commit that too."]
        if not os.path.lexists(os.path.join(top, wheel)):
            files[wheel] = own_wheel()
    # Its first line says where to put it.
    files[recipe] = shipped(template).partition("\n")[2].replace(_PLACEHOLDER, source).encode()
    with transaction(top) as change:
        for name, content in files.items():
            change.write(name, content)
    if recipe == _GITLAB_INCLUDED:
        notes.append(f"Add `include: {recipe}` to {_GITLAB}.")
    return Written([Path(top, name) for name in files], notes)


def _own_source() -> str | None:
    """What pip installs this kilnfmt from, by PEP 610's record. None if only this machine can reach it."""
    record = distribution("kilnfmt").read_text("direct_url.json")
    if record is None:
        return None  # Which index it came from is not recorded, and the name on PyPI could be anyone's.
    origin = json.loads(record)
    url = origin["url"]
    fragments = [f"subdirectory={quote(origin['subdirectory'])}"] if origin.get("subdirectory") else []
    if "dir_info" in origin:
        return _source_of_clone(url2pathname(urlsplit(url).path))
    if (source := _shareable(url)) is None:
        return None
    if vcs := origin.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}@{vcs['commit_id']}"
    elif digest := origin.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragments.insert(0, f"sha256={digest}")
    return f"{source}#{'&'.join(fragments)}" if fragments else source


def _source_of_clone(folder: str) -> str | None:
    """A folder stands for its `origin`, if it holds just what a commit there does."""
    if checkout_around(folder) != folder:
        return None
    if repository.ask(folder, "status", "--porcelain", "--untracked-files=no") != "":
        return None
    if not repository.ask(folder, "for-each-ref", "--contains=HEAD", "refs/remotes/origin"):
        return None
    url = repository.ask(folder, "config", "remote.origin.url") or ""
    # CI has no SSH key, and a clone's address seldom says whether there is a way in without one.
    source = _shareable(url) if url.startswith("http") else None
    return source and f"git+{source}@{repository.run(folder, 'rev-parse', 'HEAD')}"


def _shareable(url: str) -> str | None:
    """The URL without its login. None if it is this machine's, or may have a token elsewhere in it."""
    parts = urlsplit(url)
    is_local = parts.scheme == "file" or re.fullmatch(r"localhost|127\.[\d.]+|::1|", parts.hostname or "")
    if is_local or parts.query or plain_secrets(parts.path):
        return None
    login = "git@" if (parts.scheme, parts.username) == ("ssh", "git") else ""
    # Quoted, since both services expand a `$` in a recipe.
    return quote(f"{parts.scheme}://{login}{parts.netloc.rpartition('@')[2]}{parts.path}", safe="/:@%+[]")
