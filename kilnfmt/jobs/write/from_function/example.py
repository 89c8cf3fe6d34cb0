# MOVED
# ruff: noqa
from kilnfmt.jobs.write.from_function import Example as Example
from kilnfmt.jobs.write.from_function import examples_in as examples_in
