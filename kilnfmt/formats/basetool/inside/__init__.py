"""What runs in a child process in the place of BaseTool. `run.inside` says what these may import."""
