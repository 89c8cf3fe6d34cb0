"""What the n8n rules, and running and converting a Code Tool, need to know about its code."""
