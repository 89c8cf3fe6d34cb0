# MOVED
# ruff: noqa
from kilnfmt.languages.python.regexes import FUNCTIONS as FUNCTIONS
from kilnfmt.languages.python.regexes import Pattern as Pattern
from kilnfmt.languages.python.regexes import pattern_of as pattern_of
from kilnfmt.languages.python.regexes import may_not_match as may_not_match
from kilnfmt.languages.python.regexes import missing_group as missing_group
