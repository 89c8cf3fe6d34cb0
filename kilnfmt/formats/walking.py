# MOVED
# ruff: noqa
from kilnfmt.formats.unread import Listing as Listing
