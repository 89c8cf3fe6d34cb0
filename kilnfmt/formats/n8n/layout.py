"""The names that the rest of this package shares."""

from __future__ import annotations

from kilnfmt.core.project import Option

KIND = "n8n_tool"


PROFILE = Option("n8n-profile", ("stock", "sandbox"), "Which kind of n8n runs the nodes.")
