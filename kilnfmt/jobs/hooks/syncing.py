# MOVED
# ruff: noqa
from kilnfmt.jobs.hooks.install import install_hooks as install_hooks
from kilnfmt.jobs.hooks.install import uninstall_hooks as uninstall_hooks
from kilnfmt.jobs.hooks.pull import pull_changes as pull_changes
from kilnfmt.jobs.hooks.watch import scan_checkout as scan_checkout
from kilnfmt.jobs.hooks.watch import watch_folder as watch_folder
