"""What a call rule's `effect` means. Each module has a table from effects to functions, which take a
`LibraryCall`, record at the sinks what it does, and return its result.
"""
