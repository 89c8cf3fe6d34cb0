"""The rules for n8n, one topic a module."""
