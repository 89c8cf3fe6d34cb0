"""What a command line starts in the checkout. This is loaded only for a project that starts something."""
