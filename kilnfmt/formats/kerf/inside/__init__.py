"""What runs in a child process in the place of Kerf. `run.inside` says what these may import."""
