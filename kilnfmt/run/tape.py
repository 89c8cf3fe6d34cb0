# MOVED
# ruff: noqa
from kilnfmt.run.http_recording import Interaction as Interaction
