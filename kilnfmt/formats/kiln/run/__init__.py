"""What Kiln does around a code tool: loading it, and answering the calls that it makes.

A tool can catch an error and return its text, so these errors are worded as kiln-ai 1.2.0 words them.
"""
