"""What runs in a child process in the place of Kiln. `run.inside` says what these may import."""
