"""`git pull` in two halves, so that there is time to read between them."""

import os
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from kilnfmt.trees.git import GitError, attended, configured, resolve_commit
from kilnfmt.trees.repository import ask, git_path, is_unfinished, run


class Fetched(NamedTuple):
    root: str
    branch: str
    head: str | None
    """None before the first commit."""
    upstream: str
    """Its name for people, such as origin/main."""
    commit: str
    base: str | None
    """The commit from which the incoming changes start, if the histories have one in common."""
    rebase_options: tuple[str, ...] | None
    """Set only if the upstream was rewritten and the user rebases."""
    merge_message: str

    @property
    def is_news(self) -> bool:
        return self.base != self.commit


def fetch(root: str) -> Fetched:
    """Fetch what `git pull` would. No file of the checkout is touched."""
    branch = _branch_to_pull_into(root)
    run(root, "fetch", "--quiet", hint="check the remote's address, the network and your access")
    commit, source = _fetched_head(root, branch)
    head = resolve_commit(root, "HEAD")
    base = ask(root, "merge-base", head, commit) if head else None
    tracking = ask(root, "rev-parse", "--symbolic-full-name", "@{upstream}")
    options = None
    if head and tracking and (rebase := _rebase_options(root, branch)) is not None:
        fork = ask(root, "merge-base", "--fork-point", tracking, head)
        was_rewritten = fork and ask(root, "merge-base", "--is-ancestor", fork, commit) is None
        if was_rewritten:
            base = fork
            options = rebase
    name = tracking.split("/", 2)[-1] if tracking else source
    message = f"Merge {source}" if branch in ("main", "master") else f"Merge {source} into {branch}"
    return Fetched(root, branch, head, name, commit, base, options, message)


def _branch_to_pull_into(root: str) -> str:
    if is_unfinished(root):
        raise GitError(f"a merge or a rebase is unfinished in {root}", "finish or abort it, then pull again")
    branch = _branch(root)
    if branch is None:
        raise GitError(f"{root} is on no branch", "switch to the branch that you want to pull into")
    if ask(root, "config", f"branch.{branch}.merge") is None:
        hint = f"name one with `git branch --set-upstream-to origin/{branch}`"
        raise GitError(f"the branch {branch} has no upstream", hint)
    return branch


def _fetched_head(root: str, branch: str) -> tuple[str, str]:
    """The commit that the fetch has marked for merging, and git's words for where it is from."""
    with open(git_path(root, "FETCH_HEAD"), "rb") as stream:
        heads = [os.fsdecode(line).rstrip("\n").split("\t", 2) for line in stream]
    # The second field is "not-for-merge" for all the others.
    wanted = [head for head in heads if head[1:2] == [""]]
    if len(wanted) != 1 or not (commit := resolve_commit(root, wanted[0][0])):
        cause = "is several branches" if wanted else "is no longer on the remote"
        raise GitError(f"the upstream of {branch} {cause}", "name one with `git branch --set-upstream-to`")
    return commit, wanted[0][2]


def integrate(fetched: Fetched, *, edit: bool, at_terminal: bool, env: Mapping[str, str]) -> tuple[bool, str]:
    """Merge or rebase onto exactly the fetched commit, as the user's settings say.

    Gives whether git finished, and what it said unless it has printed that `at_terminal`.
    """
    root = fetched.root
    branch = fetched.branch
    if (_branch(root), resolve_commit(root, "HEAD")) != (branch, fetched.head) or is_unfinished(root):
        raise GitError(f"{root} has moved to another commit or branch since the fetch", "pull again")
    if fetched.rebase_options is not None and fetched.base:
        # Given a bare commit, `git pull` would replay the commits that the upstream has dropped.
        command = ["rebase", *fetched.rebase_options, "--onto", fetched.commit, fetched.base]
    else:
        command = _pull_command(fetched, edit)
    if at_terminal:
        return attended(root, *command, env=env) == 0, ""
    status, *said = configured(
        root, *command, env={**env, "GIT_EDITOR": "true", "GIT_SEQUENCE_EDITOR": "true"}
    )
    return status == 0, "\n".join(filter(None, said))


def _pull_command(fetched: Fetched, edit: bool) -> list[str]:
    """Pulling from this repository leaves every setting to git, and cannot fetch anything newer."""
    root = fetched.root
    command = ["pull", ".", fetched.commit] if edit else ["pull", "--no-edit", ".", fetched.commit]
    # Git would write "Merge commit ID". It gets the usual message, unless it has no use for one.
    never_forwards = "false" in (ask(root, "config", "pull.ff"), ask(root, "config", "merge.ff"))
    if (fetched.base != fetched.head or never_forwards) and "=" not in fetched.branch:
        key = f"branch.{fetched.branch}.mergeOptions"
        options = f"{ask(root, 'config', key) or ''} -m {shlex.quote(fetched.merge_message)}"
        return ["-c", f"{key}={options.strip()}", *command]
    return command


def _branch(root: str) -> str | None:
    ref = ask(root, "symbolic-ref", "--quiet", "HEAD")
    return ref and ref.removeprefix("refs/heads/")


def _rebase_options(root: str, branch: str) -> tuple[str, ...] | None:
    """What `git pull` would pass to `git rebase` for diverged branches, or None if it would not rebase."""
    if ask(root, "config", "pull.ff") == "only":
        return None
    for key in (f"branch.{branch}.rebase", "pull.rebase"):
        value = ask(root, "config", "--type=bool-or-str", key)
        if value is not None:
            modes = {"t": (), "m": ("--rebase-merges",), "i": ("--interactive",)}
            return modes.get(value[:1])
    return None
