# MOVED
# ruff: noqa
from kilnfmt.formats.basetool.reader import DEFAULTS as DEFAULTS
from kilnfmt.formats.basetool.reader import TIMEOUTS as TIMEOUTS
from kilnfmt.formats.basetool.reader import sidecar_path as sidecar_path
from kilnfmt.formats.basetool.reader import read_sidecar as read_sidecar
from kilnfmt.formats.basetool.reader import setting_faults as setting_faults
