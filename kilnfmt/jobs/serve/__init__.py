"""Offer a project's approved tools to any agent, as an MCP server."""
