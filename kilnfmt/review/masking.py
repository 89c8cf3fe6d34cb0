"""Take secrets out of a review, which is made to be passed on.

A value is hidden only if it cannot be more than a value, and an item says so when any of it is hidden.
`trust`, where a person approves, does not come through here and shows all code.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import everything
from kilnfmt.core.masking import Mask, is_inert, masked_findings, only_handed_over, printed_parts
from kilnfmt.core.model import CLIENT_SERVER, SERVERS, Artifact, Source
from kilnfmt.core.project import Project
from kilnfmt.core.redaction import KnownValues, Search, plain_spots, secrets_at
from kilnfmt.core.secrets import PRIVATE_KEY, Secret, is_env_file, looks_random, secrets_under, server_secrets
from kilnfmt.core.wording import counted
from kilnfmt.languages.library import DYNAMIC_CODE, PROCESS, UNKNOWN_PACKAGE
from kilnfmt.review import facts
from kilnfmt.review.capabilities import Capability, ValueFlow
from kilnfmt.review.changes import ChangedPrompt
from kilnfmt.review.endpoints import command_line, is_loader
from kilnfmt.review.model import Review, ReviewedItem
from kilnfmt.review.packages import downloads
from kilnfmt.trees.base import basename
from kilnfmt.trees.ignored import ignored_in_folder, ignored_in_tree
from kilnfmt.trees.objects import ObjectTree
from kilnfmt.trust.diff import PartDiff

WITHHELD = "(git ignores this file, so its text is not shown)"

_TARGETS = (facts.HOST, facts.PATH, facts.PROGRAM, UNKNOWN_PACKAGE)
# In code that evaluates text, anything longer than an ordinary key may be a program in disguise.
_LONGEST_KEY = 64
_SCRIPTS = (".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ps1", ".bat", ".cmd")
_LONG_WORD = re.compile(r"[\w+/=-]{12,}", re.ASCII)


def search_ahead(artifacts: Sequence[Artifact]) -> None:
    """This search is the widest, so where it finds nothing, the checks need not make their own."""
    for artifact in artifacts:
        _secrets_in([*(source.text for source in artifact.sources), json.dumps(artifact.behaviour)])


def without_secrets(review: Review, at_base: Sequence[Project]) -> Review:
    """The items of `review` are changed in place."""
    values = _hide_in_items(review.artifacts, at_base) + _values_in_unshown_callees(review)
    everywhere = Mask(filter(looks_random, values))
    for item in review.artifacts:
        _hide_in_summary(item, everywhere)
    grants = [grant._replace(capabilities=_masked(grant.capabilities, everywhere)) for grant in review.grants]
    return replace(review, grants=grants, prompts=list(map(_masked_prompt, review.prompts)))


def _hide_in_items(items: Sequence[ReviewedItem], at_base: Sequence[Project]) -> list[str]:
    """Gives the values that were hidden."""
    earlier = grouped((artifact.key, artifact) for project in at_base for artifact in project.artifacts)
    values: list[str] = []
    for project, its_items in grouped((item.status.project, item) for item in items).items():
        ignored = _ignored(project, [item.artifact for item in its_items])
        for item in its_items:
            _hide_in_text(item, earlier.get(item.artifact.key, ()), ignored)
            values += item.mask.values
    return values


def _values_in_unshown_callees(review: Review) -> list[str]:
    """A capability may come from a tool that is not shown itself."""
    reached = {capability.path for item in review.artifacts for capability in item.capabilities}
    reached.update(capability.path for grant in review.grants for capability in grant.capabilities)
    reached.difference_update(path for item in review.artifacts for path in item.artifact.files)
    values = []
    for _, artifact in everything(review.projects):
        if not reached.isdisjoint(artifact.files):
            values += _random_values([source.text for source in artifact.sources])
    return values


def _ignored(project: Project, artifacts: Sequence[Artifact]) -> set[str]:
    """A commit holds only what git tracks. A zip is often of a whole folder."""
    paths = {path for artifact in artifacts for path in artifact.files}
    if isinstance(project.tree, ObjectTree):
        return set()
    if project.tree.root is None:
        return ignored_in_tree(project.tree, paths)
    return ignored_in_folder(project.tree.root, paths)


def _hide_in_text(item: ReviewedItem, earlier: Sequence[Artifact], ignored: Collection[str]) -> None:
    artifact = item.artifact
    item.withheld = {
        source.name for source in artifact.sources if source.path in ignored and _is_data(source)
    }
    pinned = [_joined(part.lines) for part in item.changed_pin.diff] if item.changed_pin else []
    code, behaviours = _all_versions(item, earlier)
    texts = list(dict.fromkeys([*code, *pinned, *map(json.dumps, behaviours)]))
    is_ignored = any(path in ignored for path in artifact.files)
    secrets = _all_secrets(artifact, texts, behaviours, is_ignored)
    item.mask = Mask(_safe_to_hide(secrets, texts, item))
    _mask_diffs(item)
    item.hidden = _what_is_hidden(item, pinned)


def _all_versions(
    item: ReviewedItem, earlier: Sequence[Artifact]
) -> tuple[list[str], list[Mapping[str, Any]]]:
    """The code and the behaviour of each version that a diff may show."""
    code = list(item.quoted)
    behaviours = []
    for artifact in (item.artifact, *earlier):
        code += [source.text for source in artifact.sources]
        behaviours.append(artifact.behaviour)
    for version in (item.approved_version, item.predecessor and item.predecessor.version):
        if version:
            code += version.code.values()
            behaviours.append(version.behaviour)
    return code, behaviours


def _all_secrets(
    artifact: Artifact, texts: Sequence[str], behaviours: Sequence[Mapping[str, Any]], is_ignored: bool
) -> list[Secret]:
    secrets = _secrets_in(texts, is_ignored)
    distinct = {json.dumps(behaviour): behaviour for behaviour in behaviours}
    for behaviour in distinct.values():
        secrets += _declared_only(behaviour, is_ignored)
    for source in artifact.sources:
        if is_env_file(basename(source.path)):
            secrets += [found for _, _, found in secrets_under(basename(source.path), source.text)]
    return secrets


def _mask_diffs(item: ReviewedItem) -> None:
    item.diff = [_masked_part(part, item) for part in item.diff]
    if pin := item.changed_pin:
        item.changed_pin = pin._replace(diff=[_masked_part(part, item) for part in pin.diff])


def _what_is_hidden(item: ReviewedItem, pinned: Sequence[str]) -> str | None:
    if item.withheld:
        return "its text"
    code = [source.text for source in item.artifact.sources]
    count = _count_in([*code, *pinned, json.dumps(item.artifact.behaviour)], item.mask.values)
    return counted(count, "secret value") if count else None


def _is_data(source: Source) -> bool:
    if is_env_file(basename(source.path)):
        return True
    is_script = source.text.startswith("#!") or source.path.lower().endswith(_SCRIPTS)
    return source.language == "text" and not (is_script or source.pointer)


def _secrets_in(texts: Sequence[str], is_ignored: bool = False) -> list[Secret]:
    """Once for each place. Code is shown even if git ignores it, but that is where people keep their keys."""
    spots_in = Search(with_library=True).spots if is_ignored else partial(plain_spots, with_library=True)
    found = [secret for text in texts for spot in spots_in(text) for secret in secrets_at(spot)]
    if is_ignored:
        found += [Secret(word) for text in texts for word in _LONG_WORD.findall(text) if looks_random(word)]
    return found


def _declared_only(behaviour: Mapping[str, Any], is_ignored: bool) -> list[Secret]:
    """A server's declared secrets, less those that show as such anyway."""
    declared = list(server_secrets(behaviour, every_value=is_ignored))
    if not declared:
        return []
    seen = {(each.value, each.name) for each in _secrets_in([json.dumps(behaviour)], is_ignored)}
    return [secret for secret in declared if (secret.value, secret.name) not in seen]


def _safe_to_hide(secrets: Sequence[Secret], texts: Sequence[str], item: ReviewedItem) -> set[str]:
    if not secrets:
        return set()
    known = KnownValues(secrets, in_any_spelling=False)
    kept = _steering_values(secrets, known, item) | _ordinary_words(secrets, known, texts)
    is_handed_over = only_handed_over(item.artifact.behaviour if item.artifact.kind == CLIENT_SERVER else {})
    safe: set[str] = set()
    for secret in dict.fromkeys(secrets):
        if secret.value not in kept:
            kinds = () if is_handed_over(secret) else _kinds_that_reach(secret, item)
            safe.update(part for part in printed_parts(secret) if _is_only_a_value(part, secret, kinds))
    return safe


def _steering_values(secrets: Sequence[Secret], known: KnownValues, item: ReviewedItem) -> set[str]:
    """Those that say what the item acts on, or which code it loads."""
    values = {secret.value for _, _, secret in known.within(_what_it_acts_on(item))}
    return values | {secret.value for secret in secrets if is_loader(secret.name)}


def _ordinary_words(secrets: Sequence[Secret], known: KnownValues, texts: Sequence[str]) -> set[str]:
    """Whoever calls `subprocess` a password must not get that word hidden everywhere."""
    as_secret = Counter(secret.value for secret in secrets)
    anywhere = Counter(secret.value for text in texts for _, _, secret in known.within(text))
    return {
        value for value, count in as_secret.items() if anywhere[value] > count and not looks_random(value)
    }


def _kinds_that_reach(secret: Secret, item: ReviewedItem) -> set[str]:
    """A server's entry evaluates only the variables that its command line names."""
    command = command_line(item.artifact.behaviour) if item.artifact.kind in SERVERS else None
    if command and secret.name not in command:
        return set(item.kinds) - {DYNAMIC_CODE}
    return set(item.kinds)


def _is_only_a_value(part: str, secret: Secret, kinds: Collection[str]) -> bool:
    if DYNAMIC_CODE in kinds and secret.kind != PRIVATE_KEY:
        return is_inert(part) and looks_random(part) and len(part) <= _LONGEST_KEY
    if DYNAMIC_CODE in kinds:
        return False
    # Where nothing can run it, a password may have any characters.
    return is_inert(part) or (PROCESS not in kinds and len(part) <= _LONGEST_KEY and "://" not in part)


def _what_it_acts_on(item: ReviewedItem) -> str:
    """The hosts, files, programs and packages."""
    named = [each.detail for each in (*item.facts, *item.capabilities) if each.kind in _TARGETS]
    if item.artifact.kind in SERVERS:
        named += [each.package for each in downloads(item.artifact.behaviour) if "://" not in each.package]
    return "\n".join(named)


def _count_in(texts: Sequence[str], values: Sequence[str]) -> int:
    if not values:
        return 0
    search = Search(map(Secret, values), wanted=lambda secret: False)
    return len({secret for text in texts for spot in search.spots(text) for secret in secrets_at(spot)})


def _masked_part(part: PartDiff, item: ReviewedItem) -> PartDiff:
    if part.name in item.withheld:
        return part._replace(lines=[f" {WITHHELD}"])
    return part._replace(lines=_masked_lines(part.lines, item.mask))


def _masked_lines(diff: Sequence[str], mask: Mask) -> list[str]:
    return [line[:1] + mask(line[1:]) for line in diff]


def _joined(diff: Sequence[str]) -> str:
    return "\n".join(line[1:] for line in diff)


def _random_values(texts: Sequence[str]) -> list[str]:
    parts = (part for secret in _secrets_in(texts) for part in printed_parts(secret))
    return [part for part in parts if looks_random(part) and is_inert(part)]


def _masked_prompt(prompt: ChangedPrompt) -> ChangedPrompt:
    return prompt._replace(diff=_masked_lines(prompt.diff, Mask(_random_values([_joined(prompt.diff)]))))


def _hide_in_summary(item: ReviewedItem, everywhere: Mask) -> None:
    item.findings = masked_findings(item.findings, item.mask)
    item.capabilities = _masked(_masked(item.capabilities, item.mask), everywhere)
    item.facts = _masked(_masked(item.facts, item.mask), everywhere)
    item.flows = [_masked_flow(_masked_flow(flow, item.mask), everywhere) for flow in item.flows]
    item.urls = [] if item.withheld else [url._replace(url=item.mask(url.url)) for url in item.urls]


def _masked_flow(flow: ValueFlow, mask: Mask) -> ValueFlow:
    return flow._replace(steps=tuple(step._replace(code=mask.summary(step.code)) for step in flow.steps))


def _masked(capabilities: Sequence[Capability], mask: Mask) -> list[Capability]:
    """What an item acts on is never hidden, whatever another item calls a secret."""
    return [
        each._replace(
            detail=each.detail if each.kind in _TARGETS else mask.summary(each.detail),
            words=each.words if each.kind == UNKNOWN_PACKAGE else mask.summary(each.words),
        )
        for each in capabilities
    ]
