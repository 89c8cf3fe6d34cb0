"""n8n's kind of artifact, and its option."""

from kilnfmt.core.project import Option

KIND = "n8n_tool"
PROFILE = Option("n8n-profile", ("stock", "sandbox"), "Which kind of n8n runs the nodes.")
