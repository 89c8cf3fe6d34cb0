"""Bounds on what runs. docs/run.md, docs/snapshots.md and docs/sandbox.md list them."""

PRINTED_BYTES_KEPT = 64 * 1024
# Past this a tool is flooding, and is ended rather than left to its timeout.
PRINTED_BYTES = 64 * 1024 * 1024
# One result, or one nested call. No model's context holds a tenth of it.
MESSAGE_BYTES = 64 * 1024 * 1024
# Time for an interpreter to start, or for a container engine to fetch its image.
START_SECONDS = 300
# Time to exit after giving a result. Only a stray thread needs more.
EXIT_SECONDS = 2
# Questions from one child that are answered at once. Further ones wait.
OPEN_QUESTIONS = 64
# Nested tools that run at once at each depth. Further ones wait, so a cycle cannot fill the machine.
NESTED_AT_ONCE = 16
# Calls that `serve` makes at once, unless --jobs says otherwise. Further ones wait.
SERVED_AT_ONCE = 8
# Only a schema that backtracks or expands without end takes this long to apply.
VALIDATION_SECONDS = 5
# One folder's tests, unless --timeout says otherwise.
TESTS_SECONDS = 300
# The data files of one folder's tests, which are copied for each run.
TEST_DATA_BYTES = 64 * 1024 * 1024
# vcrpy holds each request against all that were recorded.
SNAPSHOT_REQUESTS = 1_000
# Of a result that is kept for `show`, in characters.
KEPT_RESULT_LENGTH = 4_000
# `pin`, or a direct call to an MCP server, unless --timeout says otherwise.
SERVER_SECONDS = 30
# Of one server's list of tools.
SERVER_PAGES = 1_000
SERVER_TOOLS = 10_000
# Of the process that reads that list.
CLIENT_MEMORY_BYTES = 1024**3

SANDBOX_MEMORY_MIB = 1024
# Threads count too.
SANDBOX_PROCESSES = 128
SANDBOX_SCRATCH_BYTES = 256 * 1024 * 1024
# An unapproved tool chooses its own timeout, so that cannot be the only bound.
SANDBOX_SECONDS = 300
