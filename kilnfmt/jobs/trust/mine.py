"""Pick out the user's own work, so that they can approve it together."""

from kilnfmt.formats.discovery import Where
from kilnfmt.jobs.trust.approving import named
from kilnfmt.jobs.trust.status import Items
from kilnfmt.review.gains import Change, riskiest_first
from kilnfmt.trust.own_work import own_work


def own_changes(project: Where = None, *tools: str, approved_too: bool = False) -> Items[Change]:
    """What is unapproved and was written here, committed or not. `trust_tools` takes its digests."""
    statuses, items = named(project, tools, with_reach=True)
    asked = [item for item in items if item.needs_approval or (approved_too and item.state == "trusted")]
    return Items(riskiest_first(own_work(asked)), statuses)
