# MOVED
# ruff: noqa
from kilnfmt.languages.javascript.control_flow import Equals as Equals
from kilnfmt.languages.javascript.control_flow import falls_off_end as falls_off_end
