"""Import and export n8n Code Tools."""
