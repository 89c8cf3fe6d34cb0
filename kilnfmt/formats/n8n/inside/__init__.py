"""What runs in a child process in the place of n8n. `run.inside` says what these may import."""
