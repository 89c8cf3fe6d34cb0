"""The commands: a module for each folder of `jobs`. They only parse, call the library and print."""
