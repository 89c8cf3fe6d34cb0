"""The Code Tools of exported n8n workflows, and their other nodes that run code."""
