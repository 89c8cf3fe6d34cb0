# MOVED
# ruff: noqa
from kilnfmt.formats.kiln.read.servers import VERSION as VERSION
from kilnfmt.formats.kiln.read.servers import UPGRADE as UPGRADE
from kilnfmt.formats.kiln.read.servers import pin_path as pin_path
from kilnfmt.formats.kiln.read.servers import read_pins as read_pins
from kilnfmt.formats.kiln.read.servers import parse_pin as parse_pin
from kilnfmt.formats.kiln.read.servers import pinned_schema as pinned_schema
from kilnfmt.formats.kiln.read.servers import in_order as in_order
from kilnfmt.formats.kiln.read.servers import pin_parts as pin_parts
from kilnfmt.formats.kiln.read.servers import pin_text as pin_text
