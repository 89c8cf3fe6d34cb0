"""Make the disk fail, or the process die, at a chosen write."""

import contextlib
import errno
import os
from unittest import mock

_CALLS = ("open", "mkdir", "replace", "rename", "fsync", "chmod", "utime", "unlink", "rmdir")
_KILLED = 77


@contextlib.contextmanager
def _at_each_write(strike, calls=_CALLS):
    """Call `strike` before each call that changes the disk."""

    def wrap(name, real):
        def wrapper(*arguments, **options):
            if name != "open" or arguments[1] & (os.O_WRONLY | os.O_RDWR):
                strike()
            return real(*arguments, **options)

        return wrapper

    with contextlib.ExitStack() as stack:
        for name in calls:
            stack.enter_context(mock.patch.object(os, name, wrap(name, getattr(os, name))))
        yield


@contextlib.contextmanager
def failing_write(number, *, for_good=False):
    """Write `number`, counted from 1, finds the disk full. Yields the list of the writes that failed."""
    seen, failed = [], []

    def strike():
        seen.append(None)
        if len(seen) == number or (for_good and len(seen) > number):
            failed.append(len(seen))
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with _at_each_write(strike):
        yield failed


def is_killed_at_write(number, action, calls=_CALLS):
    """Run `action` in a child that dies, with no clean-up, at write `number`. False if it ends first."""
    if (child := os.fork()) == 0:
        seen, status = [], 1

        def strike():
            seen.append(None)
            if len(seen) == number:
                os._exit(_KILLED)

        try:
            with _at_each_write(strike, calls):
                action()
            status = 0
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, _KILLED)
    return status == _KILLED
