# MOVED
# ruff: noqa
from kilnfmt.trees.base import LOCK_PREFIX as LOCK_PREFIX
from kilnfmt.trees.base import is_lock_text as is_lock_text
from kilnfmt.trees.base import is_backup as is_backup
