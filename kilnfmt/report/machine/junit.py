# MOVED
# ruff: noqa
from kilnfmt.report.machine.ci import junit_xml as junit_xml
