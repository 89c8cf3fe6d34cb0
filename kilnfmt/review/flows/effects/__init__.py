"""What a rule's `effect` means: one function for each, from a library call to its result."""
