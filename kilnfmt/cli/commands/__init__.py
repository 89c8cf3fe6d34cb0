"""The commands, by the section of `--help` that lists them. They only parse, call the library and print."""
