"""What the BaseTool rules and dialect share."""
