# MOVED
# ruff: noqa
from kilnfmt.languages.python.fall_through import can_end as can_end
from kilnfmt.languages.python.fall_through import follows_an_ending as follows_an_ending
