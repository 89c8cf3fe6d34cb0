"""Approvals and revocations that travel in the project, signed with SSH keys."""
