# MOVED
# ruff: noqa
from kilnfmt.languages.python.control_flow import MOST_PLACES as MOST_PLACES
from kilnfmt.languages.python.control_flow import start_of as start_of
from kilnfmt.languages.python.control_flow import end_of as end_of
from kilnfmt.languages.python.control_flow import holds as holds
from kilnfmt.languages.python.control_flow import statement_of as statement_of
from kilnfmt.languages.python.control_flow import blocks_of as blocks_of
from kilnfmt.languages.python.control_flow import call_of as call_of
from kilnfmt.languages.python.control_flow import own_function as own_function
from kilnfmt.languages.python.control_flow import are_too_many as are_too_many
from kilnfmt.languages.python.control_flow import followed as followed
from kilnfmt.languages.python.control_flow import mentions as mentions
from kilnfmt.languages.python.control_flow import arguments_given as arguments_given
from kilnfmt.languages.python.control_flow import is_conditional as is_conditional
from kilnfmt.languages.python.guards import is_guarded as is_for_elsewhere
from kilnfmt.languages.python.control_flow import ways_to as ways_to
from kilnfmt.languages.python.control_flow import always_runs as always_runs
from kilnfmt.languages.python.control_flow import is_handled as is_handled

__all__ = [
    "MOST_PLACES",
    "start_of",
    "end_of",
    "holds",
    "statement_of",
    "blocks_of",
    "call_of",
    "own_function",
    "are_too_many",
    "followed",
    "mentions",
    "arguments_given",
    "is_conditional",
    "is_for_elsewhere",
    "ways_to",
    "always_runs",
    "is_handled",
]
