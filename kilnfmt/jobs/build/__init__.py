"""Let a model draft a tool. What it writes runs only in the sandbox, and is never approved."""
