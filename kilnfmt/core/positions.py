# MOVED
# ruff: noqa
from kilnfmt.core.decoding import Member as Member
from kilnfmt.core.decoding import span as span
from kilnfmt.core.decoding import offset_in_string as offset_in_string
from kilnfmt.core.decoding import members as members
from kilnfmt.core.decoding import repeated_keys as repeated_keys
