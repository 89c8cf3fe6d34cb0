"""A .env file that git ignores is where a secret belongs, so none is reported there."""

from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.core.fingerprint import Inputs
from kilnfmt.trees.base import basename


def without_ignored_secrets(verdicts: list[Verdict], inputs: Inputs) -> list[Verdict]:
    """For the working copy. What is staged will be committed, whatever git would ignore."""
    kept = []
    for verdict in verdicts:
        paths, root = set(filter(None, map(_env_file_of, verdict.findings))), verdict.project.tree.root
        if paths and root:
            from kilnfmt.trees.ignored import ignored_in_folder

            inputs.is_cacheable = False  # Git's answer is no part of a fingerprint.
            ignored = ignored_in_folder(root, paths)
            verdict = verdict._replace(
                findings=[f for f in verdict.findings if _env_file_of(f) not in ignored]
            )
        kept.append(verdict)
    return kept


def _env_file_of(finding: Finding) -> str | None:
    if finding.rule != "secret":
        return None
    from kilnfmt.core.secrets import is_env_file

    return finding.path if is_env_file(basename(finding.path)) else None
