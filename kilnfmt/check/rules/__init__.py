"""The rules that hold for every format."""
