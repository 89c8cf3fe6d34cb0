# MOVED
# ruff: noqa
from kilnfmt.languages.python.fall_through import can_fall_through as can_end
from kilnfmt.languages.python.fall_through import is_unreachable as follows_an_ending

__all__ = ["can_end", "follows_an_ending"]
