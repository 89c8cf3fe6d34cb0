"""n8n's kinds of artifact, and its option."""

from kilnfmt.core.project import Option

KIND = "n8n_tool"
NODE_KIND = "n8n_node"
"""Any other node that runs code or commands. It is approved and reviewed, but is no tool."""
PROFILE = Option("n8n-profile", ("stock", "sandbox"), "Which kind of n8n runs the nodes.")
